"""Servers that fail and imports that are killed. LOGBRIDGE_KILLS sets how many kills are tried."""

import glob
import os
import random
import shutil
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from itertools import count

import pytest

import logbridge
from helpers import LOGBRIDGE, actions, free_port, losses, wait_for, write
from logbridge_plugins import retries
from logbridge_plugins.mlflow.stores import transport

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("LOGBRIDGE_KILLS", 2))
READS = ("experiments/get-by-name", "runs/search", "runs/get", "artifacts/list")
READS += ("metrics/get-history", "model-versions/search", "logged-models/search", "traces")


def stages(size):
    """A log as it first is, grown, and resumed: a creation, an append and a rewrite."""
    rows = [*losses(range(2 * size), lr=0.1), *losses(range(size, size + 9), 2.0, lr=0.2)]
    rows = [row | {"timestamp": 1_700_000_000 + n} for n, row in enumerate(rows)]
    return rows[:size], rows[: 2 * size], rows


def start(tracker, log):
    return subprocess.Popen([*LOGBRIDGE, *tracker.arguments(log)], stdout=subprocess.DEVNULL)


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(retries, "_PAUSES", (0,) * len(retries._PAUSES))
    monkeypatch.setattr(retries, "_SHORTEST_BACKOFF", 0.01)


def test_server_that_is_down_is_named_without_its_password():
    port = free_port()
    log = write("run.jsonl", losses(range(3)))
    report = logbridge.import_logs(log, f"mlflow=http://ann:hunter2@127.0.0.1:{port}")
    assert (
        f"cannot reach the MLflow server at http://127.0.0.1:{port}" in report.destinations[0].error
    )
    assert "hunter2" not in repr(report)


def test_server_that_hangs_mid_batch_is_waited_for_once(remote, proxy, monkeypatch):
    for number in range(4):
        write(f"all/run{number}.jsonl", losses(range(3)))
    assert remote.runs() == []
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "2")
    release = threading.Event()
    proxy.fault = lambda endpoint, _: endpoint == "runs/create" and release.wait() and (0, False)
    outcomes = actions(remote.imports("all"))
    release.set()
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_TIMEOUT")
    # The proxy serves in order, so this request follows any that were waiting.
    remote.verifies("all")
    assert (outcomes, proxy.seen.count("runs/create")) == (["failed"] * 4, 1)


def test_server_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(transport, "_FIRST_REPLY_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        to = f"mlflow=http://127.0.0.1:{mute.getsockname()[1]}"
        report = logbridge.import_logs(write("run.jsonl", losses(range(3))), to)
    assert "timed out" in report.destinations[0].error


@pytest.mark.parametrize("status", [401, 403])
def test_refused_login_names_the_variable_that_fixes_it(remote, proxy, monkeypatch, status):
    proxy.fault = lambda _, headers: headers["Authorization"] != "Bearer key" and (status, False)
    log = write("run.jsonl", losses(range(3)))
    assert "MLFLOW_TRACKING_TOKEN" in remote.imports(log).destinations[0].error
    assert len(proxy.seen) == 1
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "key")
    assert actions(remote.imports(log)) == ["created"]


def test_other_web_server_is_not_taken_for_an_empty_mlflow(remote, proxy):
    proxy.fault = lambda *request: (404, False)
    report = remote.verifies(write("run.jsonl", losses(range(3))))
    assert "check the address" in report.destinations[0].error


@pytest.mark.parametrize("status", [0, 429, 503])
def test_server_that_dies_mid_batch_is_retried_for_one_run_only(
    remote, proxy, no_pauses, status, monkeypatch
):
    monkeypatch.setattr(retries, "_PATIENCE_SECONDS", 0.2)
    for number in range(6):
        write(f"all/run{number}.jsonl", losses(range(3)))
    proxy.fault = lambda *request: proxy.seen.count("runs/update") >= 2 and (status, False)
    assert actions(remote.imports("all")) == ["created"] + ["failed"] * 5
    assert len(proxy.seen[proxy.seen.index("runs/update") :]) < 20
    proxy.fault = lambda *request: None
    assert actions(remote.imports("all")) == ["unchanged", "rewritten"] + ["created"] * 4
    assert len(remote.runs()) == 6


def test_request_that_was_carried_out_is_not_repeated(remote, proxy, no_pauses):
    proxy.fault = lambda endpoint, _: (
        proxy.seen.count(endpoint) == 1 and endpoint not in READS and (502, True)
    )
    log = write("run.jsonl", losses(range(3)))
    assert actions(remote.imports(log)) == ["created"]
    assert len(remote.runs(deleted_too=True)) == 1


def test_requests_that_fail_at_random_change_nothing(new_remote, proxy, no_pauses):
    calm, logs, expected = new_remote(), stages(600), []
    for rows in logs:
        calm.imports(write("run.jsonl", rows))
        expected.append(calm.content())
    draw, injected = random.Random(0), count()

    def fault(*request):
        if draw.random() < 0.3:
            next(injected)
            return draw.choice([0, 429, 500, 502, 503, 504]), draw.random() < 0.5
        return None

    proxy.fault = fault
    proxy.seen.clear()
    for _ in range(KILLS):
        tracker = new_remote()
        for rows, content, action in zip(
            logs, expected, ("created", "appended", "rewritten"), strict=True
        ):
            assert actions(tracker.imports(write("run.jsonl", rows))) == [action]
            assert tracker.content() == content
        assert len(tracker.runs(deleted_too=True)) == 2
    print(f"{(failed := next(injected))} of {len(proxy.seen)} requests failed")
    assert failed > 5


def test_import_into_a_server_that_is_killed_at_any_write_ends_the_same(new_remote, proxy):
    calm, logs, expected, moments = new_remote(), stages(1100), [], []
    for stage, rows in enumerate(logs):
        proxy.seen.clear()
        calm.imports(write("run.jsonl", rows))
        expected.append(calm.content())
        writes = sum(endpoint not in READS for endpoint in proxy.seen)
        moments += [(stage, n, landed) for n in range(writes) for landed in (False, True)]
    for stage, number, landed in random.Random(0).sample(moments, min(KILLS, len(moments))):
        tracker = new_remote()
        if stage:
            tracker.imports(write("run.jsonl", logs[stage - 1]))
            tracker.client.set_tag(tracker.only().info.run_id, "verdict", "keep")
        log, writes = write("run.jsonl", logs[stage]), count()

        def kill(endpoint, _, number=number, landed=landed, writes=writes):
            if endpoint not in READS and next(writes) == number:
                process.kill()  # noqa: B023
                return 0, landed
            return None

        proxy.fault = kill
        process = start(tracker, log)
        assert process.wait() not in (0, 1)
        (action,) = actions(tracker.imports(log))
        content = tracker.content()
        assert content["tags"].pop("verdict", None) == ("keep" if stage else None)
        assert content == expected[stage]
        print(f"stage {stage}, {'after' if landed else 'before'} write {number}: {action}")


def test_import_into_sqlite_that_is_killed_while_writing_ends_the_same(new_database):
    logs, draw, inside = stages(5000), random.Random(0), 0

    def writing(stage):
        tracker = new_database()
        if stage:
            tracker.imports(write("run.jsonl", logs[stage - 1]))
        else:
            assert tracker.experiment
        process = start(tracker, write("run.jsonl", logs[stage]))
        while not os.path.exists(f"{tracker.path}-journal") and process.poll() is None:
            time.sleep(0.001)
        return tracker, process

    def stored(tracker):
        run = tracker.only()
        return run.info.status, run.info.start_time, run.info.end_time, run.data.metrics

    calm = []
    for stage in range(3):
        tracker, process = writing(stage)
        began = time.monotonic()
        while os.path.exists(f"{tracker.path}-journal"):
            time.sleep(0.001)
        seconds = time.monotonic() - began
        assert process.wait() == 0
        calm.append((seconds, stored(tracker)))
    # A moment counts only if the journal shows that it fell inside the transaction.
    for attempt in range(10 * KILLS):
        seconds, expected = calm[attempt % 3]
        tracker, process = writing(attempt % 3)
        time.sleep(draw.random() * seconds)
        process.kill()
        process.wait()
        inside += os.path.exists(f"{tracker.path}-journal")
        assert tracker.imports("run.jsonl").ok
        assert actions(tracker.verifies("run.jsonl")) == ["matches"]
        assert stored(tracker) == expected
        if inside == KILLS:
            break
    print(f"{inside} of {attempt + 1} kills fell inside the transaction")
    assert inside == KILLS


def leave_journal_of_a_deleted_database(path):
    with closing(sqlite3.connect("other.db")) as db:
        db.executescript("PRAGMA synchronous = OFF; CREATE TABLE t (x)")
        db.execute("INSERT INTO t VALUES (1)")
        shutil.copy("other.db-journal", f"{path}-journal")


def test_import_killed_while_making_the_database_leaves_none():
    log = write("run.jsonl", losses(range(3)))
    process = subprocess.Popen([*LOGBRIDGE, "import", "--to", "mlflow=mlflow.db", log])
    wait_for(lambda: any(os.path.getsize(part) for part in glob.glob(".mlflow.db.*/part.db")))
    process.kill()
    assert process.wait() not in (0, 1)
    assert not os.path.exists("mlflow.db")
    leave_journal_of_a_deleted_database("mlflow.db")
    assert actions(logbridge.import_logs(log, "mlflow=mlflow.db")) == ["created"]
    assert not glob.glob(".mlflow.db*")


def test_large_run_sent_in_lanes_is_whole_or_not_complete(remote, proxy):
    log = write("run.jsonl", losses(range(2600), lr=0.1))
    proxy.fault = lambda endpoint, _: (
        endpoint == "runs/log-batch" and proxy.seen.count(endpoint) == 3 and (403, False)
    )
    assert actions(remote.imports(log)) == ["failed"]
    assert remote.only().data.tags["logbridge.complete"] == "false"
    assert remote.only().info.status == "FAILED"
    proxy.fault = lambda *request: None
    assert actions(remote.imports(log)) + actions(remote.verifies(log)) == ["rewritten", "matches"]
