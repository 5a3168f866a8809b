"""The loop of `--follow`: poll the logs that have changed, and give absent trackers time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from logbridge._command import Command
from logbridge._delivery.destination import Destination
from logbridge._files.jobs import Job
from logbridge._following.change_detector import ChangeDetector
from logbridge._following.watch import Watch
from logbridge._report import Outcome, Report, SourceReport
from logbridge._runs.draft import Draft
from logbridge._source.place import Place

_PAUSE = 0.5
_GLANCE = 0.05
# Costly looks are made less often, but growth must still show within three seconds.
_LONGEST_PAUSE = 2.0
_SHARE_OF_A_CORE = 0.01
_LONGEST_WAIT = 30.0


class Piped(Protocol):
    """The paths to follow, of which some may be the growing copies of pipes."""

    @property
    def paths(self) -> Sequence[str | Place]: ...
    @property
    def have_ended(self) -> bool: ...
    @property
    def are_written_to(self) -> bool: ...
    @property
    def failure(self) -> str: ...


class Follower:
    def __init__(
        self,
        command: Command,
        pipes: Piped,
        tell: Callable[[str], None],
        alert: Callable[[str], None],
        *,
        overwrite: bool = False,
        complete: Callable[[list[Draft]], None] = lambda drafts: None,
    ) -> None:
        """`alert` gets errors and deletions, and `tell` all other news.

        `complete` adds to a log's runs what is known from elsewhere.
        """
        self._complete = complete
        self._command, self._pipes, self._overwrite = command, pipes, overwrite
        self._tell, self._alert = tell, alert
        self._is_over: Callable[[], bool] = lambda: False
        self._was_signalled = False
        self._told: set[str] = set()
        self._changes = ChangeDetector(command, pipes.paths)
        self._last_cost = 0.0
        self._watches: dict[object, Watch] = {}
        self._missing: dict[object, Watch] = {}
        self._watches_by_path: dict[str, list[Watch]] = {}
        self._retry: dict[int, tuple[float, float]] = {}
        """For each destination that failed, when to try it again and how long that wait was."""

    def run(self, stop: threading.Event, *, by_signal: bool) -> Report:
        """After a signal, a training still has a checkpoint to save, so its pipe is followed on."""
        pipes = self._pipes
        self._is_over = lambda: (
            pipes.have_ended or (stop.is_set() and not (by_signal and pipes.are_written_to))
        )
        while not self._is_over():
            next_turn = self.take_turn() + time.monotonic()
            while time.monotonic() < next_turn and not self._is_over():
                time.sleep(_GLANCE)
            # Now, since a scheduler's SIGKILL may come before the pipe ends.
            self._was_signalled = by_signal and stop.is_set()
        # One signal may have ended the training a moment before it got here.
        self._was_signalled = by_signal and stop.wait(_GLANCE if pipes.have_ended else 0)
        return self._finish()

    def take_turn(self) -> float:
        """Pass on what has changed. Return the seconds to wait before the next turn."""
        began = time.thread_time()
        changed = self._changes.changed_logs()
        if changed is None:
            self._take_in(self._plan())
        pause = self._pause_after(time.thread_time() - began)
        due = {id(w) for path in changed or () for w in self._watches_by_path.get(path, ())}
        ready = self._ready(force=False)
        ready_ids = set(map(id, ready))
        for watch in self._watches.values():
            has_news = changed is None or id(watch) in due or not ready_ids.isdisjoint(watch.behind)
            if self._was_signalled and watch.note_signal():
                has_news = True
            if has_news and not self._is_over():
                self._poll(watch, [each for each in ready if not each.report.error])
        self._drop_moved()
        self._note_failures(ready)
        return pause

    def _pause_after(self, cost: float) -> float:
        # One costly look, such as a search after a new checkpoint, is no reason to slow down.
        usual, self._last_cost = min(cost, self._last_cost), cost
        return max(min(usual / _SHARE_OF_A_CORE, _LONGEST_PAUSE - cost), _PAUSE)

    def _plan(self, *, afresh: bool = False) -> list[Job]:
        mirrored = (watch for watch in self._watches.values() if watch.is_mirrored)
        originals = [watch.job.inputs[0].places[0].path for watch in mirrored]
        return self._changes.plan(originals, afresh=afresh)

    def _take_in(self, jobs: list[Job]) -> None:
        command = self._command
        for job in jobs:
            key = self._key(job)
            if watch := self._watches.get(key):
                watch.update(job)
            else:
                self._watches[key] = Watch(command, job, self._overwrite, self._complete)
        self._drop_absorbed(jobs)
        for destination in command.destinations:
            destination.matcher.runs.forget()
        self._watches_by_path = {}
        for watch in self._watches.values():
            for place in (place for log_input in watch.job.inputs for place in log_input.places):
                self._watches_by_path.setdefault(place.path, []).append(watch)
        for source in command.report.sources:
            self._once(f"{source.path}: {source.error}; waiting for it")

    def _drop_absorbed(self, jobs: list[Job]) -> None:
        """A log that was followed alone may now be part of a training with a better log."""
        inputs = (log_input for job in jobs for log_input in job.inputs)
        planned = {
            (place.shown, log_input.part) for log_input in inputs for place in log_input.places
        }
        keys = set(map(self._key, jobs))
        self._missing = {key: watch for key, watch in self._watches.items() if key not in keys}
        for key, watch in self._missing.items():
            for destination in self._command.destinations:
                destination.matcher.release(id(watch))
            first = watch.job.inputs[0]
            if (first.places[0].shown, first.part) in planned:
                del self._watches[key]

    def _drop_moved(self) -> None:
        """A missing log is waited for, unless its run has gone on from another place."""
        for key, watch in self._missing.items():
            for destination in self._command.destinations:
                destination.matcher.release(id(watch))
                if watch.holds(destination) & destination.matcher.claimed:
                    self._watches.pop(key, None)

    def _key(self, job: Job) -> object:
        log_input = job.inputs[0]
        if self._command.options.join:
            return "joined"
        # A named log's name may lengthen when a namesake turns up.
        return (log_input.places[0].shown, log_input.part) if log_input.named else log_input.name

    def _poll(self, watch: Watch, ready: list[Destination]) -> None:
        try:
            read_whole = watch.poll(ready)
        except OSError as error:
            self._once(f"{watch.job.inputs[0].shown}: {error.strerror}; trying again")
            return
        while watch.news:
            self._tell(f"{watch.job.inputs[0].shown}: {watch.news.pop(0)}")
        for log in watch.logs if read_whole else ():
            source = log.report
            if source.error and not log.no_log:
                self._problem(f"{source.path}: {source.error}")
            for warning in source.warnings:
                self._once(f"{source.path}: {warning}")
            # The counts in a doubt's message grow with the log.
            for doubt in source.doubts:
                message = f"doubt ({doubt.code}): {source.path}: {doubt.message}"
                self._once(message, key=f"{source.path} {doubt.code} {doubt.line}")
            for run in source.runs:
                for outcome in run.outcomes:
                    self._tell_of(outcome, run.name)

    def _tell_of(self, outcome: Outcome, run: str) -> None:
        reason = f": {outcome.message}" if outcome.message else ""
        message = f'{outcome.sink} {outcome.action} "{run}"{reason}'
        if deletion := outcome.deletion(run):
            self._alert(deletion)
        elif outcome.action in ("refused", "failed"):
            if outcome.message:
                self._problem(message)
        elif outcome.action not in ("appended", "unchanged"):
            self._once(message)

    def _ready(self, force: bool) -> list[Destination]:
        ready = []
        for destination in self._command.destinations:
            if force or time.monotonic() >= self._retry.get(id(destination), (0, 0))[0]:
                destination.report.error = None
                if not destination.opened:
                    destination.open()
                ready.append(destination)
        return ready

    def _note_failures(self, tried: list[Destination]) -> None:
        for destination in tried:
            lagging = any(id(destination) in watch.behind for watch in self._watches.values())
            if destination.report.error:
                self._problem(f"{destination.sink.name}: {destination.report.error}; trying again")
            if destination.report.error or lagging:
                wait = min(2 * self._retry.get(id(destination), (0, _PAUSE / 4))[1], _LONGEST_WAIT)
                self._retry[id(destination)] = time.monotonic() + wait, wait
            else:
                self._retry.pop(id(destination), None)
                if not destination.report.view:
                    destination.finish()
                if destination.report.view:
                    self._once(
                        f"{destination.sink.name}: {' '.join(destination.report.view.splitlines())}"
                    )

    def _finish(self) -> Report:
        command = self._command
        self._take_in(self._plan(afresh=True))
        followed = {
            place.shown for w in self._watches.values() for i in w.job.inputs for place in i.places
        }
        command.report.sources = [s for s in command.report.sources if s.path not in followed]
        ready = self._ready(force=True)
        for watch in self._watches.values():
            if self._was_signalled:
                watch.note_signal()
            if watch.finish(ready):
                runs = (run for log in watch.logs for run in log.report.runs)
                deletions = (each.deletion(run.name) for run in runs for each in run.outcomes)
                for deletion in filter(None, deletions):
                    self._alert(deletion)
            command.report.sources += [
                log.report for log in watch.logs if log.input.named or not log.no_log
            ]
        if self._pipes.failure:
            command.report.sources.append(SourceReport(path="pipe", error=self._pipes.failure))
        for destination in ready:
            destination.finish()
        return command.report

    def _problem(self, message: str) -> None:
        if self._is_news(message):
            self._alert(message)

    def _once(self, message: str, key: str = "") -> None:
        if self._is_news(key or message):
            self._tell(message)

    def _is_news(self, key: str) -> bool:
        is_new = key not in self._told
        self._told.add(key)
        return is_new
