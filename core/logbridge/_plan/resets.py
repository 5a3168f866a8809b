"""Decides what it means where the loop's steps go back: a new run, a resume, or rows out of order.

    steps 1 2 3 4 1 2      back to the start: a new run
    steps 1 2 3 4 3 4 5    a resume: the first 3 and 4 are dropped
    steps 1 2 4 3 5 6      out of order: sorted

While the loop runs only it can signal these, so a late evaluation never cuts the loss curve.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np

from logbridge._model import Floats, Ints
from logbridge._plan.relaunch import counts_from_zero, loss_starts_afresh

# A resume may cost half the loop's points without question. In a short log it may cost
# more: up to this many, but no more than four times what it keeps.
_CHEAP_RESUME = 20
# So many rows hold the first steps of a training, also where each metric has a row of its own.
_OPENING = 200


@dataclass
class Reset:
    """A row at which the loop goes back."""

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
    is_kept: bool = False
    """A migration drops none."""
    close_call: bool = False
    """It is taken for a new training only by its values."""
    other_setting: str = ""
    """It is a new training since its launch has another value for this."""


@dataclass(frozen=True)
class Course:
    """The loop's rows, and the rows of the log at which something happens between them."""

    rows: Ints
    values: Floats
    is_loss: bool
    launches: list[int]
    resumes: list[int]
    others: list[tuple[Ints, bool]]
    """The rows of other metrics, and whether they evaluate."""
    beginnings: set[int] = field(default_factory=set)
    """Rows of the loop that begin a training whatever their step, as a first episode does."""


def find_resets(
    course: Course, all_steps: Ints, other_settings: Mapping[int, str], *, migrating: bool
) -> list[Reset]:
    """`other_settings` has the rows whose launch has changed one, and so begins a new run."""
    rows, steps = course.rows, all_steps[course.rows]
    resets: list[Reset] = []
    first, began, searched, reached = 0, 0, 0, int(steps[0])
    survivors = _Survivors(steps, first)
    for at in _going_back(course, steps):
        row, previous_row, step = int(rows[at]), int(rows[at - 1]), int(steps[at])
        if steps[first] < step == steps[at - 1]:
            continue
        reached, searched = max(reached, int(steps[searched:at].max())), at
        start, announced = _start_of_launch(all_steps, course.launches, previous_row, row)
        reset = Reset(row, step, reached, "resume", start, announced)
        is_at_the_start = _is_at_the_start(step, steps[first:at])
        if len(lead := np.unique(all_steps[start:row])) > 2:
            # The loss may begin only after a warm-up, in which other metrics have started again.
            is_at_the_start |= _is_at_the_start(
                lead[0], np.unique(all_steps[began:start][:_OPENING])
            )
        if is_at_the_start or row in course.beginnings or row in other_settings:
            reset.kind, reset.other_setting = "new run", other_settings.get(row, "")
        elif not announced and _next_other_step(steps, at) > reached:
            reset.kind = "out of order"
        else:
            said = course.resumes
            reset.says_so = bisect_right(said, row) > bisect_right(said, previous_row)
            if not survivors.resume_at(at, course, says_so=reset.says_so):
                reset.kind, reset.close_call = "new run", True
            # One last row is too little to cut most of a run by, or any of a tracker's.
            elif at == len(rows) - 1 and not reset.says_so and (survivors.was_costly or migrating):
                reset.kind, reset.close_call = "new run" if announced else "out of order", announced
        if reset.kind == "new run":
            first, began, survivors = at, start, _Survivors(steps, at)
        reached = reached if reset.kind == "out of order" else step
        resets.append(reset)
    _reclassify_as_out_of_order(resets)
    return sorted(resets + _outside_the_loop(course, all_steps, resets), key=lambda each: each.row)


def _outside_the_loop(course: Course, steps: Ints, resets: list[Reset]) -> list[Reset]:
    """Where the loop is silent, another metric that goes back to its start begins a run.

    So does a later pass over checkpoints, with all of training's metrics but the loop's.
    """
    loop, launches = course.rows, sorted({*course.launches} - {*course.resumes})
    is_silent = np.zeros(len(loop) + 1, bool)
    is_silent[[0, -1, *loop.searchsorted([r.row for r in resets if r.kind == "new run"])]] = True
    starts, found = sorted(each.start for each in resets if each.kind != "out of order"), []
    for rows, evaluates in course.others:
        own, gaps = steps[rows], loop.searchsorted(rows)
        is_apart = is_silent[gaps] & (loop[gaps.clip(max=len(loop) - 1)] != rows)
        for at in (np.flatnonzero((own[1:] <= own[:-1]) & is_apart[1:]) + 1).tolist():
            previous, row = int(rows[at - 1]), int(rows[at])
            if bisect_right(starts, row) > bisect_right(starts, previous):
                continue
            start, announced = _start_of_launch(steps, launches, previous, row)
            has_moved = at > 2 and own[at] < own[at - 1] and own[at - 3] < own[at - 2] < own[at - 1]
            is_a_phase = has_moved and (not evaluates or is_apart.all())
            is_a_pass = row > loop[-1] >= previous and at < len(rows) - 1 and not evaluates
            if ((announced or is_a_phase) and _is_at_the_start(own[at], own[:at])) or (
                is_a_pass and has_moved and np.isin(loop, rows).all()
            ):
                start = max(start, int(np.append(-1, loop)[gaps[at]]) + 1)
                found.append(
                    Reset(row, int(own[at]), int(own[at - 1]), "new run", start, announced)
                )
                insort(starts, start)
    return found


def _is_at_the_start(step: int, earlier: Ints) -> bool:
    """Steps that end episodes differ a little in each training, so its first may be higher."""
    return bool(len(earlier) and (step <= earlier[0] or (len(earlier) > 2 and step < earlier[1])))


def _going_back(course: Course, steps: Ints) -> list[int]:
    """After a launch that does not resume, another value at the same step counts too."""
    back = steps[1:] < steps[:-1]
    if fresh := sorted({*course.launches} - {*course.resumes}):
        relaunched = np.diff(np.searchsorted(fresh, course.rows, "right")) > 0
        back |= relaunched & (steps[1:] == steps[:-1]) & (np.diff(course.values) != 0)
    found: list[int] = (np.flatnonzero(back) + 1).tolist()
    return found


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
    """The loop's points that the resumes so far have left, as ranges of positions."""

    def __init__(self, steps: Ints, first: int) -> None:
        self._steps, self._first, self._since = steps, first, first
        self._ranges: list[tuple[int, int]] = []
        self._count = 0
        self.was_costly = False
        """Whether the latest resume dropped most points."""

    def resume_at(self, at: int, main: Course, *, says_so: bool) -> bool:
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


def _reclassify_as_out_of_order(resets: list[Reset]) -> None:
    """If most backward jumps of a run are out-of-order rows, all of them are sorted.

    Two writers that drift apart look like a resume now and then.
    """
    cuts = [index for index, reset in enumerate(resets) if reset.kind == "new run"]
    for first, end in pairwise([0, *cuts, len(resets)]):
        resumes = [reset for reset in resets[first:end] if reset.kind == "resume"]
        if sum(reset.kind == "out of order" for reset in resets[first:end]) > len(resumes):
            for reset in resumes:
                reset.kind = "resume" if reset.announced else "out of order"
