"""The ledger against the trackers' own readers, on random mixes of all that the SDKs can log."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

import logbridge
from counts import counted_by, on_server
from helpers import ROOT
from judges import shown_by, sync
from wandb_stand_in import KEY, StandIn

pytestmark = pytest.mark.slow
SOURCES = {"tensorboard": "tb", "mlflow": "mlflow.db", "wandb": "wandb"}
SEEDS = range(int(os.environ.get("LOGBRIDGE_LEDGER_SEEDS", 1)))
STAY_BEHIND = {"artifacts", "logged models", "molecule cells", "other values", "pr_curves"}


@pytest.fixture(params=SEEDS)
def mixed(request, tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"mix{request.param}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            folder.mkdir(exist_ok=True)
            homes = ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR")
            env = os.environ | dict.fromkeys(homes, f"{folder}-home") | {"WANDB_MODE": "offline"}
            command = [sys.executable, ROOT / "tests/mixed_runs.py", folder, str(request.param)]
            subprocess.run(command, check=True, env=env, timeout=300, stdout=subprocess.DEVNULL)
            (folder / "done").touch()
    return folder


def check_ledger(report, in_source):
    """Returns what arrived."""
    assert report.ok, report.to_dict()
    ledger = {entry.kind: entry for entry in report.ledger if entry.in_source}
    assert len(in_source) >= 5
    assert {k: ledger[k].arrived + ledger[k].left for k in in_source if k in ledger} == in_source
    assert {kind for kind, entry in ledger.items() if entry.left} <= {*STAY_BEHIND, "points"}
    assert set(ledger["points"].reasons) <= {"they repeat the value at their step"}
    return {kind: entry.arrived for kind, entry in ledger.items()}


@pytest.mark.parametrize("to", SOURCES)
@pytest.mark.parametrize("origin", SOURCES)
def test_what_the_source_has_is_what_arrived_plus_what_was_left(origin, to, mixed, empty):
    source, there = mixed / SOURCES[origin], empty(to, "there")
    report = logbridge.migrate(source, f"{to}={there}")
    arrived = check_ledger(report, in_source := counted_by(origin, source))

    stored = counted_by(to, there)
    if (origin, to) == ("wandb", "mlflow"):
        curves = (item for run in shown_by(to, there) for item in run.points.items())
        system = [len(points) for key, points in curves if key == "system/memory_percent"]
        assert sum(system) == in_source["system samples"]
        stored["points"] = sum(
            len(points)
            for run in shown_by(to, there)
            for key, points in run.points.items()
            if not key.startswith("system/")
        )
    assert stored["points"] == arrived["points"]
    assert logbridge.migrate(source, f"{to}={there}").ledger == report.ledger

    if origin == "wandb":
        back = empty(origin, "back")
        assert logbridge.migrate(there, f"{origin}={back}").ok
        returned = counted_by(origin, back)
        for kind in ("masks", "boxes", "system samples", "images", "videos"):
            assert returned[kind] == in_source[kind] > 0, kind


def test_a_server_is_counted_and_restored_as_its_files_are(mixed, monkeypatch):
    with StandIn() as server:
        sync(mixed / "wandb", server)
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", KEY)
        in_source = on_server(server)
        del in_source["artifacts"]
        for run in server.runs.values():
            # Its export has numbers in place of truth values.
            run.is_exported = False
        check_ledger(logbridge.migrate("wandb://team/mixed", "tensorboard"), in_source)
        monkeypatch.setenv("WANDB_MODE", "online")
        assert logbridge.migrate("tb_logs", "wandb", project="back").ok
        assert logbridge.verify("tb_logs", "wandb", project="back").ok
        old, new = (
            sorted((r for r in server.runs.values() if r.project == each), key=lambda r: r.name)
            for each in ("mixed", "back")
        )
        for before, after in zip(old, new, strict=True):
            assert len(after.console) == len(before.console) > 0
            assert after.contents["output.log"] == before.contents["output.log"]
            assert [e["system.memory_percent"] for e in after.events] == [
                e["system.memory_percent"] for e in before.events
            ]
            labels = [
                {key: each for key, each in run.config["_wandb"]["value"].items() if "/" in key}
                for run in (before, after)
            ]
            assert labels[0] == labels[1]
        check_tables(new)


def check_tables(runs):
    """By the SDK's own reader of artifacts."""
    import wandb

    tables = [
        wandb.Table.from_json(json.loads(Path(entry.download()).read_text()), artifact)
        for run in runs
        for artifact in wandb.Api().run(f"team/back/{run.id}").logged_artifacts()
        if artifact.type == "run_table"
        for entry in [artifact.get_entry("table.table.json")]
    ]
    assert max(len(table.data) for table in tables) > 10_000
    images = [row[1] for table in tables for row in table.data if isinstance(row[1], wandb.Image)]
    assert images and all(each.image.size == (12, 8) for each in images)


def test_an_image_in_a_table_is_one_that_mlflow_shows(mixed, empty):
    there = empty("mlflow", "there")
    assert logbridge.migrate(mixed / "wandb", f"mlflow={there}").ok
    cells = [
        (run, row[1])
        for run in shown_by("mlflow", there)
        for (kind, path, _), tables in run.media.items()
        if kind == "tables" and "samples" in path
        for row in tables[0][1:]
    ]
    assert cells and all(run.files[cell["filepath"]].startswith(b"\x89PNG") for run, cell in cells)
    labels = (run.files.get("media/class_labels.json") for run, _ in cells)
    assert "cat" in json.dumps(json.loads(next(filter(None, labels))))
