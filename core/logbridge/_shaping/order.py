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

from logbridge._run import Ints

# Comparing every metric at every return would cost their product.
_CONTENDERS = 64


@dataclass
class Return:
    """A row at which the lead metric goes back."""

    row: int
    step: int
    reached: int
    """The furthest step before it."""
    kind: Literal["again", "resume", "disorder"]
    start: int
    """The first row of the new part."""
    announced: bool
    dropped: int = 0


@dataclass(frozen=True)
class Track:
    """The rows on which one or more metrics stand."""

    rows: Ints
    weight: float


def find_returns(steps: Ints, tracks: list[Track], launches: list[int]) -> list[Return]:
    if (steps[1:] >= steps[:-1]).all():
        return []
    by_size = sorted(range(len(tracks)), key=lambda i: -len(tracks[i].rows) * tracks[i].weight)
    tracks = [tracks[index] for index in sorted(by_size[:_CONTENDERS])]
    own_steps = [steps[track.rows] for track in tracks]
    returns: list[Return] = []
    run_start = part_start = 0
    furthest: dict[int, tuple[int, int]] = {}
    for lead, at in _lead_going_back(tracks, own_steps):
        rows, own = tracks[lead].rows, own_steps[lead]
        row, before, step = int(rows[at]), int(rows[at - 1]), int(own[at])
        if before < part_start:
            continue
        since, reached = furthest.get(lead, (int(np.searchsorted(rows, part_start)), step))
        reached = max(reached, int(own[since:at].max()))
        furthest[lead] = at, reached
        launch = bisect_right(launches, row)
        announced = launch > 0 and launches[launch - 1] > before
        start = launches[launch - 1] if announced else row
        while not announced and start - 1 > before and steps[start - 1] <= step:
            start -= 1
        following = at + 1
        while following < len(own) and own[following] == step:
            following += 1

        found = Return(row, step, reached, "resume", start, announced)
        if step <= own[np.searchsorted(rows, run_start)]:
            found.kind, run_start = "again", start
        elif not announced and following < len(own) and own[following] > reached:
            found.kind = "disorder"
        if found.kind != "disorder":
            part_start, furthest = start, {}
        returns.append(found)
    _outvote_resumes(returns)
    return returns


def _lead_going_back(tracks: list[Track], own_steps: list[Ints]) -> Iterator[tuple[int, int]]:
    """In row order, each track that goes back while it leads, and the position at which."""
    found = []
    for index, (track, own) in enumerate(zip(tracks, own_steps, strict=True)):
        back = np.flatnonzero(own[1:] < own[:-1]) + 1
        for rival_index, rival in enumerate(tracks):
            score = np.searchsorted(rival.rows, track.rows[back]) * rival.weight
            mine = back * track.weight
            back = back[mine > score if rival_index < index else mine >= score]
        found += [(int(track.rows[at]), index, int(at)) for at in back]
    return ((index, at) for _, index, at in sorted(found))


def _outvote_resumes(returns: list[Return]) -> None:
    """Two writers that drift apart look like resumes now and then, but mostly like disorder."""
    cuts = [index for index, found in enumerate(returns) if found.kind == "again"]
    for first, end in pairwise([0, *cuts, len(returns)]):
        resumes = [found for found in returns[first:end] if found.kind == "resume"]
        if sum(found.kind == "disorder" for found in returns[first:end]) > len(resumes):
            for found in resumes:
                found.kind = "resume" if found.announced else "disorder"


def apply_policy(
    steps: Ints, points: Ints, returns: list[Return], policy: str
) -> tuple[list[int], NDArray[np.bool_]]:
    """Return the rows at which runs begin, and the rows that survive. Count what is dropped.

    `points` is the number of points on each row.
    """
    restarts = [found for found in returns if found.kind != "disorder"]
    cutting = {"auto": ("again",), "split": ("again", "resume")}.get(policy, ())
    alive = np.ones(len(steps), bool)
    if policy == "first":
        _keep_first(steps, points, returns, alive)
    else:
        _keep_resumed(steps, points, restarts, alive, cutting)
    return [0, *(found.start for found in restarts if found.kind in cutting)], alive


def _keep_first(steps: Ints, points: Ints, returns: list[Return], alive: NDArray[np.bool_]) -> None:
    """Every return counts as a restart, since later rows must not change what earlier ones mean."""
    ends = [found.row for found in returns[1:]] + [len(steps)]
    reached = returns[0].reached if returns else 0
    for found, end in zip(returns, ends, strict=False):
        reached = max(reached, found.reached)
        # The last step reached may still lack its evaluation; repeats there yield to the first.
        repeats = found.row + np.flatnonzero(steps[found.row : end] < reached)
        alive[repeats] = False
        found.dropped = int(points[repeats].sum())
        found.kind = "resume" if found.kind == "disorder" else found.kind


def _keep_resumed(
    steps: Ints,
    points: Ints,
    restarts: list[Return],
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
