"""Takes a `Run` as a source. Its steps, times and names are settled, so no rule applies again."""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

import numpy as np

from logbridge._errors import LogbridgeError
from logbridge._model import Ints, Run, Series, Status, all_series, all_steps
from logbridge._options import LogOptions, scaled_steps
from logbridge._records.hashes import mix, salt_for
from logbridge._records.settings import flat_settings
from logbridge._report import RunReport
from logbridge._runs.draft import Draft, Fingerprint
from logbridge._runs.metric_names import is_wanted, new_names
from logbridge._runs.report_text import describe_metrics
from logbridge._secrets import mask, mask_text


def draft_from_run(run: Run, options: LogOptions) -> Draft:
    if run.status not in get_args(Status):
        raise LogbridgeError(f"its status must be one of {', '.join(get_args(Status))}")
    if twice := run.metrics.keys() & run.summary.keys():
        raise LogbridgeError(f"{min(twice)} is in both its metrics and its summary")
    report = RunReport(name="", steps_from="the Run's", times_from="the Run's")
    wanted = {}
    for name, series in all_series(run).items():
        if not is_wanted((name, series.key or name), options):
            report.excluded += len(series)
        elif len(series):
            wanted[name] = _in_order(name, series, run.anchor, options)
            report.superseded += len(series) - len(wanted[name])
    names = new_names({name: series.key for name, series in wanted.items()}, options.rename)
    wanted = _sharing_arrays(wanted)
    times = [float(bound) for s in wanted.values() for bound in (s.times.min(), s.times.max())]
    start, end = (moment and moment - (run.anchor or 0) for moment in (run.start, run.end))
    run = replace(
        run,
        name="",
        metrics={names[n]: s for n, s in wanted.items() if n in run.metrics},
        summary={names[n]: s for n, s in wanted.items() if n in run.summary},
        config=flat_settings(run.config),
        results=flat_settings(run.results),
        tags={mask_text(k): mask(k, str(v)) for k, v in {**run.tags, **options.tags}.items()},
        notes=mask_text(run.notes),
        group=mask_text(run.group),
        start=start if run.start else min(times, default=0.0),
        end=end if run.end else max(times, default=start),
        mark="",
        attachments=(),
        title="",
        parent="",
    )
    steps = all_steps(wanted.values())
    rows = {name: steps.searchsorted(series.steps) for name, series in all_series(run).items()}
    hashes = np.zeros(len(steps), np.uint64)
    for name, series in all_series(run).items():
        hashes[rows[name]] += mix(series.values, salt_for(name))
    if rows:
        describe_metrics(report, run, dict.fromkeys(rows, 0))
    # The last step may yet gain metrics.
    fingerprint = Fingerprint(np.cumsum(mix(steps, hashes)), open_rows=1)
    return Draft(run, run.anchor, True, rows, len(steps), report, [fingerprint])


def _in_order(name: str, series: Series, anchor: float | None, options: LogOptions) -> Series:
    """By step, and the last value of each."""
    try:
        values, times = (np.array(each, np.float64) for each in (series.values, series.times))
        steps = np.array(series.steps).astype(np.int64)
        is_sound = steps.shape == values.shape == times.shape == (len(series),)
        is_sound = is_sound and bool(np.isfinite(times).all() and (steps == series.steps).all())
    except (TypeError, ValueError):
        is_sound = False
    if not is_sound:
        raise LogbridgeError(f"{name} needs as many whole steps, numbers and Unix times")
    steps = scaled_steps(steps, options)
    kept: Ints | slice = slice(None)
    if not (steps[1:] > steps[:-1]).all():
        kept = len(steps) - 1 - np.unique(steps[::-1], return_index=True)[1]
    # The rounding undoes that of adding the anchor.
    times = times if anchor is None else np.round(times - anchor, 6)
    return Series(steps[kept], values[kept], times[kept], key=series.key or name)


def _sharing_arrays(named: dict[str, Series]) -> dict[str, Series]:
    """Sinks write together the metrics that share their arrays of steps and times."""
    firsts: dict[tuple[bytes, bytes], Series] = {}
    shared = {}
    for name, series in named.items():
        first = firsts.setdefault((series.steps.tobytes(), series.times.tobytes()), series)
        shared[name] = replace(series, steps=first.steps, times=first.times)
    return shared
