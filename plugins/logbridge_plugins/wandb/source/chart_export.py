"""Splits the CSV download of a W&B chart into its runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logbridge import Facts, Item, NewRun, Row, Source
from logbridge.syntax import number, table_columns

Table = dict[str, NDArray[Any]]
"""Raw cells by column, with None for an empty one."""

_CLOCKS = {
    "Wall Time": "timestamp",
    "_timestamp": "timestamp",
    "Relative Time (Wall)": "elapsed",
    "Relative Time (Process)": "elapsed",
    "_runtime": "elapsed",
}


def export_items(source: Source) -> Iterator[Item]:
    table, lines = _whole(source)
    if not table:
        return
    x, *names = table
    copies = {
        name + suffix: name
        for name in names
        for suffix in ("__MIN", "__MAX")
        if name + suffix in table
    }
    if any((table[copy] != table[name]).any() for copy, name in copies.items()):
        source.warn(
            "some points are W&B's means over runs or steps; their __MIN and __MAX are left out"
        )
    runs: dict[str, Table] = {}
    for name in names:
        if name not in copies:
            # A run's name holds " - " more often than a metric's does.
            run, _, metric = name.rpartition(" - ")
            runs.setdefault(run, {})[metric] = table[name]
    for run, columns in runs.items():
        yield NewRun(run or None)
        yield from _run_items(x, table[x], columns, lines)


def _run_items(x: str, along: NDArray[Any], columns: Table, lines: NDArray[Any]) -> Iterator[Item]:
    counter = columns.pop("_step", None)
    filled = [at for at in range(len(lines)) if any(c[at] is not None for c in columns.values())]
    steps: NDArray[Any] | None = along
    if x in _CLOCKS or not _whole_numbers(along[filled]):
        columns = {_CLOCKS.get(x, x): along} | columns
        steps = counter if counter is not None and _whole_numbers(counter[filled]) else None
        if steps is not None:
            yield Facts(steps_inferred=f'the x axis "{x}" counts no steps, so they are _step')
    for at in filled:
        values = {key: cells[at] for key, cells in columns.items()}
        yield Row(None if steps is None else steps[at], values, line=int(lines[at]))


def _whole_numbers(cells: NDArray[Any]) -> bool:
    values = (number(cell) if isinstance(cell, str) else cell for cell in cells)
    return all(value is not None and float(value).is_integer() for value in values)


def _whole(source: Source) -> tuple[Table, NDArray[Any]]:
    blocks = list(table_columns(source))
    table = {}
    for name in dict.fromkeys(name for block in blocks for name in block.values):
        cells = (
            None if cell == "" else cell
            for block in blocks
            for cell in block.values.get(name, [None] * len(block.lines or ()))
        )
        table[name] = np.fromiter(cells, object)
    return table, np.array([line for block in blocks for line in block.lines or ()], np.int64)
