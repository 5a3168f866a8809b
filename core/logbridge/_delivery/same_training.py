"""Whether a log and an imported run are of one training. Both content and place must agree.

Content alone would join a copy, or a rerun with the same seed. Place alone would join a new
training in a reused folder.
"""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property

from logbridge._delivery.command_context import CommandContext, locations_of
from logbridge._delivery.launches import is_alive, leaves_a_gap
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import (
    altered_settings,
    begins_with_bytes,
    begins_with_rows,
    has_points,
    keeps_settings,
    log_continues,
    only_grew,
)
from logbridge._delivery.run_index import YOUNG_ROWS, ImportedRun
from logbridge._delivery.spelling import respelled
from logbridge._delivery.stored_points import (
    Overlap,
    can_read,
    has_all_stored,
    has_other_clock,
    has_other_ending,
    has_stored_curves,
    is_a_part_of,
    is_later_launch,
    last_of_each_step,
    lies_within,
    only_lacks_points,
    overlap_of,
    resumed_at,
)
from logbridge._model import Run
from logbridge._plan.relaunch import other_training_by
from logbridge._run_names import are_namesakes
from logbridge._runs.draft import Draft, main_metric_name
from logbridge._sink import Sink
from logbridge._trainings.forks import Fork, fork_of

# A shorter id, such as a sheet's name or a serial number, is unique only in its store.
_GLOBAL_ID_LENGTH = 16


class Relation(IntEnum):
    """How a log stands to an imported run. A higher one has the better claim to it."""

    UNRELATED = 0
    EDITED = 1
    """It lies where the imported log did and has most of its points, but not all."""
    COPY = 2
    """It begins with what was imported, but the imported log is still in another place."""
    BEHIND = 3
    """An older checkpoint, or one launch's log, of that training. The run has more than it."""
    DIVERGED = 4
    """That training, after it went back to a checkpoint or changed to another log."""
    CONTINUES = 5
    """The imported log, perhaps grown or moved."""

    @property
    def is_same_training(self) -> bool:
        return self >= Relation.BEHIND

    @property
    def is_its_run(self) -> bool:
        """Whether the log may update the run."""
        return self >= Relation.DIVERGED


class Comparer:
    """Compares logs with the runs of one destination, and caches what had to be read for that."""

    def __init__(self, sink: Sink, context: CommandContext) -> None:
        self.sink, self.context = sink, context
        self.errors: dict[Draft, Exception] = {}
        self._pairs: dict[tuple[Draft, ImportedRun], RunPair] = {}
        self._locations: dict[Draft, list[LogLocation]] = {}
        self._spelled: dict[tuple[Draft, str], Draft] = {}
        self._young: dict[ImportedRun, Run] = {}
        self._latest: tuple[ImportedRun, Run] | None = None
        self._at_old_path: dict[tuple[ImportedRun, str], Relation | None] = {}

    def locations(self, draft: Draft) -> list[LogLocation]:
        if draft not in self._locations:
            self._locations[draft] = locations_of(draft)
        return self._locations[draft]

    def spelled_for(self, imported: ImportedRun, draft: Draft) -> Draft:
        if not imported.mark.live:
            return draft
        if (key := (draft, repr(imported.mark.live))) not in self._spelled:
            self._spelled[key] = respelled(draft, imported.mark.live)
        return self._spelled[key]

    def pair(self, draft: Draft, imported: ImportedRun) -> RunPair:
        if (draft, imported) not in self._pairs:
            self._pairs[draft, imported] = RunPair(self, draft, imported, self.locations(draft))
        return self._pairs[draft, imported]

    def stored(self, imported: ImportedRun) -> Run:
        if self._latest and self._latest[0] is imported:
            return self._latest[1]
        run = self._young.get(imported) or last_of_each_step(self.sink.read(imported.held))
        self._latest = imported, run
        if imported.mark.rows <= YOUNG_ROWS:
            self._young[imported] = run
        return run

    def at_old_path(self, imported: ImportedRun, reader: str) -> Relation | None:
        """How what now lies at the run's old path stands to it. None if that cannot be known."""
        if (imported, reader) not in self._at_old_path:
            self._at_old_path[imported, reader] = self._read_old_path(imported, reader)
        return self._at_old_path[imported, reader]

    def _read_old_path(self, imported: ImportedRun, reader: str) -> Relation | None:
        paths = imported.location.remaining_paths()
        if paths is None or (paths and imported.location.id):
            return None
        relation = Relation.UNRELATED
        for path in paths:
            drafts = self.context.read_at(path, reader)
            pairs = [RunPair(self, draft, imported, locations_of(draft)) for draft in drafts or ()]
            # What cannot be read now may still be that log.
            if drafts is None or any(pair.continues for pair in pairs):
                return Relation.CONTINUES
            if not relation and any(pair.by_checkpoint.is_same_training for pair in pairs):
                relation = Relation.DIVERGED
        return relation


class RunPair:
    """One log and one imported run. `_old` is where the imported log lay, and `_now` this one."""

    def __init__(
        self, comparer: Comparer, draft: Draft, imported: ImportedRun, locations: list[LogLocation]
    ) -> None:
        self.log, self.imported = draft, imported
        self.draft = comparer.spelled_for(imported, draft)
        self._comparer, self._mark, self._old = comparer, imported.mark, imported.location
        self._now = locations
        self._has_its_name = imported.name == draft.run.name
        self.is_followed = False
        """`--follow` or `run` has written this run from this log."""
        self.is_namesake = False
        """The log is that of a new launch under `run`, which has this run's name."""

    @cached_property
    def relation(self) -> Relation:
        try:
            return self._relation()
        except Exception as error:
            self._comparer.errors[self.log] = error
            return Relation.UNRELATED

    def _relation(self) -> Relation:
        if self.draft.launch_id != self._mark.launch:
            return self._across_launches()
        if self._old.id and self._now[0].id:
            if all(location.id != self._old.id for location in self._now):
                return Relation.UNRELATED
            if self.is_in_place or len(self._old.id) >= _GLOBAL_ID_LENGTH:
                return self._by_id()
        if self.is_in_place and self.continues:
            return Relation.UNRELATED if self._is_a_rerun else Relation.CONTINUES
        if self._is_near and (relation := self._within_the_run_folder()):
            return relation
        if self.continues:
            at_old_path = self._at_old_path
            if at_old_path or (at_old_path is None and not self._has_its_name):
                return Relation.COPY
            return Relation.CONTINUES if self._was_moved() else Relation.UNRELATED
        return self.by_checkpoint if self._was_moved_and_resumed() else Relation.UNRELATED

    @property
    def priority(self) -> tuple[int, ...]:
        """Of the pairs that compete for a run or a log, the highest wins."""
        has_all = self.relation is Relation.DIVERGED and self._overlap is Overlap.ALL_OF_THE_STORED
        ending = max(now.common_ending(self._old) for now in self._now)
        # Of the runs that a training's logs had apart, that of its name goes on.
        apart = self.draft.merged_files
        by_name = bool(apart) and self._has_its_name, self.imported.name in apart
        place = self.is_in_place, ending
        return self.relation, has_all, *by_name, *place, *self.tie_breakers, self._mark.rows

    @cached_property
    def tie_breakers(self) -> tuple[bool, ...]:
        """All runs of one file share its bytes, so these tell which of them this run is."""
        draft, mark = self.draft, self._mark
        return (
            self.has_only_grown,
            any(begins_with_rows(fingerprint, mark) for fingerprint in draft.fingerprints),
            mark.code == draft.code_checksum
            and mark.siblings[draft.position :][:1] == [self.imported.name],
            self._has_its_name,
            are_namesakes(self.imported.name, draft.run.name),
            self.imported.is_first and draft.position == 0,
            len(mark.siblings) == 1 and draft.is_first_of_its_log,
            mark.siblings[1:][-1:] == [self.imported.name] and draft.is_last_of_several,
        )

    @cached_property
    def has_only_grown(self) -> bool:
        draft, mark = self.draft, self._mark
        return has_points(draft, mark) or only_grew(draft, mark)

    @cached_property
    def is_in_place(self) -> bool:
        """The log lies where the imported one did, or is the very same file."""
        old = self._old
        if any(now.run_path == old.run_path and now.id == old.id for now in self._now):
            return True
        local = (place.path for place in self.draft.places if place.fs is None)
        return self._now[0].id == old.id and any(map(old.is_file_at, local))

    @property
    def is_at_its_path(self) -> bool:
        """Unlike `is_in_place`, this is false for another log beside the imported one."""
        has_its_file_name = any(now.segments[-1] == self._old.segments[-1] for now in self._now)
        is_there = self.is_in_place and (has_its_file_name or self._old.is_gone)
        return is_there and not self._old.was_moved_aside(self._mark.folder)

    @cached_property
    def continues(self) -> bool:
        """The log has all that was imported."""
        draft, mark, sink = self.draft, self._mark, self._comparer.sink
        if has_points(draft, mark) or log_continues(draft, mark):
            return True
        if mark.is_empty or not can_read(sink):
            return False
        if not mark.was_text and draft.anchor is None and has_all_stored(draft, sink, self._stored):
            return True
        # Another reader may now take a folder, and know its points by other names.
        read_anew = mark.code != draft.code_checksum and self._old == self._now[0]
        if read_anew and draft.merged_files and self._overlap is Overlap.ALL_OF_THE_LOG:
            return True
        return read_anew and has_stored_curves(self._given, self._stored)

    @cached_property
    def by_checkpoint(self) -> Relation:
        """For a checkpoint's history that begins like the imported one, and then differs.

        Another training with the same seed does that too, so a resume has to be proven.
        """
        mark, context = self._mark, self._comparer.context
        if not any(now.in_checkpoint for now in self._now):
            return Relation.UNRELATED
        lies_now = context.folders.get(mark.folder)
        if lies_now and self._old.run_path != lies_now and not self._has_its_inode:
            return Relation.UNRELATED
        if self._overlap is Overlap.ALL_OF_THE_STORED:
            return Relation.UNRELATED if self._ran_again else Relation.DIVERGED
        if self._fork is None or self._has_other_settings:
            return Relation.UNRELATED
        if self._overlap is Overlap.ALL_OF_THE_LOG:
            return Relation.BEHIND
        if self._fork.is_edit and self._fork.dropped > 1:
            return Relation.EDITED
        return Relation.DIVERGED if self._was_resumed else Relation.UNRELATED

    def _across_launches(self) -> Relation:
        """Under `run`, a launch is never the same log as another, though it may print the same."""
        draft, mark = self.draft, self._mark
        if not draft.launch:
            if not self.continues:
                return Relation.UNRELATED
            if draft.row_count <= mark.rows or is_alive(mark):
                return Relation.BEHIND
            # Its output can complete a run whose import broke off.
            return Relation.CONTINUES if mark.status == "running" else Relation.UNRELATED
        if self.is_followed and not mark.launch and self.continues:
            # On another machine, such an import could not tell that this launch still lives.
            return Relation.CONTINUES
        fork = self._fork if self.is_namesake else None
        if fork and is_later_launch(draft, mark, self._given, self._stored):
            return (
                Relation.DIVERGED if fork.step is None or self._was_resumed else Relation.UNRELATED
            )
        return Relation.UNRELATED

    @property
    def fit_of_launch(self) -> tuple[bool, bool]:
        """Higher for the likelier of several runs that a launch could carry on."""
        main, launch = main_metric_name(self._given), self.draft.launch
        has_gap = leaves_a_gap(self._given.metrics[main], self._stored.metrics[main])
        return bool(launch and launch.command == self._mark.command), not has_gap

    def _by_id(self) -> Relation:
        """For a tracker's run that has the same id as the imported one."""
        if self.continues:
            return Relation.CONTINUES
        if not self.is_in_place and not self._old.is_gone:
            return Relation.BEHIND
        # A sheet's name or a serial number may since have gone to another training.
        return Relation.DIVERGED if len(self._old.id) >= _GLOBAL_ID_LENGTH else self._written_anew()

    def _within_the_run_folder(self) -> Relation:
        """For another checkpoint or another log in the imported training's folder."""
        old, own = self._old, self._now[0]
        if any(now.segments == old.segments for now in self._now):
            return self.by_checkpoint or self._written_anew()
        if old.in_checkpoint and own.in_checkpoint and not self.is_in_place:
            return Relation.UNRELATED
        takes_over = self._is_another_log and self._overlap is Overlap.ALL_OF_THE_STORED
        if not self.is_in_place and old.run_path in self._comparer.context.run_paths:
            # This command reads the folder's own log apart, so that may be another training now.
            return (
                Relation.DIVERGED
                if takes_over and self._at_old_path in (Relation.UNRELATED, Relation.DIVERGED)
                else Relation.UNRELATED
            )
        is_gone = not old.is_file_at(old.path) and old.remaining_paths() is not None
        if is_gone and (self.is_in_place or not self._at_old_path):
            if takes_over and is_a_part_of(self._given, self._stored):
                return Relation.BEHIND
            if takes_over or (self.is_in_place and self._was_pruned):
                return Relation.DIVERGED
            if self.by_checkpoint:
                return self.by_checkpoint
        elif self.by_checkpoint and self._overlap > Overlap.BEGINNING:
            return Relation.BEHIND if old.in_checkpoint else self.by_checkpoint
        is_behind = self._is_another_log and self._is_a_launch_log
        return Relation.BEHIND if is_behind else Relation.UNRELATED

    def _written_anew(self) -> Relation:
        """For a file that no longer begins as it did: an edit, a later launch, or a rerun."""
        draft, fork = self.draft, self._fork
        if fork is None:
            return Relation.UNRELATED
        if is_later_launch(draft, self._mark, self._given, self._stored):
            is_resumed = fork.step is None or self._was_resumed
            return Relation.DIVERGED if is_resumed else Relation.UNRELATED
        if not fork.overlaps or self._has_other_settings or self._ran_again:
            return Relation.UNRELATED
        if fork.step is None:
            return Relation.DIVERGED
        if fork.is_behind:
            return Relation.BEHIND
        if fork.is_edit and not (self.is_followed and fork.dropped == 1):
            return Relation.EDITED
        # A rerun with the same seed forks too. Equal timestamps rule that out, and a trainer's
        # own history is known to be cut back at a resume.
        may_resume = draft.anchor is None or draft.framework == "trainer" or self.is_followed
        if may_resume and self._was_resumed:
            return Relation.DIVERGED
        return Relation.EDITED if fork.is_retouched else Relation.UNRELATED

    def _was_moved(self) -> bool:
        """Trainings with one seed begin alike, so a renamed log must show more than its start."""
        if self._has_its_name or self._is_its_folder or has_points(self.draft, self._mark):
            return True
        # A fine-tuning begins with the history of a training whose folder has stayed.
        if self._mark.folder and self._mark.folder == self._old.folder_inode():
            return False
        draft, rows = self.draft, self._mark.rows
        steps = (s.steps[draft.rows[name] < rows] for name, s in draft.run.metrics.items())
        return self._keeps_settings and any(each.any() for each in steps)

    def _was_moved_and_resumed(self) -> bool:
        """A fine-tuning from another's checkpoint has its history too, but not its folder."""
        is_alike = self._is_its_folder and self._keeps_settings
        return (
            is_alike
            and self.by_checkpoint.is_same_training
            and self._at_old_path is Relation.UNRELATED
        )

    @property
    def _was_pruned(self) -> bool:
        """Results of checkpoints, the earliest of which were deleted with their checkpoints."""
        sink, own = self._comparer.sink, self._now[0]
        are_results = self._old.is_result_of_checkpoint and own.is_result_of_checkpoint
        return are_results and can_read(sink) and only_lacks_points(self._given, self._stored)

    @property
    def _is_a_launch_log(self) -> bool:
        sink, old = self._comparer.sink, self._old
        is_history = old.in_checkpoint or self._mark.folder
        if not (is_history and can_read(sink) and self._now[0].is_within(old)):
            return False
        is_shorter = self._overlap is Overlap.ALL_OF_THE_LOG
        return is_shorter or lies_within(self._given, self._stored)

    @property
    def _is_another_log(self) -> bool:
        return self._old.segments[-1] != self._now[0].segments[-1]

    @property
    def _is_near(self) -> bool:
        old, own = self._old, self._now[0]
        return self.is_in_place or old.is_within(own) or own.is_within(old)

    @property
    def _is_its_folder(self) -> bool:
        return self._has_its_inode or any(now.common_ending(self._old) for now in self._now)

    @property
    def _has_its_inode(self) -> bool:
        inode = self._mark.folder
        return bool(inode) and any(now.folder_inode() == inode for now in self._now)

    @property
    def _keeps_settings(self) -> bool:
        return keeps_settings(self.draft, self._mark)

    @property
    def _at_old_path(self) -> Relation | None:
        return self._comparer.at_old_path(self.imported, self._mark.reader or self.draft.run.reader)

    @property
    def _stored(self) -> Run:
        return self._comparer.stored(self.imported)

    @cached_property
    def _overlap(self) -> Overlap:
        sink = self._comparer.sink
        if not can_read(sink) or self._mark.is_empty:
            return Overlap.NOTHING
        return overlap_of(self._given, self._stored, exact=not self._is_another_log)

    @cached_property
    def _given(self) -> Run:
        return last_of_each_step(self._comparer.sink.as_stored(self.draft.run))

    @cached_property
    def _fork(self) -> Fork | None:
        can_compare = can_read(self._comparer.sink) and not self._mark.is_empty
        return fork_of(self._given, self._stored) if can_compare else None

    @property
    def _was_resumed(self) -> bool:
        if not self._has_its_inode and self._old.was_moved_aside(self._mark.folder):
            return False
        return resumed_at(self.draft, self._mark, self._given, self._stored) is not None

    @property
    def _has_other_settings(self) -> bool:
        changed = altered_settings(self.draft, self._mark)
        return bool(other_training_by(changed, says_it_resumed=False))

    @property
    def _is_a_rerun(self) -> bool:
        """With the same seed, its first rows are the imported ones, but not all else is."""
        draft, mark = self.draft, self._mark
        if not (mark.was_text and mark.code == draft.code_checksum):
            return False
        changed = altered_settings(draft, mark)
        is_other = other_training_by(draft.printed.keys() & changed, says_it_resumed=False)
        if not is_other and (self.has_only_grown or mark.flags != draft.flags):
            return False
        if any(begins_with_bytes(each, mark) for each in draft.fingerprints):
            return False
        return bool(is_other) or (can_read(self._comparer.sink) and self._ran_again)

    @property
    def _ran_again(self) -> bool:
        """The same file has the same curves, but other times or other closing figures."""
        if self._is_another_log:
            return False
        given, stored = self._given, self._stored
        return has_other_clock(self.draft, given, stored) or has_other_ending(given, stored)
