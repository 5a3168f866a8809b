"""MLflow on a real PostgreSQL server, on loopback.

pip install psycopg2-binary    # and put PostgreSQL's initdb and postgres on PATH
pytest -m optin tests/optin/test_postgresql.py
"""

import json
import os
import shutil
import subprocess
import tempfile
import uuid

import pytest

import logbridge
from helpers import LOGBRIDGE, actions, free_port, losses, wait_for, write
from logbridge.testing import check_sink

pytestmark = pytest.mark.optin


@pytest.fixture(scope="module")
def uri():
    # PostgreSQL does not run as root.
    user, port = "nobody" if os.geteuid() == 0 else None, str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        how = {"user": user, "cwd": folder}
        subprocess.run(["initdb", "-D", "data", "-U", "test", "-E", "UTF8"], check=True, **how)
        command = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]
        with subprocess.Popen(command, **how) as server:
            try:
                wait_for(
                    lambda: subprocess.call(["pg_isready", "-h", "127.0.0.1", "-p", port]) == 0
                )
                yield f"postgresql+psycopg2://test@127.0.0.1:{port}/postgres"
            finally:
                # A fast shutdown, which does not wait for the client's open connections.
                server.send_signal(2)


def runs(uri, project):
    import mlflow

    client = mlflow.MlflowClient(uri)
    found = client.get_experiment_by_name(project)
    return client.search_runs([found.experiment_id]) if found else []


def test_postgresql_keeps_the_contract(uri):
    check_sink(f"mlflow={uri}", project="contract")


def test_nul_in_a_setting_a_tag_and_a_name_is_stored(uri):
    given = [write("given.json", json.dumps({"separator": "a\0b", "k\0": 1}))]
    options = logbridge.Options(config=given, tags={"note": "c\0"}, name="n\0")
    arguments = write("run.jsonl", losses(range(3))), f"mlflow={uri}", options
    assert actions(logbridge.import_logs(*arguments, project="nul")) == ["created"]
    assert actions(logbridge.verify(*arguments, project="nul")) == ["matches"]
    assert runs(uri, "nul")[0].data.params["separator"] == "a\\x00b"


def test_an_import_that_is_killed_is_finished_by_the_next(uri):
    log, project = write("run.jsonl", losses(range(30_000))), uuid.uuid4().hex
    assert not runs(uri, project)
    command = [*LOGBRIDGE, "import", "--to", f"mlflow={uri}", "--project", project, log]
    with subprocess.Popen(command) as process:
        wait_for(lambda: any(run.data.metrics for run in runs(uri, project)))
        process.kill()
    assert actions(logbridge.import_logs(log, f"mlflow={uri}", project=project)) == ["rewritten"]
    assert actions(logbridge.verify(log, f"mlflow={uri}", project=project)) == ["matches"]
    assert [run.info.status for run in runs(uri, project)] == ["FINISHED"]
