"""Sizes past which input is refused, and not processed slowly."""

from logbridge._errors import LogbridgeError

LINE_BYTES = 256 * 2**20
NESTING = 100
METRIC_NAMES = 100_000
JSON_VALUES = 20_000_000
"""In a line or a document that is parsed at once."""
LIST_IN_A_ROW = 32
"""The longest list in a row whose items become metrics."""
CONFIG_BYTES = 16 * 2**20
PICKLE_BYTES = 32 * 2**20
PICKLED_VALUES = 4_000_000


def line_too_long(line: int) -> LogbridgeError:
    return LogbridgeError(f"line {line} is longer than the limit of {LINE_BYTES >> 20} MiB")


def too_deep(line: int = 0) -> LogbridgeError:
    where = f"line {line} is" if line else "values are"
    return LogbridgeError(f"{where} nested deeper than the limit of {NESTING} levels")


def check_json_size(text: str, what: str) -> None:
    if len(text) > JSON_VALUES and text.count(",") > JSON_VALUES:
        raise LogbridgeError(f"{what} holds more than the limit of {JSON_VALUES:,} values")


def check_names(count: int) -> None:
    """Before any work is spent on them. Two may be the step and the clock."""
    if count > METRIC_NAMES + 2:
        raise too_many_names()


def too_many_names() -> LogbridgeError:
    return LogbridgeError(
        f"more than the limit of {METRIC_NAMES:,} metric names; "
        "is a step or an id part of each key?"
    )


def check_nesting(values: list[object], depth: int = 1) -> None:
    """Refuse `values`, which sit `depth` levels down, if they go on past the limit."""
    while values := [value for value in values if isinstance(value, dict | list)]:
        depth += 1
        if depth > NESTING:
            raise too_deep()
        inner: list[object] = []
        for value in values:
            inner.extend(value.values() if isinstance(value, dict) else value)
        values = inner
