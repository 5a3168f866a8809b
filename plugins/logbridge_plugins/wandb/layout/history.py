"""Gathers W&B's history rows, from a file or a server, into a column for each key."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logbridge import Curve, LogbridgeError, Run, Series
from logbridge_plugins.wandb.layout.cells import Cell, Cells
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import ADDED_AXIS, ROW_KEYS, original_key, stored_key
from logbridge_plugins.wandb.layout.rows import summary_value

NESTING = 100
_KEYS = 100_100


@dataclass
class _Column:
    dotted: str
    """The key as `define_metric` spells a nested one."""
    rows: array[int] = field(default_factory=lambda: array("q"))
    values: Any = field(default_factory=lambda: array("d"))
    """Becomes a list when something other than a number turns up."""


class History:
    def __init__(self, carry: Collection[str] = ()) -> None:
        self.steps = array("q")
        self.times = array("d")
        self.columns: dict[str, _Column] = {}
        self.cells = Cells(carry)
        self.media_keys: set[str] = set()
        self.axes: dict[str, str] = {}
        """From `define_metric`: a key, or a prefix and `*`, with the key of its x axis."""

    def add(self, row: Mapping[str, Any]) -> bool:
        """Return whether the row has a step that W&B could have given it."""
        step = row.get("_step", self.steps[-1] + 1 if self.steps else 0)
        if type(step) is float and step.is_integer():
            step = int(step)
        if type(step) is not int or not -(2**63) <= step < 2**63:
            return False
        at, columns = len(self.steps), self.columns
        self.steps.append(step)
        self.times.append(as_float(row.get("_timestamp")))
        for key, value in row.items():
            if type(value) is float and (column := columns.get(key)):
                column.rows.append(at)
                column.values.append(value)
            elif key not in ROW_KEYS and key != "_wandb":
                self._add_cell((key,), value, at)
        return True

    def count_on_from(self, row: int) -> None:
        """Offline, a resumed launch counts its rows from 0. `wandb sync` adds the last step."""
        later = self.steps[row:]
        if row and later == array("q", range(len(later))):
            first = max(self.steps[:row]) + 1
            self.steps[row:] = array("q", (min(first + step, 2**63 - 1) for step in later))

    def _add_cell(self, path: tuple[str, ...], value: Any, at: int) -> None:
        if isinstance(value, dict):
            if len(path) >= NESTING:
                raise LogbridgeError(f"a value is nested deeper than the limit of {NESTING}")
            if "_type" in value:
                self.add_media(path, value, at)
                return
            for key, inner in value.items():
                self._add_cell((*path, key), inner, at)
        elif type(value) is str and self.cells.take_text(path, at, value):
            self.media_keys.add("/".join(path))
        elif value is not None:
            if (name := "/".join(path)) not in self.columns:
                if len(self.columns) >= _KEYS:
                    raise LogbridgeError("it has more than the limit of 100,000 metric names")
                self.columns[name] = _Column(".".join(path))
            column = self.columns[name]
            if type(value) in (int, float):
                value = as_float(value)
            elif isinstance(column.values, array):
                column.values = column.values.tolist()
            column.rows.append(at)
            column.values.append(value)

    def add_media(self, path: tuple[str, ...], value: dict[str, Any], at: int | None) -> None:
        # An export gives a row that lacks a cell one whose members are all null.
        if value["_type"] is not None:
            self.media_keys.add("/".join(path))
            self.cells.take(path, at, value)

    def as_run(self, name: str, manifest: Manifest, summary: Mapping[str, Any]) -> Run:
        """Every point of a run that logbridge wrote, under the names that the host gave."""
        steps, times = np.array(self.steps, np.int64), np.array(self.times)
        # NaN would pass for a time that W&B does not keep, and hide that one was lost.
        times[np.isnan(times)] = 0.0
        metrics, added = {}, {*self._added_keys(), *manifest.media}
        for key, column in self.columns.items():
            rows, values = np.array(column.rows, np.int64), _floats(column.values)
            if key not in added and (key != manifest.axis or (values != steps[rows]).any()):
                metrics[original_key(key, manifest.axis)] = Series(steps[rows], values, times[rows])
        keys = {name: stored_key(name, manifest.axis) for name in manifest.summary}
        figures = {n: summary_value(as_float(summary[k])) for n, k in keys.items() if k in summary}
        return Run(name=name, metrics=metrics, summary=figures)

    def added(self) -> dict[str, Series]:
        """The metrics that `--into` wrote, at their own steps."""
        if ADDED_AXIS not in self.columns or (steps := self._axis_values(ADDED_AXIS)) is None:
            return {}
        found, times = {}, np.array(self.times)
        for key in self._added_keys():
            if key == ADDED_AXIS:
                continue
            rows = np.array(self.columns[key].rows, np.int64)
            order = np.argsort(steps[rows], kind="stable")
            values = _floats(self.columns[key].values)
            found[original_key(key)] = Series(steps[rows][order], values[order], times[rows][order])
        return found

    def _added_keys(self) -> list[str]:
        axis = self.columns.get(ADDED_AXIS)
        columns = self.columns.items()
        return [key for key, column in columns if axis and np.isin(column.rows, axis.rows).all()]

    def curves(self, warn: Callable[[str], None], *, migrating: bool = False) -> Iterator[Curve]:
        """Each metric on the axis of its W&B charts. A key that is its own axis is no metric.

        In a migration it is one if most rows share a step, since those may get other steps.
        """
        steps, times = np.array(self.steps, np.int64), np.array(self.times)
        axis_keys = self._axis_keys()
        along = {axis: self._axis_values(axis) for axis in dict.fromkeys(axis_keys.values())}
        for axis in [axis for axis, values in along.items() if values is None]:
            fault = "starts again" if self._starts_again(axis) else "is not in whole numbers"
            warn(f'the x axis "{axis}" {fault}, so its metrics stay on _step')
        for key, column in self.columns.items():
            is_axis = axis_keys.get(key) == key and along[key] is not None
            if is_axis and not (migrating and 2 * len({*column.values}) <= len(column.values)):
                continue
            rows = np.array(column.rows, np.int64)
            own_steps = along.get(axis_keys[key]) if key in axis_keys else None
            values = np.array(column.values) if isinstance(column.values, array) else column.values
            at = (steps if own_steps is None else own_steps)[rows]
            yield Curve(key, at, values, times=times[rows])

    def steps_of_cells(self) -> Callable[[Cell], int]:
        """Media are on the axis of their key, as metrics are."""
        axis_keys = self._axis_keys({cell.keys for cell in self.cells.found})
        along = {axis: self._axis_values(axis) for axis in set(axis_keys.values())}

        def step_of(cell: Cell) -> int:
            steps = along.get(axis_keys.get("/".join(cell.keys), ""))
            return int((self.steps if steps is None else steps)[cell.row or 0])

        return step_of

    def _axis_keys(self, media: Collection[tuple[str, ...]] = ()) -> dict[str, str]:
        named = {column.dotted: key for key, column in self.columns.items()}
        axis_of, ties = axis_lookup(self.axes), {}
        for dotted, key in (named | {".".join(path): "/".join(path) for path in media}).items():
            if (axis := axis_of(dotted)) in named:
                ties[key] = named[axis]
        return ties | dict.fromkeys(self._added_keys(), ADDED_AXIS)

    def _axis_values(self, axis: str) -> NDArray[np.int64] | None:
        """The axis at each row: its latest value, and 0 before it has one."""
        column = self.columns[axis]
        values = _floats(column.values)
        is_whole = (values == np.floor(values)) & (np.abs(values) < 2.0**63)
        if not is_whole.all() or self._starts_again(axis):
            return None
        latest = np.searchsorted(column.rows, np.arange(len(self.steps)), side="right")
        along: NDArray[np.int64] = np.append(0, values).astype(np.int64)[latest]
        return along

    def _starts_again(self, axis: str) -> bool:
        """As a count of batches does in each epoch. A global one does so only in a new training."""
        if axis == ADDED_AXIS or axis.endswith("global_step"):
            return False
        values = _floats(self.columns[axis].values)
        second = values[values > values[0]][:1]
        return bool(len(second) and ((values[1:] < values[:-1]) & (values[1:] < second)).any())


def axis_lookup(axes: Mapping[str, str]) -> Callable[[str], str | None]:
    """A key has the axis that was defined for it, or else that of its longest glob."""
    prefixes = sorted((glob[:-1] for glob in axes if glob.endswith("*")), key=len, reverse=True)

    def axis_of(key: str) -> str | None:
        matches = (axes[prefix + "*"] for prefix in prefixes if key.startswith(prefix))
        return axes[key] if key in axes else next(matches, None)

    return axis_of


def as_float(value: Any) -> float:
    """The server spells NaN and the infinities as text."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
    except (TypeError, ValueError):
        return math.nan


def _floats(values: Any) -> NDArray[np.float64]:
    return np.array(values if isinstance(values, array) else list(map(as_float, values)))
