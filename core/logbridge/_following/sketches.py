"""Keeps the sketches of followed logs, so that a search need not read them all again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from logbridge._files.jobs import Job
from logbridge._source.states import file_states
from logbridge._trainings.sketch_cache import Outline, SketchCache


@dataclass
class FollowedSketches(SketchCache):
    """A log's beginning stays as it grows. Its end matters only when another log turns up."""

    refresh_all: bool = False
    _outlines: dict[object, tuple[object, Outline]] = field(default_factory=dict)
    _states: dict[object, object] = field(default_factory=dict)
    _young: set[str] = field(default_factory=set)

    def known(self, jobs: Sequence[Job]) -> list[Outline | None]:
        keys = [
            (job.inputs[0].shown, job.inputs[0].reader, job.inputs[0].name_parts) for job in jobs
        ]
        self._states = dict(zip(keys, map(_state_of, jobs), strict=True))
        self._outlines = {key: self._outlines[key] for key in keys if key in self._outlines}
        has_news = self.refresh_all or len(self._outlines) < len(keys)
        for key, (state, outline) in list(self._outlines.items()):
            if state != self._states[key] and (has_news or _is_young(outline)):
                del self._outlines[key]
        return [self._outlines[key][1] if key in self._outlines else None for key in keys]

    def note(self, job: Job, outline: Outline) -> None:
        log_input = job.inputs[0]
        key = log_input.shown, log_input.reader, log_input.name_parts
        self._outlines[key] = self._states[key], outline
        (self._young.add if _is_young(outline) else self._young.discard)(log_input.places[0].path)

    def has_young(self, paths: Iterable[str]) -> bool:
        return not self._young.isdisjoint(paths)


def _is_young(outline: Outline) -> bool:
    return any(sketch.is_young for sketch in outline.sketches[-1:]) or not outline.sketches


def _state_of(job: Job) -> object:
    with suppress(Exception):
        return job.stamp or list(file_states(job.inputs[0].places[0]))
    return None
