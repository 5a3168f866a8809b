"""Adapts a run to one destination: its steps, its attachments, and its name for the parent."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace

import numpy as np

from logbridge._delivery.ledger import Counts, expected_counts, unheld_by
from logbridge._delivery.own_steps import with_own_steps
from logbridge._model import Run, Series, all_series
from logbridge._runs.draft import Draft, points_digest
from logbridge._sink import Sink

_PROVEN_FIELDS = ("title", "parent", "group", "job_type", "status")
_LONGEST_COUNTS = 900


def fit_to_sink(draft: Draft, sink: Sink, parent: str | None) -> Draft:
    """`parent` is None if the run has one that this destination lacks."""
    if not (draft.run.attachments or draft.migrated):
        return draft
    draft = with_own_steps(draft, sink)
    run = draft.run
    left = draft.left_behind + Counts(
        (each.kind, unheld_by(sink)) for each in run.attachments if each.kind not in sink.carries
    )
    if parent is None:
        left["parents", "the parent did not arrive"] += 1
    attachments = [each for each in run.attachments if each.kind in sink.carries]
    title = run.title or (run.name if draft.migrated else "")
    return replace(
        draft,
        run=replace(run, attachments=attachments, title=title, parent=parent or ""),
        left_behind=left,
        # The next migration must look at it again, to link it.
        stamp="" if parent is None else draft.stamp,
        carried=draft.carried.intersection(sink.carries),
    )


def add_proof(draft: Draft, sink: Sink) -> None:
    """Lets a later migration verify and count the run by its mark, and not read its source."""
    stored = sink.as_stored(draft.run)
    draft.proof = proof_of(stored, sink)
    expected = expected_counts(draft, stored, sink)
    counts = [[*key, count] for key, count in expected.items()]
    # With none, the next migration reads the run again, and so fails again if points are missing.
    fits = len(json.dumps(counts)) <= _LONGEST_COUNTS
    draft.counts = counts if fits and not expected["points", unheld_by(sink)] else []


def uncarried_notes(draft: Draft, sink: Sink) -> list[str]:
    """A line for the report, if the sink does not carry some of the run's attachments."""
    kinds = draft.report.attachments.items()
    left = [f"{kind} x{count:,}" for kind, count in kinds if kind not in sink.carries]
    return (
        [f"{sink.name} cannot hold these, so they are left out: {', '.join(left)}"] if left else []
    )


def proof_of(stored: Run, sink: Sink) -> str:
    """A hash of what a tracker gives back exactly, which leaves out times."""
    timeless = {
        name: Series(s.steps, np.where(np.isnan(s.values), np.nan, s.values), np.zeros(len(s)))
        for name, s in all_series(stored).items()
    }
    facts = [getattr(stored, field) for field in _PROVEN_FIELDS if field in sink.reads_back]
    points = points_digest(Run(name="", metrics=timeless))
    return hashlib.sha256(ascii((points, facts)).encode()).hexdigest()[:16]
