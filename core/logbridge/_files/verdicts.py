"""Judges the files of a folder: which reader takes each, or why none does."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from logbridge._errors import LogbridgeError
from logbridge._files.detect import detect
from logbridge._files.memory import Memory
from logbridge._files.near_misses import near_miss
from logbridge._options import LogOptions
from logbridge._plugins import Registry, WorkerRegistry
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place
from logbridge._source.source import HEAD_BYTES, Source
from logbridge._source.states import file_states
from logbridge._workers import FILE_WEIGHT, spread


class Question(NamedTuple):
    place: Place
    options: LogOptions
    named: bool
    kind: str | None
    """What its name says that it is, if no built-in reader opens such files."""


class Verdict(NamedTuple):
    reader: str = ""
    near_miss: str = ""
    warnings: Sequence[str] = ()
    is_text: bool = False


def reader_for(question: Question, registry: Registry) -> Verdict:
    place, options, named, kind = question
    if not (readers := registry.outside_readers if kind else registry.readers):
        return Verdict()
    source, warnings = Source(LogFile(place, options.encoding), named=named), list[str]()
    reader = detect(source, readers, options, warnings.append)
    return Verdict(reader.name if reader else "", "", warnings, bool(source.head_text))


def judge(question: Question, registry: Registry) -> Verdict:
    if (verdict := reader_for(question, registry)).reader:
        return verdict
    why = near_miss(question.place, registry, question.options, unopened=bool(question.kind))
    return verdict._replace(near_miss=why or "")


@dataclass
class Judge:
    registry: Registry
    on_workers: WorkerRegistry
    memory: Memory
    context: Callable[[LogOptions], str]
    """Gives all else that a verdict depends on: the options, and the readers' code."""
    executor: Executor | None = None

    def __call__(self, questions: Sequence[Question]) -> Iterator[Verdict | Exception]:
        keys = list(map(self._key, questions))
        recalled = (key and self.memory.recall(key) for key in keys)
        known = [Verdict(*fields) if fields else None for fields in recalled]
        open_ones = [
            (q, _weight(q)) for q, verdict in zip(questions, known, strict=True) if not verdict
        ]
        total = sum(weight for _, weight in open_ones)
        judged = spread(
            partial(_on_worker, self.on_workers), open_ones, total, self.executor, self._here
        )
        for question, key, verdict in zip(questions, keys, known, strict=True):
            found = verdict or next(judged) or self._here(question)
            # A database may change in its journal alone, and a binary file is judged quickly.
            if key and not verdict and isinstance(found, Verdict) and found.is_text:
                self.memory.note(key, found)
            yield found

    def _here(self, question: Question) -> Verdict | Exception:
        try:
            return judge(question, self.registry)
        except Exception as error:
            return error

    def _key(self, question: Question) -> tuple[object, ...] | None:
        """A third party's reader may go by more than the file, so its verdict is not kept."""
        place, options, named, kind = question
        if self.memory.is_kept and place.fs is None and not (kind or self.registry.outside_readers):
            with suppress(OSError, LogbridgeError):
                return place.path, named, [*file_states(place)], self.context(options)
        return None


def _on_worker(registry: WorkerRegistry, question: Question) -> Verdict | Exception | None:
    """Not every error can travel, so the caller meets it again for itself."""
    with suppress(Exception):
        return judge(question, registry())
    return None


def _weight(question: Question) -> int:
    if question.place.fs is None and not question.kind:
        with suppress(OSError):
            return FILE_WEIGHT + min(os.path.getsize(question.place.path), HEAD_BYTES)
    return 0
