"""A log directory in any fsspec file system. Most cannot append to a file."""

from __future__ import annotations

import os
import posixpath
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import PurePosixPath
from typing import IO, Any

from fsspec import AbstractFileSystem

from logbridge import LogbridgeError, file_system
from logbridge_plugins.tensorboard.file_names import PART_FILE
from logbridge_plugins.tensorboard.storage import Sizes

# A smaller file is sent again with the new points. After a larger one they begin another file.
_LARGEST_RESENT = 2**20
_ENDING = 2**16
# These have no folders to make, and show an object only once all of it has arrived.
_OBJECT_STORES = {"s3", "s3a", "gs", "gcs", "az", "abfs", "memory"}
_APPENDING = {"sftp", "ssh"}


class RemoteStorage:
    lock_file = ""

    def __init__(self, url: str) -> None:
        self.shown = self.address = re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", url).rstrip("/")
        self._url = url
        self._connection: Any = None
        self._holds_objects = url.partition(":")[0] in _OBJECT_STORES
        self._appends = url.partition(":")[0] in _APPENDING
        with self._explained():
            self._root = self._connect().rstrip("/")

    def files(self, folder: PurePosixPath) -> Sizes:
        path = self._path(folder)
        with self._explained(), suppress(FileNotFoundError, NotADirectoryError):
            # Asked to list what is not there, s3fs lists all that lies beside it.
            if self._holds_objects and not self._fs.exists(path):
                return {}
            found = (entry for entry in self._fs.ls(path, detail=True) if entry["type"] == "file")
            named = {entry["name"].strip("/"): entry["size"] for entry in found}
            # A file lists as itself, and some tools mark a folder with an empty object.
            return {
                posixpath.basename(n): size for n, size in named.items() if n != path.strip("/")
            }
        return {}

    def apart(self, folder: PurePosixPath) -> PurePosixPath:
        return folder

    def event_folders(self, root: PurePosixPath) -> list[tuple[PurePosixPath, Sizes]]:
        folders: dict[PurePosixPath, Sizes] = defaultdict(dict)
        with self._explained(), suppress(FileNotFoundError):
            for name, entry in self._fs.find(self._path(root), detail=True).items():
                path = PurePosixPath(name.lstrip("/")).relative_to(self._root.lstrip("/"))
                folders[path.parent][path.name] = entry["size"]
        return [
            (folder, files)
            for folder, files in folders.items()
            if any("tfevents" in name for name in files)
        ]

    @contextmanager
    def open(self, file: PurePosixPath) -> Iterator[IO[bytes]]:
        with self._explained(), self._fs.open(self._path(file), "rb") as stream:
            yield stream

    def endings(self, file: PurePosixPath, size: int) -> Iterator[bytes]:
        for start in dict.fromkeys([max(size - _ENDING, 0), 0]):
            with self._explained():
                ending = self._fs.cat_file(self._path(file), start=start, end=size)
            yield ending

    def create(self, file: PurePosixPath, records: Iterable[bytes]) -> None:
        with tempfile.TemporaryDirectory(prefix="logbridge-") as scratch:
            with open(local := os.path.join(scratch, "part"), "wb") as stream:
                stream.writelines(records)
            with self._explained():
                if self._holds_objects:
                    self._fs.put_file(local, self._path(file))
                else:
                    self._put_and_rename(local, file)

    def can_extend(self, size: int) -> bool:
        # Where files are real, TensorBoard keeps one open, and would not see it replaced.
        return self._appends or (self._holds_objects and size < _LARGEST_RESENT)

    def extend(self, file: PurePosixPath, size: int, records: Iterable[bytes]) -> None:
        path = self._path(file)
        with self._explained():
            if self._appends:
                _check_size(self._fs.size(path), size)
                with self._fs.open(path, "ab") as stream:
                    stream.writelines(records)
            else:
                content = self._fs.cat_file(path)
                _check_size(len(content), size)
                self.create(file, chain([content], records))

    def empty(self, file: PurePosixPath) -> None:
        with self._explained():
            self._fs.pipe_file(self._path(file), b"")

    def remove(self, file: PurePosixPath) -> None:
        with self._explained():
            self._fs.rm_file(self._path(file))

    def remove_if_empty(self, folder: PurePosixPath) -> None:
        # An object store has no folders, and a back end may have no word for one that is in use.
        with suppress(Exception):
            for each in () if self._holds_objects else [folder, *folder.parents][:-1]:
                if self._fs.ls(self._path(each)):
                    return
                self._fs.rmdir(self._path(each))

    @property
    def _fs(self) -> Any:
        if self._connection is None:
            self._connect()
        return self._connection

    def _connect(self) -> str:
        self._connection, root = file_system(self._url)
        return str(root)

    def _put_and_rename(self, local: str, file: PurePosixPath) -> None:
        left_over = [name for name in self.files(file.parent) if name.startswith(PART_FILE)]
        # No lock reaches other machines, so each upload has a name of its own until it is whole.
        part = self._path(file.with_name(f"{PART_FILE}.{os.urandom(4).hex()}"))
        self._fs.makedirs(self._path(file.parent), exist_ok=True)
        self._fs.put_file(local, part)
        if type(self._fs).mv is AbstractFileSystem.mv:
            # That does the same, but takes a name with `[` in it for a pattern.
            self._fs.cp_file(part, self._path(file))
            self._fs.rm_file(part)
        else:
            self._fs.mv(part, self._path(file))
        for name in left_over:
            with suppress(LogbridgeError):
                self.remove(file.with_name(name))

    def _path(self, relative: PurePosixPath) -> str:
        return "/".join([self._root, *relative.parts])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except LogbridgeError:
            raise
        except ImportError as error:
            missing = getattr(error.__cause__, "name", None) or error.name
            fix = f"run `pip install {missing.partition('.')[0]}`" if missing else str(error)
            raise LogbridgeError(f"{self.shown} needs a back end: {fix}") from None
        except NotImplementedError:
            raise LogbridgeError(f"{self.shown} cannot be written to") from None
        except Exception as error:
            # Each back end raises errors of its own. One may be that the connection is gone.
            self._connection = None
            cause = " ".join(str(error).split()) or type(error).__name__
            raise LogbridgeError(f"{self.shown} failed: {cause[:300]}") from error


def _check_size(found: int, expected: int) -> None:
    if found != expected:
        raise LogbridgeError("another import has just added to the run; run this again")
