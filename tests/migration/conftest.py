import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

SOURCES = {"tensorboard": "tb", "mlflow": "mlflow.db", "wandb": "wandb"}


@pytest.fixture
def source(team):
    return lambda tracker: team / SOURCES[tracker]


@pytest.fixture
def empty(team):
    """A new destination. Making an MLflow database takes seconds, so one is copied and cleared."""

    def new(tracker, name):
        Path(name).mkdir()
        where = Path(name, SOURCES[tracker]).absolute()
        if tracker == "mlflow":
            with closing(sqlite3.connect(shutil.copy(team / "mlflow.db", where))) as db, db:
                for table in ("metrics", "latest_metrics", "params", "tags", "runs"):
                    db.execute(f"DELETE FROM {table}")
                db.execute("DELETE FROM experiments WHERE experiment_id != 0")
        return where

    return new
