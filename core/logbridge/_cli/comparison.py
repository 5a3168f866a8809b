"""`inspect --table`: a row a run, with the settings that differ and how well each did."""

from __future__ import annotations

import math
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rich.cells import cell_len

from logbridge import _vocabulary as words
from logbridge._cli.terminal import printable, say
from logbridge._errors import UsageError
from logbridge._report import MetricReport, RunReport, listed, plural

_MAIN_METRICS = 2
_ROWS_UNDER_A_HEADING = 50
_USUAL_WIDTH = 100
_MOST_COLUMNS = 100
_NAME_WIDTH = 44
_ROOM_BESIDE_NAMES = 70
_SETTING_WIDTH = 18
_GAP = "  "


@dataclass(frozen=True)
class _Goal:
    metric: str
    lower_is_better: bool

    def best(self, run: RunReport) -> float:
        metric = _metric(run, self.metric)
        return math.nan if metric is None else metric.min if self.lower_is_better else metric.max

    def ranking(self, runs: Sequence[RunReport]) -> tuple[list[RunReport], list[RunReport]]:
        """Those that have a value, the best first, and the others."""
        valued: list[RunReport] = []
        others: list[RunReport] = []
        for run in runs:
            (others if math.isnan(self.best(run)) else valued).append(run)
        return sorted(valued, key=self.best, reverse=not self.lower_is_better), others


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


def print_table(runs: Sequence[RunReport], sort: str | None, *, all_metrics: bool) -> None:
    """`all_metrics` is for when the user has chosen them."""
    runs, goals = _with_one_spelling(runs), _goals(runs, sort, all_metrics)
    if sort:
        ranked, unranked = goals[0].ranking(runs)
        runs = ranked + unranked
    room = shutil.get_terminal_size((_USUAL_WIDTH, 24)).columns + len(_GAP)
    names = [_Columns.of(("", "run"), _short_names(runs, room), numbers=False)]
    if any(run.status != "finished" for run in runs):
        endings = ["" if run.status == "finished" else str(run.status) for run in runs]
        names.append(_Columns.of(("", "status"), endings, numbers=False))
    results = [_results(runs, goal) for goal in goals]
    differing = _differing(runs)
    settings = {key: _setting(runs, key) for key in differing[:_MOST_COLUMNS]}

    # What is most needed gets room first: one result, the first settings, and then the rest.
    offered = list(settings.values())
    first = len(results) if all_metrics else 1
    shown = []
    room -= sum(each.width for each in names)
    for columns in [*results[:first], *offered[:3], *results[first:], *offered[3:]]:
        if columns.width <= room or columns is results[0]:
            shown.append(columns)
            room -= columns.width
    table = [*names, *(each for each in [*offered, *results] if each in shown)]
    lines = [_GAP.join(cells).rstrip() for cells in zip(*(c.lines for c in table), strict=True)]
    for start in range(2, len(lines), _ROWS_UNDER_A_HEADING):
        for line in [""] * (start > 2) + lines[:2]:
            say(label=line)
        for line in lines[start : start + _ROWS_UNDER_A_HEADING]:
            say(line)

    if sort:
        better = "lower" if goals[0].lower_is_better else "higher"
        rest = f"; {len(unranked):,} more have no value" * bool(unranked)
        say(f"{plural(len(ranked), 'run')}, ranked by {goals[0].metric}: {better} is better{rest}")
    unseen = [key for key in differing if settings.get(key) not in shown]
    if unseen:
        say(f"also differ, for a wider terminal or --json: {listed(unseen, 3)}")
    seen = {goal.metric for goal, each in zip(goals, results, strict=True) if each in shown}
    if others := [name for name in _by_importance(runs) if name not in seen]:
        say(f"other metrics, for --sort or --include: {listed(others, 3)}")


def _metric(run: RunReport, name: str) -> MetricReport | None:
    return next((metric for metric in run.metrics if metric.name == name), None)


def _by_importance(runs: Sequence[RunReport]) -> list[str]:
    """Held-out results that most runs have come first."""
    uses = Counter(metric.name for run in runs for metric in run.metrics)
    most = max((uses[name] for name in uses if words.is_result(name)), default=0)

    def importance(name: str) -> tuple[int, ...]:
        is_common = 2 * uses[name] > most
        return words.is_result(name), is_common, words.names_evaluation(name), uses[name]

    return sorted(uses, key=importance, reverse=True)


def _goals(runs: Sequence[RunReport], sort: str | None, all_metrics: bool) -> list[_Goal]:
    names = _by_importance(runs)
    main = names if all_metrics else ([*filter(words.is_result, names)] or names)[:_MAIN_METRICS]
    goals = [_Goal(name, _lower_is_better(runs, name)) for name in main[:_MOST_COLUMNS]]
    if not sort:
        return goals
    asked, _, way = sort.rpartition(":") if sort.endswith((":min", ":max")) else (sort, "", "")
    by_key = (metric.name for run in runs for metric in run.metrics if metric.key == asked)
    name = asked if asked in names else next(by_key, None)
    if name is None:
        raise UsageError(f'--sort: there is no metric "{asked}"; choose from {listed(names)}')
    first = _Goal(name, way == "min" if way else _lower_is_better(runs, name))
    return [first, *(goal for goal in goals if goal.metric != name)]


def _lower_is_better(runs: Sequence[RunReport], name: str) -> bool:
    """By its name, or else by the way that training moves it."""
    if (by_name := words.lower_is_better(name)) is not None:
        return by_name
    metrics = [metric for run in runs if (metric := _metric(run, name))]
    return 2 * sum(m.last - m.min < m.max - m.last for m in metrics) > len(metrics)


def _results(runs: Sequence[RunReport], goal: _Goal) -> _Columns:
    metrics = [_metric(run, goal.metric) for run in runs]
    bests = [f"{goal.best(run):.5g}" if m else "" for run, m in zip(runs, metrics, strict=True)]
    best = _Columns.of(
        ["best (min)" if goal.lower_is_better else "best (max)"], bests, numbers=True
    )
    last = _Columns.of(["last"], [f"{m.last:.5g}" if m else "" for m in metrics], numbers=True)
    pairs = [_GAP.join(cells) for cells in zip(best.lines, last.lines, strict=True)]
    return _Columns.of([_ending(goal.metric, 30)], pairs, numbers=True)


def _with_one_spelling(runs: Sequence[RunReport]) -> list[RunReport]:
    """One framework's `lr` goes into the column of another's `learning_rate`."""
    commonest: dict[str, str] = {}
    for key, _ in Counter(key for run in runs for key in run.config).most_common():
        commonest.setdefault(words.usual_meaning(key), key)

    def respelled(config: dict[str, Any]) -> dict[str, Any]:
        meanings = {key: words.usual_meaning(key) for key in config}
        # With both `encoder.lr` and `decoder.lr`, neither is the learning rate.
        uses = Counter(meanings.values())
        return {
            commonest[meaning] if meaning and uses[meaning] == 1 else key: config[key]
            for key, meaning in meanings.items()
        }

    return [replace(run, config=respelled(run.config)) for run in runs]


def _differing(runs: Sequence[RunReport]) -> list[str]:
    """The keys, those of a sweep first. One that only some runs have differs least."""
    values: dict[str, list[Any]] = defaultdict(list)
    for run in runs:
        for key, value in run.config.items():
            values[key].append(value)
    distinct = {key: len(set(map(_comparable, each))) for key, each in values.items()}

    def importance(key: str) -> tuple[int, ...]:
        # Such as the output folder, or the job's id, which say no more than the run's name.
        is_label = distinct[key] == len(values[key]) > 2 and not isinstance(values[key][0], float)
        is_long = len(str(values[key][0])) > _SETTING_WIDTH
        is_usual = words.is_hyperparameter(key) and "seed" not in key
        varies = distinct[key] > 1 and not (is_label and is_long)
        is_rate = is_usual and words.is_learning_rate(key)
        return varies, is_rate, is_usual, not is_label, len(values[key]), distinct[key]

    keys = (key for key in values if distinct[key] > 1 or len(values[key]) < len(runs))
    # A path and a config often state one setting, as `lr` and `optimizer.lr`.
    firsts: dict[object, str] = {}
    for key in sorted(keys, key=importance, reverse=True):
        meaning = "rate" if words.is_learning_rate(key) else key.rpartition(".")[2]
        firsts.setdefault((meaning, *(_comparable(run.config.get(key)) for run in runs)), key)
    return list(firsts.values())


def _comparable(value: Any) -> str:
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _setting(runs: Sequence[RunReport], key: str) -> _Columns:
    values = [run.config.get(key, "") for run in runs]
    cells = [
        f"{v:.6g}" if isinstance(v, float) else _ending(str(v), _SETTING_WIDTH) for v in values
    ]
    numbers = all(type(value) in (int, float) for value in values if value != "")
    # A nested key has its parents on the upper line.
    parents, dot, last = key.rpartition(".")
    heading = _ending(parents + dot, _SETTING_WIDTH), _ending(last, 2 * _SETTING_WIDTH)
    return _Columns.of(heading, cells, numbers=numbers)


def _short_names(runs: Sequence[RunReport], room: int) -> list[str]:
    """Long ones lose the keys of their settings, and then the part that tells runs apart least."""
    names, width = [run.name for run in runs], max(_NAME_WIDTH, room - _ROOM_BESIDE_NAMES)
    if max(map(len, names)) > width:
        names = [re.sub(r"(?<![^/,])[\w.]+=", "", name) for name in names]

    choices = (
        [name if len(name) <= size else name[:kept] + _ending(name, size - kept) for name in names]
        for size in range(width, max(room, width) + 1, 8)
        for kept in range(0, size - 3, 4)
    )
    return next((each for each in choices if len(set(each)) == len(set(names))), names)


def _ending(text: str, width: int) -> str:
    return text if len(text) <= width else "..." + text[3 - width :]
