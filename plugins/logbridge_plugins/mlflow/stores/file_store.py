"""A file store as a destination: MLflow's client, except where that would read too much."""

from __future__ import annotations

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from logbridge_plugins.mlflow import sdk
from logbridge_plugins.mlflow.stores.client_store import ClientStore
from logbridge_plugins.mlflow.stores.store import ID_TAG, NAME_TAG, PARENT_TAG, StoredRun, listing

LOCK_FILE = ".logbridge.lock"
ALLOW_FOLDER = "MLFLOW_ALLOW_FILE_STORE"
_DEFAULT_EXPERIMENT = "0"


class FileStore(ClientStore):
    def imported_runs(self, experiment: str) -> Iterator[StoredRun]:
        return self._tagged(experiment, ID_TAG)

    def children(self, experiment: str) -> Iterator[StoredRun]:
        return self._tagged(experiment, PARENT_TAG)

    def newest_of_others(self, experiment: str, most: int) -> list[StoredRun]:
        folders = Path(self._uri, experiment).glob("*/metrics")
        others = (each for each in folders if not (each.parent / "tags" / ID_TAG).exists())
        runs: list[StoredRun] = []
        for metrics in sorted(others, key=os.path.getmtime, reverse=True):
            with suppress(OSError, ValueError):
                if len(runs) < most and (run := _active_run(metrics.parent)):
                    files = (each for each in sorted(metrics.rglob("*")) if each.is_file())
                    keys = [file.relative_to(metrics).as_posix() for file in files]
                    runs.append(replace(run, metric_keys=keys))
        return runs

    def has_child_elsewhere(self, run: StoredRun) -> bool:
        others = (each for each in self.experiments() if each != run.experiment)
        children = (child for experiment in others for child in self.children(experiment))
        return any(child.tags[PARENT_TAG] == run.id for child in children)

    def ignores_case(self, experiment: str) -> bool:
        return any(
            meta.with_name("META.YAML").exists() for meta in Path(self._uri).glob("*/meta.yaml")
        )

    def _tagged(self, experiment: str, tag: str) -> Iterator[StoredRun]:
        # The client's search reads every point of every run, again for each page.
        for run_id in listing(os.path.join(self._uri, experiment)):
            folder = Path(self._uri, experiment, run_id)
            with suppress(OSError, ValueError):
                if (folder / "tags" / tag).exists() and (run := _active_run(folder)):
                    yield run

    def create_experiment(self, name: str, artifact_location: str | None) -> str:
        if not self._exists():
            self._add_default_experiment()
        return super().create_experiment(name, artifact_location)

    @cached_property
    def _client(self) -> Any:
        # Recent releases want to be asked for a folder. One that is in use is answer enough.
        with sdk.variables({ALLOW_FOLDER: "true"} if holds_experiments(self._uri) else {}):
            return self._mlflow.MlflowClient(self._uri)

    def _exists(self) -> bool:
        return bool(set(listing(self._uri)) - {LOCK_FILE})

    def _add_default_experiment(self) -> None:
        """MLflow adds it only to a folder that it makes, and the lock file has made this one."""
        module = sdk.load("mlflow.store.tracking.file_store")
        with self._explained(), tempfile.TemporaryDirectory() as scratch:
            model = os.path.join(scratch, "store")
            module.FileStore(model, Path(self._uri).as_uri())
            shutil.copytree(Path(model, _DEFAULT_EXPERIMENT), Path(self._uri, _DEFAULT_EXPERIMENT))


def holds_experiments(folder: str) -> bool:
    return bool(glob.glob(os.path.join(glob.escape(folder), "[0-9]*", "meta.yaml")))


def _active_run(folder: Path) -> StoredRun | None:
    """With its tags alone. Someone else's tag may lie in a subfolder, but none of ours does."""
    if b"lifecycle_stage: active" not in (folder / "meta.yaml").read_bytes().splitlines():
        return None
    files = (path for path in (folder / "tags").iterdir() if path.is_file())
    tags = {path.name: path.read_text(encoding="utf-8", errors="replace") for path in files}
    return StoredRun(id=folder.name, name=tags.get(NAME_TAG, ""), tags=tags)
