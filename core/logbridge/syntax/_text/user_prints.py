"""Reads a user's own prints among a dialect's lines, which serve as the training loop."""

from __future__ import annotations

import re

import numpy as np

from logbridge._model import Floats, Ints
from logbridge._process_ranks import without_copies
from logbridge._reader import Reader
from logbridge._source.source import Source
from logbridge._vocabulary import LOG_CLOCK
from logbridge.syntax._text import launches
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.classify import Classified, Classifier, LineNote
from logbridge.syntax._text.dialect_bulk import add_dialect_rows
from logbridge.syntax._text.fields import Role
from logbridge.syntax._text.line_kind import PrintedSeries
from logbridge.syntax._text.loop import Loop, LoopCounter
from logbridge.syntax._text.reader import NO_LINE
from logbridge.syntax._text.report import report
from logbridge.syntax._text.rows import ReaderRows, RowCollector, TextRows
from logbridge.syntax._text.scan import Scan, padded
from logbridge.syntax._text.survey import Survey
from logbridge.syntax._text.to_rows import add_to_rows


def read_user_prints(
    source: Source, scan: Scan, reader: Reader, dialect: str, reader_rows: ReaderRows
) -> list[TextRows]:
    """The dialect's lines that were left for bulk reading, and the user's own prints among them."""
    is_own = re.compile(dialect).match
    own = np.isin(scan.shape_of, [shape.index for shape in scan.shapes if is_own(shape.text)])
    own |= np.isin(scan.lines, reader_rows.lines)
    on_bar = np.array([shape.on_bar for shape in scan.shapes])[scan.shape_of]
    survey = Survey(scan, ~own & ~on_bar, explain=source._explain)
    account, rows, keys = survey.account, RowCollector(scan), set(reader_rows.keys)
    if source._explain:
        taken = reader_rows.points - reader_rows.counters
        account.note_taken(np.flatnonzero(own | on_bar), reader_rows.lines, taken, reader.name)

    has_points = reader_rows.points > 0
    at = np.searchsorted(scan.lines, reader_rows.lines[has_points], "right") - 1
    steps, epochs = reader_rows.steps[has_points], reader_rows.epochs[has_points]
    if source._bulk is not None and source._bulk.layouts:
        more = add_dialect_rows(scan, source._bulk, rows, account)
        at, steps, epochs = (
            np.append(at, more[0]),
            np.append(steps, more[1]),
            np.append(epochs, more[2]),
        )
        keys |= more[3]
    classified = Classified()
    if len(at) and len(scan):
        loop = _dialect_loop(scan, at.clip(0), steps, epochs)
        known = _values_on(scan, loop.at)
        Classifier(loop, launches.find_resumes(scan), known, classified, account).classify(
            survey.kinds
        )
    if dialect == NO_LINE:
        _leave_unread(classified, account, doubt=not source.options)
    add_to_rows(classified, keys, rows, scan, account, source)
    report(classified, scan, account, source)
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
        loop.step = LoopCounter("step", steps[keep])
    if not np.isnan(epochs).all():
        loop.epoch = LoopCounter("epoch", epochs[keep])
    return loop


def _values_on(scan: Scan, at: Ints) -> list[PrintedSeries]:
    """The numbers on a dialect's lines, so that a notice that quotes one is seen for an echo."""
    counts = np.bincount(scan.shape_of[at], minlength=len(scan.shapes))
    found = []
    for index in np.argsort(-counts)[:8].tolist():
        lines = scan.positions[index]
        if counts[index]:
            for token in range(min(scan.shapes[index].width, 24)):
                values = scan.numbers[scan.offsets[lines] + token]
                found.append(
                    PrintedSeries(
                        "", Role.VALUE, lines, values, np.broadcast_to(np.int32(token), len(lines))
                    )
                )
    return found


def _leave_unread(classified: Classified, account: Account, *, doubt: bool) -> None:
    """A reader that declares no `line` may have its reasons for passing lines over."""
    reason = "the reader does not take them"
    for kind, values in [*((c.kind, c.values) for c in classified.curves), *classified.closing]:
        for series in values:
            account.note(series, reason)
        if len(kind.at) > 1 and any(series.measures for series in values):
            classified.notes.append(LineNote(kind, reason, "unread"))
    classified.curves, classified.closing = [], []
    for note in classified.notes:
        note.doubt = note.doubt if doubt and note.left_out else ""
