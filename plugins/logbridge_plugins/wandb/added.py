"""Metrics that `--into` adds to any run.

A stored row cannot be extended, so they get rows after the last. Their steps stand under a key of
their own, which is their x axis and also tells them from what others logged.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

from logbridge import Existing, Held, LogbridgeError, Run, Series
from logbridge_plugins.wandb.history import as_float
from logbridge_plugins.wandb.ledger import Ledger
from logbridge_plugins.wandb.names import Project, stored_key
from logbridge_plugins.wandb.rows import Timeline
from logbridge_plugins.wandb.writing import Piece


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
    """For a run that logbridge did not make: all that resuming it must say again."""
    nothing = Run(name=title, metrics={})
    end = start + (0.0 if math.isnan(runtime) else runtime)
    return Piece(
        run=nothing,
        timeline=Timeline.of(nothing),
        ledger=Ledger(last_step=last_step, start=start, end=end, status=status),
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


def unchanged(ledger: Ledger) -> Run:
    """A tail that leaves one of our own runs as it is."""
    return Run(
        name=ledger.name,
        metrics={},
        results=ledger.results,
        tags=ledger.tags,
        notes=ledger.notes,
        status=cast(Any, ledger.status),
        end=ledger.end,
        mark=ledger.mark,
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


def only_one(ids: Collection[str], wanted: str) -> None:
    if len(ids) > 1:
        some = ", ".join(sorted(ids)[:5])
        raise LogbridgeError(f'{len(ids)} runs are called "{wanted}"; give --into an id: {some}')
