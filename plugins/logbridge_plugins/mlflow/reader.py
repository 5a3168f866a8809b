"""MLflow's own stores as sources: file stores, SQLite databases and servers.

A step is whatever the training passed to `log_metric`, by default 0. Every command loads this
module, so the work is imported only once a source looks like MLflow's.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from logbridge import Item, Placement, Reader, Source
from logbridge_plugins.mlflow.detect import (
    RUN_PARTS,
    SQLITE_MAGIC,
    has_run_id,
    is_named_database,
    is_run_folder,
    is_store_url,
)


class MlflowReader(Reader):
    """MLflow file stores, SQLite databases and servers."""

    name = "mlflow"
    priority = -5
    options = {"experiment": "read only the experiment of this name"}
    sidecars = ()
    threads = 6

    def opens(self, url: str) -> bool:
        return is_store_url(url)

    def detect(self, source: Source) -> bool:
        if source.is_folder:
            return is_run_folder(source)
        if not source.head.startswith(SQLITE_MAGIC):
            # A damaged one is claimed, so that it fails by name.
            return bool(source.head) and is_named_database(source)
        from logbridge_plugins.mlflow.source.opening import is_database

        return is_database(source)

    def parts(self, source: Source) -> Mapping[str, str]:
        from logbridge_plugins.mlflow.source.opening import runs

        return {run.id: run.name or run.id for run in source.shared(runs)}

    def versions(self, source: Source) -> Mapping[str, str]:
        # Logged models name a run's curves, and artifacts may lie anywhere.
        if not source.is_folder or source.carry or source.migrating or source.find("../models"):
            return {}
        versions = [file.version() for file in self.files(source) if file.name != "artifacts"]
        return dict.fromkeys(self.parts(source), " ".join(versions)) if all(versions) else {}

    def placements(self, source: Source) -> Mapping[str, Placement]:
        from logbridge_plugins.mlflow.source.opening import placements

        return placements(source)

    def left_behind(self, source: Source) -> Mapping[str, int | None]:
        from logbridge_plugins.mlflow.source.opening import left_behind

        return left_behind(source)

    def files(self, source: Source) -> Iterable[Source]:
        if has_run_id(source) or source.find("meta.yaml"):
            return source.children()
        # This may be any folder into which a run's metrics were copied, with other logs beside.
        return [child for child in source.children() if child.name in RUN_PARTS]

    def read(self, source: Source) -> Iterable[Item]:
        from logbridge_plugins.mlflow.source.opening import read

        return read(source)

    def made_by_logbridge(self, source: Source) -> bool:
        from logbridge_plugins.mlflow.source.opening import runs
        from logbridge_plugins.mlflow.stores.store import ID_TAG

        found = source.shared(runs)
        return bool(found) and all(ID_TAG in run.tags for run in found)
