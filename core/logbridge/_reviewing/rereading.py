"""Reads the logs as an import would, and reads again only those whose rules have changed."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from logbridge._command import Command
from logbridge._files.jobs import Job
from logbridge._files.memory import Memory
from logbridge._files.stamps import Stamper
from logbridge._files.walk import FoundLog, Walker
from logbridge._options import Options
from logbridge._reader import Reader
from logbridge._reviewing.lines import Lines
from logbridge._runs.draft import ParsedLog
from logbridge._source.place import Place
from logbridge._source.source import Source, file_of
from logbridge._trainings.workers import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor


class _Notes(Memory):
    """Never on disk: a review writes only the rules."""

    def __init__(self) -> None:
        super().__init__(())
        self._notes: dict[str, str] = {}

    def recall(self, key: object) -> Any:
        return json.loads(self._notes.get(ascii(key), "null"))

    def note(self, key: object, value: object) -> None:
        self._notes[ascii(key)] = json.dumps(value)


@dataclass
class Earlier:
    """What was read so far. Files count as unchanged for as long as it is kept."""

    notes: _Notes = field(default_factory=_Notes)
    logs: dict[object, list[ParsedLog]] = field(default_factory=dict)
    plain_folders: set[object] = field(default_factory=set)
    """Those that are no log themselves."""
    lines: Callable[..., Lines] = field(default_factory=lambda: lru_cache(maxsize=4)(Lines))


class _ByPath(Stamper):
    def __call__(self, logs: Sequence[FoundLog], part: str | None, more: str = "") -> str:
        about = [(log.place.shown, log.named, self.context(log.options)) for log in logs]
        return hashlib.sha256(ascii((about, part, more)).encode()).hexdigest()[:16]


@dataclass
class _Walker(Walker):
    plain_folders: set[object] = field(default_factory=set)

    def _folder_log(self, source: Source, root: Place, claimed: set[str]) -> FoundLog | None:
        """Asking every reader about every folder is half the time of a search."""
        place = file_of(source).place
        key = place.shown, self.judge.context(self.rules.options_at(place))
        log = None if key in self.plain_folders else super()._folder_log(source, root, claimed)
        if log is None:
            self.plain_folders.add(key)
        return log


class Rereading(Command):
    def __init__(
        self,
        paths: Sequence[str],
        options: Options,
        unsaved: Mapping[str, str | None],
        earlier: Earlier,
        executor: Executor | None,
    ) -> None:
        super().__init__(paths, options, executor=executor, unsaved=unsaved)
        self.downloads = False
        self.loader = self.survey.loader = replace(self.loader, locates=True)
        self.memory = self.survey.cache.memory = earlier.notes
        self.earlier = earlier
        self.keys: set[object] = set()
        """Those of `Earlier.logs` that it used."""
        self.places: dict[str, Place] = {}
        """Each log, and each file or folder that was passed over, as messages name it."""
        self.readers: dict[str, Reader] = {}
        self.passed_over: dict[str, str] = {}
        self.parsed: list[ParsedLog] = []

    def read(self, progress: Progress | None) -> None:
        walker = _Walker(**vars(self.walker()), plain_folders=self.earlier.plain_folders)
        walker.on_pass = self._note_passed_over
        found = self.find(walker)
        self.places |= {log.place.shown: log.place for log in found}
        self.readers = {log.place.shown: log.reader for log in found}
        for _ in self.logs(self.jobs_for(found, walker, progress), progress):
            pass
        self.passed_over |= {each.path: each.reason for each in self.report.passed_over_files}

    def fail(self, place: Place, error: Exception) -> None:
        self.places[place.shown] = place
        super().fail(place, error)

    def _note_passed_over(self, place: Place, reason: str) -> None:
        self.places[place.shown], self.passed_over[place.shown] = place, reason

    def _add_to_report(self, log: ParsedLog) -> None:
        super()._add_to_report(log)
        if log.no_log and not log.input.named:
            self.passed_over[log.input.places[0].shown] = "no logs"
        else:
            self.parsed.append(log)

    def _stamper(self) -> Stamper:
        return _ByPath(self._stamp_context)

    def _loaded(self, jobs: Sequence[Job], progress: Progress | None) -> Iterator[list[ParsedLog]]:
        known, keys = self.earlier.logs, list(map(self._key, jobs))
        new = [job for job, key in zip(jobs, keys, strict=True) if key not in known]
        loaded = super()._loaded(new, progress)
        for key in keys:
            if key not in known:
                known[key] = next(loaded)
            self.keys.add(key)
            yield list(map(_copy, known[key]))

    def _key(self, job: Job) -> object:
        """A place holds its open archive, which differs each time."""
        return tuple(
            (
                replace(each, places=()),
                tuple(place.shown for place in each.places),
                self._stamp_context(each.options),
            )
            for each in job.inputs
        )


def _copy(log: ParsedLog) -> ParsedLog:
    """Each reading settles the names of runs anew."""
    drafts = [replace(draft, report=replace(draft.report)) for draft in log.drafts]
    return replace(log, report=replace(log.report), drafts=drafts)
