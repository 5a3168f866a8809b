"""Megatron-LM: ` iteration 10/ 500 | consumed samples: 320 | lm loss: 3.01E+00 | grad norm: 2.9 |`.

Written by commit d98e8a6 and its forks. Steps count optimizer updates from 1. The printed loss is
the mean since the line before. The closing results on the test set are worded as validation.
"""

import re
from collections.abc import Iterable

from logbridge import Facts, Item, Source
from logbridge.syntax import ConsoleLine, ConsoleReader, pairs

# GPT-NeoX puts the throughput first.
_ITERATION = r"(?:samples/sec: [\d.]+ \| +)?iteration +(?P<step>\d+)/ *\d+ \|"
_LOSSES = ("lm loss", "lm_loss", "LM loss")


class Megatron(ConsoleReader):
    name = "megatron-console"
    priority = -30
    clue = "elapsed time per iteration"
    signature = _ITERATION + r".{0,200}elapsed time per iteration"
    line = (
        _ITERATION
        + r"|(?P<split>valid(?:ation)?|test) (?:loss|results) (?:at|on) (?P<when>[^|]{0,200})\|"
    )
    items_line = "valid|test"
    banner = "[before the start of training step]"
    aliases = {
        **dict.fromkeys(_LOSSES, "loss"),
        **{f"validation {key}{end}": "val_loss" for key in _LOSSES for end in ("", " value")},
        "learning rate": "learning_rate",
        "grad norm": "grad_norm",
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
        split = "test" if match["split"] == "test" else "validation"
        return [line.row(step[1] if step else None, {f"{split} {k}": v for k, v in found.items()})]
