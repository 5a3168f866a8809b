"""The neutral run that every sink receives."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from logbridge._attachment import Attachment
from logbridge._errors import LogbridgeError

if TYPE_CHECKING:
    import pandas

Mask = NDArray[np.bool_]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Status = Literal["finished", "running", "failed", "killed"]


@dataclass(frozen=True, eq=False)
class Series:
    """One metric as three columns of equal length. The arrays are shared: never change them."""

    steps: Ints
    """Strictly increasing in a run that the host made, but see `Sink.holds_repeats`."""
    values: Floats
    times: Floats
    """Unix seconds."""
    key: str = field(default="", kw_only=True)
    """The name as the log spells it."""
    _origins: Ints | None = field(default=None, kw_only=True)
    """For a review: where each point stands in its log."""

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        steps = f", steps {self.steps[0]} to {self.steps[-1]}" if len(self) else ""
        return f"<Series of {len(self):,} points{steps}>"


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """One training. Credentials are already masked in all its text."""

    name: str
    """Free text from a path or a log; `/` groups runs."""
    metrics: Mapping[str, Series]
    """In order of first appearance, which does not change when the log grows."""
    summary: Mapping[str, Series] = field(default_factory=dict)
    """Closing figures of one point each. No name is also in `metrics`."""
    config: Mapping[str, Any] = field(default_factory=dict)
    """Settings, with nested keys joined by dots. Values are JSON scalars or lists."""
    results: Mapping[str, Any] = field(default_factory=dict)
    """What moves during training and is no curve, such as the best metric."""
    tags: Mapping[str, str] = field(default_factory=dict)
    notes: str = ""
    status: Status = "finished"
    start: float = 0.0
    end: float = 0.0
    source: str = ""
    reader: str = ""
    step_metric: str | None = None
    """The name under which live W&B runs log their step, if they do."""
    parts: Sequence[str] = ()
    """Where live runs keep `train` and `validation` apart: `train/x` is then that part's `x`."""
    mark: str = ""
    """ASCII text of under 5,000 characters. A sink stores it with the run and gives it back."""
    group: str = ""
    """What it has in common with the other runs of a sweep: by default, its parent folder."""
    anchor: float | None = None
    """If the log states no dates: the guessed moment from which its times count."""
    attachments: Sequence[Attachment] = ()
    """Media and files, of the kinds in `Sink.carries` alone."""
    title: str = ""
    """From `migrate`, as are those below: what to show as its name. Others may have the same."""
    parent: str = ""
    """The `name` of a run in the same project, which the sink has been given before."""
    job_type: str = ""
    project: str = ""
    """As the source calls it, which `Sink.project_named` may have respelled."""

    def __repr__(self) -> str:
        name = self.name if len(self.name) <= 60 else f"...{self.name[-57:]}"
        points = sum(map(len, [*self.metrics.values(), *self.summary.values()]))
        count = len(self.metrics) + len(self.summary)
        size = f"{count:,} metric{'s' * (count != 1)}, {points:,} point{'s' * (points != 1)}"
        return f"<Run {name!r}: {size}, {self.status}>"

    def to_frame(self) -> pandas.DataFrame:
        """A pandas frame with a column for each metric, indexed by step. Gaps are NaN."""
        named = all_series(self)
        steps = all_steps(named.values())
        values = np.full((len(named), len(steps)), np.nan)
        for column, series in zip(values, named.values(), strict=True):
            column[steps.searchsorted(series.steps)] = series.values
        pandas = load_pandas()
        return pandas.DataFrame(values.T, pandas.Index(steps, name="step"), list(named))

    def groups(self) -> list[dict[str, Series]]:
        """The metrics, grouped so that those of a group have the same steps and times."""
        groups: dict[tuple[int, int], dict[str, Series]] = {}
        for name, series in self.metrics.items():
            groups.setdefault((id(series.steps), id(series.times)), {})[name] = series
        return list(groups.values())


def all_series(run: Run) -> dict[str, Series]:
    return {**run.metrics, **run.summary}


def all_steps(curves: Iterable[Series]) -> Ints:
    return np.unique(np.concatenate([np.empty(0, np.int64), *(each.steps for each in curves)]))


def points_at(series: Series, at: slice | NDArray[Any]) -> Series:
    columns = series.steps[at], series.values[at], series.times[at]
    origins = None if series._origins is None else series._origins[at]
    return Series(*columns, key=series.key, _origins=origins)


def load_pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise LogbridgeError("to_frame needs pandas: run `pip install pandas`") from None
    return pandas
