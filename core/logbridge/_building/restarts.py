"""Decides what it means when steps go back."""

from __future__ import annotations

import heapq
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from logbridge._run import Floats, Ints

# Comparing every metric at every return would cost their product.
_MOST_GROUPS = 64
# A resume may cost this many points of the lead metric, or half of them, without question.
_CHEAP_RESUME = 20


@dataclass
class StepBack:
    """A row at which the lead metric goes back."""

    row: int
    step: int
    reached: int
    """The furthest step before it."""
    kind: Literal["new run", "resume", "out of order"]
    start: int
    """The first row of the new part."""
    announced: bool
    dropped: int = 0
    close_call: bool = False
    """It is taken for a new training only because a resume would drop too much."""


@dataclass(frozen=True)
class MetricGroup:
    """The rows on which one or more metrics stand."""

    rows: Ints
    weight: float
    values: Floats
    """Those of the weightiest of them."""
    evaluates: bool = False


def find_steps_back(
    steps: Ints,
    groups: list[MetricGroup],
    launches: list[int],
    resumes: list[int],
    first_epochs: set[int],
) -> list[StepBack]:
    """`first_epochs` are rows that begin a training, whatever their step."""
    fresh = sorted({*launches} - {*resumes})
    if not fresh and (steps[1:] >= steps[:-1]).all():
        return []
    by_size = sorted(range(len(groups)), key=lambda i: -len(groups[i].rows) * groups[i].weight)
    groups = [groups[index] for index in sorted(by_size[:_MOST_GROUPS])]
    own_steps = [steps[group.rows] for group in groups]
    steps_back: list[StepBack] = []
    run_start = part_start = 0
    furthest: dict[int, tuple[int, int]] = {}
    survivors: dict[int, _Survivors] = {}
    for main, at in _main_metric_going_back(groups, own_steps, fresh):
        rows, own = groups[main].rows, own_steps[main]
        row, before, step = int(rows[at]), int(rows[at - 1]), int(own[at])
        first = int(np.searchsorted(rows, run_start))
        if before < part_start or own[first] < step == own[at - 1]:
            continue
        since, reached = furthest.get(main, (int(np.searchsorted(rows, part_start)), step))
        reached = max(reached, int(own[since:at].max()))
        furthest[main] = at, reached
        launch = bisect_right(launches, row)
        announced = launch > 0 and launches[launch - 1] > before
        start = launches[launch - 1] if announced else row
        while not announced and start - 1 > before and steps[start - 1] <= step:
            start -= 1
        following = at + 1
        while following < len(own) and own[following] == step:
            following += 1

        found = StepBack(row, step, reached, "resume", start, announced)
        if step <= own[first] or row in first_epochs:
            found.kind = "new run"
        elif not announced and following < len(own) and own[following] > reached:
            found.kind = "out of order"
        else:
            kept = survivors.setdefault(main, _Survivors(own, first))
            resumed = bisect_right(resumes, row) > bisect_right(resumes, before)
            if kept.loses_too_much(at, groups[main].values) and not resumed:
                found.kind, found.close_call = "new run", True
        if found.kind == "new run":
            run_start, survivors = start, {}
        if found.kind != "out of order":
            part_start, furthest = start, {}
        steps_back.append(found)
    _reclassify_as_out_of_order(steps_back)
    return steps_back + _later_pass(steps, groups, steps_back)


class _Survivors:
    """The points of one metric that the resumes so far have left, as ranges of its positions."""

    def __init__(self, steps: Ints, first: int) -> None:
        self._steps, self._first, self._since = steps, first, first
        self._ranges: list[tuple[int, int]] = []
        self._count = 0

    def loses_too_much(self, at: int, values: Floats) -> bool:
        """Resume at that position. True if most points go, and the values do not carry on."""
        self._ranges.append((self._since, at))
        total = self._count = self._count + at - self._since
        self._since = repeated = at
        while self._ranges and self._steps[self._ranges[-1][1] - 1] >= self._steps[at]:
            start, end = self._ranges.pop()
            repeated = min(
                start + int(np.searchsorted(self._steps[start:end], self._steps[at])), end
            )
            self._count -= end - repeated
            if repeated > start:
                self._ranges.append((start, repeated))
                break
        if total - self._count <= max(_CHEAP_RESUME, total / 2):
            return False
        new, old, opening = values[at], values[repeated], values[self._first]
        # So soon after its start, a new training looks just as the old one did.
        moved_on = self._count > 2 and abs(new - old) < min(
            abs(new - opening), abs(old - opening) / 2
        )
        return not (moved_on or abs(new - old) <= 1e-3 * abs(old))


def _later_pass(
    steps: Ints, groups: list[MetricGroup], steps_back: list[StepBack]
) -> list[StepBack]:
    """A pass over saved checkpoints logs metrics of training again, but for the lead."""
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
    """In row order, each track that goes back while it leads, and the position at which.

    Another value for the same step counts too, after one of the `launches`.
    """
    found = []
    for index, (group, own) in enumerate(zip(groups, own_steps, strict=True)):
        relaunched = np.diff(np.searchsorted(launches, group.rows, "right")) > 0
        relaunched &= (own[1:] == own[:-1]) & (group.values[1:] != group.values[:-1])
        back = np.flatnonzero((own[1:] < own[:-1]) | relaunched) + 1
        for other_index, other in enumerate(groups):
            count = np.searchsorted(other.rows, group.rows[back])
            score, mine = count * other.weight, back * group.weight
            # Once pretraining is long over, the next phase's metric may start a run again.
            long_ago = np.searchsorted(other.rows, group.rows[(back - _CHEAP_RESUME).clip(0)])
            over = (count == long_ago) & (back > _CHEAP_RESUME) & (own[back] <= own[0])
            back = back[(mine > score if other_index < index else mine >= score) | over]
        found += [(int(group.rows[at]), index, int(at)) for at in back]
    return ((index, at) for _, index, at in sorted(found))


def _reclassify_as_out_of_order(steps_back: list[StepBack]) -> None:
    """Two writers that drift apart look like resumes now and then, but mostly like disorder."""
    cuts = [index for index, found in enumerate(steps_back) if found.kind == "new run"]
    for first, end in pairwise([0, *cuts, len(steps_back)]):
        resumes = [found for found in steps_back[first:end] if found.kind == "resume"]
        if sum(found.kind == "out of order" for found in steps_back[first:end]) > len(resumes):
            for found in resumes:
                found.kind = "resume" if found.announced else "out of order"


def apply_policy(
    steps: Ints, points: Ints, steps_back: list[StepBack], policy: str
) -> tuple[list[int], NDArray[np.bool_]]:
    """Return the rows at which runs begin, and the rows that survive. Count what is dropped.

    `points` is the number of points on each row.
    """
    restarts = [found for found in steps_back if found.kind != "out of order"]
    cutting = {"auto": ("new run",), "split": ("new run", "resume")}.get(policy, ())
    alive = np.ones(len(steps), bool)
    if policy == "first":
        _keep_first(steps, points, steps_back, alive)
    else:
        _keep_resumed(steps, points, restarts, alive, cutting)
    return [0, *(found.start for found in restarts if found.kind in cutting)], alive


def _keep_first(
    steps: Ints, points: Ints, steps_back: list[StepBack], alive: NDArray[np.bool_]
) -> None:
    """Every return counts as a restart, since later rows must not change what earlier ones mean."""
    ends = [found.row for found in steps_back[1:]] + [len(steps)]
    reached = steps_back[0].reached if steps_back else 0
    for found, end in zip(steps_back, ends, strict=False):
        reached = max(reached, found.reached)
        # The last step reached may still lack its evaluation; repeats there yield to the first.
        repeats = found.row + np.flatnonzero(steps[found.row : end] < reached)
        alive[repeats] = False
        found.dropped = int(points[repeats].sum())
        found.kind = "resume" if found.kind == "out of order" else found.kind


def _keep_resumed(
    steps: Ints,
    points: Ints,
    restarts: list[StepBack],
    alive: NDArray[np.bool_],
    cutting: tuple[str, ...],
) -> None:
    # Earlier parts, furthest first, each with its surviving rows in order of step.
    parts: list[tuple[int, int, Ints, Ints]] = []
    start = 0
    for found in restarts:
        rows = start + np.argsort(steps[start : found.start], kind="stable")
        heapq.heappush(parts, (-int(steps[rows[-1]]), start, rows, steps[rows]))
        start = found.start
        if found.kind in cutting:
            parts.clear()
        while parts and -parts[0][0] >= found.step:
            _, order, rows, ordered = heapq.heappop(parts)
            cut = int(np.searchsorted(ordered, found.step))
            alive[rows[cut:]] = False
            found.dropped += int(points[rows[cut:]].sum())
            if cut:
                heapq.heappush(parts, (-int(ordered[cut - 1]), order, rows[:cut], ordered[:cut]))
