"""Names the logs that were found, and groups those that may tell of one training."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from logbridge import _run_names as run_names
from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._files.jobs import Job, LogInput, NameParts
from logbridge._files.name_parts import name_parts_of, split_in_name
from logbridge._files.neighbours import subject_of
from logbridge._files.stamps import Stamper, stamp_of_all
from logbridge._files.walk import FoundLog
from logbridge._options import LogOptions
from logbridge._parsing.dialects import JsonLinesReader, TableReader
from logbridge._parsing.text.reader import ConsoleReader
from logbridge._reader import Reader, holds_logs
from logbridge._run_names import Segments
from logbridge._source.hub import is_hub, is_repository
from logbridge._source.place import natural

Grouper = Callable[[Sequence[Job]], tuple[list[list[int]], set[int]]]
"""For jobs of one log each: which are to be read together, and which hold no run."""


@dataclass(frozen=True)
class _Candidate:
    found: FoundLog
    part: str | None
    path: Segments
    name_parts: NameParts

    @property
    def claim_to_the_name(self) -> tuple[object, ...]:
        """Lowest for the log after which its training is called."""
        place, reader = self.found.place, self.found.reader
        owns_folder = not place.is_folder and run_names.is_generic(place.name)
        return (
            words.names_evaluation(self.name_parts.split),
            not owns_folder,
            reader.console and not owns_folder,
            holds_logs(reader),
            self.part is not None,
            not (owns_folder or self.name_parts.family or subject_of(self.path[-1:])),
            place.is_folder,
            reader.console,
            bool(self.name_parts.family) and not words.is_loss(place.name),
            -reader.priority,
        )

    @property
    def stands_alone(self) -> bool:
        return self.found.options.apart or self.found.imported or self.found.place.is_stream

    def alone(self, stamp: Stamper) -> Job:
        found = self.found
        log_input = LogInput(
            (found.place,),
            found.reader.name,
            (not found.root or found.named) and not self.part,
            part=self.part,
            name_parts=self.name_parts,
            options=found.options,
            group=self.group,
        )
        return Job((log_input,), stamp([found], self.part))

    @property
    def found_by_search(self) -> bool:
        found = self.found
        is_below = found.root is not None and len(self.path) > len(found.root.segments)
        return is_below or self.part is not None

    @property
    def group(self) -> str:
        """The folder of a log that was named by itself is just where it lies."""
        return run_names.parent_folder(self.path) if self.found_by_search and not self.part else ""


def plan_jobs(
    found: Sequence[FoundLog], options: LogOptions, stamp: Stamper, group: Grouper
) -> list[Job]:
    if options.join and found:
        return [_joined(found)]
    joined: dict[object, list[FoundLog]] = defaultdict(list)
    for log in found:
        if log.options.join and log.parts is None and not holds_logs(log.reader):
            # A rule joins the logs of each folder, or all that it gives one name.
            name = log.options.name if log.options.roots.get("name") else None
            scope = log.options.joined_by or log.options.roots.get("join")
            joined[name or log.place.segments[:-1], scope].append(log)
    taken = {id(log) for logs in joined.values() for log in logs}
    apart = [log for log in found if id(log) not in taken]
    return _jobs(apart, stamp, group) + [_joined(logs, by_rule=True) for logs in joined.values()]


def _jobs(found: Sequence[FoundLog], stamp: Stamper, group: Grouper) -> list[Job]:
    name_parts = name_parts_of(found)
    candidates = [
        _Candidate(
            log,
            part,
            _name_path(log),
            name_parts.get(log.place.shown, NameParts()),
        )
        for log in found
        for part in (log.parts if log.parts is not None else [None])
    ]
    alone = [candidate.alone(stamp) for candidate in candidates]
    sociable = [at for at, candidate in enumerate(candidates) if not candidate.stands_alone]
    # The runs of one store are known to be different ones.
    if len({id(candidates[at].found) for at in sociable}) < 2:
        sociable = []
    grouped, no_runs = group([alone[at] for at in sociable]) if sociable else ([], set())
    no_runs = {sociable[at] for at in no_runs}
    groups = [[sociable[at] for at in each] for each in grouped]
    groups += [[at] for at in set(range(len(alone))).difference(sociable)]
    groups.sort()
    for each in groups:
        each.sort(key=lambda at: (at in no_runs, candidates[at].claim_to_the_name))
    inputs = _named(candidates, alone, no_runs)
    return [
        Job(tuple(inputs[at] for at in each), stamp_of_all([alone[at].stamp for at in each]))
        for each in groups
    ]


def _named(
    candidates: list[_Candidate], alone: list[Job], no_runs: set[int]
) -> dict[int, LogInput]:
    """A log gives way to another of its run's folder, and a copy of a tracker's run to that."""
    choices: dict[int, list[str]] = {}
    seen: set[object] = set()
    turns: dict[tuple[bool, bool], list[int]] = defaultdict(list)
    claims = [(at in no_runs, each.claim_to_the_name) for at, each in enumerate(candidates)]
    for at in sorted(range(len(alone)), key=claims.__getitem__):
        key = alone[at].inputs[0].run_id or (candidates[at].path, candidates[at].part)
        choices[at] = _name_choices(candidates[at], gives_way=key in seen)
        turns[at in no_runs, key in seen].append(at)
        seen.add(key)
    taken: set[str] = set()
    names: dict[int, str] = {}
    for turn in (sorted(turns[each]) for each in sorted(turns)):
        chosen = run_names.distinct_names([choices[at] for at in turn], taken)
        names |= zip(turn, chosen, strict=True)
    return {
        at: replace(alone[at].inputs[0], name=name, name_choices=tuple(choices[at]))
        for at, name in names.items()
    }


def _joined(found: Sequence[FoundLog], *, by_rule: bool = False) -> Job:
    """The job for `--join`. Consecutive files of one syntax are read as one log."""
    logs = sorted(found, key=lambda log: natural(log.place.shown))
    if store := next((log for log in logs if log.parts is not None), None):
        raise LogbridgeError(
            f"--join needs plain logs, and {store.place.shown} is a store of {store.reader.name}"
        )
    first = logs[0].place
    path = _name_path(logs[0])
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


def name_choices_for(log: FoundLog, part: str | None) -> list[str]:
    """What the log's run could be called, shortest first."""
    path = _name_path(log)
    return _name_choices(_Candidate(log, part, path, NameParts()), gives_way=False)


def _name_path(log: FoundLog) -> Segments:
    root = log.root.segments if log.root else None
    path = run_names.name_path(log.place.segments, log.place.is_folder, root)
    # A Trainer uploads its event files to runs/DATE_HOST, which says nothing of the model.
    is_upload = is_hub(log.place.fs) and path[-2:-1] == ("runs",)
    return path[:-2] if is_upload and is_repository("/".join(path[:-2])) else path


def _name_choices(candidate: _Candidate, gives_way: bool) -> list[str]:
    found, part, options = candidate.found, candidate.part, candidate.found.options
    if found.parts is not None and part is not None:
        alone = len(found.parts) == 1 and not found.root
        names = run_names.names_for_stored_run(found.parts[part], part, options.name, alone=alone)
        return names[gives_way:]
    # A rule's name stands for its path, as that of --name does for the path that was given.
    root = options.roots.get("name") or (found.root.segments if found.root else None)
    return run_names.names_for_file(
        found.place.segments, candidate.path, root, options.name, gives_way=gives_way
    )
