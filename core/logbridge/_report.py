"""What a command did, as data. `--json` prints exactly these fields."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from logbridge._model import Status
from logbridge._notebook import html_table

SCHEMA = 1

Action = Literal[
    "created", "appended", "rewritten", "replaced", "unchanged", "refused", "failed",
    "matches", "differs", "absent",
]  # fmt: skip
_BAD_ACTIONS = ("refused", "failed", "differs", "absent")


@dataclass(kw_only=True)
class MetricReport:
    name: str
    key: str
    points: int
    first_step: int
    last_step: int
    last: float
    min: float
    max: float
    summary: bool = False
    line: int | None = None
    """The line of the first point."""
    quote: str | None = None
    """With `explain`: that line, with the value between >> and <<."""


@dataclass(kw_only=True)
class Comparison:
    """One metric of a log against what a tracker holds."""

    metric: str
    matching: int = 0
    missing: int = 0
    different: int = 0
    extra: int = 0
    first_difference: str | None = None


@dataclass(kw_only=True)
class Difference:
    """Something other than points that a tracker does not hold as the log has it."""

    field: str
    """Of the run: "config", "status", "start", "end" and the like, or a kind of attachment."""
    key: str | None = None
    """Which setting, tag or attachment."""
    logged: Any = None
    """In the form in which this tracker would hold it. Of an attachment, its SHA-256."""
    stored: Any = None
    missing: bool = False
    """The tracker has no value at all, not even None."""


@dataclass(kw_only=True)
class Outcome:
    """What happened to one run at one destination."""

    sink: str
    destination: str
    action: Action
    message: str = ""
    notes: list[str] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    deleted: int | None = 0
    """How many stored points a rewrite or `--replace` deleted. None if the sink cannot tell."""
    id: str | None = None
    """The tracker's own, or else the run's name there. None if there is no run."""
    url: str | None = None
    live_names: dict[str, str] = field(default_factory=dict)
    """The metrics that have another name here, to share the charts of live runs."""

    def deletion(self, run: str, *, dry_run: bool = False) -> str:
        """The line that tells of `deleted`. Empty if no point was."""
        if self.deleted == 0:
            return ""
        points = plural(self.deleted, "stored point") if self.deleted else "the stored points"
        verb = "would delete" if dry_run else "deleted"
        return f'{self.sink} {verb} {points} of "{run}" ({self.message or "--replace"})'


@dataclass(kw_only=True)
class RunReport:
    name: str
    metrics: list[MetricReport] = field(default_factory=list)
    points: int = 0
    first_step: int | None = None
    last_step: int | None = None
    steps_from: str = ""
    times_from: str = ""
    superseded: int = 0
    """Points that gave way to another value at the same step."""
    dropped: int = 0
    """Points of an abandoned attempt."""
    excluded: int = 0
    """Points of metrics that --include or --exclude left out."""
    notes: list[str] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)
    """The usual hyperparameters, such as the learning rate, come first."""
    status: Status | None = None
    """None, and no settings or group either, if the log was not read."""
    group: str | None = None
    project: str | None = None
    """After `migrate`, unless it is the sink's default."""
    attachments: dict[str, int] = field(default_factory=dict)
    """How many of each kind were read for `--carry`."""

    steps_inferred: bool = False
    """The log does not state these steps, so logbridge worked them out; `steps_from` says how."""
    setting_origins: dict[str, str] = field(default_factory=dict)
    """With `explain`: where each setting came from, such as "printed at line 3"."""
    repeated: int = 0
    """Those of `superseded` that lose nothing: the same value again, or an epoch's number."""
    files: list[str] = field(default_factory=list)
    """All the logs of its training, first the one whose steps it takes."""
    main_metric: str = ""
    """The training loss, or else the metric with most points."""
    outline: list[float] = field(default_factory=list)
    """The means of up to 16 stretches of that metric."""
    missing: dict[str, int] = field(default_factory=dict)
    """How many points, rows or files that were asked for did not arrive, by kind and why."""

    def missing_lines(self) -> list[str]:
        return [
            f'"{self.name}" lacks {count:,} of its {what}' for what, count in self.missing.items()
        ]


@dataclass(kw_only=True)
class Doubt:
    """A reason to think that the curves are not those that the log's owner would draw."""

    code: str
    message: str
    line: int | None = None
    fix: list[str] | None = None
    """Command-line words with which the log was read again, and had no doubt."""


@dataclass(kw_only=True)
class Alternative:
    """A plausible way to read a log that was not taken."""

    description: str
    fix: list[str]
    """The command-line words that select it."""
    lost_because: str = ""


@dataclass(kw_only=True)
class AccountEntry:
    """What became of the numbers on one kind of line, or under one key."""

    sample: str
    line: int | None = None
    """That of the sample."""
    lines: int = 0
    """How many lines are of this kind."""
    within: str = ""
    """The notebook cell, or the further file of the run, that holds those lines."""
    used: dict[str, int] = field(default_factory=dict)
    """How many numbers became a "point", a "counter", a "time" or a "setting"."""
    unread: dict[str, int] = field(default_factory=dict)
    """How many were not read, by reason."""


@dataclass(kw_only=True)
class SourceReport:
    path: str
    reader: str | None = None
    error: str | None = None
    read: bool = True
    """False if its files had not changed since every destination got it."""
    guesses: list[str] = field(default_factory=list)
    """What was chosen without proof, why, and the flag that overrides it."""
    warnings: list[str] = field(default_factory=list)
    skipped_lines: int = 0
    left_out: dict[str, int] = field(default_factory=dict)
    """How many values of each key or kind are no metric points."""
    runs: list[RunReport] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)
    """The sections of a rules file that applied."""
    account: list[AccountEntry] = field(default_factory=list)
    """With `explain`: what became of every number, the commonest kind of line first."""
    plan: str = ""
    """How its rows became runs and steps."""
    alternatives: list[Alternative] = field(default_factory=list)
    """The likeliest first."""


@dataclass(kw_only=True)
class DestinationReport:
    sink: str
    destination: str
    error: str | None = None
    view: str = ""


@dataclass(kw_only=True)
class PassedOver:
    """A file in a folder that came near to being taken for a log."""

    path: str
    reason: str


@dataclass(kw_only=True)
class LedgerEntry:
    """One kind of thing, as a migration brought it to one destination."""

    sink: str
    kind: str
    in_source: int | None = None
    """None, as is `left`, for what stays behind and was not counted."""
    arrived: int = 0
    left: int | None = None
    reasons: dict[str, int] = field(default_factory=dict)
    """How many were left, by why."""


@dataclass(kw_only=True)
class Report:
    schema: int = SCHEMA
    dry_run: bool = False
    sources: list[SourceReport] = field(default_factory=list)
    destinations: list[DestinationReport] = field(default_factory=list)
    passed_over: dict[str, int] = field(default_factory=dict)
    """How many files in folders were not imported, by reason."""
    warnings: list[str] = field(default_factory=list)
    passed_over_files: list[PassedOver] = field(default_factory=list)
    ledger: list[LedgerEntry] = field(default_factory=list)
    batch: str = ""
    """What `remove` knows the runs by that this command created."""

    @property
    def runs(self) -> list[RunReport]:
        return [run for source in self.sources for run in source.runs]

    @property
    def counts(self) -> dict[str, int]:
        """How many outcomes there are of each action. A source that failed counts as "failed"."""
        counts = Counter[str](outcome.action for run in self.runs for outcome in run.outcomes)
        return dict(counts + Counter(failed=sum(bool(source.error) for source in self.sources)))

    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0."""
        failed = any(action in self.counts for action in _BAD_ACTIONS)
        failed |= any(run.missing for run in self.runs)
        return bool(self.runs) and not failed and not any(d.error for d in self.destinations)

    def __repr__(self) -> str:
        counts = "".join(f", {count:,} {action}" for action, count in self.counts.items())
        return f"<Report of {plural(len(self.runs), 'run')}{counts}>"

    def _repr_html_(self) -> str:
        rows = [
            [
                run.name,
                run.status or "",
                f"{run.points:,}",
                f"{run.first_step} to {run.last_step}" if run.metrics else "",
                next(
                    (f"{m.name} {m.last:.4g}" for m in run.metrics if m.name == run.main_metric), ""
                ),
                ", ".join(f"{each.sink}: {each.action}" for each in run.outcomes),
            ]
            for run in self.runs
        ]
        lines = [f"{each.sink}: {each.error}" for each in self.destinations if each.error]
        lines += [f"{each.path}: {each.error}" for each in self.sources if each.error]
        failures = ((r, o) for r in self.runs for o in r.outcomes if o.action in _BAD_ACTIONS)
        lines += [f"{run.name}: {outcome.message}" for run, outcome in failures if outcome.message]
        lines += [line for run in self.runs for line in run.missing_lines()]
        lines += [f"{s.path}: doubt: {doubt.message}" for s in self.sources for doubt in s.doubts]
        lines += [
            *self.warnings,
            *(f"{s.path}: {text}" for s in self.sources for text in s.warnings),
        ]
        lines += [each.view for each in self.destinations if each.view]
        heading = "run", "status", "points", "steps", "last", "outcome"
        return html_table(heading, rows, ["Dry run: nothing was written."] * self.dry_run + lines)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. NaN and infinities become the strings "nan", "inf" and "-inf"."""
        return asdict(self, dict_factory=_json_fields) | {"counts": self.counts, "ok": self.ok}


@dataclass(kw_only=True)
class ListedRun:
    """A run that logbridge made."""

    sink: str
    name: str
    id: str
    url: str | None = None
    source: str | None = None
    """None, as are the two below, if its mark does not tell."""
    batch: str | None = None
    status: str | None = None
    superseded: bool = False
    """A later import has put its log's points into another run."""
    action: Literal["removed", "refused", "failed"] | None = None
    message: str = ""


@dataclass(kw_only=True)
class RunList:
    """What `list` found, or what `remove` did."""

    schema: int = SCHEMA
    dry_run: bool = False
    runs: list[ListedRun] = field(default_factory=list)
    destinations: list[DestinationReport] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Names and batches that were asked for, and are not there."""

    @property
    def ok(self) -> bool:
        failed = any(run.action in _BAD_ACTIONS for run in self.runs)
        return not (failed or self.errors or any(each.error for each in self.destinations))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"ok": self.ok}


def _json_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: _json_value(value) for name, value in fields}


def _json_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_json_value, value))
    if isinstance(value, dict):
        return {key: _json_value(inner) for key, inner in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def listed(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
