"""The sink with a login: the real SDK and `wandb sync`, against the stand-in server."""

import json
import os
import random
import socket
import sys
from pathlib import Path

import pytest

import logbridge
from helpers import actions, cli, free_port, losses, write
from logbridge import Options
from logbridge_plugins.wandb.sink import WandbSink


def importing(rows, options=None, **how):
    return logbridge.import_logs(write("run.jsonl", rows), "wandb", options, **how)


def imported(rows, options=None, **how):
    report = importing(rows, options, **how)
    return actions(report) if report.ok else [*actions(report), failure(report)]


def failure(report):
    return report.destinations[0].error or report.runs[0].outcomes[0].message


def verdict():
    return actions(logbridge.verify("run.jsonl", "wandb"))


def test_a_run_arrives_with_its_own_times_and_nothing_of_this_machine(server, monkeypatch):
    key = os.environ["WANDB_API_KEY"]
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.setenv("NETRC", str(write("netrc", f"machine {server.url[7:]} password {key}\n")))
    monkeypatch.setenv("WANDB_RUN_ID", "of-the-shell")
    rows = [{"step": s, "loss": s / 4, "timestamp": 1.5e9 + s * 0.25} for s in (0, 10, 20)]
    log = write("run.jsonl", [{"batch": 8}, *rows])
    done = cli("import", "--to", "wandb", "--project", "team/p", "--tag", "a=b", log)
    assert done.returncode == 0
    assert f"{server.url}/team/p" in done.stdout
    run = server.only_run()
    assert run.rows == [
        {"_step": s, "_timestamp": 1.5e9 + s * 0.25, "_runtime": s * 0.25, "train/loss": s / 4}
        for s in (0, 10, 20)
    ]
    assert (run.name, run.tags, run.state, run.host) == ("run", ["a=b"], "finished", "")
    assert (run.config["batch"]["value"], run.summary["train/loss"]) == (8, 5)
    assert run.files <= {"config.yaml", "wandb-summary.json"}
    sent = b"".join(server.bodies).decode()
    for private in (socket.gethostname(), sys.prefix, "of-the-shell", key):
        assert private not in sent
    assert not list(Path().rglob("*.wandb"))


def test_what_people_did_to_a_run_survives_appends_and_replacements(server):
    imported([{"batch": 8}, *losses(range(5))], Options(tags={"try": "1"}))
    run = server.only_run()
    run.tags, run.notes, run.name = [*run.tags, "best"], "diverges late", "renamed"
    rows = [{"batch": 8}, *losses(range(8))]
    assert imported(rows, Options(tags={"try": "2"})) == ["appended"]
    assert (sorted(run.tags), run.notes, run.name) == (
        ["best", "try=2"],
        "diverges late",
        "renamed",
    )
    assert run.config["batch"]["value"] == 8

    run.rows.append({"_step": 50, "test/f1": 0.5})
    run.summary["test/f1"] = 0.5
    assert imported(rows, Options(tags={"try": "2"})) == ["unchanged"]
    action, message = imported([*rows, *losses([8])])
    assert action == "refused"
    assert "test/f1" in message

    kept_until_whole = []
    server.before = lambda operation: (
        kept_until_whole.append([len(each.rows) for each in server.runs.values()])
        if operation == "DeleteRun"
        else None
    )
    assert imported(losses(range(4), 2), replace=True) == ["replaced"]
    assert kept_until_whole == [[9, 4]]
    assert (server.only_run().tags, server.only_run().notes) == (["best"], "diverges late")


def test_verify_catches_a_changed_a_lost_and_a_doubled_point(server):
    imported(losses(range(5)))
    run = server.only_run()
    rows = run.rows
    for spoiled in (
        [*rows[:2], rows[2] | {"train/loss": 0.3333}, *rows[3:]],
        [*rows[:2], rows[2] | {"_timestamp": 5.0}, *rows[3:]],
        rows[:2] + rows[3:],
        rows + rows[-1:],
    ):
        run.rows = spoiled
        (outcome,) = logbridge.verify("run.jsonl", "wandb").runs[0].outcomes
        assert outcome.action == "differs"
        assert outcome.comparisons[0].first_difference
    run.rows = rows
    assert verdict() == ["matches"]

    run.name, run.config, run.summary = "renamed", {}, {}
    assert "mark is damaged" in imported(losses(range(5)))[1]
    server.delete(run)
    server.upsert({"project": run.project, "name": "theirs", "displayName": "run"})
    assert imported(losses(range(5)), replace=True)[0] == "refused"


def test_a_deleted_run_comes_back_under_a_fresh_id_and_is_found_again(server):
    imported(losses(range(5)))
    first = server.only_run()
    server.delete(first)
    server.deleted |= {(first.project, f"{first.id[:-1]}{n}") for n in range(30)}
    assert imported(losses(range(5))) == ["created"]
    assert imported(losses(range(5))) + verdict() == ["unchanged", "matches"]
    assert len(server.runs) == 1


def test_a_server_that_is_down_is_named_without_its_password(server, monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("WANDB_BASE_URL", f"http://me:s3cret@{address}")
    done = cli("import", "--to", "wandb", write("run.jsonl", losses(range(3))))
    assert done.returncode == 1
    assert address in done.stderr
    assert "s3cret" not in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("status", "operation"),
    [(401, "Viewer"), (403, "Runs"), (403, "UpsertBucket"), (401, "file_stream")],
)
def test_a_refused_login_names_the_variable_to_set(server, status, operation):
    server.before = lambda asked: status if asked == operation else None
    assert "WANDB_API_KEY" in failure(importing(losses(range(3))))


def test_rows_that_the_server_rejects_fail_the_import_until_it_takes_them(server):
    server.before = lambda operation: 400 if operation == "file_stream" else None
    action, message = imported(losses(range(5)))
    assert action == "failed"
    assert "did not take the rows (HTTP 400)" in message
    assert not server.runs
    server.before = lambda operation: None
    assert imported(losses(range(5))) + verdict() == ["created", "matches"]
    assert len(server.runs) == 1


def test_an_upload_that_stops_halfway_begins_again_under_another_id(server, monkeypatch):
    monkeypatch.setenv("WANDB_X_FILE_STREAM_RETRY_MAX", "1")

    def full_at_400_rows(operation):
        if operation != "file_stream" or server.deleted:
            return None
        run = server.only_run()
        run.rows = run.rows[:400]
        return 503 if len(run.rows) == 400 else None

    server.before = server.after = full_at_400_rows
    assert imported(losses(range(1000))) + verdict() == ["created", "matches"]
    assert (len(server.runs), len(server.deleted)) == (1, 1)


def test_requests_that_fail_at_random_double_neither_rows_nor_runs(server):
    seeded, failed = random.Random(int(os.environ.get("LOGBRIDGE_SEED", 1))), []

    def sometimes(chance):
        def fault(operation):
            if seeded.random() < chance:
                failed.append(operation)
                return seeded.choice([429, 500, 502, 503])
            return None

        return fault

    server.before, server.after = sometimes(0.2), sometimes(0.05)
    for length in (100, 200):
        for n in range(3):
            write(f"logs/{n}.jsonl", losses(range(length), n + 1))
        assert any(logbridge.import_logs("logs", "wandb").ok for _ in range(3))
    server.before = server.after = lambda operation: None
    assert len(failed) > 2
    assert actions(logbridge.verify("logs", "wandb")) == ["matches"] * 3
    assert [(len(run.rows), run.state) for run in server.runs.values()] == [(200, "finished")] * 3


def test_status_and_results_reach_the_run(server):
    plugin = """
import json
from logbridge import Facts, Reader, Row, hookimpl

class Stated(Reader):
    name = "stated"
    def detect(self, source):
        return not source.is_folder
    def read(self, source):
        yield Row(1, {"loss": 0.5})
        yield Facts(**json.loads(source.head))

@hookimpl
def logbridge_readers():
    return [Stated()]
"""
    options = Options(plugins=[str(write("stated.py", plugin))])
    for status, results in (("running", {"best": 1, "eta": 5}), ("failed", {"best": 2})):
        for name in ("a", "b"):
            facts = {"status": status if name == "a" else "killed", "results": results}
            write(f"logs/{name}.txt", json.dumps(facts))
        assert logbridge.import_logs("logs", "wandb", options).ok
        run = server.named("a")
        assert (run.state, server.named("b").state) == (status, "killed")
        assert {key: run.summary[key] for key in ("best", "eta") if key in run.summary} == results
    assert not server.deleted


def test_verify_catches_an_edited_config_and_state_but_no_addition(server):
    imported([{"lr": 0.1, "batch": 8}, *losses([1, 2])])
    run = server.only_run()
    run.config["reviewed"] = {"value": True}
    assert verdict() == ["matches"]
    run.config["lr"], run.state = {"value": 0.2}, "failed"
    del run.config["batch"]
    (outcome,) = logbridge.verify("run.jsonl", "wandb").runs[0].outcomes
    assert [(d.key or d.field, d.logged, d.stored) for d in outcome.differences] == [
        ("lr", 0.1, 0.2),
        ("batch", 8, None),
        ("status", "finished", "failed"),
    ]


def test_a_renamed_run_is_listed_under_its_first_name_and_then_found(server):
    imported(losses([1, 2]))
    run = server.runs.pop(next(iter(server.runs)))
    run.name, run.id = "best", run.id.replace("g0", "g99")
    server.runs[run.project, run.id] = run
    server.upsert({"project": run.project, "name": "live"})
    sink = WandbSink()
    sink.target = logbridge.Target()
    sink.open()
    assert sink.lock_file == ""
    (listed,) = sink.all_runs()
    assert (listed.name, listed.mark) == ("run", sink.find(["run"])["run"].mark)


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_an_append_keeps_the_summary_of_metrics_that_it_lacks(
    server, wandb_sync, monkeypatch, mode
):
    monkeypatch.setenv("WANDB_MODE", mode)
    for end, action in ((3, "created"), (5, "appended"), (8, "appended")):
        assert imported([{"step": 0, "val_loss": 7}, *losses(range(1, end))]) == [action]
        if mode == "offline":
            wandb_sync("wandb")
        summary = server.only_run().summary
        assert (summary["eval/loss"], summary["train/loss"]) == (7, 1 / end)
        if mode == "online":
            assert summary.get("mine") == (None if end == 3 else {"a": 1})
            summary["mine"] = {"a": 1}
