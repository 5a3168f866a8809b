"""Gives every row its time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from logbridge._model import Floats, Ints, Run
from logbridge._plan.clock import TimeColumn
from logbridge._plan.resets import Reset
from logbridge._records.table import Column, Table, latest_index

_LONGEST_DIP = 3
# A clock that stays below this share of its last value for two rows has started again.
_RESTARTED_BELOW = 0.9


@dataclass(frozen=True)
class Clock:
    times: Floats
    """For each row: Unix seconds if `absolute`, else seconds from a moment still to be chosen."""
    absolute: bool
    origin: str
    """Where the times came from, as the report words it. Empty if the log has no clock."""


def make_clock(
    table: Table,
    time_column: TimeColumn | None,
    step_time: Column | None,
    steps: Ints,
    resets: list[Reset],
    *,
    by_block: bool,
) -> Clock:
    """With `by_block`, a step's values may come a line each, and its clock on the last."""
    if time_column is not None:
        column = time_column.columns[0]
        clock_rows = _rows_timed(time_column.rows, steps) if by_block else time_column.rows
        where = "the log" if column is table.times else f'"{column.key}"'
        if time_column.absolute:
            origin = f"timestamps in {where}" + (
                f" ({time_column.detail})" if time_column.detail else ""
            )
            return Clock(_on_every_row(clock_rows, time_column.seconds, table.size), True, origin)
        restarts = [
            *table.launches,
            *(found.start for found in resets if found.kind != "out of order"),
        ]
        elapsed = _without_restarts(time_column, restarts)
        times = _on_every_row(clock_rows, elapsed, table.size)
        return Clock(times, False, f"elapsed time in {where}")
    if step_time is not None and len(step_time.rows):
        taken = np.diff(steps[step_time.rows].astype(float), prepend=steps[step_time.rows[0]] - 1.0)
        each = np.where((step_time.values > 0) & (step_time.values < 1e7), step_time.values, 0)
        elapsed = np.cumsum(each * np.where(taken < 0, 1, taken).clip(max=1e7))
        times = _on_every_row(step_time.rows, elapsed, table.size)
        return Clock(times, False, f'the time per step in "{step_time.key}"')
    return Clock(np.zeros(table.size), False, "")


def anchor_of(clock: Clock, modified: float, start_time: float | None) -> float | None:
    """The Unix time of a relative clock's second 0. None if the log has timestamps.

    Without `--start-time`, the last row is taken to be at the file's modification time.
    """
    if clock.absolute:
        return None
    return modified - float(clock.times.max()) if start_time is None else start_time


def stated_duration(run: Run) -> float:
    """The seconds that a Trainer says it took, or 0."""
    figures = (s.values[0] for n, s in run.summary.items() if "train_runtime" in n + s.key)
    return next((float(seconds) for seconds in figures if 0 < seconds < 1e8), 0.0)


def with_arrivals(
    clock: Clock,
    table: Table,
    time_column: TimeColumn | None,
    arrivals: Callable[[Ints], Floats],
    *,
    from_zero: bool,
) -> Clock:
    """Times the rows of a followed pipe that have no clock. `from_zero` is for `--start-time`."""
    if not table.lines.any():
        return clock
    # A row with no line of its own goes with the row before.
    arrived = arrivals(np.where(table.lines > 0, table.lines, np.maximum.accumulate(table.lines)))
    if not clock.origin:
        times = arrived - arrived[0] if from_zero else arrived
        return Clock(times, not from_zero, "the arrival of each line")
    if time_column is None:
        return clock
    # Counting on from the latest clock also suits a replayed log, and a writer in another zone.
    rows = np.arange(table.size)
    waited = arrived - arrived[time_column.rows[latest_index(time_column.rows, rows)]]
    times = clock.times + waited.clip(0)
    if clock.absolute:
        # Rows that came before the first timestamp may have been written already.
        times = np.where((rows < time_column.rows[0]) & (waited < 0), arrived, times)
    return replace(clock, times=times)


def _without_restarts(time_column: TimeColumn, restarts: list[int]) -> Floats:
    """Elapsed time that starts again goes on from where it stopped. Small falls are left alone."""
    seconds = time_column.seconds
    falls = np.flatnonzero(seconds[1:] < seconds[:-1]) + 1
    if not len(falls):
        return seconds
    seconds = seconds.copy()
    at_restart = np.isin(falls, np.searchsorted(time_column.rows, restarts))
    for fall in falls[~at_restart & (seconds[falls] < seconds[falls - 1] / 2)].tolist():
        # An evaluation may log its own duration under the clock's key.
        after = seconds[fall : fall + _LONGEST_DIP + 1]
        dip = int(np.argmax(after >= seconds[fall - 1] / 2))
        if after[dip] >= seconds[fall - 1]:
            seconds[fall : fall + dip] = seconds[fall - 1]
    before, following = seconds[falls - 1], seconds[(falls + 1).clip(max=len(seconds) - 1)]
    stays_back = np.maximum(seconds[falls], following) < _RESTARTED_BELOW * before
    falls = falls[at_restart | stays_back | (seconds[falls] < before / 2)]
    carried = np.zeros(len(seconds))
    carried[falls] = seconds[falls - 1]
    stopwatch = bool(time_column.columns[0].texts)
    # A time of day that passes midnight has not restarted.
    midnight = stopwatch & (carried > 23 * 3600) & (carried < 86400) & (seconds < 3600)
    restart_positions = np.searchsorted(time_column.rows, restarts)
    carried[np.setdiff1d(np.flatnonzero(midnight), restart_positions)] = 86400
    return seconds + np.cumsum(carried)


def _rows_timed(rows: Ints, steps: Ints) -> Ints:
    """For each reading of the clock, the first row that it times: its step's, if that is new."""
    if len(rows) == len(steps):
        return rows
    blocks = np.flatnonzero(np.append(True, np.diff(steps) != 0))
    first = blocks[latest_index(blocks, rows)]
    return np.where(first > np.append(-1, rows[:-1]), first, rows)


def _on_every_row(rows: Ints, seconds: Floats, size: int) -> Floats:
    if len(rows) == size:
        return seconds
    return seconds[latest_index(rows, np.arange(size))]
