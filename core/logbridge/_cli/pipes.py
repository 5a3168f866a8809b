"""Reads a training's pipe to its end where the command was too wrong even to begin."""

from __future__ import annotations

import os
import re
import signal
import stat
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches

taken_over = False
"""Whether `logbridge.follow` has the pipes, and so has read them to their end."""


def drain(arguments: Sequence[str]) -> None:
    """Closing it would kill the training. The flags did not parse, so they are only glanced at."""
    flags = [each for each in arguments if each.startswith("-")]
    is_short = any(re.fullmatch(r"-[a-z]*f[a-z]*", each) for each in flags)
    follows = is_short or get_close_matches("--follow", flags, cutoff=0.75)
    pipes = list(filter(_is_pipe, arguments))
    # The `-` itself may be what was forgotten.
    if not pipes and not any(map(os.path.exists, arguments)):
        pipes = list(filter(_is_pipe, ["-"]))
    if not (follows and pipes):
        return
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
            signal.signal(signal.Signals[name], _wait_for_another)
    for name in {"SIGUSR1", "SIGUSR2"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    echo = sys.stderr if "--json" in flags else sys.stdout
    for pipe in dict.fromkeys(pipes):
        with open(0 if pipe == "-" else pipe, "rb", buffering=0) as stream:
            while data := stream.read(2**16):
                with suppress(OSError):
                    echo.buffer.write(data)
                    echo.buffer.flush()


def _wait_for_another(number: int, _: object) -> None:
    # One signal may come twice: from `timeout` at once, and from a closed terminal at any pace.
    signal.signal(number, signal.SIG_IGN)
    time.sleep(0.05)
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_DFL)


def _is_pipe(path: str) -> bool:
    try:
        mode = (os.fstat(0) if path == "-" else os.stat(path)).st_mode
    except (OSError, ValueError):
        return False
    return stat.S_ISFIFO(mode) or (path == "-" and stat.S_ISSOCK(mode))
