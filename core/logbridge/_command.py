"""What every command does first: load plugins, open destinations, find logs and read them."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from logbridge._delivery.command_context import CommandContext
from logbridge._delivery.destination import Destination
from logbridge._delivery.kept_plan import keeping, other_kept_plan
from logbridge._errors import LogbridgeError, NotALogError, UsageError, describe
from logbridge._files.discover import discover
from logbridge._files.in_memory import job_for, place_of
from logbridge._files.job_list import plan_jobs
from logbridge._files.jobs import Job, LogInput, MigrationTarget
from logbridge._files.memory import Memory
from logbridge._files.migration_jobs import plan_migration
from logbridge._files.stamps import Stamper
from logbridge._files.verdicts import Judge
from logbridge._files.walk import FoundLog, Walker
from logbridge._log import Log
from logbridge._model import Run
from logbridge._options import LogOptions, Options, given
from logbridge._plugins import WorkerRegistry, load_registry
from logbridge._reader import holds_logs, is_tracker
from logbridge._report import PassedOver, Report, SourceReport, listed
from logbridge._rules_file.apply import Rules
from logbridge._run_names import claim_from_content
from logbridge._runs.attachments import count_rows
from logbridge._runs.draft import Draft, ParsedLog
from logbridge._runs.screening import screen_attachments
from logbridge._secrets import mask_text
from logbridge._source.place import Place, check_password, remote_key, scheme_of
from logbridge._threads import in_threads
from logbridge._trainings.earlier_reads import note_if_no_logs, note_names, recall_no_logs
from logbridge._trainings.loader import Loader, given_config
from logbridge._trainings.sketch_cache import SketchCache
from logbridge._trainings.survey import Survey
from logbridge._trainings.workers import Progress, Reading
from logbridge._workers import is_automatic

if TYPE_CHECKING:
    from concurrent.futures import Executor

Paths = str | os.PathLike[str] | Log | Run | Iterable[str | os.PathLike[str] | Log | Run]
"""What names logs: a path, a glob or a URL, a `Log`, a `Run`, or several of these."""


class Command(ExitStack):
    """Leaving it removes its temporary files."""

    def __init__(
        self,
        paths: Paths,
        options: Options | None,
        to: str | Sequence[str] = (),
        project: str | None = None,
        *,
        explain: bool = False,
        in_any_order: bool = False,
        migrating: bool = False,
        executor: Executor | None = None,
        remembers: bool = False,
        unsaved: Mapping[str, str | None] = {},
    ) -> None:
        super().__init__()
        sources = listed_paths(paths)
        self.paths = [os.fspath(each) for each in sources if not isinstance(each, Log | Run)]
        self._in_memory = [place_of(each) for each in sources if isinstance(each, Log | Run)]
        to = [to] if isinstance(to, str) else to
        for text in (*self.paths, *to):
            check_password(text)
        self.rules = Rules(options or Options(), migrating=migrating, unsaved=unsaved)
        options = self.rules.of_the_command
        self.options = LogOptions(**given(options))
        self._normalizes = options.names not in (None, "original")
        if options.join and migrating:
            raise UsageError("migrate keeps runs as they are; --join goes with import")
        if options.join and self._in_memory:
            raise UsageError("join takes files; make one table of the data instead")
        if options.name and len(self.paths) > 1 and not options.join:
            raise UsageError("--name takes one log or folder; add --join if these are one run")
        self.registry = load_registry(options.plugins)
        self.registry.check(options)
        self.rules.use(self.registry)
        self._context = CommandContext(
            self._read_at,
            self._read_in_zone,
            mask_text(options.name or ""),
            frozenset(each.plugin.name for each in self.registry.outside_readers),
        )
        self._to, self._project, self._migrating = list(dict.fromkeys(to)), project, migrating
        self.destinations = self._unopened(project)
        self._in_own_project = self.destinations
        self.downloads = True
        """Whether what is to be carried may be fetched."""
        self.could_be_a_migration = False
        """Whether `migrate` might have been given these paths and options."""
        self.left_behind: list[Mapping[str, int | None]] = []
        self.report = Report(warnings=list(self.registry.failures))
        self.report.batch = self._context.batch if self._to else ""
        self.report.destinations = [destination.report for destination in self.destinations]
        plugins = WorkerRegistry(tuple(map(os.path.abspath, options.plugins)), os.urandom(8).hex())
        # A migration waits for its tracker, and does that in threads.
        self._executor = None if migrating and is_automatic(executor) else executor
        self.memory = Memory(self.paths if remembers else None)
        self.loader = Loader(plugins, explain, in_any_order=in_any_order)
        self._stamp_contexts: dict[int, str] = {}
        # A faulty --config must fail before any destination is opened.
        self._config(self.options)
        for destination in self.destinations:
            destination.open()
            destination.writers.executor = None if migrating else self._executor
        self.scratch = self.enter_context(tempfile.TemporaryDirectory(prefix="logbridge-"))
        self.survey = Survey(self.loader, self.registry, SketchCache(self.memory), self._executor)
        self.callback(self.memory.save)
        self.callback(self.survey.close)
        self._taken_names: set[str] = set()
        self._no_logs: list[SourceReport] = []

    def destinations_in(self, project: str | None) -> list[Destination]:
        if project == self._project:
            return self._in_own_project
        destinations = self._unopened(project)
        for destination in destinations:
            destination.open(is_sources_project=True)
        return destinations

    def switch_to_project(self, project: str | None, jobs: Sequence[Job]) -> None:
        """For `migrate`: open that project's destinations, in which all names are free again."""
        self.destinations = self.destinations_in(project)
        self._taken_names, self._context.names = set(), {i.name for job in jobs for i in job.inputs}

    def _unopened(self, project: str | None) -> list[Destination]:
        return [
            Destination.parse(text, project, self.registry, self.options, self._context, self.paths)
            for text in self._to
        ]

    def walker(self) -> Walker:
        paths = (path for each in self.destinations for path in each.sink.paths)
        outputs = {remote_key(p) if scheme_of(p) else os.path.realpath(p) for p in paths}
        judge = Judge(
            self.registry, self.loader.plugins, self.memory, self._stamp_context, self._executor
        )
        walker = Walker(
            self.registry, self.rules, self.scratch, outputs, self.warn, self.fail, judge
        )
        walker.migrating = self._migrating
        return walker

    def plan(self, progress: Progress | None = None) -> list[Job]:
        """Find the logs, and group and name them as jobs."""
        walker = self.walker()
        return self.jobs_for(self.find(walker), walker, progress)

    def find(self, walker: Walker, paths: Sequence[str | Place] | None = None) -> list[FoundLog]:
        self._taken_names, self._no_logs = set(), []
        found = discover(self.paths if paths is None else paths, walker)
        if self.options.join:
            found = self._joinable(found, walker)
        if walker.cache is None:
            for title in self.rules.unused(walker.roots):
                self.warn(f"{title} matches nothing; paths are from that file, and * crosses no /")
        self.report.passed_over = dict(+walker.passed_over)
        self.report.passed_over_files = list(walker.near_misses)
        self._note_trackers(found)
        return found

    def jobs_for(
        self,
        found: list[FoundLog],
        walker: Walker,
        progress: Progress | None = None,
    ) -> list[Job]:
        stamp = self._stamper()
        self.survey.progress = _half(progress, 0)
        try:
            if self._migrating:
                jobs = plan_migration(found, self.options, self._project, stamp, self.survey)
            else:
                jobs = plan_jobs(found, self.options, stamp, self.survey)
        except LogbridgeError as error:
            walker.fail(found[0].place, error)
            return []
        if self.options.join and jobs:
            self._warn_of_empty_launches()
        for first in (job.inputs[0] for job in jobs if len(job.inputs) == 1):
            is_named_alone = len(first.places) == 1 and not walker.roots
            if is_named_alone and first.options.join and not self.options.join:
                self.warn(f"{first.shown} is read alone; its rule joins it if you name its folder")
        alone = len(self._in_memory) == 1 and not jobs
        migration = MigrationTarget(project=self._project) if self._migrating else None
        jobs += [
            job_for(p, self.rules.options_at(p), migration, alone=alone) for p in self._in_memory
        ]
        inputs = [log_input for job in jobs for log_input in job.inputs]
        self._context.names = {log_input.name for log_input in inputs}
        self._context.note_places(inputs if self.destinations else ())
        return jobs

    def warn(self, message: str) -> None:
        if len(self.report.warnings) < 100 and mask_text(message) not in self.report.warnings:
            self.report.warnings.append(mask_text(message))

    def fail(self, place: Place, error: Exception) -> None:
        cause = mask_text(describe(error))
        self.report.sources.append(SourceReport(path=place.shown, error=cause))
        if isinstance(error, NotALogError):
            self._no_logs.append(self.report.sources[-1])

    def logs(
        self,
        jobs: Sequence[Job],
        progress: Progress | None = None,
        *,
        even_without_runs: bool = False,
        as_stored: bool = False,
    ) -> Iterator[ParsedLog]:
        """Read the jobs in order, add each log to the report, and yield those that gave runs.

        `even_without_runs` also yields the logs that the user named and that gave none.
        With `as_stored`, a close call between plans goes as it did for the stored run.
        """
        progress = _half(progress, 1) if self.survey.has_read else progress
        for done, logs in enumerate(self._loaded(jobs, progress), 1):
            job, names = jobs[done - 1], list[str]()
            for log in self.with_kept_plan(job, logs) if as_stored else logs:
                self.screen(log)
                self._add_to_report(log)
                names += (draft.run.name for draft in log.drafts)
                if log.drafts or (even_without_runs and log.input.named):
                    yield log
            note_names(self.memory, job, names)
            if progress:
                progress(done, len(jobs))

    def _loaded(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[list[ParsedLog]]:
        threads = 1 if self._executor else min(map(self._threads_for, jobs), default=1)
        if threads > 1:
            yield from in_threads(self._fetched, jobs, threads)
            return
        known = [recall_no_logs(self.memory, job) for job in jobs]
        unknown = [job for job, logs in zip(jobs, known, strict=True) if not logs]
        reading = Reading(self.loader, self.registry, self._executor, progress)
        loaded = reading.load(unknown, self.survey.has, self.survey.take)
        for job, logs in zip(jobs, known, strict=True):
            if not logs:
                note_if_no_logs(self.memory, job, logs := next(loaded))
            yield logs

    @property
    def _may_download(self) -> bool:
        return self.downloads and not self.report.dry_run

    def _fetched(self, job: Job) -> list[ParsedLog]:
        """With its files too, unless several such runs would fill the temporary folder."""
        logs = self.loader.load(job, self.registry)
        for draft in (draft for log in logs for draft in log.drafts):
            if draft.is_small and self._may_download:
                # A failure comes again when the file is needed.
                with suppress(Exception):
                    for each in draft.run.attachments:
                        next(each.content.chunks(), None)
        return logs

    def _threads_for(self, job: Job) -> int:
        first = job.inputs[0]
        is_opened_by_reader = first.places[0].fs is None and scheme_of(first.places[0].path)
        if first.migration and first.part and is_opened_by_reader:
            return self.registry.reader(first.reader).threads
        return 1

    def with_kept_plan(self, job: Job, logs: list[ParsedLog]) -> list[ParsedLog]:
        plan = other_kept_plan(job, logs, self.destinations)
        return self.loader.load(keeping(job, plan), self.registry) if plan else logs

    def screen(self, log: ParsedLog) -> None:
        """Here and not on a worker, since it downloads what is to be carried."""
        try:
            for draft in (each for each in log.drafts if each.migrated):
                count_rows(draft, may_download=self._may_download)
            screen_attachments(log, may_download=self._may_download)
        except Exception as error:
            log.report.error, log.drafts = mask_text(describe(error)), []

    def _add_to_report(self, log: ParsedLog) -> None:
        if log.no_log and not log.input.named:
            self._pass_over("no logs", 1)
            if log.near_miss:
                near_miss = PassedOver(path=log.input.shown, reason=log.near_miss)
                self.report.passed_over_files.append(near_miss)
        else:
            self.report.sources.append(log.report)
        for draft in log.drafts:
            self._claim_name(draft, (draft.named_after or log.input).name)
        log.report.runs = [draft.report for draft in log.drafts]

    def _pass_over(self, reason: str, count: int) -> None:
        if count:
            self.report.passed_over[reason] = self.report.passed_over.get(reason, 0) + count

    def warn_of_former_logs(self) -> None:
        """An earlier release may have imported a file that is now passed over."""
        for file in self.report.passed_over_files:
            for destination in self.destinations:
                if names := destination.matcher.made_from(os.path.abspath(file.path)):
                    self.warn(
                        f"{file.path} is no longer taken for a log; {destination.sink.name} "
                        f"keeps {listed(names)} until you delete it"
                    )

    def _claim_name(self, draft: Draft, planned: str) -> None:
        """Names that come from a log's content may collide with any other."""
        reserved = self._context.names
        draft.report.name = claim_from_content(draft.run.name, planned, reserved, self._taken_names)
        draft.run = replace(draft.run, name=draft.report.name)

    def _note_trackers(self, found: Sequence[FoundLog]) -> None:
        is_import = self.options.join or self._normalizes
        self.could_be_a_migration = not is_import and any(is_tracker(log.reader) for log in found)
        self.left_behind = [log.left_behind for log in found if log.left_behind]

    def _config(self, options: LogOptions) -> Mapping[str, Any]:
        return given_config(tuple(options.config), options.encoding, self.loader.plugins.command)

    def _stamper(self) -> Stamper:
        return Stamper(self._stamp_context)

    def _stamp_context(self, options: LogOptions) -> str:
        """What a stamp covers besides a log's files: its options, and the readers' code."""
        if id(options) not in self._stamp_contexts:
            readers = self.registry.readers
            code = sorted({self.registry.code_of(entry.plugin) for entry in readers})
            unused = ("skip", "only_certain", "rules", "no_rules")
            chosen = [getattr(options, key) for key in vars(Options()) if key not in unused]
            self._stamp_contexts[id(options)] = ascii((chosen, self._config(options), code))
        return self._stamp_contexts[id(options)]

    def _read_at(self, path: str, reader: str) -> list[Draft] | None:
        place = Place(path, path, None, os.path.isdir(path))
        try:
            log_input = LogInput((place,), reader, named=True, options=self.rules.options_at(place))
        except LogbridgeError:
            return None
        logs = self.loader.load(Job((log_input,)), self.registry)
        if any(log.report.error and not log.no_log for log in logs):
            return None
        return [draft for log in logs for draft in log.drafts]

    def _read_in_zone(self, job: Job, zone: tzinfo) -> list[Draft]:
        inputs = (replace(i, options=replace(i.options, kept_zone=zone)) for i in job.inputs)
        logs = self.loader.load(replace(job, inputs=tuple(inputs)), self.registry)
        return [draft for log in logs for draft in log.drafts]

    def _joinable(self, found: list[FoundLog], walker: Walker) -> list[FoundLog]:
        """Leaves out the notebooks and the near misses that lie in a folder beside the launches."""
        if not all(holds_logs(log.reader) for log in found):
            notebooks = [log for log in found if log.root and holds_logs(log.reader)]
            for log in notebooks:
                self.warn(f"{log.place.shown} is not joined: it is no plain log")
            found = [log for log in found if log not in notebooks]
        if walker.cache is not None:
            return found
        return [log for log in found if not self._is_a_near_miss(log, walker)]

    def _is_a_near_miss(self, found: FoundLog, walker: Walker) -> bool:
        """Joined files are read as one, so each is first judged alone."""
        if not found.root or found.named or not found.reader.generic or found.reader.console:
            return False
        log_input = LogInput((found.place,), found.reader.name, named=False, options=found.options)
        (log,) = self.loader.load(Job((log_input,)), self.registry)
        if log.near_miss:
            walker.passed_over["no logs"] += 1
            walker.near_misses.append(PassedOver(path=log_input.shown, reason=log.near_miss))
        return bool(log.near_miss)

    def _warn_of_empty_launches(self) -> None:
        """A launch that died before its first point does not fail the joined run."""
        for source in self._no_logs:
            self.report.sources.remove(source)
            self.warn(f"{source.path} is not joined: {source.error}")


def _half(progress: Progress | None, which: int) -> Progress | None:
    """Reading the logs is the first half of the work, and delivering their runs the second."""
    return progress and (lambda done, total: progress((which * total + done) / 2, total))


def listed_paths(paths: Paths) -> list[str | os.PathLike[str] | Log | Run]:
    # A table would pass for the list of its columns' names.
    is_one = isinstance(paths, str) or hasattr(paths, "columns")
    sources: list[Any] = list(paths) if isinstance(paths, Iterable) and not is_one else [paths]
    for each in sources:
        if not isinstance(each, str | os.PathLike | Log | Run):
            raise UsageError(
                f"a {type(each).__name__} is no path; wrap data in logbridge.Log(name, data)"
            )
    return sources
