"""Adds the rows of a second reader, such as the user's pattern, to what is read anyway."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._parsing.streams import Field, Role, Stream
from logbridge._parsing.text.account import Account
from logbridge._parsing.text.scan import Scan
from logbridge._reader import Row
from logbridge._source.remarks import Use

_ROLES = {"step": Role.STEP, "count": Role.STEP, "epoch": Role.EPOCH}
_NO_PLACE = "a pattern reads it, but it has no step"


def with_added(
    streams: list[Stream],
    rows: Iterable[Row],
    scan: Scan,
    account: Account,
    warn: Callable[[str], None],
) -> list[Stream]:
    """A number that both have read goes by the name that the second gives it."""
    by_keys: dict[tuple[str, ...], dict[int, Row]] = {}
    for row in rows:
        by_line = by_keys.setdefault(tuple(row.values), {})
        if row.line in by_line:
            warn(
                "a line gives several rows, and pattern.also keeps the last; pattern.line keeps all"
            )
        by_line[row.line or 0] = row
    added = []
    for keys, by_line in by_keys.items():
        at = np.searchsorted(scan.lines, list(by_line), "right") - 1
        fields = [_field(key, at, [row.values[key] for row in by_line.values()]) for key in keys]
        if account.wanted:
            _locate([each for each in fields if each.role is not Role.WORD], scan, account)
        added.append(Stream(at, fields, declared=True, statement=keys))
    named = [each for stream in added for each in stream.fields if each.role is not Role.WORD]
    rest = (
        replace(
            stream,
            fields=[f for f in stream.fields if f in stream.counts or not _is_among(f, named)],
        )
        for stream in streams
    )
    return [*added, *rest]


def _field(key: str, at: np.ndarray, cells: list[Any]) -> Field:
    if any(isinstance(cell, str) for cell in cells):
        texts, codes = np.unique(list(map(str, cells)), return_inverse=True)
        return Field(key, Role.WORD, at, codes.astype(float), texts=texts.tolist())
    return Field(key, _ROLES.get(words.key_kind(key), Role.VALUE), at, np.array(cells, float))


def _locate(fields: list[Field], scan: Scan, account: Account) -> None:
    """Each value is the first number of its line that equals it and follows the last field's."""
    widths, last = scan.widths, np.array(-1)
    for field in fields:
        tokens = np.full(len(field.at), -1)
        for token in reversed(range(widths[field.at].max(initial=0))):
            numbers = scan.numbers.take(scan.offsets[field.at] + token, mode="clip")
            is_equal = np.isclose(numbers, field.values, 1e-12, 0, equal_nan=True)
            tokens[is_equal & (last < token) & (token < widths[field.at])] = token
        if (tokens >= 0).all():
            field.cells, last = account.cells(field.at, tokens), tokens
            account.note(field, Use.COUNTER if field.role in _ROLES.values() else _NO_PLACE)


def _is_among(field: Field, others: list[Field]) -> bool:
    for other in others:
        at = np.searchsorted(other.at, field.at).clip(max=len(other.at) - 1)
        if (other.at[at] == field.at).all() and np.array_equal(
            other.values[at], field.values, equal_nan=True
        ):
            return True
    return False
