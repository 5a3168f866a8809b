"""Reads many jobs in their order, one by one or on an executor."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from logbridge._errors import describe
from logbridge._files.jobs import Job, LogInput
from logbridge._plugins import Registry
from logbridge._report import SourceReport
from logbridge._runs.draft import ParsedLog
from logbridge._trainings.loader import Loader
from logbridge._trainings.sketches import Sketch

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Progress = Callable[[float, int], None]
"""`progress(done, total)` counts logs; `done` is 2.4 partway through the third."""

_Result = TypeVar("_Result")


def load_all(
    loader: Loader,
    jobs: Sequence[Job],
    registry: Registry,
    executor: Executor | None,
    progress: Progress | None,
    take: Callable[[LogInput], ParsedLog | None],
) -> Iterator[list[ParsedLog]]:
    """`take` gives a log that is already read."""

    def start(done: int, job: Job) -> Callable[[], list[ParsedLog]] | Future[list[ParsedLog]]:
        read = list(map(take, job.inputs))
        if executor and not all(read):
            return executor.submit(loader.load, job)
        return partial(loader.load, job, registry, _on_read(job, done, len(jobs), progress), read)

    return _in_order(jobs, start, executor, lambda log: [log])


def survey_all(
    loader: Loader,
    jobs: Sequence[Job],
    registry: Registry,
    executor: Executor | None,
    progress: Progress | None,
) -> Iterator[tuple[ParsedLog, list[Sketch]]]:
    """For jobs of one log each."""

    def start(done: int, job: Job) -> Callable[[], _Surveyed] | Future[_Surveyed]:
        if executor:
            return executor.submit(loader.survey, job.inputs[0])
        on_read = _on_read(job, done, len(jobs), progress)
        return partial(loader.survey, job.inputs[0], registry, on_read)

    for done, result in enumerate(_in_order(jobs, start, executor, lambda log: (log, [])), 1):
        yield result
        if progress:
            progress(done, len(jobs))


_Surveyed = tuple[ParsedLog, list[Sketch]]


def _in_order(
    jobs: Iterable[Job],
    start: Callable[[int, Job], Callable[[], _Result] | Future[_Result]],
    executor: Executor | None,
    failed: Callable[[ParsedLog], _Result],
) -> Iterator[_Result]:
    def result(job: Job, started: Callable[[], _Result] | Future[_Result]) -> _Result:
        if callable(started):
            return started()
        try:
            return started.result()
        except Exception as error:
            cause = describe(error, "its worker")
            return failed(
                ParsedLog(job.inputs[0], SourceReport(path=job.inputs[0].shown, error=cause))
            )

    # Few results wait at a time, so memory follows the largest runs and not the archive.
    ahead = 2 * (getattr(executor, "_max_workers", None) or 16) if executor else 1
    waiting: deque[tuple[Job, Callable[[], _Result] | Future[_Result]]] = deque()
    try:
        for done, job in enumerate(jobs):
            waiting.append((job, start(done, job)))
            if len(waiting) >= ahead:
                yield result(*waiting.popleft())
        while waiting:
            yield result(*waiting.popleft())
    finally:
        for _, started in waiting:
            if not callable(started):
                started.cancel()


def _on_read(
    job: Job, done: int, total: int, progress: Progress | None
) -> Callable[[int], None] | None:
    if progress is None:
        return None
    places = [place for log_input in job.inputs for place in log_input.places]
    size = sum(os.path.getsize(p.path) for p in places if p.fs is None and os.path.isfile(p.path))
    read = 0

    def on_read(count: int) -> None:
        nonlocal read
        read += count
        progress(done + (min(read / size, 0.99) if size else 0), total)

    return on_read
