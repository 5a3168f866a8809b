"""One `--to`: a sink at work, whose failures go to the report and stop nothing else."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from logbridge._delivery.command_context import CommandContext
from logbridge._delivery.decide import decide
from logbridge._delivery.decision import Decision, after_appending, as_tail
from logbridge._delivery.fit_to_sink import add_proof, fit_to_sink, uncarried_notes
from logbridge._delivery.lock import lock_path, locked
from logbridge._delivery.mark import Mark, held_mark
from logbridge._delivery.matching import Match, RunMatcher, with_name
from logbridge._delivery.spelling import Spelling, respelled
from logbridge._delivery.writers import Writers
from logbridge._errors import UsageError, describe
from logbridge._model import Run
from logbridge._options import Options, options_for
from logbridge._plugins import Registry
from logbridge._report import Action, DestinationReport, Outcome
from logbridge._runs.draft import Draft
from logbridge._secrets import mask_text
from logbridge._sink import Held, Sink, Target, implements
from logbridge._threads import in_threads
from logbridge._vocabulary import is_loss

Anchors = dict[tuple[str, ...], float]
"""Each log's time origin, shared among destinations so that all get the same times."""


@dataclass(frozen=True)
class Written:
    """A run as a destination now holds it."""

    name: str
    mark: Mark
    live_names: Mapping[str, str]

    def spelled(self, tail: Run) -> Run:
        tail = Spelling.parse(self.mark.live).applied_to(tail, self.live_names)
        return replace(tail, name=self.name)


@dataclass
class Destination:
    sink: Sink
    report: DestinationReport
    matcher: RunMatcher
    loss_curves: dict[str, None] = field(default_factory=dict)
    holds_runs: bool = False
    opened: bool = False
    names: dict[str, str] = field(default_factory=dict)
    """For each run that is here now: from its planned name to its name here."""
    _spellings: dict[str, dict[str, Any]] = field(default_factory=dict)
    writers: Writers = field(default_factory=Writers)

    @classmethod
    def parse(
        cls,
        text: str,
        project: str | None,
        registry: Registry,
        options: Options,
        context: CommandContext,
        sources: Sequence[str],
    ) -> Destination:
        name, _, where = text.partition("=")
        sink = copy.copy(registry.sink(name))
        sink.target = Target(
            where=where or None,
            project=project,
            options=options_for(name, options),
            sources=sources,
        )
        report = DestinationReport(sink=name, destination=mask_text(where))
        return cls(sink, report, RunMatcher(sink, context))

    def open(self, *, is_sources_project: bool = False) -> None:
        with self.guard():
            if is_sources_project and (target := self.sink.target).project:
                self.sink.target = replace(target, project=self.sink.project_named(target.project))
            self.sink.open()
            self.opened = True
            self.report.destination = mask_text(self.sink.address) or self.report.destination

    @contextmanager
    def guard(self) -> Iterator[None]:
        """A failure in here is the whole destination's, which is then not tried again."""
        try:
            yield
        except UsageError:
            raise
        except Exception as error:
            self.report.error = self.cause(error)

    def cause(self, error: Exception) -> str:
        return mask_text(describe(error, f'sink "{self.sink.name}"'))

    def outcome(self, action: Action, message: str = "") -> Outcome:
        where = self.report.destination
        return Outcome(sink=self.sink.name, destination=where, action=action, message=message)

    def deliver(
        self,
        drafts: Sequence[Draft],
        anchors: Anchors,
        *,
        overwrite: bool = False,
        dry_run: bool = False,
        own_runs: Mapping[str, str] = {},
        only: Collection[str] | None = None,
    ) -> dict[str, Written]:
        """Bring each run up to date and report its outcome. The caller holds the lock.

        Returns the runs that succeeded, by their drafts' names. `own_runs` is as in `match`.
        With `only`, the runs that have other names here still claim them, but are not written.
        """
        outcomes = {draft: self.outcome("failed") for draft in drafts}
        written: dict[str, Written] = {}
        if not self.report.error:
            with self.guard():
                matches = self.matcher.match(drafts, overwrite=overwrite, own_runs=own_runs)
                pairs = zip(drafts, matches, strict=True)
                chosen = {d: m for d, m in pairs if only is None or m.draft.run.name in only}
                outcomes, written = self._write(chosen, anchors, overwrite, dry_run)
        for draft, outcome in outcomes.items():
            draft.report.outcomes.append(outcome)
        return written

    def locate(self, name: str) -> tuple[str, str | None]:
        run_id, url = self.sink.locate_run(name)
        return run_id or name, mask_text(url) or None

    def as_delivered(self, draft: Draft) -> Draft:
        """Under its name here, and with what this destination takes of it."""
        name = self.names.get(draft.run.name, draft.run.name)
        imported = self.matcher.runs.named(name)
        live = self._spellings.get(name, imported.mark.live if imported else {})
        return self.fit(respelled(with_name(draft, name), live))

    def fit(self, draft: Draft) -> Draft:
        parent = draft.run.parent
        return fit_to_sink(draft, self.sink, self.names.get(parent) if parent else "")

    def note_curves(self, draft: Draft) -> None:
        """Remember the loss curves, so that the command to view the runs can open on them."""
        self.holds_runs = True
        self.loss_curves |= dict.fromkeys(_opening_curves(draft))

    def _write(
        self, matches: Mapping[Draft, Match], anchors: Anchors, overwrite: bool, dry_run: bool
    ) -> tuple[dict[Draft, Outcome], dict[str, Written]]:
        outcomes: dict[Draft, Outcome] = {}
        written: dict[str, Written] = {}
        _note_anchors(matches, anchors)
        readers = self.matcher.context.outside_readers

        def write(draft: Draft) -> None:
            match = matches[draft]
            name, anchor = match.draft.run.name, anchors.get(_log_of(draft))
            try:
                if match.error:
                    raise match.error
                match.draft = self.fit(match.draft)
                if match.draft.migrated and match.draft.stamp:
                    add_proof(match.draft, self.sink)
                if dry_run and not match.held:
                    # Its mark would need their hashes, and so a download of them all.
                    match.draft = replace(match.draft, run=replace(match.draft.run, attachments=()))
                decision = decide(match, self.sink, anchor, overwrite=overwrite, readers=readers)
                outcomes[draft] = self._carry_out(decision, match.held, dry_run)
                if decision.action not in ("refused", "failed"):
                    outcomes[draft].notes += (
                        uncarried_notes(draft, self.sink) + match.draft.step_notes
                    )
                    outcomes[draft].live_names = match.draft.live_names
                    self.names[draft.run.name] = name
                    self._spellings[name] = match.draft.live
                if decision.warning:
                    draft.warnings.append(f'{self.sink.name}, "{name}": {decision.warning}')
                if decision.mark and (decision.run or match.relation.is_its_run):
                    written[draft.run.name] = Written(name, decision.mark, match.draft.live_names)
            except Exception as error:
                outcomes[draft] = self.outcome("failed", self.cause(error))

        for wave in _waves(matches):
            list(in_threads(write, wave, self.sink.threads))
        errors = self.writers.finish().items()
        failures = {name: self.cause(error) for name, error in errors}
        failures |= {} if dry_run else self.sink.flush()
        for draft, match in matches.items():
            if cause := failures.get(match.draft.run.name):
                outcomes[draft] = self.outcome("failed", mask_text(cause))
                written.pop(draft.run.name, None)
                self.names.pop(draft.run.name, None)
            report_name(match, outcomes[draft])
            if outcomes[draft].action not in ("failed", "refused"):
                self.note_curves(match.draft)
                if match.held or not dry_run:
                    outcomes[draft].id, outcomes[draft].url = self.locate(match.draft.run.name)
        return outcomes, written

    def extend(self, tail: Run, old: Mark, new: Mark) -> Mark | None:
        """Append to a run that must still carry the mark `old`. Return its mark, if that worked."""
        with self.guard(), locked(self.sink):
            held = self.sink.find([tail.name]).get(tail.name)
            new = after_appending(new, old, tail, self.sink)
            tail = as_tail(tail, new, self.sink)
            if (
                held
                and held.complete
                and held_mark(held) == old
                and self.sink.can_append(tail, held)
            ):
                self.sink.append(tail, held)
                return None if self.sink.flush() else new
        return None

    def _carry_out(self, decision: Decision, held: Held | None, dry_run: bool) -> Outcome:
        outcome = self.outcome(decision.action, decision.message)
        outcome.notes, outcome.deleted = list(decision.notes), decision.deleted
        run = decision.run
        if run is None:
            return outcome
        if not dry_run:
            self._store(run, held, decision.action)
        if decision.action == "unchanged":
            return outcome
        outcome.notes += self.sink.losses(run)
        if not implements(self.sink, "find"):
            outcome.notes.append("this sink cannot look runs up, so each import writes them again")
        return outcome

    def _store(self, run: Run, held: Held | None, action: Action) -> None:
        if held is None:
            if not self.writers.take(run, self.sink):
                self.sink.write(run)
        elif action in ("appended", "unchanged"):
            self.sink.append(run, held)
        else:
            self.sink.replace(run, held)

    def finish(self) -> None:
        if self.holds_runs and not self.report.error:
            with self.guard():
                self.report.view = mask_text(self.sink.view(list(self.loss_curves)))


def report_name(match: Match, outcome: Outcome) -> None:
    """A report goes by the first destination's name for the run."""
    report, name = match.draft.report, match.draft.run.name
    if not report.outcomes:
        report.name, report.group = name, match.draft.run.group or None
    elif report.name != name:
        outcome.notes.append(f"here the run is called {name}")


@contextmanager
def all_locked(destinations: Sequence[Destination]) -> Iterator[None]:
    """In one order, so that two imports to the same destinations cannot wait for each other."""
    with ExitStack() as stack:
        by_path: dict[str, Destination] = {}
        for destination in (each for each in destinations if not each.report.error):
            with destination.guard():
                by_path[lock_path(destination.sink)] = destination
        for _, destination in sorted(by_path.items()):
            with destination.guard():
                stack.enter_context(locked(destination.sink))
        yield


def _waves(matches: Mapping[Draft, Match]) -> Iterator[list[Draft]]:
    """Groups that may be written at once: new runs of a migration, none the parent of another.

    A large one goes alone: its sink can spread that by itself.
    """
    wave: dict[str, Draft] = {}
    is_open = False
    for draft, match in matches.items():
        may_join = draft.migrated and draft.is_small and not match.held
        if not (is_open and may_join) or not wave.keys().isdisjoint(
            (draft.run.parent, draft.run.name)
        ):
            yield list(wave.values())
            wave = {}
        wave[draft.run.name], is_open = draft, may_join
    yield list(wave.values())


def _log_of(draft: Draft) -> tuple[str, ...]:
    return draft.run.source, *draft.siblings[:1]


def _note_anchors(matches: Mapping[Draft, Match], anchors: Anchors) -> None:
    for draft, match in matches.items():
        mark = held_mark(match.held)
        if mark is None or mark.anchor is None or not match.relation.is_its_run:
            continue
        if mark.flags.get("--start-time") == draft.flags.get("--start-time"):
            anchors[_log_of(draft)] = mark.anchor


def _opening_curves(draft: Draft) -> list[str]:
    parts = tuple(f"{part}/" for part in draft.run.parts)
    names = [n.partition("/")[2] if n.startswith(parts) else n for n in draft.run.metrics]
    return ([name for name in names if is_loss(name)] or names)[:4]
