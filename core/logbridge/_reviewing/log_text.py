"""A log's lines, with each number marked by what it became."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logbridge._model import Floats, Ints, Run, all_series
from logbridge._options import LogOptions
from logbridge._origins import lines_in
from logbridge._parsing.text.prefixes import Prefixes
from logbridge._reader import Reader
from logbridge._reviewing import alignment
from logbridge._reviewing.lines import Lines, shown
from logbridge._reviewing.pieces import Piece, cut, last_word
from logbridge._reviewing.pointing import Meaning, column_names, keys_for
from logbridge._reviewing.rule import Rule
from logbridge._source.remarks import Numbers, Use

_MOST_FRAMES = 6
_NO_POINT = "it is left out, or gave way to another value at its step"


@dataclass(frozen=True)
class Line:
    """A line that a progress bar redrew gives several, with one `number`."""

    number: int
    pieces: list[Piece]


class _Group(NamedTuple):
    lines: Ints
    values: Floats
    mark: Piece


class LogText:
    """Its length is its number of lines, which is 0 for a binary file or a folder."""

    def __init__(
        self,
        file: str,
        lines: Lines,
        runs: Mapping[str, Run],
        numbers: Sequence[Numbers],
        options: LogOptions,
        reader: Reader | None,
    ) -> None:
        self._reader = reader
        self._file, self._lines, self._runs, self._options = file, lines, runs, options
        self._prefixes = Prefixes(lines.head)
        self._groups = self._with_lines([*self._points(), *self._others(numbers)])
        self._settings = {
            (last_word(key), float(value))
            for run in runs.values()
            for key, value in (*run.config.items(), *run.results.items())
            if isinstance(value, int | float) and abs(value) < 1e300
        }
        self.is_console: bool = lines.is_console
        """Whether its lines can be described with patterns."""
        self.is_whole: bool = lines.is_whole
        """False for a text of over 1 GiB, of which it has the start."""

    def __len__(self) -> int:
        return len(self._lines)

    def lines(self, first: int, count: int, *, showing: float | None = None) -> list[Line]:
        """Of a bar's many frames come the first, the last, and one that is `showing` that value."""
        first, found = max(first, 1), []
        marks = self._marks(first, first + count)
        for number, line in enumerate(self._lines.without_secrets(first, count), first):
            for frame in _frames(line, showing):
                found.append(Line(number, self._marked(shown(frame), marks[number])))
        return found

    def line_of(self, run: str, metric: str, index: int) -> int:
        """0 if the point does not stand in this text."""
        own = (g for g in self._groups if (g.mark.run, g.mark.metric) == (run, metric))
        line = next((int(group.lines[index]) for group in own), 0)
        return line if 0 < line <= len(self) else 0

    def rule_for(
        self, line: Sequence[Meaning], *, starts_run: bool = False, only: bool = False
    ) -> Rule:
        """The rule that reads lines like this one as described.

        With `only`, console lines that are not described are no longer read.
        """
        if self._reader and "columns" in self._reader.options and (names := column_names(line)):
            return Rule(
                [self._file], {"options": {f"{self._reader.name}.columns": ",".join(names)}}
            )
        only = self.is_console and (only or "pattern.line" in self._options.plugin_options)
        keys = keys_for(line, self._lines, starts_run=starts_run, only=only)
        # In a folder, a file is searched for lines like this only if it is known to be a log.
        return Rule([self._file], keys | ({} if self._runs else {"take": True}))

    def _points(self) -> Iterator[_Group]:
        for name, run in self._runs.items():
            for metric, series in all_series(run).items():
                if series._origins is not None:
                    mark = Piece("", "point", series.key, run=name, metric=metric)
                    yield _Group(lines_in(self._file, series._origins), series.values, mark)

    def _others(self, numbers: Sequence[Numbers]) -> Iterator[_Group]:
        for origins, values, fate, key in numbers:
            if isinstance(fate, Use) and fate is not Use.POINT:
                mark = Piece("", fate.value, key)
            else:
                mark = Piece("", "unread", key, fate if isinstance(fate, str) else _NO_POINT)
            yield _Group(lines_in(self._file, origins), values, mark)

    def _with_lines(self, groups: list[_Group]) -> list[_Group]:
        groups = [group for group in groups if group.lines.max(initial=-1) >= 0]
        # A document's reader gives all its rows no line, or the one on which the document begins.
        if self._lines.is_console or any(np.ptp(g.lines[g.lines >= 0]) for g in groups):
            return groups
        self._lines.break_long_lines()
        if self._lines.size > alignment.LARGEST:
            return []
        text = alignment.Alignment(self._lines)
        return [
            _Group(text.lines_of(values, mark.key, only_after_key=not mark.run), values, mark)
            for _, values, mark in groups
        ]

    def _marks(self, first: int, end: int) -> dict[int, dict[str, list[Piece]]]:
        """By line and by value."""
        marks: dict[int, dict[str, list[Piece]]] = defaultdict(lambda: defaultdict(list))
        for lines, values, mark in self._groups:
            at = np.flatnonzero((lines >= first) & (lines < end))
            rows = zip(at.tolist(), lines[at].tolist(), values[at].tolist(), strict=True)
            for index, line, value in rows:
                marks[line][_rounded(value)].append(
                    replace(mark, index=index if mark.run else None)
                )
        return marks

    def _marked(self, text: str, marks: dict[str, list[Piece]]) -> list[Piece]:
        prefix = self._prefixes.find(text) if self.is_console else None
        start = prefix.end if prefix else 0
        pieces, values = cut(text[start:], is_console=self.is_console)
        taken: set[int] = set()

        def is_named(at: int) -> bool:
            return any(_has_its_key(pieces[at], m) for m in marks.get(_rounded(values[at]), []))

        for at in sorted(values, key=is_named, reverse=True):
            piece, candidates = pieces[at], marks.get(_rounded(value := values[at]), [])
            # A bar's percentage and its clock often equal a count or a point by chance.
            is_of_bar = pieces[at + 1].text.startswith("%|") or (":" in piece.text and "%|" in text)
            candidates = [] if is_of_bar and not is_named(at) else candidates
            if mark := _likeliest(piece, [m for m in candidates if id(m) not in taken]):
                mark = mark if mark.why != _NO_POINT else _in_another_unit(mark, marks)
                taken.add(id(mark))
                pieces[at] = replace(mark, text=piece.text, key=mark.key or piece.key)
            if pieces[at].use == "unread" and (last_word(piece.key), value) in self._settings:
                pieces[at] = replace(piece, use="setting")
        if prefix and prefix.stamp and prefix.stamp[1] <= start:
            left, right = prefix.stamp
            lead = [Piece(text[:left]), Piece(text[left:right], "time"), Piece(text[right:start])]
        else:
            lead = [Piece(text[:start])]
        return [piece for piece in (*lead, *pieces) if piece.text]


def _likeliest(piece: Piece, marks: list[Piece]) -> Piece | None:
    """Several numbers of a line may have one value, as an epoch of 1 and an accuracy of 1 do."""

    def fit(mark: Piece) -> tuple[bool, ...]:
        is_count = mark.use == "counter" and piece.text.isdecimal()
        return mark.use != "unread", _has_its_key(piece, mark), is_count

    return max(marks, key=fit, default=None)


def _has_its_key(piece: Piece, mark: Piece) -> bool:
    return bool(piece.key) and last_word(mark.key) == last_word(piece.key)


def _in_another_unit(mark: Piece, marks: dict[str, list[Piece]]) -> Piece:
    """`1.5s` may have become the point 1500."""
    points = (each for same in marks.values() for each in same if each.run and each.key == mark.key)
    return next(points, mark)


def _rounded(value: float) -> str:
    return f"{value + 0.0:.12g}"


def _frames(line: str, showing: float | None) -> list[str]:
    frames = [frame for frame in line.split("\r") if frame.strip(" \b")] or [""]
    if len(frames) <= _MOST_FRAMES:
        return frames
    kept = {0, len(frames) - 1}
    kept.update([at for at, frame in enumerate(frames) if "%|" not in frame][-_MOST_FRAMES:])
    if showing is not None and math.isfinite(showing):
        kept.update([at for at, frame in enumerate(frames) if _has(frame, showing)][:1])
    return [frames[at] for at in sorted(kept)]


def _has(frame: str, value: float) -> bool:
    return value in map(float, re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", frame[:1000]))
