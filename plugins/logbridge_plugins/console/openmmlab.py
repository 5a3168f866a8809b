"""MMEngine and mmcv: `Epoch(train) [1][100/109]  lr: 1.0e-01  eta: 0:10:17  loss: 3.3017`.

Written by MMEngine 0.10 and mmcv 1.x (`Epoch [1][100/782]`, `Iter [50/80000]`). Iterations count
from 1, in epoch runners anew in each epoch. The brackets of a validation count its own batches.
"""

import re
from collections.abc import Iterator

from logbridge import Facts, Item, Row, Source
from logbridge.syntax import ConsoleLine, ConsoleReader

_TRAINING = r"(?:Epoch|Iter)%s +(?:\[\d+\])?\[ *\d+/\d+\]\s+\w*lr\w*: .{0,400}data_time: "


class MmEngine(ConsoleReader):
    name = "mmengine-console"
    priority = -38
    clue = "data_time: "
    signature = _TRAINING % r"\(train\)"
    line = (
        r"(?:Epoch|Iter)(?:\(train\)|\((?P<split>val|test)\))? +(?:\[(?P<epoch>\d{1,9})\])?"
        r"\[ *(?P<step>\d{1,18})(?:/(?P<total>\d{1,12}))?\]\s"
    )

    def read(self, source: Source) -> Iterator[Item]:
        """Validation in an epoch runner ran at the end of its epoch."""
        length: int | None = None
        for item in super().read(source):
            if isinstance(item, Facts):
                if item.epoch_length == length:
                    continue
                length = item.epoch_length
            elif isinstance(item, Row) and item.step is None and "epoch" in item.values:
                item.step = length
            yield item

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterator[Item]:
        if match["split"] and "eta: " in line.text:
            source.leave_out("progress lines of an evaluation")
            return
        if not match["split"] and match["epoch"] and match["total"]:
            yield Facts(epoch_length=int(match["total"]))
        for item in super().items(match, line, source):
            if isinstance(item, Row) and match["split"]:
                item.step = None
            yield item


class Mmcv(MmEngine):
    name = "mmcv-console"
    priority = -39
    signature = _TRAINING % ""
