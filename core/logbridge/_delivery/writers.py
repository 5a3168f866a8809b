"""Lets workers write new runs, where the sink allows it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field

from logbridge._model import Run
from logbridge._sink import Sink
from logbridge._workers import FILE_WEIGHT, spread

# A larger run takes longer to send than to write.
_MOST_POINTS = 20_000

_Write = Callable[[], object]


@dataclass
class Writers:
    executor: Executor | None = None
    _waiting: dict[str, _Write] = field(default_factory=dict)

    def take(self, run: Run, sink: Sink) -> bool:
        """Whether `finish` will write it."""
        is_small = sum(map(len, run.metrics.values())) <= _MOST_POINTS
        if self.executor and is_small and (write := sink.writer(run)):
            self._waiting[run.name] = write
        return run.name in self._waiting

    def finish(self) -> dict[str, Exception]:
        """The failures, by name."""
        waiting, self._waiting = self._waiting, {}
        writes = ((write, FILE_WEIGHT) for write in waiting.values())
        errors = spread(_on_worker, writes, FILE_WEIGHT * len(waiting), self.executor, _in_caller)
        return {name: error for name, error in zip(waiting, errors, strict=True) if error}


def _on_worker(write: _Write) -> Exception | None:
    write()
    return None


def _in_caller(write: _Write) -> Exception | None:
    try:
        return _on_worker(write)
    except Exception as error:
        return error
