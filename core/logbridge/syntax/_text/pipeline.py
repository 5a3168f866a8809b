"""Reads what a dialect leaves of console text, which is all of it where there is no dialect.

messages  colours and overwritten frames come off
scan      lines are sorted by shape, and their numbers kept
kinds     each shape's numbers get names (`fields`, `tables`), and shapes join into kinds
counters  what rises is a counter; `bars` and `sections` divide kinds further
loop      one kind is the training loop
verdicts  every other kind is a curve, a closing figure, a setting or not read
curves    rows go to the host, which gives them steps as it does for JSON and tables
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from logbridge._ranks import OTHER_RANKS, without_copies
from logbridge._reader import Facts, Reader
from logbridge._run import Floats, Ints
from logbridge._source.source import Source
from logbridge._vocabulary import LOG_CLOCK
from logbridge.syntax._text import launches
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.bars import settle_frames
from logbridge.syntax._text.counters import find_counters
from logbridge.syntax._text.curves import lay_out
from logbridge.syntax._text.dialect import add_dialect_rows
from logbridge.syntax._text.fields import Role
from logbridge.syntax._text.findings import report
from logbridge.syntax._text.glued import detaching, glued_counters, run_together, strays
from logbridge.syntax._text.kinds import find_kinds, one_rank
from logbridge.syntax._text.lines import lines_of
from logbridge.syntax._text.loop import Counter, Likeness, Loop, find_loop
from logbridge.syntax._text.pairs import plain_spelling
from logbridge.syntax._text.reader import NO_LINE
from logbridge.syntax._text.rows import Claimed, RowBuilder, TextRows
from logbridge.syntax._text.scan import Scan, padded
from logbridge.syntax._text.sections import under_headings
from logbridge.syntax._text.series import Kind, Mask, Series, merged
from logbridge.syntax._text.verdicts import Finding, Judge, Verdicts

_MOST_LOOPS = 4
_REDRAWN = r"\r(?=[^\r\n|]{0,200}\d\.\d)(?![^\r\n]{0,200}%\|)[^\r\n]{1,400}\r[^\n]"


class Survey:
    """The kinds of line in a scan."""

    def __init__(
        self,
        scan: Scan,
        free: Mask | None = None,
        *,
        explained: bool = False,
        every_frame: bool = False,
    ) -> None:
        self.scan, self.account = scan, Account(scan, wanted=explained)
        kinds = find_kinds(scan, np.ones(len(scan), bool) if free is None else free, self.account)
        self.valued_bars = [
            kind
            for kind in kinds
            if kind.on_bar
            and kind.headers is None
            and not kind.evaluates
            and (kind.results or not all(s.whole for s in kind.values))
        ]
        kinds, self.copies = one_rank(kinds, scan, self.account)
        framed = (
            settle_frames(k, scan.lines, self.account, every_frame=every_frame) for k in kinds
        )
        kinds = under_headings(list(filter(None, framed)), scan)
        self.kinds = [part for kind in kinds for part in find_counters(kind, self.account)]


def read_the_rest(source: Source, reader: Reader, claimed: Claimed) -> list[TextRows]:
    """Called once the reader is done. Return rows to add to its own, a part for each run."""
    if source._scan is None and not _is_worth_a_scan(source, claimed):
        return []
    scan = source._scan or _scanned(source)
    dialect = getattr(reader, "line", NO_LINE) if source._scan else NO_LINE
    if source._bulk is not None and dialect == NO_LINE:
        found = _read_home_made(source, scan)
    else:
        found = _read_beside(source, scan, reader, dialect, claimed)
    source._scan = source._bulk = None
    return found


@np.errstate(all="ignore")
def looks_like_training(sample: str, head: str) -> bool:
    scan_all([sample, "\n"], scan := Scan(head), None)
    survey = Survey(scan)
    on_bars = any(bar.results for bar in survey.valued_bars)
    return on_bars or bool(find_loop(survey.kinds, Likeness.NAMED, single_line=False))


def _read_home_made(source: Source, scan: Scan) -> list[TextRows]:
    least = (
        Likeness.RECURS if source._chosen else Likeness.COUNTS if source.named else Likeness.NAMED
    )

    def surveyed(scan: Scan, every_frame: bool = False) -> tuple[Survey, Loop | None]:
        survey = Survey(scan, explained=source._explained, every_frame=every_frame)
        # A dialect's log that was cut after one line is not yet known for what it is.
        return survey, find_loop(survey.kinds, least, single_line=not source.unfinished)

    survey, loop = surveyed(scan)
    main = loop and loop.kind
    weak = not main or main.on_bar or main.evaluates or len(main.at) == 1
    on_frames = any(
        weak or (bar.results and main and not main.results) for bar in survey.valued_bars
    )
    overwritten = not main or len(main.at) == 1 or bool(main.counters and not main.step)
    every_frame = on_frames or (overwritten and bool(re.search(_REDRAWN, source.head_text)))
    if every_frame:
        survey, loop = surveyed(_scanned(source, every_frame=True), every_frame=True)
    counted = len(loop.at) if loop and loop.counter else 0
    if (not counted or (loop and strays(survey.kinds, loop))) and (
        names := glued_counters(survey.scan)
    ):
        again, its_loop = surveyed(_scanned(source, every_frame, detaching(names)), every_frame)
        if (
            its_loop
            and its_loop.counter
            and len(its_loop.at) > counted
            and (counted or its_loop.counter.key.lower().endswith(tuple(map(str.lower, names))))
        ):
            survey, loop = again, its_loop

    if loop and (opening := run_together(survey.scan, loop)):
        survey, loop = surveyed(
            _scanned(source, every_frame, survey.scan.respell, opening), every_frame
        )

    scan, verdicts = survey.scan, Verdicts()
    rows = RowBuilder(scan)
    new_runs = _judge_loops(survey, survey.kinds, loop, verdicts, rows) if loop else []
    taken = {int(curves.kind.at[0]) for curves in verdicts.curves}
    if loop and (lost := strays([k for k in survey.kinds if int(k.at[0]) not in taken], loop)):
        reason = "they have the values of the training lines, but each is worded otherwise"
        verdicts.findings.append(Finding(merged(lost), reason, "unread"))
    lay_out(verdicts, (), rows, scan, survey.account, source)
    if any(curves.kind.on_bar for curves in verdicts.curves):
        source.warn("some values are those a progress bar showed: sampled, and maybe smoothed")
    if survey.copies:
        source.leave_out(OTHER_RANKS, survey.copies)
    report(verdicts, scan, survey.account, source)
    return rows.finish(new_runs, stamps=True, clock=True)


def _judge_loops(
    survey: Survey,
    kinds: list[Kind],
    loop: Loop,
    verdicts: Verdicts,
    rows: RowBuilder,
    depth: int = 1,
) -> list[int]:
    """Judge the kinds against the loop, or another of the log's. Return where new runs begin."""
    scan = survey.scan
    loop.new_trainings = launches.new_trainings(scan, loop)
    new_runs: list[int] = loop.at[loop.new_trainings].tolist()
    if new_runs and loop.kind and loop.kind.headers is None:
        reason = "with no counter, a new run begins wherever the log's opening lines come again"
        verdicts.findings.append(Finding(loop.kind, reason, "split", left_out=False))
    elsewhere = launches.other_loops(kinds, loop, len(scan)) & (depth < _MOST_LOOPS)
    others = [kind.only(elsewhere[kind.at]) for kind in kinds if elsewhere[kind.at].any()]
    other = find_loop(others, Likeness.NAMED, single_line=False)
    if other:
        kinds = [kind.only(~elsewhere[kind.at]) for kind in kinds if not elsewhere[kind.at].all()]
    resumes = launches.find_resumes(scan)
    Judge(loop, resumes, [], verdicts, survey.account).judge(kinds)
    for position, restart in launches.find_launches(scan, loop, resumes):
        rows.mark(position, restart)
    if depth == 1 and loop.counter and (heading := loop.counter.heading):
        what = f'"{loop.step.key}"' if loop.step else "the epoch"
        rows.mark_all(
            Facts(steps_inferred=f"{what} of lines like line {scan.lines[heading.at[0]]}")
        )
    if other:
        new_runs += _judge_loops(survey, others, other, verdicts, rows, depth + 1)
        if _counter_keys(other) != _counter_keys(loop) or not loop.counter:
            new_runs += (np.flatnonzero(np.diff(elsewhere)) + 1).tolist()
            if other.kind and loop.counter:
                reason = (
                    "they count otherwise than the other lines, and are taken for another training"
                )
                verdicts.findings.append(Finding(other.kind, reason, "split", left_out=False))
    return new_runs


def _counter_keys(loop: Loop) -> list[str | None]:
    return [
        counter.key if counter else None
        for counter in (loop.step, None if loop.step else loop.epoch)
    ]


def _read_beside(
    source: Source, scan: Scan, reader: Reader, dialect: str, claimed: Claimed
) -> list[TextRows]:
    """The dialect's lines that were left for bulk reading, and the user's own prints among them."""
    is_own = re.compile(dialect).match
    own = np.isin(scan.shape_of, [shape.index for shape in scan.shapes if is_own(shape.text)])
    own |= np.isin(scan.lines, claimed.lines)
    on_bar = np.array([shape.on_bar for shape in scan.shapes])[scan.shape_of]
    survey = Survey(scan, ~own & ~on_bar, explained=source._explained)
    account, rows, keys = survey.account, RowBuilder(scan), set(claimed.keys)
    if source._explained:
        account.note_taken(np.flatnonzero(own | on_bar), claimed.lines, claimed.points, reader.name)

    has_points = claimed.points > 0
    at = np.searchsorted(scan.lines, claimed.lines[has_points], "right") - 1
    steps, epochs = claimed.steps[has_points], claimed.epochs[has_points]
    if source._bulk is not None and source._bulk.layouts:
        more = add_dialect_rows(scan, source._bulk, rows, account)
        at, steps, epochs = (
            np.append(at, more[0]),
            np.append(steps, more[1]),
            np.append(epochs, more[2]),
        )
        keys |= more[3]
    verdicts = Verdicts()
    if len(at) and len(scan):
        loop = _dialect_loop(scan, at.clip(0), steps, epochs)
        known = _values_on(scan, loop.at)
        Judge(loop, launches.find_resumes(scan), known, verdicts, account).judge(survey.kinds)
    if dialect == NO_LINE:
        _leave_unread(verdicts, account, doubt=not source.options)
    lay_out(verdicts, keys, rows, scan, account, source)
    report(verdicts, scan, account, source)
    # Times of the user's lines alone would stand in for the dialect's clock.
    times = [scan.time_at(position) for position in at[:: 1 + len(at) // 50].tolist()]
    clock = LOG_CLOCK in reader.time_keys and any(isinstance(time, float) for time in times)
    return rows.finish([], stamps=any(isinstance(time, str) for time in times), clock=clock)


def _dialect_loop(scan: Scan, at: Ints, steps: Floats, epochs: Floats) -> Loop:
    at, firsts = np.unique(at, return_index=True)
    steps, epochs = steps[firsts], epochs[firsts]
    keep = ~np.isnan(steps) if not np.isnan(steps).all() else np.ones(len(at), bool)
    if scan.ranks:
        ranks = np.nan_to_num(padded(scan.ranks, len(scan))[at], nan=-1)
        keep &= without_copies(ranks, [np.nan_to_num(steps), np.nan_to_num(epochs)])
    loop = Loop(at[keep])
    if not np.isnan(steps).all():
        loop.step = Counter("step", steps[keep])
    if not np.isnan(epochs).all():
        loop.epoch = Counter("epoch", epochs[keep])
    return loop


def _values_on(scan: Scan, at: Ints) -> list[Series]:
    """The numbers on a dialect's lines, so that a notice that quotes one is seen for an echo."""
    counts = np.bincount(scan.shape_of[at], minlength=len(scan.shapes))
    found = []
    for index in np.argsort(-counts)[:8].tolist():
        lines = scan.positions[index]
        for token in range(min(scan.shapes[index].width, 24)) if counts[index] else ():
            values = scan.numbers[scan.offsets[lines] + token]
            found.append(
                Series("", Role.VALUE, lines, values, np.broadcast_to(np.int32(token), len(lines)))
            )
    return found


def _leave_unread(verdicts: Verdicts, account: Account, *, doubt: bool) -> None:
    """A reader that declares no `line` may have its reasons for passing lines over."""
    reason = "the reader does not take them"
    for kind, values in [*((c.kind, c.values) for c in verdicts.curves), *verdicts.closing]:
        for series in values:
            account.note(series, reason)
        if len(kind.at) > 1 and any(series.measures for series in values):
            verdicts.findings.append(Finding(kind, reason, "unread"))
    verdicts.curves, verdicts.closing = [], []
    for finding in verdicts.findings:
        finding.doubt = finding.doubt if doubt and finding.left_out else ""


def _is_worth_a_scan(source: Source, claimed: Claimed) -> bool:
    """For a reader that took plain lines: it must have said which, and left some."""
    lines = len(np.unique(claimed.lines))
    return 0 < len(claimed.lines) <= 4 * lines and (source._explained or source.line - lines > 2)


def _scanned(
    source: Source,
    every_frame: bool = False,
    respell: Callable[[str], str] = plain_spelling,
    cut_before: str = "",
) -> Scan:
    """Go through the text once more. What there is to skip has been reported."""
    again = Source(source._place, source._encoding)
    again.growing = source.growing
    scan = Scan(source.head_text, respell, cut_before)
    scan_all(again.chunks(), scan, again, every_frame=every_frame)
    # The mark must describe the bytes that gave the rows, and the file may have grown.
    if source._scan is not None:
        source._digest, source._bytes_read = again._digest, again._bytes_read
    return scan


def scan_all(
    chunks: Iterable[str], scan: Scan, source: Source | None, *, every_frame: bool = False
) -> None:
    deque(lines_of(chunks, scan, source, every_frame=every_frame, wanted=lambda _: False), 0)
