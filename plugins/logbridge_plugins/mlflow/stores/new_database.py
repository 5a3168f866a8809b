"""Makes a new SQLite database appear whole, or not at all.

MLflow builds one by many migrations, and a file that was cut off among them never opens again.
"""

from __future__ import annotations

import glob
import io
import os
import shutil
import tempfile
from contextlib import redirect_stderr, suppress
from pathlib import Path

from logbridge_plugins.mlflow import sdk


def create_database(path: str) -> None:
    """The host's lock keeps other imports out meanwhile."""
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    prefix = f".{name}.logbridge-"
    for abandoned in glob.glob(glob.escape(os.path.join(folder, prefix)) + "*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as scratch:
        part = os.path.join(scratch, "part.db")
        _build(part)
        if not os.path.exists(path):
            # SQLite would replay into the new database what a deleted one left behind.
            for suffix in ("-journal", "-wal"):
                Path(path + suffix).unlink(missing_ok=True)
        try:
            # Unlike a rename, this leaves alone a database that MLflow itself made meanwhile.
            os.link(part, path)
        except OSError:
            if not os.path.exists(path) or not os.path.getsize(path):
                os.replace(part, path)


def artifact_root() -> str:
    """MLflow's own default, in its own spelling."""
    root = Path("mlruns").absolute()
    return root.as_uri() if os.name == "nt" else str(root)


def _build(path: str) -> None:
    module = sdk.load("mlflow.store.tracking.sqlalchemy_store")
    had_root = os.path.exists("mlruns")
    # Each migration announces itself.
    with redirect_stderr(io.StringIO()):
        module.SqlAlchemyStore(sqlite_uri(path), artifact_root()).engine.dispose()
    if not had_root:
        with suppress(OSError):
            os.rmdir("mlruns")


def sqlite_uri(path: str) -> str:
    """SQLAlchemy 2.1 began to read percent escapes in a database's path."""
    url = sdk.load("sqlalchemy").URL.create("sqlite", database=path)
    return str(url.render_as_string())
