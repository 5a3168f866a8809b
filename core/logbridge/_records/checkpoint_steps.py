"""Rows of checkpoints, where `checkpoint-200` is step 200, and rows that are listed in disorder."""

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


def in_logged_order(table: Table) -> Table:
    """A listing puts `checkpoint-1000` before `checkpoint-200`, and a service the newest first."""
    steps = table.steps
    moved = np.arange(table.size)
    if table.in_any_order and len(np.unique(steps.values)) == len(steps.values):
        moved[steps.rows[np.argsort(steps.values)]] = steps.rows
    elif not table.printed and _is_newest_first(table):
        moved = moved[::-1]
        table.opening, table.launches, table.resumes = [], [], []
    else:
        return table
    for column in (*table.own_columns, *table.columns):
        column.move_rows(moved)
    table.lines = table.lines[np.argsort(moved)]
    return table


def _is_newest_first(table: Table) -> bool:
    """The outermost counter falls from row to row, and rises only between trainings."""
    by_kind = {words.key_kind(c.key): c for c in reversed(table.columns) if len(c.rows)}
    counters = (
        [table.steps] if len(table.steps.rows) else [by_kind.get("epoch"), by_kind.get("step")]
    )
    for change in (np.diff(each.values) for each in counters if each):
        falls, rises = int((change < 0).sum()), int((change > 0).sum())
        if falls or rises:
            return falls > 1 + 4 * rises
    return False
