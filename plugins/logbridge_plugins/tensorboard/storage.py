"""The few things that the sink does to a log directory, on this machine or behind a URL.

Paths are relative to the directory.
"""

from __future__ import annotations

import mmap
import os
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain, takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Protocol

from logbridge_plugins.tensorboard.file_names import LOCK_FILE, PART_FILE, beside_namesake

Sizes = dict[str, int]
"""The size of each file in a folder, by name."""


class Storage(Protocol):
    shown: str
    """As the user gave it, less any password."""
    address: str
    lock_file: str

    def files(self, folder: PurePosixPath) -> Sizes: ...

    def apart(self, folder: PurePosixPath) -> PurePosixPath:
        """The folder, or its stand-in if one that differs only in letter case was there first."""

    def event_folders(self, root: PurePosixPath) -> Iterable[tuple[PurePosixPath, Sizes]]:
        """Each folder from `root` down that has an event file."""

    def open(self, file: PurePosixPath) -> AbstractContextManager[IO[bytes]]: ...

    def endings(self, file: PurePosixPath, size: int) -> Iterator[bytes | mmap.mmap]:
        """Ever longer ends of the file. The last is all of it."""

    def create(self, file: PurePosixPath, records: Iterable[bytes]) -> None:
        """The file appears whole or not at all."""

    def can_extend(self, size: int) -> bool: ...

    def extend(self, file: PurePosixPath, size: int, records: Iterable[bytes]) -> None: ...

    def empty(self, file: PurePosixPath) -> None: ...

    def remove(self, file: PurePosixPath) -> None: ...

    def remove_if_empty(self, folder: PurePosixPath) -> None:
        """Also the folders above it that this leaves empty."""


def storage_at(where: str) -> Storage:
    if where.startswith("file://"):
        path = where.removeprefix("file://")
        # In file:///C:/x, the slash before the drive is the URL's.
        return LocalStorage(re.sub("^/(?=[A-Za-z]:)", "", path) if os.name == "nt" else path)
    if re.match(r"[a-z][\w+.-]+(://|::)", where):
        from logbridge_plugins.tensorboard.remote import RemoteStorage

        return RemoteStorage(where)
    return LocalStorage(where)


class LocalStorage:
    def __init__(self, where: str) -> None:
        self.shown = str(Path(where).expanduser())
        self._root = Path(self.shown).resolve()
        self.address, self.lock_file = str(self._root), str(self._root / LOCK_FILE)
        self._spellings: dict[PurePosixPath, dict[str, set[str]]] = {}
        """By folder, the names in it under their folded forms."""

    def apart(self, folder: PurePosixPath) -> PurePosixPath:
        """On any disk, since a log directory may be copied to Windows or macOS."""
        found = PurePosixPath()
        for name in folder.parts:
            if not self._alike(found, name) and (self._root / found / name).exists():
                self._list(found)
            alike, other = self._alike(found, name), beside_namesake(name)
            is_taken = alike and _composed(name) not in alike
            found /= other if is_taken or self._alike(found, other) else name
        return found

    def reserve(self, folder: PurePosixPath) -> None:
        """From now on `apart` counts it as there. A listing that is yet to be made will show it."""
        for each in [folder, *folder.parents][:-1]:
            if each.parent in self._spellings:
                self._alike(each.parent, each.name).add(_composed(each.name))

    def _alike(self, folder: PurePosixPath, name: str) -> set[str]:
        """The names there that differ from this one in letter case at most."""
        if folder not in self._spellings:
            self._list(folder)
        return self._spellings[folder][_composed(name).casefold()]

    def _list(self, folder: PurePosixPath) -> None:
        spellings = self._spellings.setdefault(folder, defaultdict(set))
        with suppress(OSError):
            for each in map(_composed, os.listdir(self._root / folder)):
                spellings[each.casefold()].add(each)

    def files(self, folder: PurePosixPath) -> Sizes:
        try:
            with os.scandir(self._root / folder) as entries:
                files = [entry for entry in entries if entry.is_file()]
        except (FileNotFoundError, NotADirectoryError):
            return {}
        sizes = {}
        for entry in files:
            with suppress(FileNotFoundError):
                sizes[entry.name] = entry.stat().st_size
        return sizes

    def event_folders(self, root: PurePosixPath) -> Iterator[tuple[PurePosixPath, Sizes]]:
        for path in _event_folders(self._root / root):
            folder = PurePosixPath(*path.relative_to(self._root).parts)
            with suppress(OSError):
                yield folder, self.files(folder)

    def open(self, file: PurePosixPath) -> IO[bytes]:
        return (self._root / file).open("rb")

    def endings(self, file: PurePosixPath, size: int) -> Iterator[mmap.mmap]:
        with (
            self.open(file) as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            yield data

    def create(self, file: PurePosixPath, records: Iterable[bytes]) -> None:
        folder = self._root / file.parent
        made = list(takewhile(lambda path: not path.exists(), chain([folder], folder.parents)))
        part = folder / PART_FILE
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with part.open("wb") as stream:
                stream.writelines(records)
            part.replace(self._root / file)
            self.reserve(file.parent)
        except BaseException:
            with suppress(OSError):
                part.unlink(missing_ok=True)
                for path in made:
                    path.rmdir()
            raise

    def can_extend(self, size: int) -> bool:
        return True

    def extend(self, file: PurePosixPath, size: int, records: Iterable[bytes]) -> None:
        with (self._root / file).open("r+b", buffering=0) as stream:
            size = stream.seek(0, os.SEEK_END)
            try:
                for chunk in records:
                    view = memoryview(chunk)
                    while view:
                        view = view[stream.write(view) :]
            except BaseException:
                stream.truncate(size)
                raise

    def empty(self, file: PurePosixPath) -> None:
        os.truncate(self._root / file, 0)

    def remove(self, file: PurePosixPath) -> None:
        (self._root / file).unlink()

    def remove_if_empty(self, folder: PurePosixPath) -> None:
        with suppress(OSError):
            for each in [folder, *folder.parents][:-1]:
                (self._root / each).rmdir()


def _event_folders(root: Path) -> Iterator[Path]:
    """Each folder once, even if links lead to it."""
    pending, seen = deque([root]), set(root.parents)
    while pending:
        folder = pending.popleft()
        if (real := Path(os.path.realpath(folder))) in seen:
            continue
        seen.add(real)
        has_events = False
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                has_events = has_events or "tfevents" in entry.name
                if entry.is_dir(follow_symlinks=False):
                    pending.appendleft(folder / entry.name)
                elif entry.is_symlink() and os.path.isdir(entry):
                    # Links wait, so that `latest -> bert` does not give that run its name.
                    pending.append(folder / entry.name)
        if has_events:
            yield folder


def _composed(name: str) -> str:
    """macOS may list an accent apart from its letter."""
    return unicodedata.normalize("NFC", name)
