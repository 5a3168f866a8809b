"""The process that passes a training's output on, and keeps a copy of it.

It is forked, and does nothing that could fail or block but write. It lives in the training's
process group, so it also gets the signals that went to the whole group, and tells of each.
"""

from __future__ import annotations

import fcntl
import os
import select
import signal
import socket
import struct
import termios
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

ARRIVAL = struct.Struct("qd")
"""A record of the times file: how many line ends have come so far, and when."""
OUTPUT_FILE, TIMES_FILE, FULL_FILE = "output.log", "times", "full"

# On the socket to the main process, a byte below these is a signal's number.
DRAIN, DRAINED, LOST, CLOSED = 200, 201, 202, 210

_PIPE_BYTES = 2**20
# Waking a reader costs a writer more than the write does, so busy output is taken in batches.
_PAUSE = 0.005
_QUIET_SECONDS = 1.0


@dataclass(eq=False)
class Channel:
    """One way from the training to our stdout or stderr: a terminal if that is one, else a pipe."""

    reading: int
    writing: int
    target: int
    is_terminal: bool
    last_used: float = 0.0
    unfinished: bytes = b""
    has_failed: bool = False

    @classmethod
    def to(cls, target: int) -> Channel:
        if not os.isatty(target):
            channel = cls(*os.pipe(), target, False)
            with suppress(AttributeError, OSError):
                fcntl.fcntl(channel.reading, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        else:
            channel = cls(*os.openpty(), target, True)
            # The real terminal turns line ends into its own.
            modes = termios.tcgetattr(channel.writing)
            modes[1] &= ~termios.OPOST
            termios.tcsetattr(channel.writing, termios.TCSANOW, modes)
            channel.take_size()
        os.set_blocking(channel.reading, False)
        return channel

    def take_size(self) -> None:
        with suppress(OSError):
            size = fcntl.ioctl(self.target, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self.reading, termios.TIOCSWINSZ, size)

    def fileno(self) -> int:
        return self.reading


class _Copy:
    """A full disk ends the copy, and nothing else."""

    def __init__(self, folder: str) -> None:
        self._folder, self._lines, self.is_open = folder, 0, False
        with suppress(OSError):
            with open(os.path.join(folder, TIMES_FILE), "rb") as earlier:
                last = earlier.read()[-ARRIVAL.size :]
            self._lines = ARRIVAL.unpack(last)[0] if last else 0
            self._times, self._output = (
                os.open(os.path.join(folder, name), os.O_WRONLY | os.O_APPEND)
                for name in (TIMES_FILE, OUTPUT_FILE)
            )
            self.is_open = bool(folder)

    def add(self, data: bytes) -> None:
        if not (self.is_open and data):
            return
        self._lines += data.count(b"\n")
        try:
            _write_all(self._times, ARRIVAL.pack(self._lines, time.time()))
            _write_all(self._output, data)
        except OSError:
            self.is_open = False
            # A rename needs no room.
            with suppress(OSError):
                os.rename(*(os.path.join(self._folder, n) for n in (f".{FULL_FILE}", FULL_FILE)))


class Relay:
    def __init__(self, channels: list[Channel], main: socket.socket, folder: str) -> None:
        self._channels, self._main, self._copy = channels, main, _Copy(folder)
        self._are_apart, self._was_little = len(channels) > 1, False

    def run(self, signals: Collection[int], on_drained: Collection[int]) -> None:
        """`on_drained` are closed once the copy is whole."""
        self._main.setblocking(False)
        signal.set_wakeup_fd(self._main.fileno(), warn_on_full_buffer=False)
        for number in signals:
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGWINCH, self._resize)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
        self._until_drained()
        for channel in self._channels:
            self._copy.add(channel.unfinished)
        self._copy.is_open = False
        for handle in on_drained:
            os.close(handle)
        self._tell(DRAINED)
        # What the training left running may write on.
        while self._channels:
            for channel in select.select(self._channels, [], [])[0]:
                self._pass_on(channel)

    def _until_drained(self) -> None:
        """Until the main process says that the training has ended, or it and the output have."""
        main: list[Any] = [self._main]
        while self._channels or main:
            ready = select.select([*self._channels, *main], [], [])[0]
            for channel in [each for each in self._channels if each in ready]:
                self._pass_on(channel)
            if self._main in ready:
                with suppress(OSError):
                    if self._main.recv(1):
                        return self._drain()
                main = []
            elif self._may_pause():
                time.sleep(_PAUSE)
        return None

    def _may_pause(self) -> bool:
        """Not while stdout and stderr are both in use: a batch would lose their order."""
        now = time.monotonic()
        busy = [each for each in self._channels if now - each.last_used < _QUIET_SECONDS]
        return len(busy) == 1 and self._was_little and not busy[0].is_terminal

    def _drain(self) -> None:
        for channel in list(self._channels):
            taken = 0
            while taken < _PIPE_BYTES and (size := self._pass_on(channel)):
                taken += size

    def _pass_on(self, channel: Channel) -> int:
        try:
            data = os.read(channel.reading, _PIPE_BYTES)
        except BlockingIOError:
            return 0
        except OSError:
            data = b""  # A terminal's way to end.
        channel.last_used, self._was_little = time.monotonic(), len(data) < 2**15
        self._keep(channel, data)
        try:
            _write_all(channel.target, data)
        except BrokenPipeError:
            data = b""  # As after `| head`, which the training must notice.
        except OSError:
            if not channel.has_failed:
                self._tell(LOST)
            channel.has_failed = True
        if not data:
            self._channels.remove(channel)
            os.close(channel.reading)
            self._tell(CLOSED + channel.target)
        return len(data)

    def _keep(self, channel: Channel, data: bytes) -> None:
        """`print` writes its line end by itself, and stderr must not come between."""
        text, end = channel.unfinished + data, None
        if self._are_apart and channel.target == 1 and data and len(text) < _PIPE_BYTES:
            end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        channel.unfinished = b"" if end is None else text[end:]
        self._copy.add(text[:end])

    def _resize(self, *_: object) -> None:
        for channel in self._channels:
            channel.take_size()

    def _tell(self, what: int) -> None:
        with suppress(OSError):
            self._main.send(bytes([what]))


def _write_all(handle: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(handle, view) :]
        except BlockingIOError:
            select.select([], [handle], [])
