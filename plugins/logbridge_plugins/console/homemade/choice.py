"""Decides which kinds of line are curves, which are closing figures, and which are chatter."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from logbridge.syntax import key_kind
from logbridge_plugins.console.homemade.shapes import AVERAGE, split_in, tells_of_training
from logbridge_plugins.console.homemade.survey import Kind, Record


@dataclass
class Choice:
    main: Kind
    """The kind whose counter is the axis."""
    curves: list[Kind] = field(default_factory=list)
    """In the order in which they get a key that several use."""
    summaries: list[Kind] = field(default_factory=list)
    progress_lines: int = 0
    unread_lines: int = 0


def main_kind(kinds: list[Kind], *, lenient: bool) -> Kind | None:
    """The lines of training, if there are any. `lenient` accepts a single line."""
    return max(
        (kind for kind in kinds if _can_lead(kind, lenient)),
        key=lambda kind: (
            len(kind.records) > 1,
            not kind.evaluates,
            not kind.on_bar,
            _is_counted(kind),
            kind.strength,
            len(kind.records),
        ),
        default=None,
    )


def choose(kinds: list[Kind], main: Kind) -> Choice:
    choice = Choice(main, [main])
    positions = [record.position for record in main.records]
    recurrences = {len(kind.records) for kind in kinds if _is_counted(kind)} | {len(positions)}
    from_progress = []
    for kind in kinds:
        if kind is main or not kind.keys:
            continue
        passes = _passes(kind, positions)
        if _counts_its_own_batches(kind, main, passes):
            results = [found for records in passes for found in _result_of(records, kind)]
            choice.progress_lines += (len(kind.records) - len(results)) * bool(kind.strength)
            if results and kind.strength:
                from_progress.append(Kind(results[0].shape, kind.on_bar, results))
        elif not _is_counted(kind) and _echoes(kind, main, positions):
            continue
        elif kind.records[0].position > positions[-1] and _is_closing(kind):
            if kind.strength == 2 and len(kind.records) == 1:
                choice.summaries.append(kind)
        elif _is_curve(kind, positions, len(passes), recurrences):
            choice.curves.append(kind)
        elif kind.strength == 2 and kind.varies:
            choice.unread_lines += len(kind.records)
    choice.curves += from_progress
    return choice


def _is_counted(kind: Kind) -> bool:
    return bool(kind.counter or kind.epochs)


def _can_lead(kind: Kind, lenient: bool) -> bool:
    named = key_kind(kind.counter) == "step" or len(set(kind.epochs)) > 1
    telling = any(map(tells_of_training, kind.keys))
    if len(kind.records) == 1:
        return lenient and telling and kind.strength == 2 and (named or bool(kind.epochs))
    if named:
        measures = kind.varies and any(key_kind(key) != "clock" for key in kind.keys)
        return measures or (telling and kind.strength == 2)
    if kind.counter:
        return telling and kind.varies
    # With no counter, a listing or a report would pass if the keys did not say otherwise.
    fractions = sum(not all(map(float.is_integer, record.numbers)) for record in kind.records)
    return telling and kind.strength == 2 and kind.varies and fractions > 2


def _echoes(kind: Kind, main: Kind, positions: list[int]) -> bool:
    """Whether each line only repeats values of the line of training before it."""
    for record in kind.records:
        at = bisect_left(positions, record.position)
        known = main.records[at - 1].numbers if at else ()
        if not all(record.numbers[index] in known for index in record.shape.values.values()):
            return False
    return kind.varies or len(kind.records) == 1


def _is_closing(kind: Kind) -> bool:
    if re.search(r"(?i)final|best", f"{kind.shape.label} {kind.keys[0]}"):
        return True
    return not _is_counted(kind) and key_kind(split_in(kind.shape.split)) != "eval"


def _is_curve(kind: Kind, positions: list[int], passes: int, recurrences: set[int]) -> bool:
    count = len(kind.records)
    if count > 1 and not (
        kind.counter or kind.varies or kind.evaluates or len(set(kind.epochs)) > 1
    ):
        return False  # Settings, printed again.
    if kind.strength and _is_counted(kind):
        return count > 1 or kind.evaluates or kind.records[0].position > positions[0]
    if _is_counted(kind):
        return kind.varies and count > 1
    if kind.evaluates and kind.varies and count == passes > 1:
        return True
    if kind.strength == 2 and kind.shape.split:
        return passes > 1 or kind.records[-1].position > positions[0] or kind.evaluates
    if kind.strength:
        once = count == 1 and kind.strength == 2 and kind.records[0].position > positions[0]
        return once or (passes > 1 and (kind.varies or passes + 1 >= min(recurrences - {1} or {3})))
    # Unknown keys with no counter count only where they come round with the counted lines.
    return kind.varies and count > 2 and count == passes and bool({count, count + 1} & recurrences)


def _passes(kind: Kind, positions: list[int]) -> list[list[Record]]:
    """The kind's lines, grouped where no line of training comes between."""
    groups: dict[int, list[Record]] = {}
    for record in kind.records:
        groups.setdefault(bisect_left(positions, record.position), []).append(record)
    return list(groups.values())


def _counts_its_own_batches(kind: Kind, main: Kind, passes: list[list[Record]]) -> bool:
    """Whether these are the progress lines of an evaluation, or of some other inner loop."""
    name = next(reversed(kind.shape.counters), "")
    if not name or (kind.counter and kind.counter != name):
        return False
    counts, total = kind.counts(name), kind.records[0].total(name)
    rises = all(before < after for before, after in pairwise(counts))
    if total is not None and total == main.records[0].total(main.counter):
        return kind.evaluates and 2 * len(passes) <= len(counts)
    if rises and len(counts) > 1:
        return len(passes) == 1 and (kind.evaluates or total is not None)
    if total is not None:
        return key_kind(name) != "step" or kind.evaluates
    return kind.evaluates and bool(kind.counter) and 2 * len(passes) <= len(counts)


def _result_of(records: list[Record], kind: Kind) -> Iterator[Record]:
    """The last line of an evaluation that ran to its end, if it holds the result."""
    last, name = records[-1], next(reversed(kind.shape.counters))
    total = last.total(name)
    if total is None or (last.counted(name) or 0) < total - 1:
        return
    values = last.shape.values
    averages = {k.removesuffix(AVERAGE): at for k, at in values.items() if k.endswith(AVERAGE)}
    if averages or len(records) == 1 or kind.on_bar:
        yield last._replace(shape=replace(last.shape, counters={}, values=averages or values))
