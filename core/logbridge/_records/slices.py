"""Reads a large log of independent lines a slice at a time, so that workers can share it.

It is cut at the same places with workers and without, which keeps the result the same.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from logbridge import _limits
from logbridge._errors import LogbridgeError
from logbridge._plugins import WorkerRegistry
from logbridge._reader import Columns, Item, Reader
from logbridge._records.batches import Batch, in_batches
from logbridge._records.cells import packed
from logbridge._source.log_file import LogFile, encoding_named
from logbridge._source.remarks import Remarks
from logbridge._source.source import Source, file_of, slice_of
from logbridge._workers import spread

_SLICE = 2**21
_SMALLEST_FILE = 8 * _SLICE


class _Read(NamedTuple):
    items: list[Batch | Item]
    remarks: Remarks
    last_line: int
    is_whole: bool


def _read(reader: Reader, piece: Source) -> _Read:
    file = file_of(piece)
    items = list(map(_packed, in_batches(reader.read(piece), piece)))
    return _Read(items, file.remarks, piece.line, file.size == file.limit)


def _read_on_worker(plugins: WorkerRegistry, piece: Source) -> _Read:
    return _read(plugins().reader(piece.reader), piece)


def batches_of(
    reader: Reader, source: Source, executor: Executor | None, plugins: WorkerRegistry
) -> Iterator[Batch | Item]:
    file = file_of(source)
    is_a_file = file.place.fs is None and file.place.content is None and not source.is_folder
    size = (file.place.size() or 0) if reader.by_line and is_a_file else 0
    if size < _SMALLEST_FILE or not _is_plain(source):
        yield from in_batches(reader.read(source), source)
        return
    there, here = partial(_read_on_worker, plugins), partial(_read, reader)
    slices = ((slice_of(source, *place), place[1]) for place in _slices(file))
    before = os.stat(path := file.place.copy or file.place.path)
    for read in spread(there, slices, size, executor, here):
        # Each slice opens the file anew.
        if not (read.is_whole and os.path.samestat(before, os.stat(path))):
            raise LogbridgeError("it was replaced or cut while it was read; run this again")
        source.line = read.last_line
        file.remarks.add(read.remarks)
        yield from read.items


def _is_plain(source: Source) -> bool:
    """Whether a line feed among its bytes ends a line: it is UTF-8, and not compressed."""
    file = file_of(source)
    with file.place.open() as stream:
        is_as_stored = source.head.startswith(stream.read(8))
    return is_as_stored and encoding_named(file.encoding).name == "utf-8" and b"\n" in source.head


def _slices(file: LogFile) -> Iterator[tuple[int, int, int]]:
    """Each one's start, its size and the lines before it.

    Only that travels, since a worker reads a file faster than a pipe.
    """
    start = lines_before = lines = 0
    for chunk in file.counted_chunks():
        lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        if file.size - start >= _SLICE and (cut := chunk.rfind(b"\n") + 1):
            end = file.size - len(chunk) + cut
            yield start, end - start, lines_before
            start, lines_before = end, lines
        elif file.size - start > _limits.LINE_BYTES + _SLICE:
            raise _limits.line_too_long(lines + 1)
    if file.size > start:
        yield start, file.size - start, lines_before


def _packed(item: Batch | Item) -> Batch | Item:
    """An array crosses to the caller far faster than a list of numbers."""
    if isinstance(item, Batch):
        item.by_key.update(
            {key: (rows, packed(cells)) for key, (rows, cells) in item.by_key.items()}
        )
    if isinstance(item, Columns):
        return replace(item, values={key: packed(cells) for key, cells in item.values.items()})
    return item
