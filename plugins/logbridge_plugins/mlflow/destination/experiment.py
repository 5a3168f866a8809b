"""The runs that logbridge keeps in one experiment."""

from __future__ import annotations

import math
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

from logbridge import Attachment, Existing, Held, LiveRun, LogbridgeError, Run, UsageError
from logbridge_plugins.attachments.index import OWN_FOLDER
from logbridge_plugins.mlflow.destination import into
from logbridge_plugins.mlflow.destination.edits import ending_by_others, peoples_edits
from logbridge_plugins.mlflow.destination.writer import Writer
from logbridge_plugins.mlflow.layout import encoding, media
from logbridge_plugins.mlflow.layout.encoding import shown_name
from logbridge_plugins.mlflow.layout.hierarchy import place_in
from logbridge_plugins.mlflow.layout.keys import digest, import_id
from logbridge_plugins.mlflow.layout.manifest import (
    GROUP_TAG,
    JOB_TYPE_TAG,
    MARK_TAG,
    REPLACED_TAG,
    REPLACES_TAG,
    Manifest,
    added_names,
    histories,
)
from logbridge_plugins.mlflow.stores.artifacts import is_in_a_bucket
from logbridge_plugins.mlflow.stores.store import (
    ID_TAG,
    NOTES_TAG,
    PARENT_TAG,
    ArtifactsUnreachableError,
    Shortened,
    Store,
    StoredExperiment,
    StoredRun,
)
from logbridge_plugins.place import Place

_EXPERIMENT_NAME_LENGTH = 256
# Live trainings cannot write to the database meanwhile.
_POINTS_OF_A_SMALL_RUN, _LONGEST_GROUP = 5_000, 0.12


class Experiment:
    def __init__(self, connect: Callable[..., Store], name: str, artifact_root: str) -> None:
        """`connect(create=...)` gives the store, and makes a database only if asked to."""
        if not name.strip() or len(name) > _EXPERIMENT_NAME_LENGTH:
            raise UsageError(f"--project needs 1 to {_EXPERIMENT_NAME_LENGTH} characters in MLflow")
        self._connect, self._name, self._artifact_root = connect, name, artifact_root
        self._store = connect(create=False)
        self.id: str | None = None
        """As of the last `find` or `write`."""
        self.shortened: dict[str, Shortened] = defaultdict(dict)
        """By run, what the server did not take whole, as of the last write or `read`."""
        self._creating = threading.Lock()
        self._ids: dict[str, str] = {}
        """By name, the runs that were found or written."""
        self._waiting: list[Run] = []
        self._failures: dict[str, str] = {}
        self.writer = Writer(self._store, self.shortened, self.ignores_case)

    def find(self, names: Sequence[str]) -> dict[str, Held]:
        """A handle is the runs that have the name's id, with the best of them last."""
        found = self._look_up()
        if found and found.deleted:
            raise LogbridgeError(
                f'the experiment "{self._name}" is deleted at {self._store.address}. Restore it '
                f"(mlflow experiments restore -x {found.id}), or choose another --project"
            )
        self.id = found.id if found else None
        if self.id is None:
            return {}
        ours: dict[str, list[StoredRun]] = defaultdict(list)
        foreign: dict[str, list[StoredRun]] = defaultdict(list)
        for run in self._store.lookup(
            self.id, {import_id(name): shown_name(name) for name in names}
        ):
            (ours[run.tags[ID_TAG]] if ID_TAG in run.tags else foreign[run.name]).append(run)
        held = {}
        for name in names:
            if runs := _not_restored(ours[import_id(name)]):
                held[name] = _held(name, runs)
                self._ids[name] = held[name].handle[-1].id
            elif runs := foreign[shown_name(name)]:
                held[name] = Held(name=name, mark=None, handle=runs)
        return held

    def all_runs(self) -> list[Held]:
        """A run that was renamed has its new name, since only a digest of the first is kept."""
        found = self._look_up()
        if not found or found.deleted:
            return []
        by_id: dict[str, list[StoredRun]] = defaultdict(list)
        for run in self._store.imported_runs(found.id):
            by_id[run.tags[ID_TAG]].append(run)
        current = filter(None, map(_not_restored, by_id.values()))
        return [_held(_name_of(runs[-1]), runs) for runs in current]

    def live_runs(self, most: int) -> list[LiveRun]:
        found = self._look_up()
        runs = self._store.newest_of_others(found.id, most) if found and not found.deleted else []
        return [
            LiveRun(
                metrics=[key for key in run.metric_keys if not key.startswith("system/")],
                steps=partial(self._steps, run),
            )
            for run in runs
        ]

    def ignores_case(self) -> bool:
        return self.id is not None and self._store.ignores_case(self._name)

    def run_id(self, name: str) -> str:
        return self._ids.get(name, "")

    def remove(self, runs: Sequence[StoredRun]) -> None:
        for run in runs:
            self._store.delete_run(run.id)

    def edited_by_others(self, run: StoredRun) -> list[str]:
        children = self._store.children(run.experiment or self.id or "")
        own = (each for each in children if each.tags[PARENT_TAG] == run.id)
        others = [f"the child run {each.name}" for each in own if ID_TAG not in each.tags]
        return peoples_edits(self._store.run(run.id), self._store.params(run.id)) + others

    def write(self, run: Run, replacing: Sequence[StoredRun]) -> None:
        with self._creating:
            self.id = self.id or self._create(for_files=bool(run.title or run.attachments))
        is_plain = not (replacing or run.title or run.parent or run.attachments)
        is_small = sum(map(len, run.metrics.values())) <= _POINTS_OF_A_SMALL_RUN
        if self._store.prefers_many_runs and is_plain and is_small:
            self._waiting.append(run)
        else:
            parent = self._id_of(run.parent) if run.parent else ""
            self._ids[run.name] = self.writer.write(run, self.id, parent, replacing)

    def flush(self) -> dict[str, str]:
        self._write_waiting()
        failures, self._failures = self._failures, {}
        return failures | self.writer.flush()

    def _write_waiting(self) -> None:
        """Many in a transaction, since a commit costs more than a small run."""
        waiting, self._waiting = deque(self._waiting), []
        while waiting:
            group = [waiting.popleft()]
            try:
                with self._store.all_or_nothing():
                    until = time.monotonic() + _LONGEST_GROUP
                    self._write_new(group[0])
                    while waiting and time.monotonic() < until:
                        group.append(waiting.popleft())
                        self._write_new(group[-1])
            except Exception:
                for run in group:
                    self._write_alone(run)

    def _write_alone(self, run: Run) -> None:
        self._ids.pop(run.name, None)
        try:
            self._write_new(run)
        except Exception as error:
            self._failures[run.name] = (
                str(error) if isinstance(error, LogbridgeError) else repr(error)
            )

    def _write_new(self, run: Run) -> None:
        self._ids[run.name] = self.writer.write(run, self.id or "", "", ())

    def can_append(self, tail: Run, old: StoredRun) -> bool:
        return not encoding.displaces(tail, Manifest.of(old.tags))

    def added_by_others(self, runs: Sequence[StoredRun]) -> list[str]:
        others = [f"the restored copy {run.id}" for run in _twins(runs)]
        for run in runs:
            if (ending := ending_by_others(run)) and ending[0] == "RUNNING":
                others.append("a process that has resumed it")
            others += self._store.links(run)
            manifest = Manifest.of(run.tags)
            own = manifest.series | manifest.system | added_names(run.tags)
            others += [f"metric {key}" for key in self._store.metric_keys(run.id) if key not in own]
            try:
                names = self._store.artifact_names(run)
                is_unseen = not names and is_in_a_bucket(run) and not self._store.lists_buckets
                if OWN_FOLDER.rstrip("/") in names or is_unseen:
                    names = media.added_by_others(self._store.artifacts(run))
                others += [f"artifact {name}" for name in names]
            except ArtifactsUnreachableError as error:
                others.append(f"perhaps artifacts: {error}")
        return others

    def existing(self, run: str, metrics: Sequence[str], *, anywhere: bool) -> Existing | None:
        """With `anywhere`, a name is looked for in all experiments."""
        found = self._look_up()
        experiments = [found.id] if found and not found.deleted else []
        experiments = list(self._store.experiments()) if anywhere else experiments
        if not (stored := into.find_run(self._store, experiments, run)):
            return None
        self.id = stored.experiment
        return into.existing(self._store, stored, metrics)

    def add_metrics(self, points: Run, run: StoredRun) -> None:
        into.add_metrics(self._store, run, points.metrics, self.ignores_case)

    def read(self, name: str, run: StoredRun) -> Run:
        with self._store.connection():
            return self._read(name, run)

    def _read(self, name: str, run: StoredRun) -> Run:
        # A listing may have left out the status and the times.
        run = self._store.run(run.id)
        manifest = Manifest.of(run.tags)
        params = {key: encoding.storable(text) for key, text in self._store.params_of(run).items()}
        names = manifest.params
        self.shortened[name] = {
            names.get(key, key): int(length) if length.isdecimal() else None
            for key, length in manifest.shortened.items()
        }
        into = set(added_names(run.tags).values())
        own = ((key, each) for key, each in histories(self._store, run) if key not in into)
        place = place_in(run.tags) or Place()
        return Run(
            name=name,
            title=run.name,
            parent=place.parent if self._is_linked(run, place.parent) else "",
            group=place.group if GROUP_TAG in run.tags else "",
            job_type=place.job_type if JOB_TYPE_TAG in run.tags else "",
            tags={given: run.tags[key] for key, given in manifest.tags.items() if key in run.tags},
            notes=run.tags.get(NOTES_TAG, ""),
            metrics={key: encoding.as_series(each) for key, each in own},
            config={key: text for key, text in params.items() if key not in names}
            | {given: params[key] for key, given in names.items() if key in params},
            status=cast(Any, str(run.status).lower()),
            start=run.start / 1000 if run.start else math.nan,
            end=run.end / 1000 if run.end else math.nan,
        )

    def attachments(self, run: StoredRun) -> list[Attachment]:
        return media.stored(
            self._store.artifacts(run if run.artifact_uri else self._store.run(run.id))
        )

    def _steps(self, run: StoredRun, key: str) -> list[int]:
        return sorted(set(self._store.histories(run, [key])[key].steps.tolist()))

    def _create(self, *, for_files: bool) -> str:
        if self._store.is_outdated():
            self._reconnect(create=True)
        folder = os.path.join(self._artifact_root, import_id(self._name)[:12])
        location = folder if for_files and self._artifact_root else None
        return self._store.create_experiment(self._name, location)

    def _id_of(self, name: str) -> str:
        self._write_waiting()
        if name in self._failures or (name not in self._ids and not self.find([name])):
            raise LogbridgeError(f'its parent "{name}" is gone; run this again')
        return self._ids[name]

    def _is_linked(self, child: StoredRun, parent_name: str) -> bool:
        if not (parent_name and PARENT_TAG in child.tags):
            return False
        with suppress(LogbridgeError):
            parent = self._store.run(child.tags[PARENT_TAG])
            return not parent.deleted and (place_in(parent.tags) or Place()).name == parent_name
        return False

    def _look_up(self) -> StoredExperiment | None:
        if self._store.is_outdated():
            self._reconnect(create=False)
        return self._store.experiment(self._name)

    def _reconnect(self, *, create: bool) -> None:
        self._store = self._connect(create=create)
        self.writer = Writer(self._store, self.shortened, self.ignores_case)


def experiment_named(name: str) -> str:
    if name.strip() and len(name) <= _EXPERIMENT_NAME_LENGTH:
        return name
    return f"{name[: _EXPERIMENT_NAME_LENGTH - 9]}-{digest(name, 8)}"


def _held(name: str, runs: list[StoredRun]) -> Held:
    runs = sorted(
        runs, key=lambda run: (run.is_complete, REPLACES_TAG in run.tags, run.end or 0, run.id)
    )
    whole = all(run.is_complete and REPLACES_TAG not in run.tags for run in runs)
    return Held(name=name, mark=runs[-1].tags.get(MARK_TAG, ""), complete=whole, handle=runs)


def _to_be_replaced(runs: Sequence[StoredRun]) -> set[str]:
    return {run_id for run in runs for run_id in run.tags.get(REPLACES_TAG, "").split()}


def _not_restored(runs: list[StoredRun]) -> list[StoredRun]:
    """A run that logbridge deleted and someone brought back is theirs from then on."""
    doomed = _to_be_replaced([run for run in runs if REPLACED_TAG not in run.tags])
    return [run for run in runs if REPLACED_TAG not in run.tags or run.id in doomed]


def _twins(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """Whole copies beside the best that no write explains: someone deleted and restored them."""
    doomed = _to_be_replaced(runs)
    return [run for run in runs[:-1] if run.is_complete and run.id not in doomed]


def _name_of(run: StoredRun) -> str:
    place = place_in(run.tags)
    return place.name if place and import_id(place.name) == run.tags[ID_TAG] else run.name
