"""Whether a held run and a log tell of one training. Both content and place must say so."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property

from logbridge._delivery.held_runs import YOUNG_ROWS, Known, last_segment
from logbridge._delivery.mark import (
    begins_with_rows,
    completes,
    continues,
    has_points,
    keeps_settings,
)
from logbridge._delivery.origins import Origin
from logbridge._delivery.stored_points import (
    Shared,
    after_pruning,
    can_read,
    first_lost,
    has_all_stored,
    lies_within,
    shared_beginning,
)
from logbridge._delivery.surroundings import Surroundings, origins_of
from logbridge._run import Run
from logbridge._shaping.draft import Draft
from logbridge._sink import Sink

# A shorter id, such as a sheet's name or a serial number, is unique only in its store.
_GLOBAL_ID_LENGTH = 16


class Bond(IntEnum):
    NONE = 0
    COPY = 1
    """It begins with what was imported, from a log that is still in another place."""
    LESSER = 2
    """An older checkpoint or a side log of the training, with less than the run has."""
    KIN = 3
    """The training, after it went back to a checkpoint or changed to another log."""
    SAME = 4


class Judge:
    """Keeps what was costly to learn about a destination's runs."""

    def __init__(self, sink: Sink, around: Surroundings) -> None:
        self.sink, self.around = sink, around
        self.errors: dict[Draft, Exception] = {}
        self._pairs: dict[tuple[Draft, Known], Pair] = {}
        self._origins: dict[Draft, list[Origin]] = {}
        self._small: dict[Known, Run] = {}
        self._there: dict[tuple[Known, str], Bond | None] = {}

    def origins(self, draft: Draft) -> list[Origin]:
        if draft not in self._origins:
            self._origins[draft] = origins_of(draft)
        return self._origins[draft]

    def pair(self, draft: Draft, known: Known) -> Pair:
        if (draft, known) not in self._pairs:
            self._pairs[draft, known] = Pair(self, draft, known, self.origins(draft))
        return self._pairs[draft, known]

    def stored(self, known: Known) -> Run:
        run = self._small.get(known) or self.sink.read(known.held)
        if known.mark.rows <= YOUNG_ROWS:
            self._small[known] = run
        return run

    def old_place(self, known: Known, reader: str) -> Bond | None:
        """How the run is tied to what lies now where its log lay. None if that is unknown."""
        if (known, reader) not in self._there:
            self._there[known, reader] = self._look(known, reader)
        return self._there[known, reader]

    def _look(self, known: Known, reader: str) -> Bond | None:
        paths = known.origin.remains()
        if paths is None or (paths and known.origin.id):
            return None
        bond = Bond.NONE
        for path in paths:
            drafts = self.around.read_at(path, reader)
            pairs = [Pair(self, draft, known, origins_of(draft)) for draft in drafts or ()]
            # What cannot be read now may still be that log.
            if drafts is None or any(pair.continues for pair in pairs):
                return Bond.SAME
            if not bond and any(pair.went_back for pair in pairs):
                bond = Bond.KIN
        return bond


class Pair:
    def __init__(self, judge: Judge, draft: Draft, known: Known, origins: list[Origin]) -> None:
        self.draft, self.known = draft, known
        self._judge, self._mark, self._theirs = judge, known.mark, known.origin
        self._ours = origins
        self._has_its_name = known.name == draft.run.name

    @cached_property
    def bond(self) -> Bond:
        try:
            return self._bond()
        except Exception as error:
            self._judge.errors[self.draft] = error
            return Bond.NONE

    def _bond(self) -> Bond:
        if self._theirs.id and self._ours[0].id:
            if all(origin.id != self._theirs.id for origin in self._ours):
                return Bond.NONE
            if self.is_at_home or len(self._theirs.id) >= _GLOBAL_ID_LENGTH:
                return self._by_id()
        if self.is_at_home and self.continues:
            return Bond.SAME
        if self._is_near and (bond := self._within_the_run_folder()):
            return bond
        if self.continues:
            there = self._old_place
            if there or (there is None and not self._has_its_name):
                return Bond.COPY
            return Bond.SAME if self._was_moved() else Bond.NONE
        return Bond.KIN if self._was_moved_and_resumed() else Bond.NONE

    @property
    def rank(self) -> tuple[int, ...]:
        """Of the pairs that compete for a run or a log, the highest wins."""
        has_all = self.bond is Bond.KIN and self._shared is Shared.ALL_OF_THE_STORED
        ending = max(ours.common_ending(self._theirs) for ours in self._ours)
        return self.bond, has_all, self.is_at_home, ending, *self.likeness, self._mark.rows

    @cached_property
    def likeness(self) -> tuple[bool, ...]:
        """What tells the runs of one file apart, since its bytes and rows may continue them all."""
        draft, mark = self.draft, self._mark
        return (
            self.has_only_grown,
            any(begins_with_rows(history, mark) for history in draft.histories),
            mark.code == draft.code and mark.siblings[draft.position :][:1] == [self.known.name],
            self._has_its_name,
            last_segment(self.known.name) == last_segment(draft.run.name),
            self.known.is_first and draft.position == 0,
            len(mark.siblings) == 1 and draft.is_first_of_its_log,
            mark.siblings[1:][-1:] == [self.known.name] and draft.is_last_of_several,
        )

    @cached_property
    def has_only_grown(self) -> bool:
        draft, mark = self.draft, self._mark
        return has_points(draft, mark) or completes(draft.since(mark.rows), draft, mark)

    @cached_property
    def is_at_home(self) -> bool:
        theirs = self._theirs
        if any(ours.home == theirs.home and ours.id == theirs.id for ours in self._ours):
            return True
        places = (place for history in self.draft.histories for place, _, _ in history.files)
        local = (place.path for place in places if place.fs is None)
        return self._ours[0].id == theirs.id and any(map(theirs.is_file_at, local))

    @cached_property
    def continues(self) -> bool:
        """The log has all that was imported."""
        draft, mark, sink = self.draft, self._mark, self._judge.sink
        if has_points(draft, mark) or continues(draft, mark):
            return True
        if mark.is_empty or not can_read(sink):
            return False
        if not mark.was_text and draft.anchor is None and has_all_stored(draft, sink, self._stored):
            return True
        # Another reader may now take a folder, and know its points by other names.
        read_anew = mark.code != draft.code and self._theirs == self._ours[0]
        return read_anew and not first_lost(draft, sink, self._stored, by_name=False)

    @property
    def went_back(self) -> bool:
        """A checkpoint's history, which parts from the imported one after a common beginning.

        So does another training with that seed, which shows by its settings or by its folder.
        """
        mark, around = self._mark, self._judge.around
        if not any(ours.in_checkpoint for ours in self._ours):
            return False
        lies_now = around.folders.get(mark.folder)
        if lies_now and self._theirs.home != lies_now and not self._has_its_inode:
            return False
        if self._shared is Shared.BEGINNING and mark.ended and not self._keeps_settings:
            return False
        return self._shared >= Shared.BEGINNING

    def _by_id(self) -> Bond:
        if self.continues:
            return Bond.SAME
        if not self.is_at_home and self._theirs.remains() != []:
            return Bond.LESSER
        kept = can_read(self._judge.sink) and self._stored.metrics.keys()
        has_all = kept and kept <= self._judge.sink.as_stored(self.draft.run).metrics.keys()
        return Bond.KIN if has_all else Bond.NONE

    def _within_the_run_folder(self) -> Bond:
        theirs, own = self._theirs, self._ours[0]
        if any(ours.segments == theirs.segments for ours in self._ours):
            return Bond.KIN if self.went_back else Bond.NONE
        if theirs.in_checkpoint and own.in_checkpoint and not self.is_at_home:
            return Bond.NONE
        is_another_log = theirs.segments[-1] != own.segments[-1]
        takes_over = is_another_log and self._shared is Shared.ALL_OF_THE_STORED
        if not self.is_at_home and theirs.home in self._judge.around.homes:
            # This command reads the folder's own log apart, so that may be another training now.
            return (
                Bond.KIN if takes_over and self._old_place in (Bond.NONE, Bond.KIN) else Bond.NONE
            )
        is_gone = not theirs.is_file_at(theirs.path) and theirs.remains() is not None
        if is_gone and (self.is_at_home or not self._old_place):
            if self.went_back or takes_over or (self.is_at_home and self._was_pruned):
                return Bond.KIN
        elif self.went_back and self._shared > Shared.BEGINNING:
            return Bond.LESSER if theirs.in_checkpoint else Bond.KIN
        return Bond.LESSER if is_another_log and self._is_a_side_log else Bond.NONE

    def _was_moved(self) -> bool:
        """Trainings with one seed begin alike, so one that is called otherwise must show more."""
        if self._has_its_name or self._is_its_folder or has_points(self.draft, self._mark):
            return True
        # A fine-tuning begins with the history of a training whose folder has stayed.
        if self._mark.folder and self._mark.folder == self._theirs.folder_number():
            return False
        draft, rows = self.draft, self._mark.rows
        steps = (s.steps[draft.rows[name] < rows] for name, s in draft.run.metrics.items())
        return self._keeps_settings and any(each.any() for each in steps)

    def _was_moved_and_resumed(self) -> bool:
        """A fine-tuning that starts from another's checkpoint has the same history, too."""
        is_alike = self._is_its_folder and self._keeps_settings
        return is_alike and self.went_back and self._old_place is Bond.NONE

    @property
    def _was_pruned(self) -> bool:
        """Results of checkpoints, the earliest of which went with their checkpoints."""
        sink, own = self._judge.sink, self._ours[0]
        are_results = self._theirs.is_result_of_checkpoint and own.is_result_of_checkpoint
        return (
            are_results and can_read(sink) and bool(after_pruning(self.draft, sink, self._stored))
        )

    @property
    def _is_a_side_log(self) -> bool:
        sink, theirs = self._judge.sink, self._theirs
        is_history = theirs.in_checkpoint or self._mark.folder
        if not (is_history and can_read(sink) and self._ours[0].is_within(theirs)):
            return False
        is_shorter = self._shared is Shared.ALL_OF_THE_LOG
        return is_shorter or lies_within(sink.as_stored(self.draft.run), self._stored)

    @property
    def _is_near(self) -> bool:
        theirs, own = self._theirs, self._ours[0]
        return self.is_at_home or theirs.is_within(own) or own.is_within(theirs)

    @property
    def _is_its_folder(self) -> bool:
        return self._has_its_inode or any(ours.common_ending(self._theirs) for ours in self._ours)

    @property
    def _has_its_inode(self) -> bool:
        return any(0 != ours.folder_number() == self._mark.folder for ours in self._ours)

    @property
    def _keeps_settings(self) -> bool:
        return keeps_settings(self.draft, self._mark)

    @property
    def _old_place(self) -> Bond | None:
        return self._judge.old_place(self.known, self._mark.reader or self.draft.run.reader)

    @property
    def _stored(self) -> Run:
        return self._judge.stored(self.known)

    @cached_property
    def _shared(self) -> Shared:
        sink = self._judge.sink
        if not can_read(sink) or self._mark.is_empty:
            return Shared.NOTHING
        same_writer = self._theirs.segments[-1] == self._ours[0].segments[-1]
        return shared_beginning(sink.as_stored(self.draft.run), self._stored, exact=same_writer)
