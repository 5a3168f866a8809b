"""The manifest: what logbridge wrote to a run, as JSON text under the key `_logbridge`.

It is stored twice. The config gets it as a write begins, so that half an upload is known as ours.
The summary gets it after the rows that it counts.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields
from typing import Any

from logbridge import Run
from logbridge_plugins.place import Place
from logbridge_plugins.wandb.layout.names import stored_key
from logbridge_plugins.wandb.layout.rows import Timeline


@dataclass(frozen=True)
class Manifest:
    name: str = ""
    mark: str = ""
    rows: int = 0
    first_step: int = -1
    last_step: int = -1
    start: float = 0.0
    end: float = 0.0
    status: str = "finished"
    axis: str = ""
    """A key that repeats the step, where the framework's live runs use one as x axis."""
    metrics: list[str] = field(default_factory=list)
    summary: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    notes: str = ""
    added: list[str] = field(default_factory=list)
    """The metrics of `--into`, whose rows are among those counted."""
    attached: int = 0
    """How many lines of the run's index belong to it."""
    media: list[str] = field(default_factory=list)
    """The keys of the cells that show attachments."""
    title: str = ""
    """This and the fields below are the `Place` of a migrated run."""
    parent: str = ""
    group: str = ""
    job_type: str = ""
    project: str = ""

    @classmethod
    def parse(cls, text: object) -> Manifest | None:
        try:
            stored = json.loads(text) if isinstance(text, str) else None
        except (ValueError, RecursionError):
            return None
        if isinstance(stored, dict):
            stored = {key: _KINDS[key]() for key in _OPTIONAL} | stored
        if not isinstance(stored, dict) or any(
            type(stored.get(key)) is not kind for key, kind in _KINDS.items()
        ):
            return None
        names = stored["metrics"] + stored["summary"] + stored["added"] + stored["media"]
        if not all(isinstance(name, str) for name in names):
            return None
        return cls(**{key: stored[key] for key in _KINDS})

    @classmethod
    def of(cls, run: Run, timeline: Timeline, before: Manifest | None = None) -> Manifest:
        """The manifest once `run` is stored, or appended to what `before` tells of."""
        before = before or cls(start=float(run.start), axis=run.step_metric or "")
        steps = timeline.steps
        metrics = list(dict.fromkeys([*before.metrics, *run.metrics]))
        summary = list(dict.fromkeys([*before.summary, *run.summary]))
        keys = ((name, stored_key(name, before.axis)) for name in metrics + summary)
        return cls(
            name=run.name,
            mark=run.mark,
            rows=before.rows + len(steps),
            first_step=int(steps[0]) if len(steps) and not before.rows else before.first_step,
            last_step=int(steps[-1]) if len(steps) else before.last_step,
            start=before.start,
            end=float(run.end),
            status=run.status,
            axis=before.axis,
            metrics=metrics,
            summary=summary,
            renamed={name: key for name, key in keys if key != name},
            results=dict(run.results),
            tags=dict(run.tags),
            notes=run.notes,
            added=before.added,
            attached=before.attached,
            media=before.media,
            **{name: getattr(run if run.title else before, name) for name in _PLACE},
        )

    def text(self) -> str:
        # Empty optional fields are left out, to equal the text that earlier releases stored.
        stated = {key: value for key, value in vars(self).items() if value or key not in _OPTIONAL}
        return json.dumps(stated, separators=(",", ":"))


# The manifest has the name of every run, migrated or not.
_PLACE = tuple(spec.name for spec in fields(Place) if spec.name != "name")
_OPTIONAL = ("added", "attached", "media", *_PLACE)
_KINDS = {key: type(value) for key, value in vars(Manifest()).items()}
