"""Names the logs that were found, and groups those that may tell of one training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from logbridge import _run_names as run_names
from logbridge._errors import LogbridgeError
from logbridge._finding.jobs import Input, Job
from logbridge._finding.walk import Found
from logbridge._options import Options
from logbridge._reader import holds_logs
from logbridge._run_names import Segments
from logbridge._source.place import natural

# Where a run keeps what its live trackers and its launcher wrote.
_SIDE_FOLDERS = {
    "runs",
    "logs",
    "log",
    "tb",
    "tensorboard",
    "tb_logs",
    "tf_logs",
    "wandb",
    "mlruns",
}
_COMPANIONS = 32


@dataclass(frozen=True)
class _Candidate:
    found: Found
    part: str | None
    path: Segments

    @property
    def owns_folder(self) -> bool:
        place = self.found.place
        return not place.is_folder and run_names.is_generic(place.name)


def plan_jobs(
    found: Sequence[Found], options: Options, stamp: Callable[[Sequence[Found]], str]
) -> list[Job]:
    if options.join and found:
        return [_joined(found, options)]
    candidates = [
        _Candidate(log, part, run_names.run_path(log.place.segments, log.place.is_folder))
        for log in found
        for part in (log.parts if log.parts is not None else [None])
    ]
    groups = _grouped(candidates)
    spellings = [
        _spellings(
            candidate, options, yields=any(candidate.path == c.path for c in group[:position])
        )
        for group in groups
        for position, candidate in enumerate(group)
    ]
    names = iter(run_names.distinct_names(spellings))
    return [
        Job(
            tuple(
                Input(
                    (c.found.place,),
                    c.found.reader.name,
                    not (c.found.root or c.part),
                    next(names),
                    c.part,
                )
                for c in group
            ),
            stamp([c.found for c in group]) if group[0].found.root and not group[0].part else "",
        )
        for group in groups
    ]


def _joined(found: Sequence[Found], options: Options) -> Job:
    logs = sorted(found, key=lambda log: natural(log.place.shown))
    best = max(logs, key=lambda log: log.reader.priority)
    for log in logs:
        # A launch that died early may show too little for its dialect to be recognised.
        alike = log.reader.generic and log.reader.console == best.reader.console
        alike &= not holds_logs(best.reader)
        if log.parts is not None or not (log.reader is best.reader or alike):
            raise LogbridgeError(
                f"--join needs plain logs of one dialect: {best.place.shown} is "
                f"{best.reader.name} and {log.place.shown} is {log.reader.name}"
            )
    first = logs[0].place
    path = run_names.run_path(first.segments, first.is_folder)
    name = run_names.names_for_file(first.segments, path, None, options.name, yields=False)[0]
    places = tuple(log.place for log in logs)
    return Job((Input(places, best.reader.name, True, name),))


def _grouped(candidates: list[_Candidate]) -> list[list[_Candidate]]:
    groups: dict[object, list[_Candidate]] = defaultdict(list)
    for index, candidate in enumerate(candidates):
        alone = candidate.found.root is None or candidate.part is not None
        groups[index if alone else candidate.path].append(candidate)
    for group in groups.values():
        group.sort(
            key=lambda c: (
                c.found.reader.console,
                holds_logs(c.found.reader),
                not c.owns_folder,
                -c.found.reader.priority,
            )
        )

    companions: dict[object, list[object]] = defaultdict(list)
    for key, group in groups.items():
        if group[0].found.root and (owner := _owner(group[0], groups)):
            companions[owner].append(key)
    for folder, keys in companions.items():
        # A whole archive below a stray `summary.csv` is not that file's company.
        if folder in groups and len(keys) <= _COMPANIONS:
            for key in keys:
                groups[folder] += groups.pop(key)
    return _with_captures(list(groups.values()))


def _with_captures(groups: list[list[_Candidate]]) -> list[list[_Candidate]]:
    """A console capture may repeat any structured log beside it, whatever their names."""
    by_folder: dict[object, list[list[_Candidate]]] = defaultdict(list)
    for index, group in enumerate(groups):
        first = group[0]
        plain_file = first.found.root and first.part is None and not first.found.place.is_folder
        by_folder[first.found.place.segments[:-1] if plain_file else index].append(group)
    merged = []
    for beside in by_folder.values():
        beside.sort(key=lambda group: group[0].found.reader.console)
        mixed = beside[0][0].found.reader.console != beside[-1][0].found.reader.console
        together = [candidate for group in beside for candidate in group]
        merged += [together] if mixed and len(together) <= _COMPANIONS else beside
    position = {id(group[0]): index for index, group in enumerate(groups)}
    return sorted(merged, key=lambda group: position[id(group[0])])


def _owner(candidate: _Candidate, groups: dict[object, list[_Candidate]]) -> Segments | None:
    """The run folder whose own log this one may repeat."""
    segments = candidate.found.place.segments
    for depth in range(len(segments) - 1, max(len(segments) - 6, 0), -1):
        folder = segments[:depth]
        beside = depth == len(segments) - 1 and candidate.found.reader.console
        if folder != candidate.path and (beside or segments[depth] in _SIDE_FOLDERS):
            rivals = groups.get(folder, ())
            if any(not rival.found.reader.console for rival in rivals):
                return folder
    return None


def _spellings(candidate: _Candidate, options: Options, yields: bool) -> list[str]:
    found, part = candidate.found, candidate.part
    if found.parts is not None and part is not None:
        alone = len(found.parts) == 1 and not found.root
        return run_names.names_for_stored_run(found.parts[part], part, options.name, alone=alone)
    root = found.root.segments if found.root else None
    return run_names.names_for_file(
        found.place.segments, candidate.path, root, options.name, yields=yields
    )
