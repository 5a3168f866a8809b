"""What the page says of the project, of a run, and of another way to read a log."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from logbridge import Report, RunReport, SourceReport, rank_runs
from logbridge._cli.page import curves
from logbridge._cli.repeated_messages import without_advice
from logbridge._cli.wording import passed_over_as
from logbridge.review import View

_SETTINGS = 30
_PASSED_OVER = 2000
_RUNS_IN_A_PICTURE = 30
_FLAGS = {
    "--on-restart resume": "Wherever the steps go back, the training resumed",
    "--on-restart split": "Wherever the steps go back, a new run begins",
    "--step-key none": "With numbered rows",
    "--step-key": 'With steps from "{}"',
    "--run-key none": "Not parted by any field",
    "--run-key": 'A run for each value of "{}"',
}


def as_text(value: object) -> str:
    return (value if isinstance(value, str) else json.dumps(value, default=str))[:200]


def project(view: View) -> dict[str, Any]:
    report = view.report
    ranking = rank_runs(report)
    rank = {key: at for at, key in enumerate(ranking.settings)}
    settings = {
        run.name: {
            key: as_text(run.config[key])
            for key in sorted(run.config, key=lambda key: rank.get(key, len(rank)))[:_SETTINGS]
        }
        for run in ranking.runs
    }
    near_misses = {each.path for each in report.passed_over_files}
    commonness = Counter(each.reason for each in view.passed_over)
    passed_over = sorted(
        (each for each in view.passed_over if os.path.basename(each.path) != "logbridge.toml"),
        key=lambda each: (each.path not in near_misses, commonness[each.reason]),
    )
    return {
        "sources": [_source(view, source, settings) for source in report.sources],
        "warnings": report.warnings,
        "passed_over": [
            {
                "path": each.path,
                "reason": passed_over_as(each.reason),
                "is_near": each.path in near_misses,
            }
            for each in passed_over[:_PASSED_OVER]
        ],
        "passed_over_counts": {passed_over_as(why): n for why, n in report.passed_over.items()},
    }


def _source(view: View, source: SourceReport, settings: dict[str, Any]) -> dict[str, Any]:
    return {
        "path": source.path,
        "files": view.files(source.path),
        "reader": source.reader,
        "error": source.error,
        "doubts": [replace(each, message=without_advice(each.message)) for each in source.doubts],
        "alternatives": [
            _in_words(description) for description, _ in view.alternatives(source.path)
        ],
        "runs": [_run(view, run, 12) | {"settings": settings[run.name]} for run in source.runs],
    }


def _in_words(description: str) -> str:
    """A reading that the engine has not tried is described only by its flags."""
    flag, _, value = description.partition(" ")
    wording = _FLAGS.get(description) or _FLAGS.get(flag)
    return wording.format(value) if wording and " -" not in value else description


def _run(view: View, run: RunReport, stretches: int, metric: str = "") -> dict[str, Any]:
    metric = metric if metric in view.runs[run.name].metrics else run.main_metric
    main = view.runs[run.name].metrics.get(metric)
    return {
        "name": run.name,
        "files": run.files,
        "status": run.status,
        "points": run.points,
        "first_step": run.first_step,
        "last_step": run.last_step,
        "steps_from": run.steps_from,
        "metric": metric,
        "curve": main and curves.drawn(main.steps, main.values, stretches),
    }


def run_in_full(view: View, name: str) -> dict[str, Any]:
    source, run = next((s, r) for s in view.report.sources for r in s.runs if r.name == name)
    metrics = sorted(run.metrics, key=lambda each: (each.summary, each.name != run.main_metric))
    return {
        "metrics": [
            {"name": m.name, "key": m.key, "points": m.points, "last": f"{m.last:.4g}"}
            for m in metrics
        ],
        "times_from": run.times_from,
        "notes": [*source.warnings, *run.notes],
        "config": {key: as_text(value) for key, value in run.config.items()},
    }


def picture(view: View, now: View, files: Collection[str]) -> dict[str, Any]:
    """How those files are read. It shows the metric that is their main one `now`, if it can."""

    def sources_in(view: View) -> list[SourceReport]:
        return [s for s in view.report.sources if not set(view.files(s.path)).isdisjoint(files)]

    def largest_first(sources: list[SourceReport]) -> list[RunReport]:
        return sorted((run for each in sources for run in each.runs), key=lambda run: -run.points)

    sources = sources_in(view)
    runs, runs_now = largest_first(sources), largest_first(sources_in(now))
    metric = runs_now[0].main_metric if runs_now else ""
    return {
        "count": len(runs),
        "runs": [_run(view, run, 150, metric) for run in runs[:_RUNS_IN_A_PICTURE]],
        "points": sum(run.points for run in runs),
        "points_now": sum(run.points for run in runs_now),
        "metrics": list(dict.fromkeys(metric.name for run in runs for metric in run.metrics)),
        "doubts": [doubt.code for source in sources for doubt in source.doubts],
        "errors": [source.error for source in sources if source.error],
    }


def alike(view: View, source: SourceReport) -> list[SourceReport]:
    """The other logs that seem to be written by the same program."""

    def keys(each: SourceReport) -> tuple[object, ...]:
        return each.reader, {metric.key for run in each.runs for metric in run.metrics}

    own = keys(source)
    return [s for s in view.report.sources if s.runs and s is not source and keys(s) == own]


def news(before: Report, after: Report) -> dict[str, Any]:
    """What a fix did, since the charts in sight may not show it."""

    def points(report: Report) -> Counter[str]:
        counts = Counter[str]()
        for run in report.runs:
            counts.update({metric.name: metric.points for metric in run.metrics})
        return counts

    old, new = points(before), points(after)
    return {
        "changed": _differ(before, after),
        "runs": [len(before.runs), len(after.runs)],
        "points": [old.total(), new.total()],
        "metrics": [[name, count] for name, count in new.items() if name not in old],
    }


def _differ(one: Report, other: Report) -> bool:
    if [(s.path, s.error) for s in one.sources] != [(s.path, s.error) for s in other.sources]:
        return True
    # NaN equals nothing, so those that seem to differ are compared as text.
    pairs = zip_longest(one.runs, other.runs)
    return any(a != b and repr(a) != repr(b) for a, b in pairs)
