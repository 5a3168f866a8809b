"""Puts the points of one trace on the steps and the clock of another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from logbridge._model import Floats, Ints, Run, Series, all_series, points_at
from logbridge._records.table import latest_index
from logbridge._runs.draft import Draft, Epochs, shifted
from logbridge._trainings.alignment import Alignment, as_means
from logbridge._trainings.traces import Trace
from logbridge._trainings.verdicts import shared_curves


@dataclass
class Placed:
    run: Run
    links: list[Alignment]
    """The curves through which the steps were related."""
    keeps_own_steps: bool = False
    """Some curve has no place among the other's steps."""
    waiting: int = 0
    """How many points are of epochs that the training has not logged."""


def on_steps_of(whole: Trace, other: Trace, *, by_values: bool) -> Placed:
    """`by_values` is for traces that were found to share a curve."""
    draft, theirs = whole.draft, other.draft
    links = [each for each in shared_curves(whole, other) if each.agrees] if by_values else []
    if through := links or list(filter(None, [summary_of(whole, other)])):
        return placed_through(through, Placed(theirs.run, links))
    if theirs.numbered:
        own = (each.steps for each in draft.run.metrics.values())
        steps = min(own, key=lambda each: abs(len(each) - len(other.main)))
        if len(steps) >= (theirs.report.last_step or 0) + 1:
            return Placed(mapped(theirs.run, lambda s: replace(s, steps=steps[s.steps])), [])
    if same_axis(draft, theirs):
        return Placed(theirs.run, [])
    if theirs.by_epoch and theirs.epochs and draft.epochs and draft.epochs.are_stated:
        return _at_ends_of_epochs(theirs.run, theirs.epochs, draft.epochs)
    return Placed(theirs.run, [], keeps_own_steps=True)


def same_axis(one: Draft, other: Draft) -> bool:
    return one.by_epoch == other.by_epoch or one.numbered or other.numbered


def summary_of(whole: Trace, other: Trace) -> Alignment | None:
    """If `other` has each epoch's mean of what `whole` has for each batch."""
    results = [curve for curve in whole.curves if curve.is_result]
    ends = whole.draft.epochs.ends if whole.draft.epochs else None
    return next(filter(None, (as_means(other.main, curve, ends) for curve in results)), None)


def on_one_clock(draft: Draft, theirs: Draft, placed: Placed) -> Run:
    """Returns the placed run. If its clock is the better one, `draft` takes it."""
    run = placed.run
    ranks = [(each.has_clock, each.has_clock and each.anchor is None) for each in (draft, theirs)]
    if not run.metrics or ranks[0] == ranks[1] == (True, True):
        start, end = min(draft.run.start, run.start), max(draft.run.end, run.end)
        draft.run = replace(draft.run, start=start, end=end) if run.metrics else draft.run
        return run
    if ranks[0] >= ranks[1]:
        return _timed_by(run, draft.run, {})
    if draft.has_clock:
        lags = (
            each.other.series.times[each.there[0]] - each.one.series.times[each.here[0]]
            for each in placed.links
        )
        draft.run = shifted(draft.run, float(next(lags, run.start - draft.run.start)))
    else:
        twins = {each.one.name: each.other.name for each in placed.links}
        draft.run = replace(_timed_by(draft.run, run, twins), start=run.start, end=run.end)
    draft.anchor, draft.has_clock = theirs.anchor, True
    draft.report.times_from = f"borrowed from {theirs.report.files[0]}: {theirs.report.times_from}"
    return run


def mapped(run: Run, change: Callable[[Series], Series]) -> Run:
    return replace(
        run,
        metrics={name: change(series) for name, series in run.metrics.items()},
        summary={name: change(series) for name, series in run.summary.items()},
    )


def placed_through(links: list[Alignment], placed: Placed) -> Placed:
    """An event file may count epochs for a shared curve and batches for another, which stays."""
    moved: dict[int, Ints] = {}

    def move(series: Series) -> Series:
        if id(series.steps) not in moved:
            own = (each for each in links if each.other.series.steps is series.steps)
            alike = (each for each in links if _spans_alike(series.steps, each.other.series.steps))
            link = next(own, None) or max(alike, key=lambda each: len(each.same), default=None)
            steps = (
                link.steps_for(series.steps).clip(min(series.steps[0], 0)) if link else series.steps
            )
            fits = bool((np.diff(steps) > 0).all())
            placed.keeps_own_steps |= not fits
            moved[id(series.steps)] = steps if fits else series.steps
        return replace(series, steps=moved[id(series.steps)])

    attachments = [
        each
        if each.step is None
        else replace(each, step=max(int(links[0].steps_for(np.array([each.step]))[0]), 0))
        for each in placed.run.attachments
    ]
    placed.run = replace(mapped(placed.run, move), attachments=attachments)
    return placed


def _spans_alike(steps: Ints, linked: Ints) -> bool:
    """Whether two curves of one log count the same thing."""
    stride = linked[-1] - linked[-2] if len(linked) > 1 else max(linked[0], 1)
    is_within = steps[-1] <= linked[-1] + max(2 * stride, linked[-1] / 4)
    is_finer = len(steps) > 1 and len(linked) > 1 and steps[1] - steps[0] < stride
    return bool(is_within and not (is_finer and 3 * steps[-1] < linked[-1]))


def _at_ends_of_epochs(run: Run, own: Epochs, training: Epochs) -> Placed:
    """Results by epoch go to each epoch's last step."""
    steps, epochs = training.steps, np.fmax.accumulate(training.values)
    is_whole = bool((epochs % 1 == 0).all())
    # One loop may count its epochs from 0 and report them from 1.
    shift = int(is_whole and epochs[0] == 0 and own.values[:2].tolist() in ([1], [1, 2]))
    placed = Placed(run, [])

    def moved(series: Series) -> Series:
        epoch = own.values[latest_index(own.steps, series.steps)] - shift
        latest = np.searchsorted(epochs, epoch, "right") - 1
        at = np.where(latest < 0, min(steps[0], 0), steps[latest])
        reached = epoch <= np.ceil(epochs[-1])
        if (np.diff(at[reached]) <= 0).any():
            placed.keeps_own_steps = True
            return series
        placed.waiting += int((~reached).sum())
        return replace(points_at(series, reached), steps=at[reached])

    run = mapped(run, moved)
    placed.run = replace(run, metrics={n: s for n, s in run.metrics.items() if len(s)})
    return placed


def _timed_by(run: Run, lender: Run, twins: dict[str, str]) -> Run:
    """Each point gets the time of the same point, or else of the lender's latest step."""
    theirs = all_series(lender)
    groups = {id(each.steps): each for each in theirs.values()}.values()
    order = np.argsort(steps := np.concatenate([each.steps for each in groups]), kind="stable")
    steps, times = steps[order], np.concatenate([each.times for each in groups])[order]
    borrowed: dict[int, Floats] = {}

    def timed(name: str, series: Series) -> Series:
        if id(series.steps) not in borrowed:
            twin = theirs.get(twins.get(name, name))
            is_covered = twin is not None and np.isin(series.steps, twin.steps).all()
            known, at = (twin.steps, twin.times) if twin and is_covered else (steps, times)
            borrowed[id(series.steps)] = at[latest_index(known, series.steps)]
        return replace(series, times=borrowed[id(series.steps)])

    return replace(
        run,
        metrics={name: timed(name, series) for name, series in run.metrics.items()},
        summary={name: timed(name, series) for name, series in run.summary.items()},
    )
