"""Skips the logs whose files have not changed since every destination got them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from logbridge._delivery.destination import Destination
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import as_in_mark
from logbridge._delivery.run_index import ImportedRun, RunIndex
from logbridge._files.jobs import Job
from logbridge._files.memory import Memory
from logbridge._report import Outcome, RunReport, SourceReport
from logbridge._sink import Sink
from logbridge._trainings.earlier_reads import recall_names


def split_unchanged(
    jobs: Sequence[Job],
    destinations: Sequence[Destination],
    is_sound: Callable[[Sink, ImportedRun], bool] = lambda sink, imported: True,
    *,
    memory: Memory,
) -> tuple[list[Job], list[SourceReport]]:
    """The jobs that must be read, and an "unchanged" report for each of the others."""
    stamps = Counter(job.stamp for job in jobs)
    unchanged = [job for job in jobs if job.stamp and not _may_now_fail(job)]
    held: list[dict[Job, list[str]]] = []
    for destination in destinations:
        held.append({})
        if unchanged and not destination.report.error:
            with destination.guard():
                runs, sink = destination.matcher.runs, destination.sink
                held[-1] = {
                    job: names
                    for job, names in _still_held(runs, unchanged, stamps, memory).items()
                    if all(
                        imported and is_sound(sink, imported) for imported in map(runs.named, names)
                    )
                }
        unchanged = list(held[-1])
    for destination, there in zip(destinations, held, strict=True):
        destination.holds_runs |= bool(unchanged)
        destination.matcher.claimed.update(name for job in unchanged for name in there[job])
        for job in unchanged:
            destination.names |= zip(held[0][job], there[job], strict=False)
            destination.names[job.inputs[0].name] = there[job][0]
    reports = [
        SourceReport(
            path=job.inputs[0].shown,
            reader=job.inputs[0].reader,
            read=False,
            runs=[
                RunReport(name=names[0], outcomes=[*map(_unchanged, destinations, names)])
                for names in zip(*(there[job] for there in held), strict=False)
            ],
        )
        for job in unchanged
    ]
    return [job for job in jobs if job not in held[-1]], reports


def _unchanged(destination: Destination, name: str) -> Outcome:
    outcome = destination.outcome("unchanged")
    outcome.id, outcome.url = destination.locate(name)
    return outcome


def _may_now_fail(job: Job) -> bool:
    return any(
        log_input.options.strict or log_input.options.only_certain for log_input in job.inputs
    )


def _still_held(
    runs: RunIndex, jobs: list[Job], stamps: Counter[str], memory: Memory
) -> dict[Job, list[str]]:
    """The jobs all of whose runs are whole there and carry the job's present stamp."""
    runs.find(job.inputs[0].name for job in jobs)
    names: dict[Job, list[str]] = {}
    for job in jobs:
        imported = runs.named(job.inputs[0].name)
        if not (
            imported and is_from(imported, job, may_have_moved=imported.mark.stamp == job.stamp)
        ):
            runs.list_all()
            # Files of one size that were written at one moment have one stamp.
            is_unique = stamps[job.stamp] == 1
            stamped = runs.stamped(job.stamp)
            imported = next((k for k in stamped if is_from(k, job, may_have_moved=is_unique)), None)
        if imported and imported.mark.stamp == job.stamp:
            # A mark has no room for very many names.
            siblings = imported.mark.siblings or recall_names(memory, job)
            names |= {job: siblings} if imported.mark.siblings or imported.name in siblings else {}
    runs.find(name for job, each in names.items() for name in each if name != job.inputs[0].name)
    return {
        job: each
        for job, each in names.items()
        if all(k and k.held.complete and k.mark.stamp == job.stamp for k in map(runs.named, each))
    }


def is_from(imported: ImportedRun, job: Job, *, may_have_moved: bool) -> bool:
    locations = (
        LogLocation(as_in_mark(place.origin))
        for log_input in job.inputs
        for place in log_input.places
    )
    is_in_place = any(location.run_path == imported.location.run_path for location in locations)
    # An archive keeps too little of a file's times to tell it from another of its size.
    is_local = all(place.fs is None for log_input in job.inputs for place in log_input.places)
    return is_in_place or (may_have_moved and is_local and imported.location.is_gone)
