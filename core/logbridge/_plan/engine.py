"""Finds the plan for a table's records, and applies it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._options import LogOptions, scaled_steps
from logbridge._parsing.streams import Field, Stream
from logbridge._parsing.text.account import Account
from logbridge._plan import reporting
from logbridge._plan.choice import Trial, ranked_trials, report_choice
from logbridge._plan.clock import TimeColumn, find_time_column
from logbridge._plan.columns import Axis, Sorted, sort_columns
from logbridge._plan.evidence import KEPT
from logbridge._plan.labels import MOST_IN_TURN
from logbridge._plan.likeness import Likeness
from logbridge._plan.other_trainings import other_trainings
from logbridge._plan.placing import Placing, place
from logbridge._plan.records import records_of
from logbridge._plan.resets import Course
from logbridge._plan.run_keys import codes_on, stated_run_keys, value_at
from logbridge._plan.timeline import Timeline, check_epoch_length
from logbridge._reader import Facts, Reader
from logbridge._records.divide import divide
from logbridge._records.settings import as_setting
from logbridge._records.table import Column, Table
from logbridge._source.remarks import Remarks, Use

_MOST_KINDS_OF_TRAINING = 4
# Following every metric's steps at every reset would cost their product.
_MOST_METRICS = 64


@dataclass
class Reading:
    """A table to which a plan has been applied."""

    table: Table
    logged: Table
    """With its columns as they came."""
    axis: Axis
    course: Course
    clock: TimeColumn | None
    columns: Sorted


@dataclass
class Engine:
    reader: Reader
    options: LogOptions
    remarks: Remarks
    account: Account
    guesses: list[str]
    named: bool = False
    """The user named the log, so it need look less like a training."""

    def readings(self, table: Table) -> Iterator[Reading]:
        keys = stated_run_keys(table, self.options.run_key)
        least = Likeness.COUNTS if self.named else Likeness.NAMED
        least = Likeness.RECURS if self.options.reader or self.options.step_key else least
        guesses_keys = self.reader.generic and not self.options.run_key
        parts = _by_run_keys(table, keys)
        if len(parts) > 1:
            names = " and ".join(f'"{key.key}"' for key in keys)
            self.remarks.plans.append(f"{len(parts):,} runs, by {names}")
        for part in parts:
            own = _constants_as_settings(part) if guesses_keys else part
            readings = self._planned(own, least, guesses_keys)
            if first := next(readings, None):
                yield first
                yield from readings
            elif len(parts) > 1 and (lost := [s for s in part.printed if s.results]):
                cause = f'"{part.name}" gives no run: its results are too few to form a curve'
                self.remarks.doubt("unread", cause, part.lines[lost[0].at[0]])

    def _planned(
        self, table: Table, least: Likeness, guesses_keys: bool, depth: int = 1
    ) -> Iterator[Reading]:
        records = records_of(table, self.reader, self.options)
        trials = ranked_trials(records, least, by_run_keys=guesses_keys)
        if not trials or not (records.declared or table.reads_prints):
            reporting.report_columns(records, self.remarks)
            return
        best = trials[0]
        if best.plan.run_keys:
            report_choice(trials, self.remarks, is_whole=not table.is_part)
            for part in _by_run_keys(table, best.plan.run_keys):
                yield from self._planned(part, min(least, Likeness.RECURS), False, depth)
            return
        check_epoch_length(best.line)
        placing = place(best.line)
        elsewhere = other_trainings(best.line, placing) if depth < _MOST_KINDS_OF_TRAINING else None
        if elsewhere is not None:
            own, other = divide(table, elsewhere.astype(np.int64))
            options = replace(self.options, step_key=None)
            generic = replace(self, reader=_Prints(self.reader), options=options)
            others = list(generic._planned(other, Likeness.NAMED, False, depth + 1))
            if others:
                reporting.report_other_training(best.line, others[0].table, self.remarks)
                readings = [*self._planned(own, least, False, _MOST_KINDS_OF_TRAINING), *others]
                yield from sorted(readings, key=lambda each: each.table.lines[0])
                return
        report_choice(trials, self.remarks, is_whole=not table.is_part)
        yield self._applied(trials, placing)

    def _applied(self, trials: list[Trial], placing: Placing) -> Reading:
        line = trials[0].line
        records, plan, options = line.records, line.plan, self.options
        table, clock, rows = records.table, records.clock, line.rows
        axis, is_setting = reporting.axis_of(line, placing), records.is_setting
        axis.plan_is_close = any(trials[0].score - t.score <= KEPT.weight for t in trials[1:])
        logged = replace(table, columns=records.logged)
        if table.printed:
            # A table has none, and so starts faster.
            from logbridge._plan.curves import Prints
            from logbridge._plan.prints_to_columns import with_prints
            from logbridge._plan.unread import report_prints

            prints = Prints(line, placing, self.account).sort()
            report_prints(prints, trials, self.remarks)
            table, kept = with_prints(prints, self.remarks)
            _keep_rows(axis, kept)
            is_setting, rows, logged = is_setting[kept], kept.searchsorted(rows), table
            clock = find_time_column(table, table.columns, self.reader, options)
        if plan.joins and line.epochs is not None:
            axis.passes = Column("", rows, line.epochs.astype(float))
        uses: dict[str, Use | str] = dict.fromkeys(records.no_metrics, "no metric")
        clock_columns = [c for c in clock.columns if c is not table.times] if clock else []
        uses |= {column.key: Use.CLOCK for column in clock_columns}
        uses |= dict.fromkeys(self._counter_keys(line), Use.COUNTER)
        self.remarks.left_out += records.left_out
        columns = sort_columns(table, logged.columns, axis, is_setting, uses, self.remarks)
        if columns.metrics:
            reporting.report_axis(line, axis, self.guesses, self.remarks)
        is_scaled = plan.counter and plan.counter.is_scaled
        _scale(axis, replace(options, step_scale=1) if is_scaled else options)
        course = _course(line, rows, table, columns.metrics)
        return Reading(table, logged, axis, course, clock, columns)

    def _counter_keys(self, line: Timeline) -> list[str]:
        """A line may show the batch beside the step, for the eye and not for a chart."""
        counter = line.plan.counter
        if counter is None or not isinstance(counter.source, Column):
            return []
        table, kinds = line.records.table, ("step", "count")
        keys = [] if counter.source is table.steps else [counter.key]
        if self.reader.console and not line.plan.is_stated and counter.kind in kinds:
            keys += [column.key for column in table.columns if words.key_kind(column.key) in kinds]
        return keys


class _Prints(Reader):
    """Stands in for a dialect's reader, for a training in its log that is of another kind."""

    console = True
    time_keys = (words.LOG_CLOCK,)

    def __init__(self, reader: Reader) -> None:
        self.name = reader.name


def _course(line: Timeline, rows: Ints, table: Table, metrics: list[Column]) -> Course:
    """`rows` are the loop's. Its main metric's column may have fewer, or more from other lines."""
    key = line.plan.loop.main.key
    curves = [column for column in metrics if not column.summary]
    main = next((c for c in curves if c.spelling == key), Column(key, rows, line.values))
    others = {
        id(c.rows): (c.rows, words.names_evaluation(c.spelling))
        for c in curves
        if words.is_result(c.key)
    }
    others.pop(id(main.rows), None)
    longest = sorted(others.values(), key=lambda each: -len(each[0]))[:_MOST_METRICS]
    # The first episode's step may differ between trainings.
    epochs = line.epochs
    is_first = epochs == epochs[0] if epochs is not None and _sequences.rises(epochs) else []
    beginnings = {*rows[is_first].tolist(), *rows[list(line.plan.restarts)].tolist()}
    is_loss = words.is_loss(key)
    return Course(
        main.rows, main.values, is_loss, table.launches, table.resumes, longest, beginnings
    )


def _keep_rows(axis: Axis, kept: Ints) -> None:
    axis.steps, axis.stated = axis.steps[kept], axis.stated[kept]
    axis.first_row = int(kept.searchsorted(axis.first_row))
    axis.invalid = [(int(kept.searchsorted(row)), text) for row, text in axis.invalid]


def _scale(axis: Axis, options: LogOptions) -> None:
    scale, offset = options.step_scale, options.step_offset
    if scale != 1 or offset:
        axis.steps = scaled_steps(axis.steps, options)
        axis.origin += f" times {scale:g}" if scale != 1 else ""
        axis.origin += f" {offset:+}" if offset else ""


def _by_run_keys(table: Table, keys: list[Field] | tuple[Field, ...]) -> list[Table]:
    if not keys:
        return [table]
    rows = np.arange(table.size)
    # `lr 0.1` and then `fold 1` head the same rows, so a heading goes with what follows it.
    heads, keyless = np.zeros(table.size, bool), []
    for stream in sorted(table.printed, key=lambda stream: bool(stream.results)):
        has_a_key = any(stream.at[0] in key.at for key in keys)
        heads[stream.at] = has_a_key and not stream.results
        keyless += [] if has_a_key else [stream]
    if heads.any() and len(below := np.flatnonzero(~heads)):
        rows = below[below.searchsorted(rows).clip(max=len(below) - 1)]
    _, firsts, codes = np.unique(codes_on(keys, rows), return_index=True, return_inverse=True)
    order, names = np.argsort(firsts), {key.key for key in keys}
    printed = [
        replace(s, fields=[f for f in s.fields if f.key not in names]) if s.declared else s
        for s in table.printed
    ]
    columns = [column for column in table.columns if column.key not in names]
    table = replace(table, columns=columns, printed=printed)
    parts = _with_shared_lines(table, np.argsort(order)[codes], keyless)
    for part, row in zip(parts, rows[firsts[order]].tolist(), strict=True):
        own = {key.key: value_at(key, row) for key in keys}
        part.name = "/".join(map(str, [*filter(None, [table.name]), *own.values()]))
        settings = {
            key: value for key, value in own.items() if words.plain(key) not in words.RUN_WORDS
        }
        part.facts.append((0, Facts(config=settings)))
    return parts


def _with_shared_lines(table: Table, codes: Ints, keyless: list[Stream]) -> list[Table]:
    """Where a few runs take turns, each gets `Round 3`, and a score that follows them all."""
    headings = [s.at for s in keyless if s.counts and not s.values]
    scores = [s.at for s in keyless if s.results and not np.ptp(codes[s.at])]
    if not (headings or scores) or codes.max() >= MOST_IN_TURN or (np.diff(codes) >= 0).all():
        return divide(table, codes)
    is_shared = table.mask(np.concatenate(headings + scores))
    of_others = ((codes != code) & ~is_shared for code in range(codes.max() + 1))
    return [divide(table, each.astype(np.int64))[0] for each in of_others]


def _constants_as_settings(table: Table) -> Table:
    """A seed or a fold that never changes is a setting, and no curve."""
    constant = [
        column
        for column in table.columns
        if len(column.rows) > 1 and words.names_a_run(column.key) and not np.ptp(column.values)
    ]
    if not constant:
        return table
    config = {column.key: as_setting(float(column.values[0])) for column in constant}
    columns = [column for column in table.columns if column not in constant]
    return replace(table, columns=columns, facts=[(0, Facts(config=config)), *table.facts])
