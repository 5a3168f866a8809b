"""One `--to`: a sink at work, whose failures go to the report and stop nothing else."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace

from logbridge._delivery.decide import Decision, decide
from logbridge._delivery.lock import locked
from logbridge._delivery.mark import Mark
from logbridge._errors import LogbridgeError, UsageError, describe
from logbridge._options import Options, options_for
from logbridge._plugins import Registry
from logbridge._report import Action, DestinationReport, Outcome
from logbridge._run import Run
from logbridge._secrets import mask_text
from logbridge._shaping.draft import Draft, shifted
from logbridge._sink import Held, Sink, Target
from logbridge._vocabulary import is_loss

Anchors = dict[tuple[str, ...], float]
"""The moment kept for each log, by the names of its runs, in whichever destination had one."""


@dataclass
class Destination:
    sink: Sink
    report: DestinationReport
    loss_curves: dict[str, None] = field(default_factory=dict)
    holds_runs: bool = False
    opened: bool = False

    @classmethod
    def parse(
        cls, text: str, project: str | None, registry: Registry, options: Options
    ) -> Destination:
        name, _, where = text.partition("=")
        sink = copy.copy(registry.sink(name))
        sink.target = Target(
            where=where or None, project=project, options=options_for(name, options)
        )
        return cls(sink, DestinationReport(sink=name, destination=mask_text(where)))

    def open(self) -> None:
        with self.guard():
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

    def lock(self) -> AbstractContextManager[None]:
        return locked(f"{self.sink.name} {self.sink.address or self.sink.target.where}")

    def deliver(
        self,
        drafts: Sequence[Draft],
        anchors: Anchors,
        *,
        overwrite: bool = False,
        dry_run: bool = False,
        ours: Collection[str] = (),
    ) -> dict[str, Mark]:
        """Bring each run up to date and report its outcome. Return the marks now held."""
        outcomes: dict[str, Outcome] = {}
        marks: dict[str, Mark] = {}
        flushed = False
        if not self.report.error:
            with self.guard(), nullcontext() if dry_run else self.lock():
                held = self.sink.find([draft.run.name for draft in drafts])
                _note_anchors(drafts, held, anchors)
                for draft in drafts:
                    name, anchor = draft.run.name, anchors.get(_log_of(draft))
                    try:
                        decision = decide(
                            draft,
                            self.sink,
                            held.get(name),
                            anchor,
                            overwrite=overwrite,
                            ours=name in ours,
                        )
                        outcomes[name] = self._carry_out(decision, held.get(name), dry_run)
                        if decision.warning:
                            draft.warnings.append(f'{self.sink.name}, "{name}": {decision.warning}')
                        marks |= {name: decision.mark} if decision.mark else {}
                    except Exception as error:
                        outcomes[name] = self.outcome("failed", self.cause(error))
                for name, cause in ({} if dry_run else self.sink.flush()).items():
                    outcomes[name] = self.outcome("failed", mask_text(cause))
                    marks.pop(name, None)
                flushed = True
        for draft in drafts:
            outcome = outcomes[draft.run.name] if flushed else self.outcome("failed")
            draft.report.outcomes.append(outcome)
            if outcome.action not in ("failed", "refused"):
                self.holds_runs = True
                self.loss_curves |= dict.fromkeys(_opening_curves(draft))
        return marks if flushed else {}

    def extend(self, tail: Run, old: Mark, new: Mark) -> bool:
        """Append to a run that must still carry the mark `old`. False if that cannot be done."""
        with self.guard(), self.lock():
            held = self.sink.find([tail.name]).get(tail.name)
            tail = replace(shifted(tail, new.anchor), mark=new.text())
            if (
                held
                and held.complete
                and held_mark(held) == old
                and self.sink.can_append(tail, held)
            ):
                self.sink.append(tail, held)
                return not self.sink.flush()
        return False

    def _carry_out(self, decision: Decision, held: Held | None, dry_run: bool) -> Outcome:
        outcome = self.outcome(decision.action, decision.message)
        outcome.notes = list(decision.notes)
        run = decision.run
        if run is None:
            return outcome
        outcome.notes += self.sink.losses(run)
        if type(self.sink).find is Sink.find:
            outcome.notes.append("this sink cannot look runs up, so each import writes them again")
        if dry_run:
            return outcome
        if held is None:
            self.sink.write(run)
        elif decision.action == "appended":
            self.sink.append(run, held)
        else:
            self.sink.replace(run, held)
        return outcome

    def finish(self) -> None:
        if self.holds_runs and not self.report.error:
            with self.guard():
                self.report.view = mask_text(self.sink.view(list(self.loss_curves)))


def held_mark(held: Held | None) -> Mark | None:
    try:
        return Mark.parse(held.mark) if held and held.mark else None
    except LogbridgeError:
        return None


def _log_of(draft: Draft) -> tuple[str, ...]:
    return draft.run.source, *draft.siblings[:1]


def _note_anchors(drafts: Sequence[Draft], held: Mapping[str, Held], anchors: Anchors) -> None:
    for draft in drafts:
        mark = held_mark(held.get(draft.run.name))
        if mark is None or mark.anchor is None or mark.source != draft.run.source:
            continue
        if mark.flags.get("--start-time") == draft.flags.get("--start-time"):
            anchors[_log_of(draft)] = mark.anchor


def _opening_curves(draft: Draft) -> list[str]:
    names = list(draft.run.metrics)
    return ([name for name in names if is_loss(name)] or names)[:4]
