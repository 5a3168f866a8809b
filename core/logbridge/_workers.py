"""Spreads work over processes, in tasks that are large enough to be worth sending."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from logbridge._processes import Pool

T = TypeVar("T")
R = TypeVar("R")

# Work is weighed in bytes of log. Opening a file costs as much as reading this many.
FILE_WEIGHT = 16 * 2**10
_WORTH_PROCESSES = 4 * 2**20
_LIGHTEST_TASK, _HEAVIEST_TASK = 128 * 2**10, 2 * 2**20
_WEIGHT_AHEAD = 8 * 2**20
# Windows can wait for no more.
_MOST_PROCESSES = 61


class Workers(Executor):
    """An executor of processes, which start when they are first needed.

    With no `count` there is one for each core that this process may use. They then take only local
    files, and only work that is large enough to pay. What fails on one is done in the caller.
    """

    def __init__(self, count: int | None = None) -> None:
        self.is_automatic = count is None
        self._max_workers = count or min(_usable_cores(), _MOST_PROCESSES)
        self._pool: Pool | None = None
        self._failure: Exception | None = None

    def submit(self, fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        from logbridge._processes import Pool

        if self._failure:
            raise self._failure
        try:
            self._pool = self._pool or Pool(self._max_workers, forks=_can_fork())
            return self._pool.submit(partial(fn, *args, **kwargs))
        except Exception as error:
            # At a limit on processes or files, some may have started.
            self._failure = error
            self.shutdown(wait=False, cancel_futures=True)
            raise

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` also interrupts those that are under way."""
        self._failure = self._failure or RuntimeError("the workers have been shut down")
        pool, self._pool = self._pool, None
        if pool and cancel_futures:
            pool.stop()
        if pool:
            pool.executor.shutdown(wait, cancel_futures=cancel_futures)

    def __exit__(self, kind: object, *_: object) -> None:
        self.shutdown(cancel_futures=kind is not None)

    def _would_pay(self, weight: int) -> bool:
        if self._pool:
            return weight >= 2 * _LIGHTEST_TASK
        # Before 3.11, a new Python cannot be kept from running files in the current folder.
        can_start = not self._failure and (_can_fork() or sys.version_info >= (3, 11))
        return can_start and self._max_workers > 1 and weight >= _WORTH_PROCESSES


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _can_fork() -> bool:
    """A fork starts with all that is loaded, but would inherit the locks of other threads."""
    return sys.platform == "linux" and threading.active_count() == 1


def is_automatic(executor: Executor | None) -> bool:
    return isinstance(executor, Workers) and executor.is_automatic


def worth_using(executor: Executor | None, weight: int) -> Executor | None:
    """One that the user chose always is."""
    if isinstance(executor, Workers) and executor.is_automatic:
        return executor if executor._would_pay(weight) else None
    return executor


def spread(
    work: Callable[[T], R],
    items: Iterable[tuple[T, int]],
    total: int,
    executor: Executor | None,
    here: Callable[[T], R],
    failed: Callable[[T, Exception], R] | None = None,
) -> Iterator[R]:
    """Each item's result in order: `work(item)` on the executor, or `here(item)` in the caller.

    Items come with their weights, which add up to `total`. One that weighs nothing stays here.
    So does one that fails on a worker, unless the user chose the executor and `failed` is given.
    """
    if not (pool := worth_using(executor, total)):
        yield from (here(item) for item, _ in items)
        return
    workers = getattr(pool, "_max_workers", None) or 16

    def send(task: list[T]) -> Future[list[R]]:
        try:
            return pool.submit(_each, work, task)
        except Exception as error:
            (refused := Future[list[R]]()).set_exception(error)
            return refused

    def results(task: list[T], sent: Future[list[R]] | None) -> Iterable[R]:
        if sent is None:
            return map(here, task)
        try:
            return sent.result()
        except Exception as error:
            if is_automatic(pool) or not failed:
                return map(here, task)
            if len(task) == 1:
                return [failed(task[0], error)]
        return (result for item in task for result in results([item], send([item])))

    # Few results wait at a time, so memory follows the largest runs and not the archive.
    # There must be enough, though, that one slow log does not leave the other workers idle.
    waiting: deque[tuple[list[T], Future[list[R]] | None]] = deque()
    weights: deque[int] = deque()
    size = min(max(total // (32 * workers), _LIGHTEST_TASK), _HEAVIEST_TASK)
    try:
        for task, weight in _tasks(items, size):
            waiting.append((task, send(task) if weight else None))
            weights.append(weight or size)
            while len(waiting) >= 2 * workers and sum(weights) >= workers * _WEIGHT_AHEAD:
                weights.popleft()
                yield from results(*waiting.popleft())
        while waiting:
            yield from results(*waiting.popleft())
    finally:
        for _, sent in waiting:
            if sent:
                sent.cancel()


def _tasks(items: Iterable[tuple[T, int]], size: int) -> Iterator[tuple[list[T], int]]:
    task: list[T] = []
    load = 0
    for item, weight in items:
        if task and (bool(weight) != bool(load) or load + weight > size):
            yield task, load
            task, load = [], 0
        task.append(item)
        load += weight
    if task:
        yield task, load


def _each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(map(work, items))
