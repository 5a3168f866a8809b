"""Finds the lines of numbers whose reader knows none, as in a JSON document."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict

import numpy as np

from logbridge._model import Floats, Ints
from logbridge._reviewing.lines import Lines
from logbridge._reviewing.pieces import cut, last_word

LARGEST = 4 * 2**20


class Alignment:
    """A curve's values stand in the text in their order, and mostly after their key."""

    def __init__(self, lines: Lines) -> None:
        self._lines: list[int] = []
        """For each number in the text."""
        self._places: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        self._taken = Counter[int]()
        word = ""
        for number, line in enumerate(lines.raw(1, len(lines)), 1):
            pieces, values = cut(line, is_console=False)
            for at, piece in enumerate(pieces):
                if at in values:
                    for key in (word, None):
                        self._places[repr(values[at]), key].append(len(self._lines))
                    self._lines.append(number)
                else:
                    word = last_word(piece.text.rpartition(":")[0]) or word

    def lines_of(self, values: Floats, key: str, *, only_after_key: bool) -> Ints:
        """0 for a value that is not found."""
        word, lines, latest = last_word(key), [], -1
        for value in map(repr, values.tolist()):
            places = self._places.get((value, word))
            if places := places or (None if only_after_key else self._places.get((value, None))):
                # Each is taken once, if there are enough: two runs may both end in NaN.
                at = bisect_right(places, latest)
                free = max(at, self._taken[id(places)]) if not only_after_key else at
                latest = places[free if free < len(places) else at % len(places)]
                self._taken[id(places)] += free == self._taken[id(places)] and not only_after_key
            lines.append(self._lines[latest] if places else 0)
        return np.array(lines, np.int64)
