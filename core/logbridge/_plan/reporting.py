"""Tells the user what a plan did: where its steps came from, what is left out, and the doubts."""

from __future__ import annotations

import numpy as np

from logbridge import _vocabulary as words
from logbridge._plan.choice import Trial, flags_of
from logbridge._plan.columns import Axis
from logbridge._plan.counters import column_counter
from logbridge._plan.curves import Note, Prints
from logbridge._plan.placing import Placing
from logbridge._plan.records import Records
from logbridge._plan.timeline import Timeline
from logbridge._records.table import Column, Table
from logbridge._report import plural
from logbridge._source.remarks import Remarks
from logbridge.syntax._streams import Field, Stream

_QUOTED = 90
_REMEDIES = {
    "unread": "-o pattern.also reads them",
    "unnamed": "--rename names them",
    "repeated-key": "--rename names them",
    "last-batch": "--exclude leaves it out",
}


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
        message = f'steps are rounded to thousands, as in "{_quoted(plan.loop, table)}"'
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


def report_prints(prints: Prints, trials: list[Trial], remarks: Remarks) -> None:
    line, table = prints.line, prints.line.records.table
    if not table.reads_prints:
        _leave_unread(prints, doubt=not line.records.options.plugin_options)
    for note in sorted(prints.notes, key=lambda note: -len(note.stream.at)):
        stream = note.stream
        remarks.leave_out(note.left_out, len(stream.at) * bool(note.left_out))
        if note.doubt:
            lines = f'{plural(len(stream.at), "line")} like "{_quoted(stream, table)}"'
            lines += " are not read" if note.left_out else ""
            message = f"{lines}: {note.reason}; {_REMEDIES[note.doubt]}"
            fixes = [flags_of(t, trials) for t in trials if t.plan.loop is stream and note.left_out]
            remarks.doubt(note.doubt, message, table.lines[stream.at[0]], fixes[:1])
            if not note.left_out:
                keys = {each.key for each in stream.fields if each.measures}
                remarks.asks_to_rename[message] = keys
                if note.doubt == "last-batch":
                    flags = [word for key in sorted(keys) for word in ("--exclude", key)]
                    remarks.fixes[message] = [flags]
    remarks.leave_out("values that only repeat another curve", prints.echoes)
    if any(curves.stream.on_bar for curves in prints.curves):
        remarks.warn("some values are those a progress bar showed: sampled, and maybe smoothed")
    _doubt_cut_block(prints, remarks)


def _quoted(stream: Stream, table: Table) -> str:
    text = " ".join(table.quote(int(table.lines[stream.at[0]])).split())
    return text if len(text) <= _QUOTED else text[:_QUOTED] + "..."


def _leave_unread(prints: Prints, *, doubt: bool) -> None:
    reason = "the reader does not take them"
    for stream in (*(each.stream for each in prints.curves), *prints.closing):
        for each in stream.values:
            prints.account.note(each, reason)
        if len(stream.at) > 1 and stream.measures:
            prints.notes.append(Note(stream, reason, "unread"))
    prints.curves, prints.closing = [], []
    for note in prints.notes:
        note.doubt = note.doubt if doubt and note.left_out else ""


def _doubt_cut_block(prints: Prints, remarks: Remarks) -> None:
    """Where a step's values come a line each, the log may end among them."""
    line = prints.line
    heading = line.plan.counter and line.plan.counter.lender
    if not heading or heading.kind == "epoch" or line.records.table.is_growing:
        return
    first, last = heading.rows[0], heading.rows[-1]
    in_every_block = [c for c in prints.curves if len(c.stream.at) >= len(heading.rows) - 1]
    lacking = [
        c.fields[0].key for c in in_every_block if first < c.stream.at[0] <= c.stream.at[-1] < last
    ]
    if lacking and any(each.stream.at[-1] > last for each in in_every_block):
        message = (
            f"the log ends inside the block of its last step, which lacks "
            f"{', '.join(lacking[:3])}; if it was cut short, import the whole log"
        )
        remarks.doubt("cut-short", message, line.records.table.lines[last])
