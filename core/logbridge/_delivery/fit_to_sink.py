"""Fits a run to one destination: to what its sink carries, and to its name for the parent."""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace

import numpy as np

from logbridge._building.draft import Draft, points_digest
from logbridge._delivery.ledger import Counts, expected_counts
from logbridge._run import Run, Series, all_series
from logbridge._sink import Sink

_PROVEN_FIELDS = ("title", "parent", "group", "job_type", "status")
_LONGEST_COUNTS = 900


def fit_to_sink(draft: Draft, sink: Sink, parent: str | None) -> Draft:
    """`parent` is None if the run has one that this destination lacks."""
    run = draft.run
    if not (run.attachments or draft.migrated):
        return draft
    left = draft.left_behind + Counts(
        (each.kind, f"{sink.name} cannot hold them")
        for each in run.attachments
        if each.kind not in sink.carries
    )
    if parent is None:
        left["parents", "the parent did not arrive"] += 1
    attachments = [each for each in run.attachments if each.kind in sink.carries]
    title = run.title or run.name * draft.migrated
    draft = replace(
        draft,
        run=replace(run, attachments=attachments, title=title, parent=parent or ""),
        left_behind=left,
        # The next migration must look at it again, to link it.
        stamp="" if parent is None else draft.stamp,
        carried=draft.carried.intersection(sink.carries),
    )
    if draft.migrated and draft.stamp:
        # So that a later migration can verify the run and count it, and not read its source.
        draft.proof = proof_of(sink.as_stored(draft.run), sink)
        counts = [[*key, count] for key, count in expected_counts(draft, sink).items()]
        draft.counts = counts if len(json.dumps(counts)) <= _LONGEST_COUNTS else []
    return draft


def uncarried_notes(draft: Draft, sink: Sink) -> list[str]:
    """A line for the report, if the sink does not carry some of the run's attachments."""
    kinds = draft.report.attachments.items()
    left = [f"{kind} x{count:,}" for kind, count in kinds if kind not in sink.carries]
    return [f"{sink.name} cannot hold these, so they are left out: {', '.join(left)}"] * bool(left)


def proof_of(stored: Run, sink: Sink) -> str:
    """A hash of what reads back exactly. Times do not."""
    timeless = {
        name: Series(s.steps, np.where(np.isnan(s.values), np.nan, s.values), np.zeros(len(s)))
        for name, s in all_series(stored).items()
    }
    facts = [getattr(stored, field) for field in _PROVEN_FIELDS if field in sink.reads_back]
    points = points_digest(Run(name="", metrics=timeless))
    return hashlib.sha256(ascii((points, facts)).encode()).hexdigest()[:16]
