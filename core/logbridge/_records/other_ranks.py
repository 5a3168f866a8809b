"""Takes out of a table what several ranks logged alike."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats
from logbridge._process_ranks import OTHER_RANKS, without_copies
from logbridge._records.table import Column, Table


def drop_other_ranks(table: Table, left_out: Counter[str]) -> Table:
    """With one rank's value at each step."""
    columns = table.columns
    field = table.ranks if len(table.ranks.rows) else _rank_field(columns)
    if field is None:
        return table

    def on_rows(column: Column) -> Floats:
        values = np.full(table.size, -1.0)
        values[column.rows] = column.values
        return values

    counters = [c for c in columns if words.key_kind(c.key) in ("step", "epoch", "count")]
    ranks, positions = on_rows(field), [on_rows(each) for each in (table.steps, *counters)]
    kept: dict[Column, Column] = {}
    gave_values, keeps_values = np.zeros((2, table.size), bool)
    for column in columns:
        if column not in (field, *counters) and words.clock_word(column.key)[0] not in _CLOCKS:
            keep = without_copies(ranks[column.rows], [each[column.rows] for each in positions])
            kept[column] = column.only(~table.mask(column.rows[~keep]))
            gave_values[column.rows], keeps_values[column.rows[keep]] = True, True
            left_out[OTHER_RANKS] += int((~keep).sum())
    usable = keeps_values | ~gave_values
    columns = [kept.get(column) or column.only(usable) for column in columns if column is not field]
    return replace(table, columns=columns, steps=table.steps.only(usable))


_CLOCKS = (*words.CLOCK_WORDS, words.plain(words.LOG_CLOCK))


def _rank_field(columns: list[Column]) -> Column | None:
    """Ranks count from 0 and take turns. The rank of a LoRA adapter does neither."""
    for column in columns:
        if words.plain(column.key) in words.RANK_WORDS:
            ranks = np.unique(column.values)
            turns = np.count_nonzero(np.diff(column.values))
            if 1 < len(ranks) <= turns and (ranks == np.arange(len(ranks))).all():
                return column
    return None
