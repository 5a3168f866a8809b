"""Opens a file as its uncompressed bytes, whatever its name says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from importlib import import_module
from typing import IO

from logbridge._errors import LogbridgeError
from logbridge._source.place import Place

_FORMATS = {
    rb"\x1f\x8b\x08": "gzip",
    rb"BZh[1-9]1AY": "bz2",
    rb"\xfd7zXZ\x00": "lzma",
    rb"\x28\xb5\x2f\xfd": "zstandard",
}


def compression_of(start: bytes) -> str | None:
    return next((module for magic, module in _FORMATS.items() if re.match(magic, start)), None)


@contextmanager
def uncompressed(place: Place) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        stream = stack.enter_context(place.open())
        module = compression_of(stream.read(8))
        if not place.is_web:
            stream.seek(0)
        else:
            stream = stack.enter_context(place.open())
        yield stack.enter_context(decompressing(stream, module))


def decompressing(stream: IO[bytes], module: str | None) -> AbstractContextManager[IO[bytes]]:
    try:
        return import_module(module).open(stream, "rb") if module else nullcontext(stream)
    except ImportError:
        raise LogbridgeError(f"it is compressed: run `pip install {module}`") from None
