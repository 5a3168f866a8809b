"""Long runs, whose rows logbridge posts itself. Here any run of five rows counts as long."""

import json
import math
import sys

import pytest

import logbridge
from helpers import actions, losses, write
from logbridge import Options
from logbridge_plugins.wandb import posting

ROWS = losses(range(9))


@pytest.fixture(autouse=True)
def short_runs_are_long(monkeypatch):
    monkeypatch.setattr(posting, "_FEWEST_ROWS", 5)
    monkeypatch.setattr(posting, "_REQUEST_BYTES", 400)


def imported():
    options = Options(plugin_options={"wandb.wait": "0"})
    return actions(logbridge.import_logs(write("run.jsonl", ROWS), "wandb", options))


def row_requests(server):
    files = (json.loads(body).get("files", {}) for body in server.bodies if b'"offset"' in body)
    return [each["wandb-history.jsonl"] for each in files if "wandb-history.jsonl" in each]


def closings(server):
    """A posted run is resumed to be closed, and one that the SDK sends whole is not."""
    return server.requests.count("RunResumeStatus")


def at_second_batch(server, answer):
    """A hook that gives `answer()` once, for the second request with rows."""
    answers = [answer]
    return lambda _: answers.pop()() if answers and len(row_requests(server)) == 2 else None


def assert_whole(server):
    assert [row["_step"] for row in server.only_run().rows] == list(range(9))
    assert actions(logbridge.verify("run.jsonl", "wandb")) == ["matches"]


def test_a_posted_run_equals_the_one_that_the_sdk_sends(server, monkeypatch):
    values = [math.nan, math.inf, -math.inf, 1e-300, 0.1, -2.5, 3e20]
    history = [{"step": s, "loss": v, 'é "q"\\': s} for s, v in enumerate(values, 1)]
    state = json.dumps({"max_steps": 7, "log_history": [*history, {"step": 4, "eval_loss": 2}]})
    log = write("trainer_state.json", state)

    def stored(project):
        monkeypatch.setenv("WANDB_PROJECT", project)
        options = Options(tags={"a": "b"}, start_time="2024-01-01T00:00:00Z")
        assert actions(logbridge.import_logs(log, "wandb", options)) == ["created"]
        (run,) = (run for run in server.runs.values() if run.project == project)
        assert "_logbridge" in run.config
        rows = [{key: repr(float(value)) for key, value in row.items()} for row in run.rows]
        config = {key: value for key, value in run.config.items() if key[0] != "_"}
        # The SDK puts a step in the summary only when it sends rows.
        summary = {k: v for k, v in run.summary.items() if k not in ("_logbridge", "_step")}
        return rows, config, summary, run.config["_wandb"]["value"]["m"], run.tags, run.state

    posted = stored("posted é")
    requests = row_requests(server)
    counts = [len(each["content"]) for each in requests]
    assert len(requests) > 1
    assert closings(server) == 1
    assert [each["offset"] for each in requests] == [sum(counts[:n]) for n in range(len(counts))]

    monkeypatch.setenv("WANDB_X_FILE_STREAM_RETRY_MAX", "3")
    assert stored("synced") == posted
    assert closings(server) == 1


def test_long_and_short_runs_arrive_together_and_can_grow(server):
    logs = [write("logs/long.jsonl", ROWS), write("logs/short.jsonl", losses(range(3), 2))]
    assert actions(logbridge.import_logs(logs, "wandb")) == ["created", "created"]
    write("logs/long.jsonl", losses(range(20)))
    assert actions(logbridge.import_logs(logs, "wandb")) == ["appended", "unchanged"]
    assert actions(logbridge.verify(logs, "wandb")) == ["matches", "matches"]
    assert server.rows_received == 23


@pytest.mark.parametrize(
    ("hook", "status", "restarts"),
    [("before", 502, 0), ("before", 413, 1), ("after", 502, 1)],
    ids=["passing", "refused", "answer lost"],
)
def test_a_failed_request_is_repeated_or_the_run_is_sent_anew(server, hook, status, restarts):
    setattr(server, hook, at_second_batch(server, lambda: status))
    assert imported() == ["created"]
    assert len(server.deleted) == restarts
    assert_whole(server)


def test_rows_that_are_counted_late_are_not_sent_again(server):
    server.freeze_counts()
    assert imported() + imported() == ["failed", "failed"]
    server.catch_up()
    assert (imported(), server.rows_received, server.deleted) == (["unchanged"], 9, set())
    assert_whole(server)


def test_a_rate_limit_among_the_rows_is_waited_out(server, caplog):
    server.before = at_second_batch(server, lambda: server.limit_rate(1))
    assert imported() == ["created"]
    assert (server.turned_away, server.deleted) == (["file_stream"], set())
    assert "rate limit" in caplog.text
    assert_whole(server)


def test_a_rate_limit_at_the_closing_sends_no_row_again(server):
    server.limit_rate(4, starting_at="RunResumeStatus")
    assert imported() == ["created"]
    assert (server.rows_received, server.deleted) == (9, set())
    assert_whole(server)


def test_a_limit_on_rows_that_outlasts_the_patience_leaves_no_run(server):
    server.before = at_second_batch(server, lambda: server.limit_rate(9999, only={"file_stream"}))
    assert (imported(), server.runs) == (["failed"], {})


def test_an_interruption_spoils_only_the_runs_under_way(server, monkeypatch):
    logs = [write(f"logs/{n}.jsonl", losses(range(9), n + 1)) for n in range(3)]
    post_rows = posting._post_rows

    def die_at_the_second(*arguments):
        return sys.exit() if server.rows_received else post_rows(*arguments)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(posting, "_RUNS_AT_ONCE", 1)
        patch.setattr(posting, "_post_rows", die_at_the_second)
        logbridge.import_logs(logs, "wandb")
    assert actions(logbridge.import_logs(logs, "wandb")) == ["unchanged", "rewritten", "created"]
    assert [len(run.rows) for run in server.runs.values()] == [9, 9, 9]


def test_a_run_that_was_only_opened_does_not_pass_for_whole(server, monkeypatch, tmp_path):
    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(posting, "_post_rows", die)
        imported()
    assert server.only_run().rows == []
    monkeypatch.setenv("WANDB_DIR", str(tmp_path / "another machine"))
    assert imported() == ["rewritten"]
    assert_whole(server)
