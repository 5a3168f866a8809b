"""The runs that a destination holds, indexed so that a log meets only those that may be its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from logbridge._delivery.mark import Mark, held_mark
from logbridge._delivery.origins import Origin
from logbridge._reading.fingerprints import Hashes
from logbridge._run import Ints
from logbridge._shaping.draft import Draft
from logbridge._sink import Held, Sink

# Of the runs that share one key, such as a log's thousand labelled runs, so many are compared.
_CANDIDATES = 32
YOUNG_ROWS = 100
# A moved log keeps the end of its path. These many segments of it are looked up, in turn.
_ENDINGS = (4, 3, 2, 1)
FULL_REACH = len(_ENDINGS) + 1


@dataclass(eq=False)
class Known:
    """A run that logbridge made."""

    name: str
    held: Held
    mark: Mark

    @cached_property
    def origin(self) -> Origin:
        return Origin.parse(self.mark.source)

    @property
    def is_first(self) -> bool:
        """Of the runs that its files gave."""
        return self.name not in self.mark.siblings[1:]


class HeldRuns:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.forget()

    def forget(self) -> None:
        """For when others may have written since the last look."""
        self._known: dict[str, Known] = {}
        self._names: dict[object, dict[str, None]] = defaultdict(dict)
        self._is_listed = False
        self.__dict__.pop("_beginnings", None)

    def find(self, names: Iterable[str]) -> dict[str, Held]:
        """As they are now."""
        names = list(dict.fromkeys(names))
        found = dict(self._sink.find(names)) if names else {}
        for name in names:
            mark, known = held_mark(found.get(name)), self._known.get(name)
            if mark is None:
                self._known.pop(name, None)
            elif known and known.mark == mark:
                known.held = found[name]
            else:
                self._add(Known(name, found[name], mark))
        return found

    def list_all(self) -> None:
        if self._is_listed:
            return
        self._is_listed = True
        for held in self._sink.all_runs():
            if mark := held_mark(held):
                # People rename runs, and a sink still finds each by its first name.
                sole = mark.siblings[0] if len(mark.siblings) == 1 else held.name
                if (name := mark.name or sole) not in self._known:
                    self._add(Known(name, held, mark))

    def named(self, name: str) -> Known | None:
        return self._known.get(name)

    def stamped(self, stamp: str) -> list[Known]:
        return [known for known in self._with(("stamp", stamp)) if known.mark.stamp == stamp]

    def from_log(self, origin: Origin) -> list[Known]:
        """For a log that is a folder, also from the files in it."""
        inside = () if origin.id else self._with(("within", origin.segments))
        return [*self._with(("log", origin.segments, origin.id)), *inside]

    def candidates(
        self, draft: Draft, origins: list[Origin], reach: int, claimed: Container[str]
    ) -> list[Known]:
        """The runs that may be the draft's. A higher `reach` adds less likely ones."""
        own, tail = origins[0], last_segment(draft.run.name)
        keys: list[object] = []
        for origin in origins:
            keys += [("id", origin.id), ("at", origin.home, origin.id, tail)]
            keys += [("at", origin.home, origin.id), ("folder", origin.folder_number())]
            keys += [("ending", origin.home[-length:]) for length in _ENDINGS[:reach]]
        groups = [self._with(key) for key in dict.fromkeys(keys)]
        if reach == FULL_REACH:
            keys = [("name", draft.run.name), ("within", own.home)]
            keys += [("at", own.segments[:-depth], "") for depth in range(1, 5)]
            keys += [("points", f"{draft.digest():016x}")]
            groups += [*map(self._with, keys), self._begun_alike(draft)]
        free = ((known for known in group if known.name not in claimed) for group in groups)
        return list(dict.fromkeys(known for group in free for known in self._first(group)))

    def strays(self, may_have_moved: Callable[[Known], bool]) -> list[Known]:
        """Runs that their rows may not lead to: a log's first rows read otherwise as it grows."""
        young = (k for k in self._known.values() if k.mark.settled_rows <= YOUNG_ROWS)
        return self._first(k for k in young if not k.origin.id and may_have_moved(k))

    def _add(self, known: Known) -> None:
        mark, origin = known.mark, known.origin
        self._known[known.name] = known
        keys: list[object] = [
            ("name", known.name),
            ("log", origin.segments, origin.id),
            ("at", origin.home, origin.id),
            ("at", origin.home, origin.id, last_segment(known.name)),
            *(("within", origin.segments[:-depth]) for depth in range(1, 5)),
            *(("ending", origin.home[-length:]) for length in _ENDINGS),
        ]
        optional = {"id": origin.id, "folder": mark.folder, "stamp": mark.stamp}
        optional["points"] = "" if mark.is_empty else mark.points
        for key in (*keys, *(item for item in optional.items() if item[1])):
            self._names[key][known.name] = None

    def _with(self, key: object) -> Iterator[Known]:
        return (self._known[name] for name in self._names.get(key, ()) if name in self._known)

    @staticmethod
    def _first(runs: Iterable[Known]) -> list[Known]:
        return list(islice(runs, _CANDIDATES))

    def _begun_alike(self, draft: Draft) -> Iterator[Known]:
        names, rows, hashes = self._beginnings
        for history in draft.histories:
            within = np.flatnonzero(rows <= len(history.hashes))
            for at in within[history.hashes[rows[within] - 1] == hashes[within]]:
                if known := self._known.get(names[at]):
                    yield known

    @cached_property
    def _beginnings(self) -> tuple[list[str], Ints, Hashes]:
        runs = [known for known in self._known.values() if known.mark.settled_rows > 0]
        rows = np.array([known.mark.settled_rows for known in runs], np.int64)
        hashes = np.array([int(known.mark.rows_hash, 16) for known in runs], np.uint64)
        return [known.name for known in runs], rows, hashes


def last_segment(name: str) -> str:
    return name.rpartition("/")[2]
