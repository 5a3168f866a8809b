"""Compares a log with the points that a destination holds, where the mark cannot tell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logbridge import _vocabulary as words
from logbridge._delivery.kept_zone import is_shift_of_zone
from logbridge._delivery.launches import may_carry_on
from logbridge._delivery.mark import Mark, altered_settings
from logbridge._model import Mask, Run, Series, all_series, points_at
from logbridge._plan.relaunch import counts_from_zero, loss_starts_afresh, other_training_by
from logbridge._records.hashes import Hashes, mix, salt_for
from logbridge._runs.draft import Draft, main_metric_name
from logbridge._sink import Sink, implements
from logbridge._trainings.alignment import align, at_steps
from logbridge._trainings.curves import Curve
from logbridge._trainings.forks import fork_of, reached_its_end

NO_POINTS = Series(np.empty(0, np.int64), np.empty(0), np.empty(0))
TIME_SLACK = 0.0015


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
    if exact and (fork := fork_of(given, stored)) and fork.step is not None:
        length = min(length, int(np.searchsorted(ours.steps, fork.step)))
    # All trainings with one seed agree on their first step.
    if not length or ours.steps[length - 1] <= 1:
        return Overlap.NOTHING
    if length == len(theirs):
        return Overlap.ALL_OF_THE_STORED
    return Overlap.ALL_OF_THE_LOG if length == len(ours) else Overlap.BEGINNING


def has_repeats(series: Series) -> bool:
    return bool((series.steps[1:] == series.steps[:-1]).any())


def last_of_each_step(run: Run) -> Run:
    """A migrated run may have several values at a step. Curves are compared by one."""

    def last(series: Series) -> Series:
        is_last = np.append(series.steps[1:] != series.steps[:-1], True)
        return series if is_last.all() else points_at(series, is_last)

    return replace(run, metrics={name: last(series) for name, series in run.metrics.items()})


def is_a_part_of(given: Run, stored: Run) -> bool:
    """For a log with the run's main curve: whether it has fewer metrics, and no further point."""
    theirs = stored.metrics
    is_fewer = given.metrics.keys() < theirs.keys()
    return is_fewer and all(len(own) <= len(theirs[name]) for name, own in given.metrics.items())


def is_rounded(stored: Series, given: Series) -> Mask:
    """For each stored point, whether the log now has it with more digits."""
    old, new, same = Curve("", stored), Curve("", given), np.zeros(len(stored), bool)
    with np.errstate(all="ignore"):
        if len(given) and new.precision[0] > old.precision[0]:
            found = at_steps(old, new, stored.steps)
            same[found.here] = found.same
    return same


def lies_within(given: Run, stored: Run) -> bool:
    """Whether a launch's log begins on a stored point, and ends no later than the run."""
    main = main_metric_name(given)
    if main not in stored.metrics:
        return False
    ours, theirs = given.metrics[main], stored.metrics[main]
    first = int(np.searchsorted(ours.steps, 1, "right").clip(max=len(ours) - 1))
    with np.errstate(all="ignore"):
        found = at_steps(Curve(main, ours), Curve(main, theirs), ours.steps)
    is_on_it = found.same[found.here == first].any()
    return bool(is_on_it and ours.steps[-1] <= theirs.steps[-1])


def _common_length(one: Series, other: Series, exact: bool) -> int:
    if not exact:
        with np.errstate(all="ignore"):
            found = align(Curve("", one), Curve("", other))
        from_the_start = found.agreed and found.here[0] == found.there[0] == 0
        return found.agreed if from_the_start and not found.is_thinned else 0
    end = min(len(one), len(other))
    same = np.isclose(one.values[:end], other.values[:end], rtol=1e-6, atol=0, equal_nan=True)
    same &= one.steps[:end] == other.steps[:end]
    return end if same.all() else int(same.argmin())


def resumed_at(draft: Draft, mark: Mark, given: Run, stored: Run) -> int | None:
    """The step from which a resume provably abandoned the stored points, if one did."""
    fork = fork_of(given, stored)
    if (
        fork is None
        or mark.ended
        or reached_its_end(stored, draft.run.config, by_epoch=draft.by_epoch)
    ):
        return None
    if is_later_launch(draft, mark, given, stored):
        return fork.step
    same_settings = all(map(words.is_of_a_launch, altered_settings(draft, mark)))
    return fork.step if fork.proves_resume and same_settings else None


def is_later_launch(draft: Draft, mark: Mark, given: Run, stored: Run) -> bool:
    """Whether the log says that it resumed, begins midway, and fits the stored run."""
    main = main_metric_name(given)
    is_relaunch = draft.launch_id not in ("", mark.launch)
    if not (draft.says_it_resumed or is_relaunch) or main not in stored.metrics:
        return False
    ours, theirs = given.metrics[main], stored.metrics[main]
    at = int(np.searchsorted(theirs.steps, ours.steps[0]))
    if is_relaunch:
        cuts = at < len(theirs) and not is_in(points_at(theirs, slice(at, None)), ours).all()
        fits = at > 0 and may_carry_on(draft, mark, cuts=cuts)
    else:
        changed = altered_settings(draft, mark)
        fits = at > 1 and not other_training_by(changed, says_it_resumed=True)
    may_be_at_its_start = counts_from_zero(ours.steps) or (len(ours) == 1 and 2 * at < len(theirs))
    return (
        fits
        and not may_be_at_its_start
        and not (words.is_loss(main) and loss_starts_afresh(theirs.values, at, ours.values))
    )


def only_lacks_points(given: Run, stored: Run) -> bool:
    """Whether the run has each of the log's points, as far as its curves go."""
    return all(
        is_in(series, stored.metrics[name])[series.steps <= stored.metrics[name].steps[-1]].all()
        for name, series in given.metrics.items()
        if name in stored.metrics
    )


def has_other_clock(draft: Draft, given: Run, stored: Run) -> bool:
    """Whether the log's own times show that it was not written when the stored points were."""
    main = main_metric_name(given)
    if not draft.has_clock or main not in stored.metrics:
        return False
    ours, theirs = given.metrics[main], stored.metrics[main]
    _, here, there = np.intersect1d(ours.steps, theirs.steps, return_indices=True)
    if len(here) == 0 or ours.steps[0] != theirs.steps[0]:
        return False
    shifts = ours.times[here] - theirs.times[there]
    if draft.anchor is None:
        return bool(np.isfinite(shifts[0])) and not is_shift_of_zone(float(shifts[0]))
    return bool(2 * (np.abs(np.diff(shifts)) > 2 * TIME_SLACK).sum() >= len(shifts))


def has_other_ending(given: Run, stored: Run) -> bool:
    """Whether a score that both give once, at one step, differs, as in a rerun with one seed.

    Timings and the training's own totals do not count: launched again, it writes them anew.
    """
    theirs = all_series(stored)
    return any(
        len(ours) == len(there) == 1 and ours.steps == there.steps and not is_among(there, [ours])
        for name, ours in all_series(given).items()
        if words.lower_is_better(name) is not None and not name.startswith("train")
        if (there := theirs.get(name))
    )


def written_digest(stored: Run) -> int:
    """A sum over the points as a tracker gives them back, less their times, which it may round."""
    total, hashed = 0, dict[int, Hashes]()
    # One by one, since a sink may work each out only when it is asked for.
    curves = (each for each in stored.metrics.items() if each[0] not in stored.summary)
    for name, series in chain(curves, stored.summary.items()):
        if id(series.steps) not in hashed:
            hashed = {id(series.steps): mix(np.asarray(series.steps, np.int64), 0)}
        # Adding zero, since not every tracker tells -0.0 from 0.0, nor one NaN from another.
        values = np.asarray(series.values, np.float64) + 0.0
        values[np.isnan(values)] = np.nan
        total += int(mix(values, hashed[id(series.steps)] + np.uint64(salt_for(name))).sum())
    return total % 2**64


def is_in(points: Series, series: Series) -> Mask:
    """For each point, whether the series, in order of step, has that value at that step."""
    if not len(series):
        return np.zeros(len(points), bool)
    if has_repeats(series):
        return np.isin(_pairs(points, np.float64), _pairs(series, np.float64))
    at = np.searchsorted(series.steps, points.steps).clip(max=len(series) - 1)
    values = series.values[at]
    same = (values == points.values) | (np.isnan(values) & np.isnan(points.values))
    found: Mask = same & (series.steps[at] == points.steps)
    return found


def is_among(stored: Series, logged: Sequence[Series]) -> Mask:
    """For each stored point, whether one of those series has it, as far as float32 tells."""
    near = (points_at(each, np.isin(each.steps, stored.steps)) for each in logged)
    own = _pairs(stored, np.float32)
    return np.isin(own, np.concatenate([own[:0], *(_pairs(each, np.float32) for each in near)]))


def _pairs(series: Series, precision: type[np.floating[Any]]) -> NDArray[np.void]:
    """Each step with its value, as one item."""
    with np.errstate(all="ignore"):
        rounded = np.nan_to_num(series.values.astype(precision), nan=-1.25e-38) + 0.0
    both = np.stack([series.steps, rounded.astype(np.float64).view(np.int64)], axis=1)
    return both.astype(np.int64).view("V16")[:, 0]


def has_all_stored(draft: Draft, sink: Sink, held: Run) -> bool:
    """Whether a tracker's log has every stored value, and the time of the earliest.

    Its mark may have no rows to go by: a lone row can still gain values, and a metric that was
    logged without steps gets new ones when its second value comes.
    """
    stored, given = all_series(held), all_series(sink.as_stored(draft.run))
    for name, series in stored.items():
        if name not in given or len(given[name]) < len(series):
            return False
        # NaN equals nothing, so it is compared as infinity. Another log may have added digits.
        with np.errstate(all="ignore"):
            old_values, new_values = (
                np.where(np.isnan(each.values), np.inf, each.values).astype(np.float32)
                for each in (series, given[name])
            )
        if not np.isin(old_values, new_values).all():
            return False
    earliest = np.fmin.reduce(np.concatenate([[np.inf], *(s.times for s in stored.values())]))
    times = (series.times for series in all_series(draft.run).values())
    return any((np.abs(each - earliest) <= TIME_SLACK).any() for each in times)


def has_stored_curves(given: Run, stored: Run) -> bool:
    """Whether each stored curve is part of one of the log's, under any name."""
    curves = all_series(given).values()
    return all(any(is_in(s, each).all() for each in curves) for s in stored.metrics.values())


def can_read(sink: Sink) -> bool:
    return implements(sink, "read")
