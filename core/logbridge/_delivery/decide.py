"""The one place that chooses what an import does with a run. docs/importing-again.md has the rules.

This file settles whether the log may touch the stored run at all; `update.py` settles how.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from logbridge._delivery.attachment_changes import with_fuller_tables
from logbridge._delivery.command_context import locations_of
from logbridge._delivery.decision import (
    Decision,
    overwriting,
    refusal,
    rewrite,
    whole_run,
)
from logbridge._delivery.gate import Gate
from logbridge._delivery.live_names import notes_on_spelling
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import (
    Mark,
    has_points,
    held_mark,
    mark_for,
    only_grew,
)
from logbridge._delivery.matching import Match
from logbridge._delivery.same_training import Relation
from logbridge._delivery.update import Update
from logbridge._errors import LogbridgeError
from logbridge._model import all_series
from logbridge._report import listed
from logbridge._runs.draft import Draft
from logbridge._sink import Sink


def decide(
    match: Match, sink: Sink, anchor: float | None, *, overwrite: bool, readers: Collection[str]
) -> Decision:
    """`anchor` is the time origin that another destination kept for this log, if any.

    `readers` are the names of the readers that plugins have added.
    """
    decision = _decide(match, sink, anchor, overwrite, readers)
    added = sink.added_metrics(match.held) if match.held and decision.run else ()
    if clash := [name for name in all_series(match.draft.run) if name in added]:
        cause = f"--into gave the run {listed(clash, 5)}, and now its log has that too"
        return Decision("refused", f"{cause}. Use --rename or --exclude")
    if decision.action in ("refused", "failed"):
        return decision
    spelling = notes_on_spelling(match.draft, is_new=decision.action in ("created", "replaced"))
    return replace(decision, notes=[*spelling, *decision.notes, *_notes_on_other_runs(match)])


def _decide(
    match: Match, sink: Sink, anchor: float | None, overwrite: bool, readers: Collection[str]
) -> Decision:
    draft, held = match.draft, match.held
    if held is None:
        return whole_run("created", draft, sink, anchor)
    if held.pending and not overwrite:
        return Decision("failed", held.pending)
    if held.mark is None:
        return Decision(
            "refused", "a run of this name is there that logbridge did not make. Use --name"
        )
    try:
        old = Mark.parse(held.mark)
    except LogbridgeError as error:
        return overwriting("", draft, sink, held, None) if overwrite else refusal(str(error))

    if draft.lacks_something and "tables" in old.attached and held.complete and not overwrite:
        draft = replace(draft, run=with_fuller_tables(draft.run, sink.attachments(held)))
    new = mark_for(draft, old.anchor)
    is_its_run = match.relation.is_its_run
    same_start = old.flags.get("--start-time") == new.flags.get("--start-time")
    # All runs with no metrics have the same points, so there they prove nothing.
    same_points = old.points == new.points and same_start and (is_its_run or not old.is_empty)
    if overwrite and match.may_be_replaced:
        kept_anchor = old.anchor if same_start and (same_points or is_its_run) else None
        held_another = not is_its_run and old.source != new.source
        reason = f"it held another log, {old.source}" if held_another else ""
        return overwriting(reason, draft, sink, held, kept_anchor)

    if not same_points:
        # A changed flag does no harm if the rows that were imported still give the same points.
        if old.flags != new.flags and not (same_start and is_its_run and only_grew(draft, old)):
            return refusal(_other_options(old, new))
        if old.plugin and old.reader not in readers and match.relation.is_same_training:
            cause = f'it was read by "{old.reader}" of the plugin {old.plugin}, which is not loaded'
            return Decision("refused", f"{cause}. Load it as before, or use --replace")
    is_an_imported_copy = same_points and not is_its_run and held.complete
    if match.relation is Relation.BEHIND or is_an_imported_copy:
        note = f"the run from {old.source} stands for this log; --name gives it a run of its own"
        return Decision("unchanged", mark=old, notes=[note])
    if not (same_points or is_its_run):
        return refusal(f"it was imported from {old.source}, which has been edited since")
    gate = Gate(draft, sink, held, old)
    if not held.complete:
        return rewrite("an earlier import was cut off", gate, old.anchor)
    return Update(draft, sink, held, match.relation, old, new, same_points, gate).decide()


def _other_options(old: Mark, new: Mark) -> str:
    flag = min(
        f for f in old.flags.keys() | new.flags.keys() if old.flags.get(f) != new.flags.get(f)
    )
    earlier = f"with {flag} {old.flags[flag]}" if flag in old.flags else f"without {flag}"
    return f"it was imported from {old.source} {earlier}"


def _notes_on_other_runs(match: Match) -> list[str]:
    """Names the runs that the same files once gave, and give no longer."""
    draft, old, notes = match.draft, held_mark(match.held), []
    left_over = match.left_over
    if old and match.relation.is_its_run:
        if left_over:
            notes.append(
                f"the earlier import also made {', '.join(left_over)}, which stays as it is"
            )
        if _was_moved_and_renamed(draft, old):
            notes.append(f"it carries on the run of {old.source}, which is no longer there")
    if others := [name for name in match.superseded if name not in left_over]:
        notes.append(f"it supersedes {listed(others)}, which stays until `remove --superseded`")
    return notes


def _was_moved_and_renamed(draft: Draft, old: Mark) -> bool:
    """Then only its content ties the log to the run, which the user should know."""
    before = LogLocation.parse(old.source)
    has_similar_path = any(location.common_ending(before) for location in locations_of(draft))
    return not (has_similar_path or has_points(draft, old)) and before.is_gone
