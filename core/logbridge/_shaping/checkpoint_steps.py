"""Steps from the names of checkpoints: `checkpoint-200` in a column is step 200."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._reader import CountedBy
from logbridge._reading.table import Column, Table


def with_checkpoint_steps(table: Table) -> Table:
    """For a table that has no other counter."""
    counted = any(len(c.rows) and words.key_kind(c.key) == "step" for c in table.columns)
    for column in table.columns if not counted and not len(table.steps.rows) else ():
        steps = list(map(words.checkpoint_step, column.texts))
        named = np.array([step is not None for step in steps], bool)
        by_epoch = any(len(c.rows) and words.key_kind(c.key) == "epoch" for c in table.columns)
        # Beside an epoch, such a field may only name the latest checkpoint.
        if 2 * named.sum() > table.size and not (by_epoch and len(set(steps)) < table.size):
            others = [text for text, step in zip(column.texts, steps, strict=True) if step is None]
            values = np.array([step for step in steps if step is not None], float)
            return replace(
                table,
                steps=Column(
                    column.key, column.text_rows[named], values, column.text_rows[~named], others
                ),
                columns=[other for other in table.columns if other is not column],
                facts=[(0, CountedBy(keys=(column.key,))), *table.facts],
                in_any_order=True,
            )
    return table


def sort_checkpoints(table: Table) -> None:
    """A listing of folders puts `checkpoint-1000` before `checkpoint-200`."""
    steps = table.steps
    if not table.in_any_order or len(np.unique(steps.values)) < len(steps.values):
        return
    moved = np.arange(table.size)
    moved[steps.rows[np.argsort(steps.values)]] = steps.rows
    for column in (steps, table.times, *table.columns):
        column.move_rows(moved)
    table.lines = table.lines[np.argsort(moved)]
