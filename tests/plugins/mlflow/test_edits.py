"""What people and live processes do to an imported run, with MLflow's own client."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from mlflow.entities import Dataset, DatasetInput

from helpers import actions, losses, write
from logbridge_plugins.mlflow.stores import bulk_store

FIRST = losses(range(1, 9))
GROWN = losses(range(1, 11))
RESUMED = GROWN + losses(range(7, 10), 1.1)
TRACE = """
import sys, mlflow
mlflow.set_tracking_uri(sys.argv[1])
mlflow.set_experiment(experiment_id=mlflow.get_run(sys.argv[2]).info.experiment_id)
with mlflow.start_run(sys.argv[2]), mlflow.start_span("answer"):
    pass
mlflow.flush_trace_async_logging()
"""


@pytest.fixture
def run_id(tracker):
    imported(tracker, FIRST)
    return tracker.only().info.run_id


def imported(tracker, rows):
    write("out/sweep/a.jsonl", rows)
    return tracker.imports("out", tags={"stage": "draft", "owner": "ann"}).runs[0].outcomes[0]


def test_edits_and_points_of_others_outlast_an_append_and_rewrites(tracker, run_id):
    client = tracker.client
    client.set_tag(run_id, "stage", "paper")
    client.set_tag(run_id, "group", "final")
    client.delete_tag(run_id, "owner")
    client.log_metric(run_id, "train/loss", 0.5, step=99)
    client.set_terminated(run_id, "KILLED", 2_000_000_000_000)
    stages = [(GROWN, "appended"), (RESUMED, "rewritten"), (RESUMED + losses([8]), "rewritten")]
    for rows, action in stages:
        assert imported(tracker, rows).action == action
        run = tracker.only()
        assert [run.data.tags.get(key) for key in ("stage", "group", "owner")] == [
            "paper",
            "final",
            None,
        ]
        assert tracker.history(run, "train/loss")[-1][:2] == (99, 0.5)
        assert (run.info.status, run.info.end_time) == ("KILLED", 2_000_000_000_000)


def link_data(client, run_id):
    client.log_inputs(run_id, [DatasetInput(Dataset("d", "0", "local", "{}"))])


def register(client, run_id):
    client.create_registered_model(run_id)
    client.create_model_version(run_id, f"runs:/{run_id}/model", run_id=run_id)


def register_by_source(client, run_id):
    """Only a server insists on being told the run."""
    is_a_server = client.tracking_uri.startswith("http")
    client.create_registered_model(run_id)
    client.create_model_version(run_id, f"runs:/{run_id}/model", run_id if is_a_server else None)


def log_model(client, run_id):
    if not hasattr(client, "create_logged_model"):
        pytest.skip("MLflow 2 has no logged models")
    client.create_logged_model(client.get_run(run_id).info.experiment_id, "net", run_id)


def trace(client, run_id):
    if not hasattr(client, "create_logged_model"):
        pytest.skip("MLflow 2 ties no trace to a run")
    subprocess.run([sys.executable, "-c", TRACE, client.tracking_uri, run_id], check=True)


def nest_elsewhere(client, run_id):
    client.create_run(client.create_experiment(run_id), tags={"mlflow.parentRunId": run_id})


def resume(client, run_id):
    client.update_run(run_id, status="RUNNING")


def log_at_a_stored_step(client, run_id):
    client.log_metric(run_id, "train/loss", 5.0, step=2)


@pytest.mark.parametrize(
    ("deed", "named"),
    [
        (link_data, "a data set"),
        (register, "the registered model"),
        (register_by_source, "the registered model"),
        (log_model, "the model net"),
        pytest.param(trace, "traces", marks=pytest.mark.slow),
        (nest_elsewhere, "a child run in another experiment"),
        (resume, "a process that has resumed it"),
        (log_at_a_stored_step, "train/loss at step 2"),
    ],
)
def test_what_cannot_be_carried_over_stops_a_rewrite_and_no_append(tracker, run_id, deed, named):
    deed(tracker.client, run_id)
    assert imported(tracker, GROWN).action == "appended"
    refusal = imported(tracker, RESUMED)
    assert refusal.action == "refused" and named in refusal.message
    assert tracker.only().info.run_id == run_id


@pytest.mark.parametrize("is_successor_deleted", [False, True])
def test_a_run_that_was_restored_is_never_touched_again(tracker, run_id, is_successor_deleted):
    imported(tracker, RESUMED)
    if is_successor_deleted:
        tracker.client.delete_run(tracker.only().info.run_id)
    tracker.client.restore_run(run_id)
    before = tracker.client.get_run(run_id).to_dictionary()
    assert imported(tracker, RESUMED).action == ("created" if is_successor_deleted else "unchanged")
    assert imported(tracker, RESUMED + losses([8])).action == "rewritten"
    assert tracker.client.get_run(run_id).to_dictionary() == before and len(tracker.runs()) == 2


def test_another_writer_gets_the_database_while_a_long_run_goes_in(database, monkeypatch):
    """With no time allowed, it gives way after each statement."""
    seen = []

    def write_meanwhile(seconds):
        with closing(sqlite3.connect(database.path, timeout=0)) as db, db:
            db.execute("UPDATE experiments SET last_update_time = 1")
            seen.append(db.execute("SELECT count(*) FROM metrics").fetchone()[0])

    assert database.experiment
    monkeypatch.setattr(bulk_store, "_LONGEST_HOLD", 0)
    monkeypatch.setattr(bulk_store.time, "sleep", write_meanwhile)
    log = write("run.jsonl", losses(range(6000)))
    assert actions(database.imports(log)) + actions(database.verifies(log)) == [
        "created",
        "matches",
    ]
    assert len({count for count in seen if 0 < count < 6000}) >= 3
