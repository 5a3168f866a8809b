"""Copies a pipe to a file that can be followed, and notes when each line arrived.

A training that writes to a pipe stalls when no one reads it, and dies when it is closed. So each
pipe is read at all times and to its end, whatever becomes of the import.
"""

from __future__ import annotations

import os
import stat
import tempfile
import threading
import time
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO

import numpy as np

from logbridge._errors import describe
from logbridge._model import Floats, Ints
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
        self.note_count(self._line_count + data.count(b"\n"), moment)

    def note_count(self, line_count: int, moment: float) -> None:
        with self._lock:
            # Whole milliseconds are what trackers keep. The system's clock may be set back.
            self._latest = max(self._latest, round(moment, 3))
            self._line_count = line_count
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


class Pipes:
    """The pipes among the paths. Reading begins at once, and `echo` gets all that is read."""

    def __init__(
        self,
        paths: Sequence[str],
        folder: str,
        echo: IO[bytes] | None,
        on_problem: Callable[[str], None],
    ) -> None:
        self._folder, self._on_problem = folder, on_problem
        self._unechoed: SimpleQueue[bytes] | None = SimpleQueue() if echo else None
        self._names = list(dict.fromkeys(filter(_is_pipe, paths)))
        self._ended: set[str] = set()
        self._with_writer = {"-"} if "-" in self._names and not os.isatty(0) else set()
        self.failure = ""
        copies = {name: self._spool(name) for name in self._names}
        self.paths: list[str | Place] = [copies.get(path, path) for path in paths]
        """With a growing copy in place of each pipe."""
        self._echoing = threading.Thread(target=self._echo, args=(echo,), daemon=True)
        self._echoing.start()

    @property
    def have_ended(self) -> bool:
        return bool(self._names) and len(self._ended) == len(self._names)

    @property
    def are_written_to(self) -> bool:
        return bool(self._with_writer - self._ended)

    def wait(self) -> None:
        while self.are_written_to:
            time.sleep(0.05)

    def finish_echo(self) -> None:
        if self._unechoed and not self.are_written_to:
            self._unechoed.put(b"")
            self._echoing.join()

    def _spool(self, pipe: str) -> Place:
        handle, path = tempfile.mkstemp(dir=self._folder)
        arrivals, name = Arrivals(), "stdin" if pipe == "-" else pipe
        threading.Thread(target=self._drain, args=(pipe, handle, arrivals), daemon=True).start()
        return Place(path, name, label=name, arrivals=arrivals.of)

    def _drain(self, pipe: str, handle: int, arrivals: Arrivals) -> None:
        is_full = False
        try:
            with open(0 if pipe == "-" else pipe, "rb", buffering=0, closefd=pipe != "-") as stream:
                self._with_writer |= set() if stream.isatty() else {pipe}
                while data := stream.read(2**16):
                    if self._unechoed:
                        self._unechoed.put(data)
                    arrivals.note(data, time.time())
                    is_full = is_full or not self._keep(data, handle)
        except OSError as error:
            self._on_problem(f"{pipe} cannot be read: {describe(error)}")
        finally:
            os.close(handle)
            self._ended.add(pipe)

    def _keep(self, data: bytes, handle: int) -> bool:
        try:
            while data:
                data = data[os.write(handle, data) :]
        except OSError as error:
            self.failure = (
                f"the pipe's text cannot be kept ({describe(error)}); the rest is not imported"
            )
            self._on_problem(self.failure)
        return not data

    def _echo(self, echo: IO[bytes] | None) -> None:
        """On a thread of its own, so that a slow reader of this holds up no training."""
        while echo and self._unechoed and (data := self._unechoed.get()):
            with suppress(OSError, ValueError):
                echo.write(data)
                echo.flush()


def _is_pipe(path: str) -> bool:
    try:
        return path == "-" or stat.S_ISFIFO(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False
