"""Remembers the sketches of unchanged logs, so that a new log is compared without reading them."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from logbridge._files.jobs import Job
from logbridge._files.memory import Memory
from logbridge._trainings.sketches import WINDOW, Sketch


class Outline(NamedTuple):
    """All that the survey needs of a log."""

    sketches: list[Sketch]
    has_runs: bool


@dataclass
class SketchCache:
    memory: Memory = field(default_factory=Memory)

    def known(self, jobs: Sequence[Job]) -> list[Outline | None]:
        return list(map(self._recalled, jobs))

    def note(self, job: Job, outline: Outline) -> None:
        if job.stamp and self.memory.is_kept:
            self.memory.note(_key(job), [outline.has_runs, list(map(_plain, outline.sketches))])

    def _recalled(self, job: Job) -> Outline | None:
        if job.stamp and (known := self.memory.recall(_key(job))):
            has_runs, sketches = known
            return Outline(list(map(_parsed, sketches)), has_runs)
        return None


def _key(job: Job) -> object:
    log_input = job.inputs[0]
    return "sketches", job.stamp, log_input.places[0].origin, log_input.part, log_input.name_parts


def _plain(sketch: Sketch) -> dict[str, Any]:
    return vars(sketch) | {"windows": b64encode(sketch.windows.tobytes()).decode()}


def _parsed(fields: dict[str, Any]) -> Sketch:
    windows = np.frombuffer(b64decode(fields["windows"]), np.float32).reshape(-1, WINDOW + 1)
    fields.update(windows=windows, path=tuple(fields["path"]))
    return Sketch(**fields)
