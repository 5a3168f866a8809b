"""modded-nanogpt: `step:125/6200 val_loss:5.2017 train_time:24564ms step_avg:213.60ms`.

Written by the speedrun's records of 2024 to 2026 and their descendants, after a listing of the
script. Steps count optimizer updates; 0 is the evaluation before training. `train_time` leaves out
evaluations and starts again after the warm-up.
"""

import re
from collections.abc import Iterable

from logbridge import Facts, Item, Source
from logbridge.syntax import ConsoleLine, ConsoleReader, pairs


class ModdedNanoGpt(ConsoleReader):
    name = "modded-nanogpt-console"
    priority = -33
    clue = "step_avg:"
    signature = r"step:\d+/\d+ .{0,200}train_time:\d+ms step_avg:"
    line = r"step:(?P<step>\d+)/\d+ |(?P<closing>final_\w+) (?=.{0,80}val_loss:\d)"
    time_keys = ("train_time (ms)",)
    not_metrics = ConsoleReader.time_keys
    key_spellings = {"train_time": "train_time (ms)"}
    items_line = "final_"

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterable[Item]:
        if not (closing := match["closing"]):
            return super().items(match, line, source)
        found = pairs(line.text[match.end() :])
        summary = {f"{closing}/{p.key}": p.value for p in found if p.key[:4] == "val_"}
        return [line.row(None, {}), Facts(summary=summary)]
