"""Encodes scalar events with numpy, a megabyte at a time.

Metrics on the same steps share each `Event`. All events whose step takes the same number of bytes
have the same layout, so one template is tiled and filled by column.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logbridge import Series
from logbridge_plugins.tensorboard.records import FOOTER, HEADER, checksums, header

# Protobuf field keys: Event.wall_time, .step and .summary; Summary.value; Value.tag, .simple_value
_WALL_TIME, _STEP, _SUMMARY = b"\x09", b"\x10", b"\x2a"
_VALUE, _TAG, _SIMPLE_VALUE = b"\x0a", b"\x0a", b"\x15"
_VARINT_LIMITS = np.array([2 ** (7 * width) for width in range(1, 10)], np.uint64)
_BLOCK = 2**20


def as_float32(values: NDArray[np.float64]) -> NDArray[np.float32]:
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype("<f4")


class Rounded(Mapping[str, Series]):
    """Curves as they are stored. Each is rounded when asked for, which spares a copy of all."""

    def __init__(self, curves: Mapping[str, Series]) -> None:
        self._curves = curves

    def __getitem__(self, name: str) -> Series:
        series = self._curves[name]
        return replace(series, values=as_float32(series.values).astype(float))

    def __contains__(self, name: object) -> bool:
        return name in self._curves

    def __iter__(self) -> Iterator[str]:
        return iter(self._curves)

    def __len__(self) -> int:
        return len(self._curves)


def scalar_records(group: Mapping[str, Series]) -> Iterator[bytes]:
    first = next(iter(group.values()))
    summary, value_ends = _summary_template(group)
    steps = first.steps.view(np.uint64)
    per_block = max(_BLOCK // len(summary), 1)
    for start in range(0, len(steps), per_block):
        widths = np.searchsorted(_VARINT_LIMITS, steps[start : start + per_block], "right") + 1
        for low, high in pairwise([0, *(np.flatnonzero(np.diff(widths)) + 1), len(widths)]):
            part, width = slice(start + low, start + high), int(widths[low])
            payload = _WALL_TIME + bytes(8) + _STEP + bytes(width) + summary
            template = header(len(payload)) + payload + bytes(FOOTER)
            block = np.tile(np.frombuffer(template, np.uint8), (high - low, 1))
            _field(block, HEADER + 1, "<f8")[:] = first.times[part]
            for byte in range(width):
                more = 0x80 if byte < width - 1 else 0
                septets = (steps[part] >> np.uint64(7 * byte)).astype(np.uint8) & 0x7F
                block[:, HEADER + 10 + byte] = septets | more
            for series, end in zip(group.values(), value_ends, strict=True):
                offset = HEADER + 10 + width + end - 4
                _field(block, offset, "<f4")[:] = as_float32(series.values[part])
            payloads = _field(block, HEADER, f"V{len(payload)}").tolist()
            _field(block, HEADER + len(payload), "<u4")[:] = checksums(payloads)
            yield block.tobytes()


def _field(block: NDArray[np.uint8], offset: int, dtype: str) -> NDArray[Any]:
    """A view of one field in every record of the block."""
    return np.ndarray(len(block), dtype, block, offset, (block.shape[1],))


def _summary_template(group: Mapping[str, Series]) -> tuple[bytes, list[int]]:
    """The summary with zeros for values, and the offset at which each value ends."""
    values = [
        _delimited(_VALUE, _delimited(_TAG, tag.encode()) + _SIMPLE_VALUE + bytes(4))
        for tag in group
    ]
    summary = _delimited(_SUMMARY, b"".join(values))
    ends = np.cumsum([len(value) for value in values])
    return summary, (ends + len(summary) - ends[-1]).tolist()


def _delimited(key: bytes, content: bytes) -> bytes:
    length, varint = len(content), b""
    while length >= 0x80:
        varint += bytes([length & 0x7F | 0x80])
        length >>= 7
    return key + varint + bytes([length]) + content
