"""How a sequence of numbers behaves: like a counter, or like a training's results."""

from __future__ import annotations

from collections.abc import Iterator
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


def afresh(values: Numbers, at: Numbers) -> Numbers:
    """At each index: 1 if the values are back where they began, -1 if they carry on.

    It is nearer 0 the less they had moved, compared with how much they jitter.
    """
    values = np.nan_to_num(values).clip(-1e100, 1e100)
    sums = np.append(0, np.cumsum(values))

    def mean(first: Numbers, end: Numbers) -> Numbers:
        first, end = first.clip(0), end.clip(max=len(values))
        found: Numbers = (sums[end] - sums[first]) / (end - first).clip(1)
        return found

    width = np.minimum(np.diff(at, prepend=0), np.diff(at, append=len(values))).clip(2, 6) // 2
    opening, before, after = mean(at * 0, width), mean(at - width, at), mean(at, at + width)
    jitter = np.median(np.abs(np.diff(values[: 10**4], 2))) / 2 if len(values) > 2 else 0
    nearer = np.abs(after - before) - np.abs(after - opening)
    found: Numbers = nearer / (np.abs(opening - before) + jitter + 1e-300)
    return found


def fresh_starts(values: Numbers) -> Numbers:
    """Where a falling loss jumps back to its first value, if it does so at even intervals."""
    jumps = np.flatnonzero(np.diff(values) > (values[0] - np.fmin.reduce(values)) / 2) + 1
    is_even = len(jumps) > 0 and jumps[0] >= 5 and not np.ptp(np.diff(jumps, prepend=0))
    is_whole = is_even and len(values) <= jumps[-1] + jumps[0] and len(values) - jumps[-1] > 2
    return jumps if is_whole and (len(jumps) > 1 or len(values) == 2 * jumps[0]) else jumps[:0]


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


def means(values: Numbers, count: int) -> list[float]:
    """Of so many stretches of about equal length, or each value if there are fewer."""
    count = min(count, len(values))
    edges = np.arange(count + 1) * len(values) // count
    with np.errstate(all="ignore"):
        return list((np.add.reduceat(values, edges[:-1]) / np.diff(edges)).tolist())


def grouped(codes: Numbers) -> Iterator[tuple[int, Numbers]]:
    """Each distinct code, with the positions that have it."""
    order = np.argsort(codes, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(at):
            yield int(codes[at[0]]), at
