"""Arranges an archive's flat list of members as the folders that unpacking it would give."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from typing import Any, NamedTuple

# As many as Linux follows before it takes them for a loop.
_MOST_LINKS = 40


class Member(NamedTuple):
    """A file if it has an entry, else a symbolic link if it has a target, else a folder."""

    name: str
    entry: Any = None
    link: str | None = None


def member_path(name: str) -> str:
    """Without the leading `/`, `./` or `../` that `tar -P` and `tar -C folder .` store."""
    return posixpath.normpath(f"/{name}").lstrip("/")


class MemberTree:
    """Paths have no leading slash, and the root is "". A link never leads out of the archive."""

    def __init__(self, members: Iterable[Member]) -> None:
        self.folders: dict[str, set[str]] = {"": set()}
        """The names in each."""
        self._leaves: dict[str, Member] = {}
        for member in members:
            path = member_path(member.name)
            if member.entry is None and member.link is None:
                self.folders.setdefault(path, set())
            else:
                # `tar -r` appends a newer copy under the same name.
                self._leaves[path] = member
            while path:
                path, _, name = path.rpartition("/")
                self.folders.setdefault(path, set()).add(name)

    def children(self, folder: str) -> list[str]:
        """Less broken links, and links to folders, which are reached by their own paths."""
        real = self.real_path(folder)
        names = () if real is None else self.folders.get(real, ())
        paths = (posixpath.join(folder, name) for name in names)
        return [path for path in paths if not self.is_link(path) or self.entry(path)]

    def entry(self, path: str) -> Any:
        """Of the file at that path, if there is one."""
        real = self.real_path(path)
        return None if real is None or real in self.folders else self._leaves[real].entry

    def is_link(self, path: str) -> bool:
        leaf = self._leaves.get(path)
        return leaf is not None and leaf.link is not None and path not in self.folders

    def real_path(self, path: str) -> str | None:
        """With all links followed. None if nothing is there."""
        real, ahead, links = "", path.split("/")[::-1], 0
        while ahead:
            name = ahead.pop()
            if name in ("", "."):
                continue
            if name == ".." and real:
                real = real.rpartition("/")[0]
            elif name not in self.folders.get(real, ()) or links > _MOST_LINKS:
                return None
            elif self.is_link(step := f"{real}/{name}" if real else name):
                target, links = self._leaves[step].link or "", links + 1
                ahead += target.split("/")[::-1]
                real = "" if target.startswith("/") else real
            else:
                real = step
        return real

    def leads_to_all(self, folder: str) -> bool:
        """Whether it is only part of the path of what was packed, as in `home/me/.cache/runs`."""
        path = ""
        while len(names := self.folders[path]) == 1:
            inner = posixpath.join(path, *names)
            if inner not in self.folders:
                break
            if path == folder:
                return True
            path = inner
        return False
