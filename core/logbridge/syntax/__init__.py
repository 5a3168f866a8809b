"""The syntaxes that logs are written in, for every reader to use."""

from logbridge._vocabulary import key_kind
from logbridge.syntax._dialects import JsonLinesReader, TableReader
from logbridge.syntax._json import first_document, first_records, json_documents, json_lines
from logbridge.syntax._looks_like_log import looks_like_log
from logbridge.syntax._nested.items import holds_curves, nested_items
from logbridge.syntax._nested.json_lines import flat_rows
from logbridge.syntax._numbers import number
from logbridge.syntax._printed.settings import printed_settings
from logbridge.syntax._settings import settings
from logbridge.syntax._tables import first_rows, table_columns, table_header
from logbridge.syntax._text.lines import ConsoleLine, console_lines
from logbridge.syntax._text.pairs import Pair, pairs, quantity
from logbridge.syntax._text.reader import ConsoleReader
from logbridge.syntax._times import duration, timestamp

__all__ = [
    "ConsoleLine",
    "ConsoleReader",
    "JsonLinesReader",
    "Pair",
    "TableReader",
    "console_lines",
    "duration",
    "first_document",
    "first_records",
    "first_rows",
    "flat_rows",
    "holds_curves",
    "json_documents",
    "json_lines",
    "key_kind",
    "looks_like_log",
    "nested_items",
    "number",
    "pairs",
    "printed_settings",
    "quantity",
    "settings",
    "table_columns",
    "table_header",
    "timestamp",
]
