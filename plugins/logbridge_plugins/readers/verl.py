"""verl's file logger: `{"step": 1, "data": {"critic/score/mean": 0.42}}`.

Written by verl 0.9. Steps count from 1; 0 is the validation before training.
"""

from collections.abc import Iterator

from logbridge import Row, Source
from logbridge.syntax import JsonLinesReader, first_records, json_lines


class Verl(JsonLinesReader):
    name = "verl"
    priority = -16

    def detect(self, source: Source) -> bool:
        rows = first_records(source) if b'"data"' in source.head else []
        return bool(rows) and all(
            row.keys() == {"step", "data"} and isinstance(row["data"], dict) for row in rows
        )

    def read(self, source: Source) -> Iterator[Row]:
        for row in json_lines(source):
            data = row.get("data")
            yield Row(row.get("step"), data if isinstance(data, dict) else row)
