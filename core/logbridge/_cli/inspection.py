"""What `inspect` prints for each log."""

from __future__ import annotations

import shutil

from logbridge._cli.charts import plot, sparkline
from logbridge._cli.repeats import Hints
from logbridge._cli.summary import print_run
from logbridge._cli.terminal import has_unicode, printable, say
from logbridge._run import all_series
from logbridge._shaping.draft import Draft, ParsedLog
from logbridge._vocabulary import is_hyperparameter

_SPARKLINE = 16
_PLOT_HEIGHT = 14
_SETTINGS_SHOWN = 6


def print_log(log: ParsedLog, hints: Hints) -> None:
    for draft in log.drafts:
        print_run(log.report, draft.report, hints)
        for guess in log.report.guesses if draft is log.drafts[0] else ():
            say(f"  guess: {hints.once(guess)}")
        for section in log.report.rules if draft is log.drafts[0] else ():
            say(f"  rules: {section}")
        for title, facts in (("settings", draft.run.config), ("results", draft.run.results)):
            keys = sorted(facts, key=is_hyperparameter, reverse=True)[:_SETTINGS_SHOWN]
            shown = [f"{key}={facts[key]}"[:40] for key in keys]
            if shown:
                more = len(facts) - len(shown)
                say(f"  {title}: {', '.join(shown)}" + f" and {more:,} more" * bool(more))
        if draft.report.metrics:
            _print_metrics(draft)
        say()


def print_plots(log: ParsedLog, metric: str) -> bool:
    """Draw the metric, given by name or key, for each run that has it."""
    drawn = False
    for draft in log.drafts:
        named = all_series(draft.run)
        name = (
            metric if metric in named else next((n for n in named if named[n].key == metric), None)
        )
        if name is not None:
            say(f"  {name}", label=draft.run.name)
            for line in plot(
                named[name], shutil.get_terminal_size().columns, _PLOT_HEIGHT, has_unicode()
            ):
                say(line)
            drawn = True
    return drawn


def _print_metrics(draft: Draft) -> None:
    from rich.cells import cell_len

    series = all_series(draft.run)
    rows = [["metric", "key", "points", "steps", "last", "min", "max", ""]]
    for metric in draft.report.metrics:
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
                else sparkline(series[metric.name], _SPARKLINE, has_unicode()),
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
            say(f"  {row[0]}" + f"  ({row[1]})" * (row[0] != row[1]))
        say(("    " + "  ".join(cells[2:]) if stacked else "  " + "  ".join(cells)).rstrip())
