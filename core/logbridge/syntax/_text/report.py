"""Tells the user what was found of console text: what is left out, doubts, and the account."""

from __future__ import annotations

from logbridge._report import plural
from logbridge._source.source import Source
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.classify import Classified
from logbridge.syntax._text.line_kind import LineKind
from logbridge.syntax._text.scan import MOST_SHAPES, Scan

_QUOTED = 90
_REMEDIES = {
    "unread": "-o pattern.line reads them",
    "unnamed": "--rename names them",
    "repeated-key": "--rename names them",
    "split": "-o pattern.line reads them as one",
    "last-batch": "--exclude leaves it out",
}


def report(classified: Classified, scan: Scan, account: Account, source: Source) -> None:
    def first_line(kind: LineKind) -> tuple[str, int]:
        text = " ".join(scan.message(kind.at[0]).split())
        return text if len(text) <= _QUOTED else text[:_QUOTED] + "...", int(scan.lines[kind.at[0]])

    for note in sorted(classified.notes, key=lambda note: -len(note.kind.at)):
        text, line = first_line(note.kind)
        count = len(note.kind.at)
        if note.left_out:
            source.leave_out(
                note.heading or "lines with metrics but no place (--explain shows them)", count
            )
        if note.doubt:
            lines = f'{plural(count, "line")} like "{text}"' + (
                " are not read" if note.left_out else ""
            )
            source.doubt(note.doubt, f"{lines}: {note.reason}; {_REMEDIES[note.doubt]}", line=line)
    for curves in classified.curves:
        if curves.kind is curves.loop.kind and curves.kind.step and curves.kind.step.rounded:
            text, line = first_line(curves.kind)
            message = (
                f'steps are rounded to thousands, as in "{text}"; --step-key none numbers the rows'
            )
            source.doubt("rounded-steps", message, line=line)
    source.leave_out("values that only repeat another curve", classified.echoes)
    _doubt_cut_block(classified, scan, source)
    if len(lost := scan.positions[0]):
        message = (
            f"it has more than {MOST_SHAPES:,} shapes of line, and the first line of each later "
            "one is not read; -o pattern.line reads any line"
        )
        source.doubt("unread", message, line=int(scan.lines[lost[0]]))
    source._remarks.account += account.tallies()


def _doubt_cut_block(classified: Classified, scan: Scan, source: Source) -> None:
    """Where a step's values come a line each, the log may end among them."""
    loop = classified.curves[0].loop if classified.curves else None
    if loop is None or loop.step is None or loop.step.heading is None or source.growing:
        return
    last = loop.step.heading.at[-1]
    in_every_block = [
        c for c in classified.curves if len(c.kind.at) >= len(loop.step.heading.at) - 1
    ]
    lacking = [
        c.values[0].key
        for c in in_every_block
        if c.kind.at[0] > loop.step.heading.at[0] and c.kind.at[-1] < last
    ]
    if lacking and loop.at[-1] > last:
        message = (
            f"the log ends inside the block of its last step, which lacks "
            f"{', '.join(lacking[:3])}; if it was cut short, import the whole log"
        )
        source.doubt("cut-short", message, line=int(scan.lines[last]))
