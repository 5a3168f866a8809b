"""Curves as the page draws them: thinned, on another axis, or averaged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logbridge import Run, Series
from logbridge.review import View

Floats = NDArray[np.float64]
STEP, EPOCH, TIME = "step", "epoch", "time"
_STRETCHES = 400
_MOST_CELLS = 2_000_000


def series_of(run: Run, metric: str) -> Series | None:
    return run.metrics.get(metric) or run.summary.get(metric)


def thinned(values: Floats, stretches: int) -> NDArray[np.intp]:
    """The positions of both ends, and in each stretch of its extremes and of a NaN or infinity."""
    if len(values) <= 3 * stretches:
        return np.arange(len(values))
    width = -(-len(values) // stretches)
    rows = np.pad(values, (0, -len(values) % width), "edge").reshape(-1, width)
    is_odd = ~np.isfinite(rows)
    low = high = rows
    if is_odd.any():
        low, high = np.where(is_odd, np.inf, rows), np.where(is_odd, -np.inf, rows)
    picks = np.array([low.argmin(1), high.argmax(1), is_odd.argmax(1)])
    kept = (picks + np.arange(len(rows)) * width).ravel().clip(max=len(values) - 1)
    return np.unique(np.append(kept, [0, len(values) - 1]))


def drawn(
    x: NDArray[Any], y: Floats, stretches: int, between: Sequence[float] | None = None
) -> dict[str, Any]:
    """With one more point on each side, a zoomed line reaches the edges."""
    start, end = x.searchsorted(between) + np.array([-1, 1]) if between else (0, len(x))
    at = thinned(y[max(start, 0) : end], stretches) + max(start, 0)
    return {"x": x[at], "y": y[at], "index": at}


def axes_of(view: View, name: str) -> dict[str, tuple[NDArray[Any], Floats]]:
    """What rises with the run's steps, and so may stand in for them."""
    run = view.runs[name]
    axes = {
        metric: (series.steps, series.values)
        for metric, series in run.metrics.items()
        if series.values[-1] > series.values[0] and (series.values[1:] >= series.values[:-1]).all()
    }
    return axes | ({EPOCH: epochs} if (epochs := view.epochs(name)) else {})


def has_clock(run: Run) -> bool:
    return any(series.times[-1] > series.times[0] for series in run.metrics.values())


def on_axis(view: View, name: str, metric: str, axis: str) -> tuple[Floats, Floats] | None:
    """None if the run lacks either. Time is in minutes from the run's start."""
    run = view.runs[name]
    if (series := series_of(run, metric)) is None:
        return None
    if axis == STEP:
        return series.steps.astype(float), series.values
    if axis == TIME:
        return ((series.times - run.start) / 60, series.values) if has_clock(run) else None
    if (known := axes_of(view, name).get(axis)) is None:
        return None
    steps, values = _epochs_done(*known) if axis == EPOCH else known
    x = np.interp(series.steps, steps, values)
    if len(steps) > 1:
        for beyond, one, other in (
            (series.steps < steps[0], 0, 1),
            (series.steps > steps[-1], -1, -2),
        ):
            slope = (values[other] - values[one]) / (steps[other] - steps[one])
            x[beyond] += (series.steps[beyond] - steps[one]) * slope
    return x, series.values


def _epochs_done(steps: NDArray[Any], epochs: Floats) -> tuple[NDArray[Any], Floats]:
    """An epoch's number that is stated on each of its rows is reached at the last of them."""
    ends = np.flatnonzero(np.append(epochs[1:] > epochs[:-1], True))
    if len(ends) == len(epochs) or (epochs % 1).any():
        return steps, epochs
    # A single row at epoch 0 is an evaluation before the training.
    done = epochs[ends] + (epochs[0] == 0 and ends[0] > 0)
    if len(ends) == 1:
        return np.array([2 * steps[0] - steps[1], steps[-1]]), np.append(done - 1, done)
    rows = np.diff(ends, prepend=-1)
    at = steps[ends]
    if rows[-1] < rows[-2]:
        # The last epoch was cut short, so it would have ended later.
        at = np.append(at[:-1], at[-2] + (at[-1] - at[-2]) * rows[-2] / rows[-1])
    return at, done


def mean_and_spread(curves: Sequence[tuple[Floats, Floats]]) -> dict[str, Any]:
    """Over the runs that reach each x. The spread is the sample's standard deviation."""
    grid = np.unique(np.concatenate([x[thinned(y, _STRETCHES // 3)] for x, y in curves]))
    grid = grid[
        np.linspace(0, len(grid) - 1, min(len(grid), _MOST_CELLS // len(curves) + 2)).astype(int)
    ]
    reaches = np.array([(grid >= x.min()) & (grid <= x.max()) for x, _ in curves])
    rows = np.array([np.interp(grid, x, y) for x, y in curves])
    count = reaches.sum(0)
    with np.errstate(all="ignore"):
        mean = np.where(reaches, rows, 0).sum(0) / count
        squares = np.where(reaches, (rows - mean) ** 2, 0).sum(0)
        spread = np.sqrt(squares / np.maximum(count - 1, 1))
    at = thinned(mean, _STRETCHES)
    return {"x": grid[at], "y": mean[at], "spread": spread[at]}
