"""The syntaxes that logs are written in, for every reader to use."""

from logbridge.syntax._dialects import JsonLinesReader, TableReader
from logbridge.syntax._json import first_document, first_records, json_documents, json_lines
from logbridge.syntax._likeness import is_counter, looks_like_log
from logbridge.syntax._numbers import number
from logbridge.syntax._settings import settings
from logbridge.syntax._tables import first_rows, table_columns, table_header
from logbridge.syntax._times import duration, timestamp

__all__ = [
    "JsonLinesReader",
    "TableReader",
    "duration",
    "first_document",
    "first_records",
    "first_rows",
    "is_counter",
    "json_documents",
    "json_lines",
    "looks_like_log",
    "number",
    "settings",
    "table_columns",
    "table_header",
    "timestamp",
]
