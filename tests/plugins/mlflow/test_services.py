"""Logins, workspaces, collations and models, on real servers and stores."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

import logbridge
from helpers import LOGBRIDGE, actions, board, curves, losses, write
from servers import mlflow_server

PASSWORD = "a long enough password"


@pytest.fixture
def editor(empty_database, tmp_path, monkeypatch):
    """A server with basic login, and a user who may log to the experiment "team" but not delete."""
    import mlflow
    from mlflow.server.auth.client import AuthServiceClient

    secrets = {"MLFLOW_FLASK_SERVER_SECRET_KEY": "test", "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD}
    with mlflow_server(tmp_path, empty_database, "--app-name", "basic-auth", **secrets) as port:
        uri = f"http://127.0.0.1:{port}"
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
        experiment, users = (
            mlflow.MlflowClient(uri).create_experiment("team"),
            AuthServiceClient(uri),
        )
        users.create_user("editor", PASSWORD)
        users.grant_user_permission("editor", "experiment", experiment, "EDIT")
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "editor")
        yield uri, lambda: mlflow.MlflowClient(uri).search_runs([experiment])


@pytest.mark.slow
def test_a_user_who_cannot_delete_appends_and_leaves_no_copies(editor, monkeypatch):
    (uri, runs), options = editor, logbridge.Options(carry=["log"])

    def imports(steps, **how):
        log = write("run.jsonl", losses(range(steps)))
        report = logbridge.import_logs(log, f"mlflow={uri}", options, project="team", **how)
        return report.runs[0].outcomes[0]

    assert [imports(3).action, imports(5).action] == ["created", "appended"]
    for _ in range(2):
        outcome = imports(5, replace=True)
        assert outcome.action == "failed" and "may not delete" in outcome.message
    assert len(runs()) == 1
    assert logbridge.migrate(uri, "tensorboard").ok and len(board()["team/run"]["train/loss"]) == 5
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
    assert imports(5, replace=True).action == "replaced" and len(runs()) == 1
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "wrong")
    assert "MLFLOW_TRACKING_PASSWORD" in logbridge.migrate(uri, "tensorboard").sources[0].error


@pytest.mark.slow
def test_workspaces_are_kept_apart(empty_database, tmp_path, monkeypatch):
    import requests

    with mlflow_server(tmp_path, empty_database, "--enable-workspaces") as port:
        uri, pages = f"http://127.0.0.1:{port}", {}
        for team, steps in (("team-a", 3), ("team-b", 4)):
            made = requests.post(f"{uri}/api/3.0/mlflow/workspaces", json={"name": team})
            made.raise_for_status()
            log, options = (
                write(f"{team}.jsonl", losses(range(steps))),
                logbridge.Options(carry=["log"]),
            )
            report = logbridge.import_logs(log, f"mlflow={uri}?workspace={team}", options)
            pages[team] = report.runs[0].outcomes[0].url
            assert pages[team].endswith(f"?workspace={team}")
        assert [run.name for run in logbridge.read(pages["team-b"])] == ["team-b"]
        across = logbridge.migrate(pages["team-b"], f"mlflow={uri}?workspace=default")
        assert actions(across) == ["created", "matches"]
    assert logbridge.migrate("mlflow.db", "tensorboard").ok
    assert set(board()) == {
        "team-a/logbridge/team-a",
        "team-b/logbridge/team-b",
        "logbridge/team-b",
    }
    monkeypatch.setenv("MLFLOW_WORKSPACE", "team-a")
    assert [run.name for run in logbridge.read("mlflow.db")] == ["team-a"]


def test_keys_that_differ_in_case_are_told_apart_where_the_database_does_not(new_database):
    log = write("run.jsonl", [{"step": step, "Loss": step, "loss": -step} for step in range(3)])
    plain, folding = new_database(), new_database(**{"mlflow.bulk": "off"})
    with closing(sqlite3.connect(folding.path)) as db, db:
        # As MySQL's default collation does.
        db.execute("PRAGMA writable_schema = ON")
        for column in ("VARCHAR(250)", "VARCHAR(256)"):
            collated = f"replace(sql, '{column}', '{column} COLLATE NOCASE')"
            db.execute(f"UPDATE sqlite_master SET sql = {collated} WHERE type = 'table'")
        db.execute("PRAGMA schema_version = 100000")
    with closing(sqlite3.connect(folding.path)) as db:
        db.execute("REINDEX")
    for tracker, count in ((plain, 1), (folding, 2)):
        assert actions(tracker.imports(log, names="original")) == ["created"]
        assert actions(tracker.verifies(log, names="original")) == ["matches"]
        assert len({key.casefold() for key in tracker.only().data.metrics}) == count


def test_any_tracking_uri_is_taken_for_one(monkeypatch):
    for name in [name for name in os.environ if name.startswith("DATABRICKS_")]:
        monkeypatch.delenv(name)
    # With no login to find, nothing is contacted.
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(write("empty.cfg", "")))
    monkeypatch.setenv("MLFLOW_ENABLE_DB_SDK", "false")
    for uri in (
        "databricks",
        "databricks://profile",
        "mysql+absent://me:hunter2hunter2@host/db",
        "mssql+absent:///?odbc_connect=Pwd%3Dhunter2",
    ):
        (source,) = logbridge.inspect(uri).sources
        assert "MLflow" in source.error and "hunter2" not in source.error + source.path


@pytest.mark.parametrize(
    "store", ["database", "folder", pytest.param("server", marks=pytest.mark.slow)]
)
def test_a_key_of_several_models_is_a_curve_for_each(store, request, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    uri = "mlruns"
    if store != "folder":
        uri = request.getfixturevalue("remote" if store == "server" else "database").uri
    client = mlflow.MlflowClient(uri)
    experiment = client.create_experiment("models")
    run = client.create_run(experiment).info.run_id
    for number, name in enumerate(["tree", "forest", "checkpoint"]):
        model = client.create_logged_model(experiment, name, run).model_id
        client.log_metric(run, "acc", number / 4, step=0, model_id=model if number < 2 else None)
        client.log_metric(run, "loss", 3 - number, step=number, model_id=model)
    options = logbridge.Options(names="original", plugin_options={"mlflow.experiment": "models"})
    assert curves(*logbridge.read(uri, options)) == {
        "tree/acc": [(0, 0.0)],
        "forest/acc": [(0, 0.25)],
        "acc": [(0, 0.5)],
        "loss": [(0, 3.0), (1, 2.0), (2, 1.0)],
    }


def several_runs(count):
    for number in range(count):
        write(f"mlruns/1/{number:032}/metrics/loss", f"1700000000000 {number} 0\n")
        write(f"mlruns/1/{number:032}/tags/mlflow.runName", f"run{number}")
    return "mlruns"


def test_one_runs_failure_does_not_end_the_waits_of_the_others(remote, proxy):
    refused, limited = [], set()

    def refusal(endpoint, body):
        if body.get("metrics") and not refused:
            refused.append(body["run_id"])
            return 400, {"error_code": "BAD_REQUEST", "message": "no"}, {}
        if body.get("metrics") and body["run_id"] not in limited:
            limited.add(body["run_id"])
            return 429, {}, {"Retry-After": 1}
        return None

    proxy.refusal = refusal
    report = remote.imports(several_runs(5), call=logbridge.migrate)
    assert report.counts == {"failed": 1, "created": 4, "matches": 4}


def test_ctrl_c_ends_a_migration_that_waits_for_a_rate_limit(remote, proxy):
    proxy.refusal = lambda endpoint, body: body.get("metrics") and (429, {}, {"Retry-After": 200})
    command = [*LOGBRIDGE, "migrate", *remote.arguments(several_runs(3))[1:]]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("rate limit" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) != 0
        finally:
            process.kill()


@pytest.mark.parametrize("denied", ["logged-models/search", "get-history-bulk"])
def test_a_server_that_denies_an_optional_call_is_still_read(denied, remote, proxy):
    assert remote.imports(several_runs(6), call=logbridge.migrate).ok
    proxy.refusal = lambda endpoint, body: endpoint.endswith(denied) and (403, {}, {})
    options = logbridge.Options(plugin_options={"mlflow.experiment": remote.project})
    runs = logbridge.read(remote.uri, options)
    assert sorted(curves(run)["train/loss"] for run in runs) == [[(0, n)] for n in range(6)]
