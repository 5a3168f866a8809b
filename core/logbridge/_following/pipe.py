"""Copies stdin to a file that can be followed, and notes when each line arrived."""

from __future__ import annotations

import os
import tempfile
import threading
import time
from array import array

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
            # A progress bar gives rows before its line ends, and those must keep their time.
            self._fix_up_to(int(lines.max(initial=1)))
            last_lines, times = np.array(self._last_lines), np.array(self._times)
        return times[np.searchsorted(last_lines, lines)]

    def _fix_up_to(self, line: int) -> None:
        if line > (self._last_lines[-1] if self._last_lines else 0):
            self._last_lines.append(line)
            self._times.append(self._latest)


def spool_stdin(scratch: str, ended: threading.Event) -> Place:
    """Drain the pipe at all times, so that a slow tracker never stalls the training."""
    handle, path = tempfile.mkstemp(dir=scratch)
    arrivals = Arrivals()

    def drain() -> None:
        try:
            with open(handle, "wb") as spool:
                while data := os.read(0, 2**16):
                    arrivals.note(data, time.time())
                    spool.write(data)
                    spool.flush()
        finally:
            ended.set()

    threading.Thread(target=drain, daemon=True).start()
    return Place(path, "stdin", label="stdin", arrivals=arrivals.of)
