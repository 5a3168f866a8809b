"""For a complete run of the log's own training: leave it, append to it, or rewrite it.

An append is the rule. A rewrite is for when the log no longer gives the points that are stored.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from logbridge._attachment import label_of
from logbridge._delivery.attachment_changes import (
    additions,
    changed_files,
    gone_from_source,
    has_key_clash,
)
from logbridge._delivery.decision import (
    Decision,
    after_appending,
    as_tail,
    refusal,
    rewrite,
)
from logbridge._delivery.gate import Gate
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import (
    Mark,
    changed_settings,
    has_all_files,
    only_adds_settings,
    structure_changed,
    tail_completes,
)
from logbridge._delivery.same_training import Relation
from logbridge._delivery.stored_points import (
    can_read,
    written_digest,
)
from logbridge._model import Run, all_series
from logbridge._report import listed
from logbridge._runs.draft import Draft
from logbridge._sink import Held, Sink

_READ_DIFFERENTLY = "the log is the same, but a newer logbridge or plugin reads it differently"
_BOTH_CHANGED = "the log has changed, and so has the logbridge or plugin that reads it"
_MORE_SETTINGS = "it has settings that the earlier import did not find"
_WAS_EMPTY = "it was imported before it had metrics, and has gained settings or times since"


@dataclass(frozen=True)
class Update:
    draft: Draft
    sink: Sink
    held: Held
    relation: Relation
    old: Mark
    """As stored."""
    new: Mark
    """As the log reads now."""
    same_points: bool
    gate: Gate

    def decide(self) -> Decision:
        old, new = self.old, self.new
        needs_start = old.is_empty and self._needs_a_new_start
        if needs_start and (rewritten := rewrite(_WAS_EMPTY, self.gate, None)).run:
            return rewritten
        if structure_changed(old, new):
            return self._rewrite("its name, parent, group or job type has changed")
        if self.draft.migrated and old.settings != new.settings and not self._appends_settings:
            return self._rewrite("its settings have changed")
        decision = self._for_points()
        is_up_to_date = decision.action == "unchanged" and (self.same_points or decision.run)
        is_appended = decision.action == "appended"
        if is_appended and has_key_clash(self.draft.run):
            return self._with_attachments(decision)
        if (is_appended or is_up_to_date) and self._attachments_changed:
            return self._with_attachments(decision)
        return decision

    def _for_points(self) -> Decision:
        if not self.same_points and self._should_wait:
            return Decision("unchanged", mark=self.old)
        tail = self._new_points()
        return self._for_changed_points() if tail is None else self._for_growth(tail)

    def _new_points(self) -> Run | None:
        """The points that the run lacks. None if the log no longer gives those that it has."""
        draft, old = self.draft, self.old
        rows = draft.row_count if self.same_points else old.rows
        tail = draft.points_from_row(rows)
        if tail is None or not tail_completes(tail, draft, old):
            return None
        # The run may have kept points at those steps, from a file that is gone.
        firsts = (series.steps[0] for series in all_series(tail).values())
        return tail if old.keeps is None or all(step > old.keeps for step in firsts) else None

    def _for_growth(self, tail: Run) -> Decision:
        """`tail` is empty if only settings, tags or the status may be new."""
        old, new, sink = self.old, self.new, self.sink
        appends_settings = self._appends_settings
        if self._lacks_settings and (rewritten := self._rewrite(_MORE_SETTINGS)).run:
            return rewritten
        appends_group = "group" in sink.adds_later and old.group != new.group
        has_news = old.state != new.state or appends_settings or appends_group
        # A tracker's run that is split now has its end in the last part.
        has_news |= self.draft.migrated and len(old.siblings) < len(new.siblings)
        if self.same_points and not has_news:
            refreshed = self._append(tail) if self._needs_a_new_stamp else None
            unchanged = refreshed or Decision("unchanged", mark=old)
            return replace(unchanged, action="unchanged", notes=self._settings_notes())
        decision = self._append(tail)
        if decision is None:
            return self._rewrite(f"{sink.name} cannot append these rows")
        reason = _MORE_SETTINGS if appends_settings else ""
        return replace(
            decision,
            message=_READ_DIFFERENTLY if self._is_read_differently else reason,
            notes=[] if appends_settings else self._settings_notes(),
        )

    def _for_changed_points(self) -> Decision:
        gate = self.gate
        if can_read(self.sink):
            if gate.is_doubtful:
                warning = (
                    "logbridge now reads this log with a doubt, and without stored points of "
                    f"{listed(list(gate.carried), 3)}, so the run is left as it is; "
                    "--replace takes the new reading"
                )
                notes = self._settings_notes()
                return Decision("unchanged", mark=self.old, notes=notes, warning=warning)
            tail = None if self._lacks_settings else gate.tail()
            if tail and (decision := self._append(tail, gate.marked(self.new))):
                if not all_series(tail) and self.old.state == self.new.state:
                    decision = replace(decision, action="unchanged")
                message = "" if self._is_read_as_before else self._what_changed()
                return replace(
                    decision, message=message, notes=self._settings_notes() + gate.notes()
                )
            if tail and self._is_read_as_before and not gate.lost:
                return self._rewrite(f"{self.sink.name} cannot append these rows")
        return self._rewrite(self._what_changed())

    def _with_attachments(self, decision: Decision) -> Decision:
        """Add the new media and files to what the points alone ask for."""
        draft, sink = self.draft, self.sink
        stored = sink.attachments(self.held)
        added = additions(draft.run, stored)
        gone = [each for each in gone_from_source(draft.run, stored) if each.kind in draft.carried]
        if gone:
            labels = listed([label_of(each) for each in gone], 3)
            note = f"the run keeps {labels}, which the source no longer gives"
            decision = replace(decision, notes=[*decision.notes, note])
            if added == []:
                return decision
        if added is not None and "attachments" in sink.adds_later:
            no_points = draft.points_from_row(draft.row_count)
            append = self._append(no_points) if no_points and not decision.run else decision
            slots = {each.slot for each in added}
            replaced = [each for each in stored if each.slot in slots]
            if changed := changed_files(replaced):
                return refusal(f"it has new files, but others have changed {listed(changed, 5)}")
            if append and append.run:
                tail = replace(append.run, attachments=added)
                if sink.can_append(tail, self.held):
                    message = append.message or ("it has new media or files" if added else "")
                    return replace(
                        append, action="appended", run=tail, message=message, notes=decision.notes
                    )
        return self._rewrite("its media or files have changed")

    def _append(self, tail: Run, marked: Mark | None = None) -> Decision | None:
        """None if the sink cannot take this tail. `marked` is from the gate, if that was asked."""
        old, with_settings = self.old, self._appends_settings
        mark = replace(
            marked or self._marked_after(tail),
            settings=self.new.settings if with_settings else old.settings,
            attached=old.attached | self.new.attached,
            structure=old.structure,
            parent=old.parent,
        )
        tail = as_tail(tail, mark, self.sink, with_settings=with_settings)
        if not self.sink.can_append(tail, self.held):
            return None
        if with_settings and can_read(self.sink):
            tail = self.gate.with_stored_settings(tail)
        return Decision("appended", run=tail, mark=mark)

    def _marked_after(self, tail: Run) -> Mark:
        if self.old.written:
            return after_appending(self.new, self.old, tail, self.sink)
        # The run has just the log's points then, unless it kept those of pruned checkpoints.
        if can_read(self.sink) and not has_all_files(self.draft, self.old):
            return self.gate.marked(self.new)
        written = written_digest(self.sink.as_stored(self.draft.run))
        return replace(self.new, written=f"{written:016x}")

    def _rewrite(self, reason: str) -> Decision:
        return rewrite(reason, self.gate, self.old.anchor)

    def _what_changed(self) -> str:
        if not self._is_read_as_before:
            return _READ_DIFFERENTLY if self._is_read_differently else _BOTH_CHANGED
        before, now = LogLocation.parse(self.old.source), LogLocation.parse(self.new.source)
        if self.old.reader != self.new.reader and before.segments[-1] != now.segments[-1]:
            return f"its training now has another log in place of {self.old.source}"
        if before.in_checkpoint and now.in_checkpoint:
            return (
                "the training went back to an earlier checkpoint, or a resume changed its history"
            )
        if len(self.draft.report.files) > 1:
            return "one of its logs has changed or refined what was written"
        return "a resume or a late row changed what was written"

    def _settings_notes(self) -> list[str]:
        # Fewer settings are no change: some came from a log that this command does not read.
        if self.old.settings == self.new.settings or only_adds_settings(self.new, self.old):
            return []
        keys = ", ".join(changed_settings(self.draft.run.config, self.old)[:8])
        which = f" ({keys})" if keys else ""
        return [
            f"settings changed since the first import{which}; "
            "the run keeps the earlier ones until --replace"
        ]

    @property
    def _same_bytes(self) -> bool:
        return self.old.was_text and self.old.files == self.new.files

    @property
    def _is_read_differently(self) -> bool:
        """The log is as it was and gives other points. A binary log has only its rows to tell."""
        old, new = self.old, self.new
        same_rows = not old.was_text and old.rows == new.rows and old.code != new.code
        # Event files, and logs that added nothing so far, may have grown beside it.
        is_alone = len(self.draft.report.files) <= 1 or old.code != new.code
        return not self.same_points and is_alone and (self._same_bytes or same_rows)

    @property
    def _is_read_as_before(self) -> bool:
        return self.old.code == self.new.code and not self._is_read_differently

    @property
    def _should_wait(self) -> bool:
        """The points differ, but the stored ones are the better."""
        old, new, draft = self.old, self.new, self.draft
        if old.code != new.code:
            return False
        if self._same_bytes:
            # The same lines were piped in again. They took their times from their first arrival.
            is_piped = all(file.place.is_stream for file in draft.fingerprints[0].files)
            return is_piped and (old.state == new.state or draft.run.status == "running")
        if len(old.files) != 1 or len(new.files) != 1:
            return False
        # A last row that looked whole has grown since, and is held back until its line ends.
        (old_size, _), (new_size, _) = old.files[0], new.files[0]
        has_grown = new_size > old_size > 0
        is_same_log = self.relation is Relation.CONTINUES and old.source == new.source
        return has_grown and is_same_log and new.rows == old.rows - 1

    @property
    def _attachments_changed(self) -> bool:
        old, new = self.old.attached, self.new.attached
        return any(old.get(kind) != new.get(kind) for kind in self.draft.carried)

    @property
    def _appends_settings(self) -> bool:
        return "config" in self.sink.adds_later and only_adds_settings(self.old, self.new)

    @property
    def _lacks_settings(self) -> bool:
        """More were found, or newer code reads them otherwise, and only a rewrite stores them."""
        old, new = self.old, self.new
        by_newer_code = old.code != new.code and self._same_bytes
        differ = old.settings != new.settings and len(new.settings) >= len(old.settings)
        are_better = only_adds_settings(old, new) or (by_newer_code and differ)
        return are_better and not self._appends_settings

    @property
    def _needs_a_new_start(self) -> bool:
        """An append would keep the settings of the first import, and a start that was a guess."""
        start_was_guessed = self.old.anchor is not None and not self.new.is_empty
        return start_was_guessed or only_adds_settings(self.old, self.new)

    @property
    def _needs_a_new_stamp(self) -> bool:
        """Else each import after an upgrade would read the log, and each migration download it."""
        is_outdated = self.new.stamp not in ("", self.old.stamp)
        is_downloaded = self.draft.migrated and self.draft.is_remote
        is_needed = is_outdated and (is_downloaded or self.old.code != self.new.code)
        return is_needed or self.old.supersedes != self.new.supersedes
