"""Reads one job into runs. This is the unit of work that an executor gets."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError, NotALogError, describe
from logbridge._finding.detect import unrecognised
from logbridge._finding.in_memory import DataReader
from logbridge._finding.jobs import Input, Job
from logbridge._finding.near_misses import NAME_IT
from logbridge._options import Options, OptionsWithRules, carried, options_for, shaping_flags
from logbridge._plugins import Registry, load_registry
from logbridge._reader import Reader, is_tracker
from logbridge._reading.collect import Collector
from logbridge._reading.settings import given_settings
from logbridge._report import SourceReport, plural
from logbridge._run import Run
from logbridge._run_names import group_of, names_within_log, stem
from logbridge._secrets import mask_text
from logbridge._shaping import doubts
from logbridge._shaping.account import settle_account, tallies_by_key
from logbridge._shaping.attachments import attach_logs, hand_out, number_attachments
from logbridge._shaping.checkpoint_steps import sort_checkpoints, with_checkpoint_steps
from logbridge._shaping.draft import Draft, ParsedLog
from logbridge._shaping.given_runs import draft_of
from logbridge._shaping.inner_logs import inner_logs, read_inner_logs
from logbridge._shaping.margins import read_margins
from logbridge._shaping.run_labels import by_run
from logbridge._shaping.settings import Around, settle_settings
from logbridge._shaping.several_files import join_launches, runs_of_a_folder
from logbridge._shaping.shape import Shaping
from logbridge._shaping.training import objection_to, objection_to_text
from logbridge._source.remarks import Remarks
from logbridge._source.source import Source


@dataclass(frozen=True)
class Loader:
    plugins: Sequence[str]
    command: str = ""
    """Tells commands apart, so that a long-lived worker loads each one's plugins afresh."""
    explain: bool = False
    """Keep the account of every number, which only `inspect --explain` prints."""
    gleans: bool = True
    """Take settings and an ending from around what the reader reads, as from a log's path."""
    in_any_order: bool = False
    """A step that goes back is no restart, as when checkpoints are evaluated for `--into`."""

    def in_worker(self, job: Job) -> list[ParsedLog]:
        return self.load(job, _worker_registry(tuple(self.plugins), self.command))

    def load(
        self, job: Job, registry: Registry, on_read: Callable[[int], None] | None = None
    ) -> list[ParsedLog]:
        logs = [self._log(each, registry, on_read) for each in job.inputs]
        logs = join_launches(logs, job.inputs[0].options) if job.joined else runs_of_a_folder(logs)
        for log in logs:
            if log.input.options.only_certain and log.drafts and log.report.doubts:
                codes = ", ".join(dict.fromkeys(doubt.code for doubt in log.report.doubts))
                log.drafts, log.report.error = (
                    [],
                    f"--only-certain: there is a doubt about it ({codes})",
                )
        drafts = [draft for log in logs for draft in log.drafts]
        names = [draft.run.name for draft in drafts]
        whole = not any(log.report.error and not log.no_log for log in logs)
        for position, draft in enumerate(drafts):
            draft.stamp, draft.siblings = job.stamp if whole else "", names
            draft.position = position
        for log in logs:
            for draft in log.drafts:
                draft.is_first_of_its_log = draft is log.drafts[0]
                draft.spellings = log.input.spellings
                draft.is_one_of_many = log.input.is_one_of_many
                _place(draft, log.input)
                _settle_attachments(draft, log)
                report, run = draft.report, draft.run
                usual_first = sorted(run.config, key=words.is_hyperparameter, reverse=True)
                report.config = {key: run.config[key] for key in usual_first}
                report.status = run.status
                report.group = run.group or None
        return logs

    def _log(
        self, given: Input, registry: Registry, on_read: Callable[[int], None] | None
    ) -> ParsedLog:
        log = ParsedLog(given, SourceReport(path=given.shown, reader=given.reader))
        log.report.rules = list(
            given.options.sections if isinstance(given.options, OptionsWithRules) else ()
        )
        remarks = Remarks()
        try:
            reader = registry.reader(given.reader) if given.places[0].data is None else DataReader()
            log.console, log.generic, log.rewrites = reader.console, reader.generic, reader.rewrites
            with np.errstate(all="ignore"):  # Logs hold infinities, whose differences are NaN.
                self._read(log, reader, registry, remarks, on_read)
            log.report.doubts = remarks.doubts
            if given.options.strict and remarks.skipped_count:
                count = plural(remarks.skipped_count, "line")
                raise LogbridgeError(f"--strict: {count} skipped, first {remarks.skipped[0]}")
        except Exception as error:
            log.drafts = []
            log.no_log, log.crashed = (
                isinstance(error, NotALogError),
                not isinstance(error, LogbridgeError | OSError),
            )
            log.report.error = mask_text(describe(error, f'reader "{given.reader}"'))
            return log
        finally:
            log.account = remarks.account
        more = remarks.skipped_count - len(remarks.skipped)
        skipped = [f"skipped {line}" for line in remarks.skipped]
        skipped += [f"skipped {plural(more, 'more line')}"] * bool(more)
        log.report.warnings = [mask_text(text) for text in (*skipped, *remarks.warnings)]
        for draft in log.drafts:
            draft.warnings = log.report.warnings
        log.report.skipped_lines = remarks.skipped_count
        log.report.left_out = dict(+remarks.left_out)
        log.drafts[0].left = remarks.all_left()
        return log

    def _read(
        self,
        log: ParsedLog,
        reader: Reader,
        registry: Registry,
        remarks: Remarks,
        on_read: Callable[[int], None] | None,
    ) -> None:
        given, options, place = log.input, log.input.options, log.input.places[0]
        sources = list(self._sources(given, reader, remarks, on_read))
        if reader.generic and not options.reader and place.data is None:
            log.report.guesses.append(
                f"the reader is {reader.name}: no named dialect matches; --reader overrides"
            )
        if isinstance(place.data, Run):
            log.drafts = [draft_of(place.data, options)]
            wanted = [each for each in place.data.attachments if each.kind in carried(options)]
            for each in place.data.attachments:
                remarks.leave_out(each.kind, each.kind not in carried(options))
            hand_out(wanted, log.drafts, options, remarks)
        elif (texts := inner_logs(reader, sources)) is None:
            log.drafts = self._drafts(log, reader, sources, remarks)
        else:
            log.drafts = read_inner_logs(
                texts, sources[0], registry, options, lambda *how: self._drafts(log, *how)
            )
        if not log.drafts:
            log.report.guesses = []
            error = _nothing_to_import(sources[0], reader, remarks, options)
            log.near_miss = (
                mask_text(remarks.skipped[0]) if remarks.skipped and not reader.console else ""
            )
            raise error
        judge = objection_to_text if reader.console else objection_to
        if self._is_judged(given, reader) and (objection := judge(log.drafts)):
            log.near_miss = objection + NAME_IT
            raise NotALogError(objection)

        config = given_config(tuple(options.config), options.encoding, self.command)
        gleans = self.gleans and not (isinstance(place.data, Run) or _is_copied(given, reader))
        around = Around.of(place, reader, options, config, remarks.warn, gleans=gleans)
        read = tuple((s._place, s._bytes_read, s._digest.hexdigest()[:32]) for s in sources)
        names = names_within_log(
            (given.name if options.name else draft.run.name or given.name, draft.own_name)
            for draft in log.drafts
        )
        for draft, name in zip(log.drafts, names, strict=True):
            settle_settings(draft, around)
            is_running = given.growing and not draft.has_ending
            draft.run = replace(
                draft.run,
                name=name,
                source=place.origin + f" [{given.part}]" * bool(given.part),
                status="running" if is_running else draft.run.status,
            )
            draft.histories = [
                replace(history, files=read, source=draft.run.source) for history in draft.histories
            ]
            draft.flags = shaping_flags(options, reader.name)
            draft.code, draft.doubted = registry.code_of(reader), bool(remarks.doubts)
            draft.plugin = registry.plugin_of(reader)

    def _drafts(
        self, log: ParsedLog, reader: Reader, sources: list[Source], remarks: Remarks
    ) -> list[Draft]:
        options = log.input.options
        collector = Collector(reader, options)
        for source in sources:
            collector.read(source, joined=len(sources) > 1)
        # A tracker's run is one without metrics too, such as the parent of a sweep.
        is_stored_run = bool(sources[0].part) or _is_copied(log.input, reader)
        is_stored_run = is_stored_run and not (options.include or sources[0].growing)
        tables = collector.finish(even_empty=is_stored_run)
        del collector
        log.modified = max(_modified(source) for source in sources)
        shaping = Shaping(reader, options, remarks, log.modified, log.report.guesses)
        shaping.kin, shaping.in_any_order = log.input.kin, self.in_any_order
        shaping.migrating = sources[0].migrating
        shaping.arrivals = sources[0]._place.arrivals if len(sources) == 1 else None
        if self._is_judged(log.input, reader) and not reader.console:
            name = stem(sources[0].name)
            # Beside `train_loss.csv`, the name of `val_loss.csv` speaks for it too.
            shaping.judged_file = (
                f"train_{words.without_split(name)}" if shaping.kin.split else name
            )
        by_key = self.explain and not remarks.account
        drafts: list[Draft] = []
        lines = max((int(table.lines[-1]) for table in tables), default=0)
        while tables:
            first, attachments = len(drafts), tables[0].attachments
            for table in by_run(with_checkpoint_steps(tables.pop(0)), guess=reader.generic):
                sort_checkpoints(table)
                drafts += shaping.drafts(table, even_empty=is_stored_run or bool(attachments))
                remarks.account += tallies_by_key(table) if by_key else []
            hand_out(attachments, drafts[first:], options, remarks)
        remarks.account += remarks.outside_rows
        settle_account(remarks.account, shaping.uses)
        if drafts and not (options.include or options.exclude):
            metrics = [metric for draft in drafts for metric in draft.report.metrics]
            doubts.about_yield(metrics, max(lines, sources[-1].line) * reader.console, remarks)
        # Rows of JSON on stdout may have a program's other output around them.
        if self.gleans and (reader.console or (remarks.skipped_count and sources[0]._by_lines)):
            read_margins(drafts, sources)
        return drafts

    def _is_judged(self, given: Input, reader: Reader) -> bool:
        options = given.options
        return reader.generic and not (given.named or options.reader or options.step_key)

    def _sources(
        self, given: Input, reader: Reader, remarks: Remarks, on_read: Callable[[int], None] | None
    ) -> Iterator[Source]:
        for place in given.places:
            source = Source(place, given.options.encoding, named=given.named)
            source.options, source.part = options_for(reader.name, given.options), given.part
            source.growing = given.growing and place is given.places[-1]
            source.carry, source.migrating = carried(given.options), given.lineage is not None
            source._remarks, source._on_read, source._reader = remarks, on_read, reader.name
            source._prefix = f"{place.name} " * (len(given.places) > 1)
            source._chosen, source._explained = bool(given.options.reader), self.explain
            yield source


def _is_copied(given: Input, reader: Reader) -> bool:
    """A migration takes a tracker's run as it is, and adds nothing from its path."""
    return given.lineage is not None and is_tracker(reader)


def _place(draft: Draft, given: Input) -> None:
    run, lineage = draft.run, given.lineage
    is_placed = lineage and (lineage.title or lineage.parent)
    run = replace(run, group=run.group or ("" if is_placed else group_of(run.name, given.group)))
    if lineage:
        # A run that was split keeps the suffix that tells its parts apart.
        title = lineage.title and lineage.title + run.name.removeprefix(given.name)
        run = replace(run, title=title, parent=lineage.parent, project=lineage.project or "")
        draft.migrated, draft.report.project = True, lineage.project
        draft.has_no_parent = lineage.has_no_parent
        draft.left["parents", lineage.orphaned] += bool(lineage.orphaned)
    draft.run = run


def _settle_attachments(draft: Draft, log: ParsedLog) -> None:
    draft.carried = carried(log.input.options)
    if log.input.growing:
        # Else all of a followed log would be sent again with each new line.
        draft.carried -= {"log"}
    if "log" in draft.carried:
        read = dict.fromkeys(place for history in draft.histories for place, _, _ in history.files)
        files = [place for place in read if not (place.is_folder or log.input.part or place.data)]
        attach_logs(draft, files)
        if not files:
            draft.report.notes.append("--carry log attaches nothing: the run is no file of its own")
    number_attachments(draft)


@lru_cache(maxsize=64)
def given_config(files: tuple[str, ...], encoding: str, command: str) -> Mapping[str, Any]:
    """Each command reads the files afresh, and once."""
    return given_settings(files, encoding)


@lru_cache(maxsize=1)
def _worker_registry(files: tuple[str, ...], command: str) -> Registry:
    return load_registry(files)


def _modified(source: Source) -> float:
    try:
        files = [s for s in source.children() if not s.is_folder] or [source]
        return max(file._place.modified() or time.time() for file in files)
    except OSError:
        return time.time()


def _nothing_to_import(
    source: Source, reader: Reader, remarks: Remarks, options: Options
) -> LogbridgeError:
    if options.include or options.exclude:
        return NotALogError("no metrics are left to import after --include and --exclude")
    causes = remarks.warnings + remarks.skipped
    if reader.generic and reader.console and not (causes or options.reader):
        return unrecognised(source)
    found = ", ".join(list(remarks.left_out)[:6])
    detail = causes[0] if causes else f"it holds only {found}" if found else "it has no rows"
    # A log of a known dialect that gives nothing but damage fails, even in a folder.
    kind = LogbridgeError if remarks.skipped_count and not reader.generic else NotALogError
    return kind(f"no metrics, so nothing to import (read as {reader.name}: {detail})")
