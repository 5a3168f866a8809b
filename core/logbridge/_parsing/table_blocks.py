"""Takes a block of a table's rows apart at once, where no row needs a look of its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import orjson

from logbridge._model import Floats, Ints


@dataclass(eq=False)
class SparseCells(Sequence[str]):
    """A column that is mostly empty."""

    size: int
    at: Ints
    filled: list[str]

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    @cached_property
    def _all(self) -> list[str]:
        cells = np.full(self.size, "", object)
        cells[self.at] = self.filled
        return list(cells.tolist())


def all_numbers(lines: list[str], delimiter: str, width: int) -> Floats | None:
    """A row for each line, if they are plain numbers throughout."""
    if len(lines) < 2 or not lines[0].strip():
        return None
    try:
        numbers = _as_json(lines, delimiter, width)
    except ValueError:
        try:
            between = None if delimiter == " " else delimiter
            numbers = np.loadtxt(lines, delimiter=between, comments=None, ndmin=2)
        except ValueError:
            return None
    # A step past 2**53 needs its digits; a value that large is rare enough to go slowly.
    large = (np.abs(numbers) >= 2.0**53) & (np.abs(numbers) <= 2.0**63)
    return numbers if numbers.shape == (len(lines), width) and not large.any() else None


def _as_json(lines: list[str], delimiter: str, width: int) -> Floats:
    """Most numbers are spelled as in JSON, and orjson reads long ones several times as fast."""
    text = ",".join(lines)
    # These begin its other values.
    if (
        delimiter != ","
        or any(map(text.__contains__, '"[{tfn'))
        or not _has_width(lines, ",", width)
    ):
        raise ValueError
    numbers = np.fromiter(orjson.loads(f"[{text}]"), np.float64, len(lines) * width)
    # It takes -0 for the integer, which has no sign.
    if not numbers.all() and re.search(r"-0(?![\d.])", text):
        raise ValueError
    return numbers.reshape(-1, width)


def _has_width(lines: list[str], delimiter: str, width: int) -> bool:
    return set(map(str.count, lines, repeat(delimiter))) == {width - 1}


def plain_cells(lines: list[str], delimiter: str, width: int) -> list[Sequence[str]] | None:
    """The columns of whole rows that begin with a digit and have no quotes."""
    text = delimiter.join(lines)
    if delimiter in " |" or '"' in text or "\0" in text:
        return None
    if not _has_width(lines, delimiter, width):
        return None
    if not all(line[:1].isdigit() for line in lines):
        return None
    if delimiter.isascii() and 2 * width * len(lines) > len(text):
        return _sparse(text, delimiter, width, len(lines))
    cells = text.split(delimiter)
    return [cells[at::width] for at in range(width)]


def _sparse(text: str, delimiter: str, width: int, size: int) -> list[Sequence[str]]:
    is_delimiter = np.frombuffer(text.encode("ascii", "replace"), np.uint8) == ord(delimiter)
    starts = np.flatnonzero(np.append(True, is_delimiter[:-1]) & ~is_delimiter)
    stops = np.flatnonzero(np.append(is_delimiter[1:], True) & ~is_delimiter) + 1
    lengths = stops - starts
    # What stands before a cell, less the other cells, is one delimiter for each of those.
    rows, columns = np.divmod(starts - (np.cumsum(lengths) - lengths), width)
    order = np.argsort(columns, kind="stable")
    rows = rows[order]
    cells = [text[a:b] for a, b in zip(starts[order].tolist(), stops[order].tolist(), strict=True)]
    ends = np.bincount(columns, minlength=width).cumsum().tolist()
    return [SparseCells(size, rows[a:b], cells[a:b]) for a, b in pairwise([0, *ends])]


def filled_cells(cells: Sequence[str]) -> Sequence[str]:
    return cells.filled if isinstance(cells, SparseCells) else cells
