"""A few hundred bytes of a trace, enough to find the others that it must be compared with."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from logbridge._records.hashes import text_hash
from logbridge._run_names import Segments
from logbridge._trainings.curves import Curve
from logbridge._trainings.launches import begins_midway, stride_of
from logbridge._trainings.traces import Trace
from logbridge._vocabulary import is_speed, is_usual_setting

WINDOW = 6
SHORT_WINDOW = 3
MOST_DIGITS = 5
_CURVES = 6
# Another log may hold every nth value, from the first or from the nth on.
_STRIDES = np.array([*range(2, 21), 25, 32, 40, 50, 64, 100, 128, 200, 250, 500, 1000])[:, None]
_SAMPLED = np.vstack([_STRIDES * np.arange(1, WINDOW + 1) - late for late in (0, 1)])

Windows = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Sketch:
    windows: Windows
    """A row for each stretch of values, with NaN past a curve's end, and last their digits."""
    openings: list[list[float]]
    """For some curves: the slack of their first two values, and those."""
    path: Segments
    writer: int
    """Equal for traces that are written alike."""
    main: str
    length: int
    counts: tuple[float, float, float]
    """The main curve's first, its last, and its stride."""
    settings: int
    begins_midway: bool
    is_partial: bool
    has_dates: bool
    may_be_a_copy: bool
    """Unlike a rerun's, a copy's times are the same. A notebook is copied with its outputs."""

    @property
    def is_young(self) -> bool:
        return self.length <= WINDOW


def sketch_of(trace: Trace) -> Sketch:
    run, curves, counts = trace.draft.run, trace.curves[:_CURVES], trace.counts
    windows = [_windows(curve, is_sampled=curve is curves[0]) for curve in curves]
    usual = sorted((key, repr(value)) for key, value in run.config.items() if is_usual_setting(key))
    return Sketch(
        np.vstack([np.empty((0, WINDOW + 1)), *windows]).astype(np.float32),
        list(map(_opening, curves)),
        trace.telling_path,
        text_hash(ascii((run.reader, sorted(run.metrics)))),
        trace.main.name,
        len(counts),
        (float(counts[0]), float(counts[-1]), stride_of(trace)),
        text_hash(ascii(usual)),
        begins_midway(trace),
        trace.is_partial,
        trace.has_dates,
        trace.draft.has_clock or trace.log.has_cells or any(map(is_speed, run.metrics)),
    )


def _opening(curve: Curve) -> list[float]:
    values = curve.series.values[:2]
    return [float(curve.slack_of(values).max()), *values.tolist()]


def _windows(curve: Curve, *, is_sampled: bool) -> NDArray[np.float64]:
    """Its beginning, which stays as it grows, and its end, which a cut beginning leaves."""
    size = len(curve)
    starts = np.array(sorted({0, 1, max(size - WINDOW, 0)}))
    at = starts[:, None] + np.arange(WINDOW)
    at = np.vstack([at, _SAMPLED]) if is_sampled else at
    at = at[at[:, SHORT_WINDOW - 1] < size]
    inside = at.clip(max=size - 1)
    values = np.where(at < size, curve.series.values[inside], np.nan)
    digits = np.floor(np.log10(np.abs(values))) - np.round(np.log10(2 * curve.slack_of(values))) + 1
    fewest = np.fmin.reduce(digits, axis=1).clip(0, MOST_DIGITS)
    return np.column_stack([values, fewest])
