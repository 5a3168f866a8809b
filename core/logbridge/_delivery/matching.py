"""Pairs each log of a command with its training's run at one destination, or gives it a free name.

`same_training.py` judges a single pair.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby

from logbridge._delivery.command_context import CommandContext
from logbridge._delivery.live_names import LiveNames
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import (
    Mark,
    as_in_mark,
    as_superseded,
    has_points,
    held_mark,
    with_superseded,
)
from logbridge._delivery.rezoning import Rezoner
from logbridge._delivery.run_index import FULL_REACH, ImportedRun, RunIndex
from logbridge._delivery.same_training import Comparer, Relation, RunPair
from logbridge._delivery.spelling import respelled
from logbridge._run_names import (
    after_file,
    are_namesakes,
    copy_number,
    group_of,
    is_under,
    without_copy_number,
    without_label,
)
from logbridge._runs.draft import Draft
from logbridge._sink import Held, Sink

_NAMESAKES = 32


@dataclass(eq=False)
class Match:
    draft: Draft
    """Under the name that this destination knows it by."""
    held: Held | None = None
    relation: Relation = Relation.UNRELATED
    """To `held`, which may only have the same name."""
    superseded: list[str] = field(default_factory=list)
    """Other runs that the same files gave before."""
    error: Exception | None = None
    """Why a run that may be its own could not be read."""
    may_be_replaced: bool = True
    """Whether `--replace` may take `held`: it is this log's run, or the one that --name names."""

    @property
    def left_over(self) -> list[str]:
        """The runs that the import of `held` also made, and that the files no longer give."""
        old, draft = held_mark(self.held), self.draft
        if not (old and self.relation.is_its_run and draft.position == 0):
            return []
        if old.launch != draft.launch_id:
            return []
        return [name for name in old.siblings if name not in draft.siblings]


class RunMatcher:
    def __init__(self, sink: Sink, context: CommandContext) -> None:
        self.runs = RunIndex(sink)
        self.context = context
        self.claimed: set[str] = set()
        """The runs that logs of this command have shown to be theirs."""
        self._sink, self._live_names = sink, LiveNames(sink)
        self._changed: list[str] = []
        self._claims: dict[object, list[str]] = defaultdict(list)
        self._owner: object = None

    def claim(self, name: str) -> None:
        self.claimed.add(name)
        self._claims[self._owner].append(name)

    def release(self, owner: object) -> list[str]:
        names = self._claims.pop(owner, [])
        self.claimed.difference_update(names)
        return names

    def start_again(self, owner: object) -> None:
        """Give up the runs of a followed log, which are matched anew at each delivery."""
        self._owner, self._changed = owner, self.release(owner)

    def match(
        self,
        drafts: Sequence[Draft],
        *,
        overwrite: bool = False,
        verifying: bool = False,
        own_runs: Mapping[str, str] = {},
    ) -> list[Match]:
        """`own_runs` maps the names of drafts to runs that `--follow` knows to be theirs.

        With `overwrite` or `verifying`, a log that continues no run gets the latest of its path.
        """
        comparer = Comparer(self._sink, self.context)
        held = self.runs.find([*(draft.run.name for draft in drafts), *self._changed])
        pairs = {
            draft: pair for draft in drafts if (pair := self._as_before(comparer, draft, own_runs))
        }
        for pair in pairs.values():
            self.claim(pair.imported.name)
        if rest := [draft for draft in drafts if draft not in pairs]:
            self.runs.list_all()
            # For a sink that cannot list its runs.
            self.runs.find(name for draft in rest for name in _earlier_names(draft))
            pairs |= self._paired(comparer, rest, overwrite)
        matches = [
            Match(with_name(draft, pair.imported.name), pair.imported.held, pair.relation)
            if (pair := pairs.get(draft))
            else self._unpaired(comparer, draft, held.get(draft.run.name), overwrite or verifying)
            for draft in drafts
        ]
        rezoner = Rezoner(comparer)
        for draft, match in zip(drafts, matches, strict=True):
            match.error = None if draft in pairs or overwrite else comparer.errors.get(draft)
            if match.relation.is_same_training:
                try:
                    match.draft = rezoner.in_kept_zone(match.draft, pairs[draft].imported)
                except Exception as error:
                    match.error = error
            if not overwrite:
                _keep_group(match)
        self._name_siblings(drafts, matches)
        self._note_superseded(comparer, drafts, matches)
        for match in matches:
            match.draft = self._as_marked(match, afresh=overwrite and match.may_be_replaced)
        return matches

    def _as_marked(self, match: Match, *, afresh: bool) -> Draft:
        """With what a run keeps from its first import. `afresh` chooses its spelling anew."""
        old = held_mark(match.held)
        is_spelled = old and not (afresh or old.is_empty)
        live = old.live if old and is_spelled else self._live_names.choose(match.draft)
        hashes = [as_superseded(each.name, each.mark) for each in self._superseded_by(match, old)]
        return replace(
            respelled(match.draft, live),
            batch=old.batch if old else self.context.batch,
            supersedes=with_superseded(old if match.relation.is_its_run else None, hashes),
        )

    def _superseded_by(self, match: Match, old: Mark | None) -> list[ImportedRun]:
        names = match.left_over
        self.runs.find(names)
        left_over = filter(None, map(self.runs.named, names))
        # Another log may have taken such a name since.
        runs = [each for each in left_over if old and each.mark.source == old.source]
        runs += filter(None, map(self.runs.named, match.superseded))
        return [each for each in runs if each.name not in self.claimed]

    def made_from(self, path: str) -> list[str]:
        """The runs, among those looked up so far, of a file that gives none now."""
        runs = self.runs.from_log(LogLocation(as_in_mark(path)))
        return [imported.name for imported in runs if imported.name not in self.claimed]

    def _as_before(
        self, comparer: Comparer, draft: Draft, own_runs: Mapping[str, str]
    ) -> RunPair | None:
        """The usual case, which needs no list of all runs: same name, same log, same code."""
        if draft.launch and draft.run.name not in own_runs:
            return self._carried_on(comparer, draft)
        imported = self.runs.named(own_runs.get(draft.run.name, draft.run.name))
        if not imported or imported.name in self.claimed:
            return None
        pair = comparer.pair(draft, imported)
        if draft.run.name in own_runs:
            pair.is_followed = True
            return pair if pair.relation.is_its_run else None
        is_usual = (
            imported.mark.code == draft.code_checksum
            and not draft.merged_files
            and pair.is_in_place
        )
        is_the_only_run = len(draft.siblings) == len(imported.mark.siblings) == 1
        is_settled = is_usual and (is_the_only_run or pair.has_only_grown)
        return pair if is_settled and pair.relation is Relation.CONTINUES else None

    def _carried_on(self, comparer: Comparer, draft: Draft) -> RunPair | None:
        """For a launch under `run`: the run of its name that it resumes, the latest if in doubt."""
        self.runs.list_all()
        names = [each for each in self.runs.names() if without_copy_number(each) == draft.run.name]
        self.runs.find(names := sorted(names, key=copy_number, reverse=True)[:_NAMESAKES])
        free = filter(None, (self.runs.named(name) for name in names if name not in self.claimed))
        pairs = [comparer.pair(draft, imported) for imported in free]
        if own := [pair for pair in pairs if pair.imported.mark.launch == draft.launch_id]:
            pairs = own[:1]
        for pair in pairs:
            pair.is_namesake = True
        resumed = [pair for pair in pairs if pair.relation.is_its_run]
        if len(resumed) > 1:
            resumed.sort(key=lambda pair: pair.fit_of_launch, reverse=True)
        return next(iter(resumed), None)

    def _paired(
        self, comparer: Comparer, drafts: list[Draft], overwrite: bool
    ) -> dict[Draft, RunPair]:
        """Tries the likeliest runs first, and widens the search only for logs left over."""
        pairs: dict[Draft, RunPair] = {}
        reach = 0
        # Each run may be a log's already, as in a first import.
        while self.runs.has_others_than(self.claimed) and (
            drafts := [draft for draft in drafts if draft not in pairs]
        ):
            is_last = reach == FULL_REACH
            young_runs = self.runs.young_runs(self._may_have_moved) if is_last else []
            offers = [
                pair
                for draft in drafts
                for pair in self._offers(comparer, draft, reach, young_runs)
            ]
            offers = [pair for pair in offers if is_last or pair.relation is Relation.CONTINUES]
            # A list may be out of date, and a run that it names may have been moved or deleted.
            self.runs.find(p.imported.name for p in offers if p.imported.name != p.draft.run.name)
            if any(self.runs.named(pair.imported.name) is not pair.imported for pair in offers):
                continue
            if is_last and not offers:
                break
            for pair in sorted(offers, key=lambda pair: pair.priority, reverse=True):
                if pair.imported.name not in self.claimed and pair.log not in pairs:
                    pairs[pair.log] = pair
                    if overwrite or pair.relation is not Relation.BEHIND:
                        self.claim(pair.imported.name)
            reach += not is_last
        return pairs

    def _may_have_moved(self, imported: ImportedRun) -> bool:
        if imported.name in self.claimed:
            return False
        return imported.location.run_path in self.context.run_paths or imported.location.is_gone

    def _offers(
        self, comparer: Comparer, draft: Draft, reach: int, young_runs: list[ImportedRun]
    ) -> Iterator[RunPair]:
        near = self.runs.candidates(draft, comparer.locations(draft), reach, self.claimed)
        for imported in dict.fromkeys(near + young_runs):
            if not self._may_take(draft, imported):
                continue
            # A log may be imported once more on purpose, with other flags and another name.
            if (
                are_namesakes(imported.name, draft.run.name)
                or _differ_by_a_label(imported, draft)
                or imported.mark.flags == draft.flags
                or has_points(comparer.spelled_for(imported, draft), imported.mark)
            ):
                pair = comparer.pair(draft, imported)
                if pair.relation is Relation.BEHIND or (
                    pair.relation.is_same_training
                    and (any(pair.tie_breakers) or not pair.continues)
                ):
                    yield pair

    def _may_take(self, draft: Draft, imported: ImportedRun) -> bool:
        """`--name` asks for that very run, or for runs below it."""
        chosen = self.context.prefix
        is_below = without_copy_number(imported.name) != without_copy_number(chosen)
        if draft.run.name == chosen and is_below and len(imported.mark.siblings) == 1:
            return False
        return imported.name not in self.claimed and is_under(imported.name, chosen)

    def _unpaired(
        self, comparer: Comparer, draft: Draft, held: Held | None, takes_any: bool
    ) -> Match:
        """For a log that continues no run. It gets a free name, unless it is an edit or a copy."""
        name, imported = draft.run.name, self.runs.named(draft.run.name)
        own = comparer.locations(draft)[0]
        if takes_any and name == self.context.prefix and imported and name not in self.claimed:
            taken: RunPair | None = comparer.pair(draft, imported)
        else:
            taken = self._earlier_at_its_path(comparer, draft, takes_any)
        if taken:
            self.claim(taken.imported.name)
            relation = min(taken.relation, Relation.COPY)
            return Match(with_name(draft, taken.imported.name), taken.imported.held, relation)
        if name not in self.claimed:
            if not imported:
                self.claim(name)
                return Match(draft, held)
            if self._stands_for(comparer.pair(draft, imported)):
                return Match(draft, held, Relation.COPY, may_be_replaced=False)
        name = next(filter(self._is_free, self._other_names(draft, own, imported)))
        self.claim(name)
        return Match(with_name(draft, name))

    def _earlier_at_its_path(
        self, comparer: Comparer, draft: Draft, takes_any: bool
    ) -> RunPair | None:
        """The run of this log before it was edited. With `takes_any`, else the path's latest."""
        pairs = [
            comparer.pair(draft, imported)
            for imported in self.runs.candidates(draft, comparer.locations(draft), 0, self.claimed)
            if are_namesakes(imported.name, draft.run.name) and self._may_take(draft, imported)
        ]
        pairs = [pair for pair in pairs if pair.is_at_its_path]
        pairs.sort(key=lambda pair: copy_number(pair.imported.name), reverse=True)
        edited = (pair for pair in pairs if pair.relation is Relation.EDITED)
        return next(edited, pairs[0] if pairs and takes_any else None)

    def _stands_for(self, pair: RunPair) -> bool:
        """Whether the log is just a copy of the one whose run has its name."""
        is_read_too = pair.imported.location.run_path in self.context.run_paths
        if pair.relation is not Relation.COPY or (is_read_too and not pair.is_in_place):
            return False
        return has_points(pair.draft, pair.imported.mark)

    @staticmethod
    def _other_names(draft: Draft, own: LogLocation, imported: ImportedRun | None) -> Iterator[str]:
        name = draft.run.name
        is_beside = imported and imported.location.segments[:-1] == own.segments[:-1]
        if (
            imported
            and is_beside
            and imported.location.segments != own.segments
            and imported.location.remaining_paths()
        ):
            yield after_file(name, own.segments[-1])
        if name in draft.name_choices and imported and imported.location.run_path != own.run_path:
            yield from draft.name_choices[draft.name_choices.index(name) + 1 :][:1]
        yield from (f"{name}~{copy}" for copy in count(2))

    def _is_free(self, name: str) -> bool:
        is_taken = name in self.claimed or name in self.context.names or self.runs.named(name)
        return not (is_taken or self.runs.find([name]))

    @staticmethod
    def _name_siblings(drafts: Sequence[Draft], matches: list[Match]) -> None:
        for _, job in groupby(zip(drafts, matches, strict=True), lambda p: id(p[0].siblings)):
            members = list(job)
            names = list(members[0][0].siblings)
            for _, match in members:
                names[match.draft.position] = match.draft.run.name
            if names != members[0][0].siblings:
                for _, match in members:
                    match.draft = replace(match.draft, siblings=names)

    def _note_superseded(
        self, comparer: Comparer, drafts: Sequence[Draft], matches: list[Match]
    ) -> None:
        """Runs that the same logs once gave, and that no log now claims."""
        told: set[LogLocation] = set()
        for draft, match in zip(drafts, matches, strict=True):
            if match.held and not match.relation.is_its_run:
                continue
            for location in comparer.locations(draft):
                if location not in told:
                    told.add(location)
                    match.superseded += [
                        imported.name
                        for imported in self.runs.from_log(location)
                        if self._may_take(draft, imported) and imported.mark.flags == draft.flags
                        if self._was_given_by(location, comparer.pair(draft, imported))
                    ]

    def _was_given_by(self, location: LogLocation, pair: RunPair) -> bool:
        if pair.imported.mark.launch != pair.draft.launch_id:
            return False
        if pair.imported.location != location:
            return pair.imported.location.run_path not in self.context.run_paths
        # Another training's log may have lain at that path.
        return pair.relation.is_same_training


def _keep_group(match: Match) -> None:
    """A run keeps its group as it does its name, by whatever path its log is reached."""
    run, old = match.draft.run, held_mark(match.held)
    if not old or run.title or run.parent:
        return
    if (group := old.group or group_of(run.name, "")) != run.group:
        match.draft = replace(match.draft, run=replace(run, group=group))


def _differ_by_a_label(imported: ImportedRun, draft: Draft) -> bool:
    """A log that is divided otherwise than before, as by `--run-key`, was given no new name."""
    if draft.own_label:
        return imported.name == without_label(draft.run.name, draft.own_label)
    return len(imported.mark.siblings) > 1 and imported.name.startswith(f"{draft.run.name}/")


def _earlier_names(draft: Draft) -> list[str]:
    """What an earlier import may have called it, before other files or runs turned up."""
    name = draft.run.name
    shorter = (
        draft.name_choices[: draft.name_choices.index(name)] if name in draft.name_choices else ()
    )
    unlabelled = [without_label(name, draft.own_label)] if draft.own_label else []
    return [*shorter[:1], *unlabelled, *draft.merged_files]


def with_name(draft: Draft, name: str) -> Draft:
    if name == draft.run.name:
        return draft
    run = draft.run
    group = run.group if run.title or run.parent else group_of(name, run.group)
    return replace(draft, run=replace(run, name=name, group=group))
