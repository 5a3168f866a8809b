"""The short report that ends a command."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from typing import get_args

from logbridge import AttachmentKind, Difference, Doubt, Outcome, Report, RunReport, SourceReport
from logbridge._cli.ledger import print_ledger
from logbridge._cli.repeated_messages import Hints
from logbridge._cli.run_list import main_curve
from logbridge._cli.terminal import fail, say, warn
from logbridge._cli.wording import link, listed, passed_over_as, plural, typed

_LISTED = 8
_VALUE_LENGTH = 80
_IMPORT_ACTIONS = ("created", "appended", "rewritten", "replaced", "unchanged", "refused", "failed")
_VERIFY_ACTIONS = ("matches", "differs", "absent", "failed")


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def print_problems(report: Report, *, quiet: bool) -> None:
    """Errors and warnings, on stderr."""
    hints = Hints()
    told = [*report.warnings, *(f"{path}: {text}" for path, text in warnings(report))]
    if not quiet:
        for warning in told:
            warn(hints.once(warning))
    for error in errors(report):
        fail(hints.once(error))


def print_deletions(report: Report) -> None:
    """Under `--quiet` too."""
    for source in report.sources:
        for run in source.runs:
            for outcome in run.outcomes:
                if deletion := outcome.deletion(run.name, dry_run=report.dry_run):
                    say(f"{source.path}: {deletion}", err=True)


def warnings(report: Report) -> Iterator[tuple[str, str]]:
    """Each with the path of its source."""
    for source in report.sources:
        doubts = {doubt.message for doubt in source.doubts}
        yield from ((source.path, text) for text in source.warnings if text not in doubts)


def errors(report: Report) -> Iterator[str]:
    for source in report.sources:
        if source.error:
            yield f"{source.path}: {source.error}"
        for run in source.runs:
            yield from (f"{source.path}: {line}" for line in run.missing_lines())
            for outcome in run.outcomes:
                if outcome.action in ("refused", "failed") and outcome.message:
                    what = f'{outcome.sink} {outcome.action} "{run.name}"'
                    yield f"{source.path}: {what}: {outcome.message}"
    for destination in report.destinations:
        if destination.error:
            yield f"{destination.sink}: {destination.error}"
    if not report.sources:
        yield "no training logs were found"


def print_doubts(report: Report, *, quiet: bool) -> None:
    """Last, where they are seen. With `quiet`, only those that failed a source."""
    hints = Hints()
    for source in report.sources:
        if source.error or not quiet:
            for doubt in source.doubts:
                print_doubt(source, doubt, hints)
                if doubt.fix:
                    say(typed(doubt.fix), label="  tried, and settles it: ", err=True)


def print_doubt(source: SourceReport, doubt: Doubt, hints: Hints) -> None:
    where = source.path + (f", line {doubt.line}" if doubt.line else "")
    label = f"doubt ({doubt.code}): "
    say(f"{where}: {hints.once(doubt.message)}", label=label, colour="yellow", err=True)


def print_results(report: Report, *, verifying: bool = False) -> None:
    hints = Hints()
    for source in report.sources:
        if source.read:
            for run in source.runs:
                print_run(source, run, hints)
                if len(run.outline) > 1:
                    say(f"  {main_curve(run)}")
                for outcome in run.outcomes:
                    print_outcome(outcome, run.name, report.dry_run, hints)
    print_ending(report, verifying=verifying)


def print_ending(report: Report, *, verifying: bool) -> None:
    print_passed_over(report)
    if len(report.runs) > 1 or report.passed_over:
        _print_totals(report, _VERIFY_ACTIONS if verifying else _IMPORT_ACTIONS)
    print_ledger(report)
    if report.dry_run:
        say("Dry run: nothing was written.")
    # The projects of a migration are often opened with one command.
    views = {(d.sink, d.view.partition("\n")[0]): d.view for d in report.destinations[::-1]}
    for (sink, first), view in reversed(views.items()):
        if view:
            say(first, label=f"{sink}: ")
            for line in view.splitlines()[1:]:
                say(f"{'':{len(sink)}}  {line}")


def print_run(source: SourceReport, run: RunReport, hints: Hints) -> None:
    say(f"  ({source.path}, read as {source.reader})", label=run.name)
    if run.files[1:]:
        say(f"  with {listed(run.files[1:], 5)}")
    say(f"  {_extent(run)}")
    if run.metrics:
        say(f"  steps: {run.steps_from}; times: {run.times_from}")
    renamed = [f"{m.key} -> {m.name}" for m in run.metrics if m.key != m.name]
    if renamed:
        say(f"  renamed: {listed(renamed, 3)}")
    if run.attachments:
        say(f"  carried: {counted(run.attachments)}")
    for line in losses(source, run):
        say(f"  {hints.once(line)}")
    if source.left_out and run is source.runs[0]:
        say(f"  left out: {counted(source.left_out)}")


def counted(counts: dict[str, int]) -> str:
    return listed([f"{what} x{count:,}" for what, count in counts.items()], _LISTED)


def print_passed_over(report: Report) -> None:
    if report.passed_over:
        counts = (f"{n:,} {passed_over_as(why)}" for why, n in report.passed_over.items())
        say("passed over: " + ", ".join(counts))
    by_reason: dict[str, list[str]] = {}
    for file in report.passed_over_files:
        by_reason.setdefault(file.reason, []).append(file.path)
    for reason, paths in by_reason.items():
        say(f"  {listed(paths, 3)}: {reason}")


def _extent(run: RunReport) -> str:
    if not run.metrics:
        return "no metrics"
    steps = f"steps {run.first_step:,} to {run.last_step:,}"
    return f"{plural(len(run.metrics), 'metric')}, {plural(run.points, 'point')}, {steps}"


def losses(source: SourceReport, run: RunReport) -> list[str]:
    superseded = run.superseded - run.repeated
    counts = [
        f"{plural(superseded, 'point')} superseded at a repeated step" if superseded else "",
        f"{plural(run.dropped, 'point')} dropped" if run.dropped else "",
        f"{plural(run.excluded, 'point')} excluded" if run.excluded else "",
    ]
    if run is source.runs[0]:
        counts.append(
            f"{plural(source.skipped_lines, 'line')} skipped" if source.skipped_lines else ""
        )
    return list(filter(None, [", ".join(filter(None, counts)), *run.notes]))


def print_outcome(outcome: Outcome, run: str, dry_run: bool, hints: Hints) -> None:
    good = outcome.action not in ("refused", "failed", "differs", "absent")
    action = f"would be {outcome.action}" if dry_run else outcome.action
    reason = (
        f" ({outcome.message})"
        if bool(outcome.message) and outcome.action not in ("refused", "failed")
        else ""
    )
    kinds = ("matching", "missing", "different", "extra")
    totals = ", ".join(f"{sum(getattr(c, k) for c in outcome.comparisons):,} {k}" for k in kinds)
    say(
        f": {outcome.sink} {outcome.destination}{reason}"
        + (f": {totals}" if outcome.comparisons else ""),
        label=f"  {action}",
        colour="green" if good else "red",
    )
    if where := link(outcome.url, outcome.id, run, before_id="id "):
        say(f"    {where}")
    if outcome.action == "differs":
        for each in outcome.comparisons:
            if each.first_difference:
                counts = ", ".join(f"{getattr(each, kind):,} {kind}" for kind in kinds)
                say(f"    {each.metric}: {counts}; first at {each.first_difference}")
    _print_differences(outcome.differences)
    for note in outcome.notes:
        say(f"    {hints.once(note)}")


def _print_differences(differences: list[Difference]) -> None:
    for field in dict.fromkeys(each.field for each in differences):
        its = [each for each in differences if each.field == field]
        one, many = ("setting", "settings") if field == "config" else (field, field)
        is_attachment = field in get_args(AttachmentKind)
        for each in its[:_LISTED]:
            what = one if each.key is None else f"{one} {each.key}"
            say(f"    {what}: {_other_bytes(each) if is_attachment else _both_values(each)}")
        if rest := [str(each.key) for each in its[_LISTED:]]:
            say(f"    more {many} that differ: {listed(rest, _LISTED)}")


def _other_bytes(difference: Difference) -> str:
    if difference.key is None:
        return f"{difference.logged:,} were stored, and {difference.stored:,} are there"
    if difference.missing:
        return "missing"
    is_hash = re.fullmatch("[0-9a-f]{64}", difference.stored)
    return "other bytes are stored" if is_hash else f"cannot be read ({difference.stored})"


def _both_values(difference: Difference) -> str:
    texts = [_spelled(difference.field, v) for v in (difference.logged, difference.stored)]
    # Long values are shown from just before where they part.
    unlike = (at for at, (one, other) in enumerate(zip(*texts, strict=False)) if one != other)
    shared = next(unlike, min(map(len, texts)))
    first = max(shared - _VALUE_LENGTH // 2, 0)
    logged, stored = (_excerpt(text, first) for text in texts)
    return f"{logged} in the log, {'nothing' if difference.missing else stored} stored"


def _spelled(field: str, value: object) -> str:
    if field in ("start", "end") and isinstance(value, float):
        with suppress(OverflowError, OSError, ValueError):
            moment = datetime.fromtimestamp(round(value, 3), timezone.utc)
            return f"{moment:%Y-%m-%d %H:%M:%S}.{moment.microsecond // 1000:03} UTC"
    return json.dumps(value, ensure_ascii=False) if field == "config" else str(value)


def _excerpt(text: str, first: int) -> str:
    end = first + _VALUE_LENGTH
    return ("..." if first else "") + text[first:end] + ("..." if len(text) > end else "")


def _print_totals(report: Report, actions: tuple[str, ...]) -> None:
    outcomes = [outcome for run in report.runs for outcome in run.outcomes]
    used = {outcome.action for outcome in outcomes}
    actions = tuple(a for a in actions if a in used or a not in ("rewritten", "replaced"))
    actions += tuple(a for a in _VERIFY_ACTIONS if a in used and a not in actions)
    unread = sum(bool(source.error) for source in report.sources)
    width = max(len(destination.sink) for destination in report.destinations)
    say(label=" " * width + "".join(f"  {action}" for action in actions))
    # A migration has a destination for each project, which are counted together.
    by_project = any(run.project for run in report.runs)
    rows = [(d.sink, None if by_project else d.destination) for d in report.destinations]
    for sink, where in dict.fromkeys(rows) if by_project else rows:
        own = [str(o.action) for o in outcomes if o.sink == sink and where in (None, o.destination)]
        own += ["failed"] * unread
        say(f"{sink:{width}}" + "".join(f"  {own.count(a):{len(a)},}" for a in actions))
