"""Turns a reader's rows into batches that are laid out by key."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from logbridge import _limits
from logbridge._model import Ints
from logbridge._process_ranks import rank_number
from logbridge._reader import Item, NewRun, Row
from logbridge._source.source import Source, file_of

# No log can spell these keys: JSON and CSV keys are text.
STEP, TIME, RANK = -1, -2, -4
OPENING_ROWS = 64

_VALUES = 20_000
_BYTES = 8 * 2**20

ByKey = dict[Any, tuple[Ints, Any]]
"""For each key, the rows that have it and their cells."""


class Batch(NamedTuple):
    lines: Ints
    by_key: ByKey
    """Its rows count from 0."""
    opening: list[dict[str, Any]]
    """Its rows as they came, if they are among the first of a run."""


def in_batches(items: Iterable[Item], source: Source) -> Iterator[Batch | Item]:
    """Any item that is no row comes in its place between them."""
    keys: list[Any] = []
    values: list[Any] = []
    ends: list[int] = []
    lines: list[int] = []
    opening: list[dict[str, Any]] = []
    seen: set[object] = set()
    most, bytes_limit, file, to_open = _VALUES, _BYTES, file_of(source), OPENING_ROWS
    for item in items:
        if isinstance(item, Row):
            keys += item.values
            values += item.values.values()
            if item.step is not None:
                keys.append(STEP)
                values.append(item.step)
            if item.time is not None:
                keys.append(TIME)
                values.append(item.time)
            if item.rank is not None:
                keys.append(RANK)
                values.append(rank_number(item.rank))
            if to_open:
                opening.append(dict(item.values))
                to_open -= 1
            lines.append(item.line or source.line)
            ends.append(size := len(keys))
            if size < most and file.size < bytes_limit:
                continue
        if ends:
            yield (batch := _batch(lines, ends, keys, values, opening))
            keys, values, ends, lines, opening = [], [], [], [], []
            # Each key costs a few numpy calls a batch, so many keys need long batches.
            seen.update(batch.by_key)
            most, bytes_limit = _VALUES + 100 * len(seen), file.size + _BYTES
        if not isinstance(item, Row):
            to_open = OPENING_ROWS if isinstance(item, NewRun) else to_open
            yield item
    if ends:
        yield _batch(lines, ends, keys, values, opening)
        if file.ends_in_number and lines[-1] == source.line:
            source.warn(f"line {source.line} has no line end, so its last value may be cut short")


def _batch(
    lines: list[int], ends: list[int], keys: list[Any], values: list[Any], opening: list[Any]
) -> Batch:
    cells = by_key(np.arange(len(ends)), np.diff(ends, prepend=0), keys, values)
    return Batch(np.array(lines, np.int64), cells, opening)


def by_key(rows: Ints, widths: Ints, keys: list[Any], values: list[Any]) -> ByKey:
    """Of rows whose keys and values were laid end to end."""
    width = int(widths[0])
    if (widths == width).all() and keys == keys[:width] * len(rows):
        _limits.check_names(width)
        return {key: (rows, values[offset::width]) for offset, key in enumerate(keys[:width])}
    codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    _limits.check_names(len(codes))
    coded = np.fromiter(map(codes.__getitem__, keys), np.int32, len(keys))
    order = np.argsort(coded, kind="stable")
    value_rows = np.repeat(rows, widths)[order]
    cells = np.fromiter(values, object, len(values))[order].tolist()
    bounds = pairwise([0, *np.cumsum(np.bincount(coded)).tolist()])
    return {
        key: (value_rows[start:end], cells[start:end])
        for key, (start, end) in zip(codes, bounds, strict=True)
    }
