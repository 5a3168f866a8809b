"""What a plan makes of the loop's own rows: their steps, and the places where a launch begins."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from logbridge._errors import LogbridgeError
from logbridge._model import Floats, Ints, Mask
from logbridge._plan.counters import Counter
from logbridge._plan.plan import Plan
from logbridge._plan.records import Records, gaps_among
from logbridge._records.table import latest_index


@dataclass(eq=False)
class Timeline:
    plan: Plan
    records: Records
    rows: Ints
    steps: Ints
    lengths: Ints | None = None
    """Where epochs are joined: the length of each row's."""
    ends: Ints | None = None
    """The step at which each row's epoch ends, where the counter says."""
    length_origins: list[str] = field(default_factory=list)

    @cached_property
    def steps_around_gaps(self) -> tuple[float, Floats]:
        """The longest stride; and the steps, after one that is a stride earlier and before -inf."""
        known = self.steps.astype(float)
        stride = float(np.diff(known).max(initial=1))
        return stride, np.concatenate([[known[0] - stride], known, [-np.inf]])

    def gaps(self, at: Ints) -> Ints:
        return gaps_among(self.rows, at)

    def launch_of(self, at: Ints) -> Ints:
        """A number for each position, which differs from one launch to the next."""
        return np.cumsum(self.between, dtype=np.int64)[self.gaps(at) - 1]

    @cached_property
    def values(self) -> Floats:
        """Those of the loop's main field."""
        main = self.plan.loop.main
        if main.at is self.rows:
            return main.values
        return main.values[latest_index(main.at, self.rows)]

    @cached_property
    def epochs(self) -> Ints | None:
        return self.plan.epoch.latest(self.rows) if self.plan.epoch else None

    @cached_property
    def changes(self) -> NDArray[np.int8]:
        """From each row to the next: 1 if the step advances, -1 if it goes back, or 0."""
        later, earlier = self.steps[1:], self.steps[:-1]
        found = (later > earlier).view(np.int8) - (later < earlier).view(np.int8)
        found[[at - 1 for at in self.plan.restarts]] = -1
        return found

    @cached_property
    def launches(self) -> Ints:
        """The rows at which the log shows a new launch: it prints its opening lines again."""
        table, at_rest = self.records.table, np.concatenate([[True], self.changes <= 0, [True]])
        found, has_one = [np.array(table.launches, np.int64)], np.zeros(len(at_rest), bool)
        advances = self.changes.max(initial=0) > 0
        for stream in sorted(self.records.printed, key=lambda stream: stream.at[0]):
            opens = advances and stream.at[0] < self.rows[0] and not stream.speaks_of_results
            if stream.resumes or opens:
                gaps = self.gaps(stream.at)
                if stream.resumes or at_rest[gaps].all():
                    # The first of the opening lines is where the launch begins.
                    found.append(stream.at[~has_one[gaps]])
                    has_one[gaps] = True
        if self.plan.loop.statement is not None and self.plan.counter and self._ties_are_rare:
            # A training of one epoch is followed by more lines than usual, and by that epoch again.
            sizes = np.diff(table.lines[self.rows])
            is_apart = (self.changes == 0) & (sizes > np.median(sizes))
            found.append(self.rows[1:][is_apart & ~has_one[1:-1]])
        return np.unique(np.concatenate(found))

    @cached_property
    def is_launched(self) -> Mask:
        """For each row, whether a launch began since the row before."""
        return np.diff(gaps_among(self.launches, self.rows), prepend=len(self.launches)) > 0

    @cached_property
    def resumes(self) -> Ints:
        """The rows that say that training carries on from a checkpoint."""
        said = [stream.at for stream in self.records.printed if stream.resumes]
        return np.unique(np.concatenate([np.array(self.records.table.resumes, np.int64), *said]))

    @property
    def _ties_are_rare(self) -> bool:
        return bool(0 < 2 * (self.changes == 0).sum() < len(self.changes))

    @cached_property
    def between(self) -> Mask:
        """For each gap, whether it lies before, after or between launches."""
        found = np.concatenate([[True], self.changes < 0, [True]])
        if (ties := self.changes == 0).any():
            found[1:-1] |= ties & (self._ties_are_rare | self.is_launched[1:])
        return found


def timeline_of(plan: Plan, records: Records) -> Timeline:
    counter, epoch = plan.counter, plan.epoch
    if counter is None:
        return Timeline(plan, records, plan.loop.at, _row_numbers(plan))
    line = Timeline(plan, records, counter.rows, counter.counts)
    if plan.joins and epoch:
        _join_epochs(line, counter, epoch)
    elif epoch and not np.ptp(epoch.latest(counter.rows)):
        # The first epoch's result must not move when the log grows.
        length = _stated_length(counter.counts, counter.totals)
        line.ends = _ends(counter.counts, length) if length else None
    return line


def check_epoch_length(line: Timeline) -> None:
    """Too short a one would lay each epoch over the end of the one before."""
    counter, length = line.plan.counter, line.records.options.epoch_length
    if length and counter and line.plan.joins:
        reached = int(counter.counts.max())
        if length < (least := reached + _from_zero(counter.counts)):
            raise LogbridgeError(
                f'--epoch-length must be at least {least}, since "{counter.key}" reaches {reached}'
            )


def _row_numbers(plan: Plan) -> Ints:
    """Where an epoch is trained again, the numbers go back to where it began."""
    size = len(plan.loop.at)
    if not (plan.epoch and plan.follows_epochs):
        return np.concatenate([np.arange(n) for n in np.diff([0, *plan.restarts, size])])
    epochs = plan.epoch.latest(plan.loop.at)
    numbers, kept = np.empty(size, np.int64), list[int]()
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(epochs) < 0) + 1), size]):
        del kept[bisect_left(kept, epochs[start]) :]
        numbers[start:end] = len(kept) + np.arange(end - start)
        kept += epochs[start:end].tolist()
    return numbers


def _join_epochs(line: Timeline, counter: Counter, epoch: Counter) -> None:
    """Each training in the log has a length of its own, unless the reader or the user gives one."""
    records = line.records
    epochs, counts, totals = epoch.latest(counter.rows), counter.counts, counter.totals
    length = records.options.epoch_length or records.table.fact("epoch_length")
    first_epoch = min(int(epoch.counts.min()), 1)
    line.steps, line.ends, line.lengths = counts.copy(), counts.copy(), counts.copy()
    for start, end in pairwise([*_trainings(epochs, counts, totals), len(counts)]):
        own = counts[start:end]
        given = length or _stated_length(own, None if totals is None else totals[start:end])
        size = given or int(own.max()) + _from_zero(own)
        if (int(epoch.counts.max()) - first_epoch + 1) * abs(size) >= 2**63:
            raise LogbridgeError("epochs times their length exceed 64 bits; choose a --step-key")
        before = (epochs[start:end] - first_epoch) * size
        line.steps[start:end] += before
        line.ends[start:end] = before + (_ends(own, size) if given else own)
        line.lengths[start:end] = size
        how = "as stated" if given else "going by the largest count seen"
        line.length_origins.append(f"{size:,} steps {how}")


def _trainings(epochs: Ints, counts: Ints, totals: Floats | None) -> list[int]:
    """Where each training begins: at or before the place at which the one before it did."""
    back = (np.diff(counts) < 0) | (totals is not None and np.diff(totals) != 0)
    turns, starts = np.diff(epochs), [0]
    for at in (np.flatnonzero((turns < 0) | ((turns == 0) & back)) + 1).tolist():
        if (epochs[at], counts[at]) <= (epochs[starts[-1]], counts[starts[-1]]):
            starts.append(at)
    return starts


def _stated_length(counts: Ints, totals: Floats | None) -> int | None:
    if totals is None or not 0 < (total := totals[0]) < 2**53:
        return None
    if (totals != total).any() or counts.max() > total:
        return None
    # `[0/624]` to `[624/624]` states the last index.
    return int(total) + (_from_zero(counts) and bool(counts.max() == total))


def _from_zero(counts: Ints) -> bool:
    """One 0 among many epochs is a row from before training, or an end that wrapped round."""
    return bool(2 * (counts == 0).sum() > 1 + (np.diff(counts) < 0).sum())


def _ends(counts: Ints, length: int) -> Ints:
    """An epoch that stopped more than one row short of its end was cut off, and ends there."""
    last = length - _from_zero(counts)
    return np.where(last - counts <= np.diff(counts).max(initial=0), last, counts)
