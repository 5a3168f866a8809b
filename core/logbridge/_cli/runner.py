"""What every command does around its work: start workers, show progress, print the report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NoReturn

import typer

from logbridge import Report, UsageError, Workers
from logbridge._cli import archive_report, summary, terminal
from logbridge._cli.wording import typed

_PATHS_SHOWN = 5


@dataclass(frozen=True)
class Runner:
    jobs: int
    as_json: bool
    quiet: bool
    paths: Sequence[str] = ()
    """Those that `review` could be given."""

    def call(self, function: Callable[..., Report], *arguments: Any, **keywords: Any) -> Report:
        """Call a function of the public API, with workers and a progress bar."""
        if self.quiet:
            terminal.silence_notices()
        with workers(self.jobs) as executor, terminal.progress_bar(self.quiet) as progress:
            return function(*arguments, **keywords, executor=executor, progress=progress)

    def conclude(
        self, report: Report, *, verifying: bool = False, followed: bool = False
    ) -> NoReturn:
        """Print the report of an import, a migration or a verification, and exit."""
        self.print_problems(report)
        # `--follow` has told of each as it happened.
        if not followed:
            summary.print_deletions(report)
        found_differences = (verifying and not report.ok) or "differs" in report.counts
        if self.as_json:
            summary.print_json(report.to_dict())
        elif found_differences or not self.quiet:
            layout = archive_report if archive_report.is_archive(report) else summary
            layout.print_results(report, verifying=verifying)
        self.exit(report)

    def print_problems(self, report: Report) -> None:
        if self._puts_doubts_first(report):
            archive_report.print_problems(report)
        else:
            summary.print_problems(report, quiet=self.quiet)

    def exit(self, report: Report) -> NoReturn:
        if not self._puts_doubts_first(report):
            summary.print_doubts(report, quiet=self.quiet)
        if self.paths and not self.quiet and any(source.doubts for source in report.sources):
            command = typed(["logbridge", "review", *self.paths[:_PATHS_SHOWN]])
            more = " ..." * (len(self.paths) > _PATHS_SHOWN)
            terminal.say(
                f"To see the curves beside the log, and fix them: {command}{more}", err=True
            )
        raise typer.Exit(0 if report.ok else 1)

    def _puts_doubts_first(self, report: Report) -> bool:
        return archive_report.is_archive(report) and not self.quiet


def workers(jobs: int) -> AbstractContextManager[Workers | None]:
    if jobs < 0:
        raise UsageError("--jobs must be 0 or more")
    return nullcontext() if jobs == 1 else Workers(jobs or None)
