"""Reads one job into runs. This is the unit of work that an executor gets."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import zip_longest
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError, NotALogError, describe
from logbridge._files.detect import nothing_to_import
from logbridge._files.jobs import Job, LogInput
from logbridge._files.near_misses import NAME_IT, unread_capture
from logbridge._model import Run
from logbridge._options import (
    LogOptions,
    carried,
    flags_affecting_points,
    hand_to,
    options_for,
)
from logbridge._parsing.text.account import Account
from logbridge._plan.engine import Engine
from logbridge._plugins import Registry, WorkerRegistry
from logbridge._reader import Reader, holds_logs, is_tracker
from logbridge._records.checkpoint_steps import in_logged_order, with_checkpoint_steps
from logbridge._records.collect import Collector
from logbridge._records.settings import given_settings
from logbridge._records.slices import batches_of
from logbridge._report import SourceReport, plural
from logbridge._run_names import stem
from logbridge._runs import doubts
from logbridge._runs.account import (
    complete_account,
    numbers_by_key,
    tallies_by_key,
    tallies_left_out,
    with_fates,
)
from logbridge._runs.attachments import assign_attachments
from logbridge._runs.draft import Draft, FileRead, ParsedLog
from logbridge._runs.framework import note_framework
from logbridge._runs.from_run import draft_from_run
from logbridge._runs.head_and_tail import read_head_and_tail
from logbridge._runs.inner_logs import inner_logs, read_inner_logs
from logbridge._runs.missing import count_missing
from logbridge._runs.no_log import (
    may_be_a_part,
    why_no_log,
    why_notebook_is_no_log,
    why_text_is_no_log,
)
from logbridge._runs.run_builder import RunBuilder
from logbridge._runs.setting_precedence import OutsideSettings, merge_settings
from logbridge._secrets import mask_text
from logbridge._source.log_file import LogFile
from logbridge._source.remarks import Remarks
from logbridge._source.source import Source, file_of
from logbridge._trainings.data_reader import DataReader
from logbridge._trainings.finish import finish_logs, name_runs
from logbridge._trainings.fixes import try_fixes
from logbridge._trainings.grouping import unite
from logbridge._trainings.joining import join_logs
from logbridge._trainings.sketches import Sketch, sketch_of
from logbridge._trainings.traces import traces_of


@dataclass(frozen=True)
class Loader:
    plugins: WorkerRegistry
    explain: bool = False
    """Keep the account of every number, which only `inspect --explain` prints."""
    locates: bool = False
    """For a review: keep where each number stands, and what became of it."""
    reads_surroundings: bool = True
    """Also take settings and a status from a log's path, and from the text around its rows."""
    in_any_order: bool = False
    """A step that goes back is no restart, as when checkpoints are evaluated for `--into`."""
    executor: Executor | None = None
    """In the caller: it takes the slices of a large log."""

    def load(
        self,
        job: Job,
        registry: Registry | None = None,
        on_read: Callable[[int], None] | None = None,
        read: Sequence[ParsedLog | None] = (),
    ) -> list[ParsedLog]:
        """A worker gives no registry. `read` has those of the job's logs that are already read."""
        logs = [
            log or self._settled_log(log_input, registry, on_read)
            for log_input, log in zip_longest(job.inputs, read)
        ]
        for log, log_input in zip(logs, job.inputs, strict=True):
            name_runs(log, log_input)
        try:
            with np.errstate(all="ignore"):
                logs = join_logs(logs, job.inputs[0].options) if job.joined else unite(logs)
        except Exception as error:
            # They are half put together, and the other trainings can still be imported.
            cause = mask_text(describe(error, "putting its training's logs together"))
            for log in logs:
                log.drafts, log.crashed, log.is_part_of_others = [], True, False
                log.report.error = f"{cause}; --apart imports each alone"
        return finish_logs(logs, job)

    def survey(
        self,
        job: Job,
        registry: Registry | None = None,
        on_read: Callable[[int], None] | None = None,
    ) -> tuple[ParsedLog, list[Sketch]]:
        log = self._settled_log(job.inputs[0], registry, on_read)
        with np.errstate(all="ignore"):
            return log, [sketch_of(trace) for trace in traces_of([log])]

    def _settled_log(
        self, log_input: LogInput, registry: Registry | None, on_read: Callable[[int], None] | None
    ) -> ParsedLog:
        readers = registry or self.plugins()
        log = self._log(log_input, readers, on_read)
        if any(log.fixes.values()) and not log.near_miss:
            try_fixes(log, lambda other: self._log(other, readers, None))
        return log

    def _log(
        self, log_input: LogInput, registry: Registry, on_read: Callable[[int], None] | None
    ) -> ParsedLog:
        log = ParsedLog(log_input, SourceReport(path=log_input.shown, reader=log_input.reader))
        log.report.rules = list(log_input.options.sections)
        remarks = Remarks()
        try:
            reader = (
                registry.reader(log_input.reader)
                if log_input.places[0].data is None
                else DataReader()
            )
            log.console, log.generic, log.rewrites = reader.console, reader.generic, reader.rewrites
            log.has_cells = holds_logs(reader)
            with np.errstate(all="ignore"):  # Logs hold infinities, whose differences are NaN.
                self._read(log, reader, registry, remarks, on_read)
            if remarks.asks_to_rename:
                remarks.withdraw_answered(_keys_answered(log))
            log.report.doubts, log.report.alternatives = remarks.doubts, remarks.alternatives
            log.fixes = remarks.fixes
            log.report.plan = "; ".join(dict.fromkeys(remarks.plans))
            if log_input.options.strict and remarks.skipped_count:
                count = plural(remarks.skipped_count, "line")
                raise LogbridgeError(f"--strict: {count} skipped, first {remarks.skipped[0]}")
        except Exception as error:
            log.drafts = []
            log.no_log = isinstance(error, NotALogError)
            log.crashed = not isinstance(error, LogbridgeError | OSError)
            log.report.error = mask_text(describe(error, f'reader "{log_input.reader}"'))
            return log
        finally:
            log.account, log.numbers = remarks.account, remarks.numbers
            log.inner_texts = remarks.inner_texts
        more = remarks.skipped_count - len(remarks.skipped)
        skipped = [f"skipped {line}" for line in remarks.skipped]
        skipped += [f"skipped {plural(more, 'more line')}"] if more else []
        log.report.warnings = [mask_text(text) for text in (*skipped, *remarks.warnings)]
        for draft in log.drafts:
            draft.warnings = log.report.warnings
        log.report.skipped_lines = remarks.skipped_count
        count_missing(
            log.drafts[0], remarks, log_input.options, is_migrated=_is_migrated(log_input, reader)
        )
        log.report.left_out = dict(+remarks.left_out)
        log.drafts[0].left_behind = remarks.all_left()
        return log

    def _read(
        self,
        log: ParsedLog,
        reader: Reader,
        registry: Registry,
        remarks: Remarks,
        on_read: Callable[[int], None] | None,
    ) -> None:
        log_input, options, place = log.input, log.input.options, log.input.places[0]
        sources = list(self._sources(log_input, reader, remarks, on_read))
        if reader.generic and not options.reader and place.data is None:
            log.report.guesses.append(
                f"the reader is {reader.name}: no named dialect matches; --reader overrides"
            )
        if isinstance(place.data, Run):
            log.drafts = [draft_from_run(place.data, options)]
            wanted = [each for each in place.data.attachments if each.kind in carried(options)]
            for each in place.data.attachments:
                remarks.leave_out(each.kind, each.kind not in carried(options))
            assign_attachments(wanted, log.drafts, options, remarks)
        elif (texts := inner_logs(reader, sources)) is None:
            log.drafts = self._drafts(log, registry, reader, sources, remarks)
        else:
            read = partial(self._drafts, log, registry)
            log.drafts = read_inner_logs(texts, sources[0], registry, options, read, self.locates)
        if not log.drafts:
            log.report.guesses = []
            error = nothing_to_import(sources[0], reader, remarks, options)
            if reader.console:
                log.near_miss = unread_capture(sources[0])
            elif remarks.skipped:
                log.near_miss = mask_text(remarks.skipped[0])
            raise error
        judge = why_text_is_no_log if reader.console else why_no_log
        judge = why_notebook_is_no_log if log.has_cells else judge
        if self._must_look_like_training(log_input, reader) and (
            why_no_training := judge(log.drafts)
        ):
            log.near_miss = why_no_training + NAME_IT
            if reader.console or not may_be_a_part(log.drafts):
                raise NotALogError(why_no_training)
        self._describe(log, reader, registry, sources, remarks)

    def _describe(
        self,
        log: ParsedLog,
        reader: Reader,
        registry: Registry,
        sources: list[Source],
        remarks: Remarks,
    ) -> None:
        """Give each run its settings, and what its mark will say of the log."""
        log_input, options, place = log.input, log.input.options, log.input.places[0]
        config = given_config(tuple(options.config), options.encoding, self.plugins.command)
        reads_surroundings = self.reads_surroundings and not (
            isinstance(place.data, Run) or _is_migrated(log_input, reader)
        )
        outside = OutsideSettings.of(
            place, reader, options, config, remarks.warn, reads_surroundings=reads_surroundings
        )
        read = tuple(
            FileRead(f.place, f.size, f.digest.hexdigest()[:32]) for f in map(file_of, sources)
        )
        flags = flags_affecting_points(options, reader.name)
        if adding := _adding_reader(registry, reader, options):
            flags |= flags_affecting_points(options, adding.name)
        for draft in log.drafts:
            merge_settings(draft, outside)
            is_running = log_input.growing and not draft.has_ending
            draft.run = replace(
                draft.run,
                source=place.origin + (f" [{log_input.part}]" if log_input.part else ""),
                status="running" if is_running else draft.run.status,
            )
            draft.fingerprints = [
                replace(fingerprint, files=read, source=draft.run.source)
                for fingerprint in draft.fingerprints
            ]
            draft.flags, draft.options = dict(flags), options
            if isinstance(place.data, Run):
                draft.options = replace(options, names="original")
            draft.report.files = [each.shown for each in log_input.places]
            draft.code_checksum, draft.has_doubts = registry.code_of(reader), bool(remarks.doubts)
            draft.plugin = registry.plugin_of(reader)

    def _drafts(
        self,
        log: ParsedLog,
        registry: Registry,
        reader: Reader,
        sources: list[Source],
        remarks: Remarks,
    ) -> list[Draft]:
        options = log.input.options
        account = Account(wanted=self.explain or self.locates)
        collector = Collector(reader, options, account, _adding_reader(registry, reader, options))
        keeps_all = _is_migrated(log.input, reader) and options.on_restart != "first"
        for source in sources:
            items = batches_of(reader, source, self.executor, self.plugins)
            collector.read(source, items, joined=len(sources) > 1)
        # A tracker's run is one without metrics too, such as the parent of a sweep.
        is_stored_run = bool(sources[0].part) or _is_migrated(log.input, reader)
        is_stored_run = is_stored_run and not (options.include or sources[0].growing)
        tables = collector.finish(even_empty=is_stored_run, keeps_steps=keeps_all)
        del collector
        log.modified = max(_modified(source) for source in sources)
        builder = RunBuilder(reader, options, remarks, log.modified, log.report.guesses)
        builder.name_parts, builder.in_any_order = log.input.name_parts, self.in_any_order
        builder.migrating, builder.keeps_all = sources[0].migrating, keeps_all
        # Rows of JSON on stdout may have a program's other output around them.
        if reader.console or _is_output(sources[0], remarks):
            builder.texts = sources
        builder.arrivals = file_of(sources[0]).place.arrivals if len(sources) == 1 else None
        if self._must_look_like_training(log.input, reader) and not reader.console:
            builder.file_to_judge = stem(sources[0].name)
            folder = "".join(log.input.places[0].segments[-2:-1])
            builder.lies_in_an_evaluation = words.names_evaluation(folder)
        by_key = self.explain and account.is_empty
        builder.place = place = file_of(sources[0]).place if self.locates else None
        numbers = [each for table in tables if place for each in numbers_by_key(table, place)]
        drafts: list[Draft] = []
        lines = max((int(table.lines[-1]) for table in tables), default=0)
        engine = Engine(reader, options, remarks, account, log.report.guesses, sources[0].named)
        while tables:
            table = in_logged_order(with_checkpoint_steps(tables.pop(0)))
            first, attachments = len(drafts), table.attachments
            remarks.account += tallies_by_key(table) if by_key else []
            if (is_stored_run or attachments) and not any(len(c.rows) for c in table.columns):
                drafts.append(builder.without_points(table))
            else:
                for reading in engine.readings(table):
                    drafts += builder.drafts(reading)
            assign_attachments(attachments, drafts[first:], options, remarks)
        for draft in drafts:
            note_framework(draft, reader, sources[0])
        if self.locates:
            remarks.numbers += with_fates([*numbers, *account.numbers()], builder.uses)
        remarks.account += account.tallies() if self.explain else []
        remarks.account += tallies_left_out(remarks) if by_key and not is_tracker(reader) else []
        complete_account(remarks.account, builder.uses)
        if drafts and not (options.include or options.exclude):
            metrics = [metric for draft in drafts for metric in draft.report.metrics]
            doubts.about_how_little_was_read(
                metrics, max(lines, sources[-1].line) * reader.console, remarks
            )
        if self.reads_surroundings and builder.texts:
            read_head_and_tail(drafts, sources)
        return drafts

    def _must_look_like_training(self, log_input: LogInput, reader: Reader) -> bool:
        """A file of no known dialect must, unless the user pointed at it or said how to read it."""
        options = log_input.options
        is_any = reader.generic or holds_logs(reader)
        return is_any and not (log_input.named or options.reader or options.step_key)

    def _sources(
        self,
        log_input: LogInput,
        reader: Reader,
        remarks: Remarks,
        on_read: Callable[[int], None] | None,
    ) -> Iterator[Source]:
        options = log_input.options
        for place in log_input.places:
            label = f"{place.name} " if len(log_input.places) > 1 else ""
            file = LogFile(place, options.encoding, remarks, label, on_read)
            source = Source(file, named=log_input.named)
            hand_to(reader.name, source, options)
            source.part, source.carry = log_input.part, carried(options)
            source.growing = log_input.growing and place is log_input.places[-1]
            source.migrating = log_input.migration is not None
            yield source


def _adding_reader(registry: Registry, reader: Reader, options: LogOptions) -> Reader | None:
    """The one whose rows the user wants added to what `reader` gives."""
    others = (each.plugin for each in registry.readers if reader.console and options.plugin_options)
    return next(
        (r for r in others if r is not reader and r.adding_option in options_for(r.name, options)),
        None,
    )


def _is_output(source: Source, remarks: Remarks) -> bool:
    """Whether a log of rows is also what its job printed."""
    is_by_line = source.line > 0 or file_of(source).place.is_stream
    return (bool(remarks.skipped_count) and is_by_line) or source.name.endswith(".out")


def _is_migrated(log_input: LogInput, reader: Reader) -> bool:
    """A migration takes a tracker's run as it is, and adds nothing from its path."""
    return log_input.migration is not None and is_tracker(reader)


@lru_cache(maxsize=64)
def given_config(files: tuple[str, ...], encoding: str, command: str) -> Mapping[str, Any]:
    """Each command reads the files afresh, and once."""
    return given_settings(files, encoding)


def _modified(source: Source) -> float:
    try:
        files = [s for s in source.children() if not s.is_folder] or [source]
        return max(file_of(file).place.modified() or time.time() for file in files)
    except OSError:
        return time.time()


def _keys_answered(log: ParsedLog) -> set[str]:
    """Those that are renamed or excluded. A `*` says nothing about any one metric."""
    rename = log.input.options.rename
    metrics = (each for draft in log.drafts for each in draft.report.metrics)
    renamed = {each.key for each in metrics if each.key in rename or each.name in rename.values()}
    return renamed | {*log.input.options.exclude}
