"""Rows of console text in the form in which the host takes them: by key, and all at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints
from logbridge._reader import Facts, Restart
from logbridge.syntax._text.scan import Scan, padded

STEP, TOTAL, RANK = range(3)
Cells = tuple[Ints, Floats]
"""Rows in ascending order, and the value on each."""
PlacedItem = tuple[int, Facts | Restart]
"""An item, and how many rows come before it."""


def _no_cells() -> Cells:
    return np.empty(0, np.int64), np.empty(0)


@dataclass
class ReaderRows:
    """What the reader gave: each row's line, step and epoch or NaN, and count of values."""

    lines: Ints
    steps: Floats
    epochs: Floats
    points: Ints
    counters: Ints
    """How many of those values have a counter's name, on a row that was given no step."""
    keys: set[str]


@dataclass(eq=False)
class TextRows:
    """Many rows at once, whose keys differ."""

    lines: Ints
    columns: dict[str, Cells]
    steps: Cells = field(default_factory=_no_cells)
    totals: Cells = field(default_factory=_no_cells)
    ranks: Cells = field(default_factory=_no_cells)
    stamp_rows: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    stamps: list[str] = field(default_factory=list)
    items: list[PlacedItem] = field(default_factory=list)
    beside_dialect: set[str] = field(default_factory=set)

    def cut_at_lines(self, lines: Sequence[int]) -> list[TextRows]:
        return self.cut(np.searchsorted(self.lines, lines).tolist())

    def cut(self, rows: Sequence[int]) -> list[TextRows]:
        bounds = [0, *rows, len(self.lines)]
        return [self._part(*span) for span in pairwise(bounds)] if rows else [self]

    def _part(self, first: int, end: int) -> TextRows:
        def part(cells: Cells) -> Cells:
            low, high = np.searchsorted(cells[0], [first, end])
            return cells[0][low:high] - first, cells[1][low:high]

        low, high = np.searchsorted(self.stamp_rows, [first, end])
        columns = {key: part(cells) for key, cells in self.columns.items()}
        return TextRows(
            self.lines[first:end],
            {key: cells for key, cells in columns.items() if len(cells[0])},
            part(self.steps),
            part(self.totals),
            part(self.ranks),
            self.stamp_rows[low:high] - first,
            self.stamps[low:high],
            [
                (max(row - first, 0), item)
                for row, item in self.items
                if _belongs(row, item, first, end)
            ],
            self.beside_dialect,
        )


def _belongs(row: int, item: Facts | Restart, first: int, end: int) -> bool:
    """Facts go with the row before them, or with all rows if none is; a launch with the next."""
    return first <= row < end if isinstance(item, Restart) else first < row <= end or row == 0


class RowCollector:
    """Gathers cells by the position of their message, in any order."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._used = np.zeros(len(scan), bool)
        self._cells: dict[str | int, list[Cells]] = {}
        self._items: list[PlacedItem] = []
        self.beside_dialect: set[str] = set()

    def add(self, key: str, at: Ints, values: Floats) -> None:
        self._used[at] = True
        self._cells.setdefault(key, []).append((at, values))

    def add_counter(self, key: str | int, at: Ints, values: Floats | None) -> None:
        """`key` is `STEP` where the dialect states steps. NaN stands for no count."""
        if values is not None:
            known = ~np.isnan(values)
            self._cells.setdefault(key, []).append(
                (at, values) if known.all() else (at[known], values[known])
            )

    def add_item(self, position: int, item: Facts | Restart) -> None:
        """Facts of a summary take the line and the time of the message at that position."""
        self._used[position] |= isinstance(item, Facts) and bool(item.summary)
        self._items.append((position + isinstance(item, Facts), item))

    def add_facts_for_all(self, facts: Facts) -> None:
        self._items.append((0, facts))

    def finish(self, new_runs: Sequence[int], *, stamps: bool, clock: bool) -> list[TextRows]:
        """`new_runs` are positions. `stamps` and `clock` say which times the rows may have."""
        scan, at = self._scan, np.flatnonzero(self._used)
        rows_before = np.append(0, np.cumsum(self._used))
        columns = dict(self._joined(rows_before))
        own = [columns.pop(key, _no_cells()) for key in (STEP, TOTAL, RANK)]
        rows = TextRows(scan.lines[at], {}, own[0], own[1], own[2])
        rows.columns = {str(key): cells for key, cells in columns.items()}
        rows.items = [
            (int(rows_before[position]), item)
            for position, item in sorted(self._items, key=lambda m: m[0])
        ]
        rows.beside_dialect = self.beside_dialect
        if stamps and scan.stamps:
            texts = np.array(scan.stamps, object)[at[at < len(scan.stamps)]]
            rows.stamp_rows = np.flatnonzero(texts)
            rows.stamps = texts[rows.stamp_rows].tolist()
        if clock and scan.clock and not rows.stamps:
            seconds = padded(scan.clock, len(scan))[at]
            timed = np.flatnonzero(~np.isnan(seconds))
            rows.columns[words.LOG_CLOCK] = timed, seconds[timed]
        cuts = sorted({int(rows_before[position]) for position in new_runs} - {0, len(at)})
        return rows.cut(cuts) if len(at) or rows.items else []

    def _joined(self, rows_before: Ints) -> Iterator[tuple[str | int, Cells]]:
        shared: dict[int, tuple[Ints, Ints]] = {}
        for key, parts in self._cells.items():
            at, values = parts[0]
            if len(parts) > 1:
                at, values = (np.concatenate(each) for each in zip(*parts, strict=True))
                at, firsts = np.unique(at, return_index=True)
                values = values[firsts]
            if not (on_rows := self._used[at]).all():
                at, values = at[on_rows], values[on_rows]
            if id(at) not in shared:
                shared[id(at)] = at, rows_before[at]
            yield key, (shared[id(at)][1], values)
