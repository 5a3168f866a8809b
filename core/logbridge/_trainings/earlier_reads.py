"""Remembers what reading a job gave: no log at all, or runs of certain names."""

from __future__ import annotations

from collections.abc import Sequence

from logbridge._files.jobs import Job
from logbridge._files.memory import Memory
from logbridge._report import SourceReport
from logbridge._runs.draft import ParsedLog


def note_if_no_logs(memory: Memory, job: Job, logs: Sequence[ParsedLog]) -> None:
    are_passed_over = all(log.no_log and not log.input.named for log in logs)
    if job.stamp and are_passed_over and tuple(log.input for log in logs) == job.inputs:
        memory.note(_key("no logs", job), [log.near_miss for log in logs])


def recall_no_logs(memory: Memory, job: Job) -> list[ParsedLog] | None:
    """As much of them as the report needs."""
    near_misses = memory.recall(_key("no logs", job)) if job.stamp else None
    if not near_misses:
        return None
    return [
        ParsedLog(each, SourceReport(path=each.shown), no_log=True, near_miss=why)
        for each, why in zip(job.inputs, near_misses, strict=True)
    ]


def note_names(memory: Memory, job: Job, names: list[str]) -> None:
    if job.stamp and len(names) > 1:
        memory.note(_key("names", job), names)


def recall_names(memory: Memory, job: Job) -> list[str]:
    return list(memory.recall(_key("names", job)) or ())


def _key(what: str, job: Job) -> object:
    inputs = [
        (each.places[0].origin, each.part, each.named, each.name_parts) for each in job.inputs
    ]
    return what, job.stamp, inputs
