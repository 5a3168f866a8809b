"""`inspect --table`: a row a run, with the settings that differ and how well each did."""

from __future__ import annotations

import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from logbridge import Ranking, RunGroup, RunReport
from logbridge._cli.terminal import printable, say
from logbridge._cli.wording import listed, plural

_MAIN_METRICS = 2
_ROWS_UNDER_A_HEADING = 50
_USUAL_WIDTH = 100
_MOST_COLUMNS = 100
_NAME_WIDTH = 44
_ROOM_BESIDE_NAMES = 70
_SETTING_WIDTH = 18
_GAP = "  "


@dataclass(frozen=True, eq=False)
class _Columns:
    """One column, or a metric's two. The first two lines are the heading."""

    lines: list[str]

    @classmethod
    def of(cls, heading: Sequence[str], cells: Sequence[str], *, numbers: bool) -> _Columns:
        lines = [*map(printable, heading), *map(printable, cells)]
        width = max(map(cell_len, lines))
        gaps = (" " * (width - cell_len(line)) for line in lines)
        return cls([g + line if numbers else line + g for g, line in zip(gaps, lines, strict=True)])

    @property
    def width(self) -> int:
        return cell_len(self.lines[0]) + len(_GAP)


def print_table(ranking: Ranking, *, all_metrics: bool) -> None:
    """`all_metrics` is for when the user has chosen them with `--include`."""
    runs = ranking.runs
    room = shutil.get_terminal_size((_USUAL_WIDTH, 24)).columns + len(_GAP)
    names = [_Columns.of(("", "run"), _short_names(runs, room), numbers=False)]
    if any(run.status != "finished" for run in runs):
        statuses = ["" if run.status == "finished" else str(run.status) for run in runs]
        names.append(_Columns.of(("", "status"), statuses, numbers=False))
    results = {name: _results(ranking, name) for name in _metrics_to_show(ranking, all_metrics)}
    settings = {key: _setting(runs, key) for key in ranking.settings[:_MOST_COLUMNS]}
    room -= sum(each.width for each in names)
    shown = _that_fit(list(settings.values()), list(results.values()), room, all_metrics)
    _print_columns([*names, *(c for c in [*settings.values(), *results.values()] if c in shown)])

    if ranking.by:
        _print_ranked_by(ranking, ranking.by)
    if hidden := [key for key in ranking.settings if settings.get(key) not in shown]:
        say(f"also differ, for a wider terminal or --json: {listed(hidden, 3)}")
    if hidden := [name for name in ranking.lower_is_better if results.get(name) not in shown]:
        say(f"other metrics, for --sort or --include: {listed(hidden, 3)}")


def print_groups(ranking: Ranking, groups: Sequence[RunGroup]) -> None:
    metric, runs = groups[0].metric, [RunReport(name="", config=g.settings) for g in groups]
    best = "min" if ranking.lower_is_better.get(metric) else "max"
    numbers = {
        (_last_characters(metric, 30), f"mean of {best}"): [_number(g.mean, 5) for g in groups],
        ("", "spread"): [_number(group.spread, 2) for group in groups],
        ("", "runs"): [
            f"{g.count} of {len(g.runs)}".removeprefix(f"{len(g.runs)} of ") for g in groups
        ],
    }
    settings = [_setting(runs, key) for key in groups[0].settings]
    _print_columns(settings + [_Columns.of(*column, numbers=True) for column in numbers.items()])
    better = "lower" if best == "min" else "higher"
    say(f"{plural(len(groups), 'group')}: {better} is better; the spread is the standard deviation")


def _number(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}g}"


def _metrics_to_show(ranking: Ranking, all_metrics: bool) -> list[str]:
    every = list(ranking.lower_is_better)
    chosen = every[:_MOST_COLUMNS] if all_metrics else (ranking.results or every)[:_MAIN_METRICS]
    return list(dict.fromkeys([ranking.by, *chosen])) if ranking.by else chosen


def _that_fit(
    settings: list[_Columns], results: list[_Columns], room: int, all_metrics: bool
) -> list[_Columns]:
    """What is most needed gets room first: one result, three settings, and then the rest."""
    needed = len(results) if all_metrics else 1
    shown = []
    for columns in [*results[:needed], *settings[:3], *results[needed:], *settings[3:]]:
        if columns.width <= room or columns in results[:1]:
            shown.append(columns)
            room -= columns.width
    return shown


def _print_columns(table: list[_Columns]) -> None:
    lines = [_GAP.join(cells).rstrip() for cells in zip(*(c.lines for c in table), strict=True)]
    heading, rows = lines[:2], lines[2:]
    for start in range(0, len(rows), _ROWS_UNDER_A_HEADING):
        if start:
            say()
        for line in heading:
            say(label=line)
        for line in rows[start : start + _ROWS_UNDER_A_HEADING]:
            say(line)


def _print_ranked_by(ranking: Ranking, metric: str) -> None:
    unranked = sum(math.isnan(ranking.best(run, metric)) for run in ranking.runs)
    better = "lower" if ranking.lower_is_better[metric] else "higher"
    rest = f"; {unranked:,} more with no value of it" if unranked else ""
    count = plural(len(ranking.runs) - unranked, "run")
    say(f"{count}, ranked by {metric}: {better} is better{rest}")


def _results(ranking: Ranking, name: str) -> _Columns:
    bests, lasts = [], []
    for run in ranking.runs:
        metric = next((metric for metric in run.metrics if metric.name == name), None)
        bests.append(f"{ranking.best(run, name):.5g}" if metric else "")
        lasts.append(f"{metric.last:.5g}" if metric else "")
    heading = "best (min)" if ranking.lower_is_better[name] else "best (max)"
    best = _Columns.of([heading], bests, numbers=True)
    last = _Columns.of(["last"], lasts, numbers=True)
    pairs = [_GAP.join(cells) for cells in zip(best.lines, last.lines, strict=True)]
    return _Columns.of([_last_characters(name, 30)], pairs, numbers=True)


def _setting(runs: Sequence[RunReport], key: str) -> _Columns:
    values = [run.config.get(key, "") for run in runs]
    cells = [
        f"{v:.6g}" if isinstance(v, float) else _last_characters(str(v), _SETTING_WIDTH)
        for v in values
    ]
    numbers = all(type(value) in (int, float) for value in values if value != "")
    # A nested key has its parents on the upper line.
    parents, dot, last = key.rpartition(".")
    heading = (
        _last_characters(parents + dot, _SETTING_WIDTH),
        _last_characters(last, 2 * _SETTING_WIDTH),
    )
    return _Columns.of(heading, cells, numbers=numbers)


def _short_names(runs: Sequence[RunReport], room: int) -> list[str]:
    """Long ones lose the keys of their settings, and then the part that tells runs apart least."""
    names, width = [run.name for run in runs], max(_NAME_WIDTH, room - _ROOM_BESIDE_NAMES)
    if max(map(len, names)) > width:
        names = [re.sub(r"(?<![^/,])[\w.]+=", "", name) for name in names]

    choices = (
        [
            name if len(name) <= size else name[:kept] + _last_characters(name, size - kept)
            for name in names
        ]
        for size in range(width, max(room, width) + 1, 8)
        for kept in range(0, size - 3, 4)
    )
    return next((each for each in choices if len(set(each)) == len(set(names))), names)


def _last_characters(text: str, width: int) -> str:
    return text if len(text) <= width else "..." + text[3 - width :]
