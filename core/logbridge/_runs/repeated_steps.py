"""Picks one point a step for each metric of a run. Of several values, the last wins.

A migration keeps them all, and `_delivery/own_steps.py` fits them to each destination.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from logbridge._model import Floats, Ints, Series
from logbridge._records.table import Column


@dataclass(frozen=True)
class Pick:
    at: Ints | slice
    """Positions in the column, in order of step."""
    rows: Ints
    steps: Ints
    times: Floats
    dropped: int = 0
    superseded: int = 0
    earliest: Ints | None = None
    """Where steps repeat, the position of each step's first value."""


@dataclass
class Picker:
    """Metrics on the same rows get the very same arrays, which lets sinks write them together."""

    steps: Ints
    times: Floats
    keep: NDArray[np.bool_]
    """By row, false for those that a resume dropped."""
    span: tuple[int, int]
    """The run's first row, and the row after its last."""
    keep_first: bool
    labels: Ints | None
    """Differs between rows whose text fields differ."""
    keep_all: bool = False
    _picks: dict[object, Pick] = field(default_factory=dict)

    def pick(self, column: Column) -> Pick:
        pick = self._for_rows(column)
        if pick.earliest is None:
            return pick
        # A value that a later row only echoes, as an evaluation does the epoch, keeps its time.
        bits, last = column.values.view(np.int64), np.asarray(pick.at)
        at = np.where(bits[pick.earliest] == bits[last], pick.earliest, last)
        key = id(column.rows), at.tobytes()
        if key not in self._picks:
            rows = column.rows[at]
            self._picks[key] = replace(pick, at=at, rows=rows, times=self.times[rows])
        return self._picks[key]

    def left_out(self, column: Column) -> Series:
        """The run's points of that metric that were dropped or superseded."""
        positions = np.arange(len(column.rows))
        own = positions[slice(*np.searchsorted(column.rows, self.span))]
        at = np.setdiff1d(own, positions[self.pick(column).at], assume_unique=True)
        rows = column.rows[at]
        return Series(self.steps[rows], column.values[at], self.times[rows])

    def repeated(self, column: Column) -> int:
        """How many of the superseded points have the value that is kept."""
        pick = self.pick(column)
        if not pick.superseded or column.summary:
            return 0
        rows = column.rows[own := slice(*np.searchsorted(column.rows, self.span))]
        at = pick.steps.searchsorted(self.steps[rows]).clip(max=len(pick.steps) - 1)
        bits = column.values.view(np.int64)
        return pick.superseded - int(((bits[own] != bits[pick.at][at]) & self.keep[rows]).sum())

    def has_conflicts(self, column: Column) -> bool:
        """Whether a step's values really differ, often or on rows of different kinds."""
        pick = self._for_rows(column)
        if pick.earliest is None:
            return False
        first, last = column.values[pick.earliest], column.values[pick.at]
        differing = ~np.isclose(first, last, rtol=0.01, equal_nan=True)
        if self.labels is not None:
            labels = self.labels[column.rows]
            if (differing & (labels[pick.earliest] != labels[pick.at])).any():
                return True
        return 4 * int(differing.sum()) > len(pick.rows) and pick.superseded > 1

    def overwritten(self, column: Column) -> tuple[Ints, Ints]:
        """Where a step has different values: the positions of the first, and of the one kept."""
        pick = self._for_rows(column)
        if pick.earliest is None:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        first, last = pick.earliest, np.asarray(pick.at)
        same = np.isclose(column.values[first], column.values[last], rtol=1e-3, equal_nan=True)
        return first[~same], last[~same]

    def _for_rows(self, column: Column) -> Pick:
        if id(column.rows) not in self._picks:
            self._picks[id(column.rows)] = self._choose(column)
        return self._picks[id(column.rows)]

    def _choose(self, column: Column) -> Pick:
        low, high = np.searchsorted(column.rows, self.span).tolist()
        kept_rows = self.keep[column.rows[low:high]]
        on_every_row = high - low == len(self.steps) and kept_rows.all() and not column.summary
        if on_every_row and _rising(self.steps):
            return Pick(slice(None), column.rows, self.steps, self.times)
        at: Ints | slice = slice(low, high) if kept_rows.all() else low + np.flatnonzero(kept_rows)
        candidates = len(column.rows[at])
        earliest = None
        if column.summary:
            at = np.arange(len(column.rows))[at][-1:]
        elif not _rising(steps := self.steps[column.rows[at]]):
            order = np.argsort(steps, kind="stable")
            positions = np.arange(len(column.rows))[at][order]
            changes = np.diff(steps[order]) != 0
            firsts, lasts = positions[np.append(True, changes)], positions[np.append(changes, True)]
            at, earliest = (firsts, None) if self.keep_first else (lasts, firsts)
            if self.keep_all:
                at, earliest = positions, None
        rows = column.rows[at]
        dropped, superseded = high - low - candidates, candidates - len(rows)
        return Pick(at, rows, self.steps[rows], self.times[rows], dropped, superseded, earliest)


def _rising(steps: Ints) -> bool:
    return bool((steps[1:] > steps[:-1]).all())
