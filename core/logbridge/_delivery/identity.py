"""The one place that tells which run of a destination a log's training is, and so its name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, groupby

from logbridge._delivery.held_runs import FULL_REACH, HeldRuns, Known, last_segment
from logbridge._delivery.mark import cited, has_points, held_mark
from logbridge._delivery.origins import Origin
from logbridge._delivery.sameness import Bond, Judge, Pair
from logbridge._delivery.surroundings import Surroundings
from logbridge._run_names import after_file, group_of, is_under, without_label
from logbridge._shaping.draft import Draft
from logbridge._sink import Held, Sink


@dataclass(eq=False)
class Match:
    draft: Draft
    """Under the name that this destination knows it by."""
    held: Held | None = None
    bond: Bond = Bond.NONE
    """With `held`, which may be no more than a namesake."""
    superseded: list[str] = field(default_factory=list)
    error: Exception | None = None
    """Why a run that may be its own could not be read."""


class Identity:
    def __init__(self, sink: Sink, around: Surroundings) -> None:
        self.runs = HeldRuns(sink)
        self.around = around
        self.claimed: set[str] = set()
        """The runs that logs of this command have shown to be theirs."""
        self.contested: set[str] = set()
        """Those whose names a log wanted, and could not show to be its own."""
        self._sink = sink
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
        """For a followed log, whose runs are matched anew at each delivery."""
        self._owner, self._changed = owner, self.release(owner)

    def match(
        self, drafts: Sequence[Draft], *, overwrite: bool = False, ours: Mapping[str, str] = {}
    ) -> list[Match]:
        """`ours` names the runs, by their drafts' names, of logs that are known to be the same."""
        judge = Judge(self._sink, self.around)
        held = self.runs.find([*(draft.run.name for draft in drafts), *self._changed])
        pairs = {draft: pair for draft in drafts if (pair := self._as_before(judge, draft, ours))}
        for pair in pairs.values():
            self.claim(pair.known.name)
        if rest := [draft for draft in drafts if draft not in pairs]:
            self.runs.list_all()
            # For a sink that cannot list its runs.
            self.runs.find(name for draft in rest for name in _earlier_names(draft))
            pairs |= self._paired(judge, rest, overwrite)
        matches = [
            Match(called(draft, pair.known.name), pair.known.held, pair.bond)
            if (pair := pairs.get(draft))
            else self._unpaired(judge, draft, held.get(draft.run.name), overwrite)
            for draft in drafts
        ]
        for draft, match in zip(drafts, matches, strict=True):
            match.error = None if draft in pairs else judge.errors.get(draft)
            if not overwrite:
                _keep_group(match)
        self._name_siblings(drafts, matches)
        self._note_superseded(judge, drafts, matches)
        return matches

    def made_from(self, path: str) -> list[str]:
        """Of the runs that have come to notice, those of a file that gives none now."""
        runs = self.runs.from_log(Origin(cited(path)))
        return [known.name for known in runs if known.name not in self.claimed]

    def _as_before(self, judge: Judge, draft: Draft, ours: Mapping[str, str]) -> Pair | None:
        """The usual case, which needs no list of all runs: same name, same log, same code."""
        known = self.runs.named(ours.get(draft.run.name, draft.run.name))
        if not known or known.name in self.claimed:
            return None
        pair = judge.pair(draft, known)
        if draft.run.name in ours:
            pair.bond = Bond.KIN
            return pair
        is_usual = known.mark.code == draft.code and not draft.parts and pair.is_at_home
        has_no_rival = len(draft.siblings) == len(known.mark.siblings) == 1
        is_settled = is_usual and (has_no_rival or pair.has_only_grown)
        return pair if is_settled and pair.bond is Bond.SAME else None

    def _paired(self, judge: Judge, drafts: list[Draft], overwrite: bool) -> dict[Draft, Pair]:
        """The likeliest runs are given out first, which spares comparing all with all."""
        pairs: dict[Draft, Pair] = {}
        reach = 0
        while drafts := [draft for draft in drafts if draft not in pairs]:
            is_last = reach == FULL_REACH
            strays = self.runs.strays(self._may_have_moved) if is_last else []
            offers = [
                pair for draft in drafts for pair in self._offers(judge, draft, reach, strays)
            ]
            offers = [pair for pair in offers if is_last or pair.bond is Bond.SAME]
            # A list may be out of date, and a run that it names may have been moved or deleted.
            self.runs.find(p.known.name for p in offers if p.known.name != p.draft.run.name)
            if any(self.runs.named(pair.known.name) is not pair.known for pair in offers):
                continue
            if is_last and not offers:
                break
            for pair in sorted(offers, key=lambda pair: pair.rank, reverse=True):
                if pair.known.name not in self.claimed and pair.draft not in pairs:
                    pairs[pair.draft] = pair
                    if overwrite or pair.bond is not Bond.LESSER:
                        self.claim(pair.known.name)
            reach += not is_last
        return pairs

    def _may_have_moved(self, known: Known) -> bool:
        if known.name in self.claimed:
            return False
        return known.origin.home in self.around.homes or known.origin.remains() == []

    def _offers(
        self, judge: Judge, draft: Draft, reach: int, strays: list[Known]
    ) -> Iterator[Pair]:
        near = self.runs.candidates(draft, judge.origins(draft), reach, self.claimed)
        for known in dict.fromkeys(near + strays):
            if not self._may_take(draft, known):
                continue
            # A log may be imported once more on purpose, with other flags and another name.
            is_namesake = last_segment(known.name) == last_segment(draft.run.name)
            if is_namesake or known.mark.flags == draft.flags or has_points(draft, known.mark):
                pair = judge.pair(draft, known)
                if pair.bond is Bond.LESSER or (pair.bond > Bond.COPY and any(pair.likeness)):
                    yield pair

    def _may_take(self, draft: Draft, known: Known) -> bool:
        """`--name` asks for that very run, or for runs below it."""
        chosen = self.around.prefix
        if draft.run.name == chosen != known.name and len(known.mark.siblings) == 1:
            return False
        return known.name not in self.claimed and is_under(known.name, chosen)

    def _unpaired(self, judge: Judge, draft: Draft, held: Held | None, overwrite: bool) -> Match:
        name, known = draft.run.name, self.runs.named(draft.run.name)
        own = judge.origins(draft)[0]
        if name not in self.claimed:
            if not known:
                self.claim(name)
                return Match(draft, held)
            pair = judge.pair(draft, known)
            if overwrite or not self._leaves_the_name(pair, own):
                (self.claim if overwrite else self.contested.add)(name)
                return Match(draft, held, min(pair.bond, Bond.COPY))
        name = next(filter(self._is_free, self._other_names(draft, own, known)))
        self.claim(name)
        return Match(called(draft, name))

    def _leaves_the_name(self, pair: Pair, own: Origin) -> bool:
        """Whether the log gets a run of its own, when another log's run has its name.

        A log that was named by itself is refused instead: it may be meant as that run.
        """
        draft, theirs = pair.draft, pair.known.origin
        has_checkpoints = theirs.in_checkpoint or own.in_checkpoint
        is_reused_folder = has_checkpoints or theirs.remains() == []
        if pair.is_at_home and not (is_reused_folder and pair.bond is Bond.NONE):
            return False
        if theirs.home in self.around.homes and not pair.is_at_home:
            return True
        if pair.bond is Bond.COPY:
            return not (has_points(draft, pair.known.mark) or draft.run.name == self.around.prefix)
        return draft.is_one_of_many and draft.run.name != self.around.prefix

    @staticmethod
    def _other_names(draft: Draft, own: Origin, known: Known | None) -> Iterator[str]:
        name = draft.run.name
        is_beside = known and known.origin.segments[:-1] == own.segments[:-1]
        if known and is_beside and known.origin.segments != own.segments and known.origin.remains():
            yield after_file(name, own.segments[-1])
        if name in draft.spellings and known and known.origin.home != own.home:
            yield from draft.spellings[draft.spellings.index(name) + 1 :][:1]
        yield from (f"{name}~{copy}" for copy in count(2))

    def _is_free(self, name: str) -> bool:
        is_taken = name in self.claimed or name in self.around.names or self.runs.named(name)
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

    def _note_superseded(self, judge: Judge, drafts: Sequence[Draft], matches: list[Match]) -> None:
        """Runs that the same logs once gave, and that no log now claims."""
        told: set[Origin] = set()
        for draft, match in zip(drafts, matches, strict=True):
            if match.held and match.bond < Bond.KIN:
                continue
            for origin in (origin for origin in judge.origins(draft) if origin not in told):
                told.add(origin)
                match.superseded += [
                    known.name
                    for known in self.runs.from_log(origin)
                    if self._may_take(draft, known) and known.mark.flags == draft.flags
                    if self._was_given_by(origin, judge.pair(draft, known))
                ]

    def _was_given_by(self, origin: Origin, pair: Pair) -> bool:
        if pair.known.origin != origin:
            return pair.known.origin.home not in self.around.homes
        # Another training's log may have lain at that path.
        return pair.bond > Bond.COPY


def _keep_group(match: Match) -> None:
    """A run keeps its group as it does its name, by whatever path its log is reached."""
    run, old = match.draft.run, held_mark(match.held)
    if not old or run.title or run.parent:
        return
    if (group := old.group or group_of(run.name, "")) != run.group:
        match.draft = replace(match.draft, run=replace(run, group=group))


def _earlier_names(draft: Draft) -> list[str]:
    """What it may have been called before namesakes, labels or further files turned up."""
    name = draft.run.name
    shorter = draft.spellings[: draft.spellings.index(name)] if name in draft.spellings else ()
    unlabelled = [without_label(name, draft.own_name)] if draft.own_name else []
    return [*shorter[:1], *unlabelled, *draft.parts]


def called(draft: Draft, name: str) -> Draft:
    if name == draft.run.name:
        return draft
    run = draft.run
    group = run.group if run.title or run.parent else group_of(name, run.group)
    return replace(draft, run=replace(run, name=name, group=group))
