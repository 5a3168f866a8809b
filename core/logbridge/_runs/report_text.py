"""Puts what the rules did into the report's words and figures."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping

import numpy as np

from logbridge._model import Run, all_series
from logbridge._options import LogOptions
from logbridge._plan.resets import Reset
from logbridge._records.table import Table
from logbridge._report import MetricReport, RunReport, plural
from logbridge._runs.times import Clock

_LISTED_RESTARTS = 20


def describe_clock(clock: Clock, options: LogOptions) -> str:
    if clock.absolute:
        return clock.origin
    given = options.start_time is not None
    moment = "--start-time" if given else "the file's modification time"
    if not clock.origin:
        return f"none in the log, so all points are at {moment}"
    return f"{clock.origin}, {'from' if given else 'ending at'} {moment}"


def describe_restarts(
    table: Table, resets: list[Reset], starts: list[int], policy: str
) -> list[list[str]]:
    """The notes of each run that begins at one of `starts`."""
    by_run: list[list[Reset]] = [[] for _ in starts]
    for found in resets:
        by_run[bisect_right(starts, found.row) - 1].append(found)
    notes = []
    for start, its_resets in zip(starts, by_run, strict=True):
        restarts = [found for found in its_resets if found.kind != "out of order"]
        late = [found for found in its_resets if found.kind == "out of order"]
        lines = [
            f"{table.where(found.row)}: {_restart(found, found.start == start, policy)}"
            for found in restarts[:_LISTED_RESTARTS]
        ]
        if len(restarts) > _LISTED_RESTARTS:
            lines.append(f"and {plural(len(restarts) - _LISTED_RESTARTS, 'more restart')}")
        if late:
            first = table.where(late[0].row)
            lines.append(f"{plural(len(late), 'row')} out of order, first at {first}: sorted")
        notes.append(lines)
    return notes


def _restart(found: Reset, begins_run: bool, policy: str) -> str:
    what = "resumed" if found.kind == "resume" else "started again"
    what += f" at step {found.step:,} after step {found.reached:,}"
    if found.other_setting:
        what += f", with another {found.other_setting}"
    if begins_run:
        return f"{what}, so this is a run of its own"
    if found.is_kept:
        return f"{what}; the earlier points are kept"
    dropped = plural(found.dropped, "repeated point" if policy == "first" else "earlier point")
    return f"{what}; {dropped} dropped (--on-restart split keeps them)"


def describe_metrics(report: RunReport, run: Run, first_lines: Mapping[str, int]) -> None:
    report.metrics = [
        MetricReport(
            name=name,
            key=series.key,
            points=len(series),
            first_step=int(series.steps[0]),
            last_step=int(series.steps[-1]),
            last=float(series.values[-1]),
            min=float(np.fmin.reduce(series.values)),
            max=float(np.fmax.reduce(series.values)),
            summary=name in run.summary,
            line=int(first_lines[name]) or None,
        )
        for name, series in all_series(run).items()
    ]
    report.points = sum(metric.points for metric in report.metrics)
    report.first_step = min(metric.first_step for metric in report.metrics)
    report.last_step = max(metric.last_step for metric in report.metrics)
