"""Which metric is a log's main one, usually its training loss, and which rows are evaluations."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from logbridge import _vocabulary as words
from logbridge._model import Run
from logbridge._records.table import Column


def is_evaluation(column: Column) -> bool:
    if column.split:
        return words.SPLITS.get(column.split.lower()) != "train"
    split = words.leading_split(column.key)
    return split is not None and split[0] != "train"


def main_metric_weight(column: Column) -> float:
    """The main metric is the one with most points, each counted with this weight.

    By count alone, an `epoch` on every row, or an evaluation with one more point than the loss,
    would win. A checkpoint that was evaluated late would then cut the loss curve.
    """
    if is_evaluation(column) or words.plain(column.key) in words.COUNTER_WORDS:
        return 0.25
    whole = column.values[:100] == np.floor(column.values[:100])
    if whole.all() and not words.is_result(column.key):
        return 0.2
    return 2.5 if words.plain(column.key) in ("loss", "train_loss", "training_loss") else 1.0


def find_main_metric(columns: list[Column]) -> Column | None:
    metrics = [c for c in columns if len(c.rows) and words.plain(c.key) not in words.COUNTER_WORDS]
    return max(
        metrics, key=lambda column: len(column.rows) * main_metric_weight(column), default=None
    )


def evaluation_rows(columns: list[Column], size: int) -> NDArray[np.bool_]:
    """Rows that have an evaluation metric, and not the main one."""
    rows = np.zeros(size, bool)
    main = find_main_metric(columns)
    if main is not None and not is_evaluation(main):
        for column in filter(is_evaluation, columns):
            rows[column.rows] = True
        rows[main.rows] = False
    return rows


def main_metric_name(run: Run) -> str:
    """The training loss, or else the metric with most points."""

    def weight(name: str) -> tuple[bool, bool, int]:
        trains = (
            not words.names_evaluation(name) and words.key_kind(name.rpartition("/")[2]) != "epoch"
        )
        return trains and words.is_loss(name), trains, len(run.metrics[name])

    return max(run.metrics, key=weight, default="")
