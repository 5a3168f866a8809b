"""The framing of event files.

A record is the payload's length (uint64), a checksum of those eight bytes (uint32), the payload,
and a checksum of the payload (uint32), all little-endian. A checksum is CRC-32C, rotated right by
15 bits, plus a constant.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from mmap import mmap
from typing import IO

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

HEADER, FOOTER = 12, 4
_MASK = 0xA282EAD8
_BLOCK = 4 * 2**20
_LONGEST = 2**31


def checksum(data: bytes) -> int:
    crc: int = crc32c(data)
    return (((crc >> 15) | (crc << 17)) + _MASK) & 0xFFFFFFFF


def checksums(payloads: Sequence[bytes]) -> NDArray[np.uint32]:
    crcs = np.fromiter(map(crc32c, payloads), np.uint32, len(payloads))
    return ((crcs >> np.uint32(15)) | (crcs << np.uint32(17))) + np.uint32(_MASK)


def header(length: int) -> bytes:
    size = struct.pack("<Q", length)
    return size + struct.pack("<I", checksum(size))


def record(payload: bytes) -> bytes:
    return header(len(payload)) + payload + struct.pack("<I", checksum(payload))


def payload_at(data: mmap, start: int) -> bytes | None:
    """The payload of the record that starts there, if it is whole and sound."""
    length = int.from_bytes(data[start : start + 8], "little")
    if start < 0 or length > len(data) - start:
        return None
    whole = data[start : start + HEADER + length + FOOTER]
    payload = whole[HEADER:-FOOTER]
    return payload if record(payload) == whole else None


def read_payloads(stream: IO[bytes], damaged: Callable[[str], None]) -> Iterator[list[bytes]]:
    """The sound payloads, a block at a time. Each loss is told to `damaged`."""
    lengths: dict[bytes, int] = {}
    data, offset, wanted = b"", 0, _BLOCK
    while more := stream.read(wanted):
        data += more
        payloads: list[bytes] = []
        footers: list[bytes] = []
        at, size, length = 0, len(data), 0
        while at + HEADER <= size:
            start = at + HEADER
            try:
                length = lengths[data[at:start]]
            except KeyError:
                length = int.from_bytes(data[at : at + 8], "little")
                if length > _LONGEST or header(length) != data[at:start]:
                    yield _sound(payloads, footers, damaged)
                    damaged(f"the file is corrupt at byte {offset + at:,}; the rest of it is lost")
                    return
                lengths[data[at:start]] = length
            end = start + length
            if end + FOOTER > size:
                break
            payloads.append(data[start:end])
            at = end + FOOTER
            footers.append(data[end:at])
        yield _sound(payloads, footers, damaged)
        data, offset = data[at:], offset + at
        wanted = max(_BLOCK, len(data))
    if data:
        damaged(f"the last record, at byte {offset:,}, is unfinished")


def _sound(
    payloads: list[bytes], footers: list[bytes], damaged: Callable[[str], None]
) -> list[bytes]:
    sound = checksums(payloads) == np.frombuffer(b"".join(footers), "<u4")
    if sound.all():
        return payloads
    for _ in range(len(sound) - int(sound.sum())):
        damaged("a record fails its checksum")
    return [payload for payload, ok in zip(payloads, sound.tolist(), strict=True) if ok]
