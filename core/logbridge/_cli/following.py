"""Runs `--follow` until a signal asks it to finish."""

from __future__ import annotations

import signal
import threading
from collections.abc import Sequence

from logbridge._cli.terminal import say
from logbridge._command import Command
from logbridge._following.follow import Follower
from logbridge._options import Options
from logbridge._report import Report


def follow_until_signal(
    paths: Sequence[str],
    to: Sequence[str],
    options: Options,
    project: str | None,
    *,
    replace: bool,
    quiet: bool,
) -> Report:
    stop = threading.Event()

    def finish(number: int, _: object) -> None:
        # A second signal ends the process at once.
        signal.signal(number, signal.SIG_DFL)
        # From a thread, because the handler may have interrupted a holder of the event's lock.
        threading.Thread(target=stop.set).start()

    def tell(message: str) -> None:
        if not quiet:
            say(message, err=True)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    with Command(paths, options, to, project) as command:
        tell("Following; Ctrl-C finishes.")
        return Follower(command, stop, tell, overwrite=replace).run()
