"""Lets Ctrl-C and SIGTERM end `--follow` in good order."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def set_by_signals() -> Iterator[threading.Event]:
    stop = threading.Event()

    def finish(number: int, _: object) -> None:
        # A second signal ends the process at once.
        signal.signal(number, signal.SIG_DFL)
        # From a thread, because the handler may have interrupted a holder of the event's lock.
        threading.Thread(target=stop.set).start()

    earlier = {number: signal.signal(number, finish) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
