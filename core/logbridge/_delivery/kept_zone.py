"""Times that state no zone stay in the zone of the first import, whoever imports the log later.

A zone is kept as its offsets, since a machine need not know its own zone's name.
"""

from __future__ import annotations

import time
from bisect import bisect_left, bisect_right
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import pairwise

import numpy as np

from logbridge._model import Run
from logbridge._runs.draft import Draft, main_metric_name

Offsets = list[list[int]]
"""Each Unix time from which an offset from UTC holds, with that offset in seconds."""

_YEAR = 365 * 86400
_YEARS_BACK, _YEARS_AHEAD = 4, 3
_LATEST_YEAR = 1000
_FORTNIGHT = 14 * 86400
_QUARTER_HOUR = 900
_MOST_CHANGES = 16


class KeptZone(tzinfo):
    def __init__(self, offsets: Offsets) -> None:
        self._offsets = [offset for _, offset in offsets]
        # Of an hour that comes twice, `fold` 0 is the first.
        self._changes = [
            [moment + pick(before, after) for (_, before), (moment, after) in pairwise(offsets)]
            for pick in (max, min)
        ]

    def utcoffset(self, moment: datetime | None) -> timedelta | None:
        if moment is None:
            return None
        on_the_wall = (moment.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()
        changes = bisect_right(self._changes[moment.fold], on_the_wall)
        return timedelta(seconds=self._offsets[changes])

    def dst(self, moment: datetime | None) -> None:
        return None

    def tzname(self, moment: datetime | None) -> None:
        return None


def zone_of(draft: Draft) -> Offsets:
    """The zone in which its dates were read. Empty if it has none, or `--tz` gave the zone."""
    if draft.anchor is not None or "--tz" in draft.flags:
        return []
    last = min(max(int(draft.run.end // _YEAR), 1), _LATEST_YEAR)
    first = min(max(int(draft.run.start // _YEAR), last - _YEARS_BACK, 1), last)
    local = time.tzname, time.timezone, time.altzone
    return draft.zone or _local_offsets(first * _YEAR, (last + _YEARS_AHEAD) * _YEAR, local)


def is_elsewhere(kept: Offsets, draft: Draft) -> bool:
    """Whether the draft was read in a zone that differs from the kept one while it trained."""
    own, start, end = zone_of(draft), draft.run.start, draft.run.end
    moments = [start, *(moment for moment, _ in kept + own if start < moment <= end)]
    return bool(kept and own) and any(_at(kept, each) != _at(own, each) for each in moments)


def zone_of_stored(draft: Draft, stored: Run) -> Offsets:
    """For a mark that names no zone: the one that gives the stored times. Empty if none does."""
    own, main = zone_of(draft), main_metric_name(draft.run)
    if not own or main not in stored.metrics:
        return []
    ours, theirs = draft.run.metrics[main], stored.metrics[main]
    _, here, there = np.intersect1d(ours.steps, theirs.steps, return_indices=True)
    same = np.isclose(ours.values[here], theirs.values[there], rtol=1e-6, atol=0)
    read, kept = ours.times[here][same], theirs.times[there][same]
    quarters = (read - kept) / _QUARTER_HOUR
    fits = (np.abs(quarters - quarters.round()) < 1e-5) & (np.abs(quarters) <= 26 * 4)
    if not (fits.all() and quarters.round().any()):
        return []
    moments, local = np.array(own).T
    offsets = local[(moments.searchsorted(read, "right") - 1).clip(0)]
    offsets = offsets + quarters.round().astype(int) * _QUARTER_HOUR
    changes = np.flatnonzero(np.diff(offsets, prepend=offsets[0] - 1))[:_MOST_CHANGES]
    return [[int(kept[at]), int(offsets[at])] for at in changes]


def is_shift_of_zone(seconds: float) -> bool:
    """Whether two readings of one timestamp could be so far apart."""
    off_the_quarter = abs(seconds - round(seconds / _QUARTER_HOUR) * _QUARTER_HOUR)
    return off_the_quarter < 0.002 and abs(seconds) <= 26 * 3600


def _at(offsets: Offsets, moment: float) -> int:
    return offsets[max(bisect_right(offsets, moment, key=lambda each: each[0]) - 1, 0)][1]


@lru_cache(maxsize=64)
def _local_offsets(start: int, end: int, local: object) -> Offsets:
    """`local` names the process's zone, which may change."""

    def offset(moment: int) -> int:
        return time.localtime(moment).tm_gmtoff

    offsets = [[start, offset(start)]]
    for moment in range(start, end, _FORTNIGHT):
        if (later := offset(moment + _FORTNIGHT)) != offsets[-1][1]:
            seconds = range(moment, moment + _FORTNIGHT + 1)
            change = bisect_left(seconds, True, key=lambda second: offset(second) == later)
            offsets.append([seconds[change], later])
    return offsets
