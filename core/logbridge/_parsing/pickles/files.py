"""Finds the pickle in a file: all of it, or the `data.pkl` that `torch.save` puts in a zip."""

from __future__ import annotations

import math
import re
import zipfile
import zlib
from collections.abc import Collection
from io import BytesIO

from logbridge import _limits
from logbridge._errors import LogbridgeError
from logbridge._parsing.pickles.opcodes import noted
from logbridge._parsing.pickles.values import Unpickled, plain
from logbridge._source.source import Source

_WEIGHTS = (".pt", ".pth", ".ckpt", ".bin")
_ZIP = b"PK\x03\x04"


def is_pickle(source: Source) -> bool:
    """Never a checkpoint, which is not opened."""
    name, head = source.name.lower(), source.head
    if name.endswith(_WEIGHTS):
        return False
    # The oldest protocols have no mark of their own.
    is_old = name.endswith((".pkl", ".pickle")) and head[:1] in (b"(", b"]", b"}", b"c")
    return is_old or bool(re.match(rb"\x80[\x02-\x05]", head))


def unpickled(
    content: Source | bytes, *, without: Collection[str] = (), share: float = 1
) -> Unpickled:
    """The plain data in a pickle. An object gives its public attributes, less those named.

    `share` is its part of the limits, where a file has several.
    """
    if isinstance(content, Source):
        with content.open() as stream:
            content = stream.read(_limits.PICKLE_BYTES + 1)
    if _within_limit(content, share).startswith(_ZIP):
        try:
            with (
                zipfile.ZipFile(BytesIO(content)) as archive,
                archive.open(archive.infolist()[0]) as member,
            ):
                content = _within_limit(member.read(_limits.PICKLE_BYTES + 1), share)
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, IndexError, RuntimeError):
            raise LogbridgeError("the pickle's zip file is damaged or cut short") from None
    return plain(noted(content), without, math.ceil(share * _limits.PICKLED_VALUES))


def _within_limit(content: bytes, share: float) -> bytes:
    if len(content) > share * _limits.PICKLE_BYTES:
        raise LogbridgeError(f"it is larger than the limit of {_limits.PICKLE_BYTES >> 20} MiB")
    return content
