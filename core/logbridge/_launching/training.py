"""Starts a training and waits for it, so that it fares as it would with no logbridge around it."""

from __future__ import annotations

import os
import select
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from logbridge._launching.importer import Ending, Importer
from logbridge._launching.relay import CLOSED, DRAIN, DRAINED, LOST, Channel, Relay
from logbridge._model import Status

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PASSED_ON = (*_ENDING, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
# A signal that the relay has not seen within this time went to this process alone.
_WITNESS_SECONDS = 0.1
_SAME_SIGNAL_SECONDS = 0.5


class Signals:
    """Those that this process gets while the training runs."""

    def __init__(self) -> None:
        # One that is ignored, as under `nohup`, stays so for the training too.
        self.handled = [each for each in PASSED_ON if signal.getsignal(each) != signal.SIG_IGN]
        self._reading, self._writing = socket.socketpair()
        self._writing.setblocking(False)
        self._reading.setblocking(False)

    def __enter__(self) -> Signals:
        self._wakeup = signal.set_wakeup_fd(self._writing.fileno(), warn_on_full_buffer=False)
        numbers = (*self.handled, signal.SIGCHLD)
        self._earlier = {each: signal.signal(each, lambda *_: None) for each in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)
        signal.set_wakeup_fd(self._wakeup)
        self._reading.close()
        self._writing.close()

    def fileno(self) -> int:
        return self._reading.fileno()

    def take(self) -> list[int]:
        with suppress(BlockingIOError):
            return [number for number in self._reading.recv(4096) if number in self.handled]
        return []

    def asks_to_end(self) -> bool:
        return any(number in _ENDING for number in self.take())

    @contextmanager
    def blocked(self) -> Iterator[None]:
        """A process that starts in here cannot be ended before it has handlers of its own."""
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, self.handled)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


class Training:
    def __init__(self, command: Sequence[str], signals: Signals, importer: Importer) -> None:
        """Raises `OSError` if the command cannot be started."""
        self._signals, self._importer = signals, importer
        self._channels = _channels()
        writing = {each.target: each.writing for each in self._channels}
        try:
            self._process = subprocess.Popen(
                command,
                stdout=writing.get(1),
                stderr=writing.get(2, writing.get(1) if _is_open(2) else None),
                env={"PYTHONUNBUFFERED": "1", **os.environ},
                close_fds=False,
            )
        except OSError:
            self._close_channels()
            raise
        finally:
            for handle in writing.values():
                os.close(handle)
        self._due: dict[int, float] = {}
        """The signals to pass on, and when."""
        self._witnessed: dict[int, float] = {}
        self._received: set[int] = set()
        self._is_drained = False

    def wait(self) -> tuple[int, Ending]:
        """Its return code and status, once its output has all been passed on."""
        while self._process.poll() is None:
            self._take_turn()
        while not self._is_drained:
            with suppress(OSError):
                self._relay.send(bytes([DRAIN]))
            self._take_turn()
        self._relay.close()
        self._close_channels()
        self._importer.unlock()
        return self._process.returncode, Ending(self._status(), bool(self._received))

    def _status(self) -> Status:
        if not (code := self._process.returncode):
            return "finished"
        # A shell gives 128 and the signal's number, and so do many handlers.
        by_signal = (-code if code < 0 else code - 128) in (*_ENDING, signal.SIGKILL)
        was_warned = -code in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGXCPU)
        was_told_to_end = not self._received.isdisjoint(_ENDING)
        return "killed" if by_signal or was_warned or was_told_to_end else "failed"

    def _take_turn(self) -> None:
        watched: list[Any] = [self._signals, self._relay, *self._importer.connections()]
        ready = select.select(watched, [], [], _WITNESS_SECONDS / 4 if self._due else None)[0]
        now = time.monotonic()
        for number in self._signals.take():
            self._received.add(number)
            self._due.setdefault(number, now + _WITNESS_SECONDS)
        if self._relay in ready:
            self._hear_relay(now)
        for number in [number for number, due in self._due.items() if due <= now]:
            del self._due[number]
            if not self._has_got(number, now):
                self._process.send_signal(number)
        self._importer.listen()

    def _has_got(self, number: int, now: float) -> bool:
        """Ctrl-C, `timeout` and Slurm signal a whole group, and a second signal may mean more."""
        with suppress(OSError):
            if os.getpgid(self._process.pid) != os.getpgid(0):
                return False
        return now - self._witnessed.get(number, -_SAME_SIGNAL_SECONDS) < _SAME_SIGNAL_SECONDS

    def _hear_relay(self, now: float) -> None:
        said = b""
        with suppress(OSError):
            said = self._relay.recv(4096)
        for byte in said:
            self._witnessed[byte] = now
            self._is_drained |= byte == DRAINED
            for channel in [each for each in self._channels if byte == CLOSED + each.target]:
                self._channels.remove(channel)
                os.close(channel.reading)
        if LOST in said:
            with suppress(OSError):
                self._importer.alert("some of the output cannot be written, and is lost")
        if not said:
            self._relay.close()
            self.start_relay()

    def start_relay(self) -> None:
        """We keep its pipes open too, so that the training can write on if either of us dies."""
        self._relay, its_end = socket.socketpair()
        with self._signals.blocked(), its_end:
            try:
                child = os.fork()
            except OSError:
                # The closed socket will ask for another try.
                return time.sleep(_WITNESS_SECONDS)
            try:
                if not child:
                    self._relay.close()
                    relay = Relay(self._channels, its_end, self._importer.folder)
                    held = [each.fileno() for each in self._importer.connections()]
                    relay.run(self._signals.handled, held + self._importer.locks)
            finally:
                if not child:
                    os._exit(0)
            # It may outlast the training, and so cannot be waited for here.
            threading.Thread(target=_reap, args=(child,), daemon=True).start()
        return None

    def _close_channels(self) -> None:
        for channel in self._channels:
            os.close(channel.reading)


def _reap(child: int) -> None:
    with suppress(ChildProcessError):
        os.waitpid(child, 0)


def _channels() -> list[Channel]:
    """One, if stdout and stderr are one file, which keeps the order of their lines."""
    targets = list(filter(_is_open, (1, 2)))
    if len(targets) == 2 and os.path.sameopenfile(1, 2):
        targets.pop()
    return [Channel.to(target) for target in targets]


def _is_open(handle: int) -> bool:
    with suppress(OSError):
        return os.get_inheritable(handle)
    return False
