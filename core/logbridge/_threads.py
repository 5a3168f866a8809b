"""Lets a migration's requests for several runs wait for a server side by side."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.pool import AsyncResult

T = TypeVar("T")
R = TypeVar("R")


def in_threads(work: Callable[[T], R], items: Sequence[T], threads: int) -> Iterator[R]:
    """In order, and only a few ahead."""
    if threads < 2 or len(items) < 2:
        yield from map(work, items)
        return
    # Unlike an executor's, its threads do not hold up an exit while they wait for a server.
    from multiprocessing.pool import ThreadPool

    with ThreadPool(threads) as pool:
        waiting: deque[AsyncResult[R]] = deque()
        for item in items:
            waiting.append(pool.apply_async(work, (item,)))
            if len(waiting) > threads:
                yield _result(waiting.popleft())
        yield from map(_result, waiting)


def _result(pending: AsyncResult[R]) -> R:
    # Once Polars is loaded, as MLflow has it, a signal no longer ends a wait that has no limit.
    while not pending.ready():
        pending.wait(0.2)
    return pending.get()
