"""Destinations that earlier releases wrote must still verify and take an append.

Each folder in `tests/stored/` holds `logs/` and what importing them gave in each sink. `v1` is
by commit 6bc5108. `v1-media` is by e538d76, in Berlin's time zone: it also has carried logs,
`bleu.csv` added with `--into`, and `old_board` migrated with its images.
"""

import json
import shutil
from pathlib import Path

import pytest

import logbridge
from helpers import ROOT, actions

SINKS = ["tensorboard=tb_logs", "csv=points.csv", "wandb=.", "mlflow=sqlite:///mlflow.db"]
LOGS = ["logs/run.jsonl", "logs/bert/trainer_state.json"]


STORED = ROOT / "tests/stored"
RELEASES = sorted(folder.name for folder in STORED.iterdir())


@pytest.fixture(params=RELEASES)
def release(request):
    shutil.copytree(STORED / request.param, ".", dirs_exist_ok=True)


@pytest.fixture(params=SINKS)
def to(request, release):
    if request.param.startswith("mlflow"):
        restore_mlflow_store(request.getfixturevalue("empty_database"))
    return request.param


with_media = pytest.mark.parametrize("release", ["v1-media"], indirect=True)


def options():
    """Those of the stored import."""
    has_media = Path("old_board").exists()
    return logbridge.Options(carry="log", tags={"stage": "draft"}) if has_media else None


def grow(log, *rows):
    with open(log, "a") as file:
        file.writelines(f"{row}\n" for row in rows)


def test_stored_runs_verify_and_grow(to):
    assert actions(logbridge.verify(LOGS, to, options())) == ["matches"] * 2
    assert actions(logbridge.import_logs(LOGS, to, options())) == ["unchanged"] * 2

    with open(LOGS[0], "a") as log:
        log.write('{"step": 40, "loss": 0.125, "val/acc@1": 0.75, "elapsed": 9}\n')
    state = json.loads(Path(LOGS[1]).read_text())
    state["log_history"].append({"step": 30, "loss": 0.25})
    Path(LOGS[1]).write_text(json.dumps(state))
    assert actions(logbridge.import_logs(LOGS, to, options())) == ["appended"] * 2
    assert actions(logbridge.verify(LOGS, to, options())) == ["matches"] * 2


def test_stored_runs_are_listed_and_removed(to):
    listed = {run.name: run for run in logbridge.list_runs(to).runs}
    assert listed["bert"].source.endswith("trainer_state.json") and listed["bert"].batch is None
    assert listed["bert"].status == (None if to.startswith("csv") else "finished")
    assert not logbridge.remove_runs(to, last=True).runs
    assert logbridge.remove_runs(to, "bert").ok
    assert {run.name for run in logbridge.list_runs(to).runs} == listed.keys() - {"bert"}


@pytest.mark.parametrize("to", SINKS[-1:], indirect=True)
def test_mlflow_tags_move_out_of_sight_at_the_next_write(to):
    import mlflow

    grow(LOGS[0], '{"step": 40, "loss": 0.125, "elapsed": 9}')
    (outcome,) = logbridge.import_logs(LOGS[0], to, options()).runs[0].outcomes
    tags = mlflow.MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db").get_run(outcome.id).data.tags
    assert {key for key in tags if key.startswith("logbr")} == {
        "logbridge.id",
        "logbridge.complete",
    }
    assert "eval/acc@1" in tags["mlflow.logbridge.keys.metrics.0"]


def test_stored_runs_are_carried_on_by_logs_that_are_now_called_otherwise(to):
    Path("logs/dated.csv").unlink(missing_ok=True)
    Path("lab").mkdir()
    shutil.move("logs", "lab/2024")
    with open("lab/2024/run.jsonl", "a") as log:
        log.write('{"step": 40, "loss": 0.125, "val/acc@1": 0.75, "elapsed": 9}\n')
    report = logbridge.import_logs("lab", to, options())
    done = dict(zip((run.name for run in report.runs), actions(report), strict=True))
    assert (done["bert"], done["run"]) == ("unchanged", "appended") and len(done) == 2


@with_media
def test_a_stored_migration_verifies_and_is_not_copied_again(to):
    assert actions(logbridge.verify("old_board", to, project="moved")) == ["matches"] * 2
    report = logbridge.migrate("old_board", to, project="moved")
    assert actions(report) == ["unchanged", "matches"] * 2
    (images,) = (entry for entry in report.ledger if entry.kind == "images")
    assert images.arrived == (0 if to.startswith("csv") else 2)


@with_media
def test_a_resume_rewrites_a_stored_run_and_keeps_what_was_added_into_it(to):
    grow(LOGS[0], '{"step": 30, "loss": 0.375, "elapsed": 9}', '{"step": 40, "loss": 0.25}')
    assert actions(logbridge.import_logs(LOGS[0], to, options())) == ["rewritten"]
    assert actions(logbridge.verify(LOGS[0], to, options())) == ["matches"]
    if not to.startswith("csv"):
        assert actions(logbridge.verify("bleu.csv", to, into="run")) == ["matches"]


def restore_mlflow_store(empty_database):
    """Put the stored runs into a store of the installed MLflow, whose schema is its own affair."""
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client = MlflowClient(f"sqlite:///{Path(shutil.copy(empty_database, '.')).resolve()}")
    experiments, ids = {}, {}
    for run in json.loads(Path("mlflow-runs.json").read_text()):
        name, tags = run.get("experiment", "logbridge"), run["tags"]
        if name not in experiments:
            experiments[name] = client.create_experiment(name, str(Path("artifacts").resolve()))
        if "mlflow.parentRunId" in tags:
            tags["mlflow.parentRunId"] = ids[tags["mlflow.parentRunId"]]
        run_id = client.create_run(experiments[name], run["start_time"], tags).info.run_id
        ids[run.get("id")] = run_id
        params = [Param(*item) for item in run["params"].items()]
        client.log_batch(run_id, [Metric(*point) for point in run["metrics"]], params)
        client.set_terminated(run_id, run["status"], run["end_time"])
        if (files := Path(f"mlflow-files/{run.get('id')}")).exists():
            client.log_artifacts(run_id, str(files))
