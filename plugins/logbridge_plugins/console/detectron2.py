"""Detectron2: `d2.utils.events INFO:  eta: 20:50:49  iter: 19  total_loss: 0.1562  lr: 0.02`.

Written by commit 02b5c4e. Iterations count from 0, and values are medians of the last 20. The
line of an iteration that evaluates comes after the results, or not at all; the checkpoint saved
just before names it. Results are the three `copypaste:` lines.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Source
from logbridge.syntax import ConsoleReader, console_lines


class Detectron2(ConsoleReader):
    name = "detectron2-console"
    priority = -40
    clue = "total_loss: "
    line = r"(?:d2\.utils\.events\]?: +)?(?:eta: [^i]{1,30})?iter: (?P<step>\d+) +(?=total_loss: )"
    signature = line + r".{0,2000} lr: "
    aliases = {"total_loss": "loss"}

    def read(self, source: Source) -> Iterator[Item]:
        match = re.compile(self.line).match
        saved = None
        data_set, task, names = "", "", [""]
        data_sets: dict[str, None] = {}
        for line in console_lines(source):
            text = line.text
            if found := match(text):
                saved = None
                yield from self.items(found, line, source)
            elif found := re.search(r"Saving checkpoint to .{0,999}model_(\d{1,18})\.pth", text):
                saved = int(found[1])
            elif found := re.search(r"Evaluation results for (\S{1,200}) in csv format", text):
                data_sets[found[1]] = None
                data_set = "" if found[1] == next(iter(data_sets)) else f"{found[1]}/"
            elif "copypaste: " in text:
                cells = text.partition("copypaste: ")[2]
                if cells.startswith("Task: "):
                    task, names = cells.removeprefix("Task: "), []
                elif not names:
                    names = cells.split(",")
                elif task and len(names) == cells.count(",") + 1:
                    keys = [f"eval/{data_set}{task}/{name}" for name in names]
                    yield line.row(saved, dict(zip(keys, cells.split(","), strict=True)))
