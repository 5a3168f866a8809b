"""Any JSON Lines log: `{"step": 50, "loss": 4.45, "elapsed_s": 5.98}`.

The host finds the step and the clock among the keys.
"""

from logbridge import Source
from logbridge.syntax import JsonLinesReader, first_records, looks_like_log


class JsonLines(JsonLinesReader):
    name = "jsonl"
    priority = -20
    generic = True

    def detect(self, source: Source) -> bool:
        return looks_like_log(first_records(source), named=source.named)
