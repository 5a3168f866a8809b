"""Readers that need only declarations, one for each syntax."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from logbridge._parsing.json import first_records, json_lines
from logbridge._parsing.tables import table_columns, table_header
from logbridge._reader import Item, Reader, Row

if TYPE_CHECKING:
    from logbridge._source.source import Source


class JsonLinesReader(Reader):
    """A dialect of one JSON object a line."""

    signature: Collection[str] = ()
    """Keys that one of the first records has, all together."""

    def detect(self, source: Source) -> bool:
        if not all(key.encode() in source.head for key in self.signature if key.isidentifier()):
            return False
        wanted = set(self.signature)
        return any(wanted <= record.keys() for record in first_records(source))

    def read(self, source: Source) -> Iterable[Item]:
        return _rows(source)


class TableReader(Reader):
    """A dialect of CSV or another delimited table."""

    options = {"decimal": "comma or point: the decimal mark, where 1,234 could be either"}
    signature: Collection[str] = ()
    """Columns that the header has, all together."""

    def detect(self, source: Source) -> bool:
        if not all(name.encode() in source.head for name in self.signature):
            return False
        return bool(header := table_header(source)) and set(self.signature) <= set(header)

    def read(self, source: Source) -> Iterable[Item]:
        return table_columns(source)


def _rows(source: Source) -> Iterator[Row]:
    for record in json_lines(source):
        yield Row(None, record)
