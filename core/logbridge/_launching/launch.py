"""Runs a training beside the import of its output."""

from __future__ import annotations

import os
import select
import shlex
import time
from collections.abc import Callable, Sequence
from typing import Any

from logbridge._errors import describe
from logbridge._launching.importer import Ending, Importer, Order
from logbridge._launching.relay import OUTPUT_FILE
from logbridge._launching.training import Signals, Training
from logbridge._options import Options
from logbridge._report import Report
from logbridge._secrets import mask_text

# A job that has ended should give up its GPUs, though a tracker hangs.
_LONGEST_WAIT = 60
# The signal that ended the training may reach this process a moment later.
_ECHO_SECONDS = 0.5
# As a shell has them.
_NOT_FOUND, _NOT_STARTED = 127, 126


def launch(
    command: Sequence[str],
    to: Sequence[str],
    options: Options,
    project: str | None,
    tell: Callable[[str], None],
    alert: Callable[[str], None],
) -> tuple[int, Report | None]:
    importer = Importer(tell, alert)
    order = Order(command, to, options, project, importer.folder)
    with Signals() as signals:
        try:
            training = Training(command, signals, importer)
        except OSError as error:
            importer.discard()
            alert(f"{command[0]} cannot be started: {error.strerror or describe(error)}")
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_STARTED, None
        with signals.blocked():
            importer.start(order)
        training.start_relay()
        code, ending = training.wait()
        if not (importer.connections() or importer.report):
            # It was killed, perhaps for want of memory, which the training has now freed.
            with signals.blocked():
                importer.start(order)
        if not _has_ended(importer, ending, signals):
            importer.leave()
            alert("the import has not ended, and goes on in the background")
    if importer.folder and os.path.exists(output := os.path.join(importer.folder, OUTPUT_FILE)):
        words = [word for each in to for word in ("--to", mask_text(each))]
        words += [*(["--project", project] if project else []), "--name", order.name, output]
        alert(f"the output is kept, to try again: logbridge import {shlex.join(words)}")
    return code, importer.report


def _has_ended(importer: Importer, ending: Ending, signals: Signals) -> bool:
    importer.say_ending(ending)
    began = time.monotonic()
    while importer.connections():
        if (waited := time.monotonic() - began) > _LONGEST_WAIT:
            return False
        watched: list[Any] = [signals, *importer.connections()]
        select.select(watched, [], [], _LONGEST_WAIT - waited)
        importer.listen()
        if signals.asks_to_end() and time.monotonic() - began > _ECHO_SECONDS:
            return not importer.connections()
    return True
