"""Whether a held run and a log tell of one training. Both content and place must say so."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

from logbridge._delivery.held_runs import YOUNG_ROWS, Known, last_segment
from logbridge._delivery.mark import (
    begins_with_rows,
    cited,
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
    shared_beginning,
)
from logbridge._run import Run
from logbridge._run_names import Segments
from logbridge._shaping.draft import Draft
from logbridge._sink import Sink

# A shorter id, such as a sheet's name or a serial number, is unique only in its store.
_GLOBAL_ID_LENGTH = 16


class Bond(IntEnum):
    NONE = 0
    COPY = 1
    """It begins with what was imported, from a log that is still in another place."""
    LESSER = 2
    """An older checkpoint or a side log of the training, whose imported log is still there."""
    KIN = 3
    """The training, after it went back to a checkpoint or changed to another log."""
    SAME = 4


@dataclass
class Surroundings:
    """What a command knows beyond the log in hand."""

    read_at: Callable[[str, str], list[Draft]]
    """The runs in the log at a local path, by the reader of that name."""
    prefix: str = ""
    """`--name`, outside which no run is taken."""
    outside_readers: frozenset[str] = frozenset()
    names: set[str] = field(default_factory=set)
    homes: set[Segments] = field(default_factory=set)
    """With `names`, those of all logs that the command found."""


class Judge:
    """Keeps what was costly to learn about a destination's runs."""

    def __init__(self, sink: Sink, around: Surroundings) -> None:
        self.sink, self.around = sink, around
        self.errors: dict[Draft, Exception] = {}
        self._small: dict[Known, Run] = {}
        self._there: dict[tuple[Known, str], bool | None] = {}

    def stored(self, known: Known) -> Run:
        run = self._small.get(known) or self.sink.read(known.held)
        if known.mark.rows <= YOUNG_ROWS:
            self._small[known] = run
        return run

    def is_still_there(self, known: Known, reader: str) -> bool | None:
        """Whether the run's log is where it was, and not another in its stead. None if unknown."""
        if (known, reader) not in self._there:
            self._there[known, reader] = self._look(known, reader)
        return self._there[known, reader]

    def _look(self, known: Known, reader: str) -> bool | None:
        paths = known.origin.remains()
        if paths is None or (paths and known.origin.id):
            return None
        for path in paths:
            pairs = [Pair(self, draft, known) for draft in self.around.read_at(path, reader)]
            # What cannot be read now may still be that log.
            if not pairs or any(pair.continues or pair.branches for pair in pairs):
                return True
        return False


def origins_of(draft: Draft) -> list[Origin]:
    """Its own log's first."""
    sources = [draft.run.source, *(h.source for h in draft.histories), *draft.parts.values()]
    places = (place for history in draft.histories for place, _, _ in history.files)
    sources += [place.origin for place in places if not sources[0].startswith(place.origin)]
    return [Origin.parse(cited(source)) for source in dict.fromkeys(sources) if source]


class Pair:
    def __init__(
        self, judge: Judge, draft: Draft, known: Known, origins: list[Origin] | None = None
    ) -> None:
        self.draft, self.known = draft, known
        self._judge, self._mark, self._theirs = judge, known.mark, known.origin
        self._ours = origins or origins_of(draft)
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
            there = self._is_still_there
            if there or (there is None and not self._has_its_name):
                return Bond.COPY
            # Trainings with one seed begin alike, so one that is called otherwise must show more.
            alike = self._has_its_name or self._is_its_folder or self._keeps_settings
            return Bond.SAME if alike else Bond.NONE
        return Bond.KIN if self._was_moved_and_resumed() else Bond.NONE

    @property
    def rank(self) -> tuple[int, ...]:
        """Of the pairs that compete for a run or a log, the highest wins."""
        return self.bond, self.is_at_home, *self.likeness, self._mark.rows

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
    def branches(self) -> bool:
        """A checkpoint's history, which parts from the imported one after a common beginning."""
        has_checkpoints = any(each.in_checkpoint for each in (self._theirs, *self._ours))
        return has_checkpoints and self._shared >= Shared.BEGINNING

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
            return Bond.KIN if self.branches else Bond.NONE
        is_gone = not theirs.is_file_at(theirs.path) and theirs.remains() is not None
        if theirs.in_checkpoint and own.in_checkpoint and not self.is_at_home:
            return Bond.NONE
        if is_gone and self.is_at_home and self._was_pruned:
            return Bond.KIN
        if is_gone and (self.is_at_home or not self._is_still_there):
            is_another_log = theirs.segments[-1] != own.segments[-1]
            is_whole = is_another_log and self._shared is Shared.ALL_OF_THE_STORED
            return Bond.KIN if self.branches or is_whole else Bond.NONE
        if not (self.branches and self._shared > Shared.BEGINNING):
            return Bond.NONE
        return Bond.LESSER if theirs.in_checkpoint else Bond.KIN

    def _was_moved_and_resumed(self) -> bool:
        """A fine-tuning that starts from another's checkpoint has the same history, too."""
        is_alike = self._is_its_folder and self._keeps_settings
        return is_alike and self.branches and self._is_still_there is False

    @property
    def _was_pruned(self) -> bool:
        """Results of checkpoints, the earliest of which went with their checkpoints."""
        sink, own = self._judge.sink, self._ours[0]
        are_results = self._theirs.is_result_of_checkpoint and own.is_result_of_checkpoint
        return (
            are_results and can_read(sink) and bool(after_pruning(self.draft, sink, self._stored))
        )

    @property
    def _is_near(self) -> bool:
        """In one run folder, and no log that this command reads apart from the one in hand."""
        theirs, own = self._theirs, self._ours[0]
        if self.is_at_home:
            return True
        is_nested = theirs.is_within(own) or own.is_within(theirs)
        return is_nested and theirs.home not in self._judge.around.homes

    @property
    def _is_its_folder(self) -> bool:
        """By its name, or by the inode that a rename keeps."""
        name, number = self._theirs.home[-1], self._mark.folder or None
        return any(ours.home[-1] == name or ours.folder_number() == number for ours in self._ours)

    @property
    def _keeps_settings(self) -> bool:
        return keeps_settings(self.draft, self._mark)

    @property
    def _is_still_there(self) -> bool | None:
        return self._judge.is_still_there(self.known, self._mark.reader or self.draft.run.reader)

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
