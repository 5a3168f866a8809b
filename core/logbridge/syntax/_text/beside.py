"""Reads a user's own prints among a dialect's lines, which serve as the training loop."""

from __future__ import annotations

import re

import numpy as np

from logbridge._process_ranks import without_copies
from logbridge._reader import Reader
from logbridge._run import Floats, Ints
from logbridge._source.source import Source
from logbridge._vocabulary import LOG_CLOCK
from logbridge.syntax._text import launches
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.curves import lay_out
from logbridge.syntax._text.dialect import add_dialect_rows
from logbridge.syntax._text.fields import Role
from logbridge.syntax._text.findings import report
from logbridge.syntax._text.loop import Counter, Loop
from logbridge.syntax._text.reader import NO_LINE
from logbridge.syntax._text.rows import Claimed, RowBuilder, TextRows
from logbridge.syntax._text.scan import Scan, padded
from logbridge.syntax._text.series import Series
from logbridge.syntax._text.survey import Survey
from logbridge.syntax._text.verdicts import Finding, Judge, Verdicts


def read_beside(
    source: Source, scan: Scan, reader: Reader, dialect: str, claimed: Claimed
) -> list[TextRows]:
    """The dialect's lines that were left for bulk reading, and the user's own prints among them."""
    is_own = re.compile(dialect).match
    own = np.isin(scan.shape_of, [shape.index for shape in scan.shapes if is_own(shape.text)])
    own |= np.isin(scan.lines, claimed.lines)
    on_bar = np.array([shape.on_bar for shape in scan.shapes])[scan.shape_of]
    survey = Survey(scan, ~own & ~on_bar, explained=source._explain)
    account, rows, keys = survey.account, RowBuilder(scan), set(claimed.keys)
    if source._explain:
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
