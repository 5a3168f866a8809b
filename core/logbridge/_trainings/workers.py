"""Reads many jobs in their order, one by one or on an executor."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from logbridge._errors import describe
from logbridge._files.jobs import Job
from logbridge._plugins import Registry
from logbridge._report import SourceReport
from logbridge._runs.draft import ParsedLog
from logbridge._trainings.loader import Loader

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Progress = Callable[[float, int], None]
"""`progress(done, total)` counts logs; `done` is 2.4 partway through the third."""


def load_all(
    loader: Loader,
    jobs: Sequence[Job],
    registry: Registry,
    executor: Executor | None,
    progress: Progress | None,
) -> Iterator[list[ParsedLog]]:
    if executor is None:
        for done, job in enumerate(jobs):
            on_read = _byte_progress(job, done, len(jobs), progress) if progress else None
            yield loader.load(job, registry, on_read)
        return
    # Few results wait at a time, so memory follows the largest runs and not the archive.
    ahead = 2 * (getattr(executor, "_max_workers", None) or 16)
    waiting: deque[tuple[Job, Future[list[ParsedLog]]]] = deque()
    try:
        for job in jobs:
            waiting.append((job, executor.submit(loader.in_worker, job)))
            if len(waiting) >= ahead:
                yield _result(*waiting.popleft())
        while waiting:
            yield _result(*waiting.popleft())
    finally:
        for _, future in waiting:
            future.cancel()


def _result(job: Job, future: Future[list[ParsedLog]]) -> list[ParsedLog]:
    try:
        return future.result()
    except Exception as error:
        log_input = job.inputs[0]
        return [
            ParsedLog(
                log_input, SourceReport(path=log_input.shown, error=describe(error, "its worker"))
            )
        ]


def _byte_progress(job: Job, done: int, total: int, progress: Progress) -> Callable[[int], None]:
    places = [place for log_input in job.inputs for place in log_input.places]
    size = sum(os.path.getsize(p.path) for p in places if p.fs is None and os.path.isfile(p.path))
    read = 0

    def on_read(count: int) -> None:
        nonlocal read
        read += count
        progress(done + (min(read / size, 0.99) if size else 0), total)

    return on_read
