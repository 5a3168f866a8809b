"""Reads many jobs in their order, one by one or on an executor."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

from logbridge._errors import describe
from logbridge._files.jobs import Job, LogInput
from logbridge._plugins import Registry
from logbridge._report import SourceReport
from logbridge._runs.draft import ParsedLog
from logbridge._source.place import Place, scheme_of
from logbridge._trainings.loader import Loader
from logbridge._trainings.sketch_cache import Outline
from logbridge._trainings.sketches import Sketch
from logbridge._workers import FILE_WEIGHT, Workers, is_automatic, spread

Progress = Callable[[float, int], None]
"""`progress(done, total)` counts logs; `done` is 2.4 partway through the third."""

_Result = TypeVar("_Result")
_OnRead = Callable[[int], None] | None


class Surveyed(NamedTuple):
    outline: Outline
    has_failed: bool
    points: int
    log: ParsedLog | bytes | None
    """To be kept for its import. A worker's stays pickled until then."""


@dataclass(frozen=True)
class Reading:
    loader: Loader
    registry: Registry
    executor: Executor | None = None
    progress: Progress | None = None

    def load(
        self,
        jobs: Sequence[Job],
        is_read: Callable[[LogInput], bool],
        take: Callable[[LogInput], ParsedLog | None],
    ) -> Iterator[list[ParsedLog]]:
        """`take` gives a log that is already read."""

        def here(loader: Loader, job: Job, on_read: _OnRead) -> list[ParsedLog]:
            return loader.load(job, self.registry, on_read, list(map(take, job.inputs)))

        weights = [0 if all(map(is_read, job.inputs)) else self._weight(job) for job in jobs]
        return self._spread(jobs, weights, Loader.load, here, lambda log: [log])

    def survey(self, jobs: Sequence[Job]) -> Iterator[Surveyed]:
        """For jobs of one log each."""
        results = self._spread(
            jobs,
            list(map(self._weight, jobs)),
            _surveyed_on_worker,
            lambda loader, job, on_read: _surveyed(*loader.survey(job, self.registry, on_read)),
            lambda log: _surveyed(log, []),
        )
        for done, result in enumerate(results, 1):
            yield result
            if self.progress:
                self.progress(done, len(jobs))

    def _spread(
        self,
        jobs: Sequence[Job],
        weights: list[int],
        work: Callable[[Loader, Job], _Result],
        here: Callable[[Loader, Job, _OnRead], _Result],
        failed: Callable[[ParsedLog], _Result],
    ) -> Iterator[_Result]:
        total, positions = sum(weights), {id(job): at for at, job in enumerate(jobs)}
        if total and 2 * max(weights) > total and isinstance(self.executor, Workers):
            largest = weights.index(max(weights))
            # Here it can send its slices to all workers, and its runs need not travel.
            is_sliced = jobs[largest].inputs[0].reader in self._by_line
            if is_sliced or (self.executor.is_automatic and weights[largest] == total):
                weights[largest] = 0
        sharing = replace(self.loader, executor=self.executor)

        def in_caller(job: Job) -> _Result:
            return here(sharing, job, self._on_read(job, positions[id(job)], len(jobs)))

        def lost(job: Job, error: Exception) -> _Result:
            report = SourceReport(path=job.inputs[0].shown, error=describe(error, "its worker"))
            return failed(ParsedLog(job.inputs[0], report))

        items = zip(jobs, weights, strict=True)
        return spread(
            partial(work, self.loader), items, sum(weights), self.executor, in_caller, lost
        )

    @property
    def _by_line(self) -> set[str]:
        return {entry.plugin.name for entry in self.registry.readers if entry.plugin.by_line}

    def _weight(self, job: Job) -> int:
        """Nothing for a job that stays in the caller, which may have its store open."""
        if self.executor is None:
            return 0
        places = [place for log_input in job.inputs for place in log_input.places]
        are_files = all(map(_is_local, places)) and not any(each.part for each in job.inputs)
        if not are_files:
            return 0 if is_automatic(self.executor) else 16 * FILE_WEIGHT
        return sum(FILE_WEIGHT + _size(place) for place in places)

    def _on_read(self, job: Job, done: int, total: int) -> _OnRead:
        if (progress := self.progress) is None:
            return None
        places = [place for log_input in job.inputs for place in log_input.places]
        size, read = sum(_size(p) for p in places if _is_local(p) and not p.is_folder), 0

        def on_read(count: int) -> None:
            nonlocal read
            read += count
            progress(done + (min(read / size, 0.99) if size else 0), total)

        return on_read


def _surveyed(log: ParsedLog, sketches: list[Sketch]) -> Surveyed:
    # Media lie in temporary files, which a whole project's would overflow.
    has_media = any(draft.run.attachments for draft in log.drafts)
    return Surveyed(
        Outline(sketches, bool(log.drafts) and not log.near_miss),
        bool(log.report.error and not log.no_log),
        sum(draft.report.points for draft in log.drafts),
        None if has_media else log,
    )


def _surveyed_on_worker(loader: Loader, job: Job) -> Surveyed:
    surveyed = _surveyed(*loader.survey(job))
    return surveyed._replace(log=surveyed.log and pickled(surveyed.log))


def pickled(log: object) -> bytes:
    return pickle.dumps(log, pickle.HIGHEST_PROTOCOL)


def _is_local(place: Place) -> bool:
    return place.fs is None and place.data is None and not scheme_of(place.path)


def _size(place: Place) -> int:
    """Of a folder, only the files at its top count."""
    with suppress(OSError):
        files = (
            [each for each in place.children() if not each.is_folder]
            if place.is_folder
            else [place]
        )
        return sum(each.size() or 0 for each in files)
    return 0
