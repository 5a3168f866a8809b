"""Reads a log of no dialect: its own lines must show where the training loop is."""

from __future__ import annotations

import re

import numpy as np

from logbridge._process_ranks import OTHER_RANKS
from logbridge._reader import Facts
from logbridge._source.source import Source
from logbridge.syntax._text import launches
from logbridge.syntax._text.classify import Classified, Classifier, LineNote
from logbridge.syntax._text.line_kind import LineKind, merged
from logbridge.syntax._text.loop import Evidence, Loop, find_loop
from logbridge.syntax._text.report import report
from logbridge.syntax._text.rescan import detaching, glued_counters, oddly_worded, run_together
from logbridge.syntax._text.rows import RowCollector, TextRows
from logbridge.syntax._text.scan import Scan
from logbridge.syntax._text.survey import Survey, scanned
from logbridge.syntax._text.to_rows import add_to_rows

_MOST_LOOPS = 4
_REDRAWN = r"\r(?=[^\r\n|]{0,200}\d\.\d)(?![^\r\n]{0,200}%\|)[^\r\n]{1,400}\r[^\n]"


def read_without_dialect(source: Source, scan: Scan) -> list[TextRows]:
    survey, loop = _best_survey(source, scan)
    scan, classified = survey.scan, Classified()
    rows = RowCollector(scan)
    new_runs = _classify_by_loops(survey, survey.kinds, loop, classified, rows) if loop else []
    taken = {int(curves.kind.at[0]) for curves in classified.curves}
    if loop and (
        lost := oddly_worded([k for k in survey.kinds if int(k.at[0]) not in taken], loop)
    ):
        reason = "they have the values of the training lines, but each is worded otherwise"
        classified.notes.append(LineNote(merged(lost), reason, "unread"))
    add_to_rows(classified, (), rows, scan, survey.account, source)
    if any(curves.kind.on_bar for curves in classified.curves):
        source.warn("some values are those a progress bar showed: sampled, and maybe smoothed")
    if survey.copies:
        source.leave_out(OTHER_RANKS, survey.copies)
    report(classified, scan, survey.account, source)
    return rows.finish(new_runs, stamps=True, clock=True)


def _best_survey(source: Source, scan: Scan) -> tuple[Survey, Loop | None]:
    """Find the loop. Where the first scan hides it, scan the text again in another way."""
    least = Evidence.COUNTS if source.named else Evidence.NAMED
    if source._reader_chosen:
        least = Evidence.RECURS

    def surveyed(scan: Scan, every_frame: bool) -> tuple[Survey, Loop | None]:
        survey = Survey(scan, explain=source._explain, every_frame=every_frame)
        # A dialect's log that was cut after one line is not yet known for what it is.
        return survey, find_loop(survey.kinds, least, single_line=not source.unfinished)

    survey, loop = surveyed(scan, False)
    every_frame = _needs_every_frame(source, survey, loop)
    if every_frame:
        survey, loop = surveyed(scanned(source, every_frame), every_frame)

    # The counter may be glued to a name, as in `snapshot-0200`.
    counted = len(loop.at) if loop and loop.counter else 0
    lacks_lines = not counted or (loop and oddly_worded(survey.kinds, loop))
    if lacks_lines and (names := glued_counters(survey.scan)):
        again, its_loop = surveyed(scanned(source, every_frame, detaching(names)), every_frame)
        if its_loop and its_loop.counter and len(its_loop.at) > counted:
            counts_by_them = its_loop.counter.key.lower().endswith(tuple(map(str.lower, names)))
            if counted or counts_by_them:
                survey, loop = again, its_loop

    # Several of the loop's messages may stand on one line.
    if loop and (opening := run_together(survey.scan, loop)):
        scan = scanned(source, every_frame, survey.scan.respell, opening)
        survey, loop = surveyed(scan, every_frame)
    return survey, loop


def _needs_every_frame(source: Source, survey: Survey, loop: Loop | None) -> bool:
    """Whether the training's values are only in a progress bar, or in a line that is redrawn."""
    main = loop.kind if loop else None
    bars = survey.bars_with_values
    if main is None or len(main.at) == 1:
        return bool(bars or re.search(_REDRAWN, source.head_text))
    if bars and (main.on_bar or main.evaluates):
        return True
    if not main.results and any(bar.results for bar in bars):
        return True
    return bool(main.counters and not main.step and re.search(_REDRAWN, source.head_text))


def _classify_by_loops(
    survey: Survey,
    kinds: list[LineKind],
    loop: Loop,
    classified: Classified,
    rows: RowCollector,
    depth: int = 1,
) -> list[int]:
    """Classify the kinds against the loop, and those of other trainings against their own loops.

    Returns the positions at which new runs begin.
    """
    scan = survey.scan
    loop.new_trainings = launches.new_trainings(scan, loop)
    new_runs: list[int] = loop.at[loop.new_trainings].tolist()
    if new_runs and loop.kind and loop.kind.headers is None:
        reason = "with no counter, a new run begins wherever the log's opening lines come again"
        classified.notes.append(LineNote(loop.kind, reason, "split", left_out=False))
    elsewhere = launches.other_loops(kinds, loop, len(scan)) & (depth < _MOST_LOOPS)
    others = [kind.only(elsewhere[kind.at]) for kind in kinds if elsewhere[kind.at].any()]
    other = find_loop(others, Evidence.NAMED, single_line=False)
    if other:
        kinds = [kind.only(~elsewhere[kind.at]) for kind in kinds if not elsewhere[kind.at].all()]
    resumes = launches.find_resumes(scan)
    Classifier(loop, resumes, [], classified, survey.account).classify(kinds)
    for position, restart in launches.find_launches(scan, loop, resumes):
        rows.add_item(position, restart)
    if depth == 1 and loop.counter and (heading := loop.counter.heading):
        what = f'"{loop.step.key}"' if loop.step else "the epoch"
        rows.add_facts_for_all(
            Facts(steps_inferred=f"{what} of lines like line {scan.lines[heading.at[0]]}")
        )
    if other:
        new_runs += _classify_by_loops(survey, others, other, classified, rows, depth + 1)
        if _counter_keys(other) != _counter_keys(loop) or not loop.counter:
            new_runs += (np.flatnonzero(np.diff(elsewhere)) + 1).tolist()
            if other.kind and loop.counter:
                reason = (
                    "they count otherwise than the other lines, and are taken for another training"
                )
                classified.notes.append(LineNote(other.kind, reason, "split", left_out=False))
    return new_runs


def _counter_keys(loop: Loop) -> list[str | None]:
    return [
        counter.key if counter else None
        for counter in (loop.step, None if loop.step else loop.epoch)
    ]
