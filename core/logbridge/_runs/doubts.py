"""The doubts that the host raises, whichever reader gave the rows.

docs/reference/reading.md lists their codes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._options import LogOptions
from logbridge._plan.resets import Reset
from logbridge._records.table import Column, Table
from logbridge._report import MetricReport, plural
from logbridge._source.remarks import Remarks

_RECURS = 3
_LONG_LOG = 100


def about_resets(table: Table, resets: list[Reset], options: LogOptions, remarks: Remarks) -> None:
    close = [found for found in resets if found.close_call]
    if close and options.on_restart == "auto":
        found = close[0]
        remarks.doubt(
            "split",
            f"{table.where(found.row)} goes back from step {found.reached:,} to {found.step:,}, "
            "and is taken for a new training. If it resumed, use --on-restart resume",
            table.lines[found.row],
            [["--on-restart", "resume"]],
        )


def about_lists(table: Table, remarks: Remarks) -> None:
    keys = [
        c.key
        for c in table.columns
        if c.listed and c.others["list"] >= _RECURS and not words.is_no_curve(c.key)
    ]
    if keys:
        remarks.doubt(
            "unread",
            f"the numbers in the lists under {', '.join(keys[:3])} are not read; "
            f"only lists of one length, up to {_limits.LIST_IN_A_ROW}, become metrics",
        )


def about_superseded(
    table: Table, overwritten: Mapping[Column, tuple[Ints, Ints]], steps: Ints, remarks: Remarks
) -> None:
    for column, (lost, kept) in overwritten.items():
        if words.key_kind(column.key) in ("step", "epoch", "count") or words.is_speed(column.key):
            continue
        # A launch that resumes at the last step logged repeats it, and rightly wins.
        launch = np.searchsorted(table.launches, column.rows[[lost, kept]], "right")
        lost, kept = lost[launch[0] == launch[1]], kept[launch[0] == launch[1]]
        if len(lost):
            row = int(column.rows[kept[0]])
            remarks.doubt(
                "superseded",
                f'"{column.spelling}" has different values at {plural(len(lost), "step")}, and the '
                f"last is kept: at step {steps[row]:,}, {column.values[lost[0]]:g} and then "
                f"{column.values[kept[0]]:g} ({table.where(row)}). Choose another --step-key, "
                "or `--step-key none` to number the rows",
                table.lines[row],
                [*(each.fix for each in remarks.alternatives[:2]), ["--step-key", "none"]],
            )
            return


def about_how_little_was_read(
    metrics: Sequence[MetricReport], lines: int, remarks: Remarks
) -> None:
    """Whether so little came out of a long log that its curves must have been missed."""
    curves = [m for m in metrics if m.points >= _RECURS and not words.is_speed(m.key)]
    if lines >= _LONG_LOG and not any(words.key_kind(m.key) != "epoch" for m in curves):
        names = ", ".join(metric.name for metric in metrics[:4])
        remarks.doubt(
            "little-read",
            f"{lines:,} lines gave only speeds, times or a point or two ({names}); "
            "`inspect --explain` shows the rest, and -o pattern.line reads it",
        )
    if remarks.skipped_count >= _RECURS:
        remarks.doubt(
            "unread",
            f"{remarks.skipped_count:,} lines are skipped, first {remarks.skipped[0]}; "
            "--strict refuses such a log",
        )
