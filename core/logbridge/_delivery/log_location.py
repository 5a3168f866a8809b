"""Where a log lies now, or lay when it was imported, as far as the `source` of its mark tells."""

from __future__ import annotations

import glob
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import eq

from logbridge._run_names import Segments, is_checkpoint_result, is_in_checkpoint, run_path


@dataclass(frozen=True)
class LogLocation:
    path: str
    id: str = ""
    """A tracker's id for one run of the store at `path`."""

    @classmethod
    def parse(cls, source: str) -> LogLocation:
        path, bracket, run_id = source.rpartition(" [")
        is_stored_run = bracket and source.endswith("]") and not os.path.exists(source)
        return cls(path, run_id[:-1]) if is_stored_run else cls(source)

    @cached_property
    def segments(self) -> Segments:
        # Only the folder is resolved: a cache links each file to a blob with a meaningless name.
        folder, name = os.path.split(self.path)
        path = os.path.join(os.path.realpath(folder), name) if self._is_local else self.path
        return tuple(path.replace(os.sep, "/").split("/"))

    @cached_property
    def run_path(self) -> Segments:
        """The same for all of a training's checkpoints, and for its log in any format."""
        return run_path(self.segments, is_folder=False)

    @property
    def in_checkpoint(self) -> bool:
        return is_in_checkpoint(self.segments)

    @property
    def is_result_of_checkpoint(self) -> bool:
        return is_checkpoint_result(self.segments)

    def is_within(self, other: LogLocation) -> bool:
        """Whether it lies in the other's run folder."""
        return self.segments[: len(other.run_path)] == other.run_path

    def common_ending(self, other: LogLocation) -> int:
        """How many last segments their run paths share."""
        return sum(takewhile(bool, map(eq, reversed(self.run_path), reversed(other.run_path))))

    def is_file_at(self, path: str) -> bool:
        with suppress(OSError, ValueError):
            return self._is_local and os.path.samefile(self.path, path)
        return False

    def folder_inode(self) -> int:
        """The inode of the folder that holds the checkpoints, which a rename keeps. Else 0."""
        with suppress(OSError, ValueError):
            if self._is_local and self.in_checkpoint:
                return os.stat(os.path.dirname(os.path.dirname(self.path))).st_ino
        return 0

    def was_moved_aside(self, inode: int) -> bool:
        """Whether the folder of checkpoints that had this inode now has another name."""
        folder = os.path.dirname(os.path.dirname(self.path))
        with suppress(OSError, ValueError):
            if inode and self._is_local and self.folder_inode() != inode:
                return any(each.inode() == inode for each in os.scandir(os.path.dirname(folder)))
        return False

    def remaining_paths(self) -> list[str] | None:
        """What is still there of the log, later checkpoints included.

        None for a URL or an archive: a mark is no reason to contact a host or to unpack a file.
        """
        if not self._is_local or _is_inside_a_file(self.path):
            return None
        paths = [self.path]
        if self.in_checkpoint:
            folder, name = os.path.dirname(os.path.dirname(self.path)), self.segments[-1]
            others = os.path.join(glob.escape(folder), "checkpoint-*", glob.escape(name))
            paths += [os.path.join(folder, name), *sorted(glob.glob(others))]
        return [p for p in dict.fromkeys(paths) if os.path.isfile(p) or os.path.isdir(p)]

    @property
    def is_gone(self) -> bool:
        """Whether it is certain that nothing is left of the log."""
        return self.remaining_paths() == []

    @property
    def _is_local(self) -> bool:
        return os.path.isabs(self.path) and "\0" not in self.path


def _is_inside_a_file(path: str) -> bool:
    folder = os.path.dirname(path)
    while not os.path.exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return os.path.isfile(folder)
