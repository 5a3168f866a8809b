"""Resolves a tracking URI, and chooses how to reach the store there."""

from __future__ import annotations

import glob
import os
import re
import shlex
from dataclasses import dataclass
from urllib.parse import unquote

from logbridge import LogbridgeError
from logbridge_plugins.mlflow.bulk import BulkStore
from logbridge_plugins.mlflow.client import ClientStore
from logbridge_plugins.mlflow.creation import create_database, sqlite_uri
from logbridge_plugins.mlflow.file_store import LOCK_FILE, FileStore
from logbridge_plugins.mlflow.server import ServerStore
from logbridge_plugins.mlflow.store import Store, local_path


@dataclass(frozen=True)
class Location:
    uri: str
    database: str | None = None
    folder: str | None = None
    """A file store."""

    @classmethod
    def of(cls, where: str | None) -> Location:
        uri = where or os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
        if uri.startswith("sqlite:"):
            if not (match := re.fullmatch(r"sqlite:///(?!:memory:)([^?]+)(?:\?.*)?", uri)):
                raise LogbridgeError(f"{uri} names no file; write it like sqlite:///mlflow.db")
            return cls._at_database(unquote(match[1]))
        if re.match(r"(mlflow\+)?https?://", uri):
            return cls(uri.removeprefix("mlflow+").partition("#")[0].rstrip("/"))
        if re.fullmatch(r"[\w.-]+:\d+/?", uri):
            raise LogbridgeError(f"{uri} is no tracking URI; for a server write http://{uri}")
        path = None if uri == "databricks" else local_path(uri)
        if path is None:
            return cls(uri)
        if path.endswith((".db", ".sqlite", ".sqlite3")) or os.path.isfile(path):
            return cls._at_database(path)
        folder = os.path.realpath(os.path.expanduser(path))
        return cls(folder, folder=folder)

    @classmethod
    def _at_database(cls, path: str) -> Location:
        path = os.path.realpath(os.path.expanduser(path))
        return cls(f"sqlite:///{path}", database=path)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    @property
    def address(self) -> str:
        if self.database or self.folder:
            return self.uri
        return re.sub(r"(?<=://).*@", "", self.uri).partition("?")[0]

    @property
    def lock_file(self) -> str:
        if self.database:
            folder, name = os.path.split(self.database)
            return os.path.join(folder, f".{name}.lock")
        return os.path.join(self.folder, LOCK_FILE) if self.folder else ""

    def outputs(self) -> list[str]:
        if not self.database:
            return [self.folder] if self.folder else []
        # MLflow keeps artifacts in ./mlruns, but a file store there is something to import.
        artifacts = [] if glob.glob("mlruns/*/meta.yaml") else [os.path.abspath("mlruns")]
        return [self.database, f"{self.database}-journal", self.lock_file, *artifacts]

    def store(self, *, bulk: bool, create: bool) -> Store:
        """The store to import into. How to write to a database shows only once it exists."""
        if self.is_server:
            return ServerStore(self.uri, self.address)
        if self.folder:
            return FileStore(self.uri, self.address)
        if not self.database:
            return ClientStore(self.uri, self.address)
        direct = BulkStore(self.database)
        if not direct.exists():
            if not create:
                return direct
            create_database(self.database)
        if bulk and direct.is_tested() and not os.environ.get("MLFLOW_WORKSPACE"):
            return direct
        return ClientStore(sqlite_uri(self.database), self.address)

    def view(self, experiment: str | None) -> str:
        page = f"/#/experiments/{experiment}/runs" if experiment else ""
        if self.is_server:
            return self.address + page
        if self.uri.startswith("databricks"):
            return f"/ml/experiments/{experiment} in the Databricks workspace"
        return (
            f"mlflow ui --backend-store-uri {shlex.quote(self.address)}\n"
            f"then open http://localhost:5000{page}"
        )
