"""Rebuilds the order of events for logs that keep each metric apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from logbridge import _limits
from logbridge._model import Floats, Ints
from logbridge._reader import Curve


def number_stepless(curves: Sequence[Curve]) -> tuple[list[Curve], list[str]]:
    """The curves, and the keys of those that are numbered because all their points share a step.

    A tracker stores step 0 for a value that was logged without one.
    """
    result, keys = [], []
    by_key = _by_key(curves)
    still = {key: _share_a_step(parts) for key, parts in by_key.items()}
    any_moves = not all(still.values())
    for key, parts in by_key.items():
        if still[key]:
            steps, times, values = _joined(parts)
            # A closing result that was logged twice is no curve.
            is_closing = len(values) == 2 and (values[0] == values[1] or (steps[0] and any_moves))
            if len(values) > 1 and not is_closing:
                has_times = all(part.times is not None for part in parts)
                parts = [
                    Curve(key, np.arange(len(values)), values, times=times if has_times else None)
                ]
                keys.append(key)
        result += parts
    return result, keys


def _share_a_step(parts: list[Curve]) -> bool:
    first = np.asarray(parts[0].steps)[:1]
    return all((np.asarray(part.steps) == first).all() for part in parts)


def _by_key(curves: Sequence[Curve]) -> dict[str, list[Curve]]:
    pieces: dict[str, list[Curve]] = {}
    for curve in curves:
        if len(curve.values):
            pieces.setdefault(curve.key, []).append(curve)
    if len(pieces) > _limits.METRIC_NAMES:
        raise _limits.too_many_names()
    return pieces


def interleave(curves: Sequence[Curve]) -> tuple[Any, Floats, dict[str, tuple[Ints, Any]]]:
    """Return the step and time (or NaN) of each row, and each key's rows and values.

    Rows follow the clock, else the step, and no curve's own order is disturbed. Points of
    different curves with the same step and time share a row.
    """
    pieces = _by_key(curves)
    if not pieces:
        return np.empty(0, np.int64), np.empty(0), {}
    has_times = all(curve.times is not None for parts in pieces.values() for curve in parts)
    points = {key: _joined(parts) for key, parts in pieces.items()}

    # Curves logged together are ordered once.
    distinct: dict[bytes, int] = {}
    axes: list[tuple[Any, Floats]] = []
    axis_of = {}
    for key, (steps, times, _) in points.items():
        axis_of[key] = distinct.setdefault(steps.tobytes() + times.tobytes(), len(axes))
        if axis_of[key] == len(axes):
            axes.append((steps, times))
    del distinct

    ranks = [_ranks(steps, times, has_times) for steps, times in axes]
    major, minor = (np.concatenate(column) for column in zip(*ranks, strict=True))
    steps, times = (np.concatenate(column) for column in zip(*axes, strict=True))
    order = np.lexsort((minor, major))
    new_row = np.zeros(len(order), bool)
    new_row[0] = True
    for column in (major[order], minor[order], steps[order], times.view(np.int64)[order]):
        new_row[1:] |= column[1:] != column[:-1]
    # Two points of one curve never share a row.
    owner = np.repeat(np.arange(len(axes)), [len(axis[0]) for axis in axes])[order]
    new_row[1:] |= owner[1:] == owner[:-1]
    rows = np.empty(len(order), np.int64)
    rows[order] = np.cumsum(new_row) - 1
    rows_of = np.split(rows, np.cumsum([len(axis[0]) for axis in axes[:-1]], dtype=np.int64))
    firsts = order[new_row]
    return steps[firsts], times[firsts], {k: (rows_of[axis_of[k]], points[k][2]) for k in points}


def _joined(parts: list[Curve]) -> tuple[Any, Floats, Any]:
    steps = np.concatenate([np.asarray(curve.steps) for curve in parts])
    if steps.dtype.kind != "i":
        steps = steps.astype(np.float64)
    times = np.concatenate(
        [np.full(len(c.values), np.nan) if c.times is None else c.times for c in parts]
    ).astype(np.float64)
    if all(isinstance(curve.values, np.ndarray) for curve in parts):
        values: Any = np.concatenate([curve.values for curve in parts])
    else:
        values = [value for curve in parts for value in curve.values]
    if not len(steps) == len(times) == len(values):
        raise ValueError(f"the steps, times and values of {parts[0].key} differ in length")
    if len(parts) > 1 and not np.isnan(times).any():
        # Files of one run may have been written side by side.
        order = np.argsort(
            np.concatenate([np.fmax.accumulate(np.asarray(c.times)) for c in parts]), kind="stable"
        )
        values = values[order] if isinstance(values, np.ndarray) else [values[at] for at in order]
        return steps[order], times[order], values
    return steps, times, values


def _ranks(steps: Any, times: Floats, has_times: bool) -> tuple[Any, Any]:
    """Two sort keys that never fall along a curve, even where its steps or its clock do."""
    returns = np.concatenate([[0], np.cumsum(steps[1:] < steps[:-1])])
    furthest = np.fmax.accumulate(steps)
    if not has_times:
        return np.nan_to_num(furthest), returns
    return np.nan_to_num(np.fmax.accumulate(times)), np.nan_to_num(furthest)
