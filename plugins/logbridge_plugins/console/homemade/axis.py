"""Gives each row the counters of the main kind of line. The host makes one axis of them."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

from logbridge.syntax import key_kind
from logbridge_plugins.console.homemade.survey import Kind, Record, Survey

Carried = Callable[[Kind, Record], float | None]
Place = tuple[float, float | None]
"""A step and an epoch."""


class Axis:
    """A row's counters are on its own line, or on a line that heads it."""

    def __init__(self, survey: Survey, main: Kind) -> None:
        kinds = survey.kinds
        self._main = main
        self._positions = [record.position for record in main.records]
        self._resumes = list(survey.resumes.items())
        self.unplaced = 0
        self._epoch_key = main.shape.epoch_key.lower()
        self._step = main.counter
        counts = main.counts(main.counter)
        self._restarts = any(after < before for before, after in pairwise(counts))
        self._from_zero = 0 in counts
        self._interval = max((after - before for before, after in pairwise(counts)), default=0)
        self._carried_step = self._carried_epoch = None
        self.inferred = ""
        if not main.counter and not main.epochs:
            steps = [k for k in kinds if key_kind(k.counter) == "step" and not k.evaluates]
            marker = max(steps, key=lambda kind: len(kind.records), default=None)
            if marker and 2 * len(marker.records) >= len(main.records):
                self._step = marker.counter
                self._carried_step = _carry(marker, marker.counts(marker.counter), main)
                self.inferred = f'"{marker.counter}" of lines like line {_first_line(marker)}'
        wanted = not main.counter or (self._restarts and not main.epochs)
        if wanted and (marker := _epoch_marker(kinds, main)):
            self._carried_epoch = _carry(marker, marker.epochs, main)
            if not main.epochs and not self._step:
                self.inferred = f"the epoch of lines like line {_first_line(marker)}"
        self.length = self._stated_length(counts)
        self._limit = max([self.length or 0, *counts])
        self._announced = sorted(
            (record.position, count)
            for kind in kinds
            if not (kind.strength or kind.varies)
            if self._shares_counter(kind) and kind.counter == self._step
            for record in kind.records
            if (count := record.counted(self._step)) is not None
        )

    def counters_for(self, kind: Kind) -> Callable[[Record], dict[str, float] | None]:
        """None stands for a line that has no place."""
        own = kind.counter if self._shares_counter(kind) else ""
        name = self._step or own
        stepless = self._main.counter and not own
        places = (self._epoch_ends(kind) or self._steps_ahead(kind)) if stepless else {}

        def counters(record: Record) -> dict[str, float] | None:
            step, epoch = places.get(record.position) or (record.counted(own), record.epoch)
            if step is None and self._carried_step:
                step = self._carried_step(kind, record)
            elif step is None and self._main.counter and not (self._restarts and self._by_epoch):
                try:
                    step = self._step_between(kind, record)
                except LookupError:
                    self.unplaced += 1
                    return None
            if epoch is None and self._carried_epoch:
                epoch = self._carried_epoch(kind, record)
            found = {} if step is None else {name: step}
            if epoch is not None:
                found[self._epoch_key] = epoch
            return found

        return counters

    def _epoch_ends(self, kind: Kind) -> dict[int, Place]:
        """Lines that only follow an epoch ran at its last batch, though it printed no line."""
        main, length = self._main, self.length
        # The first epoch's result must not move when the log grows.
        if not self._restarts and len(set(main.epochs)) == 1:
            total = main.records[0].total(self._step) or 0
            length = int(total) if 0 < total < 2**53 else None
        if not length or (kind.records[0].position < self._positions[0] and not kind.evaluates):
            return {}
        end = length - self._from_zero
        places: dict[int, Place] = {}
        for record in kind.records:
            if at := bisect_left(self._positions, record.position):
                before = main.records[at - 1]
                count = before.counted(self._step) or 0
                if at < len(main.records) and (main.records[at].counted(self._step) or 0) > count:
                    return {}
                # An epoch that stopped more than one line short of its end was cut off.
                if 0 < end - count <= self._interval:
                    carry = self._carried_epoch
                    epoch = carry(main, before) if carry and before.epoch is None else before.epoch
                    places[record.position] = end, epoch
        return places

    def _steps_ahead(self, kind: Kind) -> dict[int, Place]:
        """A loop that evaluates first, at steps 0, N and 2N, prints the step after the result."""
        if self._restarts or not 2 < len(kind.records) <= len(self._positions):
            return {}
        ahead = {
            record.position: self._main.records[at].counted(self._step) or 0
            for record in kind.records
            if (at := bisect_left(self._positions, record.position)) < len(self._positions)
        }
        steps = list(ahead.values())
        # The last evaluation may come at the last step, whatever its number.
        even = steps[: max(3, len(steps) - 1)]
        if len(even) < 3 or not even[1] or even != [k * even[1] for k in range(len(even))]:
            return {}
        return {r.position: (ahead[r.position], r.epoch) for r in kind.records[: len(steps)]}

    def _step_between(self, kind: Kind, record: Record) -> float | None:
        """The step of a line with no counter, where it is not simply that of the line before."""
        at = bisect_left(self._positions, record.position)
        since = self._positions[at - 1] if at else -1
        before, after = (
            self._main.records[index].counted(self._step)
            if 0 <= index < len(self._positions)
            else None
            for index in (at - 1, at)
        )
        if resume := _latest(self._resumes, since, record.position):
            if resume[1] is None:
                raise LookupError
            return resume[1]
        # `Evaluating at step 1000` may follow the line of step 990.
        told = _latest(self._announced, since, record.position)
        if told and (before or 0) <= (told[1] or 0) <= (math.inf if after is None else after):
            return told[1]
        # A launch that evaluates before it trains, after an earlier launch in the same file.
        if at and after is not None and kind.records[0].position < self._positions[0]:
            first = self._main.records[0].counted(self._step) or 0
            following = bisect_left(kind.records, (self._positions[at],))
            if after <= first < (before or 0) and kind.records[following - 1] is record:
                return 0.0
        return None

    def _shares_counter(self, kind: Kind) -> bool:
        if kind is self._main or not kind.counter:
            return bool(kind.counter)
        total = kind.records[0].total(kind.counter)
        same = kind.counter == self._step and total in (
            None,
            self._main.records[0].total(self._step),
        )
        if self._restarts and (self._main.epochs or self._carried_epoch) and self._by_epoch:
            return same and max(kind.counts(kind.counter)) <= self._limit
        return same or key_kind(kind.counter) == "step"

    @cached_property
    def _by_epoch(self) -> bool:
        """Whether the counter goes back where the epoch goes on, and not only at a resume."""
        main, carried = self._main, self._carried_epoch
        places = [
            (carried(main, r) if carried and r.epoch is None else r.epoch, r.counted(main.counter))
            for r in main.records
        ]
        return any(
            (epoch or 0) > (epoch_before or 0) and (count or 0) < (count_before or 0)
            for (epoch_before, count_before), (epoch, count) in pairwise(places)
        )

    def _stated_length(self, counts: list[float]) -> int | None:
        totals = {record.total(self._step) for record in self._main.records}
        total = totals.pop() if len(totals) == 1 else None
        if not (self._restarts and total and max(counts) <= total < 2**53 and self._by_epoch):
            return None
        # `[0/624]` to `[624/624]` states the last index.
        return int(total) + (min(counts) == 0 and max(counts) == total)


def _latest(
    marks: Sequence[tuple[int, float | None]], since: int, until: int
) -> tuple[int, float | None] | None:
    at = bisect_left(marks, (until,))
    return marks[at - 1] if at and marks[at - 1][0] > since else None


def _first_line(kind: Kind) -> int:
    return kind.records[0].line.number


def _epoch_marker(kinds: list[Kind], main: Kind) -> Kind | None:
    marked = [kind for kind in kinds if kind.epochs and kind.epochs[:1] == main.epochs[:1]]
    marked = marked or [kind for kind in kinds if kind.epochs]
    return max(
        marked, key=lambda kind: (len(set(kind.epochs)), -kind.records[0].position), default=None
    )


def _carry(marker: Kind, counts: list[float], main: Kind) -> Carried:
    """A line takes the count of the marker above it, or below it where markers close a block."""
    positions = [record.position for record in marker.records]
    heads = positions[0] < main.records[0].position

    def carried(kind: Kind, record: Record) -> float | None:
        closes = not heads and kind.records[0].position < positions[0]
        # An evaluation before training comes before the first marker too, but also after the last.
        if closes and not (kind.evaluates and len(kind.records) == len(positions) + 1):
            at = bisect_left(positions, record.position)
            if at < len(counts):
                return counts[at]
            return counts[-1] + 1 if counts is marker.epochs else None
        at = bisect_right(positions, record.position)
        return counts[at - 1] if at else None

    return carried
