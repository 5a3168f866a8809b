"""A log as the engine sees it: streams and counters, whichever syntax gave them."""

from __future__ import annotations

import zlib
from collections import Counter as Tally
from dataclasses import dataclass, field, replace
from functools import cached_property

from logbridge import _vocabulary as words
from logbridge._model import Ints, Mask
from logbridge._options import LogOptions
from logbridge._parsing.streams import Field, Role, Stream
from logbridge._plan.clock import TimeColumn, find_time_column
from logbridge._plan.counters import Counter, column_counter, field_counter
from logbridge._plan.held_back import with_their_epochs
from logbridge._plan.labels import by_label
from logbridge._reader import Reader
from logbridge._records import text_columns
from logbridge._records.other_ranks import drop_other_ranks
from logbridge._records.table import Column, Table

# Holding every number against every other would cost their product.
_MOST_UNNAMED_COUNTERS = 32


@dataclass(eq=False)
class Records:
    table: Table
    """With one rank's rows, and a column for each metric and split."""
    reader: Reader
    options: LogOptions
    clock: TimeColumn | None
    is_setting: Mask
    """The rows that call themselves settings."""
    left_out: Tally[str]
    no_metrics: list[str]
    """The keys that the reader, or their name, says are none."""
    logged: list[Column]
    """The columns as they came."""
    unsplit: list[Column]
    """The table's columns, before each split got its own."""
    _counters: dict[Stream, list[Counter]] = field(default_factory=dict)

    @cached_property
    def declared(self) -> list[Stream]:
        """The table's columns, grouped by the rows on which they stand."""
        groups: dict[tuple[int, int, int], list[Column]] = {}
        columns = [column for column in self.table.columns if len(column.rows)]
        measured = [c for c in columns if words.plain(c.key) not in _NO_MEASUREMENT]
        for column in measured or (columns if not self.printed else ()):
            rows = column.rows
            is_gapless = rows[-1] - rows[0] + 1 == len(rows)
            key = int(rows[0]), len(rows), 0 if is_gapless else zlib.crc32(rows.tobytes())
            groups.setdefault(key, []).append(column)
        return list(map(_stream_of, groups.values()))

    @cached_property
    def printed(self) -> list[Stream]:
        return with_their_epochs(by_label(self.table.printed, self.options.run_key))

    @cached_property
    def columns_that_count(self) -> list[Counter]:
        named = [c for c in self.table.columns if words.plain(c.key) in words.COUNTER_WORDS]
        named.sort(key=lambda column: words.counter_rank(column.key))
        others = [
            column
            for column in self.table.columns
            if len(column.rows) > 2 and not (column.values[:9] % 1).any()
            if words.may_count(column.key)
        ]
        found = map(column_counter, [*named, *others[:_MOST_UNNAMED_COUNTERS]])
        return [
            each
            for each in found
            if len(each.rows) and not each.is_fractional
            if each.kind or (not each.fractions and each.counts.min() >= 0)
        ]

    def counters_on(self, stream: Stream) -> list[Counter]:
        """Those that may stand on the stream's own rows."""
        if stream.statement is None:
            return self.columns_that_count
        if stream not in self._counters:
            others = [
                each
                for each in stream.fields
                if each.role in (Role.VALUE, Role.UNNAMED) and len(each.at) == len(stream.at)
                if not each.unit and each.whole
                if each.role is Role.UNNAMED or words.may_count(each.key)
            ]
            fields = [*stream.counts, *others[:_MOST_UNNAMED_COUNTERS]]
            found = (field_counter(each, stream) for each in fields)
            self._counters[stream] = [c for c in found if len(c.rows) and not c.is_fractional]
        return self._counters[stream]


_NO_MEASUREMENT = {*words.COUNTER_WORDS, words.plain(words.LOG_CLOCK)}


def records_of(table: Table, reader: Reader, options: LogOptions) -> Records:
    left_out, logged = Tally[str](), table.columns
    table = replace(table, columns=text_columns.widen(logged, table.size))
    table = drop_other_ranks(table, left_out)
    # Printed lines may yet turn out to hold the clock.
    clock = None if table.printed else find_time_column(table, table.columns, reader, options)
    step_keys = (options.step_key, *reader.step_keys)
    shared = [column for column in table.columns if column.key in step_keys]
    ignored = {key.lower() for key in reader.not_metrics} - {str(k).lower() for k in step_keys}
    is_setting = text_columns.settings_rows(table.columns, table.size)
    columns, no_metrics = [], []
    for column in table.columns:
        if clock and column in clock.columns and column not in shared:
            continue
        if column.key.strip().lower() in ignored or words.plain(column.key) in words.DECORATION:
            no_metrics.append(column.key)
            left_out[f"{column.key} (no metric)"] += len(column.rows) + column.others.total()
        else:
            columns.append(column.only(~is_setting) if is_setting.any() else column)
    table = replace(table, columns=text_columns.apply_split(columns, table.size, shared))
    keys = {column.key for column in table.columns}
    unsplit = [column for column in columns if column.key in keys]
    return Records(table, reader, options, clock, is_setting, left_out, no_metrics, logged, unsplit)


def _stream_of(columns: list[Column]) -> Stream:
    rows = columns[0].rows
    fields = [Field(column.spelling, Role.VALUE, rows, column.values) for column in columns]
    split = columns[0].split or (words.split_of(columns[0].key) or ("",))[0]
    stream = Stream(rows, fields, split=split, declared=True)
    # A table names its split in a field or at the front of a key, and `dev` is one too.
    held_out = [
        words.SPLITS.get(c.split.lower()) != "train"
        if c.split
        else (words.split_of(c.key) or ("train",))[0] != "train"
        for c in columns
    ]
    trains = any(
        words.is_result(c.key) for c, is_held in zip(columns, held_out, strict=True) if not is_held
    )
    stream.evaluates = any(held_out) and not trains
    return stream


def gaps_among(rows: Ints, at: Ints) -> Ints:
    """For each position, how many of the rows come at or before it."""
    return rows.searchsorted(at, "right")
