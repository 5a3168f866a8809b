"""One followed job: notices that its files changed, and decides how much must be read."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from logbridge._command import Command
from logbridge._delivery.destination import Anchors, Destination, Written, all_locked
from logbridge._delivery.kept_plan import keeping
from logbridge._delivery.kept_zone import is_elsewhere
from logbridge._files.jobs import Job
from logbridge._following.incremental import IncrementalReader
from logbridge._following.rotation import Mirror
from logbridge._runs.draft import Draft, ParsedLog, main_metric_name, points_digest
from logbridge._source.place import Place
from logbridge._source.states import file_states

# A log that was last written longer ago than this is taken for finished, until it grows.
_LIVE_SECONDS = 600


@dataclass
class Watch:
    command: Command
    job: Job
    overwrite: bool
    complete: Callable[[list[Draft]], None]
    plan: str = ""
    """How it was read so far, which holds unless new rows speak against it."""
    logs: list[ParsedLog] = field(default_factory=list)
    """From the last time that it was read whole, without their points."""
    live: bool = False
    """The log is still being written."""
    behind: set[int] = field(default_factory=set)
    """The destinations, by `id`, that have not got its latest state."""
    news: list[str] = field(default_factory=list)
    _state: object = None
    _written: dict[int, dict[str, Written]] = field(default_factory=dict)
    _mirror: Mirror | None = None
    _whole_job: Job | None = None
    _incremental: IncrementalReader | None = None
    _superfluous: list[tuple[Place, ...]] = field(default_factory=list)
    _has_given_runs: bool = False
    _is_killed: bool = False
    _idle_rows: int = 0
    """Rows that gave no points, and so are in no mark yet."""

    @property
    def is_mirrored(self) -> bool:
        return self._mirror is not None

    def note_signal(self) -> bool:
        """The signal that ends a pipe's reader ends its training too. True if that is news."""
        if self._is_killed or not self.job.inputs[0].places[0].arrivals:
            return False
        self._is_killed, self._state, self._incremental = True, (None, None), None
        return True

    def holds(self, destination: Destination) -> set[str]:
        return {run.name for run in self._written.get(id(destination), {}).values()}

    def update(self, job: Job) -> None:
        """Take in the job's files as they are now. A run that was begun keeps its name."""
        self._whole_job = job
        first, *rest = [
            each for each in job.inputs if each.places not in self._superfluous
        ] or job.inputs
        known = self.job.inputs[0]
        # After a rotation the file alone may no longer show its dialect, as a table its header.
        if first.places == known.places and self._has_given_runs and self.is_mirrored:
            reader = self.command.registry.reader(first.reader)
            first = known if reader.generic and reader.console else first
        self.job = replace(job, inputs=(replace(first, name=known.name), *rest))

    def poll(self, ready: list[Destination]) -> bool:
        """Pass any news on to the destinations that are `ready`. True if the log was read whole."""
        if self._superfluous:
            self.update(self._whole_job or self.job)
        state = self._current_state()
        if state == self._state and not self.behind & set(map(id, ready)):
            return False
        same_files = isinstance(self._state, tuple) and self._state[0] == self.job.inputs
        self.live = self._state is not None or self._was_just_written()
        self._state = state
        continuous = self._follow_rotation() if self.live or self.job.inputs[0].named else True
        if continuous is None:
            return False
        if continuous and same_files and self._extend(ready):
            return False
        return self._read_whole(ready, growing=self.live)

    def finish(self, ready: list[Destination]) -> bool:
        """End with a plain import, which takes an unfinished last line. True if one was due."""
        # A capture that was no longer watched may tell how the training ended.
        if self._superfluous and self._whole_job:
            self._superfluous = []
            self.update(self._whole_job)
        if self.live or self.behind or self._state != self._current_state():
            if self.live:
                self._follow_rotation()
            return self._read_whole(ready, growing=False)
        return False

    def _current_state(self) -> object:
        try:
            places = [place for log_input in self.job.inputs for place in log_input.places]
            return self.job.inputs, [list(file_states(place)) for place in places]
        except Exception:
            # A file in mid-rotation, a store that is no file, or a bucket that is away.
            return self.job.inputs, None

    def _was_just_written(self) -> bool:
        places = [place for log_input in self.job.inputs for place in log_input.places]
        try:
            files = [
                file
                for place in places
                for file in (place.children() if place.is_folder else [place])
            ]
            return any(time.time() - (file.modified() or 0) < _LIVE_SECONDS for file in files)
        except Exception:
            return False

    def _line_log(self) -> Place | None:
        """The file that grows, if the job is one local log that its writer appends to."""
        log_input = self.job.inputs[0]
        place = log_input.places[-1]
        if len(self.job.inputs) > 1 or log_input.part or place.fs is not None or place.is_folder:
            return None
        return None if self.command.registry.reader(log_input.reader).rewrites else place

    def _follow_rotation(self) -> bool | None:
        """Whether the log only grew. None if it is being rewritten, and must be waited for."""
        place = self._line_log()
        if place is None or place.label or len(self.job.inputs[0].places) > 1:
            self._mirror = None
            return True
        self._mirror = mirror = self._mirror or Mirror(place.path, self.command.scratch)
        if mirror.catch_up():
            return True
        old, new = (self._read(each).drafts for each in (replace(place, copy=mirror.copy), place))
        if old and new:
            known, fresh = old[-1].fingerprints[0].hashes, new[-1].fingerprints[0].hashes
            shared = min(len(known), len(fresh))
            same_beginning = known[shared - 1] == fresh[shared - 1]
            if same_beginning and len(fresh) < len(known):
                return None
        elif old and not _has_a_line(place):
            return None
        # Lightning, for one, writes its whole CSV anew when a column is added.
        if not old or (new and (same_beginning or _goes_back(old[-1], new[0]))):
            mirror.start_over()
            return False
        mirror.rotate()
        self.news.append("the file was rotated; reading on in the new one")
        return False

    def _read(self, place: Place) -> ParsedLog:
        log_input = replace(self.job.inputs[0], places=(place,), growing=True)
        job = keeping(Job((log_input,)), self.plan)
        return self.command.loader.load(job, self.command.registry)[0]

    def _extend(self, ready: list[Destination]) -> bool:
        if self._incremental is None or self.behind & set(map(id, ready)):
            return False
        growth = self._incremental.grow(self._read)
        if growth is None:
            return False
        self.news += growth.warnings
        name = growth.tail.name
        if growth.tail.metrics:
            for destination in self.command.destinations:
                written = self._written.get(id(destination), {}).get(name)
                if written is None:
                    continue
                old, tail = written.mark, written.spelled(growth.tail)
                new = replace(
                    old,
                    points=f"{(int(old.points, 16) + points_digest(tail)) % 2**64:016x}",
                    rows=old.rows + growth.rows + self._idle_rows,
                    settled_rows=0,
                    files=[*old.files[:-1], [growth.size, growth.sha256]],
                )
                in_step = id(destination) not in self.behind and destination in ready
                if in_step and (mark := destination.extend(tail, old, new)):
                    self._written[id(destination)][name] = replace(written, mark=mark)
                else:
                    self.behind.add(id(destination))
        self._idle_rows = 0 if growth.tail.metrics else self._idle_rows + growth.rows
        return True

    def _read_whole(self, ready: list[Destination], growing: bool) -> bool:
        command, inputs = self.command, self.job.inputs
        if self._mirror and self._mirror.rotated:
            inputs = (
                replace(inputs[0], places=(replace(inputs[0].places[0], copy=self._mirror.copy),)),
            )
        job = Job(
            tuple(replace(log_input, growing=growing) for log_input in inputs),
            "" if self.live else self.job.stamp,
        )
        logs = command.loader.load(keeping(job, self.plan), command.registry)
        if not (self.plan or self.overwrite):
            logs = command.with_kept_plan(job, logs)
        for log in logs:
            command.screen(log)
        self._incremental, self._idle_rows = None, 0
        rewritten = [log for log in logs if command.registry.reader(log.input.reader).rewrites]
        if (
            growing
            and self.logs
            and any(log.report.skipped_lines or log.report.error for log in rewritten)
        ):
            return False  # caught in the middle of being written
        drafts = [draft for log in logs for draft in log.drafts]
        self.plan = drafts[0].plan if drafts else self.plan
        for draft in drafts:
            draft.report.name = draft.run.name
        if self._is_killed and drafts and not drafts[-1].has_ending:
            drafts[-1].run = replace(drafts[-1].run, status="killed")
            drafts[-1].report.status = "killed"
        self.complete(drafts)
        self._has_given_runs |= bool(drafts)
        anchors: Anchors = {}
        self.behind = set(map(id, command.destinations)) - set(map(id, ready))
        if growing and self._is_too_young(drafts, ready):
            drafts = []
        if drafts:
            for destination in ready:
                written = self._written.setdefault(id(destination), {})
                own_runs = {name: run.name for name, run in written.items()}
                fresh = self.overwrite and not written
                with all_locked([destination]):
                    destination.matcher.start_again(id(self))
                    written |= destination.deliver(
                        drafts, anchors, overwrite=fresh, own_runs=own_runs
                    )
                if any(draft.report.outcomes[-1].action == "failed" for draft in drafts):
                    self.behind.add(id(destination))
        if growing and drafts and self._can_read_only_new_lines(drafts[-1]):
            self._incremental = IncrementalReader(
                drafts[-1].fingerprints[0].files[-1].place, drafts[-1], command.scratch
            )
        for log in logs:
            log.report.runs = [draft.report for draft in log.drafts]
            log.drafts, log.account = [], []
            self._superfluous += log.superfluous if self.live else ()
        self.logs = logs
        return True

    def _is_too_young(self, drafts: list[Draft], ready: list[Destination]) -> bool:
        """A launch's first point cannot show whether it resumes the run that has its name."""
        if self._written or not (drafts and drafts[0].launch):
            return False
        run = drafts[0].run
        if len(run.metrics.get(main_metric_name(run), ())) > 1:
            return False
        for destination in ready:
            with destination.guard():
                if destination.matcher.runs.find([run.name]):
                    return True
        return False

    def _can_read_only_new_lines(self, draft: Draft) -> bool:
        """Not if a destination keeps another time zone, since they are read once for all."""
        written = (runs.get(draft.run.name) for runs in self._written.values())
        if any(each and is_elsewhere(each.mark.zone, draft) for each in written):
            return False
        return not self._is_killed and bool(self._line_log()) and IncrementalReader.suits(draft)


def _has_a_line(place: Place) -> bool:
    try:
        with place.open() as file:
            return file.read(2**20).count(b"\n") > 1
    except OSError:
        return False


def _goes_back(old: Draft, new: Draft) -> bool:
    """Then this is no rotation. As one log, the two would pass for a resume that nothing proves."""
    before, now = (each.run.metrics.get(main_metric_name(old.run)) for each in (old, new))
    if not (before and now) or new.says_it_resumed or new.numbered or new.report.steps_inferred:
        return False
    return bool(before.steps[0] < now.steps[0] < before.steps[-1])
