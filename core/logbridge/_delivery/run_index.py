"""An index of a destination's imported runs, so that a log is compared with only a few of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import Mark, held_mark
from logbridge._model import Ints
from logbridge._records.hashes import Hashes
from logbridge._run_names import last_segment
from logbridge._runs.draft import Draft
from logbridge._sink import Held, Sink

# A thousand runs of one log may share a key of the index. Only this many of them are compared.
_CANDIDATES = 32
YOUNG_ROWS = 100
# A moved log keeps the end of its path. It is looked up by its last 4 segments, then 3, and so on.
_ENDINGS = (4, 3, 2, 1)
FULL_REACH = len(_ENDINGS) + 1


@dataclass(eq=False)
class ImportedRun:
    """A run that logbridge made, with its mark parsed."""

    name: str
    held: Held
    mark: Mark

    @cached_property
    def location(self) -> LogLocation:
        return LogLocation.parse(self.mark.source)

    @property
    def is_first(self) -> bool:
        """Whether it is the first of the runs that its files gave."""
        return self.name not in self.mark.siblings[1:]


def first_name(held: Held, mark: Mark | None) -> str:
    """People rename runs, and a sink still finds each by its first name."""
    if mark is None:
        return held.name
    return mark.name or (mark.siblings[0] if len(mark.siblings) == 1 else held.name)


class RunIndex:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.forget()

    def forget(self) -> None:
        """Empty the index, since others may have written meanwhile."""
        self._imported: dict[str, ImportedRun] = {}
        self._names: dict[object, dict[str, None]] = defaultdict(dict)
        self._is_listed = False
        self.__dict__.pop("_beginnings", None)

    def find(self, names: Iterable[str]) -> dict[str, Held]:
        """Ask the sink afresh, and update the index."""
        names = list(dict.fromkeys(names))
        found = dict(self._sink.find(names)) if names else {}
        for name in names:
            mark, imported = held_mark(found.get(name)), self._imported.get(name)
            if mark is None:
                self._imported.pop(name, None)
            elif imported and imported.mark == mark:
                imported.held = found[name]
            else:
                self._add(ImportedRun(name, found[name], mark))
        return found

    def list_all(self) -> None:
        if self._is_listed:
            return
        self._is_listed = True
        for held in self._sink.all_runs():
            mark = held_mark(held)
            if mark and (name := first_name(held, mark)) not in self._imported:
                self._add(ImportedRun(name, held, mark))

    def names(self) -> list[str]:
        return list(self._imported)

    def has_others_than(self, names: Container[str]) -> bool:
        return any(name not in names for name in reversed(self._imported))

    def named(self, name: str) -> ImportedRun | None:
        return self._imported.get(name)

    def stamped(self, stamp: str) -> list[ImportedRun]:
        return [
            imported for imported in self._with(("stamp", stamp)) if imported.mark.stamp == stamp
        ]

    def from_log(self, location: LogLocation) -> list[ImportedRun]:
        """For a log that is a folder, also from the files in it."""
        inside = () if location.id else self._with(("within", location.segments))
        return [*self._with(("log", location.segments, location.id)), *inside]

    def candidates(
        self, draft: Draft, locations: list[LogLocation], reach: int, claimed: Container[str]
    ) -> list[ImportedRun]:
        """The runs that may be the draft's. A higher `reach` adds less likely ones."""
        own, tail = locations[0], last_segment(draft.run.name)
        keys: list[object] = []
        for location in locations:
            keys += [("id", location.id), ("at", location.run_path, location.id, tail)]
            keys += [("at", location.run_path, location.id), ("folder", location.folder_inode())]
            keys += [("ending", location.run_path[-length:]) for length in _ENDINGS[:reach]]
        groups = [self._with(key) for key in dict.fromkeys(keys)]
        if reach == FULL_REACH:
            keys = [("name", draft.run.name), ("within", own.run_path)]
            keys += [("at", own.segments[:-depth], "") for depth in range(1, 5)]
            keys += [("points", f"{draft.digest():016x}")]
            groups += [*map(self._with, keys), self._begun_alike(draft)]
        free = (
            (imported for imported in group if imported.name not in claimed) for group in groups
        )
        return list(dict.fromkeys(imported for group in free for imported in self._first(group)))

    def young_runs(self, may_have_moved: Callable[[ImportedRun], bool]) -> list[ImportedRun]:
        """Runs with so few rows that no hash may find them.

        A log's first rows can read differently once it has grown.
        """
        young = (k for k in self._imported.values() if k.mark.settled_rows <= YOUNG_ROWS)
        return self._first(k for k in young if not k.location.id and may_have_moved(k))

    def _add(self, imported: ImportedRun) -> None:
        mark, location = imported.mark, imported.location
        self._imported[imported.name] = imported
        keys: list[object] = [
            ("name", imported.name),
            ("log", location.segments, location.id),
            ("at", location.run_path, location.id),
            ("at", location.run_path, location.id, last_segment(imported.name)),
            *(("within", location.segments[:-depth]) for depth in range(1, 5)),
            *(("ending", location.run_path[-length:]) for length in _ENDINGS),
        ]
        optional = {"id": location.id, "folder": mark.folder, "stamp": mark.stamp}
        optional["points"] = "" if mark.is_empty else mark.points
        for key in (*keys, *(item for item in optional.items() if item[1])):
            self._names[key][imported.name] = None

    def _with(self, key: object) -> Iterator[ImportedRun]:
        return (self._imported[name] for name in self._names.get(key, ()) if name in self._imported)

    @staticmethod
    def _first(runs: Iterable[ImportedRun]) -> list[ImportedRun]:
        return list(islice(runs, _CANDIDATES))

    def _begun_alike(self, draft: Draft) -> Iterator[ImportedRun]:
        names, rows, hashes = self._beginnings
        for fingerprint in draft.fingerprints:
            within = np.flatnonzero(rows <= len(fingerprint.hashes))
            for at in within[fingerprint.hashes[rows[within] - 1] == hashes[within]]:
                if imported := self._imported.get(names[at]):
                    yield imported

    @cached_property
    def _beginnings(self) -> tuple[list[str], Ints, Hashes]:
        runs = [imported for imported in self._imported.values() if imported.mark.settled_rows > 0]
        rows = np.array([imported.mark.settled_rows for imported in runs], np.int64)
        hashes = np.array([int(imported.mark.rows_hash, 16) for imported in runs], np.uint64)
        return [imported.name for imported in runs], rows, hashes
