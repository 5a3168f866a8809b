"""The outer layer of a `.wandb` file: LevelDB's log format behind a header of W&B's own.

    file   ":W&B" E1 BE version, then chunks, none of which crosses a 32 KiB boundary
    chunk  CRC-32 of kind and data (4 bytes), length (2), kind (1), data; little-endian

Fewer than seven bytes before a boundary are zeros. A record is one chunk or a chain of them.
"""

from __future__ import annotations

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from logbridge import LogbridgeError
from logbridge_plugins.binary_files import read_up_to

MAGIC = b":W&B\xe1\xbe"
HEADER = MAGIC + b"\0"
_NEWEST_VERSION = 1
_BLOCK = 32768
_CHUNK = struct.Struct("<IHB")
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_SEEDS = {kind: zlib.crc32(bytes([kind])) for kind in (_WHOLE, _FIRST, _MIDDLE, _LAST)}
_LARGEST_RECORD = 256 * 2**20


def framed(records: Iterable[bytes], offset: int) -> bytes:
    """The records as they stand in a file from that offset on."""
    pieces: list[bytes] = []
    pack, crc, head = _CHUNK.pack, zlib.crc32, _CHUNK.size
    room = _BLOCK - offset % _BLOCK
    for record in records:
        first = True
        while len(record) + head > room:
            if room < head:
                pieces.append(bytes(room))
            else:
                data, record = record[: room - head], record[room - head :]
                kind, first = _FIRST if first else _MIDDLE, False
                pieces += pack(crc(data, _SEEDS[kind]), len(data), kind), data
            room = _BLOCK
        kind = _WHOLE if first else _LAST
        pieces += pack(crc(record, _SEEDS[kind]), len(record), kind), record
        room -= len(record) + head
    return b"".join(pieces)


def block_at(offset: int) -> int:
    """Where the block begins that has this byte. Reading can start there."""
    return offset - offset % _BLOCK


def last_bytes(file: IO[bytes], count: int) -> bytes:
    """How the last record ends, without a chunk header that may stand within."""
    size = file.seek(0, 2)
    file.seek(max(size - count - _CHUNK.size, 0))
    end = file.read()
    if _CHUNK.size < (in_block := size % _BLOCK) < count + _CHUNK.size:
        end = end[:-in_block] + end[_CHUNK.size - in_block :]
    return end[-count:]


class CutShort(str):
    """The message for a file that ends inside a record, as one that is being written does."""


def records(stream: IO[bytes], damaged: Callable[[str], None], offset: int = 0) -> Iterator[bytes]:
    """Each sound record from `offset`, where the stream stands. Damage costs its block's rest."""
    if offset == 0:
        offset = len(HEADER)
        header, _ = read_up_to(stream, offset)
        if len(header) < len(HEADER) or not header.startswith(MAGIC):
            damaged("its header is damaged")
        elif header[-1] > _NEWEST_VERSION:
            raise LogbridgeError(f"run file version {header[-1]} is unknown; upgrade logbridge")
    chain: bytearray | None = None
    in_step, start = True, 0
    while block := read_up_to(stream, _BLOCK - offset % _BLOCK)[0]:
        room, start = _BLOCK - offset % _BLOCK, 0
        while start + _CHUNK.size <= len(block):
            crc, length, kind = _CHUNK.unpack_from(block, start)
            end = start + _CHUNK.size + length
            data = block[start + _CHUNK.size : end]
            if len(block) < end <= room and kind in _SEEDS:
                break
            if kind not in _SEEDS or zlib.crc32(data, _SEEDS[kind]) != crc:
                damaged(f"bytes {offset + start} to {offset + len(block)} are damaged")
                chain, in_step, start = None, False, len(block)
                break
            begins = kind in (_WHOLE, _FIRST)
            if in_step and begins != (chain is None):
                damaged(f"part of the record at byte {offset + start} is missing")
                in_step = False
            if kind == _WHOLE:
                chain, in_step = None, True
                yield data
            elif kind == _FIRST:
                chain, in_step = bytearray(data), True
            elif chain is not None:
                chain += data
                if len(chain) > _LARGEST_RECORD:
                    raise LogbridgeError(f"a record is longer than {_LARGEST_RECORD >> 20} MiB")
                if kind == _LAST:
                    yield bytes(chain)
                    chain = None
            start = end
        offset += len(block)
        if len(block) < room:
            break
    if chain is not None or (len(block) > start and any(block[start:])):
        damaged(CutShort(f"the last record is cut short at byte {offset}"))
