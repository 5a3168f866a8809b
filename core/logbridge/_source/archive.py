"""A local zip or tar file as a file system, with the few calls of fsspec's that a `Place` makes.

fsspec's own go through every member for each listing, and through the whole archive for each job
that is sent to a worker. Both make the cost of an import grow with the square of its runs.
"""

from __future__ import annotations

import errno
import io
import os
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import IO, Any, cast

from logbridge._source.members import Member, MemberTree, member_path

_LONGEST_LINK = 4096


@dataclass(frozen=True)
class Archive:
    """Holds no open file and no index, so that it is cheap to pickle."""

    kind: str
    file: str
    version: object
    """Differs once the file has changed."""

    @property
    def members(self) -> MemberTree:
        # A forked worker must not share its parent's position in the file.
        return _index(self, os.getpid())[0]

    def unstrip_protocol(self, path: str) -> str:
        return f"{self.kind}://{path}"

    def exists(self, path: str) -> bool:
        return self.members.real_path(path) is not None

    def isdir(self, path: str) -> bool:
        return self.members.real_path(path) in self.members.folders

    def size(self, path: str) -> int:
        return int(self.info(path)["size"])

    def info(self, path: str) -> dict[str, Any]:
        if self.isdir(path):
            return {"name": path, "type": "directory", "size": 0}
        facts = {"name": path, "type": "file"}
        entry = self._entry(path)
        if isinstance(entry, tarfile.TarInfo):
            return facts | {"size": entry.size, "mtime": entry.mtime}
        return facts | {"size": entry.file_size, "mtime": _zip_time(entry), "CRC": entry.CRC}

    def ls(self, path: str, detail: bool = True) -> list[dict[str, Any]]:
        return [self.info(child) for child in self.members.children(path)]

    def open(self, path: str, mode: str = "rb") -> IO[bytes]:
        entry, zipped = self._entry(path), _index(self, os.getpid())[1]
        return zipped.open(entry) if zipped else _TarMember(self.file, entry)

    def _entry(self, path: str) -> Any:
        entry = self.members.entry(path)
        if entry is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return entry


def close_archives() -> None:
    """An archive that is still in use opens itself again."""
    _index.cache_clear()


# Archives are read one after another, and a folder may hold more than a process can keep open.
@lru_cache(maxsize=16)
def _index(archive: Archive, process: int) -> tuple[MemberTree, zipfile.ZipFile | None]:
    if archive.kind == "zip":
        zipped = zipfile.ZipFile(archive.file)
        return MemberTree(_zip_members(zipped)), zipped
    with tarfile.open(archive.file, "r:") as tar:
        return MemberTree(_tar_members(tar)), None


def _zip_members(zipped: zipfile.ZipFile) -> Iterator[Member]:
    for entry in zipped.infolist():
        if entry.filename.endswith("/"):
            yield Member(entry.filename)
        # `zip -y` stores a link as a file that holds the target's path.
        elif stat.S_ISLNK(entry.external_attr >> 16) and not _is_encrypted(entry):
            with zipped.open(entry) as link:
                yield Member(entry.filename, link=link.read(_LONGEST_LINK).decode(errors="replace"))
        else:
            yield Member(entry.filename, entry)


def _is_encrypted(entry: zipfile.ZipInfo) -> bool:
    return bool(entry.flag_bits & 1)


def _zip_time(entry: zipfile.ZipInfo) -> float | None:
    try:
        return datetime(*entry.date_time).timestamp()
    except ValueError:
        return None  # Some writers leave the date as zeros.


def _tar_members(tar: tarfile.TarFile) -> Iterator[Member]:
    """Pipes, devices and hard links to absent members are left out."""
    files: dict[str, tarfile.TarInfo] = {}
    for entry in tar:
        if entry.isdir():
            yield Member(entry.name)
        elif entry.issym():
            yield Member(entry.name, link=entry.linkname)
        else:
            content = files.get(member_path(entry.linkname)) if entry.islnk() else entry
            if content and content.isreg():
                files[member_path(entry.name)] = content
                yield Member(entry.name, content)


class _TarMember(io.BufferedReader):
    """Has the archive open for itself, since threads cannot share a position in it."""

    def __init__(self, file: str, entry: tarfile.TarInfo) -> None:
        self._tar = tarfile.TarFile(file)
        super().__init__(cast(Any, self._tar.extractfile(entry)))

    def close(self) -> None:
        super().close()
        self._tar.close()
