"""Keeps track of what becomes of each number in console text, for `inspect --explain`."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from logbridge._model import Ints
from logbridge._source.remarks import Tally, Use
from logbridge.syntax._text.line_kind import PrintedSeries
from logbridge.syntax._text.scan import Scan

_SAMPLE = 200


@dataclass(frozen=True)
class UnderKey:
    """The number goes to the host under this key, and the host decides what it is."""

    name: str


Fate = Use | UnderKey | str
"""What becomes of a number. A text is the reason why it is not read."""


class Account:
    """Every number has exactly one fate at all times, so the account adds up."""

    def __init__(self, scan: Scan, *, wanted: bool) -> None:
        self._scan, self._wanted = scan, wanted
        self._codes: dict[Fate, int] = {"not like a result": 0}
        self._fates = np.zeros(len(scan.numbers) if wanted else 0, np.int32)

    def note(self, series: PrintedSeries, fate: Fate) -> None:
        self.note_tokens(series.at, series.tokens, fate)

    def note_tokens(self, at: Ints, tokens: np.ndarray | int, fate: Fate) -> None:
        if self._wanted:
            code = self._codes.setdefault(fate, len(self._codes))
            self._fates[self._scan.offsets[at] + tokens] = code

    def note_taken(self, at: Ints, lines: Ints, points: Ints, reader: str) -> None:
        """Of messages that a reader took one by one, only the count of its values is known."""
        scan = self._scan
        left = np.bincount(lines, points, int(scan.lines.max(initial=0)) + 1).astype(np.int64)
        for position in reversed(at.tolist()):
            shape, line = scan.shapes[scan.shape_of[position]], scan.lines[position]
            taken = 0 if shape.on_bar else min(left[line], shape.width)
            left[line] -= taken
            rest = Use.COUNTER if shape.on_bar else f"a counter, or not taken by {reader}"
            codes = [self._codes.setdefault(each, len(self._codes)) for each in (rest, Use.POINT)]
            first = scan.offsets[position]
            self._fates[first : first + shape.width] = codes[0]
            self._fates[first : first + taken] = codes[1]

    def tallies(self) -> list[Tally]:
        """One for each shape, or for several that differ only in their padding."""
        if not self._wanted:
            return []
        scan, fates = self._scan, list(self._codes)
        found: dict[str, Tally] = {}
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
            own = self._fates[scan.offsets[at][:, None] + np.arange(shape.width)]
            for code, count in zip(*np.unique(own, return_counts=True), strict=True):
                if isinstance(fate := fates[code], UnderKey):
                    tally.undecided[fate.name] += int(count)
                elif isinstance(fate, Use):
                    tally.used[fate] += int(count)
                else:
                    tally.unread[fate] += int(count)
        if len(lost := scan.positions[0]):
            found[""] = Tally("(lines of too many shapes)", int(scan.lines[lost[0]]), len(lost))
            found[""].unread["there was no room for their shape"] = scan.lost_numbers
        return list(found.values())
