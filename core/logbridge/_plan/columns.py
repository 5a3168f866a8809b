"""Sorts the numbers of a table whose rows have their steps: settings, metrics and the rest."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints, Mask
from logbridge._parsing.numbers import number
from logbridge._records.cells import cells_by_type
from logbridge._records.settings import flat_settings
from logbridge._records.table import Column, Table
from logbridge._source.remarks import Remarks, Use


@dataclass
class Axis:
    steps: Ints
    """For each row of the table."""
    stated: Mask
    """The rows that carry the counter themselves."""
    first_row: int
    """Rows before this one come before any step."""
    origin: str = "row numbers"
    """Where the steps came from, as the report words it."""
    key: str = ""
    """The counter's. Empty if rows are numbered."""
    column: Column | None = None
    """The counter, if it is one of the table's."""
    invalid: list[tuple[int, str]] = field(default_factory=list)
    """The rows whose step is no whole number, with what they hold."""
    inferred: bool = False
    by_epoch: bool = False
    plan: str = ""
    """The name of the plan, if the engine was free to choose its counter."""
    plan_is_close: bool = False
    """Another plan would win, had the run been stored with it."""
    passes: Column | None = None
    """Where the counter starts again and again: the pass that each of the loop's rows is in."""


@dataclass
class Sorted:
    metrics: list[Column]
    """Those on the same rows share one `rows` array."""
    settings: list[tuple[int, dict[str, Any]]]
    """Each group of settings, with the number of rows before it."""
    uses: dict[str, Use | str]
    """By key, what its numbers became, or why they were not read."""


def sort_columns(
    table: Table,
    logged: list[Column],
    axis: Axis,
    is_setting: Mask,
    others: dict[str, Use | str],
    remarks: Remarks,
) -> Sorted:
    """`logged` are the columns as they came. `others` has the keys whose use is settled."""
    is_setting = is_setting | _relaunch_settings(table.columns, axis)
    is_setting[: axis.first_row] = True
    for row, text in axis.invalid:
        remarks.skip(table.where(row), f"the step {text} is no whole number")
        is_setting[row] = False
    usable = ~is_setting
    usable[[row for row, _ in axis.invalid]] = False

    clock_keys = {key for key, use in others.items() if use is Use.CLOCK}
    settings = _settings(table, logged, is_setting, clock_keys)
    stated = {key: value for _, found in settings for key, value in found.items()}
    metrics, uses = [], dict(others)
    for column in table.columns:
        if column.key in others:
            continue
        uses.setdefault(column.key, Use.SETTING)
        early = int(is_setting[column.rows].sum()) if axis.first_row else 0
        column = column.only(usable) if not usable.all() else column
        if _echoes_setting(column, stated, axis):
            continue
        if len(column.rows) or column.key not in stated:
            remarks.left_out[f"{column.key} (before the first step)"] += early * (
                axis.first_row > 1
            )
            for kind, count in column.others.items():
                remarks.left_out[f"{column.key} ({kind})"] += count
        if len(column.rows):
            metrics.append(column)
            uses[column.key] = Use.POINT
    return Sorted(_share_rows(metrics) + _summaries(table, usable, remarks), settings, uses)


def _relaunch_settings(columns: list[Column], axis: Axis) -> Mask:
    """The rows on which a later launch logs its settings again.

    Such a row has no step, comes just before steps go back, and has only the opening rows' keys.
    """
    found = np.zeros(len(axis.steps), bool)
    if axis.first_row:
        found[:-1] = ~axis.stated[:-1] & (axis.steps[1:] <= axis.steps[:-1]) & axis.stated[1:]
        for column in columns:
            is_curve = len(column.rows) and column.rows[0] >= axis.first_row
            if is_curve or words.names_evaluation(column.spelling):
                found[column.rows] = False
    return found


def _settings(
    table: Table, logged: list[Column], is_setting: Mask, clock_keys: set[str]
) -> list[tuple[int, dict[str, Any]]]:
    found = [(row, flat_settings(facts.config)) for row, facts in table.facts if facts.config]
    for row in np.flatnonzero(is_setting[: len(table.opening)]).tolist():
        cells = {
            key: value
            for key, value in table.opening[row].items()
            if key not in clock_keys and str(value).lower() not in words.SETTINGS_WORDS
            if not (isinstance(value, dict) and words.plain(str(key)) in words.SETTINGS_WORDS)
        }
        found.append((row, flat_settings(cells)))
    # Of later rows of settings only the numbers were kept.
    late = is_setting.copy()
    late[: len(table.opening)] = False
    if late.any():
        for column in logged:
            at = late[column.rows] if column.key not in clock_keys else slice(0)
            for row, value in zip(
                column.rows[at].tolist(), column.values[at].tolist(), strict=True
            ):
                found.append((row, flat_settings({column.key: value})))
    return sorted(found, key=lambda entry: entry[0])


def _echoes_setting(column: Column, settings: dict[str, Any], axis: Axis) -> bool:
    """A closing row such as `{"event": "done", "num_steps": 51}` only repeats the config."""
    if column.key not in settings or not len(column.rows):
        return False
    same = bool((column.values == number(str(settings[column.key]))).all())
    return same and not axis.stated[column.rows].any()


def _summaries(table: Table, usable: Mask, remarks: Remarks) -> list[Column]:
    rows = np.flatnonzero(usable)
    if not len(rows):
        return []
    points: dict[str, dict[int, float]] = {}
    for before, facts in table.facts:
        row = int(rows[np.searchsorted(rows, before) - 1])
        keys = list(facts.summary)
        cells = cells_by_type(list(facts.summary.values()))
        numbers = dict(zip(np.arange(len(keys))[cells.number_at], cells.numbers, strict=True))
        for position, key in enumerate(keys):
            if position in numbers:
                points.setdefault(str(key), {})[row] = numbers[position]
            elif facts.summary[key] is not None:
                remarks.left_out[f"{key} (no number)"] += 1
    return [
        Column(
            key,
            np.array(sorted(at)),
            np.array([at[row] for row in sorted(at)]),
            summary=True,
            beside_dialect=key in table.printed_figures,
        )
        for key, at in points.items()
    ]


def _share_rows(columns: list[Column]) -> list[Column]:
    seen: dict[tuple[int, int, int], Ints] = {}
    for column in columns:
        rows = column.rows
        gapless = rows[-1] - rows[0] + 1 == len(rows)
        key = int(rows[0]), len(rows), 0 if gapless else zlib.crc32(rows.tobytes())
        if np.array_equal(seen.setdefault(key, rows), rows):
            column.rows = seen[key]
    return columns
