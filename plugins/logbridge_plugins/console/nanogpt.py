"""nanoGPT: `iter 10: loss 3.14, time 28.1ms, mfu 3.2%`, `step 250: train loss 1.9, val loss 2.0`.

Written by commit 3adf61e. Both lines show one counter of optimizer updates, from 0. The `train
loss` of an evaluation is an estimate over many batches, and a curve of its own.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Row, Source
from logbridge.syntax import ConsoleLine, ConsoleReader

_NOT_MEASURED = ("mfu", -100.0)


class NanoGpt(ConsoleReader):
    name = "nanogpt-console"
    priority = -32
    clue = "ms, mfu "
    signature = r"iter \d+: loss [^,]{1,20}, time [\d.]+ms, mfu "
    line = r"(?:iter|step) (?P<step>\d+): (?=.{0,40}loss)"
    banner = "tokens per iteration will be"
    aliases = {"train loss": "train/estimated_loss"}

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterator[Item]:
        for item in super().items(match, line, source):
            if isinstance(item, Row):
                item.values = {
                    "iter time (ms)" if key == "time" else key: value
                    for key, value in item.values.items()
                    if (key, value) != _NOT_MEASURED
                }
            yield item
