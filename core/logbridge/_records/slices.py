"""Reads a large log of independent lines a slice at a time, so that workers can share it.

It is cut at the same places with workers and without, which keeps the result the same.
"""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from logbridge import _limits
from logbridge._plugins import WorkerRegistry
from logbridge._reader import Item, Reader
from logbridge._records.batches import Batch, in_batches
from logbridge._records.cells import packed
from logbridge._source.log_file import LogFile, encoding_named
from logbridge._source.remarks import Remarks
from logbridge._source.source import Source, TextSlice, file_of
from logbridge._workers import spread

_SLICE = 2**21
_SMALLEST_FILE = 8 * _SLICE


class _Slice(NamedTuple):
    start: int
    size: int
    lines_before: int


class _Read(NamedTuple):
    items: list[Batch | Item]
    remarks: Remarks
    last_line: int


def _read(reader: Reader, whole: Source, piece: _Slice) -> _Read:
    with file_of(whole).place.open() as stream:
        stream.seek(piece.start)
        text = stream.read(piece.size).decode("utf-8", "replace")
    source = TextSlice(whole, text, piece.lines_before)
    items = list(map(_packed, in_batches(reader.read(source), source)))
    return _Read(items, file_of(source).remarks, source.line)


def _read_on_worker(plugins: WorkerRegistry, whole: Source, piece: _Slice) -> _Read:
    return _read(plugins().reader(whole.reader), whole, piece)


def batches_of(
    reader: Reader, source: Source, executor: Executor | None, plugins: WorkerRegistry
) -> Iterator[Batch | Item]:
    file = file_of(source)
    size = (file.place.size() or 0) if reader.by_line and file.place.fs is None else 0
    if size < _SMALLEST_FILE or not _is_plain(source):
        yield from in_batches(reader.read(source), source)
        return
    there, here = (
        partial(_read_on_worker, plugins, TextSlice(source, "", 0)),
        partial(_read, reader, source),
    )
    slices = ((each, each.size) for each in _slices(file))
    for items, remarks, source.line in spread(there, slices, size, executor, here):
        file.remarks.add(remarks)
        yield from items


def _is_plain(source: Source) -> bool:
    """Whether a line feed among its bytes ends a line: it is UTF-8, and not compressed."""
    file = file_of(source)
    with file.place.open() as stream:
        is_as_stored = source.head.startswith(stream.read(8))
    return is_as_stored and encoding_named(file.encoding).name == "utf-8" and b"\n" in source.head


def _slices(file: LogFile) -> Iterator[_Slice]:
    """Only their places travel, since a worker reads a file faster than a pipe."""
    start = lines_before = lines = 0
    for chunk in file.counted_chunks():
        lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
        if file.size - start >= _SLICE and (cut := chunk.rfind(b"\n") + 1):
            end = file.size - len(chunk) + cut
            yield _Slice(start, end - start, lines_before)
            start, lines_before = end, lines
        elif file.size - start > _limits.LINE_BYTES + _SLICE:
            raise _limits.line_too_long(lines + 1)
    if file.size > start:
        yield _Slice(start, file.size - start, lines_before)


def _packed(item: Batch | Item) -> Batch | Item:
    """An array crosses to the caller far faster than a list of numbers."""
    if isinstance(item, Batch):
        item.by_key.update(
            {key: (rows, packed(cells)) for key, (rows, cells) in item.by_key.items()}
        )
    return item
