"""The table's rows: one line a point, with names that a spreadsheet takes for text."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator

import numpy as np

from logbridge import Run, Series

HEADER = b"run,metric,step,time,value\n"
_ROWS_AT_ONCE = 50_000


def encoded(name: str) -> bytes:
    """A cell that is no formula and holds no line break. No two names give the same one."""
    name = re.sub(
        r"[\x00-\x1f\x7f]|\\(?=x[0-9a-f]{2})", lambda char: f"\\x{ord(char[0]):02x}", name
    )
    if name.lstrip().startswith(("=", "+", "-", "@", "'", "＝", "＋", "－", "＠")):
        name = "'" + name
    if re.search(r'[",;]', name):
        name = '"' + name.replace('"', '""') + '"'
    return name.encode("utf-8", "replace")


def decoded(cell: str) -> str:
    return re.sub(r"\\x([0-9a-f]{2})", lambda code: chr(int(code[1], 16)), cell.removeprefix("'"))


def run_of(line: bytes) -> bytes:
    """The first cell of a line, still encoded."""
    quoted = re.match(rb'"(?:[^"]|"")*"', line) if line.startswith(b'"') else None
    return quoted[0] if quoted else line.partition(b",")[0]


def lines_of(run: Run, name: str) -> Iterator[bytes]:
    for metric, series in {**run.metrics, **run.summary}.items():
        start = (encoded(name) + b"," + encoded(metric)).decode()
        for at in range(0, len(series), _ROWS_AT_ONCE):
            columns = (
                array[at : at + _ROWS_AT_ONCE].tolist()
                for array in (series.steps, series.times, series.values)
            )
            rows = zip(*columns, strict=True)
            yield "".join(
                [f"{start},{step},{time!r},{value!r}\n" for step, time, value in rows]
            ).encode()


def point_in(line: bytes) -> tuple[str, tuple[int, float, float]] | None:
    """The metric, with the step, value and time. None for a damaged line, or someone's note."""
    try:
        _, metric, step, time, value = next(csv.reader([line.decode("utf-8", "replace")]))
        return metric, (int(np.int64(step)), float(value), float(time))
    except (ValueError, OverflowError, csv.Error):
        return None


def series_in(lines: Iterable[bytes]) -> dict[str, Series]:
    points: dict[str, list[tuple[int, float, float]]] = {}
    for metric, point in filter(None, map(point_in, lines)):
        points.setdefault(metric, []).append(point)
    return {
        decoded(metric): Series(*map(np.array, zip(*found, strict=True)))
        for metric, found in points.items()
    }
