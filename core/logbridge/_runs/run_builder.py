"""Applies the rules to a table, in their order, and gives its runs. Start at `drafts`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from logbridge import _vocabulary as words
from logbridge._files.jobs import NameParts
from logbridge._model import Floats, Ints, Series
from logbridge._options import LogOptions, start_moment
from logbridge._plan.clock import TimeColumn
from logbridge._plan.engine import Reading
from logbridge._plan.resets import Reset, find_resets
from logbridge._reader import Reader
from logbridge._records.settings import flat_settings
from logbridge._records.table import Column, Table, find_column, latest_index
from logbridge._records.text_columns import label_codes
from logbridge._report import RunReport, plural
from logbridge._runs import doubts
from logbridge._runs.draft import Draft, Epochs, Fingerprint
from logbridge._runs.is_training import TrainingSigns
from logbridge._runs.launch_settings import launches_with_other_settings
from logbridge._runs.metric_names import is_wanted, name_after_file, name_metrics
from logbridge._runs.repeated_steps import Picker
from logbridge._runs.report_text import describe_clock, describe_metrics, describe_restarts
from logbridge._runs.restart_policy import apply_policy
from logbridge._runs.run_metadata import RunMetadata
from logbridge._runs.times import Clock, anchor_of, make_clock, with_arrivals
from logbridge._source.place import Place
from logbridge._source.remarks import Remarks, Use
from logbridge._source.source import Source


@dataclass
class RunBuilder:
    """Builds the runs of one log, which may have several tables."""

    reader: Reader
    options: LogOptions
    remarks: Remarks
    modified: float
    """When the log was last written."""
    guesses: list[str] = field(default_factory=list)
    uses: dict[str, Use | str] = field(default_factory=dict)
    """By key, what its numbers became, or why they were not read."""
    name_parts: NameParts = field(default_factory=NameParts)
    file_to_judge: str | None = None
    """The file's name, if it was found in a folder and must look like a training."""
    lies_in_an_evaluation: bool = False
    """Its folder is called `eval` or the like."""
    arrivals: Callable[[Ints], Floats] | None = None
    """For a followed pipe, when its lines arrived."""
    texts: Sequence[Source] = ()
    """The log's files, if they are text in which a launch may print its settings."""
    place: Place | None = None
    """The log's first file, if points are to have their origins."""
    in_any_order: bool = False
    migrating: bool = False
    keeps_all: bool = False
    """No point gives way to another at its step, nor to a resume unless the user asks for that."""

    def drafts(self, reading: Reading) -> Iterator[Draft]:
        table, axis, metrics = reading.table, reading.axis, reading.columns.metrics
        self.uses |= reading.columns.uses
        if not metrics:
            return
        steps, resets = axis.steps, self._resets(reading)
        points = np.zeros(table.size, np.int64)
        for column in metrics if resets else ():
            points[column.rows] += 1
        starts, keep = apply_policy(steps, points, resets, self.options.on_restart)
        abandoned = None
        if self.keeps_all and self.options.on_restart == "auto" and not keep.all():
            abandoned, keep = ~keep, np.ones_like(keep)
            resets = [replace(reset, is_kept=True) for reset in resets]
        clock = self._clock(reading, resets)
        signs = self.file_to_judge and TrainingSigns(
            reading.logged, metrics, axis, self.file_to_judge, self.lies_in_an_evaluation
        )
        name_after_file(metrics, self.name_parts)
        is_a_part = bool(self.name_parts.family)
        names = name_metrics(
            metrics, self.reader, self.options, self.remarks.warn, is_a_part=is_a_part
        )
        epoch = next((column for column in metrics if words.key_kind(column.key) == "epoch"), None)
        labels = (
            label_codes(table.columns, table.size) if any(c.texts for c in table.columns) else None
        )
        self._remark_on(reading.clock, clock)
        doubts.about_resets(table, resets, self.options, self.remarks)
        if self.reader.generic:
            doubts.about_lists(table, self.remarks)

        anchor = anchor_of(clock, self.modified, start_moment(self.options))
        notes = describe_restarts(table, resets, starts, self.options.on_restart)
        facts = RunMetadata(
            table,
            reading.columns.settings,
            clock,
            self.reader,
            self.options,
            keeps_span=self.migrating,
        )
        origins = table.origins(self.place) if self.place else None
        spans = pairwise([*starts, table.size])
        for span, its_names, its_notes in zip(spans, _by_part(names, starts), notes, strict=True):
            report = RunReport(
                name="",
                steps_from=axis.origin,
                times_from=describe_clock(clock, self.options),
                notes=its_notes,
            )
            keep_first = self.options.on_restart == "first"
            picker = Picker(steps, clock.times, keep, span, keep_first, labels, self.keeps_all)
            named = self._series(table, its_names, picker, report, origins)
            if not named:
                continue
            rows = {name: rows for name, (_, rows, _) in named.items()}
            run = replace(
                facts.next_run(span, last_row=max(int(each.max()) for each in rows.values())),
                metrics={
                    name: series
                    for name, (series, _, is_summary) in named.items()
                    if not is_summary
                },
                summary={
                    name: series for name, (series, _, is_summary) in named.items() if is_summary
                },
            )
            describe_metrics(report, run, {name: table.lines[r[0]] for name, r in rows.items()})
            fingerprint = Fingerprint(table.hashes, table.open_rows)
            has_clock = bool(clock.origin)
            draft = Draft(
                run, anchor, has_clock, rows, table.size, report, [fingerprint], table.name
            )
            draft.lines = _first_and_last_line(table, its_names, span)
            draft.numbered, draft.abandoned_rows = not axis.key, abandoned
            if report.dropped or report.superseded:
                draft.set_aside = [{name: picker.left_out(c) for c, name in its_names.items()}]
            report.steps_inferred = axis.inferred
            draft.by_epoch, draft.plan = axis.by_epoch, axis.plan
            draft.plan_is_close = axis.plan_is_close
            if axis.by_epoch and axis.key != "step":
                counted = np.unique(steps[slice(*span)][keep[slice(*span)]])
                draft.epochs = Epochs(
                    counted, (counted - self.options.step_offset) / self.options.step_scale
                )
            elif epoch and len((pick := picker.pick(epoch)).rows):
                draft.epochs = Epochs(pick.steps, epoch.values[pick.at])
            elif axis.passes:
                draft.epochs = _passes_as_epochs(axis.passes, picker)
            draft.why_no_training = signs.why_no_training(span) if signs else ""
            yield draft

    def _resets(self, reading: Reading) -> list[Reset]:
        if not len(reading.course.rows) or (
            self.in_any_order and self.options.on_restart == "auto"
        ):
            return []
        find = partial(find_resets, reading.course, reading.axis.steps, migrating=self.migrating)
        found, settings = find({}), reading.columns.settings
        other_settings = launches_with_other_settings(found, reading.table, settings, self.texts)
        return find(other_settings) if other_settings else found

    def _clock(self, reading: Reading, resets: list[Reset]) -> Clock:
        key, table = self.reader.step_time_key, reading.table
        step_time = find_column(reading.columns.metrics, key) if key else None
        clock = make_clock(
            table,
            reading.clock,
            step_time,
            reading.axis.steps,
            resets,
            by_block=self.reader.console,
        )
        if self.arrivals is None:
            return clock
        from_zero = self.options.start_time is not None
        return with_arrivals(clock, table, reading.clock, self.arrivals, from_zero=from_zero)

    def without_points(self, table: Table) -> Draft:
        start = table.fact("start")
        clock = Clock(
            np.full(table.size, start or 0.0), bool(start), "the run's start" if start else ""
        )
        settings = [(0, flat_settings(facts.config)) for _, facts in table.facts]
        facts = RunMetadata(table, settings, clock, self.reader, self.options)
        run = facts.next_run((0, table.size), last_row=0)
        anchor = None if start else start_moment(self.options) or self.modified
        report = RunReport(name="", notes=["it has no metrics; its settings and tags are kept"])
        return Draft(run, anchor, bool(start), {}, 0, report, [Fingerprint(table.hashes[:0])])

    def _remark_on(self, time_column: TimeColumn | None, clock: Clock) -> None:
        guesses, warnings = [], [*(time_column.warnings if time_column else ())]
        if time_column and time_column.guessed:
            guesses.append(
                f'the clock is "{time_column.columns[0].key}", going by its name and '
                "its values; --time-key overrides"
            )
        if clock.absolute and self.options.start_time is not None:
            warnings.append("--start-time is not used: the log has timestamps")
        self.guesses += [guess for guess in guesses if guess and guess not in self.guesses]
        for warning in filter(None, warnings):
            self.remarks.warn(warning)

    def _series(
        self,
        table: Table,
        names: dict[Column, str],
        picker: Picker,
        report: RunReport,
        origins: Ints | None,
    ) -> dict[str, tuple[Series, Ints, bool]]:
        """Each wanted metric, with its rows, and whether it is a summary value."""
        named = {}
        conflicting = []
        overwritten: dict[Column, tuple[Ints, Ints]] = {}
        for column, name in names.items():
            pick = picker.pick(column)
            report.dropped += pick.dropped
            report.superseded += pick.superseded
            is_epoch = words.key_kind(column.key) == "epoch"
            report.repeated += pick.superseded if is_epoch else picker.repeated(column)
            own_key = column.key if self.name_parts.split else column.spelling
            if not is_wanted((name, column.spelling, own_key), self.options):
                report.excluded += len(pick.rows)
            elif len(pick.rows):
                own = None if origins is None else origins[pick.rows]
                columns = pick.steps, column.values[pick.at], pick.times
                series = Series(*columns, key=column.spelling, _origins=own)
                named[name] = series, pick.rows, column.summary
                if picker.has_conflicts(column):
                    conflicting.append(name)
                overwritten[column] = picker.overwritten(column)
        if not self.options.step_key:
            doubts.about_superseded(table, overwritten, picker.steps, self.remarks)
        if conflicting:
            kept = "first" if self.options.on_restart == "first" else "last"
            self.remarks.warn(
                f"{plural(len(conflicting), 'metric')} ({', '.join(conflicting[:3])}) had "
                f"different values at one step, and the {kept} was kept. If those rows are "
                "batches, ranks or data sets, choose another --step-key, or `--step-key none` to "
                "number the rows"
            )
        return named


def _first_and_last_line(
    table: Table, metrics: Iterable[Column], span: tuple[int, int]
) -> tuple[int, int]:
    every = {id(column.rows): column.rows for column in metrics if not column.summary}.values()
    parts = [part for rows in every if len(part := rows[slice(*rows.searchsorted(span))])]
    # A setting that each launch prints again may have passed for a curve of a point or two.
    longest = max(map(len, parts), default=0)
    curves = [part for part in parts if len(part) > 2 or longest < 10]
    # So may a number in the message of an exception.
    first = min((part[0] for part in curves), default=0)
    last = max((part[-1] for part in curves if len(part) > 1 or longest == 1), default=0)
    return int(table.lines[first]), int(table.lines[last])


def _by_part(names: dict[Column, str], starts: list[int]) -> list[dict[Column, str]]:
    """For each run, the metrics that have a row in it."""
    parts: list[dict[Column, str]] = [{} for _ in starts]
    bounds = np.array(starts)
    for column, name in names.items():
        indices = np.unique(latest_index(bounds, column.rows)).tolist() if starts[1:] else [0]
        for index in indices:
            parts[index][column] = name
    return parts


def _passes_as_epochs(passes: Column, picker: Picker) -> Epochs | None:
    pick = picker.pick(passes)
    if not len(pick.rows):
        return None
    counts = passes.values[pick.at]
    return Epochs(pick.steps, counts - counts[0], are_stated=False)
