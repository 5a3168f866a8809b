"""Reads every intact record of an event file, whatever lies between them.

After damage, the next record is found by the checksum of its length. A torn record has a sound
header whose length reaches into the records after it, so the search begins inside it.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import IO

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

from logbridge_plugins.binary_files import read_up_to
from logbridge_plugins.tensorboard.records import (
    BLOCK,
    FOOTER,
    HEADER,
    LONGEST,
    chain_of,
    checksum,
    header,
    masked,
)


class Recovery:
    """One pass over one file. The counts are final once `payloads` is exhausted."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.gaps = 0
        """How many stretches of damage have an intact record after them."""
        self.tail = 0
        """How many bytes follow the last intact record."""
        self.unfinished = False
        """The tail is the start of a record, as a writer that is killed leaves it."""
        self._stream = stream
        self._gap_bytes = self._first_gap = 0
        self._offset = 0
        """Where in the file the bytes in hand begin."""
        self._intact_end = 0
        self._checked_in_vain = 0
        self._cut_short = False

    def payloads(self) -> Iterator[list[bytes]]:
        """The intact payloads, a block at a time."""
        data, at_end = b"", False
        while not at_end:
            # Doubling keeps the time linear while a long record is awaited.
            wanted = max(BLOCK, len(data))
            more, self._cut_short = read_up_to(self._stream, wanted)
            data, at_end = data + more, len(more) < wanted
            chain = chain_of(data)
            payloads, done, whole = chain.payloads, chain.end, bool(chain.sound.all())
            if not whole:
                payloads = payloads[: chain.sound.argmin()]
                done = sum(map(len, payloads)) + (HEADER + FOOTER) * len(payloads)
            if payloads:
                self._note_intact(0, done)
            if chain.broken or not whole or at_end:
                done = self._search(data, done, payloads, at_end)
            if at_end:
                start = self._intact_end - self._offset
                self.tail = len(data) - start
                self.unfinished = start >= 0 and _is_unfinished(data[start:])
            yield payloads
            data, self._offset = data[done:], self._offset + done

    def loss(self, *, with_tail: bool = True) -> str:
        """What could not be read, in one message. Empty if that is nothing."""
        tail = self.tail if with_tail else 0
        torn = tail if self.unfinished else 0
        places = self.gaps + (tail > torn)
        causes = []
        if places:
            first = self._first_gap if self.gaps else self._intact_end
            where = f"in {places:,} places, the first at" if places > 1 else "at"
            count = self._gap_bytes + tail - torn
            damaged = "1 damaged byte" if count == 1 else f"{count:,} damaged bytes"
            causes.append(f"{damaged} {where} byte {first:,}")
        if torn:
            causes.append(f"the last record, at byte {self._intact_end:,}, is unfinished")
        elif self._cut_short and with_tail:
            causes.append("the compressed data is cut short")
        return "; ".join(causes)

    def _search(self, data: bytes, at: int, payloads: list[bytes], at_end: bool) -> int:
        """Add the intact payloads from `at` on. Return how many bytes are done with."""
        headers = _headers(data, at)
        for index, (start, length) in enumerate(headers, 1):
            end = start + HEADER + length + FOOTER
            if start < at or (end > len(data) and at_end):
                continue
            if end > len(data):
                return start
            # Checking every one of many overlapping records would take quadratic time.
            overlaps = index < len(headers) and headers[index][0] < end
            if overlaps and self._checked_in_vain > self._offset + len(data):
                continue
            payload = data[start + HEADER : end - FOOTER]
            if checksum(payload) == int.from_bytes(data[end - FOOTER : end], "little"):
                payloads.append(payload)
                self._note_intact(start, at := end)
            else:
                self._checked_in_vain += length
        return max(at, len(data) - HEADER + 1)

    def _note_intact(self, start: int, end: int) -> None:
        if gap := self._offset + start - self._intact_end:
            self._first_gap = self._first_gap if self.gaps else self._intact_end
            self.gaps, self._gap_bytes = self.gaps + 1, self._gap_bytes + gap
        self._intact_end = self._offset + end


def _is_unfinished(tail: bytes) -> bool:
    length = int.from_bytes(tail[:8], "little")
    sound = length <= LONGEST and header(length).startswith(tail[:HEADER])
    return sound and len(tail) < HEADER + length + FOOTER


def _headers(data: bytes, at: int) -> list[tuple[int, int]]:
    """The offset and the payload's length of every sound header from `at` on."""
    found: list[tuple[int, int]] = []
    for first in range(at, len(data) - HEADER + 1, BLOCK):
        count = min(BLOCK, len(data) - HEADER + 1 - first)
        low, high, stated = (
            np.ndarray(count, "<u4", data, first + field, (1,)) for field in (0, 4, 8)
        )
        starts = np.flatnonzero((high == 0) & (stated != 0) & (low <= LONGEST))
        lengths = low[starts]
        crcs = np.full(len(starts), crc32c(bytes(8)), np.uint32)
        for byte, table in enumerate(_crc_tables()):
            crcs ^= table[(lengths >> 8 * byte) & 0xFF]
        sound = masked(crcs) == stated[starts]
        found += zip((starts[sound] + first).tolist(), lengths[sound].tolist(), strict=True)
    return found


@cache
def _crc_tables() -> NDArray[np.uint32]:
    """A CRC is linear, so each byte of a length flips the same bits whatever the others are."""
    lengths = [
        (value << 8 * byte).to_bytes(8, "little") for byte in range(4) for value in range(256)
    ]
    flips = [crc32c(length) ^ crc32c(bytes(8)) for length in lengths]
    return np.array(flips, np.uint32).reshape(4, 256)
