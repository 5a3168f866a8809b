"""Whether a table that was found in a folder behaves like a training.

A table of results, predictions, sensor readings or an agent's moves has the same syntax as a log.
"""

from __future__ import annotations

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Floats
from logbridge._plan.columns import Axis
from logbridge._records import text_columns
from logbridge._records.table import Column, Table
from logbridge._run_names import is_generic

Curves = dict[str, Floats]

# Fewer points than this show no trend, so the lack of one cannot be held against a log.
FEW = 8
# Hardly any table has this many folds or models.
MANY = 20
# Nor is a fixed policy evaluated on this many episodes.
HUNDREDS = 200
BY_ITEM = "its rows are of different models, folds or examples, and not of one training"
NO_PROGRESS = "nothing in it progresses as a training's results do"


class TrainingSigns:
    """What one table shows for and against being a training."""

    def __init__(
        self, table: Table, metrics: list[Column], axis: Axis, file_name: str, in_evaluation: bool
    ) -> None:
        self._table, self._metrics, self._axis = table, metrics, axis
        self._labels = [column for column in table.columns if self._names_rows(column)]
        self._counter = self._named_counter()
        # A training may well learn nothing, so a file's name can speak for it.
        self._is_held_out = words.names_evaluation(file_name) or (
            in_evaluation and not words.split_word(file_name)
        )
        self._called_a_log = words.names_a_log(file_name) and not self._is_held_out
        self._is_generic = is_generic(file_name)
        self._called_a_history = words.names_a_history(file_name)
        self._called_a_training = self._called_a_log and (
            bool(words.split_word(file_name)) or words.is_loss(file_name)
        )

    def why_no_training(self, span: tuple[int, int]) -> str:
        """Why those rows are no training. Empty if they are one."""
        curves = {
            column.spelling: values
            for column in self._metrics
            if len(values := column.values[slice(*np.searchsorted(column.rows, span))])
            if column not in self._labels and not only_accumulates(column.key)
        }
        is_training = self._by_counter if self._counter else self._without_counter
        if curves and is_training(curves, max(map(len, curves.values()))):
            return ""
        return BY_ITEM if self._labels else NO_PROGRESS

    def _by_counter(self, curves: Curves, size: int) -> bool:
        results, counter = results_in(curves), words.plain(self._counter)
        is_a_length = self._repeats() or (
            self._axis.inferred and not share_that_progresses(results)
        )
        if self._has_a_row_for_each_run(size) or (counter.endswith("s") and is_a_length):
            return False
        # The batches or episodes of one evaluation.
        is_a_sample = ("batch" in counter or "episode" in counter) and size >= FEW
        may_train = any(map(words.is_loss, curves)) or "episode" in counter
        if (
            is_a_sample
            and (self._is_held_out or not may_train)
            and not share_that_progresses(results)
        ):
            return False
        if any(words.is_loss(key) or words.is_learning_rate(key) for key in curves):
            return True
        by_epoch = "epoc" in counter or self._table.in_any_order
        if results and (by_epoch or any(map(words.split_word, results))):
            return True
        if self._labels:
            has_prose = any(column.free_text for column in self._labels)
            enough = MANY if all(map(words.is_reward, results)) else FEW
            progresses = size >= enough and share_that_progresses(results) > 0
            return progresses or (self._called_a_training and not has_prose)
        # Any sensor, simulation or game has a step.
        only_a_step = counter.rstrip("s").endswith("step")
        if results:
            is_reward = all(map(words.is_reward, results))
            too_short_to_tell = size < FEW and not (only_a_step and is_reward)
            return (
                self._called_a_log
                or too_short_to_tell
                or share_that_progresses(curves) > 0
                or (
                    is_reward
                    and size >= HUNDREDS
                    and not (self._axis.inferred or self._is_held_out)
                )
            )
        if only_a_step:
            return (
                self._called_a_training
                or self._is_generic
                or any(map(_sequences.settles, curves.values()))
            )
        return self._called_a_log or size < FEW or share_that_progresses(curves) > 0

    def _has_a_row_for_each_run(self, size: int) -> bool:
        """As a table of each model's last epoch."""
        names = (c for c in self._labels if words.names_a_run(c.key))
        return size < MANY and any(len(set(c.texts)) == len(c.texts) > 1 for c in names)

    def _repeats(self) -> bool:
        return not (np.diff(self._axis.steps) > 0).all() and len(np.unique(self._axis.steps)) < FEW

    def _without_counter(self, curves: Curves, size: int) -> bool:
        results = results_in(curves)
        losses = {key: values for key, values in results.items() if words.is_loss(key)}
        if any(map(words.is_axis_of_a_plot, curves)) and not losses:
            return False
        if self._labels:
            has_prose = any(c.free_text or 2 * len(set(c.texts)) > size for c in self._labels)
            return size >= MANY and not has_prose and share_that_progresses(losses) > 0
        # Scores may be of examples; a reward is of an episode.
        in_order = any(map(words.is_reward, results)) or (results and self._called_a_history)
        if size >= MANY and self._called_a_log and in_order:
            return True
        if size > 1 and self._called_a_training:
            return True
        if size < 2 or (not self._called_a_history and self._is_a_sweep(curves, results, size)):
            return False
        if losses:
            both_splits = len(set(map(words.names_evaluation, losses))) > 1
            return (
                both_splits
                or share_that_progresses(losses) > 0
                or (size < FEW and self._called_a_log)
            )
        if results:
            told = any(words.split_word(key) or words.is_reward(key) for key in results)
            is_long = size >= FEW and any(map(words.is_metric, results))
            return (told or is_long or self._called_a_log) and share_that_progresses(results) >= 0.5
        return self._called_a_log and size >= FEW and share_that_progresses(curves) >= 0.5

    def _is_a_sweep(self, curves: Curves, results: Curves, size: int) -> bool:
        """Whether rows differ in a setting: one that rises, or one of a few that come again."""
        if self._axis.column not in (None, self._table.steps):
            return not any(map(words.is_loss, results))
        return size < 5 * MANY and any(
            np.count_nonzero(np.diff(values)) > len(np.unique(values)) > 1
            and 2 * len(np.unique(values)) <= len(values)
            for key, values in curves.items()
            if key not in results
        )

    def _named_counter(self) -> str:
        table, axis = self._table, self._axis
        keys = (
            table.step_keys
            if axis.column is table.steps
            else [axis.column.key]
            if axis.column
            else []
        )
        keys += [c.key for c in self._metrics if words.plain(c.key) in ("step", "epoch")]
        # Among rows of different models, an "epochs" that is not the axis is a setting.
        is_a_setting = self._labels and table.size > 1 and (not axis.key or not np.ptp(axis.steps))
        is_unix_time = int(axis.steps.min()) > 10**9
        if is_unix_time or (is_a_setting and not any(map(self._rises, keys))):
            return ""
        return next((key for key in keys if words.counts_something(key) or table.in_any_order), "")

    def _rises(self, key: str) -> bool:
        values = next((c.values for c in self._metrics if c.key == key), np.empty(0))
        return len(values) >= FEW and values[-1] > values[0] and bool((np.diff(values) >= 0).all())

    def _names_rows(self, column: Column) -> bool:
        """Whether the column says which model, fold or example each row is of."""
        key = column.key
        if column is self._axis.column or words.is_time(key) or words.key_kind(key):
            return False
        if len(column.rows) > column.others["text"]:
            is_id = words.names_a_run(key) or words.names_an_example(key)
            return is_id and bool(np.ptp(column.values) > 0)
        if any(map(words.checkpoint_step, column.texts[:3])):
            return False
        varies = column.free_text or len(set(column.texts)) > 1
        on_most_rows = 2 * column.others["text"] > self._table.size
        return (
            varies and on_most_rows and not text_columns.says_split_or_metric(column, self._table)
        )


def results_in(curves: Curves) -> Curves:
    """A curve that is called only `train` or `val` is one too."""
    return {
        key + ("/loss" if key.lower() in words.SPLITS else ""): values
        for key, values in curves.items()
        if words.is_result(key) or key.lower() in words.SPLITS
    }


def only_accumulates(key: str) -> bool:
    counts = words.counts_something(key) or words.is_total(key) or words.is_speed(key)
    return (counts or words.plain(key).startswith("cum")) and not words.is_result(key)


def share_that_progresses(curves: Curves) -> float:
    """The share of the curves that go somewhere."""
    return sum(map(_sequences.progresses, curves.values())) / max(len(curves), 1)
