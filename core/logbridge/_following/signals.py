"""Lets Ctrl-C and SIGTERM end `--follow` in good order."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_ENDING = ("SIGINT", "SIGTERM", "SIGHUP")
# A scheduler sends these to all of a job's processes, for the training to save a checkpoint.
_WARNINGS = ("SIGUSR1", "SIGUSR2")


@contextmanager
def set_by_signals() -> Iterator[threading.Event]:
    signalled = threading.Event()
    # One that is ignored, as under `nohup`, or that the caller handles, is left so.
    usual = [
        signal.Signals[name]
        for name in (*_ENDING, *_WARNINGS)
        if hasattr(signal, name)
        if name in _ENDING[:2] or signal.getsignal(signal.Signals[name]) == signal.SIG_DFL
    ]

    def note(number: int, _: object) -> None:
        if signal.Signals(number).name in _ENDING:
            _leave_to_a_second([each for each in usual if each.name in _ENDING])
            # From a thread, because the handler may have interrupted a holder of the event's lock.
            threading.Thread(target=signalled.set).start()

    earlier = {number: signal.signal(number, note) for number in usual}
    try:
        yield signalled
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _leave_to_a_second(ending: Sequence[signal.Signals]) -> None:
    """After a first signal, another ends the process at once, unless it is the first one's echo.

    `timeout` signals both a process and its group. A closed terminal hangs up twice, at any pace.
    """
    for each in ending:
        signal.signal(each, signal.SIG_IGN)
    time.sleep(0.05)
    for each in ending:
        if each.name != "SIGHUP":
            signal.signal(each, signal.SIG_DFL)
