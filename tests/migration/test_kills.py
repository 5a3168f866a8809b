import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import logbridge
from helpers import actions, curves
from judges import shown_by

pytestmark = pytest.mark.slow


def killed(source, tracker, points):
    pairs = [text for where, at in points.items() for text in (f"{tracker}={where}", str(at))]
    command = [sys.executable, Path(__file__).with_name("killer.py"), source, *pairs]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=200).stdout


def summary(where):
    runs = logbridge.read(where, logbridge.Options(carry="images,tables,files"))
    return sorted(
        (str(curves(run)), sorted((a.key, a.content.sha256) for a in run.attachments))
        for run in runs
    )


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the killer forks")
@pytest.mark.parametrize("tracker", ["tensorboard", "mlflow", "wandb"])
def test_twenty_kills_end_exact(tracker, source, empty, monkeypatch):
    """Ten in a first migration, and ten in one that rewrites every run, the parent too."""
    monkeypatch.setenv("TMPDIR", os.getcwd())
    team, whole = shutil.copy(source("mlflow"), "team.db"), empty(tracker, "whole")
    places = [empty(tracker, f"cut{number}") for number in range(10)]
    for setting in ("first", "second"):
        with closing(sqlite3.connect(team)) as db, db:
            query = "INSERT OR REPLACE INTO params (key, value, run_uuid) SELECT 'try', ?, run_uuid"
            db.execute(f"{query} FROM runs", [setting])
        writes = int(killed(team, tracker, {whole: 0}))
        killed(team, tracker, {at: writes * (n + 1) // 11 for n, at in enumerate(places)})
        finished = set()
        for where in places:
            report = logbridge.migrate(team, f"{tracker}={where}")
            assert report.ok and actions(report).count("matches") == 4
            assert summary(where) == summary(whole)
            finished.add(tuple(actions(report)))
        assert len(finished) > 1
    for where in places[3::4] if tracker != "wandb" else places[5:6]:
        runs = shown_by(tracker, where)
        assert len(runs) == 4 and sum(len(run.media) for run in runs) >= 6
        assert "deleted" not in [run.parent for run in runs]
