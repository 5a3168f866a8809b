"""Finds a kind's counters, labels and constants by how its numbers behave."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Floats
from logbridge._source.remarks import Use
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.fields import LONGEST_LIST, Role
from logbridge.syntax._text.line_kind import LineKind, PrintedSeries, grouped


def find_counters(kind: LineKind, account: Account) -> Iterator[LineKind]:
    """The kind with `step` and `epoch` set. A label such as `Class 3` makes several of it."""
    _name_positions(kind)
    dense = [series for series in kind.series if len(series.at) == len(kind.at)]
    kind.epoch = next((series for series in dense if series.role is Role.EPOCH), None)
    if kind.epoch and _falls(kind.epoch.values) > 1 + (np.diff(kind.epoch.values) > 0).sum():
        kind.epoch = None  # `epochs: 200` of several launches
    moving = [s for s in dense if s.role is Role.STEP and s.whole and (s.varies or len(s.at) == 1)]
    for series in list(moving):
        if _is_length(series, kind.epoch):
            series.role = Role.VALUE
            moving.remove(series)
    kind.step = min(
        moving, key=lambda s: (_falls(s.values), words.key_kind(s.key) != "step"), default=None
    )

    leading = [series for series in kind.leading if series in dense]
    if kind.step is None and (kind.epoch is None or _repeats(kind.epoch.values)):
        _take_rising_number(kind, dense, leading)
    if kind.epoch is None:
        unnamed = [series for series in leading if words.may_count(series.key)]
        candidates = [*moving, *filter(None, [kind.step]), *unnamed]
        _take_outer_counter(kind, list(dict.fromkeys(candidates)))
    for series in leading:
        if series.role is Role.VALUE and (parts := _by_label(kind, series, account)):
            yield from parts
            return
    yield kind


def _name_positions(kind: LineKind) -> None:
    """`[2/10][40/500]` and `[2, 40]` are an epoch and a batch; one such number is a step."""
    counters = kind.counters
    epochs = [series for series in counters if series.role is Role.EPOCH]
    for second in epochs[1:]:  # `Round 3, epoch 2`
        second.role, second.key = Role.STEP, "batch"
    for index, series in enumerate(counters):
        if series.role is Role.POSITION:
            inner = next((s for s in counters[index + 1 :] if s.role is not Role.EPOCH), None)
            outer = inner is not None and (inner.role is Role.POSITION or inner.totals is not None)
            if outer and not epochs:
                series.role, series.key, epochs = Role.EPOCH, "epoch", [series]
            else:
                series.role, series.key = Role.STEP, "steps"


def _take_rising_number(
    kind: LineKind, dense: list[PrintedSeries], leading: list[PrintedSeries]
) -> None:
    """With no counter of a usual name, any whole number that rises is one."""
    numbers = (series for series in dense if series.role in (Role.VALUE, Role.UNNAMED))
    candidates = [series for series in numbers if series.whole and words.may_count(series.key)]
    for series in sorted(candidates, key=lambda s: -int((np.diff(s.values) > 0).sum())):
        # `Client 0` to `Client 9` in every epoch are labels.
        by_one = np.diff(series.values).max(initial=0) == 1 and series.values.max() <= LONGEST_LIST
        label = kind.epoch and by_one and _falls(series.values)
        if not (series.unit or label) and _sequences.counts(
            series.values, printed_first=series in leading[:1]
        ):
            series.role, kind.step = Role.STEP, series
            return


def _take_outer_counter(kind: LineKind, numbers: list[PrintedSeries]) -> None:
    """Whatever goes up by one where a step starts again is its epoch, as `iteration` may be."""
    for inner in (series for series in numbers if series.role is Role.STEP):
        for outer in numbers:
            if outer is not inner and _sequences.encloses(outer.values, inner.values):
                outer.role, outer.key, kind.epoch = Role.EPOCH, "epoch", outer
                kind.step = inner if kind.step is outer else kind.step
                return


def _by_label(kind: LineKind, label: PrintedSeries, account: Account) -> list[LineKind]:
    """Curves of their own for `Class 0` and `Class 1`, if such lines take turns."""
    distinct = len(np.unique(label.values))
    changes = np.diff(label.values) != 0
    for counter in filter(None, (kind.step, kind.epoch)):
        changes &= np.diff(counter.values) == 0
    takes_turns = 3 * changes.sum() >= len(label.at) >= 2 * distinct
    if not (1 < distinct <= LONGEST_LIST and takes_turns and any(s.measures for s in kind.values)):
        return []
    account.note(label, Use.SETTING)
    parts = []
    for value, lines in grouped(label.values):
        part = kind.only(lines)
        part.series = [
            replace(series, key=f"{series.key}/{label.key} {value:g}")
            if series.role is Role.VALUE
            else series
            for series in part.series
            if series.key != label.key
        ]
        parts.append(part)
    return parts


def _is_length(series: PrintedSeries, epoch: PrintedSeries | None) -> bool:
    """With one line an episode, a `step` that goes up and down is how long each one lasted."""
    falls = _falls(series.values)
    if epoch is not None and not _repeats(epoch.values):
        return bool(((np.diff(series.values) < 0) & (np.diff(epoch.values) > 0)).any())
    changes = len(series.at) - 1
    falls_often = changes > 3 and 2 * falls >= changes
    return falls_often and series.totals is None and len(np.unique(series.values)) > 3


def _falls(values: Floats) -> int:
    return int((values[1:] < values[:-1]).sum())


def _repeats(values: Floats) -> bool:
    return 10 * int((values[1:] == values[:-1]).sum()) > len(values)
