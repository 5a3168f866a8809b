"""Reads each log once, alone, to learn which must be put together to give their trainings."""

from __future__ import annotations

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING

from logbridge._files.jobs import Job, LogInput
from logbridge._files.neighbours import lie_side_by_side, snapshot_family
from logbridge._files.sidecars import error_paths
from logbridge._plugins import Registry
from logbridge._run_names import run_path
from logbridge._runs.draft import ParsedLog
from logbridge._trainings.candidates import Pair, candidate_pairs
from logbridge._trainings.loader import Loader
from logbridge._trainings.sketch_cache import Outline, SketchCache
from logbridge._trainings.workers import Progress, Reading, pickled

if TYPE_CHECKING:
    from concurrent.futures import Executor

# Logs wait in memory up to this many points, and after that in a temporary file.
_POINTS_IN_MEMORY = 500_000
_POINTS_OF_A_LOG = 500


@dataclass
class Survey:
    loader: Loader
    registry: Registry
    cache: SketchCache = field(default_factory=SketchCache)
    executor: Executor | None = None
    progress: Progress | None = None
    keeps_logs: bool = True
    has_read: bool = False
    _waiting: dict[object, ParsedLog | bytes | int] = field(default_factory=dict)
    """Each log, or where it lies in the file."""
    _points: int = 0
    _file: IO[bytes] | None = None

    def __call__(self, alone: Sequence[Job]) -> tuple[list[list[int]], set[int]]:
        """Groups the positions of jobs of one log each. Also gives those that hold no run."""
        inputs = [job.inputs[0] for job in alone]
        outlines = self.cache.known(alone)
        unknown = [at for at, outline in enumerate(outlines) if outline is None]
        self.has_read = bool(unknown)
        jobs = [alone[at] for at in unknown]
        read = (
            Reading(self.loader, self.registry, self.executor, self.progress).survey(jobs)
            if jobs
            else ()
        )
        for at, surveyed in zip(unknown, read, strict=True):
            outlines[at] = surveyed.outline
            if not surveyed.has_failed:
                self.cache.note(alone[at], surveyed.outline)
            self._keep(inputs[at], surveyed.log, surveyed.points)
        known = [outline or Outline([], False) for outline in outlines]
        no_runs = {at for at, outline in enumerate(known) if not outline.has_runs}
        return _connected(len(alone), _related(inputs, known)), no_runs

    def has(self, log_input: LogInput) -> bool:
        return _key(log_input) in self._waiting

    def take(self, log_input: LogInput) -> ParsedLog | None:
        """The log as it was read, which may be asked for once."""
        log = self._waiting.pop(_key(log_input), None)
        if isinstance(log, int) and self._file:
            self._file.seek(log)
            log = pickle.load(self._file)
        log = pickle.loads(log) if isinstance(log, bytes) else log
        return log if isinstance(log, ParsedLog) else None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _keep(self, log_input: LogInput, kept: ParsedLog | bytes | None, points: int) -> None:
        if not self.keeps_logs or kept is None:
            return
        self._points += _POINTS_OF_A_LOG + points
        if self._points <= _POINTS_IN_MEMORY:
            self._waiting[_key(log_input)] = kept
            return
        # With a full disk, the log is read again.
        with suppress(OSError):
            self._file = file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            position = file.seek(0, 2)
            file.write(kept if isinstance(kept, bytes) else pickled(kept))
            file.flush()
            self._waiting[_key(log_input)] = position


def _key(log_input: LogInput) -> object:
    return log_input.places[0].shown, log_input.part


def _related(inputs: Sequence[LogInput], outlines: Sequence[Outline]) -> Iterator[Pair]:
    families: dict[object, list[int]] = defaultdict(list)
    for at, log_input in enumerate(inputs):
        for family in filter(None, _families(log_input)):
            families[family].append(at)
    for first, *others in families.values():
        yield from ((first, other) for other in others)
    with_runs = {inputs[at].places[0].segments: at for at, o in enumerate(outlines) if o.has_runs}
    for path, at in with_runs.items():
        yield from ((at, with_runs[each]) for each in error_paths(path) if each in with_runs)
    # A hundred checkpoints would pass for a crowd, so the furthest of a training stands for all.
    stale: set[int] = set()
    for family in families.values():
        copies = {
            at: outlines[at].sketches[-1] for at in family if _is_a_copy(inputs[at], outlines[at])
        }
        by_length = sorted(copies, key=lambda at: copies[at].length)
        furthest = {ascii([each[1] for each in copies[at].openings]): at for at in by_length}
        stale |= copies.keys() - furthest.values()
    owners = [at for at, each in enumerate(outlines) if at not in stale for _ in each.sketches]
    sketches = [s for at, each in enumerate(outlines) if at not in stale for s in each.sketches]
    if sketches:
        for one, other in candidate_pairs(sketches, [inputs[at] for at in owners]):
            ours, theirs = sketches[one], sketches[other]
            paths = (inputs[owners[at]].places[0].segments for at in (one, other))
            # Else a sweep with one seed would have to be in memory all at once.
            is_plain = not (ours.may_be_a_copy or ours.begins_midway or theirs.begins_midway)
            if not (is_plain and ours.writer == theirs.writer and lie_side_by_side(*paths)):
                yield owners[one], owners[other]


def _families(log_input: LogInput) -> Iterator[object]:
    """What its path or its id shares with logs that are read with it, whatever they hold."""
    place = log_input.places[0]
    yield log_input.run_id and (log_input.reader, log_input.run_id)
    yield log_input.name_parts.family
    if log_input.part is None:
        yield snapshot_family(place.segments)
        yield "at", run_path(place.segments, place.is_folder)


def _is_a_copy(log_input: LogInput, outline: Outline) -> bool:
    return bool(outline.sketches and snapshot_family(log_input.places[0].segments))


def _connected(count: int, pairs: Iterator[Pair]) -> list[list[int]]:
    groups = [[position] for position in range(count)]
    for pair in pairs:
        smaller, larger = sorted((groups[each] for each in pair), key=len)
        if smaller is not larger:
            larger += smaller
            for position in smaller:
                groups[position] = larger
    return [sorted(group) for group in {id(group): group for group in groups}.values()]
