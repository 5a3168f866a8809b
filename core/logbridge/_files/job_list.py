"""Names the logs that were found, and groups those that may tell of one training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from logbridge import _run_names as run_names
from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._files.jobs import Job, LogInput, NameParts
from logbridge._files.related_files import related_files, split_in_name
from logbridge._files.stamps import Stamper
from logbridge._files.walk import FoundLog
from logbridge._options import LogOptions
from logbridge._parsing.dialects import JsonLinesReader, TableReader
from logbridge._parsing.text.reader import ConsoleReader
from logbridge._reader import Reader, holds_logs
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
    found: FoundLog
    part: str | None
    path: Segments
    name_parts: NameParts

    @property
    def owns_folder(self) -> bool:
        place = self.found.place
        return not place.is_folder and run_names.is_generic(place.name)

    @property
    def found_by_search(self) -> bool:
        found = self.found
        is_below = found.root is not None and len(self.path) > len(found.root.segments)
        return is_below or self.part is not None

    @property
    def group(self) -> str:
        """The folder of a log that was named by itself is just where it lies."""
        return run_names.parent_folder(self.path) if self.found_by_search and not self.part else ""


def plan_jobs(found: Sequence[FoundLog], options: LogOptions, stamp: Stamper) -> list[Job]:
    if options.join and found:
        return [_joined(found)]
    joined: dict[object, list[FoundLog]] = defaultdict(list)
    for log in found:
        if log.options.join and log.parts is None and not holds_logs(log.reader):
            # A rule joins the logs of each folder, or all that it gives one name.
            name = log.options.name if log.options.roots.get("name") else None
            joined[name or log.place.segments[:-1], log.options.roots.get("join")].append(log)
    taken = {id(log) for logs in joined.values() for log in logs}
    apart = [log for log in found if id(log) not in taken]
    return _apart(apart, stamp) + [_joined(logs, by_rule=True) for logs in joined.values()]


def _apart(found: Sequence[FoundLog], stamp: Stamper) -> list[Job]:
    name_parts = related_files(found)
    candidates = [
        _Candidate(
            log,
            part,
            run_names.run_path(log.place.segments, log.place.is_folder),
            name_parts.get(log.place.shown, NameParts()),
        )
        for log in found
        for part in (log.parts if log.parts is not None else [None])
    ]
    groups = _with_related_files(_grouped(candidates))
    name_choices = [
        _name_choices(candidate, gives_way=any(candidate.path == c.path for c in group[:position]))
        for group in groups
        for position, candidate in enumerate(group)
    ]
    names, choices = iter(run_names.distinct_names(name_choices)), iter(name_choices)
    return [
        Job(
            tuple(
                LogInput(
                    (c.found.place,),
                    c.found.reader.name,
                    (not c.found.root or c.found.named) and not c.part,
                    next(names),
                    c.part,
                    name_parts=c.name_parts,
                    name_choices=tuple(next(choices)),
                    options=c.found.options,
                    group=c.group,
                )
                for c in group
            ),
            stamp([c.found for c in group], group[0].part),
        )
        for group in groups
    ]


def _joined(found: Sequence[FoundLog], *, by_rule: bool = False) -> Job:
    """The job for `--join`. Consecutive files of one syntax are read as one log."""
    logs = sorted(found, key=lambda log: natural(log.place.shown))
    if store := next((log for log in logs if log.parts is not None), None):
        raise LogbridgeError(
            f"--join needs plain logs, and {store.place.shown} is a store of {store.reader.name}"
        )
    first = logs[0].place
    path = run_names.run_path(first.segments, first.is_folder)
    options = logs[0].options
    if by_rule and options.roots.get("name") is None:
        name = name_choices_for(logs[0], None)[0]
    else:
        name = run_names.names_for_file(first.segments, path, None, options.name, gives_way=False)[
            0
        ]
    ranked = sorted((log.reader for log in logs), key=lambda reader: -reader.priority)
    splits = {log.place.shown: split_in_name(log) for log in logs}
    kinds = set(map(words.names_evaluation, splits.values()))

    def how(log: FoundLog) -> tuple[str, NameParts, LogOptions]:
        reader = next(each for each in ranked if _can_read(each, log.reader))
        split = splits[log.place.shown]
        is_held_out = len(kinds) > 1 and words.names_evaluation(split)
        return reader.name, NameParts("joined", split) if is_held_out else NameParts(), log.options

    # An evaluation's file is no later launch, so it comes when all launches are joined.
    logs.sort(key=lambda log: words.names_evaluation(how(log)[1].split))
    inputs = [
        LogInput(
            tuple(log.place for log in group), reader, True, name, name_parts=its_parts, options=own
        )
        for (reader, its_parts, own), group in groupby(logs, how)
    ]
    return Job(tuple(inputs), joined=len(inputs) > 1)


def _can_read(reader: Reader, detected: Reader) -> bool:
    """A launch that died early may show too little for its dialect to be recognised."""
    syntaxes = (ConsoleReader, JsonLinesReader, TableReader)
    alike = any(isinstance(reader, each) and isinstance(detected, each) for each in syntaxes)
    return reader is detected or (detected.generic and alike)


def _grouped(candidates: list[_Candidate]) -> list[list[_Candidate]]:
    """Candidates with the same run path, together with the side logs in their folder."""
    groups: dict[object, list[_Candidate]] = defaultdict(list)
    for index, candidate in enumerate(candidates):
        is_a_result = run_names.is_checkpoint_result(candidate.found.place.segments)
        alone = (candidate.found.root is None and not is_a_result) or candidate.part is not None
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
        # A stray `summary.csv` above a whole archive must not pull it all into one job.
        if folder in groups and len(keys) <= _COMPANIONS:
            for key in keys:
                groups[folder] += groups.pop(key)
    return _with_captures(list(groups.values()))


def _with_captures(groups: list[list[_Candidate]]) -> list[list[_Candidate]]:
    """A console log may repeat any structured log beside it, so they are read together."""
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


def _with_related_files(groups: list[list[_Candidate]]) -> list[list[_Candidate]]:
    """Files of one family are read together, the training's own first."""
    group_of_family: dict[str, int] = {}
    merged: dict[int, list[list[_Candidate]]] = defaultdict(list)
    for index, group in enumerate(groups):
        names = [candidate.name_parts.family for candidate in group if candidate.name_parts.family]
        first_group = next(
            (group_of_family[name] for name in names if name in group_of_family), index
        )
        group_of_family |= dict.fromkeys(names, first_group)
        merged[first_group].append(group)

    def rank(group: list[_Candidate]) -> tuple[bool, bool]:
        return words.names_evaluation(group[0].name_parts.split), not words.is_loss(
            group[0].found.place.name
        )

    return [[c for group in sorted(each, key=rank) for c in group] for each in merged.values()]


def _owner(candidate: _Candidate, groups: dict[object, list[_Candidate]]) -> Segments | None:
    """For a log in `runs/` or the like: the folder above whose own log it may repeat."""
    segments = candidate.found.place.segments
    for depth in range(len(segments) - 1, max(len(segments) - 6, 0), -1):
        folder = segments[:depth]
        beside = depth == len(segments) - 1 and candidate.found.reader.console
        if folder != candidate.path and (beside or segments[depth] in _SIDE_FOLDERS):
            rivals = groups.get(folder, ())
            if any(not rival.found.reader.console for rival in rivals):
                return folder
    return None


def name_choices_for(log: FoundLog, part: str | None) -> list[str]:
    """What the log's run could be called, shortest first."""
    path = run_names.run_path(log.place.segments, log.place.is_folder)
    return _name_choices(_Candidate(log, part, path, NameParts()), gives_way=False)


def _name_choices(candidate: _Candidate, gives_way: bool) -> list[str]:
    found, part, options = candidate.found, candidate.part, candidate.found.options
    if found.parts is not None and part is not None:
        alone = len(found.parts) == 1 and not found.root
        return run_names.names_for_stored_run(found.parts[part], part, options.name, alone=alone)
    # A rule's name stands for its path, as that of --name does for the path that was given.
    root = options.roots.get("name") or (found.root.segments if found.root else None)
    return run_names.names_for_file(
        found.place.segments, candidate.path, root, options.name, gives_way=gives_way
    )
