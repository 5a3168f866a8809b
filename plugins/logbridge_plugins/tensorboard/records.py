"""The framing of event files.

A record is the payload's length (uint64), a checksum of those eight bytes (uint32), the payload,
and a checksum of the payload (uint32), all little-endian. A checksum is CRC-32C, rotated right by
15 bits, plus a constant.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from itertools import compress
from mmap import mmap
from typing import IO, NamedTuple

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

HEADER, FOOTER = 12, 4
_MASK = 0xA282EAD8
BLOCK = 4 * 2**20
LONGEST = 2**31


def checksum(data: bytes) -> int:
    crc: int = crc32c(data)
    return (((crc >> 15) | (crc << 17)) + _MASK) & 0xFFFFFFFF


def checksums(payloads: Sequence[bytes]) -> NDArray[np.uint32]:
    return masked(np.fromiter(map(crc32c, payloads), np.uint32, len(payloads)))


def masked(crcs: NDArray[np.uint32]) -> NDArray[np.uint32]:
    return ((crcs >> np.uint32(15)) | (crcs << np.uint32(17))) + np.uint32(_MASK)


def header(length: int) -> bytes:
    size = struct.pack("<Q", length)
    return size + struct.pack("<I", checksum(size))


def record(payload: bytes) -> bytes:
    return header(len(payload)) + payload + struct.pack("<I", checksum(payload))


def payload_at(data: bytes | mmap, start: int) -> bytes | None:
    """The payload of the record that starts there, if it is whole and sound."""
    length = int.from_bytes(data[start : start + 8], "little")
    if start < 0 or length > len(data) - start:
        return None
    whole = data[start : start + HEADER + length + FOOTER]
    payload = whole[HEADER:-FOOTER]
    return payload if record(payload) == whole else None


class Chain(NamedTuple):
    """The whole records that follow one another from the start of some bytes."""

    payloads: list[bytes]
    sound: NDArray[np.bool_]
    """Whether each payload has the right checksum."""
    end: int
    broken: bool
    """What stands at `end` is no header."""


def chain_of(data: bytes) -> Chain:
    lengths: dict[bytes, int] = {}
    payloads: list[bytes] = []
    footers: list[bytes] = []
    at, size, broken = 0, len(data), False
    while at + HEADER <= size:
        start = at + HEADER
        try:
            length = lengths[data[at:start]]
        except KeyError:
            length = int.from_bytes(data[at : at + 8], "little")
            if broken := length > LONGEST or header(length) != data[at:start]:
                break
            lengths[data[at:start]] = length
        end = start + length
        if end + FOOTER > size:
            break
        payloads.append(data[start:end])
        at = end + FOOTER
        footers.append(data[end:at])
    sound = checksums(payloads) == np.frombuffer(b"".join(footers), "<u4")
    return Chain(payloads, sound, at, broken)


def read_payloads(stream: IO[bytes]) -> Iterator[list[bytes]]:
    """The sound payloads, a block at a time. Like TensorBoard, this stops at a damaged header."""
    data = b""
    while more := stream.read(max(BLOCK, len(data))):
        data += more
        chain = chain_of(data)
        yield list(compress(chain.payloads, chain.sound.tolist()))
        if chain.broken:
            return
        data = data[chain.end :]
