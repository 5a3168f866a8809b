"""A pool of processes that ends promptly with its work, and never outlives its parent."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any, TypeVar

R = TypeVar("R")

_SECONDS_TO_STOP = 2

# In a worker:
_is_told_to_stop = _is_at_work = False


class Pool:
    def __init__(self, count: int, *, forks: bool) -> None:
        context = multiprocessing.get_context("fork" if forks else "spawn")
        self._told, self._tell = context.Pipe(duplex=False)
        with _without_current_folder():
            self.executor = ProcessPoolExecutor(
                count, context, _prepare, (self._told, gc.get_threshold())
            )

    def submit(self, work: Callable[[], R]) -> Future[R]:
        with _without_current_folder():
            return self.executor.submit(_unless_stopped, work)

    def stop(self) -> None:
        """Interrupts the tasks. To kill a worker that is sending a result would hang the pool."""
        self._tell.send_bytes(b"stop")


@contextmanager
def _without_current_folder() -> Iterator[None]:
    """A new Python would take a `signal.py` that lies beside the logs for its own."""
    is_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop("PYTHONSAFEPATH", None)


def _prepare(told: Any, collector_thresholds: tuple[int, int, int]) -> None:
    signal.signal(signal.SIGINT, _interrupt)
    gc.freeze()
    gc.set_threshold(*collector_thresholds)
    threading.Thread(target=_watch, args=(told,), daemon=True).start()


def _watch(told: Any) -> None:
    """A worker whose parent was killed would wait for ever, and hold the parent's locks."""
    global _is_told_to_stop
    parent = multiprocessing.parent_process()
    if parent and parent.sentinel not in wait([told, parent.sentinel]):
        _is_told_to_stop = True
        if sys.platform == "win32":
            signal.raise_signal(signal.SIGINT)
        else:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        time.sleep(_SECONDS_TO_STOP)
    os._exit(1)


def _interrupt(*_: object) -> None:
    """Ctrl-C reaches the workers too, but what it means is for their parent to say."""
    if _is_told_to_stop and _is_at_work:
        raise KeyboardInterrupt


def _unless_stopped(work: Callable[[], R]) -> R:
    global _is_at_work
    try:
        _is_at_work = True
        _interrupt()
        return work()
    finally:
        _is_at_work = False
