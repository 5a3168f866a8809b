"""Tells the user which printed lines are left out or in doubt, and what would settle them."""

from __future__ import annotations

from logbridge._plan.choice import Trial, flags_of
from logbridge._plan.curves import Note, Prints
from logbridge._plan.reporting import quoted
from logbridge._report import plural
from logbridge._source.remarks import Remarks

_REMEDIES = {
    "unread": "-o pattern.also reads them",
    "unnamed": "--rename names them",
    "repeated-key": "--rename names them",
    "last-batch": "--exclude leaves it out",
}


def report_prints(prints: Prints, trials: list[Trial], remarks: Remarks) -> None:
    line, table = prints.line, prints.line.records.table
    if not table.reads_prints:
        _leave_unread(prints, doubt=not line.records.options.plugin_options)
    for note in sorted(prints.notes, key=lambda note: -len(note.stream.at)):
        stream = note.stream
        remarks.leave_out(note.left_out, len(stream.at) * bool(note.left_out))
        if note.doubt:
            lines = f'{plural(len(stream.at), "line")} like "{quoted(stream, table)}"'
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
