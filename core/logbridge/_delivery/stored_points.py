"""Compares a log with the points that a destination holds, where the mark cannot tell."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from logbridge._building.draft import Draft, sliced
from logbridge._building.merge import main_metric_name
from logbridge._run import Run, Series, all_series
from logbridge._sink import Held, Sink

TIME_SLACK = 0.0015
_ROUNDED = 1e-3


class Overlap(IntEnum):
    """How far a log and a stored run agree, from their beginnings."""

    NOTHING = 0
    BEGINNING = 1
    ALL_OF_THE_LOG = 2
    ALL_OF_THE_STORED = 3


def overlap_of(given: Run, stored: Run, *, exact: bool) -> Overlap:
    """`exact` is for logs by one writer. Others round values, and may count steps otherwise."""
    main = main_metric_name(given)
    if main not in stored.metrics:
        return Overlap.NOTHING
    ours, theirs = given.metrics[main], stored.metrics[main]
    length = _common_length(ours, theirs, exact)
    if exact:
        for name in given.metrics.keys() & stored.metrics.keys():
            one, other = given.metrics[name], stored.metrics[name]
            if (common := _common_length(one, other, exact)) < min(len(one), len(other)):
                parting = min(one.steps[common], other.steps[common])
                length = min(length, int(np.searchsorted(ours.steps, parting)))
    # All trainings with one seed agree on their first step.
    if not length or ours.steps[length - 1] <= 1:
        return Overlap.NOTHING
    if length == len(theirs):
        return Overlap.ALL_OF_THE_STORED
    return Overlap.ALL_OF_THE_LOG if length == len(ours) else Overlap.BEGINNING


def lies_within(given: Run, stored: Run) -> bool:
    """Whether a launch's log begins on a stored point, and ends no later than the run."""
    main = main_metric_name(given)
    if main not in stored.metrics:
        return False
    ours, theirs = given.metrics[main], stored.metrics[main]
    first = int(np.searchsorted(ours.steps, 1, "right").clip(max=len(ours) - 1))
    there = theirs.values[theirs.steps == ours.steps[first]]
    is_on_it = np.isclose(there, ours.values[first], rtol=_ROUNDED, atol=0).any()
    return bool(is_on_it and ours.steps[-1] <= theirs.steps[-1])


def _common_length(one: Series, other: Series, exact: bool) -> int:
    end = min(len(one), len(other))
    slack = 1e-6 if exact else _ROUNDED
    same = np.isclose(one.values[:end], other.values[:end], rtol=slack, atol=0, equal_nan=True)
    if exact:
        same &= one.steps[:end] == other.steps[:end]
    return end if same.all() else int(same.argmin())


def loses_points(draft: Draft, sink: Sink, held: Held) -> str | None:
    """A metric of which the log now gives fewer points than are stored, if there is one."""
    if not can_read(sink):
        return None
    stored = sink.read(held).metrics
    fewer = (
        name
        for name, series in draft.run.metrics.items()
        if len(series) < len(stored.get(name, ()))
    )
    return next(fewer, None)


def has_all_stored(draft: Draft, sink: Sink, held: Run) -> bool:
    """Whether a tracker's log has every stored value, and the time of the earliest.

    Its mark may have no rows to go by: a lone row can still gain values, and a metric that was
    logged without steps gets new ones when its second value comes.
    """
    stored, given = all_series(held), all_series(sink.as_stored(draft.run))
    for name, series in stored.items():
        if name not in given or len(given[name]) < len(series):
            return False
        # NaN equals nothing, so it is compared as infinity.
        old_values, new_values = (
            np.where(np.isnan(each.values), np.inf, each.values) for each in (series, given[name])
        )
        if not np.isin(old_values, new_values).all():
            return False
    earliest = np.fmin.reduce(np.concatenate([[np.inf], *(s.times for s in stored.values())]))
    times = (series.times for series in all_series(draft.run).values())
    return any((np.abs(each - earliest) <= TIME_SLACK).any() for each in times)


def first_lost(draft: Draft, sink: Sink, held: Run, *, by_name: bool = True) -> str | None:
    """The first stored metric that has a point which the log no longer gives.

    Without `by_name`, the point may be in any of the log's metrics.
    """
    given = all_series(sink.as_stored(draft.run))
    for name, series in held.metrics.items():
        namesakes = ([given[name]] if name in given else []) if by_name else given.values()
        if not any(_includes(namesake, series) for namesake in namesakes):
            return name
    return None


def beyond_stored(draft: Draft, held: Run, row: int) -> Run:
    """The points from that row on, less those of the row itself that are already stored."""
    stored = all_series(held)

    def part(name: str) -> slice:
        rows = draft.rows[name]
        before, through = int((rows < row).sum()), int((rows <= row).sum())
        return slice(max(before, min(len(stored.get(name, ())), through)), None)

    return sliced(draft.run, part)


def after_pruning(draft: Draft, sink: Sink, held: Run) -> Run | None:
    """The points past the stored ones, if the log differs only by having lost early points."""
    stored, given = all_series(held), all_series(sink.as_stored(draft.run))
    ends = {name: series.steps.max() for name, series in stored.items() if len(series)}
    for name in given.keys() & ends.keys():
        kept = given[name].steps <= ends[name]
        known = Series(given[name].steps[kept], given[name].values[kept], given[name].times[kept])
        still_logged = int((stored[name].steps >= given[name].steps[0]).sum())
        if still_logged != len(known) or not _includes(stored[name], known):
            return None
    own = all_series(draft.run)

    def part(name: str) -> slice:
        return slice(int((own[name].steps <= ends[name]).sum()) if name in ends else 0, None)

    return sliced(draft.run, part)


def can_read(sink: Sink) -> bool:
    return type(sink).read is not Sink.read


def _includes(series: Series, part: Series) -> bool:
    at = np.searchsorted(series.steps, part.steps).clip(max=len(series) - 1)
    same = np.isclose(series.values[at], part.values, rtol=1e-6, atol=0, equal_nan=True)
    return bool((same & (series.steps[at] == part.steps)).all())
