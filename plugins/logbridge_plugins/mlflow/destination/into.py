"""Metrics that `--into` adds to any run.

A tag claims each one's key before its first point is sent, so the next import finishes what a
kill cut off.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from logbridge import Existing, LogbridgeError, Series
from logbridge_plugins.mlflow.layout import encoding
from logbridge_plugins.mlflow.layout.keys import assign_keys, digest, import_id, recorded_name
from logbridge_plugins.mlflow.layout.manifest import (
    ADDED_PREFIX,
    REPLACED_TAG,
    Manifest,
    added_names,
)
from logbridge_plugins.mlflow.stores.store import ID_TAG, Points, Store, StoredRun


def find_run(store: Store, experiments: Sequence[str], wanted: str) -> StoredRun | None:
    """By id, or else by name in those experiments."""
    if re.fullmatch("[0-9a-f]{32}", wanted):
        # If the store cannot be reached, the search by name will say so.
        with suppress(LogbridgeError):
            if not (run := store.run(wanted)).deleted:
                return run
    own_id = import_id(wanted)
    runs = [
        run
        for experiment in experiments
        for run in store.lookup(experiment, {own_id: wanted})
        if wanted == run.name or own_id == run.tags.get(ID_TAG)
    ]
    runs = [run for run in runs if REPLACED_TAG not in run.tags] or runs
    if len(runs) > 1:
        ids = ", ".join(run.id for run in runs[:5])
        raise LogbridgeError(f'{len(runs)} runs are called "{wanted}"; give --into an id: {ids}')
    return runs[0] if runs else None


def existing(store: Store, run: StoredRun, metrics: Sequence[str]) -> Existing:
    added, keys = added_names(run.tags), store.metric_keys(run.id)
    names = {recorded_name(name): name for name in metrics}
    others = {*Manifest.of(run.tags).series.values(), *(key for key in keys if key not in added)}
    own = [key for key in keys if added.get(key) in names]
    return Existing(
        name=run.name,
        taken=[name for key, name in names.items() if key in others],
        added={
            names[added[key]]: encoding.as_series(_as_sent(points))
            for key, points in store.histories(run, own).items()
        },
        handle=run,
    )


def add_metrics(
    store: Store, run: StoredRun, metrics: Mapping[str, Series], ignores_case: Callable[[], bool]
) -> None:
    keys = {name: key for key, name in added_names(run.tags).items()}
    new = [name for name in map(recorded_name, metrics) if name not in keys]
    keys |= assign_keys(
        new, [*keys.values(), *store.metric_keys(run.id)], ignores_case=ignores_case
    )
    with store.transaction():
        store.set_tags(run.id, _claims({keys[name]: name for name in new}))
        store.add_points(
            run.id, {keys[recorded_name(name)]: encoding.points(s) for name, s in metrics.items()}
        )


def carry_over(store: Store, old: StoredRun, run_id: str) -> None:
    if added := added_names(old.tags):
        store.set_tags(run_id, _claims(added))
        stored = store.histories(old, [k for k in store.metric_keys(old.id) if k in added])
        store.add_points(run_id, {key: _as_sent(points) for key, points in stored.items()})


def _claims(names: Mapping[str, str]) -> dict[str, str]:
    return {ADDED_PREFIX + digest(key, 16): json.dumps([key, name]) for key, name in names.items()}


def _as_sent(points: Points) -> Points:
    steps, values, milliseconds = points.by_step()
    return Points(steps.astype(np.int64), values, milliseconds.astype(np.int64))
