"""The functions behind the commands."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext, suppress
from typing import IO, TYPE_CHECKING

from logbridge._command import Command, Paths, listed_paths
from logbridge._delivery.importing import batches, deliver_all
from logbridge._delivery.into import add_into_run
from logbridge._delivery.unchanged import split_unchanged
from logbridge._delivery.verify import verify_at
from logbridge._errors import LogbridgeError, UsageError, describe
from logbridge._explain import add_explanation
from logbridge._log import Log
from logbridge._migration import Migration
from logbridge._model import Run
from logbridge._options import Options
from logbridge._removal import Inventory
from logbridge._report import Report, RunList, SourceReport
from logbridge._source.place import check_password
from logbridge._trainings.workers import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor
    from threading import Event


def read(paths: Paths, options: Options | None = None) -> list[Run]:
    """The runs in the logs, as a sink would get them.

    Raises `LogbridgeError` if a log fails. Warnings go to the `logbridge` logger.
    """
    import logging

    with Command(paths, options) as command:
        runs = [
            draft.with_unix_times(None)
            for log in command.logs(command.plan())
            for draft in log.drafts
        ]
    warn = logging.getLogger("logbridge").warning
    for warning in command.report.warnings:
        warn("%s", warning)
    for source in command.report.sources:
        doubts = (doubt.message for doubt in source.doubts)
        for warning in dict.fromkeys([*source.warnings, *doubts]):
            warn("%s: %s", source.path, warning)
        if source.error:
            raise LogbridgeError(f"{source.path}: {source.error}")
    return runs


def inspect(
    paths: Paths,
    options: Options | None = None,
    *,
    explain: bool = False,
    on_source: Callable[[SourceReport, list[Run]], None] | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Report:
    """Report what would be imported, and what would be left out.

    `explain` fills in the report's `account`, `quote` and `setting_origins`. `on_source` gets each
    log's report and runs as soon as it is read; the runs are not kept.
    """
    with Command(paths, options, explain=explain, executor=executor) as command:
        command.downloads = False
        jobs = command.plan(progress)
        for log in command.logs(jobs, progress, even_without_runs=explain):
            if explain:
                add_explanation(log)
            if on_source:
                on_source(log.report, [draft.with_unix_times(None) for draft in log.drafts])
    return command.report


def import_logs(
    paths: Paths,
    to: str | Sequence[str],
    options: Options | None = None,
    *,
    project: str | None = None,
    dry_run: bool = False,
    replace: bool | Collection[str] = False,
    into: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Report:
    """Import logs into trackers, each given as `SINK[=WHERE]`.

    Logs are read on the executor, if there is one, and written by this process. A failing source
    or sink goes to the report; only wrong usage raises. `into` names a run that exists, to which
    the logs' metrics are added. If `replace` names stored runs, no other run is written.
    """
    only = None
    if isinstance(replace, Collection):
        only, replace = {replace} if isinstance(replace, str) else set(replace), True
    if into is not None and replace:
        raise UsageError("--into never overwrites, so it does not go with --replace")
    if into is not None and options and options.names == "live":
        raise UsageError("--into takes no name that the run has; use --rename, not --names live")
    with Command(
        paths,
        options,
        _required(to),
        project,
        in_any_order=bool(into),
        executor=executor,
        remembers=into is None and not dry_run,
    ) as command:
        command.report.dry_run = dry_run
        jobs = command.plan(progress)
        if into is None and not replace:
            jobs, unchanged = split_unchanged(jobs, command.destinations, memory=command.memory)
            command.report.sources += unchanged
        logs = command.logs(jobs, progress, as_stored=into is None and not replace)
        if into is None:
            deliver_all(logs, command.destinations, overwrite=replace, dry_run=dry_run, only=only)
        else:
            add_into_run(logs, command.destinations, into, dry_run=dry_run)
        command.warn_of_former_logs()
        if not dry_run:
            for destination in command.destinations:
                destination.finish()
    return command.report


def follow(
    paths: Paths,
    to: str | Sequence[str],
    options: Options | None = None,
    *,
    project: str | None = None,
    replace: bool = False,
    stop: Event | None = None,
    on_message: Callable[[str], None] | None = None,
    on_problem: Callable[[str], None] | None = None,
    echo: IO[bytes] | None = None,
) -> Report:
    """Keep importing as the logs grow, and finish with a plain import.

    It finishes when `stop` is set or the last pipe ends. With no `stop`, Ctrl-C or SIGTERM finishes
    it, which works only in the main thread; a pipe is first read to its end, also after an error.
    `on_message` gets news and warnings as they come, and `on_problem`, if given, gets the errors
    and deletions among them. `echo` gets the text of the pipes.
    """
    from logbridge._following.follow import Follower
    from logbridge._following.pipe import Pipes
    from logbridge._following.signals import set_by_signals

    paths, on_message = listed_paths(paths), on_message or (lambda message: None)
    texts = [os.fspath(each) for each in paths if not isinstance(each, Log | Run)]
    if len(texts) < len(paths):
        raise UsageError("follow takes paths; import a Log or a Run again when it has grown")
    on_problem = on_problem or on_message
    with (
        set_by_signals() if stop is None else nullcontext(stop) as stopped,
        tempfile.TemporaryDirectory(prefix="logbridge-", ignore_cleanup_errors=True) as folder,
    ):
        pipes = Pipes(texts, folder, echo, on_problem)
        try:
            with Command(paths, options, _required(to), project) as command:
                if stop is None:
                    on_message("Following; Ctrl-C finishes.")
                follower = Follower(command, pipes, on_message, on_problem, overwrite=replace)
                return follower.run(stopped, by_signal=stop is None)
        except Exception as error:
            if stop is None and pipes.are_written_to:
                on_problem(
                    f"{describe(error)}. Nothing more is imported; the pipe is read to its end"
                )
                pipes.wait()
            raise
        finally:
            pipes.finish_echo()


def run_command(
    command: Sequence[str],
    to: str | Sequence[str],
    options: Options | None = None,
    *,
    project: str | None = None,
    on_message: Callable[[str], None] | None = None,
    on_problem: Callable[[str], None] | None = None,
) -> tuple[int, Report | None]:
    """Run a training, and import its output as it comes. Call this in the main thread.

    Returns the training's return code, as `subprocess` gives it, and the report, unless the import
    did not end. Only wrong usage raises, and then the training is not started.
    """
    to, options = [to] if isinstance(to, str) else list(to), options or Options()
    if isinstance(command, str) or not command:
        raise UsageError("give the command word by word, as in: run --to csv -- python train.py")
    if os.name != "posix":
        raise UsageError("run needs Linux or macOS; here, pipe the output to `import --follow -`")
    from logbridge._launching.launch import launch

    # No destination is opened yet, and a full disk is no wrong usage.
    with suppress(OSError), Command([], options) as checked:
        for text in _required(to):
            check_password(text)
            checked.registry.sink(text.partition("=")[0])
    on_message = on_message or (lambda message: None)
    words = list(map(os.fspath, command))
    return launch(words, to, options, project, on_message, on_problem or on_message)


def list_runs(
    to: str | Sequence[str], options: Options | None = None, *, project: str | None = None
) -> RunList:
    """The runs that logbridge made there. Of the options, only those for plugins matter."""
    with Command([], options, _required(to), project) as command:
        return Inventory(command.destinations, command.report.warnings).list_all()


def remove_runs(
    to: str | Sequence[str],
    names: str | Sequence[str] = (),
    options: Options | None = None,
    *,
    project: str | None = None,
    last: bool = False,
    batch: str | None = None,
    superseded: bool = False,
    force: bool = False,
    dry_run: bool = False,
    confirm: Callable[[RunList], bool] | None = None,
) -> RunList:
    """Remove runs that logbridge made, except those that others have added to.

    `confirm` gets the result of a dry run, and says whether to go ahead.
    """
    names = [names] if isinstance(names, str) else names
    if sum(map(bool, (names, last, batch, superseded))) != 1:
        raise UsageError("choose the runs in one way: by name, --last, --batch or --superseded")
    with Command([], options, _required(to), project) as command:
        inventory = Inventory(command.destinations, command.report.warnings)
        if names:
            inventory.keep_named(names)
        elif superseded:
            inventory.keep_superseded()
        else:
            inventory.keep_batch(batch)
        return inventory.remove(force=force, dry_run=dry_run, confirm=confirm)


def migrate(
    paths: Paths,
    to: str | Sequence[str],
    options: Options | None = None,
    *,
    project: str | None = None,
    dry_run: bool = False,
    replace: bool = False,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Report:
    """Copy a tracker's runs whole, verify each, and count it all in the report's `ledger`.

    It is `import_logs` with other defaults: original names, media and files, parents and groups,
    and each run in a project named like its own, unless `project` is given.
    """
    with Command(
        paths, options, _required(to), project, migrating=True, executor=executor
    ) as command:
        Migration(command, progress).run(overwrite=replace, dry_run=dry_run)
    return command.report


def verify(
    paths: Paths,
    to: str | Sequence[str],
    options: Options | None = None,
    *,
    project: str | None = None,
    into: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Report:
    """Read the trackers back, and compare points, settings, status and times with the logs.

    Media and files are compared by hash. What `migrate` made is compared with its defaults.
    """
    # They may be planned twice.
    paths = listed_paths(paths)
    with Command(
        paths, options, _required(to), project, in_any_order=bool(into), executor=executor
    ) as command:
        found = command.find(walker := command.walker())
        if into is None and command.could_be_a_migration:
            with Command(paths, options, to, project, migrating=True, executor=executor) as again:
                if (migration := Migration(again, progress)).was_run_before():
                    migration.verify()
                    return again.report
        jobs = command.jobs_for(found, walker, progress)
        logs = command.logs(jobs, progress, as_stored=into is None)
        if into is not None:
            add_into_run(logs, command.destinations, into, verifying=True)
            return command.report
        for batch in batches(logs):
            for destination in command.destinations:
                verify_at(destination, batch)
    return command.report


def _required(to: str | Sequence[str]) -> str | Sequence[str]:
    if not to:
        raise UsageError("name a destination with --to, such as --to tensorboard")
    return to
