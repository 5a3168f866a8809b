"""For `migrate`: gives each tracker's run its project, its parent and its name there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from logbridge import _run_names as run_names
from logbridge._finding.jobs import Input, Job, Lineage
from logbridge._finding.plan import plan_jobs, spellings_of
from logbridge._finding.stamps import Stamper
from logbridge._finding.walk import Found
from logbridge._options import Options
from logbridge._reader import Placement
from logbridge._secrets import mask_text

# A name holds those of all the run's ancestors, and a folder can be only so deep.
_LONGEST_PREFIX = 200


@dataclass(eq=False)
class _Member:
    found: Found
    part: str | None
    placement: Placement
    project: str | None
    """At the destination."""
    parent: _Member | None = None
    orphaned: str = ""
    name: str = ""
    spellings: Sequence[str] = ()


def plan_migration(
    found: Sequence[Found], options: Options, project: str | None, stamp: Stamper
) -> list[Job]:
    """A job for each run, with every parent before its children."""
    members = [
        _Member(log, part, placement, project or mask_text(placement.project) or None)
        for log in found
        if log.placements is not None
        for part in (log.parts if log.parts is not None else [None])
        for placement in [log.placements.get(part or "", Placement())]
    ]
    _link(members)
    jobs: list[Job] = []
    taken: dict[str | None, set[str]] = defaultdict(set)
    for generation in _generations(members):
        by_project: dict[str | None, list[_Member]] = defaultdict(list)
        for member in generation:
            member.spellings = _spellings(member)
            by_project[member.project].append(member)
        for its_project, group in by_project.items():
            names = run_names.distinct_names([m.spellings for m in group], taken[its_project])
            for member, name in zip(group, names, strict=True):
                member.name = name
        jobs += (_job(member, stamp) for member in generation)
    plain = plan_jobs([log for log in found if log.placements is None], options, stamp)
    lineage = Lineage(project=project)
    return jobs + [
        replace(job, inputs=tuple(replace(given, lineage=lineage) for given in job.inputs))
        for job in plain
    ]


def _link(members: list[_Member]) -> None:
    by_id = {(m.found.reader.name, m.placement.id): m for m in members if m.placement.id}
    by_folder = {m.found.place.segments: m for m in members if m.part is None}
    for member in members:
        if wanted := member.placement.parent:
            member.parent = by_id.get((member.found.reader.name, wanted))
            member.orphaned = "" if member.parent else "the parent is not among the sources"
        elif not member.placement.name and member.part is None:
            path = member.found.place.segments
            above = (by_folder.get(path[:depth]) for depth in range(len(path) - 1, 0, -1))
            member.parent = next(filter(None, above), None)
        if member.parent and member.parent.project != member.project:
            member.parent, member.orphaned = None, "the parent is in another project"


def _generations(members: list[_Member]) -> Iterator[list[_Member]]:
    children: dict[_Member | None, list[_Member]] = defaultdict(list)
    for member in members:
        children[member.parent].append(member)
    generation = children.pop(None, [])
    while generation:
        yield generation
        generation = [child for member in generation for child in children.pop(member, ())]
    circle = [member for group in children.values() for member in group]
    for member in circle:
        member.parent, member.orphaned = None, "the line of parents is a circle"
    yield circle


def _spellings(member: _Member) -> list[str]:
    found, own, parent = member.found, member.placement.name, member.parent
    if not own:
        return spellings_of(found, member.part)
    is_alone = not found.root and len(found.parts or "1") == 1
    chosen = found.options.name
    if parent:
        chosen, is_alone = parent.name if len(parent.name) <= _LONGEST_PREFIX else None, False
    names = run_names.names_for_stored_run(own, member.part or "", chosen, alone=is_alone)
    return names if member.part else names[:1]


def _job(member: _Member, stamp: Stamper) -> Job:
    found, own = member.found, mask_text(member.placement.name)
    title = member.spellings[0] if own else ""
    if member.parent:
        title = own or member.name.removeprefix(f"{member.parent.name}/")
    lineage = Lineage(
        title=title,
        project=member.project,
        keeps_project=(member.project or "") == mask_text(member.placement.project),
        parent=member.parent.name if member.parent else "",
        has_no_parent=bool(member.placement.id and not member.placement.parent),
        orphaned=member.orphaned,
    )
    in_a_folder = not (own or member.parent or member.part)
    given = Input(
        (found.place,),
        found.reader.name,
        found.named and not member.part,
        member.name,
        member.part,
        spellings=tuple(member.spellings),
        is_one_of_many=True,
        options=found.options,
        group=run_names.group_of(member.name, "") if in_a_folder else "",
        lineage=lineage,
    )
    return Job((given,), stamp([found], member.part, ascii(lineage)))
