"""Reads a log of no dialect: its own lines must show where the training loop is."""

from __future__ import annotations

import re

import numpy as np

from logbridge._process_ranks import OTHER_RANKS
from logbridge._reader import Facts
from logbridge._source.source import Source
from logbridge.syntax._text import launches
from logbridge.syntax._text.curves import lay_out
from logbridge.syntax._text.findings import report
from logbridge.syntax._text.glued import detaching, glued_counters, run_together, strays
from logbridge.syntax._text.loop import Likeness, Loop, find_loop
from logbridge.syntax._text.rows import RowBuilder, TextRows
from logbridge.syntax._text.scan import Scan
from logbridge.syntax._text.series import Kind, merged
from logbridge.syntax._text.survey import Survey, scanned
from logbridge.syntax._text.verdicts import Finding, Judge, Verdicts

_MOST_LOOPS = 4
_REDRAWN = r"\r(?=[^\r\n|]{0,200}\d\.\d)(?![^\r\n]{0,200}%\|)[^\r\n]{1,400}\r[^\n]"


def read_home_made(source: Source, scan: Scan) -> list[TextRows]:
    least = (
        Likeness.RECURS
        if source._reader_chosen
        else Likeness.COUNTS
        if source.named
        else Likeness.NAMED
    )

    def surveyed(scan: Scan, every_frame: bool = False) -> tuple[Survey, Loop | None]:
        survey = Survey(scan, explained=source._explain, every_frame=every_frame)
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
        survey, loop = surveyed(scanned(source, every_frame=True), every_frame=True)
    counted = len(loop.at) if loop and loop.counter else 0
    if (not counted or (loop and strays(survey.kinds, loop))) and (
        names := glued_counters(survey.scan)
    ):
        again, its_loop = surveyed(scanned(source, every_frame, detaching(names)), every_frame)
        if (
            its_loop
            and its_loop.counter
            and len(its_loop.at) > counted
            and (counted or its_loop.counter.key.lower().endswith(tuple(map(str.lower, names))))
        ):
            survey, loop = again, its_loop

    if loop and (opening := run_together(survey.scan, loop)):
        survey, loop = surveyed(
            scanned(source, every_frame, survey.scan.respell, opening), every_frame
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
