"""Where numbers stand in their logs. An origin is a file and a line, packed in one integer."""

from __future__ import annotations

import zlib

import numpy as np
from numpy.typing import NDArray

_LINE_BITS = 32


def origin_of(path: str) -> int:
    """Add a line's number to it. Line 0 is any place in the file."""
    return zlib.crc32(path.encode("utf-8", "replace")) >> 1 << _LINE_BITS


def lines_in(path: str, origins: NDArray[np.int64]) -> NDArray[np.int64]:
    """The line of each origin, or -1 for those of another file."""
    lines = origins - origin_of(path)
    lines[lines >> _LINE_BITS != 0] = -1
    return lines
