"""Finds the loop's step and epoch for other lines, from their own counters or a heading."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints
from logbridge.syntax._text.fields import Role
from logbridge.syntax._text.line_kind import LineKind, Mask, PrintedSeries
from logbridge.syntax._text.loop import Loop, LoopCounter, counts_from_heading


@dataclass(eq=False)
class LineSteps:
    """For each line of a kind, the loop's step and epoch, or NaN where the host must find it."""

    step: Floats | None = None
    epoch: Floats | None = None
    totals: Floats | None = None
    inner: PrintedSeries | None = None
    """A counter of the kind's own, such as the batch of an evaluation."""
    stated: list[PrintedSeries] = field(default_factory=list)
    """Those of the kind's own counters that count as the loop's do."""


def stated_steps(kind: LineKind, loop: Loop) -> LineSteps:
    """What the kind's own counters say. They may have other names than the loop's."""
    line_steps, gaps = LineSteps(), loop.gaps(kind.at)
    step, epoch = kind.step or _namesake(kind, loop), kind.epoch
    if step and loop.step and (kind is loop.kind or _is_same_step(kind, step, loop.step, gaps)):
        line_steps.step, line_steps.totals, line_steps.stated = step.values, step.totals, [step]
    elif step and loop.epoch and not epoch and _is_the_epoch(step, loop.epoch, gaps):
        line_steps.epoch, line_steps.stated = step.values, [step]
    else:
        with_total = (c for c in kind.counters if c.totals is not None and c is not epoch)
        line_steps.inner = step or next(with_total, None)
    if epoch is None:
        return line_steps
    if loop.epoch:
        # A line of settings may well hold `epochs=100`.
        namesake = epoch.varies and words.plain(epoch.key)[:2] == words.plain(loop.epoch.key)[:2]
        if namesake or _mostly(_lies_between(epoch, loop.epoch, gaps)):
            line_steps.epoch = epoch.values
            line_steps.stated.append(epoch)
    elif loop.step:
        counts = loop.step.values
        if line_steps.step is None and _mostly(epoch.values == counts[(gaps - 1).clip(0)]):
            line_steps.step = epoch.values
        else:
            line_steps.epoch = epoch.values
        line_steps.stated.append(epoch)
    return line_steps


def add_steps_from_above(
    line_steps: LineSteps, kind: LineKind, loop: Loop, notices: tuple[Ints, Floats]
) -> None:
    """Fill in steps from headings, and from `notices` such as `Evaluating at step 500`."""
    main, finest = loop.kind, loop.counter
    heading = loop.step.heading if loop.step and line_steps.step is None else None
    # What is printed far more rarely than the heading does not belong under it.
    if main and heading and heading.step and 2 * len(kind.at) > len(heading.at):
        line_steps.step = counts_from_heading(heading, heading.step.values, kind, main)
        if heading.step.totals is not None:
            line_steps.totals = counts_from_heading(heading, heading.step.totals, kind, main)
    wants_epoch = line_steps.epoch is None and (line_steps.step is not None or not loop.step)
    if main and loop.epoch and wants_epoch and (heading := loop.epoch.heading) and heading.epoch:
        line_steps.epoch = counts_from_heading(heading, heading.epoch.values, kind, main)
    at, counts = notices
    if (
        finest is None
        or (line_steps.step if loop.step else line_steps.epoch) is not None
        or not len(at)
    ):
        return
    latest = np.searchsorted(at, kind.at) - 1
    applies = (latest >= 0) & (loop.gaps(at[latest]) == loop.gaps(kind.at))
    if applies.any():
        found = np.where(applies, counts[latest], np.nan)
        line_steps.step, line_steps.epoch = (
            (found, line_steps.epoch) if loop.step else (None, found)
        )


def find_notices(
    steps_of: dict[LineKind, LineSteps], loop: Loop, resumes: Ints
) -> tuple[Ints, Floats]:
    """The lines between the loop's that name its step, and the step that each names."""
    at, counts = [np.empty(0, np.int64)], [np.empty(0)]
    finest = loop.counter
    for kind, line_steps in steps_of.items():
        named = line_steps.step if loop.step else line_steps.epoch
        if finest and named is not None and kind is not loop.kind:
            series = next(series for series in line_steps.stated if series.values is named)
            fits = _lies_between(series, finest, loop.gaps(kind.at)) | np.isin(kind.at, resumes)
            at.append(kind.at[fits])
            counts.append(named[fits])
    order = np.argsort(np.concatenate(at))
    return np.concatenate(at)[order], np.concatenate(counts)[order]


def _namesake(kind: LineKind, loop: Loop) -> PrintedSeries | None:
    """A few lines cannot show that a number rises, but its key is known from the loop's."""
    if loop.step and kind is not loop.kind:
        for series in kind.series:
            if (
                loop.step
                and series.key == loop.step.key != "steps"
                and len(series.at) == len(kind.at)
            ):
                series.role = Role.STEP
                return series
    return None


def _is_same_step(kind: LineKind, step: PrintedSeries, of_loop: LoopCounter, gaps: Ints) -> bool:
    mine, theirs = step.totals, of_loop.totals
    if mine is not None and theirs is not None and not np.isin(mine, theirs).all():
        return False
    # Any small number lies between 0 and the first step, so one with no usual name must recur.
    named = step.key == of_loop.key or (step.key != "steps" and words.key_kind(step.key))
    if (named or 2 * len(np.unique(gaps)) > len(gaps) > 1) and _mostly(
        _lies_between(step, of_loop, gaps)
    ):
        return True
    # Checkpoints may be evaluated late, but an evaluation that counts its batches starts again.
    several = 2 * len(np.unique(gaps)) <= len(gaps)
    own_count = kind.evaluates and several and (len(np.unique(gaps)) > 1 or step.totals is not None)
    return step.key.lower() == of_loop.key.lower() != "steps" and not own_count


def _is_the_epoch(counter: PrintedSeries, epoch: LoopCounter, gaps: Ints) -> bool:
    """For a count with no name or another one, such as `[3/10]`."""
    if counter.totals is not None and epoch.totals is not None:
        return bool(np.isin(counter.totals, epoch.totals).all())
    return counter.varies and _mostly(_lies_between(counter, epoch, gaps))


def _lies_between(counter: PrintedSeries, of_loop: LoopCounter, gaps: Ints) -> Mask:
    """Whether each count lies between those of the loop's lines before and after it."""
    counts = np.nan_to_num(of_loop.values)
    stride = np.diff(counts).max(initial=1)
    before, after = np.append(counts[0] - stride, counts)[gaps], np.append(counts, -1)[gaps]
    values = counter.values
    opens = (
        (after < before) & (values <= after) & (values >= after - stride) & (counter.totals is None)
    )
    reach = np.where(after < before, before + stride, after)
    found: Mask = ((before <= values) & (values <= reach)) | (
        opens & (np.bincount(gaps)[gaps] == 1)
    )
    return found


def _mostly(fits: Mask) -> bool:
    return bool(10 * fits.sum() >= 7 * len(fits))
