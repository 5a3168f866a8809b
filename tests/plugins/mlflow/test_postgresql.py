"""MLflow on a real PostgreSQL server, on loopback."""

import json
import subprocess
import uuid
from pathlib import Path

import pytest

import logbridge
from helpers import LOGBRIDGE, actions, losses, wait_for, write
from judges import shown_by
from logbridge.testing import check_sink
from servers import postgresql_program, postgresql_server

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not postgresql_program("initdb"), reason="PostgreSQL is not installed"),
]


@pytest.fixture(scope="module")
def uri():
    with postgresql_server() as uri:
        yield uri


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


def test_postgresql_is_a_source(uri, team):
    assert logbridge.migrate(team / "mlflow.db", f"mlflow={uri}").ok
    options = logbridge.Options(plugin_options={"mlflow.experiment": "vision"})
    report = logbridge.migrate(uri, "tensorboard", options)
    assert actions(report) == ["created", "matches"] * 3
    assert logbridge.migrate(team / "mlflow.db", "tensorboard=direct", options).ok
    ours, theirs = (
        sorted(
            ascii((run.points, sorted(run.media.items()))) for run in shown_by("tensorboard", each)
        )
        for each in ("tb_logs", "direct")
    )
    assert ours == theirs
    stored = b"".join(path.read_bytes() for path in Path("tb_logs").rglob("*tfevents*"))
    assert "hunter2" not in json.dumps(report.to_dict()) and b"hunter2" not in stored
