"""Sorts lines by shape, a block at a time, and keeps their numbers in one array.

A line's shape is its text with the numbers taken out. All that needs judgement is done once for
each shape, on its first line, so that a further line costs little more than cutting it up.
"""

from __future__ import annotations

import math
from array import array
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logbridge._model import Floats, Ints
from logbridge._parsing.text.fields import LineLayout
from logbridge._parsing.text.messages import MessageBlock
from logbridge._parsing.text.pairs import plain_spelling, split_numbers, token_value
from logbridge._parsing.text.prefixes import Prefix, Prefixes, Span, YearlessClock
from logbridge._parsing.text.tokens import NUMBER, cut_lines
from logbridge._parsing.text.wrapping import wrapping_of
from logbridge._process_ranks import rank_number

MOST_SHAPES = 50_000
_BAR = "\x02"


class _Template(NamedTuple):
    """Rebuilds a part of the prefix from a line's tokens."""

    text: str
    tokens: tuple[int, ...]


@dataclass(eq=False)
class Shape:
    index: int
    first: str
    """Its first line, less any counts of a bar."""
    prefix: Prefix
    on_bar: bool
    skipped: int
    """How many tokens belong to the prefix."""
    width: int
    """How many the message has. A bar's count and total are the last two."""
    stamp: _Template | None = None
    rank: _Template | None = None
    layout: LineLayout | None = None
    """For a line of a dialect that is read in bulk: what its reader makes of it."""

    text: str = field(init=False)

    def __post_init__(self) -> None:
        self.text = self.first[self.prefix.end :].strip()

    @cached_property
    def all_parts(self) -> list[str]:
        return split_numbers(self.first)

    def parts(self) -> list[str]:
        """The first line's message as text and tokens in turn."""
        parts = self.all_parts
        start = len("".join(parts[: 2 * self.skipped]))
        parts = parts[2 * self.skipped :]
        parts[0] = parts[0][max(self.prefix.end - start, 0) :].lstrip()
        parts[-1] = parts[-1].rstrip()
        return parts


class Scan:
    """A message's position is its index among all messages. Several may share a line."""

    def __init__(
        self, head: str, respell: Callable[[str], str] | None = None, cut_before: str = ""
    ) -> None:
        self.prefixes, self.wrapping = Prefixes(head), wrapping_of(head)
        self.shapes = [Shape(0, "", Prefix(), False, 0, 0)]
        """The first takes in lines for which there was no room."""
        self.by_text: dict[str, int] = {}
        self.latest: dict[int, str] = {}
        """For each shape, its latest line."""
        self.stamps: list[str | None] = []
        """For each message, its date and time. This and the next two end with their last entry."""
        self.clock = array("d")
        """Seconds since the first stamp that has no year, or NaN."""
        self.ranks = array("d")
        self.lost_numbers = 0
        self.cut_at = 0
        self.respell = respell or plain_spelling
        self.is_measured: Callable[[str, Floats], ArrayLike] = lambda key, values: True
        self.cut_before = cut_before
        """A regular expression for what begins a message, even in the middle of a line."""
        self._seen_once: set[int] = set()
        self._yearless = YearlessClock()
        self._shape_of, self._lines, self._numbers = array("i"), array("q"), array("d")

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, block: MessageBlock) -> list[int]:
        """Return each message's shape."""
        texts = block.texts
        if not texts:
            return []
        self.cut_at = self.cut_at or block.cut_at
        if block.bars:
            texts = texts.copy()
            for at, bar in block.bars.items():
                texts[at] += f" {_BAR}{bar.done} {bar.total}"
        outlines, tokens = cut_lines(self.respell("\n".join(texts)))
        found = list(map(self.by_text.get, outlines))
        indices: list[int] = found  # type: ignore[assignment]
        if None in found:
            for at in [at for at, index in enumerate(found) if index is None]:
                indices[at] = self._shape_for(outlines[at], texts[at], at in block.bars)
        self.latest.update(zip(indices, texts, strict=True))
        self._store(np.array(indices, np.int32), np.fromiter(tokens, object, len(tokens)), outlines)
        self._lines.fromlist(block.lines)
        return indices

    def _shape_for(self, outline: str, text: str, on_bar: bool) -> int:
        if outline in self.by_text:
            return self.by_text[outline]
        # Prose makes a new shape of every line. Past the limit, only what recurs gets one.
        if len(self.shapes) >= MOST_SHAPES and hash(outline) not in self._seen_once:
            self._seen_once.add(hash(outline))
            return 0
        text = self.respell(text.rpartition(f" {_BAR}")[0] if on_bar else text)
        prefix = self.prefixes.find(text)
        shape = Shape(len(self.shapes), text, prefix, on_bar, 0, outline.count(NUMBER))
        if prefix.end or prefix.stamp:
            parts = shape.all_parts
            starts = [0, *accumulate(map(len, parts))]
            shape.skipped = bisect_left(starts[1:-1:2], prefix.end)
            shape.width -= shape.skipped
            shape.stamp = _template(parts, starts, [prefix.stamp]) if prefix.stamp else None
            shape.rank = _template(parts, starts, list(prefix.ranks)) if prefix.ranks else None
        self.shapes.append(shape)
        self.by_text[outline] = shape.index
        return shape.index

    def _store(self, indices: np.ndarray, tokens: np.ndarray, outlines: list[str]) -> None:
        distinct = np.flatnonzero(np.bincount(indices))
        among = distinct.searchsorted(indices)
        shapes = [self.shapes[index] for index in distinct.tolist()]
        skipped, widths = np.array([(shape.skipped, shape.width) for shape in shapes])[among].T
        for at in np.flatnonzero(indices == 0).tolist():
            skipped[at] = outlines[at].count(NUMBER)
            self.lost_numbers += int(skipped[at])
        starts = np.cumsum(skipped + widths) - skipped - widths
        in_message = np.repeat(np.tile([False, True], len(indices)), np.c_[skipped, widths].ravel())
        self._numbers.frombytes(_values(tokens[in_message].tolist()).tobytes())

        def rebuilt(templates: list[_Template | None]) -> np.ndarray | None:
            codes = {each: code for code, each in enumerate(dict.fromkeys(filter(None, templates)))}
            if not codes:
                return None
            texts = np.full(len(indices), None, object)
            of_lines = np.array([codes[each] if each else -1 for each in templates])[among]
            for template, code in codes.items():
                lines = np.flatnonzero(of_lines == code)
                columns = [tokens[starts[lines] + at].tolist() for at in template.tokens]
                texts[lines] = (
                    list(map(template.text.format, *columns)) if columns else template.text
                )
            return texts

        missing = len(self)
        if (dates := rebuilt([s.stamp if s.prefix.dated else None for s in shapes])) is not None:
            self.stamps += [None] * (missing - len(self.stamps)) + dates.tolist()
        for column, templates, read in (
            (
                self.clock,
                [None if s.prefix.dated else s.stamp for s in shapes],
                self._yearless.seconds,
            ),
            (self.ranks, [shape.rank for shape in shapes], rank_number),
        ):
            if (texts := rebuilt(templates)) is not None:
                column.extend([math.nan] * (missing - len(column)))
                column.extend([math.nan if text is None else read(text) for text in texts.tolist()])
        self._shape_of.frombytes(indices.tobytes())

    def time_at(self, position: int) -> str | float | None:
        if position < len(self.stamps) and self.stamps[position]:
            return self.stamps[position]
        timed = position < len(self.clock) and not math.isnan(self.clock[position])
        return self.clock[position] if timed else None

    # Nothing may be added once any of the following has been used.

    def quote(self, line: int) -> str:
        return self.message(min(int(np.searchsorted(self.lines, line, "right")), len(self)) - 1)

    def message(self, position: int) -> str:
        """The text at a position, put together again for quoting."""
        parts = self.shapes[self.shape_of[position]].parts()
        for at, value in zip(
            range(1, len(parts), 2), self.numbers[self.offsets[position] :], strict=False
        ):
            if value != token_value(parts[at]) and not math.isnan(value):
                parts[at] = f"{value:.10g}"
        return "".join(parts)

    @cached_property
    def shape_of(self) -> np.ndarray:
        return np.frombuffer(self._shape_of, np.int32)

    @cached_property
    def lines(self) -> Ints:
        return np.frombuffer(self._lines, np.int64)

    @cached_property
    def numbers(self) -> Floats:
        return np.frombuffer(self._numbers, np.float64)

    @property
    def widths(self) -> Ints:
        """How many numbers each message has."""
        widths: Ints = np.array([shape.width for shape in self.shapes])[self.shape_of]
        return widths

    @cached_property
    def offsets(self) -> Ints:
        """Where each message's numbers begin."""
        widths = self.widths
        offsets: Ints = np.cumsum(widths) - widths
        return offsets

    @cached_property
    def positions(self) -> list[Ints]:
        """For each shape, its messages."""
        ends = np.bincount(self.shape_of, minlength=len(self.shapes)).cumsum().tolist()
        order = np.argsort(self.shape_of, kind="stable")
        return [order[start:end] for start, end in pairwise([0, *ends])]


def padded(column: array[float], size: int) -> Floats:
    return np.append(column, np.full(size - len(column), np.nan))


def _values(tokens: list[str]) -> Floats:
    try:
        return np.fromiter(map(float, tokens), np.float64, len(tokens))
    except ValueError:
        return np.fromiter(map(token_value, tokens), np.float64, len(tokens))


def _template(parts: list[str], starts: list[int], spans: list[Span]) -> _Template:
    """The spans, joined by dots, with `{}` for each token that they touch."""
    pieces, tokens = [], []
    for first, end in spans:
        piece = ""
        for at, part in enumerate(parts[: bisect_left(starts, end)]):
            if starts[at + 1] > first:
                piece += "{}" if at % 2 else part[max(first - starts[at], 0) : end - starts[at]]
                tokens += [at // 2] * (at % 2)
        pieces.append(piece)
    return _Template(".".join(pieces), tuple(tokens))
