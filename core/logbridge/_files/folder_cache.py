"""Keeps the listings of followed folders, and lists one again only when it may have changed.

This polls by `stat`, because inotify is silent about what other machines write to a network
file system.
"""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from logbridge._files.file_types import MEDIA
from logbridge._source.place import Place, is_ordinary, natural

T = TypeVar("T")
State = tuple[Any, ...] | None
BulkKind = Callable[[str, str], str | None]
"""For a folder and a file's name in it: its kind, if it is weights or media and so no log."""

# FAT keeps times to two seconds, and ext3 and some network file systems to one.
_LONGEST_TICK = 2.1
# Some mounted buckets never change a folder's time.
_TRUSTED_SECONDS = 60.0
_SHARE_OF_A_CORE = 0.01
# A few files that are named like weights may be none: MLflow keeps a setting in `base.model`.
_MANY_BULK_FILES = 100
# A data set may have a folder for each sample, so a refresh checks only this many of those.
_IN_TURN = 500


def state_of(path: str) -> State:
    """Changes when a file is written or replaced, or a folder gains or loses a name.

    It is the inode, the size, and the times of modification and change. None if nothing is there.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Schedule:
    """Says when a search must be repeated, from the state of the folders that it read."""

    def __init__(self) -> None:
        self._state: object = None
        self._affordable_at = self._due_at = 0.0

    def is_due(self, state: object) -> bool:
        now = time.monotonic()
        return now >= self._affordable_at and (state != self._state or now >= self._due_at)

    def run(self, search: Callable[[], T], state: object) -> T:
        """`state` must have been taken before the search."""
        now, began = time.monotonic(), time.thread_time()
        found = search()
        rest = (time.thread_time() - began) / _SHARE_OF_A_CORE
        self._affordable_at = now + rest
        if state != self._state:
            # A further change within the same tick of the file system's clock leaves no trace.
            self._state, self._due_at = state, now + _LONGEST_TICK
        else:
            self._due_at = now + max(_TRUSTED_SECONDS, 10 * rest)
        return found


@dataclass
class _Listing:
    path: str
    bulk_kind: BulkKind
    schedule: Schedule = field(default_factory=Schedule)
    entries: dict[str, bool] | None = None
    """Whether each name is a folder's, less the bulk. None if it cannot be listed."""
    bulk: dict[str, str] = field(default_factory=dict)
    children: tuple[Place, list[Place]] | None = None

    def scan(self, state: State) -> None:
        self.children = None
        # Sorting out the bulk is slow only the first time, so it must not put off the next scan.
        found = self.schedule.run(self._list, state)
        if found is None:
            self.entries, self.bulk = None, {}
            return
        self.entries = {}
        others = found.keys() - self.bulk.keys()
        if len(found) - len(others) < len(self.bulk):
            self.bulk = {name: kind for name, kind in self.bulk.items() if name in found}
        for name in others:
            if is_ordinary(found[name]):
                is_folder = found[name].is_dir()
                if not is_folder and (kind := self.bulk_kind(self.path, name)):
                    self.bulk[name] = kind
                else:
                    self.entries[name] = is_folder

    def _list(self) -> dict[str, os.DirEntry[str]] | None:
        try:
            with os.scandir(self.path) as listing:
                return {entry.name: entry for entry in listing}
        except OSError:
            return None

    @property
    def has_much_bulk(self) -> bool:
        return len(self.bulk) > _MANY_BULK_FILES

    @property
    def holds_only_media(self) -> bool:
        return not self.entries and set(self.bulk.values()) == {MEDIA}


class FolderCache:
    """Weights and media are the "bulk". Past a hundred in a folder, they are only counted."""

    def __init__(self, bulk_kind: BulkKind) -> None:
        self._bulk_kind = bulk_kind
        self._current: dict[str, _Listing] = {}
        self._earlier: dict[str, _Listing] = {}
        self._turns: tuple[list[_Listing], list[_Listing]] | None = None
        """The folders to check at each refresh, and those to check in turn."""
        self._next = 0

    def children(self, folder: Place) -> list[Place]:
        listing = self._listing(folder.path)
        if listing.entries is None:
            return replace(folder, lister=None).children()  # which raises the cause
        if listing.children is None or listing.children[0] != folder:
            shown = listing.entries | dict.fromkeys(
                () if listing.has_much_bulk else listing.bulk, False
            )
            names = sorted(shown, key=natural)
            listing.children = folder, [folder.child(name, shown[name]) for name in names]
        return list(listing.children[1])

    def bulk(self, folder: Place) -> tuple[Counter[str], Container[str]]:
        """The count of the folder's weights and media by kind, and their names."""
        bulk = self._listing(folder.path).bulk
        return Counter(bulk.values()), bulk

    def refresh(self) -> bool:
        """Whether any folder has gained or lost something other than bulk."""
        if self._turns is None:
            listings = self._current.values()
            self._turns = (
                [each for each in listings if not each.holds_only_media],
                [each for each in listings if each.holds_only_media],
            )
        always, in_turn = self._turns
        start = self._next if self._next < len(in_turn) else 0
        self._next = start + _IN_TURN
        changed = False
        for listing in (*always, *in_turn[start : self._next]):
            if listing.schedule.is_due(state := state_of(listing.path)):
                before = listing.entries
                listing.scan(state)
                changed |= listing.entries != before
        return changed

    def drop_unused(self) -> None:
        """From now on, only the folders that are asked for again are refreshed."""
        self._earlier, self._current, self._turns = self._current, {}, None

    def clear(self) -> None:
        self._earlier, self._current, self._turns = {}, {}, None

    def _listing(self, path: str) -> _Listing:
        listing = self._current.get(path) or self._earlier.get(path)
        if listing is None:
            listing = _Listing(path, self._bulk_kind)
            listing.scan(state_of(path))
        if path not in self._current:
            self._current[path], self._turns = listing, None
        return listing
