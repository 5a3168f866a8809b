"""What an import is to do with one run at one destination, and the ways to arrive at each."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from logbridge._delivery.attachment_changes import digests
from logbridge._delivery.gate import Gate, deleted_by_replacing
from logbridge._delivery.mark import (
    Mark,
    mark_for,
)
from logbridge._delivery.stored_points import can_read, written_digest
from logbridge._model import Run
from logbridge._report import Action, listed
from logbridge._runs.draft import Draft, shifted
from logbridge._sink import Held, Sink, implements


@dataclass(frozen=True)
class Decision:
    action: Action
    message: str = ""
    run: Run | None = None
    """What to write: the whole run, or the tail to append."""
    mark: Mark | None = None
    """What the destination holds afterwards."""
    notes: list[str] = field(default_factory=list)
    warning: str = ""
    deleted: int | None = 0
    """How many stored points it deletes. None if the sink cannot tell."""


def refusal(cause: str) -> Decision:
    ways_out = "Use --name for a run of its own, or --replace to overwrite it"
    return Decision("refused", f"{cause}. {ways_out}")


def whole_run(action: Action, draft: Draft, sink: Sink, anchor: float | None) -> Decision:
    run, mark = draft.with_unix_times(anchor), mark_for(draft, anchor)
    mark = replace(mark, written=f"{written_digest(sink.as_stored(run)):016x}")
    return Decision(action, run=replace(run, mark=mark.text()), mark=mark)


def rewrite(reason: str, gate: Gate, anchor: float | None) -> Decision:
    """A replacement that the user did not ask for, and that must therefore cost them nothing."""
    draft, sink = gate.draft, gate.sink
    if not implements(sink, "replace"):
        return _cannot_replace(sink)
    if added := list(sink.added_by_others(gate.held)):
        return refusal(f"{reason}, but others have added to the run ({listed(added, 5)})")
    if not can_read(sink):
        return replace(whole_run("rewritten", draft, sink, anchor), message=reason, deleted=None)
    if obstacle := gate.obstacle():
        return refusal(f"{reason}, but {obstacle}")
    run = gate.whole_run(anchor)
    mark = replace(gate.marked(mark_for(draft, anchor)), attached=digests(run.attachments))
    run = replace(run, mark=mark.text())
    return Decision("rewritten", reason, run, mark, gate.notes(), deleted=gate.deleted)


def overwriting(
    reason: str, draft: Draft, sink: Sink, held: Held, anchor: float | None
) -> Decision:
    """For `--replace`."""
    if not implements(sink, "replace"):
        return _cannot_replace(sink)
    deleted = deleted_by_replacing(draft.run, sink, held)
    return replace(whole_run("replaced", draft, sink, anchor), message=reason, deleted=deleted)


def _cannot_replace(sink: Sink) -> Decision:
    return Decision("refused", f"{sink.name} cannot replace a run. Delete it there, or use --name")


def after_appending(mark: Mark, old: Mark, tail: Run, sink: Sink) -> Mark:
    """With the tail's points added to the record of what is stored."""
    if not old.written:
        return mark
    written = int(old.written, 16) + written_digest(sink.as_stored(tail))
    return replace(mark, written=f"{written % 2**64:016x}", keeps=old.keeps)


def as_tail(points: Run, mark: Mark, sink: Sink, *, with_settings: bool = False) -> Run:
    """New points in the form that `Sink.append` takes: with Unix times, and the new mark."""
    config = points.config if with_settings or "config" not in sink.adds_later else {}
    return replace(
        shifted(points, mark.anchor),
        config=config,
        attachments=(),
        group=mark.group or points.group,
        anchor=mark.anchor,
        mark=mark.text(),
    )
