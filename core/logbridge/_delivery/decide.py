"""The one place that chooses among create, skip, append, rewrite and refuse."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from logbridge._attachment import label_of
from logbridge._building.draft import Draft, shifted
from logbridge._delivery.attachment_changes import additions, gone_from_source, has_key_clash
from logbridge._delivery.command_context import locations_of
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import (
    Mark,
    changed_settings,
    has_lost_a_file,
    has_points,
    held_mark,
    mark_for,
    only_adds_settings,
    structure_changed,
    tail_completes,
)
from logbridge._delivery.matching import Match
from logbridge._delivery.same_training import Relation
from logbridge._delivery.stored_points import (
    after_pruning,
    beyond_stored,
    can_read,
    first_lost,
    loses_points,
)
from logbridge._errors import LogbridgeError
from logbridge._report import Action, listed
from logbridge._run import Run, all_series
from logbridge._sink import Held, Sink

_WAYS_OUT = "Use --name for a run of its own, or --replace to overwrite it"
_READ_ANEW = "the log is the same, but a newer logbridge or plugin reads it differently"
_GREW_AND_READ_ANEW = "the log has changed, and so has the logbridge or plugin that reads it"
_MORE_SETTINGS = "it has settings that the earlier import did not find"
_KEEPS_PRUNED = "the run keeps the results of checkpoints that are gone"
_NEW_ATTACHMENTS = "it has new media or files"
_OTHER_ATTACHMENTS = "its media or files have changed"
_PLACED_OTHERWISE = "its name, parent, group or job type has changed"
_WAS_EMPTY = "it was imported before it had metrics, and has gained settings or times since"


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


def decide(
    match: Match, sink: Sink, anchor: float | None, *, overwrite: bool, readers: Collection[str]
) -> Decision:
    """`anchor` is the moment kept with a related run. `readers` are those that plugins gave."""
    decision = _decide(match, sink, anchor, overwrite, readers)
    added = sink.added_metrics(match.held) if match.held and decision.run else ()
    if clash := [name for name in all_series(match.draft.run) if name in added]:
        cause = f"--into gave the run {listed(clash, 5)}, and now its log has that too"
        return Decision("refused", f"{cause}. Use --rename or --exclude")
    if decision.action in ("refused", "failed"):
        return decision
    if decision.action == "rewritten" and (lost := _lost_in_a_rewrite(match, sink)):
        return Decision("refused", f"{decision.message}, and a rewrite would lose {lost}")
    return replace(decision, notes=decision.notes + _leftovers(match))


def _lost_in_a_rewrite(match: Match, sink: Sink) -> str:
    """The copy may be the last that is left of what was carried. Gives the way out too."""
    draft, held, old = match.draft, match.held, held_mark(match.held)
    if not (held and old and old.attached):
        return ""
    if kinds := [kind for kind in old.attached if kind not in draft.carried]:
        return f"what was carried before. Add --carry {','.join(kinds)}, or use --replace"
    try:
        lacking = [
            a for a in gone_from_source(draft.run, sink.attachments(held)) if a.kind != "log"
        ]
    except LogbridgeError:
        if held.complete:
            raise
        return ""
    # A resume takes media with it, as it does points.
    lost = [label_of(each) for each in lacking if each.step is None or not draft.report.dropped]
    return f"{listed(lost, 3)}, which the source no longer gives. Use --replace" * bool(lost)


def _decide(
    match: Match, sink: Sink, anchor: float | None, overwrite: bool, readers: Collection[str]
) -> Decision:
    draft, held = match.draft, match.held
    if held is None:
        return _whole("created", draft, anchor)
    if held.pending and not overwrite:
        return Decision("failed", held.pending)
    if held.mark is None:
        return Decision(
            "refused", "a run of this name is there that logbridge did not make. Use --name"
        )
    try:
        old = Mark.parse(held.mark)
    except LogbridgeError as error:
        if overwrite:
            return _replacement("replaced", "", draft, sink, None)
        return Decision("refused", f"{error}. {_WAYS_OUT}")

    new = mark_for(draft, old.anchor)
    same_start = old.flags.get("--start-time") == new.flags.get("--start-time")
    is_its_run = match.relation >= Relation.DIVERGED
    # All runs with no metrics have the same points.
    same = old.points == new.points and same_start and (is_its_run or not old.is_empty)
    if overwrite:
        kept = old.anchor if same_start and (same or is_its_run) else None
        whose = f"it held another log, {old.source}" * (not is_its_run and old.source != new.source)
        return _replacement("replaced", whose, draft, sink, kept)
    if not same and old.flags != new.flags:
        # A rule is for many logs, and may make no difference to the rows of this one.
        is_unaffected = (
            same_start
            and is_its_run
            and tail_completes(draft.points_from_row(old.rows), draft, old)
        )
        if not is_unaffected:
            return Decision("refused", f"{_other_options(old, new)}. {_WAYS_OUT}")
    if not same and old.plugin and old.reader not in readers and match.relation > Relation.COPY:
        cause = f'it was read by "{old.reader}" of the plugin {old.plugin}, which is not loaded'
        return Decision("refused", f"{cause}. Load it as before, or use --replace")
    if match.relation is Relation.BEHIND or (same and not is_its_run and held.complete):
        note = f"the run from {old.source} stands for this log; --name gives it a run of its own"
        return Decision("unchanged", mark=old, notes=[note])
    if not (same or is_its_run):
        what = "when it held other rows" if old.source == new.source else "another log"
        return Decision("refused", f"it was imported from {old.source}, {what}. {_WAYS_OUT}")
    if not held.complete:
        return _rewrite("an earlier import was cut off", draft, sink, held, old)
    return _update(match, sink, held, old, new, same)


def _update(match: Match, sink: Sink, held: Held, old: Mark, new: Mark, same: bool) -> Decision:
    """For a whole run of the same training."""
    draft = match.draft
    if old.is_empty and _needs_new_start(old, new) and _can_rewrite(sink, held):
        return _replacement("rewritten", _WAS_EMPTY, draft, sink, None)
    if structure_changed(old, new):
        return _rewrite(_PLACED_OTHERWISE, draft, sink, held, old)
    if draft.migrated and old.settings != new.settings and not _gains_settings(sink, old, new):
        return _rewrite("its settings have changed", draft, sink, held, old)
    decision = _update_points(match, sink, held, old, new, same)
    is_changed = any(old.attached.get(kind) != new.attached.get(kind) for kind in draft.carried)
    is_changed |= decision.action == "appended" and has_key_clash(draft.run)
    if decision.action not in ("unchanged", "appended") or not is_changed:
        return decision
    if decision.action == "unchanged" and not same:
        return decision
    return _with_attachments(decision, draft, sink, held, old, new)


def _with_attachments(
    decision: Decision, draft: Draft, sink: Sink, held: Held, old: Mark, new: Mark
) -> Decision:
    """`decision` is what the points alone ask for."""
    stored = sink.attachments(held)
    added = additions(draft.run, stored)
    if kept := [
        label_of(each) for each in gone_from_source(draft.run, stored) if each.kind in draft.carried
    ]:
        note = f"the run keeps {listed(kept, 3)}, which the source no longer gives"
        decision = replace(decision, notes=[*decision.notes, note])
    if added == [] and kept:
        return decision
    added = added if "attachments" in sink.adds_later else None
    tail = draft.points_from_row(draft.row_count)
    is_up_to_date = decision.run is None and tail is not None
    grown = _append(tail, sink, held, old, new) if tail and is_up_to_date else decision
    if added is not None and grown and grown.run:
        run = replace(grown.run, attachments=added)
        if sink.can_append(run, held):
            message = grown.message or _NEW_ATTACHMENTS * bool(added)
            return replace(grown, run=run, message=message, notes=decision.notes)
    return _rewrite(_OTHER_ATTACHMENTS, draft, sink, held, old)


def _update_points(
    match: Match, sink: Sink, held: Held, old: Mark, new: Mark, same: bool
) -> Decision:
    draft = match.draft
    same_bytes = old.files == new.files and old.was_text
    if not same and (_is_piped_again(draft, old, new) if same_bytes else _is_torn(match, old, new)):
        return Decision("unchanged", mark=old)
    read_anew = not same and (
        same_bytes or (old.code != new.code and not old.was_text and old.rows == new.rows)
    )
    notes = _settings_notes(draft, old, new)
    tail = _growth(draft, sink, held, old, draft.row_count if same else old.rows)
    if tail is None and _may_be_pruned(draft, old) and can_read(sink):
        later = after_pruning(draft, sink, sink.read(held))
        decision = later and _append(later, sink, held, old, new)
        if decision:
            return replace(decision, notes=[*notes, _KEEPS_PRUNED])
    if tail is None:
        is_partial = (
            has_lost_a_file(draft, old) and can_read(sink) and match.relation is Relation.CONTINUES
        )
        if is_partial and (name := first_lost(draft, sink, sink.read(held))):
            gone = f"it was made of several files, and points of {name} are in none of these"
            return Decision("refused", f"{gone}. {_WAYS_OUT}")
        if old.code == new.code and not read_anew:
            return _rewrite(_what_changed(old, new), draft, sink, held, old)
        if draft.has_doubts and (name := loses_points(draft, sink, held)):
            note = (
                f"logbridge now reads this log with a doubt, and with fewer points of {name}, "
                "so the run is left as it is; --replace takes the new reading"
            )
            return Decision("unchanged", mark=old, notes=notes, warning=note)
        return _rewrite(_READ_ANEW if read_anew else _GREW_AND_READ_ANEW, draft, sink, held, old)
    gains_settings = _gains_settings(sink, old, new)
    gains_group = "group" in sink.adds_later and old.group != new.group
    if _has_better_settings(old, new) and not gains_settings and _can_rewrite(sink, held):
        return _replacement("rewritten", _MORE_SETTINGS, draft, sink, old.anchor)
    # With an old stamp, a server's run would be downloaded each time.
    needs_stamp = draft.migrated and "://" in new.source and new.stamp not in ("", old.stamp)
    if same and old.state == new.state and not (gains_settings or gains_group or needs_stamp):
        return Decision("unchanged", mark=old, notes=notes)
    if decision := _append(tail, sink, held, old, new):
        reason = _READ_ANEW if read_anew else _MORE_SETTINGS * gains_settings
        return replace(decision, message=reason, notes=[] if gains_settings else notes)
    return _rewrite(f"{sink.name} cannot append these rows", draft, sink, held, old)


def _append(tail: Run, sink: Sink, held: Held, old: Mark, new: Mark) -> Decision | None:
    gains_settings = _gains_settings(sink, old, new)
    new = new if gains_settings else replace(new, settings=old.settings)
    new = replace(
        new,
        attached=old.attached | new.attached,
        structure=old.structure,
        parent=old.parent,
    )
    tail = as_tail(tail, new, sink, with_settings=gains_settings)
    return Decision("appended", run=tail, mark=new) if sink.can_append(tail, held) else None


def as_tail(points: Run, mark: Mark, sink: Sink, *, with_settings: bool = False) -> Run:
    config = points.config if with_settings or "config" not in sink.adds_later else {}
    return replace(
        shifted(points, mark.anchor),
        config=config,
        attachments=(),
        group=mark.group or points.group,
        anchor=mark.anchor,
        mark=mark.text(),
    )


def _gains_settings(sink: Sink, old: Mark, new: Mark) -> bool:
    return "config" in sink.adds_later and only_adds_settings(old, new)


def _growth(draft: Draft, sink: Sink, held: Held, old: Mark, rows: int) -> Run | None:
    """The points that the run lacks, if the log still gives those that it has."""
    if tail_completes(tail := draft.points_from_row(rows), draft, old):
        return tail
    # The last row may have been cut between two of its values.
    if (
        tail is None
        or not old.was_text
        or not can_read(sink)
        or draft.points_from_row(rows - 1) is None
    ):
        return None
    tail = beyond_stored(draft, sink.read(held), rows - 1)
    return tail if tail_completes(tail, draft, old) else None


def _is_piped_again(draft: Draft, old: Mark, new: Mark) -> bool:
    """The lines took their times from their first arrival."""
    is_piped = all(place.fs is None and place.label for place, _, _ in draft.fingerprints[0].files)
    is_no_ending = old.state == new.state or draft.run.status == "running"
    return is_piped and old.code == new.code and is_no_ending


def _is_torn(match: Match, old: Mark, new: Mark) -> bool:
    """A last row that looked whole has grown since, and is held back until it ends."""
    has_grown = len(old.files) == len(new.files) == 1 and new.files[0][0] > old.files[0][0] > 0
    is_same_log = match.relation is Relation.CONTINUES and (old.source, old.code) == (
        new.source,
        new.code,
    )
    return has_grown and is_same_log and new.rows == old.rows - 1


def _may_be_pruned(draft: Draft, old: Mark) -> bool:
    """Each checkpoint may hold results of its own, which are deleted with it."""
    was_several = len(old.files) > 1 or LogLocation.parse(old.source).is_result_of_checkpoint
    return was_several and any(location.in_checkpoint for location in locations_of(draft))


def _what_changed(old: Mark, new: Mark) -> str:
    before, now = LogLocation.parse(old.source), LogLocation.parse(new.source)
    if old.reader != new.reader and before.segments[-1] != now.segments[-1]:
        return f"its training now has another log in place of {old.source}"
    if before.in_checkpoint and now.in_checkpoint:
        return "the training went back to an earlier checkpoint, or a resume changed its history"
    return "a resume or a late row changed what was written"


def _has_better_settings(old: Mark, new: Mark) -> bool:
    """One that a person changed is not worth a rewrite."""
    read_anew = old.code != new.code and old.files == new.files and old.was_text
    is_other = old.settings != new.settings and len(new.settings) >= len(old.settings)
    return only_adds_settings(old, new) or (read_anew and is_other)


def _needs_new_start(old: Mark, new: Mark) -> bool:
    """An append would keep the settings of the first import, and a start that was a guess."""
    return only_adds_settings(old, new) or (old.anchor is not None and not new.is_empty)


def _can_rewrite(sink: Sink, held: Held) -> bool:
    return type(sink).replace is not Sink.replace and not sink.added_by_others(held)


def _whole(action: Action, draft: Draft, anchor: float | None) -> Decision:
    mark = mark_for(draft, anchor)
    return Decision(action, run=replace(draft.with_unix_times(anchor), mark=mark.text()), mark=mark)


def _rewrite(reason: str, draft: Draft, sink: Sink, held: Held, old: Mark) -> Decision:
    if added := sink.added_by_others(held):
        return Decision(
            "refused",
            f"{reason}, but others have added to the run ({', '.join(added[:5])}). {_WAYS_OUT}",
        )
    return _replacement("rewritten", reason, draft, sink, old.anchor)


def _replacement(
    action: Action, reason: str, draft: Draft, sink: Sink, anchor: float | None
) -> Decision:
    if type(sink).replace is Sink.replace:
        return Decision(
            "refused", f"{sink.name} cannot replace a run. Delete it there, or use --name"
        )
    return replace(_whole(action, draft, anchor), message=reason)


def _other_options(old: Mark, new: Mark) -> str:
    flag = min(
        f for f in old.flags.keys() | new.flags.keys() if old.flags.get(f) != new.flags.get(f)
    )
    earlier = f"with {flag} {old.flags[flag]}" if flag in old.flags else f"without {flag}"
    return f"it was imported from {old.source} {earlier}"


def _settings_notes(draft: Draft, old: Mark, new: Mark) -> list[str]:
    # Some came from a log beside this one, which this command does not read.
    if old.settings == new.settings or only_adds_settings(new, old):
        return []
    keys = ", ".join(changed_settings(draft.run.config, old)[:8])
    return [
        f"settings changed since the first import{f' ({keys})' * bool(keys)}; "
        "the run keeps the earlier ones until --replace"
    ]


def _is_called_otherwise(draft: Draft, old: Mark) -> bool:
    """The log lies elsewhere under another name, so only its content ties it to the run."""
    before = LogLocation.parse(old.source)
    is_alike = any(location.common_ending(before) for location in locations_of(draft))
    return not (is_alike or has_points(draft, old)) and before.remaining_paths() == []


def _leftovers(match: Match) -> list[str]:
    """Names the runs that the same files once gave, and give no longer."""
    draft, old, notes = match.draft, held_mark(match.held), []
    was_related = old and match.relation >= Relation.DIVERGED and draft.position == 0
    strays = [n for n in old.siblings if n not in draft.siblings] if old and was_related else []
    if strays:
        notes.append(f"the earlier import also made {', '.join(strays)}, which stays as it is")
    if match.relation >= Relation.DIVERGED and old and _is_called_otherwise(draft, old):
        notes.append(f"it carries on the run of {old.source}, which is no longer there")
    if others := [name for name in match.superseded if name not in strays]:
        notes.append(f"it supersedes {listed(others)}, which stays as it is until you delete it")
    return notes
