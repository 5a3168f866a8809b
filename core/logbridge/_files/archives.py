"""Opens zip and tar archives as folders."""

from __future__ import annotations

import hashlib
import os
import shutil
import weakref

from logbridge._errors import LogbridgeError
from logbridge._files.folder_cache import state_of
from logbridge._run_names import stem
from logbridge._source.compression import compression_of, uncompressed
from logbridge._source.place import Place


def archive_kind(head: bytes) -> str | None:
    if head[257:262] == b"ustar":
        return "tar"
    return "zip" if head.startswith(b"PK\x03\x04") else None


def open_archive(place: Place, kind: str, scratch: str) -> Place:
    # Most commands meet no archive, and need not wait for `zipfile` and `tarfile` to be imported.
    from logbridge._source.archive import Archive, close_archives

    with place.open() as stream:
        compressed = compression_of(stream.read(8))
    try:
        # Members are read out of order, and each step back would decompress or download anew.
        path = _plain_copy(place, scratch) if compressed or place.fs is not None else place.path
        archive = Archive(kind, path, state_of(path))
        archive.ls("")
    except OSError:
        raise
    except Exception as error:
        raise LogbridgeError(f"the {kind} archive is damaged: {error}") from error
    weakref.finalize(archive, close_archives)
    label = "/".join((*place.segments[:-1], stem(place.name)))
    return Place("", place.shown, archive, True, label)


def _plain_copy(place: Place, scratch: str) -> str:
    """`--follow` searches again and again, so a local file is copied only when it has changed."""
    version = (place.path, state_of(place.path)) if place.fs is None else os.urandom(16)
    path = os.path.join(scratch, hashlib.sha256(ascii(version).encode()).hexdigest())
    if not os.path.exists(path):
        with uncompressed(place) as stream, open(f"{path}.part", "wb") as copy:
            shutil.copyfileobj(stream, copy)
        os.replace(copy.name, path)
    return path
