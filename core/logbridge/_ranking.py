"""Compares the runs of a sweep: which is best, and in which settings they differ."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._errors import UsageError
from logbridge._model import Run, all_series
from logbridge._report import MetricReport, Report, RunReport, listed
from logbridge._runs.report_text import describe_metrics

# A longer value that each run has to itself is a path or an id, and says no more than its name.
_LONGEST_SWEPT_VALUE = 18


@dataclass(frozen=True, kw_only=True)
class RunGroup:
    """The runs that have the same value of some settings, and how their best values compare."""

    settings: dict[str, Any]
    runs: list[str]
    metric: str
    count: int
    """How many of the runs have a value of the metric."""
    mean: float | None
    spread: float | None
    """The sample's standard deviation, which takes two runs."""


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """What `inspect --table` shows."""

    runs: list[RunReport]
    """The best first, and those that lack the metric last. `lr` and the like have one spelling."""
    by: str | None
    """The name of the metric that ranks them."""
    lower_is_better: dict[str, bool]
    """For every metric. Validation results that most runs have come first."""
    results: list[str]
    """The losses and scores among those metrics, in the same order."""
    settings: list[str]
    """The keys in which the runs differ, those of a likely sweep first."""

    def best(self, run: RunReport | Run, metric: str) -> float:
        """The run's best value of that metric, or NaN if it has none."""
        for each in _as_report(run).metrics:
            if each.name == metric:
                return each.min if self.lower_is_better[metric] else each.max
        return math.nan

    def groups(self, keys: Sequence[str]) -> list[RunGroup]:
        """By the mean of the metric that ranks them, or else of the first result; best first."""
        metric = self.by or next(iter([*self.results, *self.lower_is_better]), "")
        keys = [self._setting_called(key) for key in ([keys] if isinstance(keys, str) else keys)]
        alike: dict[tuple[str, ...], list[RunReport]] = defaultdict(list)
        for run in self.runs:
            alike[tuple(_comparable(run.config.get(key)) for key in keys)].append(run)
        groups = []
        for runs in alike.values():
            bests = [best for run in runs if math.isfinite(best := self.best(run, metric))]
            groups.append(
                RunGroup(
                    settings={key: runs[0].config.get(key) for key in keys},
                    runs=[run.name for run in runs],
                    metric=metric,
                    count=len(bests),
                    mean=float(np.mean(bests)) if bests else None,
                    spread=float(np.std(bests, ddof=1)) if bests[1:] else None,
                )
            )
        sign = 1 if self.lower_is_better.get(metric) else -1
        return sorted(groups, key=lambda group: (not group.count, sign * (group.mean or 0)))

    def _setting_called(self, asked: str) -> str:
        """`lr` also finds `learning_rate`, and `depth` a lone `model.depth`."""
        keys = list(dict.fromkeys(key for run in self.runs for key in run.config))
        meaning = words.usual_meaning(asked)
        alike = [
            key
            for key in keys
            if key.endswith(f".{asked}") or (meaning and words.usual_meaning(key) == meaning)
        ]
        if asked in keys or len(alike) == 1:
            return asked if asked in keys else alike[0]
        choices = listed(alike or self.settings or keys) or "none; see --name-pattern"
        raise UsageError(f'--group-by: there is no one setting "{asked}"; the runs have {choices}')


def rank_runs(runs: Report | Sequence[RunReport | Run], by: str | None = None) -> Ranking:
    """Rank runs by a metric's name or key; add `:min` or `:max` to say which is best."""
    runs = runs.runs if isinstance(runs, Report) else runs
    return _ranked([_as_report(run) for run in runs], by)


def _as_report(run: RunReport | Run) -> RunReport:
    if isinstance(run, RunReport):
        return run
    report = RunReport(name=run.name, config=dict(run.config), status=run.status)
    if named := all_series(run):
        describe_metrics(report, run, dict.fromkeys(named, 0))
    return report


def _ranked(runs: Sequence[RunReport], by: str | None) -> Ranking:
    curves: dict[str, list[MetricReport]] = defaultdict(list)
    for run in runs:
        for metric in run.metrics:
            curves[metric.name].append(metric)
    names = _by_importance(curves)
    lower_is_better = {name: _lower_is_better(name, curves[name]) for name in names}
    if by and by.endswith((":min", ":max")):
        asked, _, direction = by.rpartition(":")
        by = _metric_called(asked, runs, names)
        lower_is_better[by] = direction == "min"
    elif by:
        by = _metric_called(by, runs, names)
    ranking = Ranking(
        runs=_with_one_spelling(runs),
        by=by or None,
        lower_is_better=lower_is_better,
        results=[name for name in names if words.is_result(name)],
        settings=[],
    )
    best_first = _best_first(ranking, by) if by else ranking.runs
    return replace(ranking, runs=best_first, settings=_differing_settings(best_first))


def _best_first(ranking: Ranking, metric: str) -> list[RunReport]:
    sign = 1 if ranking.lower_is_better[metric] else -1

    def position(run: RunReport) -> tuple[bool, float]:
        best = ranking.best(run, metric)
        return (True, 0) if math.isnan(best) else (False, sign * best)

    return sorted(ranking.runs, key=position)


def _metric_called(asked: str, runs: Sequence[RunReport], names: list[str]) -> str:
    by_key = (metric.name for run in runs for metric in run.metrics if metric.key == asked)
    name = asked if asked in names else next(by_key, None)
    if name is None:
        raise UsageError(f'--sort: there is no metric "{asked}"; choose from {listed(names)}')
    return name


def _by_importance(curves: dict[str, list[MetricReport]]) -> list[str]:
    most = max((len(curves[name]) for name in curves if words.is_result(name)), default=0)

    def importance(name: str) -> tuple[int, ...]:
        run_count = len(curves[name])
        return words.is_result(name), 2 * run_count > most, words.names_evaluation(name), run_count

    return sorted(curves, key=importance, reverse=True)


def _lower_is_better(name: str, curves: list[MetricReport]) -> bool:
    """By its name, or else by the way that training moves it in most runs."""
    if (by_name := words.lower_is_better(name)) is not None:
        return by_name
    ending_low = sum(curve.last - curve.min < curve.max - curve.last for curve in curves)
    return 2 * ending_low > len(curves)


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


def _differing_settings(runs: Sequence[RunReport]) -> list[str]:
    """A key that only some runs have also differs, but comes last."""
    values: dict[str, list[Any]] = defaultdict(list)
    for run in runs:
        for key, value in run.config.items():
            values[key].append(value)
    distinct = {key: len(set(map(_comparable, each))) for key, each in values.items()}

    def importance(key: str) -> tuple[int, ...]:
        sample = values[key][0]
        is_unique = distinct[key] == len(values[key]) > 2 and not isinstance(sample, float)
        is_an_id = is_unique and len(str(sample)) > _LONGEST_SWEPT_VALUE
        is_usual = words.is_hyperparameter(key) and "seed" not in key
        varies = distinct[key] > 1 and not is_an_id
        is_rate = is_usual and words.is_learning_rate(key)
        return varies, is_rate, is_usual, not is_unique, len(values[key]), distinct[key]

    keys = (key for key in values if distinct[key] > 1 or len(values[key]) < len(runs))
    # A path and a config often state one setting, as `lr` and `optimizer.lr`.
    firsts: dict[object, str] = {}
    for key in sorted(keys, key=importance, reverse=True):
        meaning = "rate" if words.is_learning_rate(key) else key.rpartition(".")[2]
        firsts.setdefault((meaning, *(_comparable(run.config.get(key)) for run in runs)), key)
    return list(firsts.values())


def _comparable(value: Any) -> str:
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)
