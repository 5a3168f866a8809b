"""What `--into` needs in both stores, to add metrics to a run that is already there.

W&B cannot add to a stored row, so the points get new rows after the last one. Their real steps are
stored under `logbridge_step`. That key is their x axis, and tells them from what others logged.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

from logbridge import Existing, Held, LogbridgeError, Run, Series
from logbridge_plugins.wandb.layout.history import as_float
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import Project, stored_key
from logbridge_plugins.wandb.layout.rows import Timeline
from logbridge_plugins.wandb.runfile.writing import Piece


def foreign_piece(
    project: Project,
    run_id: str,
    *,
    title: str,
    tags: Sequence[str],
    notes: str,
    summary: Mapping[str, Any],
    last_step: int,
    status: str,
    start: float,
    runtime: float,
    definitions: Sequence[Any],
) -> Piece:
    """A piece for a run that logbridge did not make. A resume must state all this again."""
    nothing = Run(name=title, metrics={})
    end = start + (0.0 if math.isnan(runtime) else runtime)
    return Piece(
        run=nothing,
        timeline=Timeline.of(nothing),
        manifest=Manifest(last_step=last_step, start=start, end=end, status=status),
        project=project,
        run_id=run_id,
        title=title,
        tags=tags,
        notes=notes,
        sequel=1,
        earlier_summary=summary,
        definitions=definitions,
        is_foreign=True,
    )


def unchanged(manifest: Manifest) -> Run:
    """An empty append, which repeats what the manifest says of one of our own runs."""
    return Run(
        name=manifest.name,
        metrics={},
        results=manifest.results,
        tags=manifest.tags,
        notes=manifest.notes,
        status=cast(Any, manifest.status),
        end=manifest.end,
        mark=manifest.mark,
    )


def require_whole(held: Held) -> None:
    if not held.complete:
        cause = held.pending or "its own import was cut off; run that again first"
        raise LogbridgeError(f"{held.name} takes no metrics now: {cause}")


def still_running(title: str) -> LogbridgeError:
    return LogbridgeError(
        f"{title} is still running, and W&B would mix up the rows of two writers. "
        "Run this again when it has ended"
    )


def existing(
    name: str,
    keys: Collection[str],
    added: Mapping[str, Series],
    metrics: Sequence[str],
    handle: object,
) -> Existing:
    """`keys` are those of the run's history and summary."""
    return Existing(
        name=name,
        taken=[each for each in metrics if stored_key(each) in keys and each not in added],
        added={each: added[each] for each in metrics if each in added},
        handle=handle,
    )


def runtime_in(summary: Mapping[str, Any]) -> float:
    internal = summary.get("_wandb")
    stated = internal.get("runtime") if isinstance(internal, Mapping) else None
    return as_float(summary.get("_runtime") if stated is None else stated)


def require_one(ids: Collection[str], wanted: str) -> None:
    if len(ids) > 1:
        some = ", ".join(sorted(ids)[:5])
        raise LogbridgeError(f'{len(ids)} runs are called "{wanted}"; give --into an id: {some}')
