"""Readers that need only declarations, one for each syntax."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from logbridge._reader import Item, Reader, Row
from logbridge.syntax._json import first_records, json_lines

if TYPE_CHECKING:
    from logbridge._reading.source import Source


class JsonLinesReader(Reader):
    """A dialect of one JSON object a line."""

    signature: Collection[str] = ()
    """Keys that one of the first records has, all together."""

    def detect(self, source: Source) -> bool:
        wanted = set(self.signature)
        return any(wanted <= record.keys() for record in first_records(source))

    def read(self, source: Source) -> Iterable[Item]:
        return _rows(source)


def _rows(source: Source) -> Iterator[Row]:
    for record in json_lines(source):
        yield Row(None, record)
