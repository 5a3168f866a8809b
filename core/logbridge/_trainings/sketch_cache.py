"""Remembers the sketches of unchanged logs, so that a new log is compared without reading them."""

from __future__ import annotations

import hashlib
import json
import os
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from logbridge._files.jobs import Job
from logbridge._source.place import scheme_of
from logbridge._trainings.sketches import WINDOW, Sketch

_KEPT_SECONDS = 90 * 86_400


class Outline(NamedTuple):
    """All that the survey needs of a log."""

    sketches: list[Sketch]
    has_runs: bool


@dataclass
class SketchCache:
    """This one remembers nothing."""

    def known(self, jobs: Sequence[Job]) -> list[Outline | None]:
        return [None] * len(jobs)

    def note(self, job: Job, outline: Outline) -> None:
        pass

    def save(self) -> None:
        pass


@dataclass
class SavedSketches(SketchCache):
    """In the user's cache folder, a file for each set of paths. Losing it costs only time."""

    paths: Sequence[str]
    _outlines: dict[str, Outline] = field(default_factory=dict)
    _has_news: bool = False

    def known(self, jobs: Sequence[Job]) -> list[Outline | None]:
        keys = list(map(_key, jobs))
        wanted = set(keys)
        with suppress(OSError, ValueError, TypeError, KeyError), self._file().open() as lines:
            for key, has_runs, sketches in map(json.loads, lines):
                if key in wanted:
                    self._outlines[key] = Outline(list(map(_parsed, sketches)), has_runs)
        return [self._outlines.get(key) for key in keys]

    def note(self, job: Job, outline: Outline) -> None:
        if job.stamp:
            self._outlines[_key(job)], self._has_news = outline, True

    def save(self) -> None:
        if not self._has_news:
            return
        file = self._file()
        with suppress(OSError):
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            for old in file.parent.iterdir():
                if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                    old.unlink()
            with (unfinished := file.with_suffix(f".{os.getpid()}")).open("w") as lines:
                for key, (sketches, has_runs) in self._outlines.items():
                    lines.write(json.dumps([key, has_runs, list(map(_plain, sketches))]) + "\n")
            unfinished.replace(file)
        self._outlines = {}

    def _file(self) -> Path:
        from platformdirs import user_cache_path

        paths = [path if scheme_of(path) else os.path.abspath(path) for path in self.paths]
        name = hashlib.sha256(ascii(paths).encode()).hexdigest()[:32]
        return user_cache_path("logbridge", appauthor=False) / "sketches" / f"{name}.jsonl"


def _key(job: Job) -> str:
    log_input = job.inputs[0]
    where = log_input.places[0].origin, log_input.part
    return ascii((job.stamp, *where, log_input.name_parts)) if job.stamp else ""


def _plain(sketch: Sketch) -> dict[str, Any]:
    return vars(sketch) | {"windows": b64encode(sketch.windows.tobytes()).decode()}


def _parsed(fields: dict[str, Any]) -> Sketch:
    windows = np.frombuffer(b64decode(fields["windows"]), np.float32).reshape(-1, WINDOW + 1)
    fields.update(windows=windows, path=tuple(fields["path"]))
    return Sketch(**fields)
