"""A block is one list in a document, known by its path of keys. Any block may be a curve."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats
from logbridge._parsing.numbers import number

KeyPath = tuple[str, ...]
Record = dict[str, Any]

# Enough values to tell how a list moves.
TREND_SAMPLE = 2000
SAMPLE = 50
MOST_FOLDS = 10


class RunKey(str):
    """A key in a path that picks one training from a list of them."""


class NumberedRunKey(RunKey):
    """One that is only a position, since the training has no name."""


@dataclass(eq=False)
class Block:
    """A list of numbers under the key `path[-1]`, or a list of records."""

    path: KeyPath
    items: list[Any]
    steps: list[int] | None = None
    """From the keys of a mapping, or from a column of tuples."""
    counter: str = ""
    """What those keys call the step: `epoch` for `epoch_3`."""
    is_records: bool = False
    is_text: bool = False
    counters: list[Block] = field(default_factory=list)
    """The lists that may count its items, the likeliest first."""

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def keys(self) -> list[str]:
        """Those of its path that say what it holds, and not of which training."""
        return [key for key in self.path if not isinstance(key, RunKey)]

    @property
    def key(self) -> str:
        """The key that names a list of numbers: `loss` in `loss/values`."""
        return next((key for key in reversed(self.keys) if not words.is_anonymous(key)), "")

    @cached_property
    def fields(self) -> dict[str, list[Any]]:
        """Each key of the first and last records, with its values there."""
        sample = self.items[:SAMPLE] + self.items[max(SAMPLE, len(self) - SAMPLE) :]
        return fields_of(sample) if self.is_records else {}

    @cached_property
    def names(self) -> list[str]:
        """The keys of what it measures."""
        found = [
            key
            for key, values in self.fields.items()
            if key != self.own_counter and not is_counter_or_clock(key) and holds_number(values)
        ]
        anonymous = len(found) == 1 and words.is_anonymous(found[0])
        return found if self.is_records and not anonymous else [self.key]

    @property
    def has_own_names(self) -> bool:
        return self.names != [self.key]

    @cached_property
    def texts(self) -> list[str]:
        """The fields that hold words."""
        typed = (key for key, values in self.fields.items() if type(values[0]) is str)
        return [key for key in typed if not (holds_number(self.fields[key]) or words.is_time(key))]

    @property
    def parent_and_length(self) -> tuple[KeyPath, int]:
        """The same for lists that could be the columns of one table."""
        return self.path[:-1], len(self)

    @cached_property
    def own_counter(self) -> str:
        """The field that counts its records."""
        counting = [key for key, values in self.fields.items() if is_counter(key, values)]
        return min(counting, key=words.counter_rank, default="")

    def is_called(self, test: Callable[[str], bool]) -> bool:
        """Whether a key passes the test. For a loss or a counted list, only its own key counts."""
        speaks_for_itself = self.is_counted or any(map(words.is_loss, self.names))
        return any(map(test, [self.key] if speaks_for_itself else self.keys))

    @property
    def is_data(self) -> bool:
        """Predictions, labels and the like, but not their mean."""
        return self.is_called(words.is_no_curve) and not re.search("(?i)mean|avg", self.key)

    @property
    def is_counted(self) -> bool:
        return bool(self.counter or self.counters or self.own_counter)


@dataclass
class Contents:
    """All that a walk found in a document."""

    blocks: list[Block] = field(default_factory=list)
    scalars: list[tuple[KeyPath, Any]] = field(default_factory=list)
    unread: list[tuple[KeyPath, int, str]] = field(default_factory=list)
    """Each with its count of numbers and the reason."""
    unnamed: list[KeyPath] = field(default_factory=list)
    """Tuples, whose columns have no names."""


def named(path: KeyPath) -> KeyPath:
    """Less a last key that says nothing, as in `loss/values`."""
    return path[:-1] if len(path) > 1 and words.is_anonymous(path[-1]) else path


def fields_of(records: Iterable[Record]) -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {}
    for record in records:
        for key, value in record.items():
            if value is not None:
                fields.setdefault(key, []).append(value)
    return fields


def as_number(value: Any) -> float | None:
    if type(value) is str:
        return number(value)
    is_number = type(value) is float or (type(value) is int and value.bit_length() < 1000)
    return float(value) if is_number else None


def holds_number(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(holds_number, value.values() if isinstance(value, dict) else value[:SAMPLE]))
    return as_number(value) is not None


def finite(values: Sequence[Any]) -> Floats:
    """The numbers among the values, or an even sample of a long list."""
    numbers = np.array([as_number(value) for value in values[:: 1 + len(values) // 2000]], float)
    kept: Floats = numbers[np.isfinite(numbers)].clip(-1e150, 1e150)
    return kept


def whole(value: Any) -> int | None:
    """3 for `3`, `3.0` and `"3/10"`."""
    if type(value) is not int:
        value = as_number(value.partition("/")[0] if type(value) is str else value)
        value = int(value) if value is not None and value.is_integer() else None
    return value if value is not None and abs(value) < 2**63 else None


def is_counter_or_clock(key: str) -> bool:
    return words.key_kind(key) in ("step", "epoch", "clock")


def is_counter(key: str, values: Sequence[Any]) -> bool:
    """Whether the key is called like a counter, and its values behave like one."""
    if not words.counts_something(key):
        return False
    sample = values[:TREND_SAMPLE]
    known = [step for step in map(whole, sample) if step is not None]
    ups, downs = int((np.diff(known) > 0).sum()), int((np.diff(known) < 0).sum())
    if is_counter_or_clock(key):
        return ups > downs or len(known) == len(values) == 1
    return ups > 0 and ups >= len(sample) / 2 + 4 * downs


def all_are(value: Any, kind: type) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {kind}
