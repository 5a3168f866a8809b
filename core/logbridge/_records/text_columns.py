"""Text fields that say what a row is: `"metric": "loss"`, `"split": "val"`, `"event": "config"`."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._records.table import Column, Table
from logbridge._sequences import grouped

_MOST_SPLITS = 16


def widen(columns: list[Column], size: int) -> list[Column]:
    """Give each metric of a long table, which has one value a row, a column of its own."""
    label = first_of(columns, words.NAME_WORDS, text=True)
    value = first_of(columns, words.VALUE_WORDS, text=False)
    if label is None or value is None:
        return columns
    names, codes = coded(label, size)
    if len(names) > _limits.METRIC_NAMES:
        raise _limits.too_many_names()
    wide = [
        Column(names[code] if code >= 0 else value.key, value.rows[at], value.values[at])
        for code, at in grouped(codes[value.rows])
    ]
    rest = [column for column in columns if column not in (label, value)]
    return [*rest, *wide, Column(value.key, others=value.others)]


def says_split_or_metric(column: Column, table: Table) -> bool:
    is_long = first_of(table.columns, words.VALUE_WORDS, text=False) is not None
    if is_long and column is first_of(table.columns, words.NAME_WORDS, text=True):
        return True
    return _splits_of(column, table.size) is not None


def settings_rows(columns: list[Column], size: int) -> NDArray[np.bool_]:
    """Rows that call themselves settings, as in `{"event": "config", ...}`."""
    marked = np.zeros(size, bool)
    for column in columns:
        if words.plain(column.key) in ("event", "type", "kind", "record"):
            marked[column.text_rows] |= np.fromiter(
                (text.lower() in words.SETTINGS_WORDS for text in column.texts), bool
            )
    return marked


def apply_split(columns: list[Column], size: int, shared: Sequence[Column]) -> list[Column]:
    """Separate the metrics of rows that a field marks as train, eval or test.

    Counters and the `shared` columns stay whole.
    """
    found = next(filter(None, (_splits_of(column, size) for column in columns)), None)
    if found is None:
        return columns
    label, names, codes = found
    result = []
    for column in columns:
        word = words.plain(column.key)
        if column is label:
            continue
        if (
            column in shared
            or word in words.COUNTER_WORDS
            or word in words.DECORATION
            or words.split_of(column.key)
            or not len(column.rows)
        ):
            result.append(column)
            continue
        for code, at in grouped(codes[column.rows]):
            split = names[code] if code >= 0 else ""
            result.append(Column(column.key, column.rows[at], column.values[at], split=split))
        if column.others:
            result.append(Column(column.key, others=column.others))
    return result


def _splits_of(column: Column, size: int) -> tuple[Column, list[str], Ints] | None:
    if not column.texts or words.clock_word(column.key)[0] in words.CLOCK_WORDS:
        return None
    spelled = {text: _split_word(text) for text in dict.fromkeys(column.texts)}
    if words.plain(column.key) in ("split", "subset") and len(spelled) <= _MOST_SPLITS:
        spelled = {text: word or text for text, word in spelled.items()}
    if not all(spelled.values()):
        # Among other row types ("warmup", "train", "eval"), "train" is a stage and no split.
        spelled = {
            t: w if words.SPLITS.get(w.lower()) != "train" else "" for t, w in spelled.items()
        }
    first_spelling = {word.lower(): word for word in reversed(spelled.values())}
    spelled = {text: first_spelling[word.lower()] for text, word in spelled.items()}
    names = list(dict.fromkeys(filter(None, spelled.values())))
    # One row of settings that names a split says nothing of the other rows.
    if not names or (len(column.texts) == 1 and column.text_rows[0] == 0 and size > 1):
        return None
    codes = np.full(size, -1)
    codes[column.text_rows] = [names.index(spelled[t]) if spelled[t] else -1 for t in column.texts]
    return column, names, codes


def _split_word(text: str) -> str:
    """`val` for "val" and for a row type like "val_step"; "dev" and "test_clean" as they are."""
    first, _, rest = text.replace("-", "_").partition("_")
    if first.lower() in words.SPLITS and rest.lower() in ("", "step", "iter", "batch", "metrics"):
        return first
    held_out = r"(?:dev|holdout|heldout|val|valid|test)(?:\d|[_-](?!start|end|done|begin)\w{1,20})?"
    return text if re.fullmatch(held_out, text, re.IGNORECASE) else ""


def label_codes(columns: list[Column], size: int) -> Ints:
    """For each row, a number that differs where any of its labels does."""
    codes = np.zeros(size, np.int64)
    for column in columns:
        if column.texts and words.clock_word(column.key)[0] not in words.CLOCK_WORDS:
            codes = codes * 1_000_003 + coded(column, size)[1] + 1
    return codes


def first_of(columns: list[Column], keys: Sequence[str], *, text: bool) -> Column | None:
    fitting = {words.plain(c.key): c for c in reversed(columns) if len(c.texts if text else c.rows)}
    return next((fitting[key] for key in keys if key in fitting), None)


def coded(label: Column, size: int) -> tuple[list[str], Ints]:
    """A label's distinct values, and for each row the index of its own, or -1."""
    index = {text: code for code, text in enumerate(dict.fromkeys(label.texts))}
    codes = np.full(size, -1)
    codes[label.text_rows] = np.fromiter(map(index.__getitem__, label.texts), np.int64)
    return [text.encode("utf-8", "replace").decode() for text in index], codes
