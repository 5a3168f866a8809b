"""64-bit hashes of points that add up, so that a log's beginning can be recognised cheaply.

Marks store these sums: the arithmetic is part of the mark's format and must not change.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def text_hash(text: str) -> int:
    return zlib.crc32(text.encode("utf-8", "replace"))


def mix(numbers: NDArray[Any], salt: int | Hashes) -> Hashes:
    """Scramble the bits of 8-byte numbers together with a salt."""
    mixed: Hashes = numbers.view(np.uint64) + (np.uint64(salt) if isinstance(salt, int) else salt)
    for _ in range(2):
        mixed ^= mixed >> _HALF
        mixed *= _ODD
    mixed ^= mixed >> _HALF
    return mixed


def salt_for(name: str) -> int:
    return (text_hash(name) + 1) * int(_ODD) % 2**64
