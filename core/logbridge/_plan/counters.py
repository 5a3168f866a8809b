"""Whole numbers that may count steps or epochs, and how one stream lends them to another."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints, Mask
from logbridge._parsing.streams import Field, Role, Stream
from logbridge._records.table import Column, latest_index

_OUT_OF = re.compile(r"\[?(\d{1,18}) ?(?:/|of) ?(\d+)\]?")


@dataclass(frozen=True, eq=False)
class Counter:
    key: str
    kind: str
    """What its key suggests: "step", "count" (such as `batch`), "epoch", or nothing."""
    rows: Ints
    counts: Ints
    totals: Floats | None = None
    source: Column | Field | None = None
    stream: Stream | None = None
    """The lines that print it. In a table it may stand on any row."""
    fractions: int = 0
    """How many of its source's values are no whole numbers."""
    is_scaled: bool = False
    """`--step-scale` has been applied, to make whole numbers of fractions."""
    lender: Counter | None = None
    """The counter on other rows, such as a heading, from which these rows took their counts."""

    @cached_property
    def moves(self) -> bool:
        return len(self.counts) > 0 and bool(self.counts.min() != self.counts.max())

    @property
    def is_fractional(self) -> bool:
        if self.kind == "epoch" or not len(self.rows):
            return self.fractions > 0
        return self.fractions > 1 and 2 * self.fractions > len(self.rows)

    def only(self, keep: Mask | Ints, rows: Ints | None = None) -> Counter:
        totals = None if self.totals is None else self.totals[keep]
        rows = self.rows[keep] if rows is None else rows
        return replace(self, rows=rows, counts=self.counts[keep], totals=totals)

    def on(self, rows: Ints) -> Counter:
        """Its counts on those of the rows that state one."""
        if not len(self.rows) or (len(rows) == len(self.rows) and (rows == self.rows).all()):
            return self
        at = latest_index(self.rows, rows)
        return self.only(at[self.rows[at] == rows])

    def latest(self, rows: Ints) -> Ints:
        """Its count at or before each row; its first for rows before that."""
        return self.counts if rows is self.rows else self.counts[latest_index(self.rows, rows)]


def column_counter(column: Column, *, round_to: float = 1) -> Counter:
    """With `round_to`, which the user asks for, fractions are scaled and rounded to steps."""
    values: Floats = column.values if round_to == 1 else np.round(column.values * round_to)
    in_range = np.abs(values) < 2.0**63
    whole = in_range & (values == np.floor(values))
    fractions = int(in_range.sum() - whole.sum())
    counts = np.where(whole, values, 0).astype(np.int64)
    for row, count in column.exact.items() if round_to == 1 else ():
        at = np.searchsorted(column.rows, row)
        whole[at] = -(2**63) <= count < 2**63
        counts[at] = count if whole[at] else 0
    rows, totals = column.rows, None
    if not whole.all():
        rows, counts = rows[whole], counts[whole]
    texts = zip(column.text_rows.tolist(), map(_OUT_OF.fullmatch, column.texts), strict=True)
    if stated := {row: match for row, match in texts if match}:
        order = np.argsort(both := np.append(rows, list(stated)))
        totals = np.append(np.zeros(len(rows)), [float(m[2]) for m in stated.values()])[order]
        counts = np.append(counts, [round(int(m[1]) * round_to) for m in stated.values()])[order]
        rows = both[order]
    kind = words.key_kind(column.key) if words.plain(column.key) in words.COUNTER_WORDS else ""
    return Counter(column.key, kind, rows, counts, totals, column, fractions=fractions)


def field_counter(field: Field, stream: Stream, *, round_to: float = 1) -> Counter:
    counter = column_counter(Column(field.key, field.at, field.values), round_to=round_to)
    kind = {Role.EPOCH: "epoch", Role.STEP: counter.kind or "count"}.get(field.role, "")
    totals = field.totals if len(counter.rows) == len(field.at) else None
    return replace(counter, kind=kind, totals=totals, source=field, stream=stream)


def lent(counter: Counter, stream: Stream) -> Counter:
    """Each row of the stream takes the count above it, or below it where that closes a block."""
    own = counter.on(stream.at)
    if len(own.rows) == len(stream.at):
        return own
    lender = None if 2 * len(own.rows) >= len(stream.at) else counter
    if len(own.rows) or not comes_before(stream, counter):
        at = np.searchsorted(counter.rows, stream.at, "right") - 1
        return replace(counter.only(at[at >= 0], stream.at[at >= 0]), lender=lender)
    at = np.searchsorted(counter.rows, stream.at)
    found = counter.only(at.clip(max=len(counter.rows) - 1), stream.at)
    found.counts[at == len(counter.rows)] += max(np.diff(counter.counts[-2:]).sum(), 0) or 1
    return replace(found, lender=lender)


def comes_before(stream: Stream, counter: Counter, *, by_epoch: bool = False) -> bool:
    """Whether the loop logs the stream first, and its count afterwards, as `end of epoch 3` does.

    `by_epoch` says that the stream comes only where an epoch ends.
    """
    gaps, counts = np.searchsorted(counter.rows, stream.at), counter.counts
    if gaps[0] > 0 or gaps[-1] == 0:
        return False
    sizes = np.bincount(gaps)
    ahead = counts[gaps[gaps < len(counts)]]
    # An evaluation at steps 0, N and 2N. The last may come at the last step, whatever that is.
    even = ahead[: max(3, len(ahead) - 1)]
    if len(even) > 2 and even[1] and (even == np.arange(len(even)) * even[1]).all():
        return not (by_epoch and stream.evaluates)
    if gaps[-1] == len(counts):
        # It also follows the last count: it first ran before training, or the log stops midway.
        sums_up = bool(counter.stream and counter.stream.values) or bool(stream.split)
        fills_a_first_epoch = counts[0] <= 1 < sizes[0] == sizes.max()
        is_result = bool(stream.results) or counter.stream is not None
        if stream.evaluates or (is_result and not (sums_up or fills_a_first_epoch)):
            return False
    blocks = 1 + np.count_nonzero(np.diff(counts))
    return bool(np.count_nonzero(sizes) >= blocks - 1) or (by_epoch and not stream.evaluates)


def starts_again_in(counter: Counter, epoch: Counter) -> bool:
    """Whether the counter goes back at most turns of the epoch."""
    if epoch.source is counter.source or not len(counter.rows):
        return False
    turns = np.flatnonzero(np.diff(epoch.latest(counter.rows)) > 0)
    before, after = counter.counts[turns], counter.counts[turns + 1]
    returned = (after < before) & (after <= counter.counts.min() / 2 + counter.counts.max() / 2)
    return bool(2 * returned.sum() > len(turns))


def is_a_length(counter: Counter, epoch: Counter | None) -> bool:
    """With one row an episode, a `step` that goes up and down is how long each one lasted."""
    if epoch is None or epoch.source is counter.source or len(counter.rows) < 3:
        return False
    turns = np.diff(epoch.latest(counter.rows)) > 0
    falls = turns & (np.diff(counter.counts) < 0)
    return bool(turns.mean() >= 0.9 and 10 * falls.sum() > turns.sum())


def counts_evenly(counter: Counter, stream: Stream) -> bool:
    """For a number of no usual name. A measurement may rise too, but unevenly."""
    distinct = counter.counts[np.append(True, np.diff(counter.counts) != 0)]
    if 3 * len(distinct) < 2 * len(counter.counts):
        return len(distinct) > 2 and bool((np.diff(distinct) == 1).mean() > 0.9)
    first = (counter.stream or stream).fields[0]
    return _sequences.counts(counter.counts, printed_first=first.key == counter.key)
