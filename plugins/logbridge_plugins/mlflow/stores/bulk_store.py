"""Writes to a local SQLite database the rows that MLflow's client would, in short transactions.

The schema is MLflow's private matter, so only the revisions below are written to. To add one,
install a release that has it and run tests/plugins/mlflow, which holds these rows against the
client's.
"""

from __future__ import annotations

import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from logbridge import LogbridgeError
from logbridge_plugins.mlflow.stores.database_store import DatabaseStore
from logbridge_plugins.mlflow.stores.new_database import artifact_root
from logbridge_plugins.mlflow.stores.store import NAME_TAG, USER_TAG, Points, Shortened

TESTED_REVISIONS = {
    "acf3f17fdcc7": "2.12.2",
    "5b0e9adcef9c": "2.14.3",
    "f5a4f2784254": "2.17.2",
    "0584bdc529eb": "2.22.5",
    "6953534de441": "3.1.0",
    "1a0cddfcaa16": "3.3.2",
    "71994744cf8e": "3.4.0",
    "bf29a5ff90ea": "3.6.0",
    "1bd49d398cd23": "3.8.1",
    "d3e4f5a6b7c8": "3.9.0",
    "1b5f0d9ad7c1": "3.10.0",
    "7d34483879f0": "3.12.0",
    "b7e4c1a90f23": "3.14.0",
    "b7e2c1a4d9f3": "3.16.0",
    "f4a9b2c7d1e6": "3.18.2",
    "a8f7c2d654e9": "3.19.0",
}
"""Each with a release of MLflow that has it."""

# Live trainings may write to the same database. One that waits asks again every 0.1 s, so after
# holding the lock for this long in all, logbridge leaves it free for a little longer than that.
_LONGEST_HOLD = 0.25
_PAUSE = 0.105
# One statement takes many rows, within the 999 variables that older SQLite allows.
_ROWS_A_STATEMENT = 240
_COLUMNS = "(key, run_uuid, step, value, timestamp, is_nan)"
_KEEP_LATEST = f"""
    INSERT INTO latest_metrics {_COLUMNS} VALUES (?, ?, ?, ?, ?, ?)
    ON CONFLICT (key, run_uuid) DO UPDATE SET (step, value, timestamp, is_nan) =
        (excluded.step, excluded.value, excluded.timestamp, excluded.is_nan)
    WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)
"""


class BulkStore(DatabaseStore):
    # Even to read, so that SQLite can roll back what a killed import left.
    mode = "rw"
    prefers_many_runs = True

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._chosen = self.is_tested()
        self._may_give_way = True
        self._locked_since = self._unlocked_since = 0.0
        """Since when writes have followed each other with no pause, and when the last one ended."""

    def is_tested(self) -> bool:
        return self._revision() in TESTED_REVISIONS

    def is_older_than(self, release: tuple[int, ...]) -> bool:
        """Whether a tested schema came after this one, up to that release."""
        releases = [tuple(map(int, each.split(".")[:2])) for each in TESTED_REVISIONS.values()]
        own = dict(zip(TESTED_REVISIONS, releases, strict=True)).get(self._revision(), release)
        return any(own < each <= release for each in releases)

    def is_outdated(self) -> bool:
        # Not there when it was chosen, or replaced or migrated since.
        return not (self._chosen and self.is_tested())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._open and self._open.in_transaction:
            yield
            return
        with self.connection() as db:
            db.execute("PRAGMA cache_size = -32768")
            self._begin(db)
            yield
            self._commit(db)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        with self.transaction():
            self._may_give_way = False
            try:
                yield
            finally:
                self._may_give_way = True

    @contextmanager
    def after_a_failure(self) -> Iterator[None]:
        if self._open:
            self._open.rollback()
        yield

    def _begin(self, db: sqlite3.Connection) -> None:
        free_for = time.monotonic() - self._unlocked_since
        must_pause = self._unlocked_since - self._locked_since >= _LONGEST_HOLD
        if must_pause:
            time.sleep(max(_PAUSE - free_for, 0))
        db.execute("BEGIN IMMEDIATE")
        if must_pause or free_for >= _PAUSE:
            self._locked_since = time.monotonic()
        if not self.is_tested():
            raise LogbridgeError(f"the schema of {self.address} has changed; import again")

    def _commit(self, db: sqlite3.Connection) -> None:
        db.execute("COMMIT")
        self._unlocked_since = time.monotonic()

    def _give_way(self, db: sqlite3.Connection) -> None:
        is_due = time.monotonic() - self._locked_since >= _LONGEST_HOLD
        if db.in_transaction and is_due and self._may_give_way:
            self._commit(db)
            self._begin(db)

    def create_experiment(self, name: str, artifact_location: str | None) -> str:
        with self.transaction():
            if found := self.experiment(name):
                return found.id
            ((number,),) = self.rows("SELECT coalesce(max(experiment_id), 0) + 1 FROM experiments")
            self._insert(
                "experiments",
                experiment_id=number,
                name=name,
                artifact_location=artifact_location or _below(artifact_root(), str(number)),
                lifecycle_stage="active",
                creation_time=(now := _now()),
                last_update_time=now,
            )
        return str(number)

    def create_run(
        self,
        experiment: str,
        name: str,
        start: int,
        tags: Mapping[str, str],
        same_id_runs: Sequence[str],
    ) -> str:
        query = "SELECT artifact_location, lifecycle_stage FROM experiments WHERE experiment_id = ?"
        found = self.rows(query, experiment)
        if not found or found[0][1] != "active":
            raise LogbridgeError("the experiment was deleted during the import")
        run_id = uuid.uuid4().hex
        self._insert(
            "runs",
            run_uuid=run_id,
            name=name,
            experiment_id=int(experiment),
            artifact_uri=_below(found[0][0], f"{run_id}/artifacts"),
            start_time=start,
            status="RUNNING",
            lifecycle_stage="active",
            user_id=tags.get(USER_TAG, "unknown"),
            source_type="UNKNOWN",
            source_name="",
            source_version="",
            entry_point_name="",
        )
        self.set_tags(run_id, {**tags, NAME_TAG: name})
        return run_id

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> Shortened:
        self._set("tags", run_id, tags)
        return {}

    def add_params(self, run_id: str, params: Mapping[str, str]) -> Shortened:
        self._set("params", run_id, params)
        return {}

    def delete_tag(self, run_id: str, key: str) -> None:
        self.rows("DELETE FROM tags WHERE run_uuid = ? AND key = ?", run_id, key)

    def add_points(self, run_id: str, metrics: Mapping[str, Points]) -> None:
        with self.connection() as db:
            for key, points in metrics.items():
                for at in range(0, len(points.steps), _ROWS_A_STATEMENT):
                    cells = _cells(*(column[at : at + _ROWS_A_STATEMENT] for column in points))
                    rows = ",".join(["(?1, ?2, ?, ?, ?, ?)"] * (len(cells) // 4))
                    insert = f"INSERT OR IGNORE INTO metrics {_COLUMNS} VALUES {rows}"
                    db.execute(insert, [key, run_id, *cells])
                    self._give_way(db)
                db.execute(_KEEP_LATEST, [key, run_id, *_cells(*(c[-1:] for c in points))])

    def add_points_of_runs(self, runs: Mapping[str, Mapping[str, Points]]) -> None:
        """Key by key. The table's index is by key and time, so runs that trained side by side
        share its pages, and each run by itself would write them all again."""
        by_key = defaultdict(list)
        for run_id, metrics in runs.items():
            for key in metrics:
                by_key[key].append(run_id)
        for key, run_ids in by_key.items():
            for run_id in run_ids:
                self.add_points(run_id, {key: runs[run_id][key]})

    def set_status(self, run_id: str, status: str, end: int) -> None:
        query = (
            "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ? AND lifecycle_stage = ?"
        )
        with self.connection() as db:
            if not db.execute(query, (status, end, run_id, "active")).rowcount:
                raise LogbridgeError("the run was deleted during the import; import again")

    def delete_run(self, run_id: str) -> None:
        query = "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = ? WHERE run_uuid = ?"
        self.rows(query, _now(), run_id)

    def _revision(self) -> str:
        if "alembic_version" not in self.tables():
            return ""
        revisions = self.rows("SELECT version_num FROM alembic_version")
        return str(revisions[0][0]) if len(revisions) == 1 else ""

    def _insert(self, table: str, **row: object) -> None:
        marks = ", ".join("?" * len(row))
        self.rows(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())

    def _set(self, table: str, run_id: str, texts: Mapping[str, str]) -> None:
        query = f"INSERT OR REPLACE INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)"
        with self.connection() as db:
            db.executemany(query, [(key, text, run_id) for key, text in texts.items()])


def _cells(steps: Any, values: Any, milliseconds: Any) -> list[object]:
    """The rows laid end to end. MLflow stores NaN as a zero with a flag."""
    is_nan = np.isnan(values)
    columns = steps, np.where(is_nan, 0.0, values), milliseconds, is_nan.view(np.int8)
    cells: list[object] = [None] * (4 * len(steps))
    for offset, column in enumerate(columns):
        cells[offset::4] = column.tolist()
    return cells


def _below(uri: str, relative: str) -> str:
    base, mark, query = uri.partition("?") if urlsplit(uri).scheme else (uri, "", "")
    return f"{base.rstrip('/')}/{relative}{mark}{query}"


def _now() -> int:
    return round(time.time() * 1000)
