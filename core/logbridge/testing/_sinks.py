"""The contract that every sink keeps, checked through whole imports."""

from __future__ import annotations

import json
import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from logbridge._api import remove_runs
from logbridge._options import Options
from logbridge._plugins import load_registry
from logbridge._sink import Sink
from logbridge.testing._migrations import check_migration
from logbridge.testing._trial import Trial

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
        trial = Trial(to, options, project, Path(folder), can)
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
        if {"find", "all_runs", "remove_run"} <= can:
            _check_removal(trial)
        check_migration(trial)


def _rows(steps: range, scale: float = 1.0) -> list[dict[str, Any]]:
    return [{"step": s, "loss": scale / (s + 1), "lr": 1e-4, "elapsed": s * 0.75} for s in steps]


def _check_listing(trial: Trial, names: list[str]) -> None:
    sink = trial.opened_sink()
    listed = [(held.name, held.mark, held.complete) for held in sink.all_runs()]
    found = [(held.name, held.mark, held.complete) for held in sink.find(names).values()]
    if len(listed) != len(found) or set(listed) != set(found):
        raise AssertionError(
            f"all_runs: expected {sorted(names)}, each once and with the mark that find gives, "
            f"got: {sorted(name for name, _, _ in listed)}"
        )


def _check_removal(trial: Trial) -> None:
    kept, rows = list(trial.created), _rows(range(4), scale=5.0)
    # Twice, since the name must be free again.
    for _ in range(2):
        trial.expect(rows, "removed", "created")
        result = remove_runs(trial.to, "removed", trial.options, project=trial.project)
        if not result.ok:
            raise AssertionError(f"remove: {result.to_dict()}")
        _check_listing(trial, kept)


def _check_first_import(trial: Trial) -> None:
    rows = [{"batch_size": 32, "optimizer": "adam"}, *_rows(range(0, 300, 10))]
    trial.expect(rows, "first", "created", dry_run=True)
    trial.expect_verdict(rows, "first", "absent")
    trial.expect(rows, "first", "created")
    if "find" in trial.can:
        trial.expect(rows, "first", "unchanged")


def _check_awkward_input(trial: Trial) -> None:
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


def _check_growth(trial: Trial) -> None:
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


def _check_settings(trial: Trial) -> None:
    file, rows = trial.folder / "given.json", _rows(range(3))
    trial = replace(trial, options=replace(trial.options, config=[str(file)]))
    file.write_text(json.dumps(_AWKWARD_SETTINGS), encoding="utf-8")
    trial.expect(rows, "settings", "created")
    if trial.can & {"append", "replace"}:
        rows += _rows(range(3, 5))
        trial.expect(rows, "settings", "appended rewritten")
    file.write_text(json.dumps(_AWKWARD_SETTINGS | {"switch": False}), encoding="utf-8")
    trial.expect_verdict(rows, "settings", "differs")


def _check_changed_log(trial: Trial) -> None:
    rows = _rows(range(5))
    trial.expect(rows, "changed", "created")
    edited = [*rows[:2], rows[2] | {"loss": 7.0}, *rows[3:]]
    trial.expect(edited, "changed", "refused")
    trial.expect_verdict(rows, "changed", "matches")
    trial.expect_verdict(edited, "changed", "differs")
    if "replace" in trial.can:
        trial.expect(edited, "changed", "replaced", replace=True)
        trial.expect(edited, "changed", "unchanged")
