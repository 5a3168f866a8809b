"""Finds the field that counts steps, and reads its values exactly."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._model import Floats, Ints
from logbridge._records.table import Column, latest_index

_OUT_OF = re.compile(r"\[?(\d{1,18}) ?(?:/|of) ?(\d+)\]?")


@dataclass(frozen=True, eq=False)
class StepCounter:
    """A column read as steps: its rows that hold a whole number, and those numbers."""

    column: Column
    rows: Ints
    steps: Ints
    fractions: int
    """How many of its values are no whole numbers."""

    def invalid(self) -> list[tuple[int, str]]:
        """The rows whose step is no whole number, with what they hold."""
        column = self.column
        if len(self.rows) == len(column.rows) + len(column.texts):
            return []
        numbers = np.flatnonzero(~np.isin(column.rows, self.rows)).tolist()
        texts = np.flatnonzero(~np.isin(column.text_rows, self.rows)).tolist()
        return sorted(
            [(int(column.rows[at]), repr(float(column.values[at]))) for at in numbers]
            + [(int(column.text_rows[at]), column.texts[at][:40]) for at in texts]
        )

    def only(self, wanted: NDArray[np.bool_]) -> StepCounter:
        if wanted.all():
            return self
        return replace(self, rows=self.rows[wanted], steps=self.steps[wanted])

    @property
    def is_epoch(self) -> bool:
        return words.plain(self.column.key) in words.EPOCH_WORDS

    @cached_property
    def moves(self) -> bool:
        return len(self.steps) > 0 and bool(self.steps.min() != self.steps.max())

    @property
    def fractional(self) -> bool:
        if self.is_epoch or not len(self.rows):
            return self.fractions > 0
        return self.fractions > 1 and 2 * self.fractions > len(self.rows)


def read_counter(column: Column, *, round_to: float = 1) -> StepCounter:
    """With `round_to`, which the user asks for, fractions are scaled and rounded to steps."""
    values: Floats = column.values if round_to == 1 else np.round(column.values * round_to)
    in_range = np.abs(values) < 2.0**63
    whole = in_range & (values == np.floor(values))
    fractions = int(in_range.sum() - whole.sum())
    steps = np.where(whole, values, 0).astype(np.int64)
    if round_to == 1:
        for row, step in column.exact.items():
            at = np.searchsorted(column.rows, row)
            whole[at] = -(2**63) <= step < 2**63
            steps[at] = step if whole[at] else 0
    rows = column.rows
    if not whole.all():
        rows, steps = rows[whole], steps[whole]
    stated = {}
    for row, text in zip(column.text_rows.tolist(), column.texts, strict=True):
        if match := _OUT_OF.fullmatch(text):
            stated[row] = round(int(match[1]) * round_to)
    if stated:
        rows = np.append(rows, list(stated))
        order = np.argsort(rows)
        rows, steps = rows[order], np.append(steps, list(stated.values()))[order]
    return StepCounter(column, rows, steps, fractions)


def find_column(columns: list[Column], key: str) -> Column | None:
    """The column of that key, in its own spelling or else in any letter case."""
    filled = [column for column in columns if len(column.rows) or column.texts]
    exact = (column for column in filled if column.key == key)
    loose = (column for column in filled if column.key.strip().lower() == key.strip().lower())
    return next(exact, None) or next(loose, None)


def require_column(columns: list[Column], key: str, flag: str) -> Column:
    column = find_column(columns, key)
    if column is None:
        keys = ", ".join(list(dict.fromkeys(column.key for column in columns))[:20])
        raise LogbridgeError(f'{flag}: the log has no field "{key}"; it has {keys}')
    return column


def epoch_counter(columns: list[Column]) -> StepCounter | None:
    """The epoch field, if it holds whole numbers."""
    found = (read_counter(column) for column in _ranked(columns, words.EPOCH_WORDS))
    return next((epoch for epoch in found if len(epoch.rows) and not epoch.fractional), None)


def stated_totals(column: Column) -> Column:
    """The 500 of each step that is written as `40/500`."""
    found = zip(column.text_rows.tolist(), map(_OUT_OF.fullmatch, column.texts), strict=True)
    totals = {row: float(match[2]) for row, match in found if match}
    return Column("total", np.array(list(totals), np.int64), np.array(list(totals.values())))


def guess_counter(
    columns: list[Column], main: Column | None
) -> tuple[StepCounter | None, StepCounter | None]:
    """The step counter and the epoch counter, for a log whose reader names none.

    In order of preference: a usual name such as `step` that moves, any whole number that rises, the
    epoch. The step counter is None if rows must be numbered.
    """
    epoch = epoch_counter(columns)
    epoch_of = {}
    for column in _ranked(columns, words.STEP_WORDS + words.LOOSE_STEP_WORDS):
        counter = read_counter(column)
        if len(counter.rows) and not counter.fractional and not _is_a_length(counter, epoch):
            its_epoch = epoch or _outer_counter(columns, counter, main)
            if words.plain(column.key) in words.STEP_WORDS or _rises_steadily(counter, its_epoch):
                epoch_of[counter] = its_epoch
    enclosing = [each.column for each in epoch_of.values() if each]
    moving = [counter for counter in epoch_of if counter.moves and counter.column not in enclosing]
    if moving:
        best = max(moving, key=lambda c: (len(c.rows), not starts_again_each_epoch(c, epoch_of[c])))
        # A step on a few checkpoint rows must not swallow a curve logged by epoch.
        is_rare = epoch and main and 2 * len(best.rows) < len(np.unique(epoch.steps))
        return (epoch, epoch) if is_rare else (best, epoch_of[best])
    if main and not _has_one_row_an_epoch(main, epoch):
        first = next(
            c
            for c in columns
            if (len(c.rows) and words.key_kind(c.key) not in ("epoch", "clock")) or c is main
        )
        for counter, on_main_rows in rising_numbers(columns, main):
            its_epoch = epoch or _outer_counter(columns, counter, main)
            counts = _sequences.counts(on_main_rows, printed_first=counter.column is first)
            if counts and _rises_steadily(counter, its_epoch):
                return counter, its_epoch
    if epoch and epoch.moves:
        return epoch, epoch
    if main is not None and len(np.unique(main.values)) > 1:
        return None, epoch
    return next(iter(epoch_of), epoch), epoch


def _has_one_row_an_epoch(main: Column, epoch: StepCounter | None) -> bool:
    return bool(epoch and epoch.moves and not _sequences.repeats(latest(epoch, main.rows)))


def rising_numbers(columns: list[Column], main: Column) -> list[tuple[StepCounter, Ints]]:
    """Whole numbers of no usual name that rise along the main metric's rows, steadiest first."""
    found = []
    for counter in _whole_numbers(column for column in columns if words.may_count(column.key)):
        on_main_rows = counter.steps[np.isin(counter.rows, main.rows)]
        if (
            len(columns) > 1
            and _sequences.rises(on_main_rows)
            and 2 * len(on_main_rows) > len(main.rows)
        ):
            found.append((counter, on_main_rows))
    return sorted(found, key=lambda each: -int((np.diff(each[1]) > 0).sum()))


def rising_in_disorder(columns: list[Column]) -> Iterator[StepCounter]:
    """Counters of a usual name that rise only on the whole, as when several workers write."""
    for counter in _whole_numbers(_ranked(columns, words.STEP_WORDS + words.LOOSE_STEP_WORDS)):
        if counter.moves and np.corrcoef(counter.rows, counter.steps)[0, 1] > 0.8:
            yield counter


def _whole_numbers(columns: Iterable[Column]) -> Iterator[StepCounter]:
    for column in columns:
        if len(column.rows) > 2 and float(column.values[0]).is_integer():
            counter = read_counter(column)
            if len(counter.rows) == len(column.rows) and counter.steps.min() >= 0:
                yield counter


def _outer_counter(
    columns: list[Column], inner: StepCounter, main: Column | None
) -> StepCounter | None:
    """For a counter that starts again and again, with no `epoch` field: what counts its rounds."""
    turns = np.flatnonzero(np.diff(inner.steps) < 0) + 1
    if not len(turns):
        return None
    others = (
        c for c in columns if words.may_count(c.key) or words.key_kind(c.key) in ("step", "count")
    )
    for counter in _whole_numbers(column for column in others if column is not inner.column):
        if _sequences.encloses(latest(counter, inner.rows), inner.steps):
            return counter
    # A batch count alone: each pass is an epoch if the loss goes on from the pass before.
    alike = np.ptp(inner.steps[turns - 1]) == 0 and turns[0] > 3
    if alike and main and words.is_loss(main.key) and words.key_kind(inner.column.key) == "count":
        afresh = _sequences.starts_afresh(
            main.values, np.searchsorted(main.rows, inner.rows[turns])
        )
        if 2 * afresh.sum() < len(turns):
            passes = np.searchsorted(turns, np.arange(len(inner.rows)), "right")
            return StepCounter(Column("epoch"), inner.rows, passes, 0)
    return None


def starts_again_each_epoch(counter: StepCounter, epoch: StepCounter | None) -> bool:
    if epoch is None or epoch.column is counter.column or not len(counter.rows):
        return False
    turns = np.flatnonzero(np.diff(latest(epoch, counter.rows)) > 0)
    before, after = counter.steps[turns], counter.steps[turns + 1]
    returned = (after < before) & (after <= counter.steps.min() / 2 + counter.steps.max() / 2)
    return bool(2 * returned.sum() > len(turns))


def latest(counter: StepCounter, rows: Ints) -> Ints:
    """The counter's value at or before each row; its first value for rows before that."""
    return counter.steps[latest_index(counter.rows, rows)]


def _is_a_length(counter: StepCounter, epoch: StepCounter | None) -> bool:
    """With one row an episode, a `step` that goes up and down is how long each one lasted."""
    if epoch is None or len(counter.rows) < 3:
        return False
    turns = np.diff(latest(epoch, counter.rows)) > 0
    falls = turns & (np.diff(counter.steps) < 0)
    return bool(turns.mean() >= 0.9 and 10 * falls.sum() > turns.sum())


def _rises_steadily(counter: StepCounter, epoch: StepCounter | None) -> bool:
    change = np.diff(counter.steps)
    if epoch and starts_again_each_epoch(counter, epoch):
        change = change[np.diff(latest(epoch, counter.rows)) == 0]
        if not len(change):
            return False
    else:
        # Going back to the start is a new training, and no sign of a size or a length.
        change = (
            change[counter.steps[1:] > counter.steps[0]]
            if _sequences.rises(counter.steps)
            else change
        )
    return counter.moves and bool(10 * (change < 0).sum() <= (change > 0).sum())


def _ranked(columns: list[Column], names: tuple[str, ...]) -> list[Column]:
    named = [column for column in columns if words.plain(column.key) in names]
    return sorted(named, key=lambda column: names.index(words.plain(column.key)))
