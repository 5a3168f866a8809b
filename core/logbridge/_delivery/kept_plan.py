"""Where a log's plan is a close call, the one with which its run was stored wins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from logbridge._delivery.destination import Destination
from logbridge._delivery.unchanged import is_from
from logbridge._files.jobs import Job
from logbridge._runs.draft import ParsedLog


def other_kept_plan(job: Job, logs: list[ParsedLog], destinations: Sequence[Destination]) -> str:
    """Empty unless it differs from the plan just taken, and may win."""
    draft, name = next(iter(logs[0].drafts), None) if logs else None, job.inputs[0].name
    if draft is None or not draft.plan_is_close:
        return ""
    for destination in (each for each in destinations if not each.report.error):
        with destination.guard():
            destination.matcher.runs.find([name])
            run = destination.matcher.runs.named(name)
            if run and run.mark.plan and is_from(run, job, may_have_moved=False):
                return "" if run.mark.plan == draft.plan else run.mark.plan
    return ""


def keeping(job: Job, plan: str) -> Job:
    first, *others = job.inputs
    first = replace(first, options=replace(first.options, kept_plan=plan))
    return replace(job, inputs=(first, *others))
