"""A run before it is written, with what the host needs to compare it with earlier imports."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from logbridge import _vocabulary as words
from logbridge._files.jobs import Job, LogInput
from logbridge._model import Floats, Ints, Mask, Run, Series, all_series
from logbridge._options import LogOptions
from logbridge._records.hashes import Hashes, mix, salt_for
from logbridge._records.settings import Setting
from logbridge._report import RunReport, SourceReport
from logbridge._source.place import Place
from logbridge._source.remarks import Numbers, Tally


class FileRead(NamedTuple):
    place: Place
    size: int
    """How many of its bytes were read as text."""
    sha256: str


@dataclass(frozen=True)
class Fingerprint:
    """Enough of a log to tell whether it begins with what an earlier import read."""

    hashes: Hashes
    """For each row, a hash of it and all rows before it."""
    open_rows: int = 0
    """How many of the last rows may still gain values."""
    files: tuple[FileRead, ...] = ()
    source: str = ""


@dataclass(frozen=True)
class Epochs:
    """The epoch at some of a log's steps, whatever the flags leave out."""

    steps: Ints
    values: Floats
    are_stated: bool = True
    """Otherwise they count the passes of its loop, which only values can show to be epochs."""

    @property
    def ends(self) -> Ints | None:
        """Each epoch's last step, if they are whole numbers."""
        is_last = np.append(np.diff(self.values) > 0, True)
        return None if (self.values % 1).any() else self.steps[is_last]


@dataclass(frozen=True)
class Launch:
    """Under `run`: the process that wrote a log."""

    id: str
    """The path of its temporary folder."""
    command: str
    """A hash of it, less what a resume may change."""
    is_named: bool
    """The user gave `--name`, and so has said which training it is."""
    stopped: bool
    """It got a signal, so even with an exit status of 0 it may have more to do."""


@dataclass(eq=False)
class Draft:
    run: Run
    """Its times are seconds from `anchor`, or Unix times if that is None."""
    anchor: float | None
    """The time origin, for a log that has no dates. A destination keeps its first one."""
    has_clock: bool
    """The log has timestamps or elapsed times."""
    rows: Mapping[str, Ints]
    """By metric, the row of the log that gave each point."""
    row_count: int
    report: RunReport
    fingerprints: list[Fingerprint]
    """That of its own log first, then those of other logs of the same training."""
    own_label: str | None = None
    """Where a log has several runs, what it calls this one: a fold, a seed, a model."""
    numbered: bool = False
    """The log has no counter, so its steps are row numbers."""
    plan: str = ""
    """Its counter, if the engine chose one; see contributing/stored-format.md."""
    plan_is_close: bool = False
    """Another plan would win, had the run been stored with it."""
    flags: dict[str, str] = field(default_factory=dict)
    """The flags that affect its points, as the mark keeps them."""
    stamp: str = ""
    """Changes when its files, the options or the readers' code do."""
    code_checksum: str = ""
    """Of the code that read it."""
    plugin: str = ""
    """The file or package of its reader, unless that is built in."""
    has_doubts: bool = False
    warnings: list[str] = field(default_factory=list)
    """The very list in its source's report, so that a destination can add to it."""
    siblings: list[str] = field(default_factory=list)
    """The names of all runs that the same files gave."""
    position: int = 0
    """Its index in `siblings`."""
    is_first_of_its_log: bool = True
    name_choices: tuple[str, ...] = ()
    """The names that its log could give it, shortest first."""
    named_after: LogInput | None = None
    by_epoch: bool = False
    """Its steps count epochs."""
    epochs: Epochs | None = None
    merged_files: dict[str, str] = field(default_factory=dict)
    """For each further file of this training: the name it would have alone, and its path."""
    why_no_training: str = ""
    """For a file that was found in a folder, and does not behave like a log."""
    lines: tuple[int, int] = (0, 0)
    """The lines of its first and last points, or 0 if its rows have none."""
    printed: Mapping[str, Setting] = field(default_factory=dict)
    """The settings in the text before its first point."""
    setting_origins: dict[str, str] = field(default_factory=dict)
    has_ending: bool = False
    """The text after its last point gave its status."""
    carried: frozenset[str] = frozenset()
    """The kinds of attachment that were asked for, whether or not it has any."""
    migrated: bool = False
    is_remote: bool = False
    """It was read from a URL."""
    has_no_parent: bool = False
    """Its tracker says that it has none. Otherwise a parent may just be unknown here."""
    left_behind: Counter[tuple[str, str]] = field(default_factory=Counter)
    """For a migration's ledger: what stays behind, by kind and by why."""
    attached_rows: dict[tuple[str, str, int | None, int], int] = field(default_factory=dict)
    """By slot, how many rows each table and each file of system metrics has."""
    abandoned_rows: Mask | None = None
    """In a migration, which keeps their points: the rows that a resume went back on."""
    step_notes: list[str] = field(default_factory=list)
    """Once it is fitted to a destination: what became of several values at one step."""
    lacks_something: bool = False
    """Its job's report names something as missing."""
    proof: str = ""
    """With `counts`, for the mark of a migrated run; see contributing/stored-format.md."""
    counts: list[list[Any]] = field(default_factory=list)
    set_aside: list[Mapping[str, Series]] = field(default_factory=list)
    """Points that its files still have: those that a resume abandoned, or of their other runs."""
    abandoned_media: set[tuple[str, str, int | None]] = field(default_factory=set)
    """The kind, key and step of each that a resume abandoned."""
    says_it_resumed: bool = False
    """The text before its first point does."""
    job: Job | None = None
    """What was read to give it."""
    zone: list[list[int]] = field(default_factory=list)
    """If it was read again in the zone of an earlier import: that zone, as the mark keeps it."""
    options: LogOptions = field(default_factory=LogOptions)
    framework: str = ""
    prints_from_one: bool = False
    """Its steps are one higher than those that its framework gives to a tracker."""
    live: dict[str, Any] = field(default_factory=dict)
    """Once it is respelled for a destination: how, as the mark keeps it."""
    live_names: dict[str, str] = field(default_factory=dict)
    """The names that this has changed."""
    launch: Launch | None = None
    batch: str = ""
    """The command that made its run at that destination."""
    supersedes: str = ""
    """For the mark; see contributing/stored-format.md."""
    _digest: int | None = None

    @property
    def places(self) -> list[Place]:
        """The files of all its logs."""
        return [file.place for each in self.fingerprints for file in each.files]

    @property
    def launch_id(self) -> str:
        return self.launch.id if self.launch else ""

    @property
    def is_small(self) -> bool:
        """Its requests cost more than its bytes, so it is worth moving beside others."""
        size = sum(each.content.size for each in self.run.attachments)
        return self.report.points < 50_000 and size < 64 * 2**20

    @property
    def is_last_of_several(self) -> bool:
        return 0 < self.position == len(self.siblings) - 1

    def with_unix_times(self, anchor: float | None) -> Run:
        """`anchor` is the time origin that a destination kept, if any."""
        moment = self.anchor_to_use(anchor)
        return replace(shifted(self.run, moment), anchor=moment)

    def anchor_to_use(self, kept: float | None) -> float | None:
        """An earlier import's anchor wins, so that a touched or grown file keeps its times."""
        return self.anchor if kept is None or self.anchor is None else kept

    def digest(self) -> int:
        if self._digest is None:
            self._digest = points_digest(self.run)
        return self._digest

    def points_from_row(self, row: int) -> Run | None:
        """None if one of those points has a lower step than a point of an earlier row."""
        cuts: dict[int, int] = {}
        for rows in self.rows.values():
            if id(rows) not in cuts:
                cuts[id(rows)] = cut = int((rows < row).sum())
                if (rows[:cut] >= row).any():
                    return None
        return sliced(self.run, lambda name: slice(cuts[id(self.rows[name])], None))


@dataclass(eq=False)
class ParsedLog:
    """The runs and the report of one input."""

    input: LogInput
    report: SourceReport
    drafts: list[Draft] = field(default_factory=list)
    no_log: bool = False
    near_miss: str = ""
    """Why it was passed over, although a reader found numbers in it. Its drafts may join others."""
    crashed: bool = False
    """Its error is a bug in the reader, and no fault of the input."""
    console: bool = False
    generic: bool = False
    rewrites: bool = False
    modified: float = 0.0
    account: list[Tally] = field(default_factory=list)
    numbers: list[Numbers] = field(default_factory=list)
    inner_texts: dict[str, str] = field(default_factory=dict)
    may_go_with: list[list[str]] = field(default_factory=list)
    """For each doubt `same-training`, the files of both runs."""
    fixes: Mapping[str, Sequence[Sequence[str]]] = field(default_factory=dict)
    """By the text of a doubt, the flags that may settle it."""
    has_cells: bool = False
    """It is a notebook, whose runs may be of one training."""
    is_part_of_others: bool = False
    """Some of what it holds has gone into the run of another log."""
    superfluous: list[tuple[Place, ...]] = field(default_factory=list)
    """Logs of the same training that add nothing, so that `--follow` need not watch them."""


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


def main_metric_name(run: Run) -> str:
    """The training loss, or else the metric with most points."""

    def weight(name: str) -> tuple[bool, bool, int]:
        is_epoch = words.key_kind(name.rpartition("/")[2]) == "epoch"
        trains = not (words.names_evaluation(name) or is_epoch)
        return trains and words.is_loss(name), trains, len(run.metrics[name])

    return max(run.metrics, key=weight, default="")
