"""Resolves a tracking URI, and chooses how to reach the store there."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from logbridge import LogbridgeError
from logbridge_plugins.mlflow import sdk
from logbridge_plugins.mlflow.stores.bulk_store import BulkStore
from logbridge_plugins.mlflow.stores.client_store import ClientStore
from logbridge_plugins.mlflow.stores.file_store import (
    ALLOW_FOLDER,
    LOCK_FILE,
    FileStore,
    holds_experiments,
)
from logbridge_plugins.mlflow.stores.new_database import create_database, sqlite_uri
from logbridge_plugins.mlflow.stores.server_store import ServerStore
from logbridge_plugins.mlflow.stores.store import Store, local_path
from logbridge_plugins.programs import program, quoted

_FIRST_WITH_DEFAULT_DATABASE = (3, 7)


@dataclass(frozen=True)
class Location:
    uri: str
    database: str | None = None
    folder: str | None = None
    """A file store."""
    workspace: str = ""

    @classmethod
    def of(cls, uri: str) -> Location:
        """A page's address ends with its workspace, and so may any URI."""
        bare = re.sub(r"(?<=\?)workspace=[^&#]*&|[?&]workspace=[^&#]*", "", uri)
        return replace(cls._at(bare), workspace=chosen_workspace(uri))

    @classmethod
    def _at(cls, uri: str) -> Location:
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
    def is_databricks(self) -> bool:
        host = urlsplit(self.uri).hostname or ""
        is_workspace = host.endswith((".databricks.com", ".azuredatabricks.net"))
        return self.uri.startswith("databricks") or is_workspace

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
        artifacts = [] if holds_experiments("mlruns") else [os.path.abspath("mlruns")]
        own = [self.database, f"{self.database}-journal", self.lock_file, self.artifact_root]
        return own + artifacts

    @property
    def artifact_root(self) -> str:
        """For new experiments that get files. MLflow's own ./mlruns may be what is migrated."""
        return f"{os.path.splitext(self.database)[0]}-artifacts" if self.database else ""

    def store(self, *, bulk: bool, create: bool) -> Store:
        """The store to import into. How to write to a database shows only once it exists."""
        if self.is_server:
            return ServerStore(self.uri, self.address, self.workspace)
        if self.folder:
            return FileStore(self.uri, self.address, os.path.dirname(self.folder))
        if not self.database:
            return ClientStore(self.uri, self.address, workspace=self.workspace)
        direct = BulkStore(self.database)
        if not direct.exists():
            if not create:
                return direct
            create_database(self.database)
        if bulk and direct.is_tested() and not self.workspace:
            return direct
        beside = os.path.dirname(self.database)
        return ClientStore(sqlite_uri(self.database), self.address, beside, self.workspace)

    @property
    def _query(self) -> str:
        return f"?workspace={quote(self.workspace)}" if self.workspace else ""

    def page_of(self, experiment: str | None, run_id: str) -> str:
        """A database has no pages until someone serves it."""
        if not (self.is_server and run_id):
            return ""
        pages = "ml" if self.is_databricks else "#"
        return f"{self.address}/{pages}/experiments/{experiment}/runs/{run_id}{self._query}"

    def view(self, experiment: str | None) -> str:
        page = f"/#/experiments/{experiment}/runs{self._query}" if experiment else ""
        if self.is_server:
            return self.address + page
        if self.uri.startswith("databricks"):
            return f"/ml/experiments/{experiment} in the Databricks workspace"
        # A database opens only in the release that has its schema, which may not be this one.
        is_ours = self.database and not BulkStore(self.database).is_older_than(sdk.release())
        command = program("mlflow", any_release=not is_ours)
        if self.folder and sdk.release() >= _FIRST_WITH_DEFAULT_DATABASE:
            setting = f"{ALLOW_FOLDER}=true"
            command = f'set "{setting}" && {command}' if os.name == "nt" else f"{setting} {command}"
        switch = " --enable-workspaces" if self.workspace else ""
        return (
            f"{command} ui --backend-store-uri {quoted(self.address)}{switch}\n"
            f"then open http://localhost:5000{page}"
        )


def default_uri(sources: Sequence[str]) -> str:
    """MLflow's own, but never `mlruns` as it is being imported, nor in place of earlier imports."""
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return uri
    is_old = () < sdk.release() < _FIRST_WITH_DEFAULT_DATABASE
    if not (is_old or holds_experiments("mlruns")):
        return "sqlite:///mlflow.db"
    folder = os.path.realpath("mlruns")
    paths = filter(None, map(local_path, sources))
    if any(Path(os.path.realpath(path)).is_relative_to(folder) for path in paths):
        return "sqlite:///mlflow.db"
    # Copies of the folder's own runs say nothing of where other logs should go.
    earlier = "SELECT 1 FROM tags WHERE key LIKE '%logbridge.mark' AND value NOT LIKE '%/mlruns/%'"
    with suppress(LogbridgeError):
        if BulkStore("mlflow.db").rows(f"{earlier} LIMIT 1"):
            return "sqlite:///mlflow.db"
    return "mlruns"


def chosen_workspace(uri: str = "") -> str:
    stated = re.search(r"[?&]workspace=([^&#]*)", uri)
    return (unquote(stated[1]) if stated else os.environ.get("MLFLOW_WORKSPACE", "")).strip()
