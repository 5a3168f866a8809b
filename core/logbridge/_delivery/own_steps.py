"""Fits a migrated run's several values at one step to a destination, so that none is lost.

    the source            0:a 0:b 1:c 10:d
    one value a step      0:a 1:b 2:c 10:d     each takes the first free step from its own on

Mixed in, what a resume abandoned would move all later steps. So there it is a curve of its own.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logbridge._delivery.stored_points import has_repeats
from logbridge._model import Ints, Series, points_at
from logbridge._report import listed
from logbridge._runs.draft import Draft
from logbridge._sink import Sink

_REPEATS = "points", "they repeat the value at their step"


def with_own_steps(draft: Draft, sink: Sink) -> Draft:
    run = draft.run
    if draft.abandoned_rows is None and not any(map(has_repeats, run.metrics.values())):
        return draft
    metrics, rows, left = {}, dict(draft.rows), draft.left_behind.copy()
    moved, abandoned = [], []
    curves = list(_curves(draft, whole=sink.holds_repeats))
    moving = {series.steps.tobytes() for _, series, _ in curves if _needs_steps(series)}
    for name, series, its_rows in curves:
        abandoned += [name] * (name not in run.metrics)
        # One that was logged with a metric that moves, as a learning rate is, stays beside it.
        if has_repeats(series) and (sink.holds_repeats or series.steps.tobytes() not in moving):
            kept = _distinct(series) if sink.holds_repeats else _firsts(series)
            left[_REPEATS] += len(series) - len(kept)
            series, its_rows = points_at(series, kept), its_rows[kept]
        if has_repeats(series) and not sink.holds_repeats:
            counted = np.arange(len(series))
            series = replace(series, steps=np.maximum.accumulate(series.steps - counted) + counted)
            moved.append(name)
        metrics[name], rows[name] = series, its_rows
    holds = f"{sink.name} holds one value a step, so"
    notes = [f"{holds} further ones take the next free steps in {listed(moved, 5)}"] * bool(moved)
    notes += [f"{holds} what a resume abandoned is in {listed(abandoned, 5)}"] * bool(abandoned)
    return replace(
        draft,
        run=replace(run, metrics=metrics),
        rows=rows,
        left_behind=left,
        step_notes=notes,
        set_aside=[*draft.set_aside, run.metrics],
        _digest=None,
    )


def _curves(draft: Draft, *, whole: bool) -> Iterator[tuple[str, Series, Ints]]:
    for name, series in draft.run.metrics.items():
        rows, abandoned = draft.rows[name], draft.abandoned_rows
        if whole or abandoned is None or not (is_left := abandoned[rows]).any():
            yield name, series, rows
            continue
        other = f"{name}/abandoned"
        while other in draft.rows:
            other += "_"
        for its_name, at in ((name, ~is_left), (other, is_left)):
            if at.any():
                yield its_name, points_at(series, at), rows[at]


def _distinct(series: Series) -> Ints:
    """A tracker takes the same value at the same step and millisecond for one point."""
    milliseconds = np.rint(series.times * 1000).astype(np.int64)
    columns = series.steps, (series.values + 0.0).view(np.int64), milliseconds
    return np.sort(np.unique(np.stack(columns), axis=1, return_index=True)[1])


def _firsts(series: Series) -> Ints:
    return np.unique(series.steps, return_index=True)[1]


def _needs_steps(series: Series) -> bool:
    """Not if it only ever says a value again at a step, as a Trainer does its epoch."""
    is_repeat, bits = np.diff(series.steps) == 0, series.values.view(np.int64)
    was_logged_without_steps = len(series) > 2 and is_repeat.all()
    return bool(was_logged_without_steps or (is_repeat & (bits[1:] != bits[:-1])).any())
