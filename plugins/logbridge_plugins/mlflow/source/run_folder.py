"""Reads one run's folder in an MLflow file store, with no SDK.

    meta.yaml            run_id, run_name, status, start_time, end_time, lifecycle_stage
    metrics/train/loss   1663544039372 0.2193 859      (milliseconds, value, step)
    params/lr, tags/x    the text

Written by `mlflow.store.tracking.file_store.FileStore` (1.x to 3.x). A line may go on with the
name and digest of a data set, and before 1.0 it had no step.
"""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from logbridge import LogbridgeError, Source
from logbridge.syntax import settings
from logbridge_plugins.attachments.listing import Listing, list_source
from logbridge_plugins.mlflow.stores.artifacts import of_store
from logbridge_plugins.mlflow.stores.store import (
    NAME_TAG,
    Artifacts,
    LoggedModel,
    Points,
    Store,
    StoredRun,
    local_path,
)

_STATUSES = {1: "RUNNING", 2: "SCHEDULED", 3: "FINISHED", 4: "FAILED", 5: "KILLED"}
_META_LINE = re.compile(r"^(\w+): (?:(\d{1,18})|'?(\w[\w .-]*)'?)\r?\n", re.MULTILINE)
# File managers and notebooks leave these.
_STRAY_FILES = (".DS_Store", ".ipynb_checkpoints", ".gitkeep", "Thumbs.db")
MODELS_READ: dict[str, dict[str, list[LoggedModel]]] = {}
"""Those of the experiment in hand, by run. It is emptied whenever runs are listed."""


class RunFolder(Store):
    def __init__(self, folder: Source) -> None:
        self._folder = folder
        self._meta, self.fault = _run_meta(folder.find("meta.yaml"))
        self.id = str(self._meta.get("run_id") or self._meta.get("run_uuid") or folder.name)
        self.deleted = self._meta.get("lifecycle_stage") == "deleted"

    def experiment_name(self) -> str:
        file = self._folder.find("../meta.yaml")
        try:
            return str(settings(file).get("name", "")) if file else ""
        except LogbridgeError as error:
            raise LogbridgeError(f"../meta.yaml: {error}") from None

    def run(self, run_id: str) -> StoredRun:
        meta, tags = self._meta, self._texts("tags")
        start, end, status = (
            value if isinstance(value := meta.get(key), int) else 0
            for key in ("start_time", "end_time", "status")
        )
        return StoredRun(
            id=self.id,
            name=tags.get(NAME_TAG) or str(meta.get("run_name") or meta.get("name") or ""),
            tags=tags,
            status=_STATUSES.get(status, ""),
            start=start,
            end=end,
            artifact_uri=str(meta.get("artifact_uri") or ""),
        )

    def params(self, run_id: str) -> dict[str, str]:
        return self._texts("params")

    def metric_keys(self, run_id: str) -> list[str]:
        return [key for key, _ in _files(self._folder.find("metrics"))]

    def histories(self, run: StoredRun, keys: Collection[str] | None = None) -> dict[str, Points]:
        files = (
            each for each in _files(self._folder.find("metrics")) if keys is None or each[0] in keys
        )
        return {key: Points.of(list(_points(file))) for key, file in files}

    def scored_models(self, run: StoredRun) -> list[LoggedModel]:
        if not (folder := self._folder.find("../models")):
            return []
        if folder.path not in MODELS_READ:
            MODELS_READ.clear()
            MODELS_READ[folder.path] = _models_by_run(folder)
        return MODELS_READ[folder.path].get(self.id, [])

    def artifact_names(self, run: StoredRun) -> list[str]:
        folder = self._folder.find("artifacts")
        return [child.name for child in folder.children()] if folder else []

    def artifacts(self, run: StoredRun) -> Artifacts:
        """An experiment may keep them elsewhere. Their recorded path is stale in a moved store."""
        own, path = self._folder.find("artifacts"), local_path(run.artifact_uri)
        if (own and (own.is_link or own.children())) or not (path is None or os.path.isdir(path)):
            return _InRun(own)
        return of_store(run, os.path.normpath(os.path.join(self._folder.path, "../../..")))

    def _texts(self, kind: str) -> dict[str, str]:
        return {key: "".join(file.chunks()) for key, file in _files(self._folder.find(kind))}


class _InRun(Artifacts):
    def __init__(self, folder: Source | None) -> None:
        self._folder = folder

    def list(self) -> Listing:
        return list_source(self._folder)


def _run_meta(file: Source | None) -> tuple[dict[Any, Any], str]:
    """What a run's meta.yaml still gives, and a word for what is wrong with it."""
    if file is None or not file.head.strip():
        return {}, "empty" if file else "missing"
    with suppress(LogbridgeError):
        meta = settings(file)
        # The keys are sorted, so a file that was cut short lacks the status.
        if meta.get("status") is not None and (meta.get("run_id") or meta.get("run_uuid")):
            return meta, ""
    lines = _META_LINE.findall(file.head.decode("utf-8", "replace"))
    return {key: int(number) if number else text for key, number, text in lines}, "damaged"


def _files(top: Source | None) -> Iterator[tuple[str, Source]]:
    """Each file below that folder with its key, in which a slash stands for a subfolder."""
    pending = [("", top)] if top else []
    while pending:
        prefix, folder = pending.pop(0)
        for child in folder.children():
            if child.name in _STRAY_FILES or child.name.startswith("._"):
                continue
            if not child.is_folder:
                yield prefix + child.name, child
            elif not os.path.islink(child.path):
                pending.append((f"{prefix}{child.name}/", child))


def _models_by_run(models: Source) -> dict[str, list[LoggedModel]]:
    """A line of `models/ID/metrics/KEY` goes on with the run's id, and any data set."""
    by_run = defaultdict(list)
    for folder in models.children():
        points = defaultdict(list)
        for key, file in _files(folder.find("metrics")):
            for words in map(str.split, file.lines()):
                # The run has each point too, so a damaged line loses none.
                with suppress(ValueError, IndexError):
                    point = int(words[2]), float(words[1]), int(words[0])
                    points[words[3]].append((words[3], key, " ".join(words[4:-1]), *point))
        name = _run_meta(folder.find("meta.yaml"))[0].get("name") or folder.name
        for run_id, its in points.items():
            by_run[run_id].append(LoggedModel(folder.name, str(name), its))
    return by_run


def _points(file: Source) -> Iterator[tuple[int, float, int]]:
    for line in file.lines():
        if not (fields := line.split()):
            continue
        if file.unfinished:
            file.skip("it is cut short", torn=True)
            continue
        try:
            step = int(fields[2]) if len(fields) > 2 else 0
            point = step, float(fields[1]), int(fields[0])
        except (ValueError, IndexError):
            file.skip("it is not a timestamp, a value and a whole step")
            continue
        if max(abs(step), abs(point[2])) < 2**63:
            yield point
        else:
            file.skip("its step or timestamp does not fit in 64 bits")
