"""The part of a sink's contract that `migrate` relies on: attachments and structure."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from logbridge._api import migrate
from logbridge.testing._trial import Trial, described

_STRUCTURE = {"title", "parent", "group", "job_type", "tags", "notes"}
_AWKWARD_PATHS = [
    "a/b c.txt",
    "a",
    "A/b C.txt",
    "100%41#?.txt",
    "损失",
    "x.tfevents.1",
    "config.yaml",
]
_GIF = "GIF89a\x01\x00\x01\x00\x00\x00\x00,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;"
_MEDIA = {
    "images": ("gif", _GIF),
    "histograms": ("json", '{"edges": [0, 1, 4], "counts": [0, 3]}'),
    "text": ("txt", "one\r\ntwo \xff"),
    "audio": ("wav", "no sound at all"),
    "tables": ("json", '{"columns": ["a", "b"], "data": [[1, null]]}'),
}


def check_migration(trial: Trial) -> None:
    sink = trial.opened_sink()
    if not (sink.carries or _STRUCTURE.intersection(sink.reads_back)):
        return
    if sink.carries and "read" in trial.can and "attachments" not in trial.can:
        raise AssertionError("a sink that carries attachments and reads back needs `attachments`")
    parent, child, twin = _run("sweep", ""), _run("trial", "p"), _run("trial", "p")
    child["steps"], child["attachments"] = [0, 1], _awkward_attachments()
    runs = {"c": child, "t": twin, "p": parent}
    _expect(trial, runs, "a first migration", "created", "created", "created")
    if "find" not in trial.can:
        return
    _expect(trial, runs, "a second migration", "unchanged", "unchanged", "unchanged")
    if "replace" not in trial.can:
        return
    child["steps"] += [2]
    child["attachments"] += [*_media("late", 3), ["files", "new.txt", "new", {}]]
    child["attachments"][0][2] = "changed"
    parent["facts"]["config"] = {"goal": "other"}
    grown = "appended" if "attachments" in sink.adds_later else "appended or rewritten"
    _expect(trial, runs, "a migration of changed runs", "rewritten", grown, "unchanged")
    child["attachments"] += _media("late", 1)
    backfilled = (
        "rewritten" if _MEDIA.keys() & set(sink.carries) else "unchanged or appended or rewritten"
    )
    _expect(trial, runs, "a migration of earlier media", "unchanged", backfilled, "unchanged")


def _run(name: str, parent: str) -> dict[str, Any]:
    facts = {"config": {"goal": name}, "tags": {"team": "a"}, "notes": "why", "status": "failed"}
    facts |= {"group": ("g" if parent else ""), "job_type": "train"}
    span = {"start": 1_700_000_000, "end": 1_700_000_100}
    return {"name": name, "parent": parent, "facts": facts | span, "steps": [], "attachments": []}


def _media(key: str, step: int | None) -> list[list[Any]]:
    about = {"step": step, "time": 1_700_000_000.5, "caption": "it's"}
    return [
        [kind, f"{key}{kind}", text, about | {"format": suffix}]
        for kind, (suffix, text) in _MEDIA.items()
    ]


def _awkward_attachments() -> list[list[Any]]:
    files = [["files", path, ascii(path), {}] for path in _AWKWARD_PATHS]
    at_one_step = [*_media("../up @", 1), *_media("../up @", 1)]
    return [*files, ["files", "empty", "", {}], *at_one_step, *_media("-", -1), *_media("", None)]


def _expect(trial: Trial, runs: dict[str, Any], doing: str, *actions: str) -> None:
    """`actions` are for the parent and then for each child. `migrate` verifies them itself."""
    (source := trial.folder / "sample.tracker").write_text(json.dumps(runs), encoding="utf-8")
    plugins = [*trial.options.plugins, str(Path(__file__).with_name("_sample_tracker.py"))]
    options = replace(trial.options, plugins=plugins)
    report = migrate(source, trial.to, options, project=trial.project)
    outcomes = [outcome for run in report.runs for outcome in run.outcomes]
    firsts = [run.outcomes[0].action for run in report.runs]
    is_expected = len(firsts) == len(actions) and all(map(str.__contains__, actions, firsts))
    if not (report.ok and is_expected):
        got = described(report, outcomes)
        raise AssertionError(f"{doing}: expected {', '.join(actions)}, got: {got}")
