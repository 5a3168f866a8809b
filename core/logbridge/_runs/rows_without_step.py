"""Finds the step of rows that state none. It is the latest, unless the log shows otherwise."""

from __future__ import annotations

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._records.table import Column
from logbridge._runs.main_metric import is_evaluation
from logbridge._runs.step_counter import StepCounter, latest


def steps_of_other_rows(
    size: int,
    columns: list[Column],
    counter: StepCounter,
    epoch: StepCounter | None,
    ends: Ints | None,
) -> tuple[Ints, int]:
    """Every row's step, and the first row that has one. Rows before that are settings.

    `ends` has, for each of the counter's rows, the step at which its epoch ended.
    """
    steps = latest(counter, np.arange(size, dtype=np.int64))
    unplaced = np.ones(size, bool)
    unplaced[counter.rows] = False
    first_row = int(counter.rows[0])
    ends_epoch = np.ones(len(counter.rows) + 1, bool)
    if epoch and ends is not None:
        ends_epoch[1:-1] = (np.diff(latest(epoch, counter.rows)) != 0) | (
            np.diff(counter.steps) < 0
        )
    for column in columns:
        rows = column.rows[unplaced[column.rows]]
        if not len(rows) or words.key_kind(column.key) in ("step", "epoch", "count", "clock"):
            continue
        # For each row, how many rows with a step come before it: the gap in which it lies.
        gaps = np.searchsorted(counter.rows, rows)
        by_epoch = ends is not None and bool(ends_epoch[gaps].mean() >= 0.9)
        only_stepless = len(rows) == len(column.rows)
        if only_stepless and _comes_before_its_step(column, gaps, counter.steps, by_epoch):
            stride = counter.steps[-1] - counter.steps[-2]
            steps[rows] = np.append(counter.steps, counter.steps[-1] + max(stride, 0))[gaps]
            first_row = min(first_row, int(rows[0]))
            unplaced[rows] = False
            continue
        if by_epoch and ends is not None:
            after = ends_epoch[gaps] & (gaps > 0)
            steps[rows[after]] = ends[gaps[after] - 1]
            unplaced[rows] = False
        if gaps[0] == 0 and gaps[-1] > 0 and only_stepless and _measures(column):
            steps[rows[_before_training(gaps, counter.steps)]] = min(counter.steps[0], 0)
            first_row = min(first_row, int(rows[0])) if is_evaluation(column) else first_row
            unplaced[rows] = False
    if epoch:
        _place_late_epochs(steps, counter, epoch)
    return steps, first_row


def _measures(column: Column) -> bool:
    """Whether it looks like a measurement: a usual result, or numbers with decimals."""
    return words.is_result(column.key) or bool((column.values != np.floor(column.values)).any())


def _comes_before_its_step(column: Column, gaps: Ints, steps: Ints, by_epoch: bool) -> bool:
    """Whether the loop logs this first, and the step afterwards."""
    if gaps[0] > 0 or len(gaps) < 2 or len(steps) < 2 or (np.diff(gaps) == 0).any():
        return False
    ahead = steps[gaps[gaps < len(steps)]]
    # An evaluation at steps 0, N and 2N. The last may come at the last step, whatever that is.
    even = ahead[: max(3, len(ahead) - 1)]
    if len(even) > 2 and even[1] and (even == np.arange(len(even)) * even[1]).all():
        return not by_epoch or not is_evaluation(column)
    if is_evaluation(column) or len(ahead) < 2 or (ahead == ahead[0]).all():
        return False
    # A result that also follows the last step is an evaluation that first ran before training.
    of_training = bool(column.split or words.leading_split(column.key))
    if gaps[-1] == len(steps) and words.is_result(column.key) and not of_training:
        return False
    return bool((np.diff(gaps) == 1).all() or by_epoch)


def _before_training(gaps: Ints, steps: Ints) -> Ints:
    """Of a metric that is evaluated before training, the rows that open a launch."""
    padded = np.append(steps, steps.max())
    relaunch = (padded[gaps] <= steps[0]) & (steps[0] < padded[gaps - 1])
    last_of_gap = np.append(np.diff(gaps) > 0, True)
    return np.flatnonzero((gaps == 0) | (relaunch & last_of_gap))


def _place_late_epochs(steps: Ints, counter: StepCounter, epoch: StepCounter) -> None:
    """A row with no step that names an epoch already over goes to that epoch's last step."""
    labels = epoch.only(~np.isin(epoch.rows, counter.rows))
    both = epoch.only(np.isin(epoch.rows, counter.rows))
    if not len(labels.rows) or not len(both.rows):
        return
    late = labels.only(labels.steps < latest(both, labels.rows))
    order = np.argsort(both.steps, kind="stable")
    epochs, rows = both.steps[order], both.rows[order]
    for row, label in zip(late.rows.tolist(), late.steps.tolist(), strict=True):
        same = rows[np.searchsorted(epochs, label) : np.searchsorted(epochs, label, "right")]
        if before := int(np.searchsorted(same, row)):
            steps[row] = steps[same[before - 1]]
