"""Several runs on one chart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from logbridge import rank_runs
from logbridge._cli.page import curves
from logbridge._cli.page.overview import as_text
from logbridge.review import View

_POINTS_ON_A_CHART = 30_000
_REPEATS = r"(?i)seed|fold|trial|repeat"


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
    settings = ranking.settings[:12]
    if group_by is None:
        values = {key: {as_text(run.config.get(key)) for run in ranking.runs} for key in settings}
        # A setting that each run has to itself, such as its folder, tells no groups apart.
        shared = (key for key in settings if len(values[key]) < len(reports))
        group_by = [key for key in shared if not re.search(_REPEATS, key)]
    if mean and placed:
        lines = [
            {
                "label": ", ".join(f"{k}={as_text(v)}" for k, v in group.settings.items()) or "all",
                "count": len(own),
                **curves.mean_and_spread(own),
            }
            for group in ranking.groups([key for key in group_by if key in settings])
            if (own := [placed[name] for name in group.runs if name in placed])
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
