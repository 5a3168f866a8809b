"""Keeps track of what becomes of each number in console text, for `inspect --explain`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from logbridge._model import Ints
from logbridge._origins import origin_of
from logbridge._parsing.streams import Field
from logbridge._parsing.text.scan import Scan
from logbridge._sequences import grouped
from logbridge._source.remarks import Numbers, Tally, Use
from logbridge._source.source import Source, file_of

_SAMPLE = 200


@dataclass(frozen=True)
class UnderKey:
    """The number becomes a column of this key, and shares that column's use."""

    name: str


Fate = Use | UnderKey | str
"""What becomes of a number. A text is the reason why it is not read."""


class Account:
    """Every number has exactly one fate at all times, so the account adds up."""

    def __init__(self, *, wanted: bool) -> None:
        self.wanted = wanted
        self._scans: list[tuple[Scan, int, str]] = []
        """Each with the index of its first number, and its file."""
        self._codes: dict[Fate, int] = {"not like a result": 0}
        self._fates = np.zeros(0, np.int32)

    @property
    def is_empty(self) -> bool:
        return not self._scans

    def open(self, scan: Scan, source: Source) -> None:
        """`cells` now speaks of this scan."""
        if self.wanted:
            self._scans.append((scan, len(self._fates), file_of(source).place.shown))
            self._fates = np.append(self._fates, np.zeros(len(scan.numbers), np.int32))

    def discard_latest(self) -> None:
        if self.wanted:
            self._fates = self._fates[: self._scans.pop()[1]]

    def cells(self, at: Ints, token: int | Ints) -> Ints | None:
        return self._scans[-1][0].offsets[at] + self._scans[-1][1] + token if self.wanted else None

    def note(self, numbers: Field | Ints | None, fate: Fate) -> None:
        cells = numbers.cells if isinstance(numbers, Field) else numbers
        if cells is not None:
            self._fates[cells] = self._codes.setdefault(fate, len(self._codes))

    def note_taken(self, lines: Ints, points: Ints, reader: str) -> None:
        """Of lines that a reader took one by one, only the count of its values is known."""
        scan, start, _ = self._scans[-1]
        left = np.bincount(lines, points, int(scan.lines.max(initial=0)) + 1).astype(np.int64)
        on_bar = np.array([shape.on_bar for shape in scan.shapes])[scan.shape_of]
        for position in np.flatnonzero(np.isin(scan.lines, lines) | on_bar)[::-1].tolist():
            shape, line = scan.shapes[scan.shape_of[position]], scan.lines[position]
            taken = 0 if shape.on_bar else min(left[line], shape.width)
            left[line] -= taken
            cells = start + scan.offsets[position] + np.arange(shape.width)
            self.note(
                cells, Use.COUNTER if shape.on_bar else f"a counter, or not taken by {reader}"
            )
            self.note(cells[:taken], Use.POINT)

    def tallies(self) -> list[Tally]:
        return [tally for scan, start, _ in self._scans for tally in self._of_scan(scan, start)]

    def numbers(self) -> Iterator[Numbers]:
        fates = list(self._codes)
        for scan, start, path in self._scans:
            origins = np.repeat(scan.lines, scan.widths) + origin_of(path)
            for code, at in grouped(self._fates[start : start + len(scan.numbers)]):
                if isinstance(fate := fates[code], UnderKey):
                    yield Numbers(origins[at], scan.numbers[at], None, fate.name)
                else:
                    yield Numbers(origins[at], scan.numbers[at], fate)

    def _of_scan(self, scan: Scan, start: int) -> Iterator[Tally]:
        """One for each shape, or for several that differ only in their padding."""
        fates, found = list(self._codes), dict[str, Tally]()
        for outline, index in scan.by_text.items():
            shape, at = scan.shapes[index], scan.positions[index]
            if not (shape.width or shape.skipped):
                continue
            tally = Tally(shape.text[:_SAMPLE] or "(a progress bar)", int(scan.lines[at[0]]), 0)
            tally = found.setdefault(re.sub(r"\s+", "", outline), tally)
            tally.lines += len(at)
            stamped = len(shape.stamp.tokens) if shape.stamp else 0
            tally.used[Use.CLOCK] += stamped * len(at)
            tally.unread["in the prefix"] += (shape.skipped - stamped) * len(at)
            own = self._fates[start + scan.offsets[at][:, None] + np.arange(shape.width)]
            for code, count in zip(*np.unique(own, return_counts=True), strict=True):
                if isinstance(fate := fates[code], UnderKey):
                    tally.undecided[fate.name] += int(count)
                elif isinstance(fate, Use):
                    tally.used[fate] += int(count)
                else:
                    tally.unread[fate] += int(count)
        yield from found.values()
        if len(lost := scan.positions[0]):
            yield (
                tally := Tally("(lines of too many shapes)", int(scan.lines[lost[0]]), len(lost))
            )
            tally.unread["there was no room for their shape"] = scan.lost_numbers
