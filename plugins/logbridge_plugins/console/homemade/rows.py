"""Turns the chosen lines into rows: one counter for all, and one key for one kind of line."""

from __future__ import annotations

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

from logbridge import Facts, Item, Restart, Source
from logbridge.syntax import duration, key_kind
from logbridge_plugins.console.homemade.choice import Choice
from logbridge_plugins.console.homemade.shapes import is_evaluation
from logbridge_plugins.console.homemade.survey import Kind, Record, Survey

Carried = Callable[[Kind, Record], float | None]

_SIZES = {"": 1.0, "M": 1e6, "B": 1e9, "G": 1e9, "KB": 1e3, "MB": 1e6, "GB": 1e9}
_SIZES |= {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30}


def items(survey: Survey, choice: Choice, source: Source) -> Iterator[Item]:
    axis = _Axis(survey.kinds, choice)
    if axis.length:
        yield Facts(epoch_length=axis.length)
    if axis.inferred:
        yield Facts(steps_inferred=axis.inferred)
    resumes = survey.resumes[::-1]
    streams = [
        _rows(kind, names, axis) for kind, names in _names(choice.curves, source).items() if names
    ]
    for record, values in heapq.merge(*streams, key=lambda row: row[0].position):
        while resumes and resumes[-1] < record.position:
            resumes.pop()
            yield Restart()
        yield record.line.row(None, values)
    for kind in choice.summaries:
        shape, numbers = kind.shape, kind.records[0].numbers
        yield Facts(summary={_final(key): numbers[at] for key, at in shape.values.items()})


def _final(key: str) -> str:
    return key if key.lower().startswith(("final", "best")) else f"final {key}"


def _rows(
    kind: Kind, names: dict[str, str], axis: _Axis
) -> Iterator[tuple[Record, dict[str, float]]]:
    counters = axis.counters_for(kind)
    first_units: dict[str, str] = {}
    # A bar goes on showing the last evaluation, all through the next epoch.
    lingering = {k: 0.0 for k in names if kind.on_bar and (is_evaluation(k) or "_epoch" in k)}
    for record in kind.records:
        values = counters(record)
        for key, at in record.shape.values.items():
            value = record.numbers[at]
            if key not in names or (not kind.evaluates and lingering.get(key) == value):
                continue
            if key in lingering:
                lingering[key] = value
            unit = record.shape.units.get(key, "")
            if unit != (first := first_units.setdefault(key, unit)):
                value *= _ratio(unit, first)
            values[names[key]] = value
        yield record, values


def _ratio(unit: str, wanted: str) -> float:
    """A curve stays in its first unit when `900ms` is followed by `1.2s`."""
    if unit in _SIZES and wanted in _SIZES:
        return _SIZES[unit] / _SIZES[wanted]
    seconds, wanted_seconds = duration(f"1{unit}"), duration(f"1{wanted}")
    return seconds / wanted_seconds if seconds and wanted_seconds else 1.0


def _names(kinds: list[Kind], source: Source) -> dict[Kind, dict[str, str]]:
    """Batch loss and epoch mean may both be `loss`, and must not share a curve."""
    owners: dict[str, Kind] = {}
    copies: dict[str, int] = {}
    names: dict[Kind, dict[str, str]] = {}
    for kind in kinds:
        names[kind], moved = {}, []
        for key in kind.keys:
            name = key
            if key in owners and not (key_kind(key) == "clock" and "elapsed" in key.lower()):
                name = stem = _qualified(key, kind, owners[key])
                while name in owners:
                    copies[stem] = copies.get(stem, 1) + 1
                    name = f"{stem}_{copies[stem]}"
                moved.append(key)
            owners.setdefault(name, kind)
            names[kind][key] = name
        if moved:
            first, other = owners[moved[0]].records[0].line, kind.records[0].line
            renames = ", ".join(f'"{key}" is "{names[kind][key]}"' for key in moved[:3])
            source.warn(
                f"lines like line {other.number} use keys of lines like line {first.number}, "
                f"and get curves of their own: {renames}; --rename names them"
            )
    return names


def _qualified(key: str, kind: Kind, owner: Kind) -> str:
    words = [word for word in kind.shape.label.split() if word not in owner.shape.label.split()]
    if owner.counter and not kind.counter and kind.epochs:
        return f"{key}_epoch"
    return "_".join([key, *words[:2]]) if words else key


class _Axis:
    """Gives each row the main kind's counters, from its own line or from a line that heads it."""

    def __init__(self, kinds: list[Kind], choice: Choice) -> None:
        main = self._main = choice.main
        self._step = main.counter
        counts = main.counts(main.counter)
        self._restarts = any(after < before for before, after in pairwise(counts))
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

    def counters_for(self, kind: Kind) -> Callable[[Record], dict[str, float]]:
        own = kind.counter if self._shares_counter(kind) else ""
        name = self._step or own

        def counters(record: Record) -> dict[str, float]:
            step, epoch = record.count(own), record.epoch
            if step is None and self._carried_step:
                step = self._carried_step(kind, record)
            if epoch is None and self._carried_epoch:
                epoch = self._carried_epoch(kind, record)
            found = {} if step is None else {name: step}
            if epoch is not None:
                found["epoch"] = epoch
            return found

        return counters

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
            (carried(main, r) if carried and r.epoch is None else r.epoch, r.count(main.counter))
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
