"""The contract that every sink keeps, checked through whole imports."""

from __future__ import annotations

import copy
import json
import math
import os
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from logbridge._api import import_logs, verify
from logbridge._options import Options, options_for
from logbridge._plugins import load_registry
from logbridge._report import Report
from logbridge._sink import Sink, Target

_AWKWARD_KEYS = [
    "val/acc@1",
    "val/acc_1",
    "memory(GiB)",
    "a b",
    "损失",
    "../up",
    "=1+1",
    "it's",
    "_step2",
]
_AWKWARD_NAMES = ["a/b c", "../up", 'it\'s 100% "so"', "损失", "tfevents"]
_AWKWARD_SETTINGS = {
    "switch": True,
    "unset": None,
    "whole": 1.0,
    "tiny": 1e-300,
    "nan": math.nan,
    "seed": 2**63 - 1,
    "hash": 2**70 + 1,
    "empty": "",
    "lines": " two\r\nlines\n",
    "long": "损x" * 4000,
    "list": [1, "a", None, -math.inf, {"value": False}],
    "top@k (%)": 5,
    "_step": "reserved",
    "nested": {"value": 0},
}


def check_sink(to: str, options: Options | None = None, *, project: str | None = None) -> None:
    """Check a sink, given as `SINK=WHERE`, against an empty destination.

    What the sink does not implement is not asked of it: one that can only write must only write.
    """
    options = options or Options()
    kind = type(load_registry(options.plugins).sink(to.partition("=")[0]))
    can = {method for method in vars(Sink) if getattr(kind, method) is not getattr(Sink, method)}
    with tempfile.TemporaryDirectory() as folder:
        trial = _Trial(to, options, project, Path(folder), can)
        if "all_runs" in can:
            _check_listing(trial, [])
        _check_first_import(trial)
        _check_awkward_input(trial)
        if "find" in can:
            _check_growth(trial)
            _check_changed_log(trial)
        if {"find", "read"} <= can and "config" in trial.opened_sink().reads_back:
            _check_settings(trial)
        if "all_runs" in can:
            _check_listing(trial, trial.created)


@dataclass(frozen=True)
class _Trial:
    to: str
    options: Options
    project: str | None
    folder: Path
    can: set[str]
    created: list[str] = field(default_factory=list)

    def opened_sink(self) -> Sink:
        name, _, where = self.to.partition("=")
        sink = copy.copy(load_registry(self.options.plugins).sink(name))
        options = options_for(name, self.options)
        sink.target = Target(where=where or None, project=self.project, options=options)
        sink.open()
        return sink

    def expect(self, rows: list[dict[str, Any]], name: str, actions: str, **how: Any) -> None:
        """Import the rows. The outcome must be one of `actions`, and what is stored must match."""
        log = self.write(rows)
        options = replace(self.options, name=name, tags={"suite": "contract"})
        report = import_logs(log, self.to, options, project=self.project, **how)
        _require(report, actions, f'importing "{name}"')
        if report.ok and not how.get("dry_run"):
            self.expect_verdict(rows, name, "matches")
            if actions == "created":
                self.created.append(report.runs[0].name)

    def expect_verdict(self, rows: list[dict[str, Any]], name: str, verdict: str) -> None:
        if {"find", "read"} <= self.can:
            options = replace(self.options, name=name)
            report = verify(self.write(rows), self.to, options, project=self.project)
            _require(report, verdict, f'verifying "{name}"')

    def write(self, rows: list[dict[str, Any]]) -> Path:
        log = self.folder / "contract.jsonl"
        log.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
        moment = 1_700_000_000 + len(rows)
        os.utime(log, (moment, moment))
        return log


def _require(report: Report, actions: str, doing: str) -> None:
    outcomes = [outcome for run in report.runs for outcome in run.outcomes]
    if len(outcomes) != 1 or outcomes[0].action not in actions.split():
        errors = [each.error for each in report.sources] + [d.error for d in report.destinations]
        details = [f"{o.action} {o.message}" for o in outcomes] + [e for e in errors if e]
        details += [
            f"{c.metric} {c.first_difference}"
            for o in outcomes
            for c in o.comparisons
            if c.first_difference
        ]
        details += [str(difference) for o in outcomes for difference in o.differences]
        raise AssertionError(f"{doing}: expected {actions}, got: {'; '.join(details)}")


def _rows(steps: range, scale: float = 1.0) -> list[dict[str, Any]]:
    return [{"step": s, "loss": scale / (s + 1), "lr": 1e-4, "elapsed": s * 0.75} for s in steps]


def _check_listing(trial: _Trial, names: list[str]) -> None:
    sink = trial.opened_sink()
    listed = [(held.name, held.mark, held.complete) for held in sink.all_runs()]
    found = [(held.name, held.mark, held.complete) for held in sink.find(names).values()]
    if len(listed) != len(found) or set(listed) != set(found):
        raise AssertionError(
            f"all_runs: expected {sorted(names)}, each once and with the mark that find gives, "
            f"got: {sorted(name for name, _, _ in listed)}"
        )


def _check_first_import(trial: _Trial) -> None:
    rows = [{"batch_size": 32, "optimizer": "adam"}, *_rows(range(0, 300, 10))]
    trial.expect(rows, "first", "created", dry_run=True)
    trial.expect_verdict(rows, "first", "absent")
    trial.expect(rows, "first", "created")
    if "find" in trial.can:
        trial.expect(rows, "first", "unchanged")


def _check_awkward_input(trial: _Trial) -> None:
    values = [math.nan, math.inf, -math.inf, 0.0, -1e-300, 6.69e18, 1 / 3]
    steps = [-5, 0, 1, 127, 128, 2**31, 2**53 + 1]
    rows = [{"step": step, "loss": value} for step, value in zip(steps, values, strict=True)]
    trial.expect(rows, "extremes", "created")
    rows = [
        {"step": step} | {key: step + n for n, key in enumerate(_AWKWARD_KEYS)} for step in (1, 2)
    ]
    trial.expect(rows, "keys", "created")
    for name in _AWKWARD_NAMES:
        trial.expect(_rows(range(3)), name, "created")
    state = {
        "log_history": [{"step": 5, "loss": 0.5}, {"step": 5, "train_loss": 0.7, "total_flos": 9}]
    }
    trial.expect([state], "summary", "created")


def _check_growth(trial: _Trial) -> None:
    rewritten = "rewritten" if "replace" in trial.can else "refused"
    appended = "appended" if "append" in trial.can else rewritten
    rows = _rows(range(1, 6))
    trial.expect(rows, "growing", "created")
    rows += [*_rows(range(6, 10)), {"step": 9, "val/new@1": 0.5}]
    trial.expect(rows, "growing", appended)
    rows += [{"step": 9, "val_acc": 0.9}]
    trial.expect(rows, "growing", f"{appended} {rewritten}")
    rows += _rows(range(4, 7), scale=2.0)
    trial.expect(rows, "growing", rewritten)
    if "replace" in trial.can:
        trial.expect(rows, "growing", "unchanged")


def _check_settings(trial: _Trial) -> None:
    file, rows = trial.folder / "given.json", _rows(range(3))
    trial = replace(trial, options=replace(trial.options, config=[str(file)]))
    file.write_text(json.dumps(_AWKWARD_SETTINGS), encoding="utf-8")
    trial.expect(rows, "settings", "created")
    if trial.can & {"append", "replace"}:
        rows += _rows(range(3, 5))
        trial.expect(rows, "settings", "appended rewritten")
    file.write_text(json.dumps(_AWKWARD_SETTINGS | {"switch": False}), encoding="utf-8")
    trial.expect_verdict(rows, "settings", "differs")


def _check_changed_log(trial: _Trial) -> None:
    rows = _rows(range(5))
    trial.expect(rows, "changed", "created")
    edited = [*rows[:2], rows[2] | {"loss": 7.0}, *rows[3:]]
    trial.expect(edited, "changed", "refused")
    trial.expect_verdict(rows, "changed", "matches")
    trial.expect_verdict(edited, "changed", "differs")
    if "replace" in trial.can:
        trial.expect(edited, "changed", "replaced", replace=True)
        trial.expect(edited, "changed", "unchanged")
