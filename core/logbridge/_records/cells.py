"""Gathers one key's cells, batch by batch, into typed arrays."""

from __future__ import annotations

import math
import numbers
from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from itertools import compress
from typing import Any

import numpy as np

from logbridge._model import Floats, Ints
from logbridge._parsing.numbers import ABSENT, count_numbers, number, printed_list
from logbridge._records.table import Column
from logbridge._vocabulary import checkpoint_step

_LABELS = 64
_LONGEST_TEXT = 1000
_EXACT_FLOATS = 2.0**53


@dataclass
class CellsByType:
    """A batch of cells by kind. Each list of positions indexes the batch."""

    numbers: Floats
    number_at: list[int] | Ints | slice
    texts: list[str] = field(default_factory=list)
    text_at: Any = field(default_factory=list)
    objects: list[Mapping[Any, Any]] = field(default_factory=list)
    object_at: list[int] = field(default_factory=list)
    others: list[Any] = field(default_factory=list)
    other_at: list[int] = field(default_factory=list)


def cells_by_type(cells: Sequence[Any] | np.ndarray[Any, Any]) -> CellsByType:
    """Tell numbers from text, nested objects and the rest. Absent cells are in no list."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "fiu" and cells.ndim == 1:
            return CellsByType(np.ascontiguousarray(cells, np.float64), slice(None))
        cells = cells.tolist()
    assert not isinstance(cells, np.ndarray)
    kinds = set(map(type, cells))
    if kinds == {str} and len(cells) > _LABELS and _are_labels(cells):
        return CellsByType(np.empty(0), [], list(cells), slice(None))
    try:
        if kinds <= {float, int}:
            return CellsByType(np.fromiter(cells, np.float64, len(cells)), slice(None))
        if kinds == {str} and "_" not in "".join(cells):
            values = np.fromiter(map(float, filter(None, cells)), np.float64)
            if len(values) == len(cells):
                return CellsByType(values, slice(None))
            return CellsByType(values, list(compress(range(len(cells)), cells)))
    except (ValueError, OverflowError):
        pass
    return _sort_mixed(cells)


def packed(cells: Any) -> Any:
    """As an array, if that loses nothing."""
    if isinstance(cells, list) and set(map(type, cells)) <= {float, int}:
        with suppress(OverflowError):
            values = np.fromiter(cells, np.float64, len(cells))
            return cells if (np.abs(values) >= _EXACT_FLOATS).any() else values
    return cells


def _are_labels(cells: Sequence[str]) -> bool:
    """The fast path for a column of a few words."""
    if number(cells[0]) is not None or len(distinct := list(set(cells))) > _LABELS:
        return False
    return _sort_mixed(distinct).texts == distinct


def _sort_mixed(cells: Sequence[Any]) -> CellsByType:
    values: list[float] = []
    positions: list[int] = []
    found = CellsByType(np.empty(0), positions)
    words: dict[str, float | None] = {}
    for position, cell in enumerate(cells):
        if cell is None:
            continue
        value = cell if type(cell) is float else None
        if isinstance(cell, str):
            if cell not in words:
                words[cell] = number(cell)
            if (value := words[cell]) is None and cell.strip().lower() in ABSENT:
                continue
        elif value is None:
            value = _as_float(cell)
        if value is not None:
            values.append(value)
            positions.append(position)
        elif isinstance(cell, str) and "[" in cell[:2] and (listed := printed_list(cell)):
            found.others.append(listed)
            found.other_at.append(position)
        elif isinstance(cell, str | date | time):
            found.texts.append(str(cell).strip())
            found.text_at.append(position)
        elif isinstance(cell, Mapping):
            found.objects.append(cell)
            found.object_at.append(position)
        else:
            found.others.append(cell)
            found.other_at.append(position)
    found.numbers = np.array(values, np.float64)
    return found


def _as_float(cell: Any) -> float | None:
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, bool | complex) or not isinstance(cell, numbers.Number):
        return None
    try:
        return float(cell)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf if cell > 0 else -math.inf  # type: ignore[operator]


class Cells:
    """Costs 8 bytes a number while the key is on every row, and 16 otherwise."""

    def __init__(self, key: str, *, counter: bool, all_text: bool) -> None:
        self._column = Column(key)
        self._counter = counter
        self._all_text = all_text or counter
        self._values = array("d")
        self._first = 0
        self._rows: array[int] | None = None
        self._text_rows = array("q")
        self._labels: dict[str, str] | None = {}

    def add(self, rows: Ints, cells: Any, found: CellsByType) -> None:
        if len(found.numbers):
            self._add_numbers(rows[found.number_at], found.numbers)
        if self._counter:
            self._keep_exact(rows, cells, found)
        texts, text_at = found.texts, found.text_at
        if texts:
            self._column.others["text"] += len(texts)
        if found.others:
            self._column.others += Counter(_kind(cell) for cell in found.others)
            lists = (cell for cell in found.others if isinstance(cell, list))
            self._column.listed += sum(map(count_numbers, lists))
            if self._counter:
                shown = (repr(cell)[:40] for cell in found.others)
                pairs = sorted(zip(text_at + found.other_at, [*texts, *shown], strict=True))
                text_at, texts = [at for at, _ in pairs], [text for _, text in pairs]
        if texts and self._labels is not None:
            self._add_texts(rows[text_at], texts, self._labels)

    def numbers(self) -> tuple[Ints, Floats]:
        """A copy of the rows and numbers so far."""
        span = np.arange(self._first, self._first + len(self._values))
        return span if self._rows is None else np.array(self._rows), np.array(self._values)

    def finish(self, all_rows: Ints) -> Column:
        column = self._column
        column.values = np.frombuffer(self._values, np.float64)
        if self._rows is None:
            column.rows = all_rows[self._first : self._first + len(self._values)]
        else:
            column.rows = np.frombuffer(self._rows, np.int64)
        column.text_rows = np.frombuffer(self._text_rows, np.int64)
        return column

    def _add_numbers(self, rows: Ints, values: Floats) -> None:
        if not self._values:
            self._first = int(rows[0])
        end = self._first + len(self._values)
        if self._rows is None and rows[-1] != end + len(rows) - 1:
            self._rows = array("q", range(self._first, end))
        if self._rows is not None:
            self._rows.frombytes(rows.tobytes())
        self._values.frombytes(values.tobytes())

    def _add_texts(self, rows: Ints, texts: list[str], labels: dict[str, str]) -> None:
        if not self._column.texts and any(checkpoint_step(text) for text in texts[:3]):
            self._all_text = True
        if max(map(len, texts)) > _LONGEST_TEXT:
            texts = [text[:_LONGEST_TEXT] for text in texts]
        self._column.texts += map(labels.setdefault, texts, texts)
        self._text_rows.frombytes(rows.tobytes())
        if len(labels) > _LABELS:
            self._column.free_text = True
            labels.clear()
            if not self._all_text:
                self._labels, self._column.texts, self._text_rows = None, [], array("q")

    def _keep_exact(self, rows: Ints, cells: Any, found: CellsByType) -> None:
        large = np.abs(found.numbers) >= _EXACT_FLOATS
        if not large.any():
            return
        for position in np.arange(len(rows))[found.number_at][large].tolist():
            cell = cells[position]
            digits = isinstance(cell, str) and cell.strip().lstrip("+-")[:30].isdecimal()
            if isinstance(cell, numbers.Integral) or (digits and len(cell) < 30):
                self._column.exact[int(rows[position])] = int(cell)


def _kind(cell: Any) -> str:
    if isinstance(cell, bool | np.bool_):
        return "boolean"
    return "list" if isinstance(cell, list | tuple | np.ndarray) else type(cell).__name__
