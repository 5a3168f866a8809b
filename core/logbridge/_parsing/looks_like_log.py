"""Tells a training log from a config or a data set by its keys."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._parsing.numbers import number, printed_list


def looks_like_log(rows: Iterable[Mapping[Any, Any]], *, named: bool) -> bool:
    """Whether sample rows hold metrics. A file that the user `named` gets the benefit of doubt."""
    rows = list(rows)
    numeric: set[str] = set()
    other: set[str] = set()
    for key, value in (leaf for row in rows for leaf in _leaves(row, "", 3)):
        if isinstance(value, str) and not value:
            continue
        is_number = _is_number(value)
        if isinstance(value, str) and words.checkpoint_step(value) is not None:
            numeric.add("step")
        elif is_number or value is not None:
            (numeric if is_number else other).add(words.plain(key))
    counters = numeric & {*words.STEP_WORDS, *words.EPOCH_WORDS}
    if len(rows) == 1 and any(key.endswith(("epochs", "steps")) for key in numeric):
        return False
    values = numeric - words.COUNTER_WORDS
    has_metric = any(words.is_metric(key) or words.split_of(key) for key in values)
    has_data = any(words.is_data(key) for key in other) or bool(values & {"label", "target", "id"})
    if counters:
        return bool(values) and (len(rows) > 1 or named) and (has_metric or named or not has_data)
    if has_data or len(rows) < 2:
        # A history of one epoch has a loss for each split.
        return named and not other and sum(map(words.is_loss, values)) > 1
    if has_metric or (values and numeric & words.COUNTER_WORDS):
        return True
    is_long = other & set(words.NAME_WORDS) and values & set(words.VALUE_WORDS)
    texts = {key for key in other - numeric if words.clock_word(key)[0] not in words.CLOCK_WORDS}
    return named and bool(values) and (bool(is_long) or not texts)


def _is_number(value: Any) -> bool:
    if isinstance(value, str):
        spellings = value, value.partition("/")[0].replace(",", "")
        return any(number(text) is not None for text in spellings) or bool(printed_list(value))
    if isinstance(value, list) and 0 < len(value) <= _limits.LIST_IN_A_ROW:
        return type(value[0]) is float
    return type(value) in (int, float)


def _leaves(row: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if isinstance(value, dict) and depth:
            yield from _leaves(value, f"{prefix}{key}/", depth - 1)
        else:
            yield f"{prefix}{key}", value
