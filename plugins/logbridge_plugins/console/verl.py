"""verl: `(TaskRunner pid=7) step:3 - critic/score/mean:0.416 - actor/lr(1e-4):0.010`.

Written by 0.1 to 0.9. Steps count from 1, with a first validation at 0; early versions count
from 0. Keys may hold any character but a colon.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Source
from logbridge.syntax import ConsoleLine, ConsoleReader


class Verl(ConsoleReader):
    name = "verl-console"
    priority = -41
    clue = "step:"
    line = r"step:(?P<step>\d+) - (?=[^\s:]{1,200}:\S)"
    signature = line + r"[^\s:]{0,200}/"

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterator[Item]:
        fields = (field.rpartition(":") for field in line.text[match.end() :].split(" - "))
        # Ray may add `[repeated 3x across cluster]`.
        values = {key: value.partition(" ")[0] for key, _, value in fields if key}
        yield line.row(match["step"], values)
