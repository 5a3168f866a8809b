"""Recovers the steps of the Trainer's dicts. Each way must agree with the epochs that they state.

The Trainer prints through `tqdm.write`, which wipes the bar and draws it again at once. So even
when a buffer holds the dicts back, the bar shows the step of each.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from logbridge_plugins.console.trainer_records import Launch, Table

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
_INTERVALS = 200
_MOST_EPOCHS = 200


class Recovered(NamedTuple):
    used: Sequence[int]
    """The dicts that are no copies."""
    steps: Floats
    seconds: Floats
    """Since the launch. NaN stands for unknown, here and in `steps`."""
    how: str
    """Empty if the dicts state their steps."""


def recover(launch: Launch) -> Recovered | None:
    dicts, distinct = launch.dicts(), np.array(launch.distinct())
    if not np.isnan(dicts["stated"]).all():
        return _padded(distinct, dicts["stated"][distinct], np.empty(0), "")
    # What is evaluated after the closing dict has no bar of training, and takes the last step.
    end = int(np.append(np.flatnonzero(dicts["closes"]) + 1, len(dicts))[0])
    frames, total = launch.training_frames()
    # Equal dicts are of different steps if the bar says so.
    has_copies = len(distinct) < len(dicts)
    for used in (np.arange(len(dicts)), distinct) if has_copies else (distinct,):
        during = used[used < end]
        for way, how in (
            (_by_writes, "the progress bar, where it was wiped to print each line"),
            (_by_neighbours, "the progress bar beside each line"),
        ):
            found = way(during, dicts, frames) if len(frames) else None
            if found is not None and _agree(dicts[during], found["done"]):
                return _padded(used, found["done"], found["seconds"], how)
    steps = _by_length(distinct[distinct < end], dicts, frames, total)
    if (
        steps is not None
        and not launch.epochs
        and _by_interval(dicts[distinct[distinct < end]], 0, total) is None
    ):
        how = "the epochs, of the only length that fits the progress bar"
        return _padded(distinct, steps, np.empty(0), how)
    steps = _by_interval(dicts[distinct[distinct < end]], launch.epochs, total)
    how = "the epochs, which fit only one logging interval"
    return None if steps is None else _padded(distinct, steps, np.empty(0), how)


def _padded(used: Ints, steps: Floats, seconds: Floats, how: str) -> Recovered:
    """The dicts after the end of training get NaN."""
    whole = (np.append(each, np.full(len(used) - len(each), np.nan)) for each in (steps, seconds))
    return Recovered(used.data, next(whole), next(whole), how)


def _by_writes(used: Ints, dicts: Table, frames: Table) -> Table | None:
    """The bar is drawn again once for each dict, so the nth such frame is the nth dict's."""
    writes = frames[frames["redrawn"] > 0]
    # A job that ends between a dict and the next frame leaves the frame before it.
    if len(writes) == len(used) - 1 and frames["before"][-1] <= used[-1]:
        writes = np.append(writes, frames[-1:])
    return writes[: len(used)] if len(writes) >= len(used) else None


def _by_neighbours(used: Ints, dicts: Table, frames: Table) -> Table | None:
    """Each dict takes the frame drawn right after it, or else the last one before it."""
    after = np.searchsorted(frames["before"], used, "right")
    following = frames[after.clip(max=len(frames) - 1)]
    # The frame before may lag by a tenth of a second; the one drawn again is exact.
    exact = (after < len(frames)) & (following["redrawn"] > 0)
    exact &= following["before"] <= np.append(used[1:], np.inf)
    early = ~exact & (after == 0)
    if (dicts["epoch"][used[early]] > 0).any():
        return None
    found: Table = frames[np.where(exact, after, after - 1).clip(0)]
    found[early] = 0
    return found


def _by_length(used: Ints, dicts: Table, frames: Table, total: int) -> Floats | None:
    """For a capture that lost lines: each step must lie between the frames that are left."""
    epochs = dicts["epoch"][used]
    after = np.searchsorted(frames["before"], used, "right")
    done = np.concatenate([[0], frames["done"], [total]])
    fitting = [
        np.round(epochs * length)
        for count in range(1, _MOST_EPOCHS + 1)
        if total % count == 0 and (length := total // count)
        if ((done[after] - 1 <= epochs * length) & (epochs * length <= done[after + 1] + 1)).all()
        if (_rounding(epochs) * length < 0.5).all()
    ]
    return fitting[0] if len(fitting) == 1 and len(frames) > 2 else None


def _rounding(epochs: Floats) -> Floats:
    """How far each printed epoch may be off: 4.x keeps two decimals, and 5.x four digits."""
    epochs = np.nan_to_num(epochs)
    if np.allclose(np.round(epochs, 2), epochs, rtol=1e-12, atol=0):
        return np.where((epochs < 100) | (np.round(epochs, 1) != epochs), 0.005, 0.05)
    return np.where(epochs > 0, 0.5 * 10 ** (np.floor(np.log10(epochs.clip(1e-12))) - 3), 0.0)


def _agree(dicts: Table, steps: Floats) -> bool:
    """Whether training steps rise, and one length of an epoch explains them all."""
    if (np.diff(steps[dicts["trains"] > 0]) <= 0).any():
        return False
    epochs, errors = dicts["epoch"], _rounding(dicts["epoch"])
    # An epoch's last update may be a short one, and a stream's epoch is not proportional.
    shortest = np.nan_to_num((steps - 1) / (epochs + errors + 1e-9)).max(initial=0)
    begun = epochs > errors
    longest = ((steps[begun] + 1) / (epochs[begun] - errors[begun])).min(initial=math.inf)
    return bool(shortest <= longest * 1.002)


def _by_interval(dicts: Table, stated_epochs: int, total: int) -> Floats | None:
    """Steps at even intervals, if the epoch's length is known and just one interval fits."""
    trains = dicts["trains"] > 0
    printed, errors = dicts["epoch"][trains], _rounding(dicts["epoch"])[trains]
    if not total or np.isnan(printed).any():
        return None
    closing = dicts["closes"][-1] and np.nan_to_num(dicts["epoch"][-1])
    if not (epochs := stated_epochs or closing or _end_of_schedule(dicts[trains])):
        return None
    length = total / epochs
    steps = np.full(len(dicts), np.nan)
    if trains.any():
        if (fit := _only_interval(printed * length, errors * length + 0.5)) is None:
            return None
        steps[trains] = (fit[1] + np.arange(len(printed))) * fit[0]
    latest = np.append(np.nan, printed)[np.cumsum(trains)]
    at_epoch_end = ~trains & (dicts["epoch"] != latest) & (dicts["epoch"] % 1 == 0)
    steps[at_epoch_end] = np.round(dicts["epoch"][at_epoch_end] * length)
    steps[dicts["closes"] > 0] = total
    return steps if trains.any() or not np.isnan(steps).any() else None


def _only_interval(places: Floats, errors: Floats) -> tuple[int, int] | None:
    """The interval, and how many of them came before the first dict."""
    if len(places) < 2:
        return None
    middle, slack = np.array([places[-1] - places[0], errors[0] + errors[-1]]) / (len(places) - 1)
    low, high = max(1, math.ceil(middle - slack)), math.floor(middle + slack)
    fitting, counts = [], np.arange(len(places))
    if high - low < _INTERVALS:
        for interval in range(low, high + 1):
            first = ((places - errors) / interval - counts).max()
            last = ((places + errors) / interval - counts).min()
            fitting += [
                (interval, n) for n in range(max(1, math.ceil(first)), math.floor(last) + 1)[:2]
            ]
    # Of 499, 500 and 501, nobody chose another than 500.
    if 1 < len(fitting) < 10:
        fitting = [each for each in fitting if each[0] % 50 == 0]
    return fitting[0] if len(fitting) == 1 else None


def _end_of_schedule(training: Table) -> int:
    """The number of epochs, if the learning rate falls in a line to zero at a whole one."""
    epochs, rates = (training[name][len(training) // 2 :] for name in ("epoch", "rate"))
    falls = -np.diff(rates)
    if len(falls) < 3 or not falls[0] > 0 or not np.allclose(falls, falls[0], rtol=0.01, atol=0):
        return 0
    end = epochs[-1] + rates[-1] * (epochs[-1] - epochs[0]) / falls.sum()
    return round(end) if abs(end - round(end)) < 0.05 else 0
