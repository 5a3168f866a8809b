"""`migrate`: an import for each project, each run verified as it lands, and a ledger of it all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from logbridge._command import Command
from logbridge._delivery import ledger
from logbridge._delivery.destination import Destination
from logbridge._delivery.importing import batches, deliver_all
from logbridge._delivery.mark import held_mark
from logbridge._delivery.stored_points import can_read
from logbridge._delivery.unchanged import split_unchanged
from logbridge._delivery.verify import is_as_marked, verify_at, verify_run
from logbridge._errors import LogbridgeError
from logbridge._files.jobs import Job
from logbridge._report import Outcome, SourceReport
from logbridge._runs.draft import Draft
from logbridge._threads import in_threads
from logbridge._trainings.workers import Progress


class Migration:
    def __init__(self, command: Command, progress: Progress | None) -> None:
        self._command, self._progress = command, progress
        self._counts = [ledger.Counts() for _ in command.destinations]
        self._sinks = [destination.sink.name for destination in command.destinations]
        self._jobs = command.plan()
        self._done = 0

    def run(self, *, overwrite: bool, dry_run: bool) -> None:
        command = self._command
        command.report.dry_run = dry_run
        for project, jobs in self._projects():
            landed = [counts["runs", ""] for counts in self._counts]
            _refuse_own_source(jobs, command.destinations)
            if not overwrite:
                jobs, unread = split_unchanged(
                    jobs, command.destinations, is_as_marked, memory=command.memory
                )
                self._count_unread(unread, project)
            deliver_all(
                command.logs(jobs, self._report_progress if self._progress else None),
                command.destinations,
                overwrite=overwrite,
                dry_run=dry_run,
                then=self._verify_and_count,
            )
            for position, destination in enumerate(command.destinations):
                counts, before = self._counts[position], landed[position]
                why = "" if counts["runs", ""] > before else "none of its runs arrived"
                counts["projects", why] += bool(project)
                if not dry_run:
                    destination.finish()
        self._close_ledger()

    def verify(self) -> None:
        for _, jobs in self._projects():
            progress = self._report_progress if self._progress else None
            for batch in batches(self._command.logs(jobs, progress)):
                for destination in self._command.destinations:
                    verify_at(destination, batch)

    def was_run_before(self) -> bool:
        """Whether a destination holds a run that a migration of these sources made."""
        for project, jobs in self._by_project().items():
            for destination in self._command.destinations_in(project):
                if not destination.report.error:
                    with destination.guard():
                        found = destination.sink.find([job.inputs[0].name for job in jobs])
                        if any(m and m.structure for m in map(held_mark, found.values())):
                            return True
        return False

    def _by_project(self) -> dict[str | None, list[Job]]:
        by_project: dict[str | None, list[Job]] = defaultdict(list)
        for job in self._jobs:
            migration = job.inputs[0].migration
            by_project[migration.project if migration else None].append(job)
        return by_project

    def _projects(self) -> Iterator[tuple[str | None, list[Job]]]:
        """While each is in hand, the command's destinations are those of that project."""
        command, reports = self._command, []
        for project, jobs in self._by_project().items():
            command.switch_to_project(project, jobs)
            reports += [destination.report for destination in command.destinations]
            yield project, jobs
            self._done += len(jobs)
        distinct = {ascii(report): report for report in reports}
        command.report.destinations = list(distinct.values()) or command.report.destinations

    def _report_progress(self, done: float, total: int) -> None:
        if self._progress:
            self._progress(self._done + done, len(self._jobs))

    def _verify_and_count(self, drafts: Sequence[Draft]) -> None:
        for position, destination in enumerate(self._command.destinations):
            outcomes = {draft: draft.report.outcomes[position] for draft in drafts}
            landed = [d for d, o in outcomes.items() if o.action not in ("refused", "failed")]
            verdicts = self._verdicts(destination, landed)
            for draft, outcome in outcomes.items():
                expected = self._expected(destination, draft)
                if lost := expected["points", why := ledger.unheld_by(destination.sink)]:
                    draft.report.missing[f"points: {why}"] = lost
                if draft in verdicts:
                    draft.report.outcomes.append(verdicts[draft])
                    expected = ledger.after_verifying(expected, verdicts[draft])
                elif outcome.action in ("refused", "failed"):
                    was = "was refused" if outcome.action == "refused" else "failed"
                    expected = ledger.all_left(expected, f"the run {was}")
                self._counts[position].update(expected)

    def _verdicts(self, destination: Destination, drafts: list[Draft]) -> dict[Draft, Outcome]:
        sink = destination.sink
        if self._command.report.dry_run or not drafts:
            return {}
        if not can_read(sink):
            self._command.warn(f"{sink.name} cannot read runs back, so nothing is verified there")
            return {}
        verdicts = {draft: destination.outcome("failed") for draft in drafts}
        with destination.guard():
            held = sink.find([destination.names[draft.run.name] for draft in drafts])
            copies = list(map(destination.as_delivered, drafts))
            verified = in_threads(
                lambda copy: verify_run(destination, copy, held.get(copy.run.name)),
                copies,
                sink.threads,
            )
            for draft, verdict in zip(drafts, verified, strict=True):
                verdicts[draft] = verdict
                # The import's outcome has told these.
                told = {note for outcome in draft.report.outcomes for note in outcome.notes}
                verdicts[draft].notes = [n for n in verdicts[draft].notes if n not in told]
        return verdicts

    @staticmethod
    def _expected(destination: Destination, draft: Draft) -> ledger.Counts:
        if not destination.opened:
            return ledger.Counts({("runs", ""): 1})
        copy, sink = destination.as_delivered(draft), destination.sink
        return ledger.expected_counts(copy, sink.as_stored(copy.run), sink)

    def _count_unread(self, sources: list[SourceReport], project: str | None) -> None:
        """Their runs were verified by their marks, which also hold the counts."""
        self._command.report.sources += sources
        for run in (run for source in sources for run in source.runs):
            run.project = project
            for destination, counts in zip(self._command.destinations, self._counts, strict=True):
                run.outcomes.append(destination.outcome("matches", "by its mark"))
                if imported := destination.matcher.runs.named(destination.names[run.name]):
                    counts.update({(kind, why): n for kind, why, n in imported.mark.counts})

    def _close_ledger(self) -> None:
        report = self._command.report
        unread = sum(bool(source.error) for source in report.sources)
        for sink, counts in zip(self._sinks, self._counts, strict=True):
            counts["runs", "the source cannot be read"] += unread
            report.ledger += ledger.entries(sink, counts, self._command.left_behind)


def _refuse_own_source(jobs: Sequence[Job], destinations: Sequence[Destination]) -> None:
    inputs = [log_input for job in jobs for log_input in job.inputs]
    sources = {g.places[0].url for g in inputs if g.migration and g.migration.keeps_project}
    for destination in (each for each in destinations if not each.report.error):
        with destination.guard():
            if any(map(destination.sink.is_at, sources)):
                raise LogbridgeError(
                    f"{destination.report.destination} is the source too. "
                    f"Name another with --to {destination.sink.name}=WHERE, or use --project"
                )
