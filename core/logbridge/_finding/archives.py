"""Opens zip and tar archives as folders."""

from __future__ import annotations

import shutil
import tempfile
from typing import Any

from logbridge._errors import LogbridgeError
from logbridge._run_names import stem
from logbridge._source.compression import compression_of, uncompressed
from logbridge._source.place import Place


def archive_kind(head: bytes) -> str | None:
    if head[257:262] == b"ustar":
        return "tar"
    return "zip" if head.startswith(b"PK\x03\x04") else None


def open_archive(place: Place, kind: str, scratch: str) -> Place:
    import fsspec

    path = place.path
    with place.open() as stream:
        compressed = compression_of(stream.read(8))
    try:
        # Members are read out of order, and each step back would decompress or download anew.
        if compressed or place.fs is not None:
            with (
                uncompressed(place) as stream,
                tempfile.NamedTemporaryFile(dir=scratch, suffix=f".{kind}", delete=False) as copy,
            ):
                shutil.copyfileobj(stream, copy)
            path = copy.name
        fs: Any = fsspec.filesystem(kind, fo=path, skip_instance_cache=True)
        fs.ls("", detail=False)
    except OSError:
        raise
    except Exception as error:
        raise LogbridgeError(f"the {kind} archive is damaged: {error}") from error
    label = "/".join((*place.segments[:-1], stem(place.name)))
    return Place("", place.shown, fs, True, label)
