"""Whether numbers that turned up in a folder progress as a training's do.

A table of results, predictions, readings or an agent's moves has the same syntax as a log.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from logbridge import _counting
from logbridge import _vocabulary as words
from logbridge._reading.table import Column, Table
from logbridge._run import Floats
from logbridge._shaping import labels
from logbridge._shaping.axis import Axis
from logbridge._shaping.draft import Draft

# Fewer points than this show no trend, so they cannot be held against a log.
_FEW = 8
_CONVINCING = 20
_MANY_RUNS = 8
_EPISODES = "it starts again and again with no loss, as an agent's trajectories do"
_BY_ITEM = "its rows are of different models, folds or examples, and not of one training"
_NO_PROGRESS = "nothing in it progresses as a training's results do"


@dataclass
class Judge:
    """The signs in one table."""

    table: Table
    metrics: list[Column]
    axis: Axis
    file_name: str

    def __post_init__(self) -> None:
        stated = self.axis.column is self.table.steps
        keys = (
            self.table.step_keys if stated else [self.axis.column.key] if self.axis.column else []
        )
        keys = keys or [c.key for c in self.metrics if words.key_kind(c.key) == "epoch"]
        # Sensors, too, have an "epoch": that of Unix time.
        by_clock = int(self.axis.steps.min()) > 10**9
        self._counter = next(
            (
                k
                for k in keys
                if not by_clock and (words.counts_something(k) or self.table.in_any_order)
            ),
            "",
        )
        self._labels = [column for column in self.table.columns if self._names_rows(column)]

    def objection(self, span: tuple[int, int]) -> str:
        """Why those rows are no training, or nothing."""
        curves = {
            column.spelling: values
            for column in self.metrics
            if len(values := column.values[slice(*np.searchsorted(column.rows, span))])
            if column not in self._labels and not _only_accumulates(column.key)
        }
        results = {key: values for key, values in curves.items() if words.is_result(key)}
        is_training = self._by_counter if self._counter else self._without_counter
        if curves and is_training(curves, results):
            return ""
        return _BY_ITEM if self._labels else _NO_PROGRESS

    def _by_counter(self, curves: dict[str, Floats], results: dict[str, Floats]) -> bool:
        by_epoch = "epoc" in self._counter.lower() or self.table.in_any_order
        if any(words.is_loss(key) or words.is_learning_rate(key) for key in curves):
            return True
        if results and (by_epoch or any(map(words.split_word, results))):
            return True
        size = max(map(len, curves.values()))
        if self._labels:
            is_prose = any(column.free_text for column in self._labels)
            return size >= _CONVINCING and not is_prose and _progress(results) > 0
        if any(words.is_metric(key) and "reward" not in key.lower() for key in results):
            return True
        plain_step = words.plain(self._counter).rstrip("s").endswith("step")
        may_be_one = results or not plain_step or words.names_a_log(self.file_name)
        return bool(may_be_one) and (
            size < _FEW or _progress(curves) > 0 or (bool(results) and self._is_of_training)
        )

    def _without_counter(self, curves: dict[str, Floats], results: dict[str, Floats]) -> bool:
        losses = {key: values for key, values in results.items() if words.is_loss(key)}
        size = max(map(len, curves.values()))
        if self._labels:
            is_prose = any(len(set(c.texts)) > size / 2 or c.free_text for c in self._labels)
            return size >= _CONVINCING and not is_prose and _progress(losses) > 0
        is_a_log = words.names_a_log(self.file_name)
        # A sweep's table has the settings of each trial beside its scores.
        has_settings = any(
            np.ptp(values) > 0
            and 2 * len(np.unique(values)) <= len(values)
            and (values % 1 == 0).all()
            for key, values in curves.items()
            if key not in results
        ) or (self.axis.column not in (None, self.table.steps) and not losses)
        if losses:
            both_splits = len(set(map(words.names_evaluation, losses))) > 1
            only_results = all(k in results or words.is_learning_rate(k) for k in curves)
            short = size < _FEW and (only_results or words.names_a_history(self.file_name))
            return size > 1 and (
                (_progress(losses) > 0 and (size >= _FEW or not has_settings))
                or (
                    not has_settings
                    and ((both_splits and (only_results or is_a_log)) or (short and is_a_log))
                )
                or self._is_of_training
            )
        if results:
            told = is_a_log or any(words.split_word(k) or "reward" in k.lower() for k in results)
            moves = _progress(results) >= 0.5 or (size >= _CONVINCING and _progress(results) > 0)
            return (
                told
                and (not has_settings or size >= _CONVINCING)
                and (moves or (self._is_of_training and size >= _FEW))
            )
        return is_a_log and size >= _FEW and _progress(curves) >= 0.5 and not has_settings

    @property
    def _is_of_training(self) -> bool:
        """As `training_log` and `loss_history` say. A training may well learn nothing."""
        told = (
            words.is_loss(self.file_name)
            or words.SPLITS.get(words.split_word(self.file_name).lower()) == "train"
        )
        return told and words.names_a_history(self.file_name)

    def _names_rows(self, column: Column) -> bool:
        if column is self.axis.column or words.is_time(column.key) or words.key_kind(column.key):
            return False
        if len(column.rows) > column.others["text"]:
            is_id = words.names_a_run(column.key) or words.names_an_example(column.key)
            return is_id and bool(np.ptp(column.values) > 0)
        varies = column.free_text or len(set(column.texts)) > 1
        on_most_rows = 2 * column.others["text"] > self.table.size
        return varies and on_most_rows and not labels.says_split_or_metric(column, self.table)


def objection_to(drafts: Sequence[Draft]) -> str:
    """Why a file with these runs is no log, or nothing. A few runs may pass by chance."""
    has_loss = any(words.is_loss(name) for draft in drafts for name in draft.run.metrics)
    is_brief = (
        sorted(max(map(len, d.run.metrics.values())) for d in drafts)[len(drafts) // 2]
        < _CONVINCING
    )
    by_step = all("step" in draft.report.steps_from.lower() for draft in drafts)
    if (
        len(drafts) >= _MANY_RUNS
        and not has_loss
        and by_step
        and (is_brief or all(not d.own_name for d in drafts))
    ):
        return _EPISODES
    passing = sum(draft.report.points for draft in drafts if not draft.objection)
    if 3 * passing >= sum(draft.report.points for draft in drafts):
        return ""
    return next(draft.objection for draft in drafts if draft.objection)


def _only_accumulates(key: str) -> bool:
    counts = words.counts_something(key) or words.is_total(key) or words.is_speed(key)
    return (counts or words.plain(key).startswith("cum")) and not words.is_result(key)


def _progress(curves: dict[str, Floats]) -> float:
    """The share of the curves that go somewhere."""
    return sum(map(_counting.progresses, curves.values())) / max(len(curves), 1)
