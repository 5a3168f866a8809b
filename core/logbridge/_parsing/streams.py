"""Streams and their fields: the form in which every syntax hands its numbers to the engine."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from itertools import takewhile

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints, Mask
from logbridge._parsing.times import duration

AVERAGE = "_avg"
BARE_COUNT = "steps"
"""The key of a count that has no name, such as `[40/500]`."""
_SIZES = {"": 1.0, "M": 1e6, "B": 1e9, "G": 1e9, "KB": 1e3, "MB": 1e6, "GB": 1e9}
_SIZES |= {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30}


class Role(Enum):
    """What a number's words and place suggest. What it is, the engine decides."""

    VALUE = "value"
    UNNAMED = "unnamed"
    EPOCH = "epoch"
    STEP = "step"
    BAR = "bar"
    """The count that a progress bar shows."""
    RANK = "rank"
    WORD = "word"
    """A text. Its values are indices into `Field.texts`."""
    UNREAD = "unread"


@dataclass(eq=False)
class Field:
    """One number of a stream over the whole log, such as every `loss` of the `step` lines."""

    key: str
    role: Role
    at: Ints
    """The positions of its records, ascending."""
    values: Floats
    unit: str = ""
    totals: Floats | None = None
    """The 500 of `40/500`."""
    cells: Ints | None = None
    """For `--explain`: where each value stands in the account."""
    rounded: bool = False
    """It is printed in thousands, as `12K`."""
    texts: Sequence[str] = ()

    def only(self, keep: Mask | Ints, at: Ints | None = None) -> Field:
        return replace(
            self,
            at=self.at[keep] if at is None else at,
            values=self.values[keep],
            totals=None if self.totals is None else self.totals[keep],
            cells=None if self.cells is None else self.cells[keep],
        )

    @cached_property
    def varies(self) -> bool:
        bits = self.values.view(np.int64)
        return len(bits) > 1 and bool(bits[0] != bits[-1] or (bits != bits[0]).any())

    @cached_property
    def whole(self) -> bool:
        return are_whole(self.values)

    @property
    def is_of_the_machine(self) -> bool:
        """A time, a speed or a size in bytes, which any program may print."""
        return self.unit not in ("", "%", "dB") or words.is_speed(self.key)

    @cached_property
    def measures(self) -> bool:
        """Whether it behaves like a measurement of a model: it varies, and is no time or size."""
        if self.role not in (Role.VALUE, Role.UNNAMED) or self.is_of_the_machine:
            return False
        return self.varies and (words.is_result(self.key) or not self.whole)


@dataclass(eq=False)
class Stream:
    """What one `print` statement wrote, or the columns of a table that stand on the same rows."""

    at: Ints
    fields: list[Field]
    label: str = ""
    """The words before its first value."""
    split: str = ""
    on_bar: bool = False
    headers: Ints | None = None
    """For the rows of a printed table, where its header stands."""
    declared: bool = False
    """A table, a dialect or the user's pattern says that its fields are meant for curves."""
    is_prose: bool = False
    """Its numbers stand in a sentence."""
    resumes: bool = False
    """It says that training carries on from a checkpoint."""
    statement: object = field(default=None)
    """The same for its lines in another file."""

    @cached_property
    def values(self) -> list[Field]:
        return [each for each in self.fields if each.role is Role.VALUE]

    @cached_property
    def counts(self) -> list[Field]:
        """The fields that are worded as counters."""
        return [each for each in self.fields if each.role in (Role.EPOCH, Role.STEP)]

    @cached_property
    def results(self) -> list[Field]:
        return [each for each in self.values if words.is_result(each.key)]

    @property
    def speaks_of_results(self) -> bool:
        return any(words.ends_in_a_result(f.key) for f in self.results) or (
            not self.values and words.is_result(self.label)
        )

    @cached_property
    def measures(self) -> bool:
        return any(each.measures for each in self.values)

    @cached_property
    def leading(self) -> list[Field]:
        """The whole numbers before the first measurement, such as a fold or a class."""
        return list(
            takewhile(lambda f: f.whole and not f.unit and not words.is_result(f.key), self.values)
        )

    @cached_property
    def tells_of_best(self) -> bool:
        return words.says_best(" ".join([self.label, *(each.key for each in self.values[:1])]))

    @property
    def is_notice(self) -> bool:
        """It tells of a best or saved model, and comes when there is one."""
        return self.tells_of_best or words.is_notice(self.label)

    @cached_property
    def before_counters(self) -> list[Field]:
        """Values that stand before the counters and may be settings: `alpha=0.1 | Episode 5`."""
        first = list(
            takewhile(lambda f: f.role is Role.VALUE and not words.is_result(f.key), self.fields)
        )
        rises = any(f.whole and len(f.at) > 2 and (np.diff(f.values) > 0).all() for f in first)
        return first if self.counts and len(first) < len(self.values) and not rises else []

    @property
    def averages(self) -> list[Field]:
        """The second numbers of `loss 0.3 (0.4)`, under the keys of the first."""
        keys = {each.key + AVERAGE for each in self.values}
        return [replace(f, key=f.key.removesuffix(AVERAGE)) for f in self.values if f.key in keys]

    @cached_property
    def evaluates(self) -> bool:
        """Whether it has values of validation or test, and no result of training."""
        others = [each for each in self.values if not words.names_evaluation(each.key)]
        return len(others) < len(self.values) and not any(words.is_result(f.key) for f in others)

    @cached_property
    def main(self) -> Field:
        """The field that shows best how training goes, usually the loss."""

        def rank(each: Field) -> tuple[bool, ...]:
            is_result = words.is_result(each.key)
            return (
                2 * len(each.at) > len(self.at),
                is_result and not words.names_evaluation(each.key),
                is_result,
                words.without_split(each.key) == "loss",
                words.is_loss(each.key),
                each.measures,
            )

        fields = [each for each in self.fields if each.role in (Role.VALUE, Role.UNNAMED)]
        return max(fields[:100], key=rank)

    def only(self, keep: Mask) -> Stream:
        if keep.all():
            return self
        at = self.at[keep]
        kept = [
            each.only(keep, at)
            if len(each.at) == len(self.at)
            else each.only(keep[np.searchsorted(self.at, each.at)])
            for each in self.fields
        ]
        return replace(self, at=at, fields=[each for each in kept if len(each.at)])

    def in_split(self, split: str) -> Stream:
        fields = [
            replace(f, key=words.with_split(f.key, split)) if f.role is Role.VALUE else f
            for f in self.fields
        ]
        return replace(self, fields=fields, split=split, statement=(self.statement, split))

    def moved(self, move: Callable[[Ints], Ints]) -> Stream:
        """With other positions, which must be in the same order."""
        at = move(self.at)
        fields = [replace(f, at=at if len(f.at) == len(at) else move(f.at)) for f in self.fields]
        headers = None if self.headers is None else move(self.headers)
        return replace(self, at=at, fields=fields, headers=headers)


def are_whole(values: Floats) -> bool:
    """The first few settle most cases, for less than one call of numpy costs."""
    first_are = all(each.is_integer() or math.isinf(each) for each in values[:9].tolist())
    return first_are and (len(values) <= 9 or bool((values == np.floor(values)).all()))


def list_of(key: str) -> str:
    """`dice` for `dice/1`, and any other key as it is."""
    return re.sub(r"/\d+$", "", key) if "/" in key else key


def merged(streams: Sequence[Stream]) -> Stream:
    """One stream of several that differ in their padding, their units or their later keys."""
    if len(streams) == 1:
        return streams[0]
    at = np.sort(np.concatenate([stream.at for stream in streams]))
    by_key: dict[tuple[str, Role], list[Field]] = {}
    for stream in sorted(streams, key=lambda stream: stream.at[0]):
        for each in stream.fields:
            by_key.setdefault((each.key, each.role), []).append(each)
    largest = max(streams, key=lambda stream: len(stream.at))
    return replace(largest, at=at, fields=[_joined(parts, at) for parts in by_key.values()])


def _joined(parts: list[Field], all_lines: Ints) -> Field:
    first = parts[0]
    if len(parts) == 1:
        return first
    at = np.concatenate([part.at for part in parts])
    totals = [np.zeros(len(p.at)) if p.totals is None else p.totals for p in parts]
    cells = [part.cells for part in parts if part.cells is not None]
    return replace(
        first,
        at=at,
        values=np.concatenate([part.values * _ratio(part.unit, first.unit) for part in parts]),
        totals=np.concatenate(totals) if any(p.totals is not None for p in parts) else None,
        cells=np.concatenate(cells) if len(cells) == len(parts) else None,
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
