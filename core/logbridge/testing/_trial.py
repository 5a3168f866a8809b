"""Imports that a check of a sink makes, each with the outcome that it must have."""

from __future__ import annotations

import copy
import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from logbridge._api import import_logs, verify
from logbridge._options import Options, options_for
from logbridge._plugins import load_registry
from logbridge._report import Outcome, Report
from logbridge._sink import Sink, Target


@dataclass(frozen=True)
class Trial:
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
        raise AssertionError(f"{doing}: expected {actions}, got: {described(report, outcomes)}")


def described(report: Report, outcomes: list[Outcome]) -> str:
    errors = [each.error for each in report.sources] + [d.error for d in report.destinations]
    details = [f"{o.action} {o.message}" for o in outcomes] + [e for e in errors if e]
    comparisons = (each for outcome in outcomes for each in outcome.comparisons)
    details += [f"{c.metric} {c.first_difference}" for c in comparisons if c.first_difference]
    details += [str(difference) for o in outcomes for difference in o.differences]
    return "; ".join(details)
