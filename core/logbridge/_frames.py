"""Runs as one long pandas frame."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from logbridge._errors import UsageError
from logbridge._model import Run, all_series, load_pandas

if TYPE_CHECKING:
    import pandas


def to_frame(runs: Run | Iterable[Run], settings: bool | Iterable[str] = False) -> pandas.DataFrame:
    """A row for each point, with the columns run, metric, step, time (Unix seconds) and value.

    `settings` adds a column for each of those keys, or with True for all.
    """
    pandas, runs = load_pandas(), [runs] if isinstance(runs, Run) else list(runs)
    if not all(isinstance(run, Run) for run in runs):
        raise UsageError("to_frame takes runs, as in to_frame(logbridge.read(path))")
    curves = [(run.name, name, series) for run in runs for name, series in all_series(run).items()]
    lengths = [len(series) for _, _, series in curves]
    columns = {
        "run": pandas.Index([run for run, _, _ in curves], dtype=str).repeat(lengths),
        "metric": pandas.Index([name for _, name, _ in curves], dtype=str).repeat(lengths),
        "step": np.concatenate([np.empty(0, np.int64), *(s.steps for _, _, s in curves)]),
        "time": np.concatenate([np.empty(0), *(s.times for _, _, s in curves)]),
        "value": np.concatenate([np.empty(0), *(s.values for _, _, s in curves)]),
    }
    points = [sum(map(len, all_series(run).values())) for run in runs]
    for key in _keys(runs, settings):
        values = pandas.Series([run.config.get(key) for run in runs])
        # Text is stored once, and not for each point.
        is_text = all(isinstance(run.config.get(key, ""), str) for run in runs)
        values = values.astype("category") if is_text else values
        columns[f"config.{key}" if key in columns else key] = values.array.repeat(points)
    return pandas.DataFrame(columns, copy=False)


def _keys(runs: list[Run], settings: bool | Iterable[str]) -> list[str]:
    known = dict.fromkeys(key for run in runs for key in run.config) if settings else {}
    if settings is True or not settings:
        return list(known)
    keys = [settings] if isinstance(settings, str) else list(settings)
    for key in (key for key in keys if key not in known):
        raise UsageError(f'no run has the setting "{key}"; choose from {", ".join([*known][:20])}')
    return keys
