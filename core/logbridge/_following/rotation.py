"""A private copy of a followed file, which outlives the file's rotation."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from contextlib import suppress

_PROBE = 4096


class Mirror:
    """Holds what the file held before each rotation, then what it holds now."""

    def __init__(self, path: str, scratch: str) -> None:
        self._path = path
        handle, self.copy = tempfile.mkstemp(dir=scratch)
        os.close(handle)
        self._base = 0
        """How much of the copy came from earlier files."""

    @property
    def rotated(self) -> bool:
        return self._base > 0

    def catch_up(self, path: str | None = None) -> bool:
        """Copy what was added. False if the file no longer begins with what was copied."""
        try:
            with open(path or self._path, "rb") as file, open(self.copy, "r+b") as copy:
                copied = copy.seek(0, os.SEEK_END) - self._base
                for at in (0, max(copied - _PROBE, 0)):
                    file.seek(at)
                    copy.seek(self._base + at)
                    known = copy.read(_PROBE)
                    if file.read(len(known)) != known:
                        return False
                shutil.copyfileobj(file, copy)
        except FileNotFoundError:
            return False
        return True

    def start_over(self) -> None:
        """The file was rewritten, and what it held before no longer counts."""
        os.truncate(self.copy, self._base)
        self.catch_up()

    def rotate(self) -> None:
        """The file is a new one that goes on where the old one ended."""
        folder, name = os.path.split(self._path)
        # The writer may have added lines to the old file just before it was moved aside.
        for sibling in sorted(os.listdir(folder)):
            if is_rotated_name(sibling, name):
                with suppress(OSError):
                    if self.catch_up(os.path.join(folder, sibling)):
                        break
        with open(self.copy, "r+b") as copy:
            copy.seek(-1, os.SEEK_END)
            if copy.read(1) not in (b"\n", b"\0"):
                copy.write(b"\n")
            self._base = copy.tell()
        self.catch_up()


def is_rotated_name(candidate: str, original: str) -> bool:
    """As in `run.log.1`, `run.log-20240301` and `run.log.old`."""
    suffix = candidate.removeprefix(original) if candidate.startswith(original) else ""
    return bool(re.fullmatch(r"[.-](?:\d[\d_-]*|old|bak)(?:\.\w+)?", suffix))
