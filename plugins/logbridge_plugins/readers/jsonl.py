"""Any JSON Lines log: `{"step": 50, "loss": 4.45, "elapsed_s": 5.98}`.

The host finds the step and the clock among the keys.
"""

from logbridge import Source
from logbridge.syntax import JsonLinesReader, first_records, looks_like_log
from logbridge_plugins.readers.json_document import JsonDocument
from logbridge_plugins.readers.json_shapes import shape_of


class JsonLines(JsonLinesReader):
    name = "jsonl"
    priority = -20
    generic = True

    def detect(self, source: Source) -> bool:
        records = first_records(source)
        # A whole history on one line is a document, and no row.
        if len(records) == 1 and shape_of(records[0]) and JsonDocument().detect(source):
            return False
        return looks_like_log(records, named=source.named)
