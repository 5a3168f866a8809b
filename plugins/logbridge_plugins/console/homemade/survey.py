"""Sorts a log's lines into kinds: those that one `print` statement would write."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from logbridge.syntax import ConsoleLine, Pair, key_kind, pairs
from logbridge_plugins.console.homemade.shapes import (
    Shape,
    Sign,
    is_evaluation,
    shape_of,
    signs,
    split_in,
    strength,
)

_KINDS = 20_000
_PAIRS = 2_000
_HAS_NUMBER = re.compile(r"\d|nan|NaN|inf").search
_RESUME = re.compile(r"(?i)\W*(?:resum(?:ed|ing)|restor(?:ed|ing)) ").match
_HEADING = re.compile(
    r"(?i)\W*(?:(?:start|runn|beginn?)(?:ing)? )?[a-z]+"
    r"(?: (?:set|results?|phase|model|metrics)| [a-z]+:)?\W*"
).fullmatch
_LATE_SPLIT = re.compile(
    r"[(\[]([A-Za-z]+)[)\]]$|(?:mode|split|phase|stage)['\"]? ?[:=] ?['\"]?([A-Za-z]+)"
).search
_SAMPLE_SIZE = re.compile(
    r"(?: of the [a-z]+)? (?:on|over) (?:the )?\d[\d,]*( [a-z]+)? [a-z]+s ?(?=:)"
).sub
_CODE = re.compile(r"(?:Namespace|print\w*|log\w*\.\w+|self\.\w+)\(|File \"|>>> |f[\"']").match


class Record(NamedTuple):
    position: int
    line: ConsoleLine
    shape: Shape
    numbers: array[float]

    @property
    def epoch(self) -> float | None:
        return None if self.shape.epoch is None else self.numbers[self.shape.epoch]

    def counted(self, name: str) -> float | None:
        at = self.shape.counters.get(name)
        return None if at is None else self.numbers[at]

    def total(self, name: str) -> float | None:
        at = self.shape.totals.get(self.shape.counters.get(name, -1))
        return None if at is None else self.numbers[at]


@dataclass(eq=False)
class Kind:
    shape: Shape
    """Of its first line. Later lines may have more keys, or fewer."""
    on_bar: bool
    records: list[Record] = field(default_factory=list)

    @cached_property
    def keys(self) -> list[str]:
        """Less the stray keys that free text on a line gives."""
        uses: dict[Shape, int] = {}
        for record in self.records:
            uses[record.shape] = uses.get(record.shape, 0) + 1
        counts: dict[str, int] = {}
        for shape, count in uses.items():
            for key in shape.values:
                counts[key] = counts.get(key, 0) + count
        return [key for key, n in counts.items() if n > 1 or len(uses) == 1 or strength(key)]

    @cached_property
    def strength(self) -> int:
        return max(map(strength, self.keys), default=0)

    @cached_property
    def evaluates(self) -> bool:
        """Whether it has values of validation or test, and no result of training."""
        others = [key for key in self.keys if not is_evaluation(key)]
        return len(others) < len(self.keys) and max(map(strength, others), default=0) < 2

    @cached_property
    def varies(self) -> bool:
        """Whether some value is measured: it changes, and is not always whole."""
        for key in self.keys:
            found = {r.numbers[r.shape.values[key]] for r in self.records if key in r.shape.values}
            if len(found) > 1 and (strength(key) or not all(map(float.is_integer, found))):
                return True
        return False

    @cached_property
    def epochs(self) -> list[float]:
        return [epoch for record in self.records if (epoch := record.epoch) is not None]

    def counts(self, name: str) -> list[float]:
        return [count for record in self.records if (count := record.counted(name)) is not None]

    @cached_property
    def counter(self) -> str:
        """Of the counters that move, one that never goes back; a step before a batch."""
        ranked: list[tuple[int, bool, int, str]] = []
        for name in self.shape.counters:
            counts = self.counts(name)
            falls = sum(after < before for before, after in pairwise(counts))
            steady = 2 * falls < len(counts) - 1 and not (falls and self._one_per_epoch)
            if all(map(float.is_integer, counts)) and (
                len(counts) == 1 or (steady and len(set(counts)) > 1)
            ):
                ranked.append((falls, key_kind(name) != "step", len(ranked), name))
        return min(ranked)[-1] if ranked else ""

    @cached_property
    def lengths(self) -> list[str]:
        """Keys with a counter's name that measure something, such as the steps of an episode."""
        return [
            name
            for name in self.shape.counters
            if not self.counter and self._one_per_epoch and len(set(self.counts(name))) > 1
        ]

    @property
    def _one_per_epoch(self) -> bool:
        return len(set(self.epochs)) == len(self.records)


class Survey:
    def __init__(self, lines: Iterable[ConsoleLine], *, every_frame: bool = False) -> None:
        self.resumes: dict[int, float | None] = {}
        """Where a line tells of a resume, with the step that it names."""
        self.frames_with_values = False
        self.overflowed = False
        self.other_ranks = 0
        self._every_frame = every_frame
        self._kinds: dict[object, Kind] = {}
        self._apart: set[tuple[object, tuple[str, ...]]] = set()
        self._section = ""
        self._columns: list[str] = []
        self._last_kind: Kind | None = None
        self._section_keys: set[str] = set()
        for position, line in enumerate(lines):
            self._add(position, line)
        self.kinds = list(self._kinds.values())
        for kind in self.kinds:
            self._keep_one_rank(kind)

    def _add(self, position: int, line: ConsoleLine) -> None:
        text = line.text
        if _RESUME(text):
            steps = [p.value for p in pairs(text) if key_kind(p.key.rpartition(" ")[2]) == "step"]
            self.resumes[position] = steps[0] if steps else None
        if len(text) < 400:
            text = self._with_keys(text)
        if not _HAS_NUMBER(text):
            if len(text) < 200 and _HEADING(text) and split_in(text):
                self._begin_section(text)
            return
        found = [] if _CODE(text) else pairs(text)
        if not 0 < len(found) <= _PAIRS:
            return
        if line.bar:
            found.append(Pair("batch", float(line.bar.done), line.bar.total, "", ""))
        shape = self._shape(signs(found), line)
        counted = shape.counters or shape.epoch is not None
        if shape.notice or not (counted or shape.values):
            return
        if line.bar and shape.values:
            self.frames_with_values = True
            if not (line.bar.done if self._every_frame else line.bar.done == line.bar.total):
                return
        numbers = array("d", [pair.value for pair in found])
        if shape.totals:
            numbers.extend([pair.total for pair in found if pair.total is not None])
        rank = line.rank if shape.rank is None else str(numbers[shape.rank])
        light = ConsoleLine("", line.number, line.time, rank)
        self._file(Record(position, light, shape, numbers), line.bar is not None)

    def _with_keys(self, text: str) -> str:
        """Give a table's row the keys of its header, and put a late `split=val` first."""
        if " on " in text or " over " in text:
            text = _SAMPLE_SIZE(r"\1", text)  # `Accuracy on the 10000 test images: 54`
        cells = text.replace("|", " ").split()
        if len(cells) == len(self._columns) and all(cell[0] in "0123456789-+.n" for cell in cells):
            return " | ".join(map(": ".join, zip(self._columns, cells, strict=True)))
        if len(cells) > 1 and _is_header(cells):
            self._columns = cells
        elif (tag := _LATE_SPLIT(text)) and (split := split_in(tag[1] or tag[2])):
            return f"{split} | {text}"
        return text

    def _shape(self, line_signs: tuple[Sign, ...], line: ConsoleLine) -> Shape:
        """A line with no counter and no split may stand under a heading such as `Validation:`."""
        shape = shape_of(line_signs, "")
        if not shape.split and key_kind(line.logger) in ("eval", "test"):
            return shape_of(line_signs, line.logger)
        if shape.counters or shape.epoch is not None:
            self._begin_section(shape.split if shape.counters or not shape.values else "")
        elif self._section and not shape.split:
            if self._section_keys.isdisjoint(shape.values):
                self._section_keys.update(shape.values)
                return shape_of(line_signs, self._section)
            self._section = ""
        elif self._section and any(map(strength, shape.values)):
            self._section = ""
        return shape

    def _begin_section(self, heading: str) -> None:
        self._section = split_in(heading) if heading and is_evaluation(heading) else ""
        self._section_keys.clear()

    def _file(self, record: Record, on_bar: bool) -> None:
        shape = record.shape
        first = bool(shape.values) if on_bar else next(iter(shape.values), "")
        name: object = (shape.label, shape.epoch is None, *shape.counters, first, on_bar)
        kind = self._kinds.get(name)
        if kind and not on_bar and kind.records[-1].shape is not shape:
            apart = name, tuple(shape.values)
            if apart in self._apart or _contradicts(record, kind.records[-1]):
                self._apart.add(apart)
                name, kind = apart, self._kinds.get(apart)
        if kind is None:
            if len(self._kinds) >= _KINDS and not self._forget_strays():
                return
            kind = self._kinds[name] = Kind(shape, on_bar)
        elif on_bar and kind is self._last_kind and _place(record) == _place(kind.records[-1]):
            kind.records.pop()
        kind.records.append(record)
        self._last_kind = kind

    def _forget_strays(self) -> bool:
        """Prose makes a new kind of every line."""
        if not self.overflowed:
            self._kinds = {
                name: kind
                for name, kind in self._kinds.items()
                if len(kind.records) > 1 or any(map(strength, kind.shape.values))
            }
            self.overflowed = 2 * len(self._kinds) > _KINDS
        return not self.overflowed

    def _keep_one_rank(self, kind: Kind) -> None:
        by_rank: dict[str | None, list[Record]] = {}
        for record in kind.records:
            by_rank.setdefault(record.line.rank, []).append(record)
        if len(by_rank) == 1:
            return
        # A rank that starts after another has ended is a later launch, and no copy.
        first, *others = by_rank.values()
        kept = list(first)
        for records in others:
            if records[0].position > kept[-1].position and _place(records[0]) != _place(first[0]):
                kept += records
            elif len(records) > len(kept):
                kept = records
        self.other_ranks += (len(kind.records) - len(kept)) * bool(kind.shape.values)
        kind.records = kept


def _is_header(cells: list[str]) -> bool:
    return (
        cells[1][0].isalpha()
        and key_kind(cells[0]) in ("epoch", "step")
        and all(cell[0].isalpha() for cell in cells)
        and any(strength(cell) == 2 for cell in cells)
    )


def _place(record: Record) -> tuple[float | None, ...]:
    return record.epoch, *map(record.counted, record.shape.counters)


def _contradicts(record: Record, earlier: Record) -> bool:
    """Whether a line with other keys gives another value for the same key and step."""
    mine, theirs = record.shape.values, earlier.shape.values
    return (
        mine.keys() != theirs.keys()
        and record.line.rank == earlier.line.rank
        and _place(record) == _place(earlier) != (None,)
        and any(record.numbers[mine[k]] != earlier.numbers[theirs[k]] for k in mine if k in theirs)
    )
