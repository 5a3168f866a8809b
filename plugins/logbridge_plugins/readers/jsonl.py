"""Any JSON Lines log: `{"step": 50, "loss": 4.45, "elapsed_s": 5.98}`.

The host finds the step and the clock among the keys.
"""

from collections.abc import Iterable

from logbridge import Item, Source
from logbridge.syntax import JsonLinesReader, flat_items, flat_rows, looks_like_log


class JsonLines(JsonLinesReader):
    name = "jsonl"
    priority = -20
    generic = True
    by_line = True

    def detect(self, source: Source) -> bool:
        return looks_like_log(flat_rows(source, sample=True), named=source.named)

    def read(self, source: Source) -> Iterable[Item]:
        return flat_items(source)
