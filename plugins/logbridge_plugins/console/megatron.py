"""Megatron-LM: ` iteration 10/ 500 | consumed samples: 320 | lm loss: 3.01E+00 | grad norm: 2.9 |`.

Written by commit d98e8a6 and its forks. Steps count optimizer updates from 1. The printed loss is
the mean since the line before. The closing results on the test set are worded as validation.
"""

import re
from collections.abc import Iterable

from logbridge import Facts, Item, Source
from logbridge.syntax import ConsoleLine, ConsoleReader, pairs


class Megatron(ConsoleReader):
    name = "megatron-console"
    priority = -30
    clue = "elapsed time per iteration"
    signature = r"iteration +\d+/ *\d+ \|.{0,200}elapsed time per iteration"
    line = (
        r"iteration +(?P<step>\d+)/ *\d+ \|"
        r"|(?P<split>validation) (?:loss|results) (?:at|on) (?P<when>[^|]{0,200})\|"
    )
    banner = "[before the start of training step]"
    aliases = {
        "lm loss": "loss",
        "learning rate": "learning_rate",
        "grad norm": "grad_norm",
        "validation lm loss value": "val_loss",
        "validation lm_loss value": "val_loss",
    }

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterable[Item]:
        if not match["when"]:
            return super().items(match, line, source)
        found = {pair.key: pair.value for pair in pairs(line.text[match.end() :]) if pair.key}
        # The closing evaluations would overwrite the last one of the curve.
        if closing := re.search(r"(?:on|for) (val|test)\w* (?:set|data)", match["when"]):
            summary = {f"final {closing[1]} {key}": value for key, value in found.items()}
            return [line.row(None, {}), Facts(summary=summary)]
        step = re.match(r"iteration (\d+)", match["when"])
        return [
            line.row(step[1] if step else None, {f"validation {k}": v for k, v in found.items()})
        ]
