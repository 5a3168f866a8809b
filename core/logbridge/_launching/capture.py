"""The importing process of `run`: it follows the copy of the training's output."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from logbridge import _vocabulary as words
from logbridge._command import Command
from logbridge._errors import describe
from logbridge._following.follow import Follower
from logbridge._following.pipe import Arrivals
from logbridge._launching.importer import Ending, Order
from logbridge._launching.relay import ARRIVAL, FULL_FILE, OUTPUT_FILE, TIMES_FILE
from logbridge._launching.training import PASSED_ON
from logbridge._model import Floats, Ints, all_series
from logbridge._parsing.printed.commands import command_settings
from logbridge._records.hashes import text_hash
from logbridge._records.settings import flat_settings
from logbridge._report import Report, SourceReport
from logbridge._runs.draft import Draft, Launch, shifted
from logbridge._secrets import mask
from logbridge._source.place import Place


class Capture:
    """To a `Follower` it is a pipe, whose writer's command and status are known."""

    def __init__(self, order: Order, main: Connection) -> None:
        self._folder, self._main = Path(order.folder), main
        self._source = shlex.join(command := mask("command", list(order.command)))
        self._launch = Launch(order.folder, _hash_of(command), bool(order.options.name), False)
        self._settings = flat_settings(command_settings(f"command: {self._source}"))
        self._arrivals, self._records = Arrivals(), 0
        self._ending: Ending | None = None
        # With `--carry log`, each launch's output is a file of its own, even within one second.
        label = datetime.now(timezone.utc).strftime("%Y%m%d-%H%M%S-%f.log")
        output = self._folder / OUTPUT_FILE
        self.paths = [Place(str(output), order.name, label=label, arrivals=self._arrived)]

    @property
    def have_ended(self) -> bool:
        if not self._ending and self._main.poll():
            try:
                self._ending = self._main.recv()
            except (EOFError, OSError):
                # Only SIGKILL ends the main process before the training.
                self._ending = Ending("killed", was_signalled=True)
        return bool(self._ending)

    @property
    def are_written_to(self) -> bool:
        return not self.have_ended

    @property
    def failure(self) -> str:
        is_full = (self._folder / FULL_FILE).exists()
        return "the disk is full, so the rest of the output is not imported" if is_full else ""

    def complete(self, drafts: list[Draft]) -> None:
        status, was_signalled = self._ending or Ending("running", was_signalled=False)
        launch = replace(self._launch, stopped=was_signalled)
        for draft in drafts:
            if draft.anchor is not None and (times := self._origin(draft)):
                draft.run, draft.anchor, draft._digest = shifted(draft.run, times), None, None
                clock = draft.report.times_from.rpartition(", ")[0]
                draft.report.times_from = f"{clock}, set by the arrival of its first point"
            # What the log prints is what the program made of its flags.
            config = {**self._settings, **draft.run.config}
            draft.run = replace(draft.run, source=self._source, config=config)
            draft.fingerprints = [replace(f, source=self._source) for f in draft.fingerprints]
            draft.launch, draft.stamp, draft.report.config = launch, "", config
        for draft in drafts[-1:]:
            draft.run, draft.report.status = replace(draft.run, status=status), status

    def _origin(self, draft: Draft) -> float:
        """A log's own stopwatch is set by the arrival of its first point."""
        if draft.options.start_time is not None:
            return draft.anchor or 0
        first = min(draft.report.metrics, key=lambda metric: metric.line or 2**62)
        arrived = self._arrived(np.array([first.line or 1]))[0]
        return round(float(arrived - all_series(draft.run)[first.name].times[0]), 3)

    def _arrived(self, lines: Ints) -> Floats:
        with open(self._folder / TIMES_FILE, "rb") as file:
            file.seek(self._records * ARRIVAL.size)
            new = file.read()
        for line_count, moment in ARRIVAL.iter_unpack(new[: len(new) - len(new) % ARRIVAL.size]):
            self._arrivals.note_count(line_count, moment)
            self._records += 1
        return self._arrivals.of(lines)


def _hash_of(command: Sequence[str]) -> str:
    """Less the flags that a resume may change, and their values."""
    kept, is_value = [], False
    for word in command:
        flag = re.fullmatch(r"--([\w.-]+)|[-+]{0,2}([\w.-]+)=.*", word, re.DOTALL)
        if flag and (words.is_of_a_resume(key := flag[1] or flag[2]) or words.is_length(key)):
            is_value = bool(flag[1])
            continue
        if flag or not is_value or word.endswith(".py"):
            kept.append(word)
        is_value = False
    return f"{text_hash(shlex.join(kept)):08x}"


def main(handle: int) -> None:
    # A scheduler signals all of a job's processes, and the last rows are still to come.
    for number in PASSED_ON:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, PASSED_ON)
    os.set_inheritable(handle, False)
    connection = Connection(handle)
    order: Order = connection.recv()

    def send(kind: str, said: object) -> None:
        with suppress(OSError):
            connection.send((kind, said))

    capture = Capture(order, connection)
    try:
        options = replace(order.options, name=order.name)
        with Command([], options, order.to, order.project) as command:
            tell, alert = (lambda text: send("news", text)), (lambda text: send("problem", text))
            follower = Follower(command, capture, tell, alert, complete=capture.complete)
            report = follower.run(threading.Event(), by_signal=False)
    except Exception as error:
        send("problem", f"{describe(error)}. The training goes on")
        send("report", Report(sources=[SourceReport(path=order.name, error=describe(error))]))
        return
    is_empty = not os.path.getsize(capture.paths[0].path)
    if is_empty:
        report.sources = [
            SourceReport(path=order.name, error=capture.failure or "it printed nothing")
        ]
    if report.ok or capture.failure or is_empty:
        shutil.rmtree(order.folder, ignore_errors=True)
    send("report", report)
