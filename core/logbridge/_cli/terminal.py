"""Prints text from logs as text, on any console."""

from __future__ import annotations

import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

import typer

from logbridge import Progress

_BAR_DELAY = 0.5


class _Output(io.FileIO):
    """Keeps a write's error instead of raising it, so that a full disk interrupts no import."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        if self.error is None:
            try:
                return super().write(data)
            except OSError as error:
                self.error = error
        return len(data)


def prepare_streams() -> None:
    sys.stdout, sys.stderr = _prepared(sys.stdout), _prepared(sys.stderr)


def _prepared(stream: TextIO | None) -> TextIO:
    if stream is None:
        # It was closed, as by `>&-`. Writes to a read-only descriptor fail in the same way.
        output = _Output(os.open(os.devnull, os.O_RDONLY), "w", closefd=False)
        return io.TextIOWrapper(io.BufferedWriter(output), "utf-8", "backslashreplace")
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if stream.isatty() or stream not in (sys.__stdout__, sys.__stderr__):
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False)),
        stream.encoding,
        stream.errors,
        line_buffering=stream.line_buffering or stream.write_through,
    )


def stdout_error() -> OSError | None:
    """Why some of what was printed is lost, if any is."""
    sys.stdout.flush()
    output = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return output.error if isinstance(output, _Output) else None


def printable(text: str) -> str:
    """Spell out escapes and other control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(text: str = "", *, label: str = "", colour: str | None = None, err: bool = False) -> None:
    """One line, never wrapped, so that a path or URL can be copied. Only `label` is coloured."""
    stream = sys.stderr if err else sys.stdout
    label = printable(label)
    if label and stream.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb":
        label = typer.style(label, fg=colour, bold=True)
    typer.echo(label + printable(text), file=stream)


def warn(text: str) -> None:
    say(text, label="warning: ", colour="yellow", err=True)


def fail(text: str) -> None:
    say(text, label="error: ", colour="red", err=True)


def silence_notices() -> None:
    """Sinks tell the `logbridge` logger when they wait, and Python prints that on stderr."""
    import logging

    logging.getLogger("logbridge").setLevel(logging.ERROR)


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Progress | None]:
    """A bar on a terminal, once the work has proved long."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    began = time.monotonic()
    bar: Any = None

    def update(done: float, total: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - began > _BAR_DELAY:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = stack.enter_context(Bar(console=Console(stderr=True), transient=True))
            bar.add_task("")
        if bar is not None:
            count = f"log {min(int(done) + 1, total):,} of {total:,}"
            bar.update(bar.task_ids[0], completed=done, total=total, description=count)

    with ExitStack() as stack:
        yield update
