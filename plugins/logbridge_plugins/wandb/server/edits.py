"""What people have changed in a run on the server, which an append or a rewrite keeps."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from logbridge import Series
from logbridge_plugins.wandb.layout.history import as_float
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import (
    display_name,
    encodable,
    group_name,
    stored_key,
    tag_texts,
)
from logbridge_plugins.wandb.runfile.read_back import comparable
from logbridge_plugins.wandb.runfile.writing import Piece, group_of, job_type_of
from logbridge_plugins.wandb.server.visibility import closing_manifest_of, manifest_of


def with_peoples_edits(piece: Piece, old: Sequence[Any]) -> Piece:
    for run in old:
        manifest = manifest_of(run) or Manifest()
        own, shown = tag_texts(manifest.tags), list(run.tags or ())
        # A tag's value that someone changed is a tag removed and another added.
        tags = [tag for tag in piece.tags if tag in shown or tag not in own]
        tags += [tag for tag in shown if tag not in own]
        group, job_type = getattr(run, "group", None), getattr(run, "job_type", None)
        piece = replace(
            piece,
            tags=list(dict.fromkeys(tags)),
            title=_kept(run.name, display_name(manifest.title or manifest.name), piece.title),
            notes=_kept(run.notes, encodable(manifest.notes), piece.notes),
            group=_kept(group, group_of(manifest), piece.group),
            job_type=_kept(job_type, job_type_of(manifest), piece.job_type),
            edited_summary={**piece.edited_summary, **_edited_results(run)},
        )
    return piece


def peoples_edits(run: Any) -> list[str]:
    manifest = manifest_of(run) or Manifest()
    labels = {
        "a new name": (run.name, display_name(manifest.title or manifest.name)),
        "notes": (run.notes, encodable(manifest.notes)),
        "a group": (getattr(run, "group", None), _written_group(manifest)),
    }
    return [
        *(what for what, (shown, written) in labels.items() if shown and shown != written),
        *(f"the tag {tag}" for tag in run.tags or () if tag not in tag_texts(manifest.tags)),
        *(f"the result {key}" for key in _edited_results(run)),
    ]


def edited_last_values(run: Any, curves: Mapping[str, Series]) -> dict[str, Any]:
    """The summary values that someone has put in place of a curve's last one."""
    if not (manifest := closing_manifest_of(run)):
        return {}
    edited = {}
    for name, series in curves.items():
        key = stored_key(name, manifest.axis)
        last, shown = float(series.values[-1]), run.summary_metrics.get(key)
        if shown is not None and math.isfinite(last) and as_float(shown) != last:
            edited[key] = shown
    return edited


def _edited_results(run: Any) -> dict[str, Any]:
    manifest = closing_manifest_of(run) or Manifest()
    results = {
        stored_key(name, manifest.axis): value
        for name, value in manifest.results.items()
        if name not in (*manifest.metrics, *manifest.summary)
    }
    shown = {key: run.summary_metrics.get(key, value) for key, value in results.items()}
    return {
        key: value for key, value in shown.items() if comparable(value) != comparable(results[key])
    }


def _kept(shown: str | None, written: str, new: str) -> str:
    return new if (shown or "") == written else shown or ""


def _written_group(manifest: Manifest) -> str:
    """The manifest has a migrated run's. Another run's is in its mark."""
    with suppress(ValueError, AttributeError):
        return group_of(manifest) or group_name(str(json.loads(manifest.mark).get("group") or ""))
    return group_of(manifest)
