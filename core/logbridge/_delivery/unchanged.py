"""Spares a second pass over an archive from reading logs that no destination needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from logbridge._delivery.destination import Destination
from logbridge._delivery.held_runs import HeldRuns, Known
from logbridge._delivery.mark import cited
from logbridge._delivery.origins import Origin
from logbridge._finding.jobs import Job
from logbridge._report import RunReport, SourceReport
from logbridge._sink import Sink


def split_unchanged(
    jobs: Sequence[Job],
    destinations: Sequence[Destination],
    is_sound: Callable[[Sink, Known], bool] = lambda sink, known: True,
) -> tuple[list[Job], list[SourceReport]]:
    """Return the jobs to read, and a report for each of the others, whose runs are sound."""
    stamps = Counter(job.stamp for job in jobs)
    unchanged = [job for job in jobs if job.stamp and not _may_now_fail(job)]
    held: list[dict[Job, list[str]]] = []
    for destination in destinations:
        held.append({})
        if unchanged and not destination.report.error:
            with destination.guard():
                runs, sink = destination.identity.runs, destination.sink
                held[-1] = {
                    job: names
                    for job, names in _still_held(runs, unchanged, stamps).items()
                    if all(known and is_sound(sink, known) for known in map(runs.named, names))
                }
        unchanged = list(held[-1])
    for destination, there in zip(destinations, held, strict=True):
        destination.holds_runs |= bool(unchanged)
        destination.identity.claimed.update(name for job in unchanged for name in there[job])
        for job in unchanged:
            destination.names |= zip(held[0][job], there[job], strict=False)
            destination.names[job.inputs[0].name] = there[job][0]
    reports = [
        SourceReport(
            path=job.inputs[0].shown,
            reader=job.inputs[0].reader,
            read=False,
            runs=[
                RunReport(name=name, outcomes=[each.outcome("unchanged") for each in destinations])
                for name in held[0][job]
            ],
        )
        for job in unchanged
    ]
    return [job for job in jobs if job not in held[-1]], reports


def _may_now_fail(job: Job) -> bool:
    return any(given.options.strict or given.options.only_certain for given in job.inputs)


def _still_held(runs: HeldRuns, jobs: list[Job], stamps: Counter[str]) -> dict[Job, list[str]]:
    """The jobs all of whose runs are whole there and carry the job's present stamp."""
    runs.find(job.inputs[0].name for job in jobs)
    names: dict[Job, list[str]] = {}
    for job in jobs:
        known = runs.named(job.inputs[0].name)
        if not (known and _is_from(known, job, may_have_moved=known.mark.stamp == job.stamp)):
            runs.list_all()
            # Files of one size that were written at one moment have one stamp.
            is_unique = stamps[job.stamp] == 1
            stamped = runs.stamped(job.stamp)
            known = next((k for k in stamped if _is_from(k, job, may_have_moved=is_unique)), None)
        if known and known.mark.stamp == job.stamp and known.mark.siblings:
            names[job] = known.mark.siblings
    runs.find(name for job, each in names.items() for name in each if name != job.inputs[0].name)
    return {
        job: each
        for job, each in names.items()
        if all(k and k.held.complete and k.mark.stamp == job.stamp for k in map(runs.named, each))
    }


def _is_from(known: Known, job: Job, *, may_have_moved: bool) -> bool:
    origins = (Origin(cited(place.origin)) for given in job.inputs for place in given.places)
    is_at_home = any(origin.home == known.origin.home for origin in origins)
    # An archive keeps too little of a file's times to tell it from another of its size.
    is_local = all(place.fs is None for given in job.inputs for place in given.places)
    return is_at_home or (may_have_moved and is_local and known.origin.remains() == [])
