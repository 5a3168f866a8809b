"""Divides a table's rows among several tables."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from dataclasses import replace

import numpy as np

from logbridge._model import Ints
from logbridge._parsing.streams import Stream
from logbridge._reader import Facts
from logbridge._records.table import Column, Table
from logbridge._sequences import grouped


def divide(table: Table, codes: Ints) -> list[Table]:
    """A table for each of the rows' codes, which count from 0."""
    rows_of = dict(grouped(codes))
    renumbered = np.empty(table.size, np.int64)
    for rows in rows_of.values():
        renumbered[rows] = np.arange(len(rows))

    def divided(column: Column) -> dict[int, Column]:
        parts: dict[int, Column] = {}
        for code, at in grouped(codes[column.rows]):
            rows = column.rows[at]
            exact = {int(renumbered[r]): n for r, n in column.exact.items() if codes[r] == code}
            parts[code] = Column(column.key, renumbered[rows], column.values[at], exact=exact)
        for code, at in grouped(codes[column.text_rows]):
            part = parts.setdefault(code, Column(column.key))
            part.text_rows = renumbered[column.text_rows[at]]
            part.texts = [column.texts[index] for index in at]
            part.others = Counter(text=len(at))
        unplaced = column.others - Counter(text=len(column.texts))
        parts.setdefault(0, Column(column.key)).others.update(unplaced)
        return parts

    columns: dict[int, list[Column]] = {code: [] for code in rows_of}
    printed: dict[int, list[Stream]] = {code: [] for code in rows_of}
    for column in table.columns:
        for code, part in divided(column).items():
            columns[code].append(part)
    for stream in table.printed:
        for code in np.unique(own := codes[stream.at]).tolist():
            printed[code].append(stream.only(own == code).moved(rows_of[code].searchsorted))
    facts = _facts_by_part(table, codes, rows_of)
    steps, times, ranks = map(divided, table.own_columns)
    return [
        replace(
            table,
            size=len(rows),
            is_part=True,
            columns=columns[code],
            printed=printed[code],
            steps=steps.get(code, Column("step")),
            times=times.get(code, Column("time")),
            ranks=ranks.get(code, Column("rank")),
            lines=table.lines[rows],
            hashes=table.hashes[rows],
            opening=[table.opening[row] for row in rows[rows < len(table.opening)]],
            facts=facts[code],
            launches=rows.searchsorted(table.launches).tolist(),
            resumes=rows.searchsorted(table.resumes).tolist(),
            files=[(int(rows.searchsorted(first)), place) for first, place in table.files],
        )
        for code, rows in rows_of.items()
    ]


def _facts_by_part(
    table: Table, codes: Ints, rows_of: dict[int, Ints]
) -> dict[int, list[tuple[int, Facts]]]:
    """Settings go to the part of their row. Each part begins with those last given before it."""
    common = [(0, facts) for _, facts in table.facts if not facts.config]
    settings = [(min(row, table.size - 1), facts) for row, facts in table.facts if facts.config]
    given_at = [row for row, _ in settings]
    found = {}
    for code, rows in rows_of.items():
        before = bisect_right(given_at, rows[0])
        found[code] = common + [(0, facts) for _, facts in settings[max(before - 1, 0) : before]]
    for row, facts in settings:
        found[int(codes[row])].append((0, facts))
    return found
