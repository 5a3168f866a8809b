"""What a log gives, as text that a person can hold against the log."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from logbridge._command import Command
from logbridge._model import all_series
from logbridge._options import Options
from logbridge._runs.draft import Draft


def snapshot(sample: Path, options: Options) -> str:
    lines = []
    with Command(sample, replace(options, tz=options.tz or "UTC")) as command:
        # What the host finds around the reader's work must not outdate a plugin's snapshots.
        command.loader = replace(command.loader, reads_surroundings=False)
        for log in command.logs(command.plan()):
            lines.append(f"reader: {log.report.reader}")
            lines += [f"warning: {warning}" for warning in log.report.warnings]
            lines += [f"left out: {what} x{n}" for what, n in log.report.left_out.items()]
            for number, draft in enumerate(log.drafts, 1):
                lines += ["", f"run {number} {draft.own_label or ''}".rstrip(), *_described(draft)]
    for source in command.report.sources:
        if source.error:
            raise AssertionError(f"{source.path}: {source.error}")
    return "\n".join(lines) + "\n"


def _described(draft: Draft) -> Iterator[str]:
    run, report = draft.run, draft.report
    yield f"steps: {report.steps_from}"
    yield f"times: {report.times_from}"
    if draft.anchor is None:
        yield f"start: {datetime.fromtimestamp(run.start, timezone.utc).isoformat()}"
    if report.superseded or report.dropped:
        yield f"superseded: {report.superseded}, dropped: {report.dropped}"
    yield from (f"note: {note}" for note in report.notes)
    for title, facts in (("config", run.config), ("result", run.results), ("tag", run.tags)):
        yield from (f"{title}: {key} = {value!r}" for key, value in facts.items())
    for name, series in all_series(run).items():
        yield (
            name
            + (f"  <- {series.key}" if name != series.key else "")
            + ("  (summary)" if name in run.summary else "")
        )
        for step, value, time in zip(
            series.steps, series.values.tolist(), series.times, strict=True
        ):
            yield f"  {step}: {value!r}" + (
                f"  at {time - run.start:.3f} s" if draft.has_clock else ""
            )
