"""The comparison of values: which points of two curves are the same ones, and how surely.

    epoch   1      2      3                     the short curve
    loss    0.912  0.634  0.501
    step    99     199    299    399            the long one, which may have points between these
    loss    0.9118 0.6341 0.5007 0.4420

Each guess at how their points pair up is held against the values, at the coarser precision.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product

import numpy as np

from logbridge._model import Floats, Ints, Mask
from logbridge._trainings.curves import Curve

BEYOND_CHANCE = 20.0
"""In bits: two trainings agree this well once in a million."""
# One value is never proof, however many digits it has.
_MOST_BITS_OF_A_POINT = 8
# Trainings with one seed all begin with the same value.
_BITS_OF_THE_FIRST_POINT = 4
_ANCHORS = 3
_STANDARD_ERRORS = 2.5


@dataclass(frozen=True, eq=False)
class Alignment:
    one: Curve
    other: Curve
    here: Ints
    there: Ints
    """With `here`: the positions of the paired points, in `other` and in `one`."""
    same: Mask
    unit: float = 1.0
    """What `other` is multiplied by: 100 or 0.01 if just one of them is in percent."""

    @cached_property
    def agrees(self) -> bool:
        """A garbled line may spoil a value or two, but curves that end apart have forked."""
        return bool(len(self.same) and self.same[-1] and 10 * (~self.same).sum() <= len(self.same))

    @property
    def agreed(self) -> int:
        """How many pairs agree before the first that does not."""
        return len(self.same) if self.same.all() else int(self.same.argmin())

    @property
    def differs_at_the_end(self) -> bool:
        """As when a tracker gets the best model's scores at the last step."""
        return self.agreed == len(self.same) - 1 and self.bits >= BEYOND_CHANCE

    @property
    def is_thinned(self) -> bool:
        """Whether one curve has only every nth point of the other."""
        return len(self.same) > 1 and bool(np.ptp(self.here[:2] - self.there[:2]))

    @property
    def forks(self) -> bool:
        return not self.agrees and self.agreed > 1 and self.bits > _BITS_OF_THE_FIRST_POINT

    @cached_property
    def bits(self) -> float:
        """How unlikely it is that another training would have the values that agree."""
        end = len(self.same) if self.agrees else self.agreed
        here, there = (each[:end][self.same[:end]][:256] for each in (self.here, self.there))
        values = self.one.series.values[here]
        slack = np.maximum(self.one.slack[here], self.other.slack[there] * self.unit)
        # An accuracy on few examples has many digits, but keeps coming back to a few values.
        firsts = np.sort(np.unique(values, return_index=True)[1])
        moves = np.nan_to_num(np.abs(np.diff(values[firsts])), posinf=0)
        bits = np.log2((moves / (2 * slack[firsts[1:]])).clip(1, 2**_MOST_BITS_OF_A_POINT))
        return float(bits.sum()) + _BITS_OF_THE_FIRST_POINT * bool(len(values))

    def steps_for(self, steps: Ints) -> Ints:
        """Where those steps of `other` lie among the steps of `one`."""
        theirs, ours = self.other.series.steps[self.there], self.one.series.steps[self.here]
        if not np.ptp(ours - theirs):
            shifted: Ints = steps + (ours[0] - theirs[0])
            return shifted
        slope = (ours[-1] - ours[0]) / (theirs[-1] - theirs[0])
        beyond = (steps - steps.clip(theirs[0], theirs[-1])) * slope
        return np.asarray(np.round(np.interp(steps, theirs, ours) + beyond), np.int64)


def align(one: Curve, other: Curve) -> Alignment:
    """The pairing with most evidence. If there is none, the points at equal steps."""
    if len(one) > len(other):
        found = align(other, one)
        return Alignment(one, other, found.there, found.here, found.same, 1 / found.unit)
    unit = unit_of(one, other)
    best = at_steps(one, other, one.series.steps, unit)
    if best.agrees and len(best.same) == len(one):
        return best
    usual = ((at, 0.0) for at in _usual_pairings(one, other))
    # Among all the places in a long curve, some fit by chance.
    searched = ((at, BEYOND_CHANCE) for at in _anchored_pairings(one, other, unit))
    for at, needed in chain(usual, searched):
        found = _paired(one, other, at, unit)
        if found.is_thinned and 3 * len(found.here) < 2 * len(one):
            continue
        if found.same[:3].any() and found.bits >= needed and _worth(found) > _worth(best):
            best = found
            if best.agrees and len(best.same) == len(one):
                break
    return best


def at_steps(one: Curve, other: Curve, steps: Ints | Floats, unit: float = 1.0) -> Alignment:
    """Pairs each point of `one` with the point that `other` has at the step given for it."""
    return _paired(one, other, _positions(other, steps), unit)


def may_share_values(one: Curve, other: Curve) -> bool:
    """A quick test, which spares most pairs of curves an alignment."""
    short, long = sorted((one, other), key=len)
    probes = [0, min(1, len(short) - 1), len(short) // 2, -1]
    values, ordered = short.series.values[probes], long.ordered
    slack = np.maximum(short.slack[probes], long.slack.max())
    found = ordered.searchsorted(values + slack, "right") > ordered.searchsorted(values - slack)
    return int(found.sum()) >= 2


def as_means(short: Curve, long: Curve, ends: Ints | None) -> Alignment | None:
    """If each value of `short` is the mean of a stretch of `long`, as an epoch's of its batches.

    `ends` are the steps at which epochs end, where the log states them.
    """
    count, values = len(short), short.series.values
    if count < 3 or len(long) < 2 * count:
        return None
    guesses = [np.arange(1, count + 1) * len(long) // count]
    if ends is not None and 0 <= len(ends) - count <= 1:
        guesses.insert(0, long.series.steps.searchsorted(ends[:count], "right"))
    for edges in (each for each in guesses if np.diff(each, prepend=0).all()):
        sums = np.cumsum(long.series.values)[edges - 1]
        means = np.diff(sums, prepend=0) / np.diff(edges, prepend=0)
        # A smaller last batch weighs less in the true mean. Another seed's curve may be nearly as
        # close, but does not have the same ups and downs.
        misfit, bends = np.abs(means - values).max(), np.abs(np.diff(values, 2))
        if misfit <= max(np.median(bends) / 5, short.slack.max()):
            return Alignment(long, short, edges - 1, np.arange(count), np.ones(count, bool))
    return None


def as_sampled_means(short: Curve, long: Curve, ends: Ints, epochs: Ints) -> Alignment | None:
    """As `as_means`, where `long` shows only some batches. `epochs` index `ends` for `short`."""
    edges = np.append(0, long.series.steps.searchsorted(ends, "right"))
    firsts, lasts = edges[epochs], edges[epochs + 1]
    sizes, values = lasts - firsts, long.series.values[: lasts[-1]]
    if sizes.min() < 1 or len(values) < 2 * len(short):
        return None
    totals = (np.append(0, np.cumsum(values**power)) for power in (1, 2))
    means, squares = ((each[lasts] - each[firsts]) / sizes for each in totals)
    # An epoch with few values may show less spread than batches usually have.
    variances = np.maximum(squares - means**2, np.mean(np.diff(values) ** 2) / 2)
    misfits = (np.abs(means - short.series.values) - short.slack).clip(0)
    if not np.mean(misfits**2 * sizes / variances) <= _STANDARD_ERRORS**2:
        return None
    return Alignment(long, short, lasts - 1, np.arange(len(short)), np.ones(len(short), bool))


def _worth(found: Alignment) -> tuple[float, int]:
    return found.bits, int(found.same.sum())


def _paired(one: Curve, other: Curve, at: Ints, unit: float) -> Alignment:
    here = np.flatnonzero((at >= 0) & (at < len(other)))
    there = at[here]
    ours, theirs = one.series.values[here], other.series.values[there] * unit
    same = np.abs(ours - theirs) <= np.maximum(one.slack[here], other.slack[there] * unit)
    same |= (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    return Alignment(one, other, here, there, same, unit)


def _positions(curve: Curve, steps: Ints | Floats) -> Ints:
    """-1 where it has no such step."""
    own = curve.series.steps
    at = own.searchsorted(steps).clip(max=len(own) - 1)
    return np.where(own[at] == steps, at, -1)


def unit_of(one: Curve, other: Curve) -> float:
    tops = [np.fmax.reduce(np.abs(each.series.values)) for each in (one, other)]
    if max(tops) > 100 or min(tops) > 1 or not 50 * min(tops) < max(tops) < 200 * min(tops):
        return 1.0
    return 100.0 if tops[0] > tops[1] else 0.01


def _usual_pairings(short: Curve, long: Curve) -> Iterator[Ints]:
    """For each point of `short`, a position in `long`."""
    steps, rows = short.series.steps, np.arange(len(short))
    yield rows
    yield _positions(long, steps + 1)
    yield _positions(long, steps - 1)
    if (stride := len(long) // len(short)) > 1 and len(short) > 2:
        yield (rows + 1) * stride - 1
        yield rows * stride


def _anchored_pairings(short: Curve, long: Curve, unit: float) -> Iterator[Ints]:
    """Finds two neighbouring values in `long`, and carries on at their distance."""
    steps, rows = short.series.steps, np.arange(len(short))
    values, slack, own = long.series.values * unit, long.slack * unit, long.series.steps

    def places(row: int, first: int) -> list[int]:
        gaps = np.abs(values[first:] - short.series.values[row])
        near = np.flatnonzero(gaps <= np.maximum(slack[first:], short.slack[row]))
        return [first + int(at) for at in near[:_ANCHORS]]

    for row in dict.fromkeys((0, len(short) // 2, len(short) - 2) if len(short) > 2 else ()):
        starts = places(row, 0)
        for at, later in product(starts, places(row + 1, starts[0] + 1) if starts else ()):
            if later > at:
                scale = (own[later] - own[at]) / (steps[row + 1] - steps[row])
                yield at + (rows - row) * (later - at)
                yield _positions(long, np.round(own[at] + (steps - steps[row]) * scale))
