"""A kind of line, which is what one `print` statement writes, and its numbers over the log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints
from logbridge.syntax._text.fields import AVERAGE, Role, with_split
from logbridge.syntax._times import duration

Mask = NDArray[np.bool_]

_SIZES = {"": 1.0, "M": 1e6, "B": 1e9, "G": 1e9, "KB": 1e3, "MB": 1e6, "GB": 1e9}
_SIZES |= {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30}


@dataclass(eq=False)
class PrintedSeries:
    """One field of a kind of line over the whole log, such as every `loss` of the `step` lines."""

    key: str
    role: Role
    at: Ints
    """The positions of its messages."""
    values: Floats
    tokens: NDArray[np.int32]
    """Which token of each message it is, for the account."""
    unit: str = ""
    totals: Floats | None = None
    rounded: bool = False
    """It is printed in thousands, as `12K`."""

    def only(self, keep: Mask | Ints, at: Ints | None = None) -> PrintedSeries:
        totals = None if self.totals is None else self.totals[keep]
        at = self.at[keep] if at is None else at
        return replace(
            self, at=at, values=self.values[keep], tokens=self.tokens[keep], totals=totals
        )

    @cached_property
    def varies(self) -> bool:
        bits = self.values.view(np.int64)
        return bool((bits != bits[:1]).any())

    @cached_property
    def whole(self) -> bool:
        return bool((self.values == np.floor(self.values)).all())

    @cached_property
    def levels_off(self) -> bool:
        """Whether it only ever goes one way, and sometimes stays."""
        change = np.diff(self.values)
        return bool((change == 0).any() and not ((change > 0).any() and (change < 0).any()))

    @property
    def is_machine_metric(self) -> bool:
        """A time, a speed or a size in bytes, which any program may print."""
        return self.unit not in ("", "%", "dB") or words.is_speed(self.key)

    @property
    def measures(self) -> bool:
        """Whether it behaves like a measurement of a model: it varies, and is no time or size."""
        varying = self.role in (Role.VALUE, Role.UNNAMED) and self.varies
        return (
            varying and not self.is_machine_metric and (not self.whole or words.is_result(self.key))
        )


@dataclass(eq=False)
class LineKind:
    """All lines that one `print` statement wrote."""

    at: Ints
    """The positions of its messages."""
    series: list[PrintedSeries]
    label: str = ""
    """The words before its first value."""
    split: str = ""
    on_bar: bool = False
    headers: Ints | None = None
    """For the rows of a table, where its header stands."""
    step: PrintedSeries | None = field(default=None, init=False)
    """With `epoch`, set by `find_counters`."""
    epoch: PrintedSeries | None = field(default=None, init=False)

    @property
    def values(self) -> list[PrintedSeries]:
        return [series for series in self.series if series.role is Role.VALUE]

    @property
    def counters(self) -> list[PrintedSeries]:
        return [s for s in self.series if s.role in (Role.EPOCH, Role.STEP, Role.POSITION)]

    @property
    def results(self) -> list[PrintedSeries]:
        return [series for series in self.values if words.is_result(series.key)]

    @property
    def leading(self) -> list[PrintedSeries]:
        """The whole numbers before the first measurement, such as a fold or a class."""
        return list(
            takewhile(lambda s: s.whole and not s.unit and not words.is_result(s.key), self.values)
        )

    @property
    def tells_of_best(self) -> bool:
        return words.says_best(" ".join([self.label, *(series.key for series in self.values[:1])]))

    @property
    def before_counters(self) -> list[PrintedSeries]:
        """Values that stand before the counters and may be settings: `alpha=0.1 | Episode 5`."""
        first = list(
            takewhile(lambda s: s.role is Role.VALUE and not words.is_result(s.key), self.series)
        )
        counts = any(s.whole and len(s.at) > 2 and (np.diff(s.values) > 0).all() for s in first)
        return first if self.counters and len(first) < len(self.values) and not counts else []

    @property
    def averages(self) -> list[PrintedSeries]:
        """The second numbers of `loss 0.3 (0.4)`, under the keys of the first."""
        keys = {series.key + AVERAGE for series in self.values}
        return [replace(s, key=s.key.removesuffix(AVERAGE)) for s in self.values if s.key in keys]

    @cached_property
    def evaluates(self) -> bool:
        """Whether it has values of validation or test, and no result of training."""
        others = [series for series in self.values if not words.names_evaluation(series.key)]
        return len(others) < len(self.values) and not any(words.is_result(s.key) for s in others)

    def only(self, keep: Mask) -> LineKind:
        if keep.all():
            return self
        at = self.at[keep]
        kept = {
            series: series.only(keep, at)
            if len(series.at) == len(self.at)
            else series.only(keep[np.searchsorted(self.at, series.at)])
            for series in self.series
        }
        kind = replace(self, at=at, series=[series for series in kept.values() if len(series.at)])
        kind.step, kind.epoch = (each and kept.get(each) for each in (self.step, self.epoch))
        return kind

    def in_split(self, split: str) -> LineKind:
        """Call this before the counters are chosen."""
        renamed = [
            replace(series, key=with_split(series.key, split))
            if series.role is Role.VALUE
            else series
            for series in self.series
        ]
        return replace(self, series=renamed, split=split)


def merged(kinds: Sequence[LineKind]) -> LineKind:
    """One kind of several that differ in their padding, their units or their later keys."""
    if len(kinds) == 1:
        return kinds[0]
    at = np.sort(np.concatenate([kind.at for kind in kinds]))
    by_key: dict[tuple[str, Role], list[PrintedSeries]] = {}
    for kind in sorted(kinds, key=lambda kind: kind.at[0]):
        for series in kind.series:
            by_key.setdefault((series.key, series.role), []).append(series)
    largest = max(kinds, key=lambda kind: len(kind.at))
    return replace(largest, at=at, series=[_joined(parts, at) for parts in by_key.values()])


def grouped(codes: Ints | Floats) -> Iterator[tuple[float, Mask]]:
    for code in np.unique(codes):
        yield float(code), codes == code


def _joined(parts: list[PrintedSeries], all_lines: Ints) -> PrintedSeries:
    first = parts[0]
    if len(parts) == 1:
        return first
    at = np.concatenate([part.at for part in parts])
    totals = None
    if any(part.totals is not None for part in parts):
        totals = np.concatenate(
            [np.zeros(len(p.at)) if p.totals is None else p.totals for p in parts]
        )
    return replace(
        first,
        at=at,
        values=np.concatenate([part.values * _ratio(part.unit, first.unit) for part in parts]),
        tokens=np.concatenate([part.tokens for part in parts]),
        totals=totals,
        rounded=any(part.rounded for part in parts),
    ).only(np.argsort(at, kind="stable"), all_lines if len(at) == len(all_lines) else None)


def _ratio(unit: str, wanted: str) -> float:
    """A curve stays in its first unit when `900ms` is followed by `1.2s`."""
    if unit == wanted:
        return 1.0
    if unit in _SIZES and wanted in _SIZES:
        return _SIZES[unit] / _SIZES[wanted]
    seconds, wanted_seconds = duration(f"1{unit}"), duration(f"1{wanted}")
    return seconds / wanted_seconds if seconds and wanted_seconds else 1.0
