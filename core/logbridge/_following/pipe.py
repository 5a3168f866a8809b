"""Copies a pipe to a file that can be followed, and notes when each line arrived."""

from __future__ import annotations

import os
import stat
import tempfile
import threading
import time
from array import array
from collections.abc import Callable, Sequence

import numpy as np

from logbridge._run import Floats, Ints
from logbridge._source.place import Place


class Arrivals:
    """A line has arrived when its line end has. The time given for a line never changes."""

    def __init__(self) -> None:
        self._last_lines = array("q")
        self._times = array("d")
        """When the lines up to each of `_last_lines` arrived."""
        self._line_count = 0
        self._latest = 0.0
        self._lock = threading.Lock()

    def note(self, data: bytes, moment: float) -> None:
        with self._lock:
            # Whole milliseconds are what trackers keep. The system's clock may be set back.
            self._latest = max(self._latest, round(moment, 3))
            self._line_count += data.count(b"\n")
            self._fix_up_to(self._line_count)

    def of(self, lines: Ints) -> Floats:
        with self._lock:
            # Until a first line end comes, each frame of a progress bar counts as a line.
            lines = lines.clip(max=self._line_count + 1)
            # The rows of an unfinished line must keep their time when it ends.
            self._fix_up_to(int(lines.max(initial=1)))
            last_lines, times = np.array(self._last_lines), np.array(self._times)
        return times[np.searchsorted(last_lines, lines)]

    def _fix_up_to(self, line: int) -> None:
        if line > (self._last_lines[-1] if self._last_lines else 0):
            self._last_lines.append(line)
            self._times.append(self._latest)


def spool_pipes(paths: Sequence[str], scratch: str, ended: threading.Event) -> list[str | Place]:
    """The paths, with a growing copy in place of each pipe. `ended` is set once all have ended."""
    pipes = set(filter(_is_pipe, paths))
    still_open = set(pipes)

    def on_end(pipe: str) -> None:
        still_open.remove(pipe)
        if not still_open:
            ended.set()

    copies = {pipe: _spool(pipe, scratch, on_end) for pipe in pipes}
    return [copies.get(path, path) for path in paths]


def _is_pipe(path: str) -> bool:
    try:
        return path == "-" or stat.S_ISFIFO(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False


def _spool(pipe: str, scratch: str, on_end: Callable[[str], None]) -> Place:
    """Drain the pipe at all times, so that a slow tracker never stalls the training."""
    handle, path = tempfile.mkstemp(dir=scratch)
    arrivals = Arrivals()
    is_stdin = pipe == "-"

    def drain() -> None:
        try:
            with (
                open(handle, "wb") as spool,
                open(0 if is_stdin else pipe, "rb", buffering=0, closefd=not is_stdin) as stream,
            ):
                while data := stream.read(2**16):
                    arrivals.note(data, time.time())
                    spool.write(data)
                    spool.flush()
        finally:
            on_end(pipe)

    threading.Thread(target=drain, daemon=True).start()
    name = "stdin" if is_stdin else pipe
    return Place(path, name, label=name, arrivals=arrivals.of)
