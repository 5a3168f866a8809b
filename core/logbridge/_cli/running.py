"""What the commands do before and after their work."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from logbridge._cli import archive_report, summary
from logbridge._errors import UsageError
from logbridge._report import Report


@contextmanager
def workers(jobs: int) -> Iterator[Any]:
    if jobs < 0:
        raise UsageError("--jobs must be 0 or more")
    if jobs == 1:
        yield None
        return
    import multiprocessing
    import signal
    from concurrent.futures import ProcessPoolExecutor

    # Forking a process in which an SDK has started threads is unsafe.
    with ProcessPoolExecutor(
        jobs or os.cpu_count(),
        multiprocessing.get_context("spawn"),
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    ) as executor:
        yield executor


def print_problems(report: Report, quiet: bool) -> bool:
    """Return whether they were those of an archive, whose doubts are among them."""
    if archive_report.is_archive(report) and not quiet:
        archive_report.print_problems(report)
        return True
    summary.print_problems(report, quiet=quiet)
    return False


def conclude(report: Report, as_json: bool, quiet: bool, verifying: bool = False) -> None:
    has_told_doubts = print_problems(report, quiet)
    if as_json:
        summary.print_json(report.to_dict())
    elif not quiet or (verifying and not report.ok) or "differs" in report.counts:
        layout = archive_report if archive_report.is_archive(report) else summary
        layout.print_results(report, verifying=verifying)
    if not has_told_doubts:
        summary.print_doubts(report, quiet=quiet)
    raise typer.Exit(0 if report.ok else 1)
