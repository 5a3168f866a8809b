"""Decides what it means when steps go back: a new run, a resume, or rows out of order.

    steps 1 2 3 4 1 2      back to the start: a new run
    steps 1 2 3 4 3 4 5    a resume: the first 3 and 4 are dropped
    steps 1 2 4 3 5 6      out of order: sorted

Only the main metric can signal any of these, so a late evaluation never cuts the loss curve.
"""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from logbridge._model import Floats, Ints
from logbridge._runs.relaunch import counts_from_zero, loss_starts_afresh

# Comparing every metric at every step back would cost their product.
_MOST_GROUPS = 64
# A resume may cost half the main metric's points without question. In a short log it may cost
# more: up to this many, but no more than four times what it keeps.
_CHEAP_RESUME = 20
# A metric is over once another has logged this many points without it.
_POINTS_UNTIL_OVER = 20


@dataclass
class StepBack:
    """A row at which the main metric goes back."""

    row: int
    step: int
    reached: int
    """The furthest step before it."""
    kind: Literal["new run", "resume", "out of order"]
    start: int
    """The first row of the new launch."""
    announced: bool
    """The log shows a new launch there, by a banner or a new file."""
    says_so: bool = False
    """The log says that this launch resumed."""
    dropped: int = 0
    close_call: bool = False
    """It is taken for a new training only by its values."""
    other_setting: str = ""
    """It is a new training since its launch has another value for this."""


@dataclass(frozen=True)
class MetricGroup:
    """Metrics that stand on the same rows."""

    rows: Ints
    weight: float
    """The highest `main_metric_weight` among them."""
    values: Floats
    """Those of the metric with that weight."""
    evaluates: bool = False
    is_loss: bool = False


def find_steps_back(
    steps: Ints,
    groups: list[MetricGroup],
    launches: list[int],
    resumes: list[int],
    first_epochs: set[int],
    other_settings: Mapping[int, str] = {},
    *,
    migrating: bool = False,
) -> list[StepBack]:
    """Each row at which the main metric goes back, and what that means.

    The other arguments hold rows: where the log shows a new launch, where that launch says that it
    resumed, and where the first epoch comes again or a setting has changed. Those last two begin a
    new run whatever the step.
    """
    fresh_launches = sorted({*launches} - {*resumes})
    if not fresh_launches and (steps[1:] >= steps[:-1]).all():
        return []
    by_size = sorted(range(len(groups)), key=lambda i: -len(groups[i].rows) * groups[i].weight)
    groups = [groups[index] for index in sorted(by_size[:_MOST_GROUPS])]
    steps_of = [steps[group.rows] for group in groups]
    steps_back: list[StepBack] = []
    run_start = launch_start = 0
    # By group: up to which position this launch was searched, and its highest step so far.
    furthest: dict[int, tuple[int, int]] = {}
    survivors: dict[int, _Survivors] = {}
    for main, at in _main_metric_going_back(groups, steps_of, fresh_launches):
        rows, main_steps = groups[main].rows, steps_of[main]
        row, previous_row, step = int(rows[at]), int(rows[at - 1]), int(main_steps[at])
        first = int(np.searchsorted(rows, run_start))
        is_already_explained = previous_row < launch_start
        only_repeats_a_step = main_steps[first] < step == main_steps[at - 1]
        if is_already_explained or only_repeats_a_step:
            continue
        if main not in furthest:
            furthest[main] = int(np.searchsorted(rows, launch_start)), step
        since, reached = furthest[main]
        reached = max(reached, int(main_steps[since:at].max()))
        furthest[main] = at, reached
        start, announced = _start_of_launch(steps, launches, previous_row, row)

        found = StepBack(row, step, reached, "resume", start, announced)
        if step <= main_steps[first] or row in first_epochs or row in other_settings:
            found.kind, found.other_setting = "new run", other_settings.get(row, "")
        elif not announced and _next_other_step(main_steps, at) > reached:
            found.kind = "out of order"
        else:
            kept = survivors.setdefault(main, _Survivors(main_steps, first))
            found.says_so = bisect_right(resumes, row) > bisect_right(resumes, previous_row)
            if not kept.resume_at(at, groups[main], says_so=found.says_so):
                found.kind, found.close_call = "new run", True
            # One last row is too little to cut most of a run by, or any of a tracker's.
            elif at == len(rows) - 1 and not found.says_so and (kept.was_costly or migrating):
                found.kind, found.close_call = "new run" if announced else "out of order", announced

        if found.kind == "new run":
            run_start, survivors = start, {}
        if found.kind != "out of order":
            launch_start, furthest = start, {}
        steps_back.append(found)
    _reclassify_as_out_of_order(steps_back)
    return steps_back + _later_pass(steps, groups, steps_back)


def _start_of_launch(
    steps: Ints, launches: list[int], previous_row: int, row: int
) -> tuple[int, bool]:
    """Its first row, between two rows of the main metric, and whether the log announces it."""
    count = bisect_right(launches, row)
    if count and launches[count - 1] > previous_row:
        return launches[count - 1], True
    # Other metrics may have gone back a few rows earlier.
    start = row
    while start - 1 > previous_row and steps[start - 1] <= steps[row]:
        start -= 1
    return start, False


def _next_other_step(steps: Ints, at: int) -> int:
    """The next step that differs from the one at that position, or else that one."""
    later = at + 1
    while later < len(steps) and steps[later] == steps[at]:
        later += 1
    return int(steps[later if later < len(steps) else at])


class _Survivors:
    """The main metric's points that the resumes so far have left, as ranges of positions."""

    def __init__(self, steps: Ints, first: int) -> None:
        self._steps, self._first, self._since = steps, first, first
        self._ranges: list[tuple[int, int]] = []
        self._count = 0
        self.was_costly = False
        """Whether the latest resume dropped most points."""

    def resume_at(self, at: int, main: MetricGroup, *, says_so: bool) -> bool:
        """Drop the points that a resume at that position replaces, and say if it is plausible.

        It is not if the loss starts afresh. Nor is it if it drops most points, and counts from zero
        or begins unlike the point that it replaces.
        """
        total, values = self._count + at - self._since, main.values
        replaced = self._drop_from(at)
        earlier, later = values[self._first : at], values[at:]
        if main.is_loss and loss_starts_afresh(earlier, replaced - self._first, later):
            return False
        cheap = max(min(_CHEAP_RESUME, 4 * self._count), total / 2)
        self.was_costly = total - self._count > cheap
        if not self.was_costly:
            return True
        if counts_from_zero(self._steps[at:]):
            return False
        if says_so:
            return True
        new, old, opening = values[at], values[replaced], values[self._first]
        # A loss that opened at 4.0 and stood at 1.0 here: 1.2 is a resume, and 3.8 a new training.
        # Within its first two points, a new training looks just as the old one did.
        is_near_old = abs(new - old) < min(abs(new - opening), abs(old - opening) / 2)
        is_same = abs(new - old) <= 1e-3 * abs(old)
        return bool(is_same or (is_near_old and self._count > 2))

    def _drop_from(self, at: int) -> int:
        """Drop earlier points at or past that position's step. Return the first of them."""
        self._ranges.append((self._since, at))
        self._count += at - self._since
        self._since = replaced = at
        while self._ranges and self._steps[self._ranges[-1][1] - 1] >= self._steps[at]:
            start, end = self._ranges.pop()
            kept = int(np.searchsorted(self._steps[start:end], self._steps[at]))
            replaced = start + kept
            self._count -= end - replaced
            if kept:
                self._ranges.append((start, replaced))
                break
        return replaced


def _later_pass(
    steps: Ints, groups: list[MetricGroup], steps_back: list[StepBack]
) -> list[StepBack]:
    """Saved checkpoints may be scored after training, with all of its metrics but the main one.

    Their steps go back, and they become a run of their own.
    """
    main = max(groups, key=lambda group: len(group.rows) * group.weight, default=None)
    if main is None or (steps_back and steps_back[-1].row > main.rows[-1]):
        return []
    last, reached = main.rows[-1], int(steps[main.rows[-1]])
    starts = []
    for group in groups:
        later = group.rows[np.searchsorted(group.rows, last, "right") :]
        later = later[steps[later] < reached]
        if len(later) > 1 and not group.evaluates and np.isin(main.rows, group.rows).all():
            starts.append(int(later[0]))
    return [
        StepBack(row, int(steps[row]), reached, "new run", row, False) for row in sorted(starts)[:1]
    ]


def _main_metric_going_back(
    groups: list[MetricGroup], own_steps: list[Ints], launches: list[int]
) -> Iterator[tuple[int, int]]:
    """In row order: each group that goes back while it is the main one, and its position.

    After one of the `launches`, another value at the same step also counts as going back.
    """
    found = []
    for index, (group, own) in enumerate(zip(groups, own_steps, strict=True)):
        relaunched = np.diff(np.searchsorted(launches, group.rows, "right")) > 0
        relaunched &= (own[1:] == own[:-1]) & (group.values[1:] != group.values[:-1])
        back = np.flatnonzero((own[1:] < own[:-1]) | relaunched) + 1
        for other_index, other in enumerate(groups):
            other_count = np.searchsorted(other.rows, group.rows[back])
            own_score, other_score = back * group.weight, other_count * other.weight
            # A tie goes to the group that came first.
            is_main = own_score > other_score if other_index < index else own_score >= other_score
            # Once pretraining is over, the next phase's metric may start a run again.
            earlier_rows = group.rows[(back - _POINTS_UNTIL_OVER).clip(0)]
            other_is_silent = other_count == np.searchsorted(other.rows, earlier_rows)
            other_is_over = other_is_silent & (back > _POINTS_UNTIL_OVER)
            back = back[is_main | (other_is_over & (own[back] <= own[0]))]
        found += [(int(group.rows[at]), index, int(at)) for at in back]
    return ((index, at) for _, index, at in sorted(found))


def _reclassify_as_out_of_order(steps_back: list[StepBack]) -> None:
    """If most backward jumps of a run are out-of-order rows, all of them are sorted.

    Two writers that drift apart look like a resume now and then.
    """
    cuts = [index for index, found in enumerate(steps_back) if found.kind == "new run"]
    for first, end in pairwise([0, *cuts, len(steps_back)]):
        resumes = [found for found in steps_back[first:end] if found.kind == "resume"]
        if sum(found.kind == "out of order" for found in steps_back[first:end]) > len(resumes):
            for found in resumes:
                found.kind = "resume" if found.announced else "out of order"


def apply_policy(
    steps: Ints, points: Ints, steps_back: list[StepBack], policy: str
) -> tuple[list[int], NDArray[np.bool_]]:
    """Apply `--on-restart`. Returns the rows at which runs begin, and a mask of the rows to keep.

    `points` is the number of points on each row, from which each `dropped` is counted.
    """
    restarts = [found for found in steps_back if found.kind != "out of order"]
    splitting = {"auto": ("new run",), "split": ("new run", "resume")}.get(policy, ())
    keep = np.ones(len(steps), bool)
    if policy == "first":
        _keep_first(steps, points, steps_back, keep)
    else:
        _keep_resumed(steps, points, restarts, keep, splitting)
    return [0, *(found.start for found in restarts if found.kind in splitting)], keep


def _keep_first(
    steps: Ints, points: Ints, steps_back: list[StepBack], keep: NDArray[np.bool_]
) -> None:
    """For `--on-restart first`. Out-of-order rows go too, so that the run only ever grows."""
    ends = [found.row for found in steps_back[1:]] + [len(steps)]
    reached = steps_back[0].reached if steps_back else 0
    for found, end in zip(steps_back, ends, strict=False):
        reached = max(reached, found.reached)
        # The last step reached may still lack its evaluation; repeats there yield to the first.
        repeats = found.row + np.flatnonzero(steps[found.row : end] < reached)
        keep[repeats] = False
        found.dropped = int(points[repeats].sum())
        found.kind = "resume" if found.kind == "out of order" else found.kind


def _keep_resumed(
    steps: Ints,
    points: Ints,
    restarts: list[StepBack],
    keep: NDArray[np.bool_],
    splitting: tuple[str, ...],
) -> None:
    """A resume drops the earlier rows from its step on. Those of a `splitting` kind do not."""
    # A heap of earlier launches, the furthest first, each with its kept rows in order of step.
    parts: list[tuple[int, int, Ints, Ints]] = []
    start = 0
    for found in restarts:
        rows = start + np.argsort(steps[start : found.start], kind="stable")
        heapq.heappush(parts, (-int(steps[rows[-1]]), start, rows, steps[rows]))
        start = found.start
        if found.kind in splitting:
            parts.clear()
        while parts and -parts[0][0] >= found.step:
            _, order, rows, ordered = heapq.heappop(parts)
            cut = int(np.searchsorted(ordered, found.step))
            keep[rows[cut:]] = False
            found.dropped += int(points[rows[cut:]].sum())
            if cut:
                heapq.heappush(parts, (-int(ordered[cut - 1]), order, rows[:cut], ordered[:cut]))
