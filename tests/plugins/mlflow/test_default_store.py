"""`--to mlflow` with no URI goes where the installed MLflow itself would log."""

import os
import subprocess
import sys
from pathlib import Path

import logbridge
from helpers import actions, losses, write

LIVE = """
import sys, mlflow
if len(sys.argv) > 1:
    mlflow.set_tracking_uri(sys.argv[1])
with mlflow.start_run(run_name="live"):
    mlflow.log_metric("loss", 1.0, step=3)
"""
NAMES = """
import mlflow
print(*sorted(run.info.run_name for run in mlflow.search_runs(
    search_all_experiments=True, output_format="list")))
"""


def with_mlflow(script, *arguments):
    env = os.environ | {"MLFLOW_ALLOW_FILE_STORE": "true"}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def imported(source="run.jsonl", to="mlflow"):
    write("run.jsonl", losses(range(3)))
    return actions(logbridge.import_logs(source, to))


def test_mlflow_finds_an_import_into_an_empty_folder():
    assert imported() == ["created"]
    assert with_mlflow(NAMES).split() == ["run"]


def test_an_mlruns_folder_is_the_default_unless_it_is_the_source():
    with_mlflow(LIVE, "mlruns")
    assert imported() + imported(".") == ["created", "unchanged"]
    assert with_mlflow(NAMES).split() == ["live", "run"]
    assert not os.path.exists("mlflow.db")
    assert imported(Path("mlruns").resolve().as_uri()) == ["created"]
    assert os.path.exists("mlflow.db")
    assert imported("mlruns") + imported() == ["unchanged", "unchanged"]


def test_a_database_with_earlier_imports_stays_the_default(empty_database):
    write("mlflow.db", empty_database.read_bytes())
    assert imported(to="mlflow=mlflow.db") == ["created"]
    with_mlflow(LIVE, "mlruns")
    assert imported() == ["unchanged"]


def test_a_child_in_another_experiment_of_a_folder_stops_a_rewrite(monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    imported(to="mlflow=mlruns")
    client = MlflowClient(Path("mlruns").resolve().as_uri())
    (parent,) = client.search_runs([client.get_experiment_by_name("logbridge").experiment_id])
    client.create_run("0", tags={"mlflow.parentRunId": parent.info.run_id})
    write("run.jsonl", losses(range(3)) + losses([2], 1.1))
    (refusal,) = logbridge.import_logs("run.jsonl", "mlflow=mlruns").runs[0].outcomes
    assert refusal.action == "refused" and "a child run" in refusal.message
