"""Notices that a followed glob matches other paths, without searching at every look."""

from __future__ import annotations

import glob
import os
from pathlib import PurePath

from logbridge._files.folder_cache import Schedule, state_of


class FollowedPath:
    """A local path or glob that the user gave."""

    def __init__(self, text: str) -> None:
        exists = os.path.exists(text)
        self._text = text if exists else os.path.expanduser(text)
        self._is_glob = glob.has_magic(text) and not exists
        self.matches = [] if self._is_glob else [self._text]
        self._folders: list[str] = []
        self._schedule = Schedule()
        self.refresh()

    def refresh(self) -> bool:
        """Whether the matches have changed."""
        before = self.matches
        if self._is_glob and self._schedule.is_due(state := list(map(state_of, self._folders))):
            self._schedule.run(self._search, state)
        return self.matches != before

    def _search(self) -> None:
        parts = PurePath(self._text).parts
        # A match comes or goes by a change in a folder that matches some beginning of the glob.
        beginnings = range(1, len(parts) + (parts[-1] == "**"))
        folders = {
            folder
            for end in beginnings
            if end == len(parts) or glob.has_magic(os.path.join(*parts[: end + 1]))
            for folder in glob.glob(os.path.join(*parts[:end], ""), recursive=True)
        }
        self._folders = sorted(folders | ({os.curdir} if glob.has_magic(parts[0]) else set()))
        self.matches = sorted(glob.glob(self._text, recursive=True))
