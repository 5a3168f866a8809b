"""The importing process of `run`: it follows the copy of the training's output."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import threading
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path, PurePath

import numpy as np

from logbridge._command import Command
from logbridge._errors import describe
from logbridge._following.follow import Follower
from logbridge._following.pipe import Arrivals
from logbridge._launching.importer import Order
from logbridge._launching.relay import ARRIVAL, FULL_FILE, OUTPUT_FILE, TIMES_FILE
from logbridge._launching.training import PASSED_ON
from logbridge._model import Floats, Ints, Status, all_series
from logbridge._parsing.printed.commands import command_settings
from logbridge._records.settings import flat_settings
from logbridge._report import Report, SourceReport
from logbridge._runs.draft import Draft, shifted
from logbridge._secrets import mask
from logbridge._source.place import Place


class Capture:
    """To a `Follower` it is a pipe, whose writer's command and status are known."""

    def __init__(self, order: Order, main: Connection) -> None:
        self._folder, self._main = Path(order.folder), main
        self._source = shlex.join(mask("command", list(order.command)))
        self._settings = flat_settings(command_settings(f"command: {self._source}"))
        self._arrivals, self._records = Arrivals(), 0
        self._status: Status | None = None
        self._has_ended = False
        output, name = str(self._folder / OUTPUT_FILE), name_of(order)
        self.paths: list[str | Place] = [Place(output, name, label=name, arrivals=self._arrived)]

    @property
    def have_ended(self) -> bool:
        if not self._has_ended and self._main.poll():
            self._has_ended = True
            try:
                self._status = self._main.recv()
            except (EOFError, OSError):
                # Only SIGKILL ends the main process before the training.
                self._status = "killed"
        return self._has_ended

    @property
    def are_written_to(self) -> bool:
        return not self.have_ended

    @property
    def failure(self) -> str:
        is_full = (self._folder / FULL_FILE).exists()
        return "the disk is full, so the rest of the output is not imported" if is_full else ""

    def complete(self, drafts: list[Draft]) -> None:
        for draft in drafts:
            if draft.anchor is not None and (times := self._origin(draft)):
                draft.run, draft.anchor, draft._digest = shifted(draft.run, times), None, None
                clock = draft.report.times_from.rpartition(", ")[0]
                draft.report.times_from = f"{clock}, set by the arrival of its first point"
            # What the log prints is what the program made of its flags.
            config = {**self._settings, **draft.run.config}
            draft.run = replace(draft.run, source=self._source, config=config)
            draft.fingerprints = [replace(f, source=self._source) for f in draft.fingerprints]
            draft.launch, draft.stamp, draft.report.config = self._folder.name, "", config
        for draft in drafts[-1:]:
            draft.report.status = self._status or "running"
            draft.run = replace(draft.run, status=draft.report.status)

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


def name_of(order: Order) -> str:
    """That of the script or module, rather than of what starts it."""
    words = list(order.command)
    scripts = [PurePath(word).stem for word in words if word.endswith((".py", ".sh", ".R", ".jl"))]
    modules = words[words.index("-m") + 1 :][:1] if "-m" in words else []
    return order.options.name or [*scripts, *modules, PurePath(words[0]).stem][0] or "run"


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
        options = replace(order.options, name=name_of(order))
        with Command([], options, order.to, order.project) as command:
            tell, alert = (lambda text: send("news", text)), (lambda text: send("problem", text))
            follower = Follower(command, capture, tell, alert, complete=capture.complete)
            report = follower.run(threading.Event(), by_signal=False)
    except Exception as error:
        send("problem", f"{describe(error)}. The training goes on")
        send("report", Report(sources=[SourceReport(path=name_of(order), error=describe(error))]))
        return
    if not {"failed", "refused"} & {each.action for run in report.runs for each in run.outcomes}:
        shutil.rmtree(order.folder, ignore_errors=True)
    send("report", report)
