"""Darknet: ` 2534: 1.431136, 1.463985 avg loss, 0.000100 rate, 4.178511 seconds, 81088 images`.

Written by pjreddie's version, which says `avg`, and AlexeyAB's. Steps count batches from 1. Names
follow their values, and the loss has none. The lines for each layer of each batch are no curves.
"""

import re
from collections.abc import Iterable

from logbridge import Item, Source
from logbridge.syntax import ConsoleLine, ConsoleReader

_VALUE = r"-?(?:[\d.]{1,40}|nan|inf)(?:\(ind\))?"
_ITERATION = (
    rf"(?P<step>\d{{1,18}})(?:, [\d.]+)?: (?P<loss>{_VALUE}), (?P<average>{_VALUE}) avg(?: loss)?, "
    r"(?P<rate>[\d.]+) rate, (?P<seconds>[\d.]+) seconds, (?P<images>\d+) images"
)
_NO_CURVES = r"Region |v3 \(|total_bbox = |Loaded: |\d+/\d+: loss=|Last accuracy |class_id = "


class Darknet(ConsoleReader):
    name = "darknet-console"
    priority = -48
    clue = " rate, "
    signature = _ITERATION
    line = rf"{_ITERATION}|(?P<other>{_NO_CURVES})"
    aliases = {"rate": "learning_rate"}

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterable[Item]:
        if match["other"]:
            source.leave_out("lines of single layers, classes or loading")
            return []
        values = {
            key: match[key].removesuffix("(ind)") for key in ("loss", "rate", "seconds", "images")
        }
        return [
            line.row(match["step"], values | {"avg loss": match["average"].removesuffix("(ind)")})
        ]
