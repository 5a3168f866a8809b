"""Opens what the reader is pointed at: a run's folder, a database or a server."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from logbridge import Item, LogbridgeError, Placement, Source
from logbridge_plugins.binary_files import is_lfs_pointer
from logbridge_plugins.mlflow.detect import SQLITE_MAGIC, is_named_database, is_store_url
from logbridge_plugins.mlflow.layout.encoding import shown_name
from logbridge_plugins.mlflow.layout.hierarchy import place_in
from logbridge_plugins.mlflow.source.run import items
from logbridge_plugins.mlflow.source.run_folder import MODELS_READ, RunFolder
from logbridge_plugins.mlflow.stores.artifacts import InFolder
from logbridge_plugins.mlflow.stores.database_store import LEFT_BEHIND, DatabaseStore
from logbridge_plugins.mlflow.stores.location import Location, chosen_workspace
from logbridge_plugins.mlflow.stores.store import (
    ID_TAG,
    PARENT_TAG,
    ArtifactsUnreachableError,
    Store,
    StoredRun,
)

_UI_PAGE = re.compile(r"#/experiments/(\w+)(?:/runs/(\w+))?")


def is_database(source: Source) -> bool:
    """The schema usually begins within the head; a remote file is fetched only for its name."""
    if b"run_uuid" in source.head and b"experiment_id" in source.head:
        return True
    named = is_named_database(source)
    if not (named or _is_plain_database(source.path)):
        return False
    try:
        return DatabaseStore(_local_file(source)).is_mlflow()
    except LogbridgeError:
        # Only its name can tell whose a damaged database is.
        return named


def runs(source: Source) -> list[StoredRun]:
    """The runs to import: those not deleted, in the experiment that the user chose."""
    wanted = source.options.get("experiment")
    if source.is_folder:
        MODELS_READ.clear()
        folder = RunFolder(source)
        chosen = not folder.deleted and (wanted is None or wanted == folder.experiment_name())
        return [folder.run(folder.id)] if chosen or source.named else []
    store, page = _store(source), _UI_PAGE.search(source.path)
    if page and page[2]:
        return [store.run(page[2])]
    if wanted is None:
        experiments = [each for each in store.experiments() if not page or each == page[1]]
    else:
        experiments = [each for each, name in store.experiments().items() if name == wanted]
        if source.named and not experiments:
            raise LogbridgeError(f'it has no experiment "{wanted}"; check -o mlflow.experiment')
    found = [run for experiment_id in experiments for run in store.runs(experiment_id)]
    if source.named and not found:
        raise LogbridgeError("it holds no runs, so there is nothing to import")
    return found


def placements(source: Source) -> dict[str, Placement]:
    found = source.shared(runs)
    if source.is_folder:
        experiments = {"": RunFolder(source).experiment_name()}
    else:
        experiments = _store(source).experiments()
    return {
        run.id: Placement(
            name=_title(run),
            project=experiments.get(run.experiment, ""),
            id=run.id,
            parent=run.tags.get(PARENT_TAG, ""),
        )
        for run in found
    }


def left_behind(source: Source) -> dict[str, int | None]:
    kinds: dict[str, int | None] = dict.fromkeys(LEFT_BEHIND)
    # Its counts would be those of the whole store.
    if source.is_folder or "experiment" in source.options or _UI_PAGE.search(source.path):
        return kinds
    store, used = _store(source), {run.experiment for run in source.shared(runs)}
    empty = store.experiments().keys() - used - {"0"}
    if not isinstance(store, DatabaseStore) or store.workspace:
        return kinds | {"empty experiments": len(empty), "other workspaces": None}
    return (
        kinds
        | _absent_roots(store, source)
        | store.left_behind()
        | {"empty experiments": len(empty)}
    )


def _absent_roots(store: DatabaseStore, source: Source) -> dict[str, int | None]:
    """MLflow makes the folder with the first artifact, so it may never have been there."""
    roots = set()
    for run in source.shared(runs):
        with suppress(ArtifactsUnreachableError):
            if isinstance(place := store.artifacts(run), InFolder) and ID_TAG not in run.tags:
                root = Path(place.folder).parent.parent
                # By default, all experiments have numbered folders in one.
                roots.add(str(root.parent if root.name == run.experiment else root))
    return {
        f"artifacts ({root} is not there)": None
        for root in sorted(roots)
        if not os.path.isdir(root)
    }


def _title(run: StoredRun) -> str:
    """MLflow may have cut the one that it was given."""
    place = place_in(run.tags)
    return place.title if place and shown_name(place.title) == run.name else run.name or run.id


def read(source: Source) -> Iterator[Item]:
    store = RunFolder(source) if source.is_folder else _store(source)
    if isinstance(store, RunFolder) and store.fault:
        source.warn(
            f"its meta.yaml is {store.fault}, so the run is read from metrics/, params/ and tags/; "
            "its status, start and end may be wrong"
        )
    yield from items(store, store.run(source.part or ""), source)


def _store(source: Source) -> Store:
    if not is_store_url(source.path):
        store = DatabaseStore(_local_file(source), chosen_workspace())
    elif (location := Location.of(source.path)).database is None:
        return _server(location)
    elif not os.path.isfile(location.database):
        raise LogbridgeError(f"there is no file {location.database}")
    else:
        store = DatabaseStore(location.database, location.workspace)
    if not store.is_mlflow():
        raise LogbridgeError("it is not an MLflow database")
    return store


@lru_cache(maxsize=4)
def _server(location: Location) -> Store:
    """One for all its runs, so that a server that has failed is waited for only once."""
    return location.store(bulk=False, create=False)


def _local_file(source: Source) -> str:
    if is_lfs_pointer(source):
        raise LogbridgeError(
            "it is a Git LFS pointer, not the database itself; fetch that with `git lfs pull`"
        )
    if not source.head.startswith(SQLITE_MAGIC):
        raise LogbridgeError("it is damaged, or no SQLite database: it lacks SQLite's header")
    return source.path if _is_plain_database(source.path) else _copy(source)


def _is_plain_database(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC


def _copy(source: Source) -> str:
    """SQLite needs a file, so a database that is remote, packed or compressed is copied once."""
    # The head holds SQLite's count of changes.
    path = os.path.join(_scratch(source.path, source.head).name, "mlflow.db")
    if not os.path.exists(path):
        with (
            source.open() as stream,
            tempfile.NamedTemporaryFile(dir=os.path.dirname(path), delete=False) as copy,
        ):
            shutil.copyfileobj(stream, copy)
        os.replace(copy.name, path)
    return path


@lru_cache(maxsize=4)
def _scratch(url: str, head: bytes) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="logbridge-")
