"""For `migrate`: gives each tracker's run its project, its parent and its name there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from logbridge import _run_names as run_names
from logbridge._files.job_list import Grouper, name_choices_for, plan_jobs
from logbridge._files.jobs import Job, LogInput, MigrationTarget
from logbridge._files.stamps import Stamper
from logbridge._files.walk import FoundLog
from logbridge._options import LogOptions
from logbridge._reader import Placement
from logbridge._secrets import mask_text

# A name holds those of all the run's ancestors, and a folder can be only so deep.
_LONGEST_PREFIX = 200


@dataclass(eq=False)
class _TrackerRun:
    found: FoundLog
    part: str | None
    placement: Placement
    project: str | None
    """At the destination."""
    parent: _TrackerRun | None = None
    orphaned: str = ""
    name: str = ""
    name_choices: Sequence[str] = ()


def plan_migration(
    found: Sequence[FoundLog],
    options: LogOptions,
    project: str | None,
    stamp: Stamper,
    group: Grouper,
) -> list[Job]:
    """A job for each run, with every parent before its children."""
    runs = [
        _TrackerRun(log, part, placement, project or mask_text(placement.project) or None)
        for log in found
        if log.placements is not None
        for part in (log.parts if log.parts is not None else [None])
        for placement in [log.placements.get(part or "", Placement())]
    ]
    _link(runs)
    jobs: list[Job] = []
    taken: dict[str | None, set[str]] = defaultdict(set)
    for generation in _generations(runs):
        by_project: dict[str | None, list[_TrackerRun]] = defaultdict(list)
        for run in generation:
            run.name_choices = _name_choices(run)
            by_project[run.project].append(run)
        for its_project, its_runs in by_project.items():
            names = run_names.distinct_names([m.name_choices for m in its_runs], taken[its_project])
            for run, name in zip(its_runs, names, strict=True):
                run.name = name
        jobs += (_job(run, stamp) for run in generation)
    plain = plan_jobs([log for log in found if log.placements is None], options, stamp, group)
    migration = MigrationTarget(project=project)
    return jobs + [
        replace(
            job, inputs=tuple(replace(log_input, migration=migration) for log_input in job.inputs)
        )
        for job in plain
    ]


def _link(runs: list[_TrackerRun]) -> None:
    by_id = {(m.found.reader.name, m.placement.id): m for m in runs if m.placement.id}
    by_folder = {m.found.place.segments: m for m in runs if m.part is None}
    for run in runs:
        if wanted := run.placement.parent:
            run.parent = by_id.get((run.found.reader.name, wanted))
            run.orphaned = "" if run.parent else "the parent is not among the sources"
        elif not run.placement.name and run.part is None:
            path = run.found.place.segments
            above = (by_folder.get(path[:depth]) for depth in range(len(path) - 1, 0, -1))
            run.parent = next(filter(None, above), None)
        if run.parent and run.parent.project != run.project:
            run.parent, run.orphaned = None, "the parent is in another project"


def _generations(runs: list[_TrackerRun]) -> Iterator[list[_TrackerRun]]:
    children: dict[_TrackerRun | None, list[_TrackerRun]] = defaultdict(list)
    for run in runs:
        children[run.parent].append(run)
    generation = children.pop(None, [])
    while generation:
        yield generation
        generation = [child for run in generation for child in children.pop(run, ())]
    circle = [run for group in children.values() for run in group]
    for run in circle:
        run.parent, run.orphaned = None, "the line of parents is a circle"
    yield circle


def _name_choices(run: _TrackerRun) -> list[str]:
    found, own, parent = run.found, run.placement.name, run.parent
    if not own:
        return name_choices_for(found, run.part)
    is_alone = not found.root and len(found.parts or "1") == 1
    chosen = found.options.name
    if parent:
        chosen, is_alone = parent.name if len(parent.name) <= _LONGEST_PREFIX else None, False
    names = run_names.names_for_stored_run(own, run.part or "", chosen, alone=is_alone)
    return names if run.part else names[:1]


def _job(run: _TrackerRun, stamp: Stamper) -> Job:
    found, own = run.found, mask_text(run.placement.name)
    title = run.name_choices[0] if own else ""
    if run.parent:
        title = own or run.name.removeprefix(f"{run.parent.name}/")
    migration = MigrationTarget(
        title=title,
        project=run.project,
        keeps_project=(run.project or "") == mask_text(run.placement.project),
        parent=run.parent.name if run.parent else "",
        has_no_parent=bool(run.placement.id and not run.placement.parent),
        orphaned=run.orphaned,
    )
    in_a_folder = not (own or run.parent or run.part)
    log_input = LogInput(
        (found.place,),
        found.reader.name,
        found.named and not run.part,
        run.name,
        run.part,
        name_choices=tuple(run.name_choices),
        options=found.options,
        group=run_names.group_of(run.name, "") if in_a_folder else "",
        migration=migration,
    )
    return Job((log_input,), stamp([found], run.part, ascii(migration)))
