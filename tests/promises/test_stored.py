"""Destinations that earlier releases wrote must still verify and take an append.

Each folder in `tests/stored/` holds `logs/` and what importing them gave in each sink.
"""

import json
import shutil
from pathlib import Path

import pytest

import logbridge
from helpers import ROOT, actions

SINKS = ["tensorboard=tb_logs", "csv=points.csv", "wandb=.", "mlflow=sqlite:///mlflow.db"]
LOGS = ["logs/run.jsonl", "logs/bert/trainer_state.json"]


@pytest.fixture(params=sorted((ROOT / "tests/stored").iterdir()), ids=lambda path: path.name)
def stored(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


@pytest.fixture(params=SINKS)
def to(request, stored):
    if request.param.startswith("mlflow"):
        restore_mlflow_store()
    return request.param


def test_stored_runs_verify_and_grow(to):
    assert actions(logbridge.verify(LOGS, to)) == ["matches"] * 2
    assert actions(logbridge.import_logs(LOGS, to)) == ["unchanged"] * 2

    with open(LOGS[0], "a") as log:
        log.write('{"step": 40, "loss": 0.125, "val/acc@1": 0.75, "elapsed": 9}\n')
    state = json.loads(Path(LOGS[1]).read_text())
    state["log_history"].append({"step": 30, "loss": 0.25})
    Path(LOGS[1]).write_text(json.dumps(state))
    assert actions(logbridge.import_logs(LOGS, to)) == ["appended"] * 2
    assert actions(logbridge.verify(LOGS, to)) == ["matches"] * 2


def test_stored_runs_are_carried_on_by_logs_that_are_now_called_otherwise(to):
    Path("lab").mkdir()
    shutil.move("logs", "lab/2024")
    with open("lab/2024/run.jsonl", "a") as log:
        log.write('{"step": 40, "loss": 0.125, "val/acc@1": 0.75, "elapsed": 9}\n')
    report = logbridge.import_logs("lab", to)
    done = dict(zip((run.name for run in report.runs), actions(report), strict=True))
    assert done == {"bert": "unchanged", "run": "appended"}


def restore_mlflow_store():
    """Put the stored runs into a store of the installed MLflow, whose schema is its own affair."""
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    experiment = client.create_experiment("logbridge")
    for run in json.loads(Path("mlflow-runs.json").read_text()):
        run_id = client.create_run(experiment, run["start_time"], run["tags"]).info.run_id
        params = [Param(*item) for item in run["params"].items()]
        client.log_batch(run_id, [Metric(*point) for point in run["metrics"]], params)
        client.set_terminated(run_id, run["status"], run["end_time"])
