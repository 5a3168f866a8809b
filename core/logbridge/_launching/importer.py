"""The main process's handle on the process that imports a training's output.

That has a session of its own and shares nothing with the training but a folder, so neither a
tracker nor a bug of ours can stall or end the training.
"""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path, PurePath
from typing import NamedTuple

from logbridge._errors import describe
from logbridge._launching.relay import FULL_FILE, OUTPUT_FILE, TIMES_FILE
from logbridge._model import Status
from logbridge._options import Options
from logbridge._report import Report

_PROGRAM = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from logbridge._launching.capture import main; main(int(sys.argv[2]))"
)


@dataclass(frozen=True)
class Order:
    """What the importing process is told first. Last, it is told the `Ending`."""

    command: Sequence[str]
    to: Sequence[str]
    options: Options
    project: str | None
    folder: str

    @property
    def name(self) -> str:
        """By default that of the script or module, rather than of what starts it."""
        words, endings = list(self.command), (".py", ".sh", ".R", ".jl")
        scripts = [PurePath(word).stem for word in words if word.endswith(endings)]
        modules = words[words.index("-m") + 1 :][:1] if "-m" in words else []
        return self.options.name or [*scripts, *modules, PurePath(words[0]).stem][0] or "run"


class Ending(NamedTuple):
    status: Status
    was_signalled: bool


class Importer:
    def __init__(self, tell: Callable[[str], None], alert: Callable[[str], None]) -> None:
        self._tell, self.alert = tell, alert
        self._connection: Connection | None = None
        self.report: Report | None = None
        self.locks: list[int] = []
        """Open while the training runs, so that no other launch takes its run for cut off."""
        self.folder = ""
        """Empty if there is no room for one."""
        try:
            self.folder = tempfile.mkdtemp(prefix="logbridge-")
            for name in (OUTPUT_FILE, TIMES_FILE, f".{FULL_FILE}"):
                Path(self.folder, name).touch()
            self.locks.append(os.open(self.folder, os.O_RDONLY))
            with suppress(OSError):
                fcntl.flock(self.locks[0], fcntl.LOCK_EX)
        except OSError as error:
            self.discard()
            alert(f"the output cannot be kept ({describe(error)}), so nothing is imported")

    def start(self, order: Order) -> None:
        if not self.folder:
            return
        ours, theirs = socket.socketpair()
        path = json.dumps([each for each in sys.path if isinstance(each, str)])
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, path, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._process.pid, os.nice(0) + 10)
            self._connection = Connection(ours.detach())
            self._connection.send(order)
        except OSError as error:
            self.alert(f"the import cannot be started: {describe(error)}")
        finally:
            ours.close()
            theirs.close()

    def connections(self) -> list[Connection]:
        """None once the process has ended."""
        return [self._connection] if self._connection else []

    def listen(self) -> None:
        """Pass on what it has said. This does not wait."""
        try:
            while self._connection and self._connection.poll():
                kind, said = self._connection.recv()
                if kind == "report":
                    self.report = said
                else:
                    with suppress(OSError):
                        (self.alert if kind == "problem" else self._tell)(said)
        except (EOFError, OSError):
            self.leave()
            self._process.wait()

    def unlock(self) -> None:
        while self.locks:
            os.close(self.locks.pop())

    def say_ending(self, ending: Ending) -> None:
        with suppress(OSError):
            for connection in self.connections():
                connection.send(ending)

    def leave(self) -> None:
        for connection in self.connections():
            connection.close()
        self._connection = None

    def discard(self) -> None:
        self.unlock()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder = ""
