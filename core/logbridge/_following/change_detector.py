"""Tells, from one `stat` of each log and folder, what has changed since the logs were found."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from logbridge._command import Command
from logbridge._files.detect import detect
from logbridge._files.discover import discover
from logbridge._files.file_types import MEDIA, WEIGHTS, kind_by_name
from logbridge._files.folder_cache import FolderCache, State, state_of
from logbridge._files.jobs import Job
from logbridge._files.walk import Detection, SearchCache
from logbridge._following.globs import FollowedPath
from logbridge._following.rotation import is_rotated_name
from logbridge._following.sketches import FollowedSketches
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place, scheme_of
from logbridge._source.source import Source

# Of the files that are no log yet, each look checks the newest, and so many others in turn.
_NEWEST = 200
_IN_TURN = 300
# A failure may pass with no change to any file, so the search is repeated, on this share of a core.
_RETRY_SHARE = 0.005
_SHORTEST_RETRY = 5.0


@dataclass(slots=True, eq=False)
class _File:
    path: str
    state: State
    detection: Detection
    """Of the file itself, or of the folder whose log it is part of."""


class ChangeDetector:
    def __init__(self, command: Command, paths: Sequence[str | Place]) -> None:
        self._command, self._paths = command, paths
        texts = [path for path in paths if isinstance(path, str)]
        self._patterns = [FollowedPath(t) for t in texts if not scheme_of(t) or os.path.exists(t)]
        self._has_urls = len(self._patterns) < len(texts)
        self._outside_readers = command.registry.outside_readers
        self._cache = SearchCache(FolderCache(self._bulk_kind))
        self._sketches = command.survey.cache = FollowedSketches()
        command.survey.keeps_logs = False
        self._walker = command.walker()
        self._named: set[str] = set()
        self._always: list[_File] = []
        self._newest: deque[_File] = deque(maxlen=_NEWEST)
        self._in_turn: deque[_File] = deque()
        self._plan_at = 0.0

    def changed_logs(self) -> set[str] | None:
        """The paths of the logs that were written to. None if the jobs must be planned anew."""
        moved = [self._cache.listings.refresh(), *(each.refresh() for each in self._patterns)]
        if any(moved) or self._has_urls or time.monotonic() >= self._plan_at:
            return None
        others = [*self._newest, *self._next_in_turn()]
        changed: dict[str, Detection] = {}
        for file in (*self._always, *others):
            if (state := state_of(file.path)) == file.state:
                continue
            # A reader of folders may have been waiting for an empty file's first bytes.
            if not (state and file.state and file.state[1]):
                return None
            file.state = state
            changed[file.detection.place.path] = file.detection
            if not file.detection.log and file not in self._newest:
                self._newest.append(file)
        # A log that had only just begun may now show whose it is.
        if self._sketches.has_young(changed):
            return None
        return set(changed) if all(map(self._still_holds, changed.values())) else None

    def plan(self, mirrored: Sequence[str] = (), *, afresh: bool = False) -> list[Job]:
        """`afresh` trusts no listing, and is for the last look.

        A rotated copy of a `mirrored` path is left out, since the mirror has its rows.
        """
        command, cache, began = self._command, self._cache, time.thread_time()
        if afresh:
            cache.listings.clear()
            self._sketches.refresh_all = True
        named = [
            Detection(place, None, state_of(place.path), None)
            for place in self._named_places()
            if not os.path.isdir(place.path)
        ]
        self._named = {detection.place.path for detection in named}
        cache.begin_search()
        command.report.sources.clear()
        self._walker = command.walker()
        self._walker.cache = cache
        found = [
            log
            for log in command.find(self._walker, self._paths)
            if log.place.path in mirrored
            or not any(is_rotated_name(log.place.path, path) for path in mirrored)
        ]
        jobs = command.jobs_for(found, self._walker)
        self._track(named)
        rest = max((time.thread_time() - began) / _RETRY_SHARE, _SHORTEST_RETRY)
        self._plan_at = time.monotonic() + rest if command.report.sources else float("inf")
        return jobs

    def _named_places(self) -> Iterator[Place]:
        yield from (path for path in self._paths if isinstance(path, Place))
        for pattern in self._patterns:
            yield from (Place(os.path.abspath(path), path) for path in pattern.matches)

    def _track(self, named: list[Detection]) -> None:
        detections = {path: v for path, v in self._cache.detections.items() if v.place.fs is None}
        self._always = []
        others: list[_File] = []
        for detection in named:
            found = detections.pop(detection.place.path, detection)
            self._always.append(_File(detection.place.path, detection.state, found))
        for detection in detections.values():
            if not detection.place.is_folder:
                file = _File(detection.place.path, detection.state, detection)
                (self._always if detection.log else others).append(file)
            elif detection.log:
                for place in _files_in(detection.log.files or [detection.place]):
                    file = _File(place.path, state_of(place.path), detection)
                    is_bulk = kind_by_name(place.name) in (WEIGHTS, MEDIA)
                    (others if is_bulk else self._always).append(file)
        others.sort(key=lambda file: file.state[2] if file.state else 0)
        self._newest.clear()
        self._newest += others
        # Searches may come so often that a turn which began anew would never reach the end.
        next_path = self._in_turn[0].path if self._in_turn else ""
        self._in_turn = deque(others if len(others) > _NEWEST else ())
        self._in_turn.rotate(-next((n for n, f in enumerate(others) if f.path == next_path), 0))

    def _next_in_turn(self) -> Iterator[_File]:
        for _ in range(min(_IN_TURN, len(self._in_turn))):
            yield self._in_turn[0]
            self._in_turn.rotate(-1)

    def _still_holds(self, detection: Detection) -> bool:
        """More content may show a log, another dialect, or a further run in a store."""
        walker = self._walker.for_a_second_look()
        try:
            if detection.root is None:
                found = discover([detection.place], walker)
                return found == ([detection.log] if detection.log else [])
            return walker.detect_at(detection.place, detection.root) == detection.log
        except Exception:
            return False

    def _bulk_kind(self, folder: str, name: str) -> str | None:
        kind = kind_by_name(name)
        if kind not in (WEIGHTS, MEDIA) or (path := f"{folder}{os.sep}{name}") in self._named:
            return None
        if not self._outside_readers:
            return kind
        # A plugin may read any kind of file, and cannot tell while the file is empty.
        command = self._command
        with suppress(Exception):
            source = Source(LogFile(Place(path, path), command.options.encoding))
            taken = detect(source, self._outside_readers, command.options, command.warn)
            return kind if source.head and not taken else None
        return None


def _files_in(places: Sequence[Place]) -> Iterator[Place]:
    for place in places:
        if not place.is_folder:
            yield place
            continue
        with suppress(OSError):
            inner = [c for c in place.children() if not (c.is_folder and c.is_link)]
            yield from _files_in(inner)
