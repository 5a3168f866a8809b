"""Finds the launches of a log that would pass for resumes, but state other settings."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from logbridge._plan.relaunch import changed_keys, other_training_by
from logbridge._plan.resets import Reset
from logbridge._records.table import Table
from logbridge._runs.head_and_tail import settings_between
from logbridge._source.source import Source

# A printed setting may have passed for a row of its own, just before the launch's first point.
_ROWS_BEFORE = 3


def launches_with_other_settings(
    resets: Sequence[Reset],
    table: Table,
    logged: Sequence[tuple[int, Mapping[str, Any]]],
    texts: Sequence[Source],
) -> dict[int, str]:
    """By the row at which steps go back, the setting that changed.

    `logged` has the settings that are rows of the log, each with the number of rows before it.
    """
    launches = [found for found in resets if found.kind != "out of order"]
    if all(found.kind == "new run" for found in launches):
        return {}
    printed = _printed_before([0, *(found.row for found in launches)], table, texts)
    settings, waiting = dict(printed[0]), list(reversed(logged))
    changes = {}
    for found, stated in zip(launches, printed[1:], strict=True):
        while waiting and waiting[-1][0] <= found.row:
            row, values = waiting.pop()
            (stated if row > 0 and row >= found.start - _ROWS_BEFORE else settings).update(values)
        changed = changed_keys(settings, stated)
        says_so = found.says_so or any("resume" in key.lower() and stated[key] for key in changed)
        key = other_training_by(changed, says_it_resumed=says_so)
        if key and found.kind == "resume":
            changes[found.row] = key
        settings |= stated
    return changes


def _printed_before(rows: list[int], table: Table, texts: Sequence[Source]) -> list[dict[str, Any]]:
    printed: list[dict[str, Any]] = [{} for _ in rows]
    starts = [first for first, _ in table.files] or [0]
    if len(starts) != len(texts):
        return printed
    for source, start, end in zip(texts, starts, [*starts[1:], table.size], strict=True):
        own = [at for at, row in enumerate(rows) if start <= row < end and table.lines[row]]
        spans = [_lines_before(rows[at], start, table) for at in own]
        for at, settings in zip(own, settings_between(source, spans), strict=True):
            printed[at] = settings
    return printed


def _lines_before(row: int, first_row: int, table: Table) -> tuple[int, int]:
    if row == first_row:
        return 1, int(table.lines[min(row + _ROWS_BEFORE, table.size - 1)])
    earlier = row - _ROWS_BEFORE
    return int(table.lines[earlier]) + 1 if earlier >= first_row else 1, int(table.lines[row])
