"""Whether a file that was found in a folder behaves like a training.

A table of results, predictions, sensor readings or an agent's moves has the same syntax as a log.
docs/folders.md has these rules as a table.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Floats
from logbridge._plan.columns import Axis
from logbridge._records import text_columns
from logbridge._records.table import Column, Table
from logbridge._run_names import is_generic
from logbridge._runs.draft import Draft, main_metric_name

Curves = dict[str, Floats]

# Fewer points than this show no trend, so the lack of one cannot be held against a log.
_FEW = 8
# Hardly any table has this many folds or models.
_MANY = 20
# Nor is a fixed policy evaluated on this many episodes.
_HUNDREDS = 200
_EPISODES = "it starts again and again with no loss, as an agent's trajectories do"
_BY_ITEM = "its rows are of different models, folds or examples, and not of one training"
_SCHEDULE = "it holds a schedule, and no result"
_SEARCH = "its rows are the results of a search over settings, and not of one training"
_NO_PROGRESS = "nothing in it progresses as a training's results do"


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
            if column not in self._labels and not _only_accumulates(column.key)
        }
        is_training = self._by_counter if self._counter else self._without_counter
        if curves and is_training(curves, max(map(len, curves.values()))):
            return ""
        return _BY_ITEM if self._labels else _NO_PROGRESS

    def _by_counter(self, curves: Curves, size: int) -> bool:
        results, counter = _results(curves), words.plain(self._counter)
        is_a_length = self._repeats() or (self._axis.inferred and not _progress(results))
        if self._has_a_row_for_each_run(size) or (counter.endswith("s") and is_a_length):
            return False
        # The batches or episodes of one evaluation.
        is_a_sample = ("batch" in counter or "episode" in counter) and size >= _FEW
        may_train = any(map(words.is_loss, curves)) or "episode" in counter
        if is_a_sample and (self._is_held_out or not may_train) and not _progress(results):
            return False
        if any(words.is_loss(key) or words.is_learning_rate(key) for key in curves):
            return True
        by_epoch = "epoc" in counter or self._table.in_any_order
        if results and (by_epoch or any(map(words.split_word, results))):
            return True
        if self._labels:
            has_prose = any(column.free_text for column in self._labels)
            enough = _MANY if all(map(words.is_reward, results)) else _FEW
            progresses = size >= enough and _progress(results) > 0
            return progresses or (self._called_a_training and not has_prose)
        # Any sensor, simulation or game has a step.
        only_a_step = counter.rstrip("s").endswith("step")
        if results:
            is_reward = all(map(words.is_reward, results))
            too_short_to_tell = size < _FEW and not (only_a_step and is_reward)
            return (
                self._called_a_log
                or too_short_to_tell
                or _progress(curves) > 0
                or (
                    is_reward
                    and size >= _HUNDREDS
                    and not (self._axis.inferred or self._is_held_out)
                )
            )
        if only_a_step:
            return (
                self._called_a_training
                or self._is_generic
                or any(map(_sequences.settles, curves.values()))
            )
        return self._called_a_log or size < _FEW or _progress(curves) > 0

    def _has_a_row_for_each_run(self, size: int) -> bool:
        """As a table of each model's last epoch."""
        names = (c for c in self._labels if words.names_a_run(c.key))
        return size < _MANY and any(len(set(c.texts)) == len(c.texts) > 1 for c in names)

    def _repeats(self) -> bool:
        return not (np.diff(self._axis.steps) > 0).all() and len(np.unique(self._axis.steps)) < _FEW

    def _without_counter(self, curves: Curves, size: int) -> bool:
        results = _results(curves)
        losses = {key: values for key, values in results.items() if words.is_loss(key)}
        if any(map(words.is_axis_of_a_plot, curves)) and not losses:
            return False
        if self._labels:
            has_prose = any(c.free_text or 2 * len(set(c.texts)) > size for c in self._labels)
            return size >= _MANY and not has_prose and _progress(losses) > 0
        # Scores may be of examples; a reward is of an episode.
        in_order = any(map(words.is_reward, results)) or (results and self._called_a_history)
        if size >= _MANY and self._called_a_log and in_order:
            return True
        if size > 1 and self._called_a_training:
            return True
        if size < 2 or (not self._called_a_history and self._is_a_sweep(curves, results, size)):
            return False
        if losses:
            both_splits = len(set(map(words.names_evaluation, losses))) > 1
            return both_splits or _progress(losses) > 0 or (size < _FEW and self._called_a_log)
        if results:
            told = any(words.split_word(key) or words.is_reward(key) for key in results)
            is_long = size >= _FEW and any(map(words.is_metric, results))
            return (told or is_long or self._called_a_log) and _progress(results) >= 0.5
        return self._called_a_log and size >= _FEW and _progress(curves) >= 0.5

    def _is_a_sweep(self, curves: Curves, results: Curves, size: int) -> bool:
        """Whether rows differ in a setting: one that rises, or one of a few that come again."""
        if self._axis.column not in (None, self._table.steps):
            return not any(map(words.is_loss, results))
        return size < 5 * _MANY and any(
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
        return len(values) >= _FEW and values[-1] > values[0] and bool((np.diff(values) >= 0).all())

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


def why_no_log(drafts: Sequence[Draft]) -> str:
    """Why a file with these runs is no log. Empty if runs with most of its points pass."""
    names = {name for draft in drafts for name in draft.run.metrics}
    sizes = sorted(max(map(len, draft.run.metrics.values()), default=0) for draft in drafts)
    if len(drafts) > 1 and sizes[-1] == 1:
        return _BY_ITEM
    is_brief_or_nameless = sizes[len(sizes) // 2] < _FEW or not any(d.own_label for d in drafts)
    by_step = all("step" in draft.report.steps_from.lower() for draft in drafts)
    trains = any(words.is_loss(name) or words.split_word(name) for name in names)
    if len(drafts) >= _FEW and by_step and is_brief_or_nameless and not trains:
        return _EPISODES
    if _is_a_grid(drafts) or all(map(_is_a_search, drafts)):
        return _SEARCH
    if all(words.is_learning_rate(name) or words.counts_something(name) for name in names):
        return _SCHEDULE
    passing = sum(draft.report.points for draft in drafts if not draft.why_no_training)
    if 2 * passing >= sum(draft.report.points for draft in drafts):
        return ""
    return next(draft.why_no_training for draft in drafts if draft.why_no_training)


def may_be_a_part(drafts: Sequence[Draft]) -> bool:
    """Whether a file that is no training by itself may hold some curves of one."""
    report = drafts[0].report
    is_a_curve = report.first_step != report.last_step
    return (
        len(drafts) == 1
        and is_a_curve
        and drafts[0].why_no_training != _BY_ITEM
        and not _is_a_search(drafts[0])
    )


def why_text_is_no_log(drafts: Sequence[Draft]) -> str:
    """The same for console text, which a report or a program's listing may resemble."""
    if all(map(_is_a_search, drafts)):
        return _SEARCH
    for draft in (each for each in drafts if not (each.numbered and _scores_only(each))):
        enough = _MANY if draft.numbered else 4
        for metric in draft.report.metrics:
            is_curve = metric.points >= enough and metric.min != metric.max
            if (is_curve and not words.is_speed(metric.key)) or words.tells_of_training(metric.key):
                return ""
    return _NO_PROGRESS


def why_notebook_is_no_log(drafts: Sequence[Draft]) -> str:
    """A file with one point may have just begun. A notebook has only kept a bar's last frame."""
    trained = (each for each in drafts if not (each.numbered and _scores_only(each)))
    has_a_curve = any(metric.points > 1 for draft in trained for metric in draft.report.metrics)
    return "" if has_a_curve else _NO_PROGRESS


def _is_a_grid(drafts: Sequence[Draft]) -> bool:
    """Many runs of a few rows, whose counter is a setting: 10, 20 and 50 epochs."""
    mains = [
        draft.run.metrics[main_metric_name(draft.run)] for draft in drafts if draft.run.metrics
    ]
    if len(mains) < _FEW or 2 * sum(len(each) < _FEW for each in mains) <= len(mains):
        return False
    are_lengths = (
        each.steps[0] > 1 and len(each) > 2 and np.ptp(np.diff(each.steps)) > 1 for each in mains
    )
    return bool(2 * sum(are_lengths) > len(mains)) and "step" not in drafts[0].report.steps_from


def _is_a_search(draft: Draft) -> bool:
    """A setting goes up and down from row to row, as no schedule does, and no result progresses."""
    if re.search("(?i)step|epoc|episode", draft.report.steps_from):
        return False
    curves = {name: series.values for name, series in draft.run.metrics.items()}
    settings = (v for name, v in curves.items() if words.is_hyperparameter(name) and len(v) >= _FEW)
    turns = (np.count_nonzero(np.diff(np.sign(each[each != 0]))) for each in map(np.diff, settings))
    size = max(map(len, curves.values()), default=0)
    return (
        any(3 * count > size for count in turns)
        and size < _HUNDREDS
        and not _progress(_results(curves))
    )


def _scores_only(draft: Draft) -> bool:
    names = list(filter(words.is_result, draft.run.metrics))
    return bool(names) and all(map(words.names_evaluation, names)) and only_evaluates(draft)


def only_evaluates(draft: Draft) -> bool:
    """Whether it has no loss of a training, no epochs, and nothing that goes anywhere."""
    curves = {name: series.values for name, series in draft.run.metrics.items()}
    if "epoc" in draft.report.steps_from.lower() or any(map(words.is_loss, curves)):
        return False
    is_long = max(map(len, curves.values()), default=0) >= _HUNDREDS
    return not (is_long or _progress({k: v for k, v in curves.items() if not _only_accumulates(k)}))


def _results(curves: Curves) -> Curves:
    """A curve that is called only `train` or `val` is one too."""
    return {
        key + ("/loss" if key.lower() in words.SPLITS else ""): values
        for key, values in curves.items()
        if words.is_result(key) or key.lower() in words.SPLITS
    }


def _only_accumulates(key: str) -> bool:
    counts = words.counts_something(key) or words.is_total(key) or words.is_speed(key)
    return (counts or words.plain(key).startswith("cum")) and not words.is_result(key)


def _progress(curves: Curves) -> float:
    """The share of the curves that go somewhere."""
    return sum(map(_sequences.progresses, curves.values())) / max(len(curves), 1)
