"""fairseq: `INFO | train_inner | epoch 015: 58 / 16028 loss=1.615, ppl=2.01, num_updates=224400`.

Written by commit 3d262bb, in the `simple` and `json` formats. The step is `num_updates`. The
logger's name tells a mean over some updates (`train_inner`) from that of an epoch (`train`) and
from a validation subset.
"""

import re
from collections.abc import Iterator

from logbridge import Item, Source
from logbridge.syntax import ConsoleLine, ConsoleReader, pairs


class Fairseq(ConsoleReader):
    name = "fairseq-console"
    priority = -36
    clue = "num_updates"
    line = (
        r"(?:\| )?(?:epoch (?P<epoch>\d+)(?:(?P<inner>: +\d+ / \d+)| \|"
        r"(?: valid on '(?P<subset>[^']{1,80})' subset \|)?)|(?=\{\"epoch\": \d))"
        r"(?=.*num_updates)"
    )
    signature = line + r"(?=.*wps)"
    aliases = {"gnorm": "grad_norm"}
    not_metrics = ("update",)

    def items(self, match: re.Match[str], line: ConsoleLine, source: Source) -> Iterator[Item]:
        values = {pair.key: pair.value for pair in pairs(line.text[match.end() :]) if pair.key}
        counter = next((key for key in values if key.endswith("num_updates")), None)
        if counter is None:
            source.skip("it has no num_updates")
            return
        # In JSON, the keys of an epoch or a subset begin with its tag.
        prefix = counter.removesuffix("num_updates")
        whole_epoch = match["epoch"] and not match["inner"]
        tag = match["subset"] or prefix[:-1] or ("train" if whole_epoch else "")
        step, epoch = values.pop(counter), values.pop("epoch", match["epoch"])
        if tag:
            group = "train/epoch_" if tag == "train" else f"{tag}_"
            # Old versions print `valid_loss` in the simple format too.
            prefix = prefix or ("valid_" if match["subset"] else "")
            values = {group + key.removeprefix(prefix): value for key, value in values.items()}
        yield line.row(step, {**values, "epoch": epoch})
