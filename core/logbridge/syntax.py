"""The syntaxes that logs are written in, for every reader to use."""

from logbridge._parsing.dialects import JsonLinesReader, TableReader
from logbridge._parsing.json import first_document, first_records, json_documents, json_lines
from logbridge._parsing.looks_like_log import looks_like_log
from logbridge._parsing.numbers import number
from logbridge._parsing.pickles.files import is_pickle, unpickled
from logbridge._parsing.pickles.values import Unpickled
from logbridge._parsing.printed.settings import printed_settings
from logbridge._parsing.settings import settings
from logbridge._parsing.tables import first_rows, table_columns, table_header
from logbridge._parsing.text.lines import ConsoleLine, console_lines
from logbridge._parsing.text.pairs import Pair, pairs, quantity
from logbridge._parsing.text.reader import ConsoleReader
from logbridge._parsing.times import duration, timestamp
from logbridge._plan.documents.items import holds_curves, nested_items
from logbridge._plan.documents.json_lines import flat_items, flat_rows
from logbridge._vocabulary import key_kind

__all__ = [
    "ConsoleLine",
    "ConsoleReader",
    "JsonLinesReader",
    "Pair",
    "TableReader",
    "Unpickled",
    "console_lines",
    "duration",
    "first_document",
    "first_records",
    "first_rows",
    "flat_items",
    "flat_rows",
    "holds_curves",
    "is_pickle",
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
    "unpickled",
]
