"""Finds the pickle in a file: all of it, or the `data.pkl` that `torch.save` puts in a zip."""

from __future__ import annotations

import math
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection
from io import BytesIO
from typing import Any

from logbridge import _limits
from logbridge._errors import LogbridgeError
from logbridge._parsing.pickles.opcodes import noted
from logbridge._parsing.pickles.values import Unpickled, plain
from logbridge._source.source import Source

PICKLE_SUFFIXES = (".pkl", ".pickle")
_WEIGHTS = (".pt", ".pth", ".ckpt", ".bin")
_OLD_TORCH = 0x1950A86A20F9469CFC6C
_ZIP = b"PK\x03\x04"


def is_pickle(source: Source) -> bool:
    """Never a checkpoint, which is not opened."""
    name, head = source.name.lower(), source.head
    if name.endswith(_WEIGHTS):
        return False
    # The oldest protocols have no mark of their own.
    may_be_one = head[:1] in (b"(", b"]", b"}", b"c") or b"/data.pkl" in head[:200]
    is_called_one = name.endswith(PICKLE_SUFFIXES)
    return (is_called_one and may_be_one) or bool(re.match(rb"\x80[\x02-\x05]", head))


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
    pickles, damage = _each_pickle(content)
    most_values = math.ceil(share * _limits.PICKLED_VALUES)
    found = plain(pickles[0] if len(pickles) == 1 else pickles, without, most_values)
    found.skipped.update(damage)
    return found


def _each_pickle(content: bytes) -> tuple[list[Any], list[str]]:
    """A script may add one to its file in each epoch."""
    stream = BytesIO(content)
    with warnings.catch_warnings():
        # Of unknown escapes in text.
        warnings.simplefilter("ignore")
        pickles = [noted(stream)]
        if type(pickles[0]) is int and pickles[0] == _OLD_TORCH:
            # After a version and the machine's facts. Tensors' numbers follow.
            return [noted(stream) for _ in range(3)][-1:], []
        while (start := stream.tell()) < len(content):
            try:
                pickles.append(noted(stream))
            except LogbridgeError as error:
                is_blank = not content[start:].strip(b"\0\r\n")
                return pickles, [] if is_blank else [f"all from byte {start:,} on ({error})"]
    return pickles, []


def _within_limit(content: bytes, share: float) -> bytes:
    if len(content) > share * _limits.PICKLE_BYTES:
        raise LogbridgeError(f"it is larger than the limit of {_limits.PICKLE_BYTES >> 20} MiB")
    return content
