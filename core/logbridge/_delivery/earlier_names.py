"""A run keeps the name under which it was imported, whatever turns up beside it later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from logbridge._delivery.destination import Destination, held_mark
from logbridge._finding.jobs import Job
from logbridge._run_names import after_file, without_label
from logbridge._shaping.draft import Draft


@dataclass
class EarlierNames:
    destinations: Sequence[Destination]
    _sources: dict[str, str] = field(default_factory=dict)
    """By run name, the source of an earlier import, or empty."""

    def keep_in_jobs(self, jobs: list[Job]) -> list[Job]:
        """Of several logs that want one name, the one that has it goes first."""
        self._look_up([job.inputs[0].name for job in jobs if len(job.inputs) > 1])
        return [self._reordered(job) if len(job.inputs) > 1 else job for job in jobs]

    def keep_in_drafts(self, drafts: Sequence[Draft]) -> None:
        """A log that held one run and now holds several names them apart, all but the first."""
        firsts = {
            without_label(draft.run.name, draft.own_name): draft
            for draft in drafts
            if draft.own_name and [draft.run.name] == draft.siblings[:1]
        }
        self._look_up(list(firsts))
        for name, draft in firsts.items():
            if self._sources[name] == draft.run.source:
                draft.run, draft.report.name = replace(draft.run, name=name), name
                draft.siblings[0] = name
        self._follow_parts(drafts)

    def _follow_parts(self, drafts: Sequence[Draft]) -> None:
        """Files that now make one run may each have been imported as a run of its own."""
        united = [draft for draft in drafts if draft.parts]
        self._look_up([name for draft in united for name in (draft.run.name, *draft.parts)])
        for draft in united:
            held = [
                name
                for name, source in draft.parts.items()
                if self._sources[name] in (source, draft.run.source) and name not in draft.siblings
            ]
            if held and not self._sources[draft.run.name] and draft.run.name in draft.siblings:
                name = draft.siblings[draft.siblings.index(draft.run.name)] = held.pop(0)
                draft.run, draft.report.name = replace(draft.run, name=name), name
            if held:
                note = (
                    f"it supersedes {', '.join(held[:5])}, which stays as it is until you delete it"
                )
                draft.report.notes.append(note)

    def _reordered(self, job: Job) -> Job:
        first, *rest = job.inputs
        for position, other in enumerate(rest):
            here, there = first.places[0], other.places[0]
            beside = here.segments[:-1] == there.segments[:-1]
            if beside and there.origin == self._sources[first.name]:
                rest[position] = replace(first, name=after_file(other.name, here.name))
                return replace(job, inputs=(replace(other, name=first.name), *rest))
        return job

    def _look_up(self, names: list[str]) -> None:
        names = [name for name in names if name not in self._sources]
        self._sources |= dict.fromkeys(names, "")
        for destination in self.destinations if names else ():
            if not destination.report.error:
                with destination.guard():
                    for name, held in destination.sink.find(names).items():
                        if mark := held_mark(held):
                            self._sources[name] = self._sources[name] or mark.source
