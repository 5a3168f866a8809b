"""Tells the user where a plan's steps came from, and its doubts about them."""

from __future__ import annotations

import numpy as np

from logbridge import _vocabulary as words
from logbridge._parsing.streams import Field, Stream
from logbridge._plan.columns import Axis
from logbridge._plan.counters import column_counter
from logbridge._plan.placing import Placing
from logbridge._plan.records import Records
from logbridge._plan.timeline import Timeline
from logbridge._records.table import Column, Table
from logbridge._source.remarks import Remarks

_QUOTED = 90


def axis_of(line: Timeline, placing: Placing) -> Axis:
    plan, table = line.plan, line.records.table
    axis, counter = Axis(placing.steps, placing.stated, placing.first_row), plan.counter
    if counter is None:
        if plan.epoch and plan.follows_epochs:
            axis.origin += f', since each "{plan.epoch.key.lower()}" has several rows'
        return axis
    keys = table.step_keys if counter.source is table.steps else [counter.key]
    keys = [key.lower() for key in keys] if counter.stream and counter.kind == "epoch" else keys
    axis.plan = "" if plan.is_stated else plan.name
    axis.key, axis.by_epoch = counter.key, any(words.key_kind(key) == "epoch" for key in keys[:1])
    axis.origin = named = ", ".join(f'"{key}"' for key in keys) or "the reader"
    if isinstance(counter.source, Column):
        axis.column = counter.source
        axis.invalid = [] if counter.is_scaled else _invalid(counter.source)
    if how := table.fact("steps_inferred"):
        axis.origin = f"inferred: {how}"
    if counter.lender and counter.lender.stream:
        what = "the epoch" if counter.kind == "epoch" else named
        axis.origin = f"inferred: {what} of lines like line {table.lines[counter.lender.rows[0]]}"
    if plan.joins:
        lengths = ", then ".join(list(dict.fromkeys(line.length_origins))[:3])
        axis.origin = f"inferred: {named} starts again in each epoch, of {lengths}"
    elif placing.is_inferred:
        axis.origin += "; inferred for evaluations, which count epochs or batches"
    axis.inferred = axis.origin != named
    return axis


def _invalid(column: Column) -> list[tuple[int, str]]:
    """The rows whose step is no whole number, with what they hold."""
    values = column.values
    if not (column.texts or column.exact or (values % 1).any() or (np.abs(values) >= 2**63).any()):
        return []
    valid = column_counter(column).rows
    numbers = np.flatnonzero(~np.isin(column.rows, valid)).tolist()
    texts = np.flatnonzero(~np.isin(column.text_rows, valid)).tolist()
    return sorted(
        [(int(column.rows[at]), repr(float(column.values[at]))) for at in numbers]
        + [(int(column.text_rows[at]), column.texts[at][:40]) for at in texts]
    )


def report_axis(line: Timeline, axis: Axis, guesses: list[str], remarks: Remarks) -> None:
    plan, table = line.plan, line.records.table
    if plan.counter and not plan.is_stated:
        why = "it is a whole number that rises"
        if plan.counter.kind:
            why = "of the usual counter names, it moves and is on most rows"
        guess = f'steps are "{axis.key}": {why}; --step-key overrides'
        guesses += [] if guess in guesses else [guess]
    if plan.counter and isinstance(plan.counter.source, Field) and plan.counter.source.rounded:
        message = f'steps are rounded to thousands, as in "{quoted(plan.loop, table)}"'
        remarks.doubt("rounded-steps", message, table.lines[line.rows[0]], [["--step-key", "none"]])
    if not (plan.counter or line.records.options.step_key or (plan.epoch and plan.epoch.moves)):
        reason = _why_no_counter([*table.columns, *plan.loop.counts])
        remarks.warn(f"{reason}, so rows are numbered from 0; --step-key names a counter")


def _why_no_counter(fields: list[Column | Field]) -> str:
    for each in fields:
        if words.key_kind(each.key) in ("step", "epoch") and len(each.values):
            if (each.values % 1).any():
                return f'"{each.key}" holds fractions'
            return f'"{each.key}" {"goes back and forth" if np.ptp(each.values) else "never moves"}'
    return "no field counts steps"


def report_columns(records: Records, remarks: Remarks) -> None:
    """For a table that has no metrics."""
    remarks.left_out += records.left_out
    for column in records.table.columns:
        for kind, count in column.others.items():
            remarks.left_out[f"{column.key} ({kind})"] += count


def report_other_training(line: Timeline, other: Table, remarks: Remarks) -> None:
    if line.plan.counter:
        message = (
            f'lines like "{other.quote(int(other.lines[0]))[:_QUOTED]}" count otherwise than the '
            "rest, and are taken for another training; -o pattern.line reads them as one"
        )
        remarks.doubt("split", message, other.lines[0])


def quoted(stream: Stream, table: Table) -> str:
    text = " ".join(table.quote(int(table.lines[stream.at[0]])).split())
    return text if len(text) <= _QUOTED else text[:_QUOTED] + "..."
