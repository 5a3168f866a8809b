"""Whether a held run and a log tell of one training. Both content and place must say so."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property

from logbridge._building.draft import Draft
from logbridge._delivery.command_context import CommandContext, locations_of
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import (
    begins_with_rows,
    has_points,
    keeps_settings,
    log_continues,
    tail_completes,
)
from logbridge._delivery.run_index import YOUNG_ROWS, ImportedRun, last_segment
from logbridge._delivery.stored_points import (
    Overlap,
    after_pruning,
    can_read,
    first_lost,
    has_all_stored,
    lies_within,
    overlap_of,
)
from logbridge._run import Run
from logbridge._sink import Sink

# A shorter id, such as a sheet's name or a serial number, is unique only in its store.
_GLOBAL_ID_LENGTH = 16


class Relation(IntEnum):
    UNRELATED = 0
    COPY = 1
    """It begins with what was imported, from a log that is still in another place."""
    BEHIND = 2
    """An older checkpoint or a side log of the training, with less than the run has."""
    DIVERGED = 3
    """The training, after it went back to a checkpoint or changed to another log."""
    CONTINUES = 4


class Comparer:
    """Keeps what was costly to learn about a destination's runs."""

    def __init__(self, sink: Sink, context: CommandContext) -> None:
        self.sink, self.context = sink, context
        self.errors: dict[Draft, Exception] = {}
        self._pairs: dict[tuple[Draft, ImportedRun], RunPair] = {}
        self._locations: dict[Draft, list[LogLocation]] = {}
        self._small: dict[ImportedRun, Run] = {}
        self._there: dict[tuple[ImportedRun, str], Relation | None] = {}

    def locations(self, draft: Draft) -> list[LogLocation]:
        if draft not in self._locations:
            self._locations[draft] = locations_of(draft)
        return self._locations[draft]

    def pair(self, draft: Draft, imported: ImportedRun) -> RunPair:
        if (draft, imported) not in self._pairs:
            self._pairs[draft, imported] = RunPair(self, draft, imported, self.locations(draft))
        return self._pairs[draft, imported]

    def stored(self, imported: ImportedRun) -> Run:
        run = self._small.get(imported) or self.sink.read(imported.held)
        if imported.mark.rows <= YOUNG_ROWS:
            self._small[imported] = run
        return run

    def old_place(self, imported: ImportedRun, reader: str) -> Relation | None:
        """How the run is tied to what lies now where its log lay. None if that is unknown."""
        if (imported, reader) not in self._there:
            self._there[imported, reader] = self._look(imported, reader)
        return self._there[imported, reader]

    def _look(self, imported: ImportedRun, reader: str) -> Relation | None:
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
            if not relation and any(pair.went_back for pair in pairs):
                relation = Relation.DIVERGED
        return relation


class RunPair:
    def __init__(
        self, comparer: Comparer, draft: Draft, imported: ImportedRun, locations: list[LogLocation]
    ) -> None:
        self.draft, self.imported = draft, imported
        self._comparer, self._mark, self._theirs = comparer, imported.mark, imported.location
        self._ours = locations
        self._has_its_name = imported.name == draft.run.name

    @cached_property
    def relation(self) -> Relation:
        try:
            return self._relation()
        except Exception as error:
            self._comparer.errors[self.draft] = error
            return Relation.UNRELATED

    def _relation(self) -> Relation:
        if self._theirs.id and self._ours[0].id:
            if all(location.id != self._theirs.id for location in self._ours):
                return Relation.UNRELATED
            if self.is_in_place or len(self._theirs.id) >= _GLOBAL_ID_LENGTH:
                return self._by_id()
        if self.is_in_place and self.continues:
            return Relation.CONTINUES
        if self._is_near and (relation := self._within_the_run_folder()):
            return relation
        if self.continues:
            there = self._old_place
            if there or (there is None and not self._has_its_name):
                return Relation.COPY
            return Relation.CONTINUES if self._was_moved() else Relation.UNRELATED
        return Relation.DIVERGED if self._was_moved_and_resumed() else Relation.UNRELATED

    @property
    def priority(self) -> tuple[int, ...]:
        """Of the pairs that compete for a run or a log, the highest wins."""
        has_all = self.relation is Relation.DIVERGED and self._overlap is Overlap.ALL_OF_THE_STORED
        ending = max(ours.common_ending(self._theirs) for ours in self._ours)
        return self.relation, has_all, self.is_in_place, ending, *self.tie_breakers, self._mark.rows

    @cached_property
    def tie_breakers(self) -> tuple[bool, ...]:
        """What tells the runs of one file apart, since its bytes and rows may continue them all."""
        draft, mark = self.draft, self._mark
        return (
            self.has_only_grown,
            any(begins_with_rows(fingerprint, mark) for fingerprint in draft.fingerprints),
            mark.code == draft.code_checksum
            and mark.siblings[draft.position :][:1] == [self.imported.name],
            self._has_its_name,
            last_segment(self.imported.name) == last_segment(draft.run.name),
            self.imported.is_first and draft.position == 0,
            len(mark.siblings) == 1 and draft.is_first_of_its_log,
            mark.siblings[1:][-1:] == [self.imported.name] and draft.is_last_of_several,
        )

    @cached_property
    def has_only_grown(self) -> bool:
        draft, mark = self.draft, self._mark
        return has_points(draft, mark) or tail_completes(
            draft.points_from_row(mark.rows), draft, mark
        )

    @cached_property
    def is_in_place(self) -> bool:
        theirs = self._theirs
        if any(ours.run_path == theirs.run_path and ours.id == theirs.id for ours in self._ours):
            return True
        places = (
            place for fingerprint in self.draft.fingerprints for place, _, _ in fingerprint.files
        )
        local = (place.path for place in places if place.fs is None)
        return self._ours[0].id == theirs.id and any(map(theirs.is_file_at, local))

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
        read_anew = mark.code != draft.code_checksum and self._theirs == self._ours[0]
        return read_anew and not first_lost(draft, sink, self._stored, by_name=False)

    @property
    def went_back(self) -> bool:
        """A checkpoint's history, which parts from the imported one after a common beginning.

        So does another training with that seed, which shows by its settings or by its folder.
        """
        mark, context = self._mark, self._comparer.context
        if not any(ours.in_checkpoint for ours in self._ours):
            return False
        lies_now = context.folders.get(mark.folder)
        if lies_now and self._theirs.run_path != lies_now and not self._has_its_inode:
            return False
        if self._overlap is Overlap.BEGINNING and mark.ended and not self._keeps_settings:
            return False
        return self._overlap >= Overlap.BEGINNING

    def _by_id(self) -> Relation:
        if self.continues:
            return Relation.CONTINUES
        if not self.is_in_place and self._theirs.remaining_paths() != []:
            return Relation.BEHIND
        kept = can_read(self._comparer.sink) and self._stored.metrics.keys()
        has_all = kept and kept <= self._comparer.sink.as_stored(self.draft.run).metrics.keys()
        return Relation.DIVERGED if has_all else Relation.UNRELATED

    def _within_the_run_folder(self) -> Relation:
        theirs, own = self._theirs, self._ours[0]
        if any(ours.segments == theirs.segments for ours in self._ours):
            return Relation.DIVERGED if self.went_back else Relation.UNRELATED
        if theirs.in_checkpoint and own.in_checkpoint and not self.is_in_place:
            return Relation.UNRELATED
        is_another_log = theirs.segments[-1] != own.segments[-1]
        takes_over = is_another_log and self._overlap is Overlap.ALL_OF_THE_STORED
        if not self.is_in_place and theirs.run_path in self._comparer.context.run_paths:
            # This command reads the folder's own log apart, so that may be another training now.
            return (
                Relation.DIVERGED
                if takes_over and self._old_place in (Relation.UNRELATED, Relation.DIVERGED)
                else Relation.UNRELATED
            )
        is_gone = not theirs.is_file_at(theirs.path) and theirs.remaining_paths() is not None
        if is_gone and (self.is_in_place or not self._old_place):
            if self.went_back or takes_over or (self.is_in_place and self._was_pruned):
                return Relation.DIVERGED
        elif self.went_back and self._overlap > Overlap.BEGINNING:
            return Relation.BEHIND if theirs.in_checkpoint else Relation.DIVERGED
        return Relation.BEHIND if is_another_log and self._is_a_launch_log else Relation.UNRELATED

    def _was_moved(self) -> bool:
        """Trainings with one seed begin alike, so one that is called otherwise must show more."""
        if self._has_its_name or self._is_its_folder or has_points(self.draft, self._mark):
            return True
        # A fine-tuning begins with the history of a training whose folder has stayed.
        if self._mark.folder and self._mark.folder == self._theirs.folder_inode():
            return False
        draft, rows = self.draft, self._mark.rows
        steps = (s.steps[draft.rows[name] < rows] for name, s in draft.run.metrics.items())
        return self._keeps_settings and any(each.any() for each in steps)

    def _was_moved_and_resumed(self) -> bool:
        """A fine-tuning that starts from another's checkpoint has the same history, too."""
        is_alike = self._is_its_folder and self._keeps_settings
        return is_alike and self.went_back and self._old_place is Relation.UNRELATED

    @property
    def _was_pruned(self) -> bool:
        """Results of checkpoints, the earliest of which went with their checkpoints."""
        sink, own = self._comparer.sink, self._ours[0]
        are_results = self._theirs.is_result_of_checkpoint and own.is_result_of_checkpoint
        return (
            are_results and can_read(sink) and bool(after_pruning(self.draft, sink, self._stored))
        )

    @property
    def _is_a_launch_log(self) -> bool:
        sink, theirs = self._comparer.sink, self._theirs
        is_history = theirs.in_checkpoint or self._mark.folder
        if not (is_history and can_read(sink) and self._ours[0].is_within(theirs)):
            return False
        is_shorter = self._overlap is Overlap.ALL_OF_THE_LOG
        return is_shorter or lies_within(sink.as_stored(self.draft.run), self._stored)

    @property
    def _is_near(self) -> bool:
        theirs, own = self._theirs, self._ours[0]
        return self.is_in_place or theirs.is_within(own) or own.is_within(theirs)

    @property
    def _is_its_folder(self) -> bool:
        return self._has_its_inode or any(ours.common_ending(self._theirs) for ours in self._ours)

    @property
    def _has_its_inode(self) -> bool:
        return any(0 != ours.folder_inode() == self._mark.folder for ours in self._ours)

    @property
    def _keeps_settings(self) -> bool:
        return keeps_settings(self.draft, self._mark)

    @property
    def _old_place(self) -> Relation | None:
        return self._comparer.old_place(self.imported, self._mark.reader or self.draft.run.reader)

    @property
    def _stored(self) -> Run:
        return self._comparer.stored(self.imported)

    @cached_property
    def _overlap(self) -> Overlap:
        sink = self._comparer.sink
        if not can_read(sink) or self._mark.is_empty:
            return Overlap.NOTHING
        same_writer = self._theirs.segments[-1] == self._ours[0].segments[-1]
        return overlap_of(sink.as_stored(self.draft.run), self._stored, exact=same_writer)
