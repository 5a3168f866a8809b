"""llm.c: `step 1/19560 | loss 11.01 (+nanz)| norm 15.1 (+nanz)| lr 8.57e-07 | 4621.47 ms | ...`.

Written by train_gpt2.cu of 2024. Steps count optimizer updates from 1; `val loss` follows the step
at which it ran. Its `main.log` has `s:0 trl:11.0116 lr:0.000001 norm:14.96` and counts from 0.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from logbridge import Item, Row, Source
from logbridge.syntax import ConsoleLine, ConsoleReader, pairs


class LlmC(ConsoleReader):
    name = "llmc-console"
    priority = -34
    clue = r"MFU \| "
    signature = r"step +\d+/\d+ \| loss .{0,200} MFU \| "
    line = r"step +(?P<step>\d+)/\d+ \||(?=val loss [-\dn])|HellaSwag: \d+/\d+ = (?P<score>[\d.]+)"
    aliases = {"norm": "grad_norm", "HellaSwag": "eval/hellaswag"}

    def read(self, source: Source) -> Iterator[Item]:
        """An evaluation comes just before the next step. After a resume, that alone places it."""
        waiting: list[Row] = []
        for item in super().read(source):
            if isinstance(item, Row) and item.step is None:
                waiting.append(item)
                continue
            if isinstance(item, Row):
                yield from (replace(row, step=float(item.step or 0) - 1) for row in waiting)
                waiting.clear()
            yield item
        yield from waiting

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterable[Item]:
        if match["score"]:
            return [line.row(None, {"HellaSwag": match["score"]})]
        # The last fields put the value first; a z-score in brackets has the unit `z`.
        names = {"ms": "step time (ms)", "%": "MFU", "tok/s": "tok/s"}
        found = pairs(line.text[match.end() :])
        values = {key: p.value for p in found if (key := names.get(p.unit, p.key))}
        return [line.row(match["step"], values)]


class LlmCFile(ConsoleReader):
    name = "llmc-log"
    priority = -35
    clue = " trl:"
    signature = r"s:\d+ trl:"
    line = r"s:(?P<step>\d+) "
    aliases = {"trl": "loss", "tel": "val_loss", "norm": "grad_norm", "eval": "eval/hellaswag"}
