"""ESPnet 2: `2epoch:train:51-100batch: loss=1.74, acc=0.47`, `2epoch results: [train] loss=1.9`.

Batches count from 1 in each epoch, and a line holds the mean over its range. The step is the end
of that range. The results of an epoch hold one list of values for each split.
"""

import re
from collections.abc import Iterable

from logbridge import Item, Source
from logbridge.syntax import ConsoleLine, ConsoleReader, pairs


class Espnet(ConsoleReader):
    name = "espnet-console"
    priority = -49
    clue = r"epoch(?<=\depoch)"
    line = r"(?P<epoch>\d{1,9})epoch(?::train:\d+-(?P<step>\d{1,18})batch:| results:) "

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterable[Item]:
        if match["step"]:
            return super().items(match, line, source)
        values = {"epoch": float(match["epoch"])}
        for split, text in re.findall(r"\[(\w+)\] ([^\[]*)", line.text):
            group = "train/epoch_" if split == "train" else f"{split}_"
            # The time is spelled out, as in `time=8 minutes and 2.5 seconds`.
            found = (pair for pair in pairs(text) if pair.key not in ("", "time"))
            values |= {group + pair.key: pair.value for pair in found}
        return [line.row(None, values)]
