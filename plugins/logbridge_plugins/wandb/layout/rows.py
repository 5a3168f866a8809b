"""A run as W&B holds it: one row a step, from step 0 on, each with one time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from logbridge import Run, Series
from logbridge_plugins.wandb.layout.names import ADDED_AXIS, stored_key

_WINDOW_POINTS = 50_000
_NON_FINITE = {"nan": b"NaN", "inf": b"Infinity", "-inf": b"-Infinity"}


@dataclass(frozen=True)
class Timeline:
    """The step and the time of each row."""

    steps: NDArray[np.int64]
    times: NDArray[np.float64]

    @classmethod
    def of(cls, run: Run) -> Timeline:
        """A step takes its earliest time, so that a late evaluation does not move the loss."""
        leads = [next(iter(group.values())) for group in run.groups()]
        steps = np.concatenate([np.empty(0, np.int64), *(lead.steps for lead in leads)])
        times = np.concatenate([np.empty(0), *(lead.times for lead in leads)])
        if len(leads) > 1:
            order = np.lexsort((times, steps))
            steps, firsts = np.unique(steps[order], return_index=True)
            times = times[order[firsts]]
        first = np.searchsorted(steps, 0)
        return cls(steps[first:], times[first:])

    def with_steps(self, times: Mapping[int, float | None], start: float) -> Timeline:
        """With rows for media at steps that have no metric. No time means the previous row's."""
        new = np.setdiff1d(np.fromiter(times, np.int64), self.steps)
        at = self.steps.searchsorted(new)
        before = np.append(start, self.times)[at].tolist()
        own = (times[step] for step in new.tolist())
        stated = [each if time is None else time for time, each in zip(own, before, strict=True)]
        return Timeline(np.insert(self.steps, at, new), np.insert(self.times, at, stated))

    def times_at(self, steps: NDArray[np.int64]) -> NDArray[np.float64]:
        return self.times[np.searchsorted(self.steps, steps)]


def as_stored(run: Run) -> Run:
    timeline = Timeline.of(run)
    metrics: dict[str, Series] = {}
    for group in run.groups():
        steps = next(iter(group.values())).steps
        first = np.searchsorted(steps, 0)
        times = timeline.times_at(steps := steps[first:])
        metrics |= {name: Series(steps, s.values[first:], times) for name, s in group.items()}
    return replace(
        run,
        metrics={name: metrics[name] for name in run.metrics if len(metrics[name])},
        summary={name: summary_value(s.values[-1]) for name, s in run.summary.items()},
    )


def as_later_rows(metrics: Mapping[str, Series], first_step: int) -> Run:
    """For `--into`: rows numbered from `first_step`, with the real steps as a metric."""
    run = as_stored(Run(name="", metrics=metrics))
    timeline = Timeline.of(run)
    rows = {
        name: replace(series, steps=first_step + timeline.steps.searchsorted(series.steps))
        for name, series in run.metrics.items()
    }
    numbers = first_step + np.arange(len(timeline.steps))
    rows[ADDED_AXIS] = Series(numbers, timeline.steps.astype(float), timeline.times)
    return replace(run, metrics=rows)


def summary_value(value: float) -> Series:
    """A value of the run's summary, which has neither step nor time."""
    return Series(np.zeros(1, np.int64), np.array([value], np.float64), np.full(1, np.nan))


def moved_and_dropped(run: Run) -> tuple[int, int]:
    """How many points take another's time, and how many have a negative step."""
    groups = run.groups()
    timeline = Timeline.of(run) if len(groups) > 1 else None
    moved = dropped = 0
    for group in groups:
        lead = next(iter(group.values()))
        first = int(np.searchsorted(lead.steps, 0))
        dropped += first * len(group)
        if timeline:
            shifts = lead.times[first:] - timeline.times_at(lead.steps[first:])
            moved += int((shifts > 0.001).sum()) * len(group)
    return moved, dropped


def history_records(run: Run, timeline: Timeline, start: float, axis: str) -> Iterator[list[bytes]]:
    """A serialized `Record` for each step, in batches. Protobuf objects would take ten times as
    long, so whole columns are spelled at once and their bytes joined."""
    for steps, items in _encoded_rows(run, timeline, start, axis):
        numbers = [b"\x08" + _varint(step) for step in steps.tolist()]
        rows = list(map(b"".join, zip(items, _heads(b"\x12", numbers), numbers, strict=True)))
        yield list(map(bytes.__add__, _heads(b"\x12", rows), rows))


def _encoded_rows(
    run: Run, timeline: Timeline, start: float, axis: str
) -> Iterator[tuple[NDArray[np.int64], list[bytes]]]:
    """Windows of steps, each step with all its values."""
    groups = [
        {stored_key(name, axis): series for name, series in group.items()} for group in run.groups()
    ]
    points = sum(map(len, run.metrics.values())) + 3 * len(timeline.steps)
    # Each window costs a few calls for every metric, so many metrics need large ones.
    window = max(
        (_WINDOW_POINTS + 50 * len(run.metrics)) * len(timeline.steps) // max(points, 1), 1
    )
    for first in range(0, len(timeline.steps), window):
        steps = timeline.steps[first : first + window]
        times = timeline.times[first : first + window]
        own = {"_step": steps, "_timestamp": times, "_runtime": np.round(times - start, 6)}
        rows = _items(own | {axis: steps} if axis else own)
        sparse: dict[int, list[bytes]] = {}
        dense = [rows]
        for group in groups:
            its_steps = next(iter(group.values())).steps
            part = slice(
                its_steps.searchsorted(steps[0]), its_steps.searchsorted(steps[-1], "right")
            )
            if part.start == part.stop:
                continue
            items = _items({key: series.values[part] for key, series in group.items()})
            if len(items) == len(rows):
                dense.append(items)
                continue
            for at, item in zip(steps.searchsorted(its_steps[part]).tolist(), items, strict=True):
                sparse.setdefault(at, []).append(item)
        rows = list(map(b"".join, zip(*dense, strict=True)))
        for at, items in sparse.items():
            rows[at] = b"".join([rows[at], *items])
        yield steps, rows


def _items(columns: Mapping[str, NDArray[Any]]) -> list[bytes]:
    """For each row, its `HistoryRecord.item` fields: a key (1) and JSON text (16)."""
    pieces: list[Any] = []
    for key, values in columns.items():
        texts = _json_texts(values)
        name = key.encode()
        name = b"\x0a" + _varint(len(name)) + name + b"\x82\x01"
        sizes = list(map(len, texts))
        heads = {n: b"\x0a" + _varint(len(name) + 1 + n) + name + bytes([n]) for n in set(sizes)}
        pieces += map(heads.__getitem__, sizes), texts
    return list(map(b"".join, zip(*pieces, strict=True)))


def _heads(tag: bytes, bodies: list[bytes]) -> Iterator[bytes]:
    sizes = list(map(len, bodies))
    heads = {size: tag + _varint(size) for size in set(sizes)}
    return map(heads.__getitem__, sizes)


def _json_texts(values: NDArray[Any]) -> list[bytes]:
    spelled = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    texts = spelled[1:-1].split(b",")
    if b"null" in spelled:
        for at in np.flatnonzero(~np.isfinite(values)).tolist():
            texts[at] = _NON_FINITE[str(values[at])]
    return texts


def _varint(number: int) -> bytes:
    septets = []
    while number > 127:
        septets.append(number & 127 | 128)
        number >>= 7
    return bytes([*septets, number])
