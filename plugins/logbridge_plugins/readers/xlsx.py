"""A table on each sheet of an Excel workbook. Needs openpyxl."""

import warnings
from collections.abc import Iterator
from io import BytesIO
from itertools import chain, islice

from logbridge import Columns, Item, LogbridgeError, NewRun, Reader, Source
from logbridge.syntax import TableReader, looks_like_log, table_columns


class Workbook(Reader):
    name = "xlsx"
    priority = -61
    generic = True
    options = TableReader.options

    def detect(self, source: Source) -> bool:
        return (
            source.head.startswith(b"PK\x03\x04")
            and b"xl/" in source.head
            and (b"xl/workbook.xml" in source.head or b"xl/worksheets/" in source.head)
        )

    def read(self, source: Source) -> Iterator[Item]:
        try:
            import openpyxl
        except ImportError:
            raise LogbridgeError("it is an Excel workbook: run `pip install openpyxl`") from None
        with source.open() as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                book = openpyxl.load_workbook(
                    BytesIO(stream.read()), read_only=True, data_only=True
                )
            except Exception as error:
                raise LogbridgeError(f"the workbook is damaged: {error}") from error
        logs = {}
        for sheet in book.worksheets:
            # Some writers state a wrong size, which would cut the sheet short.
            sheet.reset_dimensions()
            width = max(map(len, islice(sheet.values, 80)), default=0)
            blocks = table_columns(
                source, ([*row, *[None] * (width - len(row))] for row in sheet.values)
            )
            try:
                first = next(blocks, None)
            except LogbridgeError as error:
                source.warn(f'sheet "{sheet.title}" is left out: {error}')
                continue
            if first and _is_log(first, source):
                logs[sheet.title] = chain([first], blocks)
            else:
                source.warn(f'sheet "{sheet.title}" is left out: it is not a training log')
        for title, columns in logs.items():
            yield NewRun(title if len(logs) > 1 else None)
            yield from columns


def _is_log(block: Columns, source: Source) -> bool:
    rows = zip(*(map(str, cells[:50]) for cells in block.values.values()), strict=True)
    return looks_like_log(
        (dict(zip(block.values, row, strict=True)) for row in rows), named=source.named
    )
