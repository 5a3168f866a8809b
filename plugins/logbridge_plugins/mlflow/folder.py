"""Reads one run's folder in an MLflow file store, with no SDK.

    meta.yaml            run_id, run_name, status, start_time, end_time, lifecycle_stage
    metrics/train/loss   1663544039372 0.2193 859      (milliseconds, value, step)
    params/lr, tags/x    the text

Written by `mlflow.store.tracking.file_store.FileStore` (1.x to 3.x). A line may go on with the
name and digest of a data set, and before 1.0 it had no step.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from logbridge import LogbridgeError, Source
from logbridge.syntax import settings
from logbridge_plugins.mlflow.store import NAME_TAG, Points, Store, StoredRun

_STATUSES = {1: "RUNNING", 2: "SCHEDULED", 3: "FINISHED", 4: "FAILED", 5: "KILLED"}
# Litter of file managers and notebooks.
_LITTER = (".DS_Store", ".ipynb_checkpoints", ".gitkeep", "Thumbs.db")


class RunFolder(Store):
    def __init__(self, folder: Source) -> None:
        self._folder, self._meta = folder, _meta(folder, "meta.yaml")
        self.id = str(self._meta.get("run_id") or self._meta.get("run_uuid") or folder.name)
        self.deleted = self._meta.get("lifecycle_stage") == "deleted"

    def experiment_name(self) -> str:
        return str(_meta(self._folder, "../meta.yaml").get("name", ""))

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
        )

    def params(self, run_id: str) -> dict[str, str]:
        return self._texts("params")

    def histories(self, run_id: str) -> dict[str, Points]:
        return {key: Points.of(list(_points(file))) for key, file in self._files("metrics")}

    def artifacts(self, run: StoredRun) -> list[str]:
        folder = self._folder.find("artifacts")
        return [child.name for child in folder.children()] if folder else []

    def _texts(self, kind: str) -> dict[str, str]:
        return {key: "".join(file.chunks()) for key, file in self._files(kind)}

    def _files(self, kind: str) -> Iterator[tuple[str, Source]]:
        """Each file below that folder with its key, in which a slash stands for a subfolder."""
        pending = [("", top)] if (top := self._folder.find(kind)) else []
        while pending:
            prefix, folder = pending.pop(0)
            for child in folder.children():
                if child.name in _LITTER or child.name.startswith("._"):
                    continue
                if not child.is_folder:
                    yield prefix + child.name, child
                elif not os.path.islink(child.path):
                    pending.append((f"{prefix}{child.name}/", child))


def _meta(folder: Source, relative: str) -> dict[Any, Any]:
    file = folder.find(relative)
    try:
        return settings(file) if file else {}
    except LogbridgeError as error:
        raise LogbridgeError(f"{relative}: {error}") from None


def _points(file: Source) -> Iterator[tuple[int, float, int]]:
    for line in file.lines():
        if not (fields := line.split()):
            continue
        if file.unfinished:
            file.skip("it is cut short")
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
