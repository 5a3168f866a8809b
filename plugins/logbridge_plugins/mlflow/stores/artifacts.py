"""The places in which a run's artifacts may lie."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any
from urllib.parse import quote, urlsplit

from logbridge import Content, LogbridgeError
from logbridge_plugins.attachments.listing import OUTSIDE, Listing, list_local
from logbridge_plugins.attachments.paths import is_safe_on_disk
from logbridge_plugins.mlflow import sdk
from logbridge_plugins.mlflow.stores.store import (
    ID_TAG,
    Artifacts,
    ArtifactsUnreachableError,
    DeniedError,
    StoredRun,
    local_path,
)
from logbridge_plugins.mlflow.stores.transport import Transport

PROXIED = "mlflow-artifacts:/"
_PROXY = "/api/2.0/mlflow-artifacts/artifacts"
_QUIET = {"MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2"}

Child = tuple[str, bool, int]
"""A path, whether it is a folder, and its size."""


class InFolder(Artifacts):
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def list(self) -> Listing:
        return list_local(self.folder)

    def put(self, path: str, content: Content) -> None:
        content.save(os.path.join(self.folder, path))


class OnServer(Artifacts):
    """Any server serves its runs' artifacts, but takes them only if it is their proxy."""

    def __init__(self, http: Transport, run: StoredRun, server: str) -> None:
        self._server = server
        self._http, self._id, self._uri = http, run.id, run.artifact_uri
        self._folder = (path := local_path(self._uri)) and InFolder(path)

    def list(self) -> Listing:
        listing = _walk(self._children, self._download)
        # Where the location is a plain path, clients write there themselves.
        return self._folder.list() if self._folder and not listing.files else listing

    def notes(self) -> Sequence[str]:
        if not self._folder or any(self._children("")):
            return ()
        return [f"the server does not see its files, which are in {self._uri} on this machine"]

    def put(self, path: str, content: Content) -> None:
        if self._folder:
            self._folder.put(path, content)
            return
        try:
            with _as_file(content, "file") as file:
                self._http.upload(self._at_proxy(path), file)
        except DeniedError as error:
            self._presigned(error).put(path, content)

    def _download(self, path: str, folder: str) -> str:
        file = os.path.join(folder, "file")
        if self._folder:
            self._http.download("/get-artifact", file, run_uuid=self._id, path=path)
            return file
        try:
            # Many times as fast.
            self._http.download(self._at_proxy(path), file)
        except DeniedError as error:
            return self._presigned(error).download(path, folder)
        return file

    def _presigned(self, refusal: DeniedError) -> InRepository:
        """A server may only hand out links to its bucket, which MLflow's own code follows."""
        if "presigned" not in str(refusal):
            raise refusal
        root = self._server + self._at_proxy("").rstrip("/")
        return InRepository(root, self._server, self._http.workspace)

    def _at_proxy(self, path: str) -> str:
        return quote(f"{_PROXY}/{urlsplit(self._uri).path.strip('/')}/{path}")

    def _children(self, folder: str) -> Iterator[Child]:
        query = {"run_id": self._id} | ({"path": folder} if folder else {})
        for file in self._http.pages("artifacts/list", "files", **query):
            yield file["path"], bool(file.get("is_dir")), int(file.get("file_size", 0))


class InRepository(Artifacts):
    """A bucket or the like, through MLflow's own code for it and the user's own login."""

    def __init__(self, uri: str, tracking_uri: str | None, workspace: str = "") -> None:
        self._uri, self._tracking_uri, self._workspace = uri, tracking_uri, workspace

    def list(self) -> Listing:
        return _walk(self._children, self.download)

    def put(self, path: str, content: Content) -> None:
        folder, _, name = path.rpartition("/")
        with _as_file(content, name) as file, self._repository(LogbridgeError) as repository:
            repository.log_artifact(file, folder or None)

    def _children(self, folder: str) -> Iterable[Child]:
        with self._repository(ArtifactsUnreachableError) as repository:
            files = repository.list_artifacts(folder or None)
        return [(file.path, file.is_dir, file.file_size or 0) for file in files]

    def download(self, path: str, folder: str) -> str:
        with self._repository(LogbridgeError) as repository:
            return str(repository.download_artifacts(path, folder))

    @contextmanager
    def _repository(self, failure: type[LogbridgeError]) -> Iterator[Any]:
        given = {"MLFLOW_TRACKING_URI": self._tracking_uri} if self._tracking_uri else {}
        try:
            registry = sdk.load("mlflow.store.artifact.artifact_repository_registry")
            with sdk.variables(_QUIET | given), sdk.workspace(self._workspace):
                yield registry.get_artifact_repository(self._uri)
        except Exception as error:
            place = re.sub("//.*@", "//", "/".join(self._uri.split("/")[:3]))
            raise failure(f"{place} failed: {' '.join(str(error).split())[:300]}") from error


def of_server(run: StoredRun, http: Transport, uri: str) -> Artifacts:
    _check(run)
    parts = urlsplit(run.artifact_uri)
    if parts.scheme in ("http", "https", "mlflow-artifacts") or local_path(run.artifact_uri):
        if parts.netloc.rpartition("@")[2] not in ("", urlsplit(uri).netloc.rpartition("@")[2]):
            raise _on_another_server(run)
        inner = parts.path.rpartition("/mlflow-artifacts/artifacts/")[2]
        is_web = parts.scheme.startswith("http")
        return OnServer(http, replace(run, artifact_uri=PROXIED + inner) if is_web else run, uri)
    return InRepository(run.artifact_uri, uri)


def of_store(run: StoredRun, beside: str = "", uri: str | None = None) -> Artifacts:
    """For a store that is reached with no server. `beside` is the folder that holds it."""
    _check(run)
    if run.artifact_uri.startswith(PROXIED):
        # A server keeps them in ./mlartifacts, usually beside its database.
        if not (beside and os.path.isdir(root := os.path.join(beside, "mlartifacts"))):
            raise ArtifactsUnreachableError("an MLflow server keeps them, so give its URL instead")
        return InFolder(os.path.join(root, urlsplit(run.artifact_uri).path.lstrip("/")))
    if run.artifact_uri.startswith("http"):
        raise _on_another_server(run)
    if (path := local_path(run.artifact_uri)) is None:
        return InRepository(run.artifact_uri, uri)
    # The store may have been moved, or copied from another machine, with its artifacts.
    parts = PurePath(path).parts
    moved = os.path.join(beside, *parts[-4:])
    if beside and not os.path.isdir(path) and os.path.isdir(moved):
        return InFolder(moved)
    home = PurePath(*parts[:-4])
    if not (os.path.isdir(home) or ID_TAG in run.tags or os.path.isdir(os.path.dirname(moved))):
        raise ArtifactsUnreachableError(f"they are under {home}, which is not on this machine")
    return InFolder(path)


def is_in_a_bucket(run: StoredRun) -> bool:
    return local_path(run.artifact_uri) is None and not run.artifact_uri.startswith(PROXIED)


def _check(run: StoredRun) -> None:
    """A store is untrusted, and could name any place on disk as a run's artifacts."""
    path = urlsplit(run.artifact_uri.replace("\\", "/")).path
    ending = rf"(?:/{re.escape(run.id)}/artifacts|/dcid\.{re.escape(run.id)}(?:/artifacts)?)/?$"
    if not (run.id and re.search(ending, path)) or "/../" in path.removeprefix("../"):
        raise ArtifactsUnreachableError("their location is not a folder of that run")


def _on_another_server(run: StoredRun) -> ArtifactsUnreachableError:
    host = urlsplit(run.artifact_uri).hostname
    return ArtifactsUnreachableError(
        f"they are at {host}, which logbridge does not send your login to"
    )


def _walk(
    children: Callable[[str], Iterable[Child]], download: Callable[[str, str], str]
) -> Listing:
    listing, pending = Listing(), [""]
    while pending:
        folder = pending.pop()
        for path, is_folder, size in children(folder):
            if not (is_safe_on_disk(path) and path.startswith(folder) and path != folder):
                listing.left[path] = OUTSIDE
            elif is_folder:
                pending.append(path)
            else:
                listing.add(path, Content.downloaded(size, partial(download, path)))
    return listing


@contextmanager
def _as_file(content: Content, name: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="logbridge-") as folder:
        content.save(file := os.path.join(folder, name), may_link=True)
        yield file
