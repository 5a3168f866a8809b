"""big_vision metrics: `{"step": 50, "training_loss": 6.9, "uptime": 223.0, "progress": 0.01}`.

Written by big_vision's `BigVisionMetricWriter` (commit 0127fb6). Steps are global and count from
1. `uptime` starts again on a resume, and closing writes the last row twice.
"""

from logbridge.syntax import JsonLinesReader


class BigVision(JsonLinesReader):
    name = "big-vision"
    priority = -12
    signature = ("step", "uptime", "examples_seen", "progress")
    step_keys = ("step",)
    time_keys = ("uptime",)
    # An array is written as its shape.
    lists_are_metrics = False
