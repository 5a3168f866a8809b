"""Chooses among processes that log the same steps, for rows and for lines alike."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from logbridge._model import Floats

OTHER_RANKS = "values that another rank printed first"
# Larger numbers are process ids, which a new launch does not use again.
_MOST_RANKS = 1024


def rank_number(label: int | str) -> float:
    """A label such as `3`, or `1.3` for a rank within a task, as one number."""
    number = 0.0
    for part in str(label).replace(",", ".").split("."):
        number = number * 2**20 + (int(part[:15]) if part.isdecimal() else sum(part.encode()))
    return number


def without_copies(ranks: Floats, counters: Sequence[Floats]) -> NDArray[np.bool_]:
    """Which rows to keep: those of the first rank to log, and others' at steps that it lacks.

    Ranks drift apart, and one that lags would look like a restart.
    """
    keep = np.ones(len(ranks), bool)
    if not len(ranks) or (ranks == ranks[0]).all():
        return keep
    positions = np.zeros(len(ranks), np.int64)
    for counter in counters:
        positions = positions * len(ranks) + np.unique(counter, return_inverse=True)[1]
        positions = np.unique(positions, return_inverse=True)[1]
    for launch in np.split(np.arange(len(ranks)), _later_launches(ranks, positions)):
        own, at = ranks[launch] == ranks[launch[0]], positions[launch]
        firsts = np.unique(at, return_index=True)[1]
        own[firsts[~np.isin(at[firsts], at[own])]] = True
        keep[launch] = own
    return keep


def _later_launches(ranks: Floats, positions: NDArray[np.int64]) -> list[int]:
    """Where a rank begins after all others have ended, and is no copy that a buffer held back."""
    firsts = np.unique(ranks, return_index=True)[1]
    lasts = len(ranks) - 1 - np.unique(ranks[::-1], return_index=True)[1]
    order = np.argsort(firsts)
    later = firsts[order][1:]
    later = later[later > np.maximum.accumulate(lasts[order])[:-1]]
    return [int(at) for at in later if positions[at] != positions[0] or ranks[at] >= _MOST_RANKS]
