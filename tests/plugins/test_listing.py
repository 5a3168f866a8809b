"""What each local sink says of its destination: the runs there, and the file to lock."""

import copy
import shutil
from pathlib import Path

import pytest

import logbridge
from helpers import ROOT, actions, losses, write
from logbridge._plugins import load_registry

LOCK_FILES = {
    "tensorboard=out": "out/.logbridge.lock",
    "csv=out/points.csv": "out/.points.csv.lock",
    "wandb=out": "out/wandb/.logbridge.lock",
    "mlflow=out": "out/.logbridge.lock",
    "mlflow=out/mlflow.db": "out/.mlflow.db.lock",
}


@pytest.fixture(autouse=True)
def file_stores_are_allowed(monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")


def opened(to, project=None):
    name, _, where = to.partition("=")
    sink = copy.copy(load_registry().sink(name))
    sink.target = logbridge.Target(where=where, project=project)
    sink.open()
    return sink


def imports(to, name, project=None, **how):
    log, options = write("run.jsonl", losses(range(3))), logbridge.Options(name=name)
    return actions(logbridge.import_logs(log, to, options, project=project, **how))


def listed(to, project=None):
    """The names, each of which must lead `find` to the same run."""
    sink = opened(to, project)
    runs = sink.all_runs()
    found = sink.find([run.name for run in runs])
    assert [(r.mark, r.complete) for r in runs] == [(r.mark, r.complete) for r in found.values()]
    return sorted(run.name for run in runs)


@pytest.mark.parametrize("to", LOCK_FILES)
def test_a_project_lists_its_own_runs_once_beside_the_lock_file(to):
    assert listed(to, "p") == []
    lock = Path(opened(to, "p").lock_file)
    assert lock == Path(LOCK_FILES[to]).resolve()
    assert not Path("out").exists()
    write(lock, "")
    assert listed(to, "p") == []
    assert [path for path in Path("out").rglob("*") if path.is_file()] == [Path(LOCK_FILES[to])]

    for name, project in [("a", "p"), ("a/con: 100%", "p"), ("b", "other")]:
        assert imports(to, name, project) == ["created"]
    assert imports(to, "a", "p", replace=True) == ["replaced"]
    assert listed(to, "p") == ["a", "a/con: 100%"]


@pytest.mark.parametrize("to", [to for to in LOCK_FILES if to != "mlflow=out/mlflow.db"])
def test_a_link_to_the_destination_names_the_same_lock_file(to):
    Path("out").mkdir()
    Path("link").symlink_to("out")
    assert opened(to.replace("out", "link")).lock_file == opened(to).lock_file


def test_mlflow_has_its_default_experiment_in_a_folder_that_began_with_the_lock_file():
    from mlflow import MlflowClient

    write(opened("mlflow=out").lock_file, "")
    imports("mlflow=out", "a")
    client = MlflowClient(Path("out").resolve().as_uri())
    run = client.create_run("0")
    assert run.info.artifact_uri.startswith(Path("out/0").resolve().as_uri())


def test_a_file_store_lists_no_deleted_foreign_or_unreadable_run():
    from mlflow import MlflowClient

    for name in ("kept", "deleted", "damaged"):
        imports("mlflow=out", name)
    client = MlflowClient(Path("out").resolve().as_uri())
    experiment = client.get_experiment_by_name("logbridge").experiment_id
    ids = {run.info.run_name: run.info.run_id for run in client.search_runs([experiment])}
    client.delete_run(ids["deleted"])
    client.create_run(experiment, run_name="live")
    Path("out", experiment, ids["damaged"], "meta.yaml").unlink()
    write(Path("out", experiment, ids["kept"], "metrics/loss"), "points are never read")
    assert [run.name for run in opened("mlflow=out").all_runs()] == ["kept"]


def test_tensorboard_lists_a_run_once_whatever_lies_beside_it():
    for name in ("bert", "x" * 300, "damaged"):
        imports("tensorboard=out", name)
    write("out/live/events.out.tfevents.1700000000.host", "someone else's")
    write(next(Path("out/damaged").iterdir()), "not a record")
    Path("out/a-link").symlink_to("bert")
    Path("out/bert/up").symlink_to("../..")
    bert, damaged, shortened = listed("tensorboard=out")
    assert (bert, damaged, shortened[:5]) == ("bert", "damaged", "xxxxx")


def test_a_damaged_wandb_file_leaves_the_other_runs_listed():
    for name in ("whole", "cut", "ruined"):
        imports("wandb=out", name)
    for path in Path("out").rglob("*.wandb"):
        if b'\\"cut\\"' in (content := path.read_bytes()):
            write(path, content[:-20])
        elif b'\\"ruined\\"' in content:
            write(path, "not a record")
    assert listed("wandb=out") == ["cut", "whole"]


@pytest.mark.parametrize("to", ["tensorboard=tb_logs", "csv=points.csv", "wandb=."])
def test_runs_of_the_first_release_are_listed(to):
    shutil.copytree(ROOT / "tests/stored/v1", ".", dirs_exist_ok=True)
    assert listed(to) == ["bert", "run"]
