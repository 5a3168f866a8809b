"""Gives lines the split of a heading above them, such as `Validation:` or `Test: [10/50]`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logbridge import _vocabulary as words
from logbridge._parsing.streams import Role, Stream
from logbridge._parsing.text.scan import Scan

_HEADING_WORDS = 5


class _Counts(NamedTuple):
    values: dict[str, float]
    batches: float
    """The total of the innermost counter, if that is no epoch; else 0."""


def under_headings(streams: list[Stream], scan: Scan) -> list[Stream]:
    """The streams, with the lines that stand in an evaluation's section as streams of their own."""
    headings: dict[int, str] = {}
    for shape in scan.shapes:
        if shape.width == 2 * shape.on_bar and (split := _heading(shape.text)):
            headings |= dict.fromkeys(scan.positions[shape.index].tolist(), split)
    for stream in streams:
        if stream.headers is not None:
            for header in stream.headers.tolist():
                headings.pop(header, None)
        if words.names_evaluation(stream.split) and stream.counts:
            counts_batches = (
                stream.counts[-1].totals is not None and stream.counts[-1].role is not Role.EPOCH
            )
            headings |= dict.fromkeys(
                stream.at.tolist() if counts_batches or not stream.values else (), stream.split
            )
    opening = sorted(at for at, split in headings.items() if words.names_evaluation(split))
    if not opening:
        return streams
    walk = _Walk(streams, headings, len(opening), len(scan))
    split_of = np.full(len(scan), "", object)
    for start in opening:
        split_of[list(walk.section(start))] = headings[start]
    found = []
    for stream in streams:
        splits = split_of[stream.at]
        for name in dict.fromkeys(splits.tolist()):
            part = stream.only(splits == name)
            found.append(part.in_split(name) if name else part)
    return found


def _heading(text: str) -> str:
    """A few words that begin or end with a split, and tell of no file or data being handled."""
    found = re.findall(r"[^\W\d_]+", text) if len(text) < 200 else []
    if not 0 < len(found) <= _HEADING_WORDS or re.search(words.NO_HEADING, text):
        return ""
    return words.split_word(" ".join(found[:2])) or words.split_word(found[-1])


class _Walk:
    """Goes through the sections in their order."""

    def __init__(
        self, streams: list[Stream], headings: dict[int, str], sections: int, size: int
    ) -> None:
        self._streams, self._headings, self._sections = streams, headings, sections
        self._stream_of = np.full(size, -1)
        self._trains = np.zeros(size, bool)
        for index, stream in enumerate(streams):
            if stream.values or stream.counts:
                self._stream_of[stream.at] = index
            self._trains[stream.at] = bool(stream.values and stream.counts) and not stream.evaluates
        self._counted = np.flatnonzero(self._trains)
        self._events = np.union1d(np.flatnonzero(self._stream_of >= 0), list(headings))

    def section(self, start: int) -> Iterator[int]:
        """The lines after a heading, until one of them shows that training goes on."""
        seen: dict[int, int] = {}
        counts_anew = False
        under_values = self._stream_of[start] >= 0 and self._streams[self._stream_of[start]].values
        for event in range(np.searchsorted(self._events, start, "right"), len(self._events)):
            at = int(self._events[event])
            if at in self._headings:
                return
            stream = self._streams[index := int(self._stream_of[at])]
            if not stream.values:
                if any(c.role is Role.EPOCH or c.totals is None for c in stream.counts):
                    return
            elif stream.split:
                if stream.results or stream.counts:
                    return
            elif stream.counts:
                counts_anew |= (
                    at == start + 1 and self._stream_of[start] < 0 and self._counts_anew(at)
                )
                if under_values or not self._evaluates(at, seen.get(index), counts_anew):
                    return
                seen[index], self._trains[at] = at, False
                yield at
            elif not under_values and (
                index in seen or (seen and len(stream.at) > 3 * self._sections)
            ):
                return
            else:
                seen[index] = at
                yield at

    def _counts_anew(self, at: int) -> bool:
        """Whether the line counts as the training line before it does, but from lower down."""
        index = int(np.searchsorted(self._counted, at))
        if not index:
            return False
        now, before = self._counts(at), self._counts(int(self._counted[index - 1]))
        alike = len(now.values) == 1 and now.values.keys() == before.values.keys()
        in_steps = not now.batches and words.key_kind(next(iter(now.values))) != "epoch"
        return alike and in_steps and [*now.values.values()] < [*before.values.values()]

    def _evaluates(self, at: int, earlier: int | None, counts_anew: bool) -> bool:
        """Whether a line that has counters is of the evaluation, and not of training going on.

        It is if it repeats the step at which training stands, or counts batches to another total.
        """
        counts = self._counts(at)
        if earlier is not None:
            before = self._counts(earlier)
            goes_on = [*counts.values.values()] > [*before.values.values()]
            return goes_on and (counts_anew or counts.batches == before.batches > 0)
        if counts_anew:
            return True
        index = int(np.searchsorted(self._counted, at))
        if not index or not self._trains[self._counted[index - 1]]:
            following = self._counted[index + 1 : index + 2].tolist()
            return not index and any(self._counts(each) == counts for each in following)
        before = self._counts(int(self._counted[index - 1]))
        if counts.batches and before.batches:
            return counts.batches != before.batches
        return counts.values.items() <= before.values.items()

    def _counts(self, at: int) -> _Counts:
        values, batches = {}, 0.0
        for counter in self._streams[self._stream_of[at]].counts:
            index = min(int(np.searchsorted(counter.at, at)), len(counter.at) - 1)
            values[counter.key.lower()] = float(counter.values[index])
            counts_batches = counter.totals is not None and counter.role is not Role.EPOCH
            batches = (
                float(counter.totals[index])
                if counts_batches and counter.totals is not None
                else 0.0
            )
        return _Counts(values, batches)
