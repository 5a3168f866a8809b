"""A run as the host holds it before a destination has fixed its moment in time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from logbridge._finding.jobs import LogInput
from logbridge._reading.hashes import Hashes, mix, salt_for
from logbridge._reading.settings import Setting
from logbridge._report import RunReport, SourceReport
from logbridge._run import Floats, Ints, Run, Series, all_series
from logbridge._source.place import Place
from logbridge._source.remarks import Tally


@dataclass(frozen=True)
class Fingerprint:
    """Enough of a log to tell whether it begins with what an earlier import read."""

    hashes: Hashes
    open_rows: int = 0
    files: tuple[tuple[Place, int, str], ...] = ()
    """Each file with the count and the SHA-256 of the bytes that were read as text."""
    source: str = ""


@dataclass(frozen=True)
class Epochs:
    """The epoch that a log states at some of its steps, whatever the flags leave out."""

    steps: Ints
    values: Floats


@dataclass(eq=False)
class Draft:
    run: Run
    """Its times count from `anchor`, unless that is None."""
    anchor: float | None
    has_clock: bool
    rows: Mapping[str, Ints]
    """For each point, the row of the log that gave it."""
    row_count: int
    report: RunReport
    fingerprints: list[Fingerprint]
    """Its own log's, then those of other logs of the same training."""
    own_label: str | None = None
    """The name that the log gives the run, as one among several."""
    numbered: bool = False
    """Its steps count rows."""
    flags: dict[str, str] = field(default_factory=dict)
    stamp: str = ""
    code_checksum: str = ""
    """Identifies the code that read it."""
    plugin: str = ""
    """The file or package of its reader, unless that is built in."""
    has_doubts: bool = False
    warnings: list[str] = field(default_factory=list)
    """Those of its source's report, to which a destination may add."""
    siblings: list[str] = field(default_factory=list)
    """The names of all runs that the same files gave."""
    position: int = 0
    """Among `siblings`."""
    is_first_of_its_log: bool = True
    name_choices: tuple[str, ...] = ()
    """Names for its log, shortest first."""
    found_by_search: bool = False
    """It was found in a folder or a store, so the user did not choose its name."""
    by_epoch: bool = False
    """Its steps count epochs."""
    epochs: Epochs | None = None
    merged_files: dict[str, str] = field(default_factory=dict)
    """The name and source that each further file of this training would have had as a run."""
    why_no_training: str = ""
    """Why it looks like no training, if that was asked."""
    lines: tuple[int, int] = (0, 0)
    """Those of its first and last points, or 0 if its rows have none."""
    printed: Mapping[str, Setting] = field(default_factory=dict)
    """The settings in the text before its first point."""
    setting_origins: dict[str, str] = field(default_factory=dict)
    has_ending: bool = False
    """The text after its last point gave its status."""
    carried: frozenset[str] = frozenset()
    """The kinds of attachment that were asked for, whether or not it has any."""
    migrated: bool = False
    has_no_parent: bool = False
    """Its tracker says so; a parent may also be just unknown to this command."""
    left_behind: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For a migration's ledger: what stays behind, by kind and by why."""
    proof: str = ""
    counts: list[list[Any]] = field(default_factory=list)
    """With `proof`, for the mark at one destination."""
    _digest: int | None = None

    @property
    def is_last_of_several(self) -> bool:
        return 0 < self.position == len(self.siblings) - 1

    def with_unix_times(self, anchor: float | None) -> Run:
        """The run with Unix times."""
        moment = self.anchor_to_use(anchor)
        return replace(shifted(self.run, moment), anchor=moment)

    def anchor_to_use(self, kept: float | None) -> float | None:
        """The anchor to use, given the one that a destination kept from an earlier import."""
        return self.anchor if kept is None or self.anchor is None else kept

    def digest(self) -> int:
        if self._digest is None:
            self._digest = points_digest(self.run)
        return self._digest

    def points_from_row(self, row: int) -> Run | None:
        """The points from that row on, if they all lie beyond the earlier ones."""
        cuts: dict[int, int] = {}
        for rows in self.rows.values():
            if id(rows) not in cuts:
                cuts[id(rows)] = cut = int((rows < row).sum())
                if (rows[:cut] >= row).any():
                    return None
        return sliced(self.run, lambda name: slice(cuts[id(self.rows[name])], None))


@dataclass(eq=False)
class ParsedLog:
    """What came of reading one input."""

    input: LogInput
    report: SourceReport
    drafts: list[Draft] = field(default_factory=list)
    no_log: bool = False
    near_miss: str = ""
    """Why it was passed over, although a reader found numbers in it."""
    crashed: bool = False
    """Its error is a bug in the reader, and no fault of the input."""
    console: bool = False
    generic: bool = False
    rewrites: bool = False
    modified: float = 0.0
    account: list[Tally] = field(default_factory=list)
    repeats: int = 0
    """How many other logs of the same training gave way to this one."""
    superfluous: list[tuple[Place, ...]] = field(default_factory=list)
    """Those of them that can never add to it, so that `--follow` need not watch them."""


def points_digest(run: Run) -> int:
    """A sum over points, so the digest of a grown run is the old one plus that of its tail."""
    total = 0
    moments: dict[tuple[int, int], Hashes] = {}
    for name, series in all_series(run).items():
        key = id(series.steps), id(series.times)
        if key not in moments:
            moments = {key: mix(series.steps, mix(np.round(series.times * 1000) + 0.0, 0))}
        total += int(mix(mix(series.values, salt_for(name)), moments[key]).sum())
    return total % 2**64


def shifted(run: Run, seconds: float | None) -> Run:
    if not seconds:
        return run
    moved: dict[int, Any] = {}

    def move(series: Series) -> Series:
        if id(series.times) not in moved:
            moved[id(series.times)] = series.times + seconds
        return replace(series, times=moved[id(series.times)])

    return replace(
        run,
        metrics={name: move(series) for name, series in run.metrics.items()},
        summary={name: move(series) for name, series in run.summary.items()},
        start=run.start + seconds,
        end=run.end + seconds,
    )


def sliced(run: Run, part_of: Callable[[str], slice]) -> Run:
    """Part of each series, with shared arrays still shared. Series left empty go."""
    views: dict[tuple[int, int], Any] = {}

    def cut(named: Mapping[str, Series]) -> dict[str, Series]:
        result = {}
        for name, series in named.items():
            part = part_of(name)
            steps, times = (
                views.setdefault((id(array), part.start), array[part])
                for array in (series.steps, series.times)
            )
            if len(steps):
                result[name] = Series(steps, series.values[part], times, key=series.key)
        return result

    return replace(run, metrics=cut(run.metrics), summary=cut(run.summary))
