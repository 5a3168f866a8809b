"""What `inspect` prints."""

from __future__ import annotations

import shutil
from dataclasses import asdict, dataclass, field

import typer

import logbridge
from logbridge import Options, Report, Run, RunReport, SourceReport, UsageError
from logbridge._cli import summary
from logbridge._cli.archive_report import is_archive
from logbridge._cli.charts import plot, sparkline
from logbridge._cli.explain import print_explanation
from logbridge._cli.repeated_messages import Hints
from logbridge._cli.run_list import print_runs
from logbridge._cli.runner import Runner
from logbridge._cli.terminal import printable, say, stdout_error
from logbridge._cli.wording import listed

_SPARKLINE = 16
_PLOT_HEIGHT = 14
_SETTINGS_SHOWN = 6


@dataclass
class Inspection:
    options: Options
    runner: Runner
    plot: str | None
    explain: bool
    table: bool
    sort: str | None
    group_by: list[str]
    _hints: Hints = field(default_factory=Hints)
    _has_plotted: bool = False

    def run(self, paths: list[str]) -> None:
        runner = self.runner
        prints_each_log = not (runner.as_json or runner.quiet or self.table)
        on_source = self._print_source if prints_each_log else None
        report = runner.call(
            logbridge.inspect, paths, self.options, explain=self.explain, on_source=on_source
        )
        runner.print_problems(report)
        if runner.as_json and self.group_by and report.runs:
            groups = logbridge.rank_runs(report.runs, self.sort).groups(self.group_by)
            summary.print_json(report.to_dict() | {"groups": list(map(asdict, groups))})
        elif runner.as_json:
            summary.print_json(report.to_dict())
        elif not runner.quiet:
            self._print_ending(report)
        runner.exit(report)

    def _print_source(self, source: SourceReport, runs: list[Run]) -> None:
        for report, run in zip(source.runs, runs, strict=True):
            if self.plot:
                self._has_plotted |= _print_plot(run, self.plot)
            else:
                _print_run(source, report, run, self._hints, self.explain)
        if self.explain:
            print_explanation(source, runs)
        if stdout_error():
            raise typer.Exit(1)

    def _print_ending(self, report: Report) -> None:
        if self.table and report.runs:
            from logbridge._cli.ranking_table import print_groups, print_table

            ranking = logbridge.rank_runs(report.runs, self.sort)
            if self.group_by:
                print_groups(ranking, ranking.groups(self.group_by))
            else:
                print_table(ranking, all_metrics=bool(self.options.include))
        elif is_archive(report) and not self.plot:
            print_runs(report)
            say(f"{len(report.runs):,} runs; --table compares them, a row each")
        summary.print_passed_over(report)
        if self.plot and report.runs and not self._has_plotted:
            names = ", ".join(metric.name for metric in report.runs[0].metrics[:20])
            raise UsageError(f'--plot: there is no metric "{self.plot}"; choose from {names}')


def _print_run(
    source: SourceReport, report: RunReport, run: Run, hints: Hints, explain: bool
) -> None:
    summary.print_run(source, report, hints)
    if report is source.runs[0]:
        for guess in source.guesses if explain or source.doubts else ():
            say(f"  guess: {hints.once(guess)}")
        for section in source.rules:
            say(f"  rules: {section}")
    for title, values in (("settings", report.config), ("results", run.results)):
        if pairs := [f"{key}={value}"[:40] for key, value in values.items()]:
            say(f"  {title}: {listed(pairs, _SETTINGS_SHOWN)}")
    if report.metrics:
        _print_metrics(report, run)
    say()


def _print_plot(run: Run, metric: str) -> bool:
    """Draw the metric, given by name or key. False if the run lacks it."""
    series = {**run.metrics, **run.summary}
    by_key = (name for name in series if series[name].key == metric)
    name = metric if metric in series else next(by_key, None)
    if name is None:
        return False
    say(f"  {name}", label=run.name)
    for line in plot(series[name], shutil.get_terminal_size().columns, _PLOT_HEIGHT):
        say(line)
    return True


def _print_metrics(report: RunReport, run: Run) -> None:
    from rich.cells import cell_len

    series = {**run.metrics, **run.summary}
    rows = [["metric", "key", "points", "steps", "last", "min", "max", ""]]
    for metric in report.metrics:
        steps = dict.fromkeys((metric.first_step, metric.last_step))
        rows.append(
            [
                printable(metric.name),
                printable(metric.key),
                f"{metric.points:,}",
                "..".join(map(str, steps)),
                *(f"{value:.4g}" for value in (metric.last, metric.min, metric.max)),
                "(summary)"
                if metric.summary
                else sparkline(series[metric.name].values, _SPARKLINE),
            ]
        )
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    # Where the table is too wide, names get a line of their own and nothing is cut.
    stacked = sum(widths) + 2 * len(widths) > shutil.get_terminal_size((200, 24)).columns
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            gap + cell if 2 <= at < 7 else cell + gap
            for at, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        if stacked:
            say(f"  {row[0]}" + (f"  ({row[1]})" if row[0] != row[1] else ""))
        say(("    " + "  ".join(cells[2:]) if stacked else "  " + "  ".join(cells)).rstrip())
