"""Hands a log the plan with which its run was stored, so that a close call does not flip."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from logbridge._delivery.destination import Destination
from logbridge._delivery.unchanged import is_from
from logbridge._files.jobs import Job


def with_kept_plans(jobs: Sequence[Job], destinations: Sequence[Destination]) -> list[Job]:
    plans: dict[Job, str] = {}
    for destination in (each for each in reversed(destinations) if not each.report.error):
        with destination.guard():
            runs = destination.matcher.runs
            runs.find(job.inputs[0].name for job in jobs)
            for job in jobs:
                run = runs.named(job.inputs[0].name)
                if run and run.mark.plan and is_from(run, job, may_have_moved=False):
                    plans[job] = run.mark.plan
    return [keeping(job, plans[job]) if job in plans else job for job in jobs]


def keeping(job: Job, plan: str) -> Job:
    first, *others = job.inputs
    first = replace(first, options=replace(first.options, kept_plan=plan))
    return replace(job, inputs=(first, *others))
