"""Joins lines that a terminal or a pager broke at its right edge."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

_NARROWEST = 60
_SAMPLE = 2000
_IN_A_NUMBER = re.compile(r"\d[\d.e]|[.e-]\d|e-").fullmatch


class Wrapping:
    """The text is wrapped if no line is longer than many, and some of those end inside a number."""

    def __init__(self, head: str) -> None:
        lines = head.replace("\r\n", "\n").split("\n", _SAMPLE)[:-1]
        width = max(map(len, lines), default=0)
        pairs = list(pairwise(["", *lines])) if width >= _NARROWEST else []
        rests = [
            line
            for above, line in pairs
            if len(above) == width and "%|" not in line and _IN_A_NUMBER(above[-1:] + line[:1])
        ]
        self._openings = {
            _opening(line) for above, line in pairs if len(rests) > 2 and len(above) < width
        }
        torn = sum(_opening(line) not in self._openings for line in rests)
        self._width = width if torn > 2 else 0

    def undone(self, chunks: Iterable[str]) -> Iterable[str]:
        return self._joined(chunks) if self._width else chunks

    def _joined(self, chunks: Iterable[str]) -> Iterator[str]:
        """Empty lines follow a joined one, so that later lines keep their numbers."""
        rest, held = "", list[str]()
        for chunk in chunks:
            *lines, rest = (rest + chunk).split("\n")
            done = []
            for line in (each.removesuffix("\r") for each in lines):
                if held and (len(held[-1]) != self._width or _opening(line) in self._openings):
                    done.append("".join(held) + "\n" * len(held))
                    held = []
                held.append(line)
            yield "".join(done)
        goes_on = (
            bool(held) and len(held[-1]) == self._width and _opening(rest) not in self._openings
        )
        yield "".join(held) + "\n" * len(held) * (not goes_on) + rest


@lru_cache(maxsize=1)
def wrapping_of(head: str) -> Wrapping:
    """A log is scanned to detect it, and again to read it."""
    return Wrapping(head)


def _opening(line: str) -> str:
    return re.sub(r"\d+", "0", line[:12])[:5]
