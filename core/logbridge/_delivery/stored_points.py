"""What the points that a destination holds tell, where its mark cannot."""

from __future__ import annotations

import numpy as np

from logbridge._delivery.mark import Mark
from logbridge._run import Series
from logbridge._shaping.draft import Draft, all_series
from logbridge._sink import Held, Sink

TIME_SLACK = 0.0015


def loses_points(draft: Draft, sink: Sink, held: Held) -> str | None:
    """A metric that the run still has, with fewer points than the destination holds."""
    if not can_read(sink):
        return None
    stored = sink.read(held).metrics
    fewer = (
        name
        for name, series in draft.run.metrics.items()
        if len(series) < len(stored.get(name, ()))
    )
    return next(fewer, None)


def has_all_stored(draft: Draft, sink: Sink, held: Held, old: Mark) -> bool:
    """Whether a tracker's log has every stored value, and the time of the earliest.

    Its mark may have no rows to go by: a lone row can still gain values, and a metric that was
    logged without steps gets new ones when its second value comes.
    """
    read_as_text = any(size for size, _ in old.files)
    if read_as_text or old.is_empty or draft.anchor is not None or not can_read(sink):
        return False
    stored, given = all_series(sink.read(held)), all_series(sink.as_stored(draft.run))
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


def first_lost(draft: Draft, sink: Sink, held: Held, *, by_name: bool = True) -> str | None:
    """A stored metric with a point that the run lacks; without `by_name`, under any name."""
    given = all_series(sink.as_stored(draft.run))
    for name, series in sink.read(held).metrics.items():
        rivals = ([given[name]] if name in given else []) if by_name else given.values()
        if not any(_includes(rival, series) for rival in rivals):
            return name
    return None


def can_read(sink: Sink) -> bool:
    return type(sink).read is not Sink.read


def _includes(series: Series, part: Series) -> bool:
    at = np.searchsorted(series.steps, part.steps).clip(max=len(series) - 1)
    same = np.isclose(series.values[at], part.values, rtol=1e-6, atol=0, equal_nan=True)
    return bool((same & (series.steps[at] == part.steps)).all())
