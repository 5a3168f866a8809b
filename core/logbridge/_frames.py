"""Runs as one long pandas frame."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from logbridge._errors import UsageError
from logbridge._model import Run, all_series, load_pandas

if TYPE_CHECKING:
    import pandas


def to_frame(runs: Run | Iterable[Run]) -> pandas.DataFrame:
    """A row for each point, with the columns run, metric, step, time (Unix seconds) and value."""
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
    return pandas.DataFrame(columns, copy=False)
