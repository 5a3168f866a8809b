"""Steps from the names of checkpoints: `checkpoint-200` in a column is step 200."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._reader import Facts
from logbridge._records.table import Column, Table


def with_checkpoint_steps(table: Table) -> Table:
    """For a table that has no other counter."""
    kinds = {words.key_kind(column.key) for column in table.columns if len(column.rows)}
    if "step" in kinds or len(table.steps.rows):
        return table
    for column in table.columns:
        if 2 * len(column.texts) <= table.size:
            continue
        by_text = {text: words.checkpoint_step(text) for text in set(column.texts)}
        steps = np.array([by_text[text] for text in column.texts], float)
        named = ~np.isnan(steps)
        # Beside an epoch, such a field may only name the latest checkpoint.
        if 2 * named.sum() > table.size and not ("epoch" in kinds and len(by_text) < table.size):
            others = [text for text in column.texts if by_text[text] is None]
            rows = column.text_rows
            return replace(
                table,
                steps=Column(column.key, rows[named], steps[named], rows[~named], others),
                columns=[other for other in table.columns if other is not column],
                facts=[(0, Facts(counted_by=(column.key,))), *table.facts],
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
