"""A metric as evidence: how finely it was printed, and whether it can tell trainings apart."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Run, Series

_SAMPLE = 64
_FLOAT32 = 1.2e-7
_MOST_DIGITS = 7
_POWERS = 10.0 ** np.arange(_MOST_DIGITS)


@dataclass(eq=False)
class Curve:
    name: str
    series: Series

    def __len__(self) -> int:
        return len(self.series)

    @cached_property
    def slack(self) -> Floats:
        return self.slack_of(self.series.values)

    def slack_of(self, values: Floats) -> Floats:
        """For some of its values, how far the true one may lie from each."""
        decimals, digits = self._printed
        sizes = np.where(np.isfinite(values), np.abs(values), 0)
        last_digit = 10.0 ** (np.floor(np.log10(sizes + 1e-300)) - digits + 1)
        slack: Floats = 0.51 * np.maximum(last_digit, 10.0**-decimals) + 1e-6 * sizes
        return slack

    @cached_property
    def precision(self) -> tuple[int, bool]:
        """Higher for the better of two copies of a curve."""
        sample = self._sample
        return self._printed[1], not np.array_equal(sample, sample.astype(np.float32))

    @cached_property
    def ordered(self) -> Floats:
        return np.sort(self.series.values)

    @property
    def is_result(self) -> bool:
        return _kind(self.name) == "result"

    @property
    def is_timing(self) -> bool:
        return _kind(self.name) == "timing"

    @property
    def is_counter(self) -> bool:
        return _kind(self.name) == "counter"

    @cached_property
    def tells(self) -> bool:
        """Whether it is measured. Schedules, counters and constants are alike in many trainings."""
        if self.name.lower() in words.SPLITS and not (self._sample % 1).any():
            return False
        if kind := _kind(self.name):
            return kind == "result" and (len(self) == 1 or len(set(self._sample.tolist())) > 1)
        return self.jitters

    @cached_property
    def jitters(self) -> bool:
        """A schedule bends once or twice, and a measurement all the time."""
        values = self.series.values[:_SAMPLE]
        bends = np.diff(values, 2)
        bends = bends[np.abs(bends) > 4 * self.slack_of(values[:-2])]
        turns = np.count_nonzero(np.diff(np.sign(bends)))
        return bool(turns and 4 * turns >= len(values) - 2)

    @cached_property
    def _sample(self) -> Floats:
        sample = self.series.values[:: 1 + len(self) // _SAMPLE]
        return sample[np.isfinite(sample)]

    @cached_property
    def _printed(self) -> tuple[int, int]:
        """The most decimals, and the most significant digits, that its values have."""
        sizes = np.abs(self._sample[self._sample != 0]).clip(1e-290)
        if not len(sizes):
            return _MOST_DIGITS, _MOST_DIGITS
        exponents = np.floor(np.log10(sizes))
        shifted = (sizes / 10.0**exponents)[:, None] * _POWERS
        is_whole = np.abs(shifted - shifted.round()) <= shifted * _FLOAT32
        is_whole[:, -1] = True
        digits = is_whole.argmax(axis=1) + 1
        # Nobody prints a loss with fewer digits, so 0.5 is 0.50 with its zero left off.
        fewest = 2 if sizes.max() < 10 else 0
        return max(int((digits - 1 - exponents).max()), fewest), max(int(digits.max()), 3)


def telling_curves(run: Run, most: int) -> list[Curve]:
    """Its results, the losses first. Other measurements stand in only where it has none."""
    names = sorted(run.metrics, key=lambda name: not words.is_loss(name))
    for kind in ("result", ""):
        curves = (Curve(name, run.metrics[name]) for name in names if _kind(name) == kind)
        if telling := list(islice((c for c in islice(curves, 4 * most) if c.tells), most)):
            return telling
    return []


@lru_cache(maxsize=4096)
def _kind(name: str) -> str:
    if words.is_result(name) or name.lower() in words.SPLITS:
        return "result"
    if words.is_speed(name):
        return "timing"
    if words.counts_something(name.rpartition("/")[2].removesuffix("_number")):
        return "counter"
    return "schedule" if words.is_learning_rate(name) else ""
