"""Detectron2 `metrics.json`: `{"iteration": 19, "total_loss": 2.63, "time": 0.52}`.

Written, as JSON Lines, by `JSONWriter` (commit 02b5c4e). Iterations are global and count from 0;
the final evaluation is at `max_iter`. `time` is what one iteration took.
"""

from logbridge.syntax import JsonLinesReader


class Detectron2(JsonLinesReader):
    name = "detectron2"
    priority = -13
    signature = ("iteration", "total_loss", "eta_seconds")
    step_keys = ("iteration",)
    step_time_key = "time"
