"""Reads an MLflow SQLite database directly, with no SDK and no migration.

Only columns that every schema since MLflow 1.2 has are used.
"""

from __future__ import annotations

import json
import math
import os
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from logbridge import LogbridgeError
from logbridge_plugins.mlflow.stores.artifacts import PROXIED, of_store
from logbridge_plugins.mlflow.stores.store import (
    CHILD_ELSEWHERE,
    ID_TAG,
    NAME_TAG,
    PARENT_TAG,
    Artifacts,
    LoggedModel,
    Points,
    Store,
    StoredExperiment,
    StoredRun,
    listing,
    local_path,
)

_TABLES = {"experiments", "runs", "metrics", "latest_metrics", "params", "tags"}
_LOCK_WAIT = 60
_DEFAULT_WORKSPACE = "default"
_MODEL_POINTS = """
    SELECT model_id, name, metric_name, dataset_name, metric_step, metric_value, metric_timestamp_ms
    FROM logged_model_metrics JOIN logged_models USING (model_id) WHERE run_id = ?
"""
_ACTIVE = "experiment_id = ? AND lifecycle_stage = 'active'"
_AMONG = "IN (SELECT value FROM json_each(?))"
_TAGGED = f"{_ACTIVE} AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = ?)"
# A reader keeps writers from committing, so a long run is read in pages.
_POINTS_A_PAGE = 100_000
_LINKS = {
    "inputs": "SELECT 'a data set or model' FROM inputs WHERE ?1 IN (source_id, destination_id)",
    "model_versions": "SELECT 'the registered model ' || name FROM model_versions "
    "WHERE run_id = ?1 OR instr(source, ?1)",
    "logged_models": "SELECT 'the model ' || name FROM logged_models WHERE source_run_id = ?",
    "trace_request_metadata": "SELECT 'traces' FROM trace_request_metadata "
    "WHERE key = 'mlflow.sourceRun' AND value = ?",
    "entity_associations": "SELECT 'traces' FROM entity_associations WHERE destination_id = ?",
    "tags": f"SELECT '{CHILD_ELSEWHERE}' FROM tags JOIN runs USING (run_uuid) "
    f"WHERE key = '{PARENT_TAG}' AND value = ?1 AND lifecycle_stage = 'active' "
    "AND experiment_id != (SELECT experiment_id FROM runs WHERE run_uuid = ?1)",
}
LEFT_BEHIND = {
    "registered models": "registered_models",
    "logged models": "logged_models",
    "data sets": "datasets",
    "traces": "trace_info",
    "experiment tags": "experiment_tags",
}


class DatabaseStore(Store):
    mode = "ro"
    lists_buckets = False

    def __init__(self, path: str, workspace: str = "") -> None:
        self.path, self.address, self.workspace = path, f"sqlite:///{path}", workspace
        self._open: sqlite3.Connection | None = None

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """None is kept between calls, so the file may be replaced while a log is followed."""
        if self._open:
            yield self._open
            return
        uri = f"{Path(self.path).absolute().as_uri()}?mode={self.mode}"
        try:
            with closing(
                sqlite3.connect(uri, timeout=_LOCK_WAIT, isolation_level=None, uri=True)
            ) as db:
                db.text_factory = lambda raw: raw.decode("utf-8", "replace")
                self._open = db
                yield db
        # SQLite's message about a damaged schema quotes its bytes.
        except (sqlite3.Error, UnicodeDecodeError) as error:
            hint = ""
            if self.mode == "ro" and os.path.exists(f"{self.path}-journal"):
                hint = "; a write to it was cut off, which opening it in MLflow repairs"
            raise LogbridgeError(f"{self.address} cannot be used: {error}{hint}") from None
        finally:
            self._open = None

    def rows(self, query: str, *values: object) -> list[Any]:
        with self.connection() as db:
            return db.execute(query, values).fetchall()

    def tables(self) -> set[str]:
        if not os.path.exists(self.path):
            return set()
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master WHERE type='table'")}

    def is_mlflow(self) -> bool:
        return self.tables() >= _TABLES

    def exists(self) -> bool:
        """False where a database is still to be made. Anyone else's is refused."""
        tables = self.tables()
        if tables and not tables >= _TABLES:
            raise LogbridgeError(f"{self.path} is not an MLflow database; name another file")
        return bool(tables)

    def experiment(self, name: str) -> StoredExperiment | None:
        found = self._experiments(self.workspace or _DEFAULT_WORKSPACE, "name = ?", name)
        return StoredExperiment(str(found[0][0]), found[0][2] != "active") if found else None

    def experiments(self) -> dict[str, str]:
        """With no workspace chosen, those of all are given, and their names keep them apart."""
        own = self.workspace or _DEFAULT_WORKSPACE
        found = self._experiments(self.workspace, "lifecycle_stage = 'active'")
        return {str(n): name if its == own else f"{its}/{name}" for n, name, _, its in found}

    def _experiments(self, workspace: str, where: str, *values: object) -> list[Any]:
        if not self.exists():
            return []
        columns = {
            name for (name,) in self.rows("SELECT name FROM pragma_table_info('experiments')")
        }
        its = "workspace" if "workspace" in columns else f"'{_DEFAULT_WORKSPACE}'"
        query = f"SELECT experiment_id, name, lifecycle_stage, {its} FROM experiments WHERE {where}"
        rows = self.rows(f"{query} ORDER BY 1", *values)
        return [row for row in rows if workspace in ("", row[3]) or its != "workspace"]

    def scored_models(self, run: StoredRun) -> list[LoggedModel]:
        models: dict[str, LoggedModel] = {}
        for model, name, key, data, step, value, time in (
            self.rows(_MODEL_POINTS, run.id) if "logged_model_metrics" in self.tables() else ()
        ):
            point = run.id, key, data or "", step, math.nan if value is None else value, time
            models.setdefault(model, LoggedModel(model, name, [])).points.append(point)
        return list(models.values())

    def runs(self, experiment: str) -> Iterator[StoredRun]:
        return iter(self._runs(_ACTIVE, experiment))

    def imported_runs(self, experiment: str) -> Iterator[StoredRun]:
        return iter(self._runs(_TAGGED, experiment, ID_TAG))

    def newest_of_others(self, experiment: str, most: int) -> list[StoredRun]:
        others = _TAGGED.replace(" IN ", " NOT IN ")
        newest = f"SELECT run_uuid FROM runs WHERE {others} ORDER BY start_time DESC LIMIT ?"
        keys = "SELECT key FROM latest_metrics WHERE run_uuid = ? ORDER BY 1"
        return [
            replace(run, metric_keys=[key for (key,) in self.rows(keys, run.id)])
            for run in self._runs(f"run_uuid IN ({newest})", experiment, ID_TAG, most)[::-1]
        ]

    def children(self, experiment: str) -> Iterator[StoredRun]:
        return iter(self._runs(_TAGGED, experiment, PARENT_TAG))

    def lookup(self, experiment: str, names: Mapping[str, str]) -> Collection[StoredRun]:
        tagged = f"SELECT run_uuid FROM tags WHERE key = '{ID_TAG}' AND value {_AMONG}"
        where = f"{_ACTIVE} AND (name {_AMONG} OR run_uuid IN ({tagged}))"
        return self._runs(where, experiment, json.dumps([*names.values()]), json.dumps([*names]))

    def run(self, run_id: str) -> StoredRun:
        for run in self._runs("run_uuid = ?", run_id):
            return run
        raise LogbridgeError(f"there is no run {run_id} in {self.address}")

    def params(self, run_id: str) -> dict[str, str]:
        return dict(self.rows("SELECT key, value FROM params WHERE run_uuid = ?", run_id))

    def metric_keys(self, run_id: str) -> list[str]:
        query = "SELECT DISTINCT key FROM metrics WHERE run_uuid = ? ORDER BY 1"
        return [key for (key,) in self.rows(query, run_id)]

    def histories(self, run: StoredRun, keys: Collection[str] | None = None) -> dict[str, Points]:
        # One query for all keys, since most schemas have no index by run and key.
        query = (
            "SELECT key, step, CASE WHEN is_nan THEN NULL ELSE value END, timestamp, rowid "
            f"FROM metrics WHERE run_uuid = ? {'' if keys is None else f'AND +key {_AMONG}'} "
            f"AND rowid > ? ORDER BY rowid LIMIT {_POINTS_A_PAGE}"
        )
        values = [run.id] if keys is None else [run.id, json.dumps(list(keys))]
        pages: dict[str, list[Points]] = defaultdict(list)
        last: int | None = -(2**63)
        while last is not None:
            rows, by_key = self.rows(query, *values, last), defaultdict(list)
            for row in rows:
                by_key[row[0]].append(row[1:4])
            for key, its_rows in by_key.items():
                pages[key].append(Points.of(its_rows))
            last = rows[-1][4] if len(rows) == _POINTS_A_PAGE else None
        return {key: _by_time(pages.pop(key)) for key in sorted(pages)}

    def artifact_names(self, run: StoredRun) -> list[str]:
        """Unlike `artifacts`, this trusts any local folder: only names are read from it."""
        if not run.artifact_uri.startswith(PROXIED):
            return listing(local_path(run.artifact_uri))
        # A server that proxies artifacts keeps them in ./mlartifacts, usually beside its database.
        inner = run.artifact_uri.removeprefix(PROXIED).lstrip("/")
        return listing(os.path.join(os.path.dirname(self.path), "mlartifacts", inner))

    def artifacts(self, run: StoredRun) -> Artifacts:
        return of_store(run, os.path.dirname(os.path.abspath(self.path)))

    def links(self, run: StoredRun) -> list[str]:
        queries = (_LINKS[table] for table in sorted(self.tables() & _LINKS.keys()))
        return list(
            dict.fromkeys(link for query in queries for (link,) in self.rows(query, run.id))
        )

    def left_behind(self) -> dict[str, int | None]:
        tables = self.tables()
        counted = {kind: table for kind, table in LEFT_BEHIND.items() if table in tables}
        counted["deleted runs"] = "runs WHERE lifecycle_stage = 'deleted'"
        counts = {k: self.rows(f"SELECT count(*) FROM {rows}")[0][0] for k, rows in counted.items()}
        return dict.fromkeys(LEFT_BEHIND, 0) | counts

    def _runs(self, where: str, *values: object) -> list[StoredRun]:
        columns = "run_uuid, name, status, start_time, end_time, artifact_uri, lifecycle_stage"
        runs = self.rows(
            f"SELECT {columns}, experiment_id FROM runs WHERE {where} ORDER BY start_time, 1",
            *values,
        )
        tags: dict[str, dict[str, str]] = defaultdict(dict)
        query = f"SELECT run_uuid, key, value FROM tags WHERE run_uuid {_AMONG}"
        for run_id, key, text in self.rows(query, json.dumps([run[0] for run in runs])):
            tags[run_id][key] = text or ""
        return [
            StoredRun(
                id=run_id,
                name=tags[run_id].get(NAME_TAG) or name or "",
                tags=tags[run_id],
                status=status,
                start=start,
                end=end,
                artifact_uri=artifact_uri or "",
                experiment=str(experiment),
                deleted=stage == "deleted",
            )
            for run_id, name, status, start, end, artifact_uri, stage, experiment in runs
        ]


def _by_time(pages: list[Points]) -> Points:
    points = Points(*map(np.concatenate, zip(*pages, strict=True)))
    order = np.lexsort((points.steps, points.milliseconds))
    return Points(*(column[order] for column in points))
