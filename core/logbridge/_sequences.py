"""How a sequence of numbers behaves: like a counter, or like a training's results."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[Any]


def rises(values: Numbers) -> bool:
    count = int((values[1:] > values[:-1]).sum())
    return count >= 2 and 3 * count >= 2 * (len(values) - 1)


def counts(values: Numbers, *, printed_first: bool) -> bool:
    """Whether it is a counter. A measurement may rise too, but unevenly and with setbacks."""
    if not rises(values):
        return False
    strides = np.diff(values)
    ups = strides[strides > 0]
    even = 2 * np.unique(ups, return_counts=True)[1].max() > len(ups)
    setbacks = (strides <= 0) & (values[1:] > values[:-1] / 2)
    return bool(even or (printed_first and 20 * setbacks.sum() <= len(strides)))


def repeats(values: Numbers) -> bool:
    """Whether the same count usually stands on several rows."""
    return 3 * int((values[1:] == values[:-1]).sum()) >= len(values) > 2


def encloses(outer: Numbers, inner: Numbers) -> bool:
    """Whether `outer` counts epochs of `inner`: it goes up by one wherever that starts again."""
    turns, strides = np.diff(inner) < 0, np.diff(outer)
    if turns.all() or not turns.any():
        return False
    return bool((strides[turns] == 1).mean() > 0.7 and (strides[~turns] == 0).mean() > 0.7)


def starts_afresh(values: Numbers, at: Numbers) -> NDArray[np.bool_]:
    """Whether a loss, at each of these indices, is more like its first values than its latest."""
    sums = np.append(0, np.cumsum(np.nan_to_num(values).clip(-1e100, 1e100)))

    def mean(first: Numbers, end: Numbers) -> Numbers:
        first, end = first.clip(0), end.clip(max=len(values))
        found: Numbers = (sums[end] - sums[first]) / (end - first).clip(1)
        return found

    opening, before, after = mean(at * 0, at * 0 + 2), mean(at - 3, at), mean(at, at + 2)
    afresh: NDArray[np.bool_] = np.abs(after - opening) < np.abs(after - before)
    return afresh


def trend(values: Numbers) -> float:
    """How surely the values rise, or fall if negative, in standard deviations of mere chance."""
    values = values[:: 1 + len(values) // 5000]
    values = values[np.isfinite(values)]
    _, places, copies = np.unique(values, return_inverse=True, return_counts=True)
    if len(copies) < 2:
        return 0.0
    # Ranks, so that one outlier makes no trend.
    ranks = (np.cumsum(copies) - copies / 2)[places]
    return float(np.corrcoef(np.arange(len(values)), ranks)[0, 1] * (len(values) - 1) ** 0.5)


def progresses(values: Numbers) -> bool:
    """Whether the values go somewhere, as a training's do, and are no mere sample."""
    utmost = (min(len(values), 5000) - 1) ** 0.5
    if len(values) > 3 and abs(trend(values)) >= max(min(3, 0.85 * utmost), 0.1 * utmost):
        return True
    # A training that learns and then collapses has no trend on the whole.
    return len(values) >= 40 and abs(trend(values[: len(values) // 2])) >= max(3.5, 0.2 * utmost)


def settles(values: Numbers) -> bool:
    """Whether they move fast at first and slowly later, as a loss does and a drift does not."""
    if len(values) < 8 or not progresses(values):
        return False
    first, middle, last = (np.median(part) for part in np.array_split(values, 3))
    return bool(abs(middle - first) > 1.5 * abs(last - middle))
