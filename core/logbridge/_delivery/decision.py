"""What an import is to do with one run at one destination, and the ways to arrive at each."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from logbridge._building.draft import Draft, shifted
from logbridge._delivery.mark import (
    Mark,
    mark_for,
)
from logbridge._report import Action
from logbridge._run import Run
from logbridge._sink import Held, Sink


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


def refusal(cause: str) -> Decision:
    ways_out = "Use --name for a run of its own, or --replace to overwrite it"
    return Decision("refused", f"{cause}. {ways_out}")


def whole_run(action: Action, draft: Draft, anchor: float | None) -> Decision:
    mark = mark_for(draft, anchor)
    return Decision(action, run=replace(draft.with_unix_times(anchor), mark=mark.text()), mark=mark)


def rewrite(reason: str, draft: Draft, sink: Sink, held: Held, old: Mark) -> Decision:
    """A replacement that the user did not ask for, and that must therefore cost them nothing."""
    if added := sink.added_by_others(held):
        return refusal(f"{reason}, but others have added to the run ({', '.join(added[:5])})")
    return replacement("rewritten", reason, draft, sink, old.anchor)


def can_rewrite(sink: Sink, held: Held) -> bool:
    return type(sink).replace is not Sink.replace and not sink.added_by_others(held)


def replacement(
    action: Action, reason: str, draft: Draft, sink: Sink, anchor: float | None
) -> Decision:
    if type(sink).replace is Sink.replace:
        return Decision(
            "refused", f"{sink.name} cannot replace a run. Delete it there, or use --name"
        )
    return replace(whole_run(action, draft, anchor), message=reason)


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
