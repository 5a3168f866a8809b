"""No name or link in a source leads outside its run."""

import json
import os
import shutil
import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

import logbridge
from helpers import actions, write

SECRET = b"not for the tracker"
OUTSIDE = "a link or a name leads outside the run"
META = "run_id: {0}\nrun_name: a\nstatus: 3\nartifact_uri: /gone/mlruns/1/{0}/artifacts\n"


def run_folder():
    folder = Path("mlruns/1", "a" * 32)
    write(folder / "meta.yaml", META.format(folder.name))
    return write(folder / "artifacts/kept.txt", "kept").parent


def moved(source, to="tensorboard=out", **options):
    report = logbridge.migrate(source, to, logbridge.Options(**options))
    assert set(actions(report)) <= {"created", "appended", "matches"}
    assert report.ok == all(not entry.left for entry in report.ledger)
    stored = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    return {entry.kind: entry for entry in report.ledger}, SECRET in stored


def test_links_out_of_a_run_are_left_and_counted():
    artifacts, secret = run_folder(), write("home/key", SECRET).absolute()
    (artifacts / "file").symlink_to(secret)
    (artifacts / "folder").symlink_to(secret.parent)
    (artifacts / "inner").symlink_to("kept.txt")
    os.mkfifo(artifacts / "pipe")
    ledger, has_leaked = moved("mlruns")
    assert (ledger["files"].arrived, ledger["files"].left) == (2, 3) and not has_leaked
    assert ledger["files"].reasons[OUTSIDE] == 2


@pytest.mark.parametrize("to", ["tensorboard=out", "wandb=out"])
def test_an_index_reads_and_writes_nothing_outside(to):
    artifacts, secret = run_folder(), write("key", SECRET).absolute()
    paths = ["../../../../key", str(secret)]
    entries = [{"kind": "files", "key": f"f{n}", "path": path} for n, path in enumerate(paths)]
    keys = ["../../../evil", str(Path("evil").absolute()), "..\\evil"]
    entries += [{"kind": "files", "key": key, "path": "kept.txt"} for key in keys]
    about = {"kind": "audio", "path": "kept.txt", "step": 1, "format": "/../evil"}
    entries += [about | {"key": key} for key in keys]
    junk = ["[1]", '{"kind": "files", "key": 5}', '{"kind": "files", "key": "n", "size": -1}', "{"]
    write(artifacts / "logbridge/index.jsonl", "\n".join([*map(json.dumps, entries), *junk]))
    ledger, has_leaked = moved("mlruns", to)
    assert (ledger["files"].left, ledger["audio"].arrived) == (5, 3) and not has_leaked
    assert sorted(os.listdir()) == ["key", "mlruns", "out"]


def test_a_database_cannot_name_any_folder_as_a_runs(source):
    team, secret = shutil.copy(source("mlflow"), "team.db"), write("home/key", SECRET)
    with closing(sqlite3.connect(team)) as db, db:
        db.execute("UPDATE runs SET artifact_uri = ?", [str(secret.parent.absolute())])
    ledger, has_leaked = moved(team)
    assert ledger["artifact folders"].left == 4 and not has_leaked


def test_a_link_of_run_save_is_followed_only_near_the_run(source):
    """The copy's links lead back to the first team's folder."""
    logged = min(source("wandb").glob("offline-*/files/model.bin")).parent.parent
    run = shutil.copytree(logged, "wandb/run-1-a", symlinks=True)
    Path(run, "files/key").symlink_to(write("key", SECRET).absolute())
    ledger, has_leaked = moved("wandb")
    assert (ledger["files"].arrived, ledger["files"].left) == (0, 4) and not has_leaked
    ledger, has_leaked = moved("wandb", plugin_options={"wandb.links": "follow"})
    assert (ledger["files"].arrived, ledger["files"].left) == (3, 1) and not has_leaked


@pytest.mark.parametrize("to", ["tensorboard", "mlflow", "wandb"])
def test_a_large_file_is_never_in_memory(to, empty):
    artifacts, sink = run_folder(), f"{to}={empty(to, 'out')}"
    assert logbridge.migrate("mlruns", sink).ok
    with (artifacts / "model.bin").open("wb") as file:
        file.truncate(40_000_000)
    tracemalloc.start()
    try:
        assert logbridge.migrate("mlruns", sink).runs[0].attachments == {"files": 2}
        assert tracemalloc.get_traced_memory()[1] < 8_000_000
    finally:
        tracemalloc.stop()
