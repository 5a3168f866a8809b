"""Spares a second pass over an archive from reading logs that no destination needs."""

from __future__ import annotations

from collections.abc import Sequence

from logbridge._delivery.destination import Destination, held_mark
from logbridge._finding.jobs import Job
from logbridge._report import RunReport, SourceReport


def split_unchanged(
    jobs: Sequence[Job], destinations: Sequence[Destination]
) -> tuple[list[Job], list[SourceReport]]:
    """Return the jobs to read, and a report for each of the others."""
    runs = {job: [job.inputs[0].name] for job in jobs if job.stamp}
    for destination in destinations:
        if runs and not destination.report.error:
            with destination.guard():
                runs = _still_held(destination, runs)
        if destination.report.error:
            runs = {}
    for destination in destinations:
        destination.holds_runs |= bool(runs)
    reports = [
        SourceReport(
            path=job.inputs[0].shown,
            reader=job.inputs[0].reader,
            read=False,
            runs=[
                RunReport(name=name, outcomes=[each.outcome("unchanged") for each in destinations])
                for name in names
            ],
        )
        for job, names in runs.items()
    ]
    return [job for job in jobs if job not in runs], reports


def _still_held(destination: Destination, runs: dict[Job, list[str]]) -> dict[Job, list[str]]:
    """The jobs all of whose runs are whole there and carry the job's present stamp."""
    held = dict(destination.sink.find([names[0] for names in runs.values()]))
    marks = {name: held_mark(run) for name, run in held.items() if run.complete}
    runs = {
        job: mark.siblings
        for job, names in runs.items()
        if (mark := marks.get(names[0])) and mark.stamp == job.stamp and mark.siblings
    }
    if more := [name for names in runs.values() for name in names if name not in held]:
        found = destination.sink.find(more)
        marks |= {name: held_mark(run) for name, run in found.items() if run.complete}
    return {
        job: names
        for job, names in runs.items()
        if all((mark := marks.get(name)) and mark.stamp == job.stamp for name in names)
    }
