"""Makes one axis of a counter that starts again in each epoch."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from logbridge._errors import LogbridgeError
from logbridge._model import Floats, Ints
from logbridge._records.table import Column, latest_index
from logbridge._runs.step_counter import StepCounter, latest


def across_epochs(
    counter: StepCounter, epoch: StepCounter, totals: Column, length: int | None
) -> tuple[StepCounter, Ints, str]:
    """The steps, the step at which each row's epoch ends, and where an epoch's length came from.

    Each training in the log has a length of its own, unless the reader states one.
    """
    epochs, counts = latest(epoch, counter.rows), counter.steps
    stated = _on_rows(totals, counter.rows)
    first_epoch = min(int(epoch.steps.min()), 1)
    steps, ends = counts.copy(), counts.copy()
    described: dict[str, None] = {}
    for start, end in pairwise([*_trainings(epochs, counts, stated), len(counts)]):
        own = counts[start:end]
        given = length or _stated_length(own, stated[start:end])
        size = given or int(own.max()) + _from_zero(own)
        if (int(epoch.steps.max()) - first_epoch + 1) * abs(size) >= 2**63:
            raise LogbridgeError("epochs times their length exceed 64 bits; choose a --step-key")
        before = (epochs[start:end] - first_epoch) * size
        steps[start:end] += before
        ends[start:end] = before + (_ends(own, size) if given else own)
        how = "as stated" if given else "going by the largest count seen"
        described[f"{size:,} steps {how}"] = None
    return replace(counter, steps=steps), ends, ", then ".join(list(described)[:3])


def ends_of_one_epoch(counter: StepCounter, totals: Column) -> Ints | None:
    length = _stated_length(counter.steps, _on_rows(totals, counter.rows))
    return _ends(counter.steps, length) if length else None


def _on_rows(totals: Column, rows: Ints) -> Floats:
    return (
        totals.values[latest_index(totals.rows, rows)] if len(totals.rows) else np.zeros(len(rows))
    )


def _trainings(epochs: Ints, counts: Ints, totals: Floats) -> list[int]:
    """Where each training begins: at or before the place at which the one before it did."""
    back = (np.diff(counts) < 0) | (np.diff(totals) != 0)
    starts = [0]
    for at in (
        np.flatnonzero((np.diff(epochs) < 0) | ((np.diff(epochs) == 0) & back)) + 1
    ).tolist():
        if (epochs[at], counts[at]) <= (epochs[starts[-1]], counts[starts[-1]]):
            starts.append(at)
    return starts


def _stated_length(counts: Ints, totals: Floats) -> int | None:
    total = totals[0]
    if (totals != total).any() or not 0 < total < 2**53 or counts.max() > total:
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
