"""Recovers the steps of the Trainer's dicts. Each way must agree with the epochs that they state.

The Trainer prints through `tqdm.write`, which wipes the bar and draws it again at once. So even
when a buffer holds the dicts back, the bar shows the step of each.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from logbridge.syntax import ConsoleLine

Place = tuple[float | None, float | None]
"""A step, and the seconds since the launch."""

_INTERVALS = 200


class Frame(NamedTuple):
    position: int
    done: int
    total: int
    seconds: float
    redrawn: bool


class Logged(NamedTuple):
    position: int
    line: ConsoleLine
    values: dict[str, float | str]
    stated: float | None

    @property
    def epoch(self) -> float | None:
        epoch = self.values.get("epoch")
        return epoch if isinstance(epoch, float) and (epoch == 0 or 1e-12 < epoch < 1e9) else None

    @property
    def trains(self) -> bool:
        return "loss" in self.values

    @property
    def closes(self) -> bool:
        return "train_runtime" in self.values and not self.trains and "train_loss" in self.values


@dataclass
class Launch:
    logged: list[Logged] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    total: int = 0
    epochs: int = 0
    closed: bool = False

    def split_off(self) -> Launch:
        """The next launch, with the frames from where a bar began anew after the last dict."""
        since = bisect_left(self.frames, (self.logged[-1].position,))
        total = _training_total(self)
        before = [frame for frame in self.frames[:since] if frame.total == total][-1:]
        cut = since
        for index, frame in enumerate(self.frames[since:], since):
            if frame.total != total or (before and frame.done < before[0].done):
                break
            cut, before = index + 1, [frame]
        following = Launch(frames=self.frames[cut:])
        del self.frames[cut:]
        return following


def recover(launch: Launch) -> tuple[list[Place], str]:
    """Each dict's place, and how it was found; empty text if it was not."""
    logged = launch.logged
    if any(each.stated is not None for each in logged):
        return [(each.stated, None) for each in logged], "stated"
    # What is evaluated after the closing dict has no bar of training, and takes the last step.
    end = next((at + 1 for at, each in enumerate(logged) if each.closes), len(logged))
    logged, after = logged[:end], [(None, None)] * (len(logged) - end)
    total = _training_total(launch)
    frames = [frame for frame in launch.frames if frame.total == total]
    for way, how in (
        (_by_writes, "the progress bar, where it was wiped to print each line"),
        (_by_neighbours, "the progress bar beside each line"),
    ):
        found = way(logged, frames)
        if found and _agree(logged, [frame.done for frame in found]):
            return [*((frame.done, frame.seconds) for frame in found), *after], how
    if steps := _by_interval(logged, launch, total):
        how = "the epochs, which fit only one logging interval"
        return [*((step, None) for step in steps), *after], how
    return [(None, None)] * len(launch.logged), ""


def _training_total(launch: Launch) -> int:
    """Evaluation draws bars too, but it is the bar of training that goes on after a dict."""
    totals = Counter(frame.total for frame in launch.frames if frame.redrawn and frame.done)
    if not totals:
        totals.update({frame.total: int(frame.seconds) + 1 for frame in launch.frames})
    return launch.total or max(totals, key=totals.__getitem__, default=0)


def _by_writes(logged: list[Logged], frames: list[Frame]) -> list[Frame]:
    writes = [frame for frame in frames if frame.redrawn]
    # A job that ends between a dict and the next frame leaves the frame before it.
    if len(writes) == len(logged) - 1 and frames and frames[-1].position < logged[-1].position:
        writes.append(frames[-1])
    return writes[: len(logged)] if len(writes) >= len(logged) else []


def _by_neighbours(logged: list[Logged], frames: list[Frame]) -> list[Frame]:
    found = []
    for each, following in zip(logged, [*logged[1:], None], strict=True):
        at = bisect_left(frames, (each.position,))
        # The frame before may lag by a tenth of a second; the one drawn again is exact.
        exact = at < len(frames) and frames[at].redrawn
        if exact and (following is None or frames[at].position < following.position):
            found.append(frames[at])
        elif at:
            found.append(frames[at - 1])
        elif each.epoch:
            return []
        else:
            found.append(Frame(0, 0, 0, 0.0, False))
    return found if frames else []


def _rounding(logged: list[Logged]) -> list[float]:
    """How far each printed epoch may be off: 4.x keeps two decimals, and 5.x four digits."""
    epochs = [each.epoch or 0.0 for each in logged]
    if all(round(epoch, 2) == epoch for epoch in epochs):
        return [0.005 if epoch < 100 or round(epoch, 1) != epoch else 0.05 for epoch in epochs]
    return [0.5 * 10 ** (math.floor(math.log10(e)) - 3) if e else 0.0 for e in epochs]


def _agree(logged: list[Logged], steps: Sequence[int]) -> bool:
    """Whether training steps rise, and one length of an epoch explains them all."""
    training = [step for each, step in zip(logged, steps, strict=True) if each.trains]
    if any(after <= before for before, after in pairwise(training)):
        return False
    shortest, longest = 0.0, math.inf
    for each, step, error in zip(logged, steps, _rounding(logged), strict=True):
        # An epoch's last update may be a short one, and a stream's epoch is not proportional.
        if each.epoch is not None:
            shortest = max(shortest, (step - 1) / (each.epoch + error + 1e-9))
            if each.epoch > error:
                longest = min(longest, (step + 1) / (each.epoch - error))
    return shortest <= longest * 1.002


def _by_interval(logged: list[Logged], launch: Launch, total: int) -> list[int | None]:
    """Steps at even intervals, if the epoch's length is known and just one interval fits."""
    epochs = launch.epochs or (logged[-1].closes and logged[-1].epoch)
    errors = _rounding(logged)
    training = [(e.epoch, error) for e, error in zip(logged, errors, strict=True) if e.trains]
    if not (total and epochs and len(training) > 1) or any(e is None for e, _ in training):
        return []
    length = total / epochs
    spans = [((e or 0) * length, error * length + 0.5) for e, error in training]
    gaps = len(spans) - 1
    middle, slack = (spans[-1][0] - spans[0][0]) / gaps, (spans[0][1] + spans[-1][1]) / gaps
    fitting = []
    low, high = max(1, math.ceil(middle - slack)), math.floor(middle + slack)
    for interval in range(low, high + 1) if high - low < _INTERVALS else ():
        # Every line bounds the number of intervals that came before the first.
        first = max((at - error) / interval - k for k, (at, error) in enumerate(spans))
        last = min((at + error) / interval - k for k, (at, error) in enumerate(spans))
        starts = range(max(1, math.ceil(first)), math.floor(last) + 1)
        fitting += [(interval, start) for start in starts[:2]]
    if len(fitting) != 1:
        return []
    interval, count = fitting[0]
    steps: list[int | None] = []
    epoch = None
    for each in logged:
        if each.trains:
            steps.append(count * interval)
            count, epoch = count + 1, each.epoch
        elif each.closes:
            steps.append(total)
        else:
            at_epoch_end = each.epoch != epoch and each.epoch is not None and each.epoch % 1 == 0
            steps.append(round((each.epoch or 0) * length) if at_epoch_end else None)
    return steps
