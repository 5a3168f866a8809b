"""Reads a stored run, for `verify` and as a source, under the names that it was given."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from logbridge import Curve, Facts, Item, LogbridgeError, Source
from logbridge_plugins.mlflow.layout.encoding import LARGEST, typed
from logbridge_plugins.mlflow.layout.hierarchy import place_in
from logbridge_plugins.mlflow.layout.manifest import (
    GROUP_TAG,
    IMAGES_TAG,
    JOB_TYPE_TAG,
    TABLES_TAG,
    Manifest,
    histories,
    is_origin,
    is_reserved,
)
from logbridge_plugins.mlflow.source.models import by_model
from logbridge_plugins.mlflow.stores.store import (
    ID_TAG,
    NOTES_TAG,
    PARENT_TAG,
    ArtifactsUnreachableError,
    Points,
    Store,
    StoredRun,
)
from logbridge_plugins.place import Place

_STATUSES: dict[str, Any] = {
    "RUNNING": "running",
    "SCHEDULED": "running",
    "FAILED": "failed",
    "KILLED": "killed",
}
# These list artifacts, by paths and ids that do not hold elsewhere.
_ARTIFACT_TAGS = ("mlflow.log-model.history", TABLES_TAG, IMAGES_TAG)
# Another MLflow would file the run under a parent that it does not have.
_RENAMED_TAGS = {PARENT_TAG: "parent_run_id", "mlflow.rootRunId": "root_run_id"}


def items(store: Store, run: StoredRun, source: Source) -> Iterator[Item]:
    manifest = Manifest.of(run.tags)
    if ID_TAG in run.tags and not run.is_complete:
        source.warn("the import that made this run was cut off, so it may lack points")
    tags = {
        manifest.tags.get(key) or _RENAMED_TAGS.get(key, key): text
        for key, text in run.tags.items()
        if not (is_reserved(key) or key in manifest.results or key in _ARTIFACT_TAGS)
        if not is_origin(key, run.tags)
    }
    if source.migrating:
        yield _take_structure(run, tags)
    params = store.params_of(run).items()
    yield Facts(
        config={
            manifest.params.get(k, k): _setting(text, manifest.typed.get(k)) for k, text in params
        },
        results={name: typed(run.tags[k]) for k, name in manifest.results.items() if k in run.tags},
        tags=tags,
        notes=run.tags.get(NOTES_TAG),
        status=_STATUSES.get(run.status, "finished"),
        start=run.start / 1000 if run.start else None,
        end=run.end / 1000 if run.end else None,
    )
    curves = by_model(dict(histories(store, run)), store.scored_models(run), run.id)
    yield from _curves(curves, set(manifest.summary.values()))
    if source.carry - {"log"}:
        yield from _attachments(store, run, source)
        return
    try:
        if artifacts := store.artifact_names(run):
            source.leave_out("artifacts", len(artifacts))
    except (LogbridgeError, OSError) as error:
        source.warn(f"its artifacts, which are left out, cannot be counted: {error}")


def _attachments(store: Store, run: StoredRun, source: Source) -> Iterator[Item]:
    from logbridge_plugins.mlflow.layout import media

    try:
        yield from media.items(store.artifacts(run).list(), run.tags, source)
    except ArtifactsUnreachableError as error:
        source.warn(
            f"its artifacts, if it has any, are left out: {error}; `--carry none` accepts that"
        )
        source.lacks("artifact folders", why="they cannot be reached")


def _take_structure(run: StoredRun, tags: dict[str, str]) -> Facts:
    """Remove the tags that stand for what a migration keeps in its own form."""
    imported = Place(group=tags.get(GROUP_TAG, "") if ID_TAG in run.tags else "")
    place = place_in(run.tags) or imported
    for key, text in ((GROUP_TAG, place.group), (JOB_TYPE_TAG, place.job_type)):
        if text and tags.get(key) == text:
            del tags[key]
    for key in (renamed for tag, renamed in _RENAMED_TAGS.items() if tag in run.tags):
        tags.pop(key, None)
    return Facts(group=place.group, job_type=place.job_type)


def _setting(text: str, exact: str | None) -> Any:
    with suppress(ValueError, RecursionError):
        if exact and str(value := json.loads(exact)) == text:
            return value
    return typed(text)


def _curves(named: dict[str, Points], summaries: set[str]) -> Iterator[Item]:
    curves = [points for name, points in named.items() if name not in summaries]
    last_step = max((points.steps.max() for points in curves), default=None)
    last_time = max((points.milliseconds.max() for points in curves), default=None)
    summary = {}
    for name, (steps, values, milliseconds) in named.items():
        values = np.where(np.abs(values) == LARGEST, np.copysign(np.inf, values), values)
        # The host puts a summary on the last row; one from elsewhere keeps its place as a curve.
        if name in summaries and (*steps, *milliseconds) == (last_step, last_time):
            summary[name] = float(values[0])
        else:
            yield Curve(name, steps, values, times=milliseconds / 1000)
    yield Facts(summary=summary)
