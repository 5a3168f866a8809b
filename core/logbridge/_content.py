"""Bytes that are read only when needed, and a piece at a time."""

from __future__ import annotations

import hashlib
import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any

from logbridge._errors import LogbridgeError

_CHUNK_BYTES = 2**20


class Content:
    """The first `size` bytes of what `open` gives. With `--jobs`, `open` must be picklable."""

    def __init__(self, size: int, open: Callable[[], IO[bytes]], *, sha256: str = "") -> None:
        self.size: int = size
        self._open, self._sha256 = open, sha256
        self._offset = 0
        self._path = ""

    @classmethod
    def of(cls, data: bytes) -> Content:
        """Bytes in memory. A reader that has many gives them to a `Spool` instead."""
        return cls(len(data), partial(io.BytesIO, data))

    @classmethod
    def at(cls, path: str) -> Content:
        """A local file, as long as it is now."""
        path = os.path.abspath(path)
        content = cls(os.path.getsize(path), partial(io.FileIO, path))
        content._path = path
        return content

    @classmethod
    def downloaded(cls, size: int, download: Callable[[str], str]) -> Content:
        """`download(folder)` fetches the file into that folder, once, and returns its path."""
        return _Download(size, download)

    @property
    def sha256(self) -> str:
        """As it was given, or else computed once."""
        self._sha256 = self._sha256 or self._hash()
        return self._sha256

    def chunks(self) -> Iterator[bytes]:
        with self._open() as stream:
            if self._offset:
                stream.seek(self._offset)
            left = self.size
            while left > 0:
                if not (chunk := stream.read(min(left, _CHUNK_BYTES))):
                    raise LogbridgeError(f"{self._path or 'a file'} ends early; run this again")
                left -= len(chunk)
                yield chunk

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def save(self, path: str, *, may_link: bool = False) -> None:
        """Write the bytes there. With `may_link`, a symbolic link to a local file will do."""
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if may_link and self._is_whole_file():
            with suppress(OSError):
                os.symlink(self._path, path)
                return
        with open(path, "wb") as file:
            file.writelines(self.chunks())

    def part(self, offset: int, size: int, *, sha256: str = "") -> Content:
        """Some of the bytes. Give `sha256` if it is known without reading them."""
        part = Content(size, self._open, sha256=sha256)
        part._offset = self._offset + offset
        return part

    def _is_whole_file(self) -> bool:
        return bool(self._path) and os.path.getsize(self._path) == self.size

    def _hash(self) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()


def measured_sha256(content: Content) -> str:
    """Of the bytes themselves, whatever hash came with them."""
    return content._hash()


def is_at_hand(content: Content) -> bool:
    """Whether it can be read with no download."""
    return not isinstance(content, _Download)


def opened(content: Content) -> io.BufferedReader:
    return io.BufferedReader(_Stream(content.chunks()))


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


class _Download(Content):
    """The copy is removed with the last content that reads from it."""

    def __init__(self, size: int, download: Callable[[str], str]) -> None:
        self._copy = _Copy(download)
        super().__init__(size, self._copy.open)

    def chunks(self) -> Iterator[bytes]:
        self._fetch()
        return super().chunks()

    def _is_whole_file(self) -> bool:
        self._fetch()
        return super()._is_whole_file()

    def _fetch(self) -> None:
        # A listing may give no size, or an old one.
        self._path = self._copy.path()
        self.size = max(self.size, os.path.getsize(self._path))


class _Copy:
    def __init__(self, download: Callable[[str], str]) -> None:
        self._download, self._path = download, ""

    def path(self) -> str:
        if not self._path:
            folder = tempfile.mkdtemp(prefix="logbridge-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self._path = self._download(folder)
        return self._path

    def open(self) -> IO[bytes]:
        return open(self.path(), "rb")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Copy, (self._download,)


class Spool:
    """A temporary file for bytes that a reader has in hand. It goes with its last content."""

    def __init__(self) -> None:
        self._path = ""

    def add(self, data: bytes) -> Content:
        if not self._path:
            handle, path = tempfile.mkstemp(prefix="logbridge-")
            os.close(handle)
            self.__setstate__({"_path": path})
        with open(self._path, "ab") as file:
            offset = file.tell()
            file.write(data)
        return Content(0, self._open).part(offset, len(data))

    def _open(self) -> IO[bytes]:
        return open(self._path, "rb")

    def __getstate__(self) -> dict[str, str]:
        """A copy in another process gets a name of its own, so that each can remove one."""
        other = self._path and f"{self._path}-{os.urandom(4).hex()}"
        if other:
            try:
                os.link(self._path, other)
            except OSError:
                shutil.copyfile(self._path, other)
        return {"_path": other}

    def __setstate__(self, state: dict[str, str]) -> None:
        self._path = state["_path"]
        if self._path:
            weakref.finalize(self, _remove, self._path)


def _remove(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)
