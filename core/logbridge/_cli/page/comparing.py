"""Several runs on one chart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from logbridge import RunReport, rank_runs
from logbridge._cli.page import curves
from logbridge._cli.page.overview import as_text
from logbridge.review import View

_POINTS_ON_A_CHART = 30_000
_REPEATS = "seed|fold|trial|repeat"
_NAME = "the name, less its number"


def compare(
    view: View,
    runs: Sequence[str],
    metric: str | None = None,
    axis: str = curves.STEP,
    mean: bool = False,
    group_by: Sequence[str] | None = None,
) -> dict[str, Any]:
    """With no `group_by`, a mean is of the runs that agree in the settings that a sweep varied."""
    chosen = set(runs)
    reports = [run for run in view.report.runs if run.name in chosen or not runs]
    ranking = rank_runs(reports)
    metrics = list(ranking.lower_is_better)
    if metric not in metrics:
        commonest = Counter(run.main_metric for run in reports if run.main_metric).most_common(1)
        metric = commonest[0][0] if commonest else ""
    axes = Counter(each for run in reports for each in curves.axes_of(view, run.name))
    has_clock = any(curves.has_clock(view.runs[run.name]) for run in reports)
    usual = [curves.STEP, *[curves.EPOCH] * (curves.EPOCH in axes), *[curves.TIME] * has_clock]
    offered = list(dict.fromkeys([*usual, *(name for name, _ in axes.most_common(30))]))
    axis = axis if axis in offered else curves.STEP
    placed = {r.name: xy for r in reports if (xy := curves.on_axis(view, r.name, metric, axis))}
    labels = {run.name: _labels(run, ranking.settings[:12]) for run in ranking.runs}
    settings = [*ranking.settings[:12], _NAME]
    group_by = _usual_grouping(list(labels.values())) if group_by is None else group_by
    if mean:
        groups: dict[str, list[Any]] = {}
        for name, xy in placed.items():
            own = (text for key, text in labels[name].items() if key in group_by)
            groups.setdefault(", ".join(own) or "all", []).append(xy)
        lines = [
            {"label": label, "count": len(own), **curves.mean_and_spread(own)}
            for label, own in groups.items()
        ]
    else:
        stretches = min(max(_POINTS_ON_A_CHART // (3 * len(placed) + 1), 8), 600)
        lines = [{"label": n, "run": n, **curves.drawn(*xy, stretches)} for n, xy in placed.items()]
    return {
        "metric": metric,
        "metrics": metrics,
        "axis": axis,
        "axes": offered,
        "settings": settings,
        "group_by": group_by,
        "lines": lines,
        "lacking": [run.name for run in reports if run.name not in placed],
    }


def _labels(run: RunReport, settings: Sequence[str]) -> dict[str, str]:
    family = re.sub(
        rf"(?i)((?:{_REPEATS}|run|version)[-_=]?|/|\.(?=\d+$))\d+(?![.\d])", r"\1*", run.name
    )
    return {key: f"{key}={as_text(run.config.get(key))}" for key in settings} | {_NAME: family}


def _usual_grouping(labels: list[dict[str, str]]) -> list[str]:
    """Among seeds, a text that each run has to itself, such as its folder, parts no groups."""
    values = {key: {each[key] for each in labels} for key in (labels[0] if labels else ())}
    seeds = [key for key in values if re.search(f"(?i){_REPEATS}", key)]
    has_seeds = bool(seeds) or len(values.get(_NAME, ())) < len(labels)

    def only_identifies(key: str) -> bool:
        is_number = all(re.search(r"=[-+.\de]+$", text) for text in values[key])
        is_unique = len(values[key]) == len(labels)
        return is_unique and (key == _NAME or (has_seeds and not is_number))

    return [key for key in values if key not in seeds and not only_identifies(key)]
