"""Applies `--on-restart` to the places where steps go back."""

from __future__ import annotations

import heapq

import numpy as np

from logbridge._model import Ints, Mask
from logbridge._plan.resets import Reset


def apply_policy(
    steps: Ints, points: Ints, resets: list[Reset], policy: str
) -> tuple[list[int], Mask]:
    """Apply `--on-restart`. Returns the rows at which runs begin, and a mask of the rows to keep.

    `points` is the number of points on each row, from which each `dropped` is counted.
    """
    restarts = [reset for reset in resets if reset.kind != "out of order"]
    splitting = {"auto": ("new run",), "split": ("new run", "resume")}.get(policy, ())
    keep = np.ones(len(steps), bool)
    if policy == "first":
        _keep_first(steps, points, resets, keep)
    else:
        _keep_resumed(steps, points, restarts, keep, splitting)
    return [0, *(reset.start for reset in restarts if reset.kind in splitting)], keep


def _keep_first(steps: Ints, points: Ints, resets: list[Reset], keep: Mask) -> None:
    """For `--on-restart first`. Out-of-order rows go too, so that the run only ever grows."""
    ends = [reset.row for reset in resets[1:]] + [len(steps)]
    reached = resets[0].reached if resets else 0
    for reset, end in zip(resets, ends, strict=False):
        reached = max(reached, reset.reached)
        # The last step reached may still lack its evaluation; repeats there yield to the first.
        repeats = reset.row + np.flatnonzero(steps[reset.row : end] < reached)
        keep[repeats] = False
        reset.dropped = int(points[repeats].sum())
        reset.kind = "resume" if reset.kind == "out of order" else reset.kind


def _keep_resumed(
    steps: Ints,
    points: Ints,
    restarts: list[Reset],
    keep: Mask,
    splitting: tuple[str, ...],
) -> None:
    """A resume drops the earlier rows from its step on. Those of a `splitting` kind do not."""
    # A heap of earlier launches, the furthest first, each with its kept rows in order of step.
    parts: list[tuple[int, int, Ints, Ints]] = []
    start = 0
    for reset in restarts:
        rows = start + np.argsort(steps[start : reset.start], kind="stable")
        heapq.heappush(parts, (-int(steps[rows[-1]]), start, rows, steps[rows]))
        start = reset.start
        if reset.kind in splitting:
            parts.clear()
        while parts and -parts[0][0] >= reset.step:
            _, order, rows, ordered = heapq.heappop(parts)
            cut = int(np.searchsorted(ordered, reset.step))
            keep[rows[cut:]] = False
            reset.dropped += int(points[rows[cut:]].sum())
            if cut:
                heapq.heappush(parts, (-int(ordered[cut - 1]), order, rows[:cut], ordered[:cut]))
