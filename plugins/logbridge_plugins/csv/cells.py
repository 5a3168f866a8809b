"""The table's rows: one line a point, with names that a spreadsheet takes for text."""

from __future__ import annotations

import csv
import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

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
                column[at : at + _ROWS_AT_ONCE].tolist()
                for column in (series.steps, series.times, series.values)
            )
            rows = zip(*columns, strict=True)
            yield "".join(
                [f"{start},{step},{time!r},{value!r}\n" for step, time, value in rows]
            ).encode()


def point_in(line: bytes) -> tuple[str, int, float, float] | None:
    """The metric, step, value and time. None for a damaged line, or someone's note."""
    text = line.decode("utf-8", "replace")
    try:
        _, metric, step, time, value = next(csv.reader([text])) if '"' in text else text.split(",")
        point = metric, int(step), float(value), float(time)
    except (ValueError, csv.Error):
        return None
    return point if -(2**63) <= point[1] < 2**63 else None


def series_in(lines: Iterable[bytes]) -> dict[str, Series]:
    """Curves on the same steps or times share those arrays, as they do when a log is read."""
    columns: dict[str, list[Any]] = {}
    steps = times = None
    for metric, points in groupby(filter(None, map(point_in, lines)), key=itemgetter(0)):
        own_steps, values, own_times = _columns(points)
        steps = steps if steps == own_steps else own_steps
        times = times if times == own_times else own_times
        columns.setdefault(metric, []).append((steps, values, times))
    return {decoded(metric): _series(parts) for metric, parts in columns.items()}


def _columns(points: Iterable[tuple[str, int, float, float]]) -> list[Any]:
    steps, values, times = array("q"), array("d"), array("d")
    for _, step, value, time in points:
        steps.append(step)
        values.append(value)
        times.append(time)
    return [steps, values, times]


def _series(parts: list[Any]) -> Series:
    joined = (
        np.concatenate(each) if len(each) > 1 else np.asarray(each[0])
        for each in zip(*parts, strict=True)
    )
    return Series(*joined)
