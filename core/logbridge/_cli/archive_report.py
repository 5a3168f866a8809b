"""The report on many logs: what needs a person first, then the runs, their notes, and totals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from logbridge import Report
from logbridge._cli import summary
from logbridge._cli.repeated_messages import Hints, alike
from logbridge._cli.run_list import print_runs
from logbridge._cli.terminal import fail, say, warn
from logbridge._cli.wording import listed, plural

_RUNS_IN_FULL = 3
_LOGS_IN_FULL = 10
_DOUBTS_OF_A_CODE = 20
_KINDS_OF_NOTE = 20


def is_archive(report: Report) -> bool:
    return len(report.runs) > _RUNS_IN_FULL or len(report.sources) > _LOGS_IN_FULL


def print_problems(report: Report) -> None:
    """Every failure is listed, since each needs a remedy of its own."""
    hints = Hints()
    for error in summary.errors(report):
        fail(hints.once(error))
    _print_doubts(report, hints)
    for warning in report.warnings:
        warn(warning)
    for text, paths in alike(summary.warnings(report)):
        warn(f"{paths[0]}: {hints.once(text)}")
        _print_others(paths, err=True)


def print_results(report: Report, *, verifying: bool) -> None:
    hints, notes = Hints(), alike(_notes(report))
    if not verifying:
        print_runs(report)
    for run in report.runs:
        for outcome in (o for o in run.outcomes if o.action in ("differs", "absent")):
            say(label=run.name)
            summary.print_outcome(outcome, run.name, False, hints)
    for text, names in notes[:_KINDS_OF_NOTE]:
        say(f": {hints.once(text)}", label=names[0])
        _print_others(names)
    if rest := notes[_KINDS_OF_NOTE:]:
        names = list(dict.fromkeys(name for _, each in rest for name in each))
        say(f"{plural(len(rest), 'more note')}, on {listed(names, 3)}; --json has them all")
    left_out = sum((Counter(source.left_out) for source in report.sources), Counter[str]())
    if left_out:
        say(f"left out: {summary.counted(dict(left_out.most_common()))}")
    summary.print_ending(report, verifying=verifying)


def _print_doubts(report: Report, hints: Hints) -> None:
    doubts = [(source, doubt) for source in report.sources for doubt in source.doubts]
    for code in dict.fromkeys(doubt.code for _, doubt in doubts):
        its = [(source, doubt) for source, doubt in doubts if doubt.code == code]
        for source, doubt in its[:_DOUBTS_OF_A_CODE]:
            summary.print_doubt(source, doubt, hints)
        if paths := list(dict.fromkeys(source.path for source, _ in its[_DOUBTS_OF_A_CODE:])):
            say(f"  also {listed(paths, 5)}; --json has them all", err=True)


def _notes(report: Report) -> Iterator[tuple[str, str]]:
    """Each with the name of its run. What an earlier import wrote was told then."""
    changed = [
        (source, run)
        for source in report.sources
        for run in source.runs
        if any(o.action not in ("unchanged", "matches", "refused", "failed") for o in run.outcomes)
    ]
    for run in report.runs:
        for outcome in run.outcomes:
            if outcome.message and outcome.action in ("appended", "rewritten", "replaced"):
                yield run.name, f"{outcome.action} in {outcome.sink} ({outcome.message})"
    for source, run in changed:
        inferred = [f"steps: {run.steps_from}"] if run.steps_inferred else []
        yield from ((run.name, line) for line in [*inferred, *summary.losses(source, run)])
    for run in report.runs:
        for outcome in (o for o in run.outcomes if o.action not in ("differs", "absent")):
            yield from ((run.name, f"{outcome.sink}: {note}") for note in outcome.notes)


def _print_others(subjects: list[str], *, err: bool = False) -> None:
    if subjects[1:]:
        say(f"  similar: {listed(subjects[1:], 3)}", err=err)
