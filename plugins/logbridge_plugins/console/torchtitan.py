"""torchtitan: `step: 10  loss:  3.12  memory: 26.01GiB(82.96%)  tps: 2,579  mfu: 5.13%`.

Written by 0.4.0, in colour. Steps count optimizer updates from 1. Under pipeline parallelism only
the last stage knows the loss; the others print -1, summed over their data-parallel ranks.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Row, Source
from logbridge.syntax import ConsoleLine, ConsoleReader


class Torchtitan(ConsoleReader):
    name = "torchtitan-console"
    priority = -31
    clue = "memory: "
    signature = r"step: +\d+ +loss: .{0,200}memory: +[\d.]+GiB\(.{0,200}[tw]ps: "
    line = r"(?:(?P<split>val)idate )?step: +(?P<step>\d+) +(?=loss:)"
    banner = "Training starts at step"

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterator[Item]:
        for item in super().items(match, line, source):
            if isinstance(item, Row):
                item.values = {
                    key: value
                    for key, value in item.values.items()
                    if not (key in ("loss", "val loss") and value < 0 and value.is_integer())
                }
            yield item
