"""Sorts a table's fields into the step, the clock, settings, metrics and the rest."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._options import LogOptions
from logbridge._reader import Reader
from logbridge._records.cells import cells_by_type
from logbridge._records.settings import flat_settings
from logbridge._records.table import Column, Table
from logbridge._runs import text_columns
from logbridge._runs.main_metric import is_evaluation
from logbridge._runs.other_ranks import drop_other_ranks
from logbridge._runs.steps import Axis, Mask, find_axis
from logbridge._runs.time_column import TimeColumn, find_time_column
from logbridge._source.remarks import Remarks, Use


@dataclass
class Roles:
    axis: Axis
    time_column: TimeColumn | None
    metrics: list[Column]
    """Less the rows that are settings or skipped. Metrics on the same rows share one `rows` array.
    """
    settings: list[tuple[int, dict[str, Any]]]
    """Each group of settings, with the number of rows before it."""
    labels: Ints | None
    """By row, a number that differs where any text field does."""
    uses: dict[str, Use | str]
    """By key, what its numbers became, or why they were not read."""


def assign_roles(table: Table, reader: Reader, options: LogOptions, remarks: Remarks) -> Roles:
    columns = drop_other_ranks(table, text_columns.widen(table.columns, table.size), remarks)
    time_column = find_time_column(table, columns, reader, options)
    clock_columns = time_column.columns if time_column else []
    labelled = text_columns.settings_rows(columns, table.size)
    step_keys = (options.step_key, *reader.step_keys)
    shared = [column for column in columns if column.key in step_keys]
    columns = [column for column in columns if column not in clock_columns or column in shared]

    ignored = {key.lower() for key in reader.not_metrics} - {str(k).lower() for k in step_keys}
    kept = []
    uses: dict[str, Use | str] = {column.key: Use.CLOCK for column in clock_columns}
    for column in columns:
        key = column.key.strip().lower()
        if key in ignored or words.plain(key) in words.DECORATION:
            uses[column.key] = "no metric"
            remarks.left_out[f"{column.key} (no metric)"] += (
                len(column.rows) + column.others.total()
            )
        else:
            kept.append(column.only(~labelled) if labelled.any() else column)
    columns = text_columns.apply_split(kept, table.size, shared)
    axis = find_axis(table, columns, reader, options)

    is_setting = labelled | _relaunch_settings(columns, axis)
    is_setting[: axis.first_row] = True
    for row, text in axis.invalid:
        remarks.skip(table.where(row), f"the step {text} is no whole number")
        is_setting[row] = False
    usable = ~is_setting
    usable[[row for row, _ in axis.invalid]] = False

    settings = _settings(table, is_setting, clock_columns)
    stated = {key: value for _, found in settings for key, value in found.items()}
    metrics = []
    for column in columns:
        uses.setdefault(column.key, Use.SETTING)
        if column is axis.column or (reader.console and _is_spare_counter(column, axis)):
            uses[column.key] = Use.COUNTER
            continue
        early = int(is_setting[column.rows].sum()) if axis.first_row else 0
        column = column.only(usable) if not usable.all() else column
        if _echoes_setting(column, stated, axis):
            continue
        if early and (len(column.rows) or column.key not in stated) and axis.first_row > 1:
            remarks.left_out[f"{column.key} (before the first step)"] += early
        for kind, count in column.others.items():
            if len(column.rows) or column.key not in stated:
                remarks.left_out[f"{column.key} ({kind})"] += count
        if len(column.rows):
            metrics.append(column)
            uses[column.key] = Use.POINT
    metrics = _share_rows(metrics) + _summaries(table, usable, remarks)
    codes = text_columns.label_codes(columns, table.size) if any(c.texts for c in columns) else None
    return Roles(axis, time_column, metrics, settings, codes, uses)


def _is_spare_counter(column: Column, axis: Axis) -> bool:
    """A line may show the batch beside the step, for the eye and not for a chart."""
    if axis.column is None or words.key_kind(axis.column.key) not in ("step", "count"):
        return False
    counts = words.key_kind(column.key) in ("step", "count") and not column.beside_dialect
    return counts and axis.guess is not None


def _relaunch_settings(columns: list[Column], axis: Axis) -> Mask:
    """The rows on which a later launch logs its settings again.

    Such a row has no step, comes just before steps go back, and has only the opening rows' keys.
    """
    found = np.zeros(len(axis.steps), bool)
    if axis.first_row and axis.stated is not None:
        found[:-1] = ~axis.stated[:-1] & (axis.steps[1:] <= axis.steps[:-1]) & axis.stated[1:]
        for column in columns:
            if len(column.rows) and (column.rows[0] >= axis.first_row or is_evaluation(column)):
                found[column.rows] = False
    return found


def _settings(
    table: Table, is_setting: Mask, clock_columns: list[Column]
) -> list[tuple[int, dict[str, Any]]]:
    found = [(row, flat_settings(facts.config)) for row, facts in table.facts if facts.config]
    clock_keys = {column.key for column in clock_columns}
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
        for column in table.columns:
            at = late[column.rows] if column not in clock_columns else slice(0)
            for row, value in zip(
                column.rows[at].tolist(), column.values[at].tolist(), strict=True
            ):
                found.append((row, flat_settings({column.key: value})))
    return sorted(found, key=lambda entry: entry[0])


def _echoes_setting(column: Column, settings: dict[str, Any], axis: Axis) -> bool:
    """A closing row such as `{"event": "done", "num_steps": 51}` only repeats the config."""
    if column.key not in settings or axis.stated is None or not len(column.rows):
        return False
    same = all(value == settings[column.key] for value in column.values.tolist())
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
            beside_dialect=key in table.beside_dialect,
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
