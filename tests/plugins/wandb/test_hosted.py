"""What a hosted service does and a plain server does not: lag, rate limits, files of its own."""

import json
import os
import shutil
import threading
import time
from pathlib import Path

import pytest

import logbridge
from helpers import actions, cli, losses, write
from logbridge import Options
from logbridge_plugins.wandb.server import lookup
from logbridge_plugins.wandb.server.login import find_login
from wandb_stand_in import IDENTITY, KEY

FIRST, GROWN = losses(range(5)), losses(range(9))
RESUMED = [*GROWN, *losses(range(6, 12), 2)]
TRAINER = json.dumps({"log_history": losses(range(1, 6))})


@pytest.fixture
def any_import_is_an_archive(monkeypatch):
    monkeypatch.setattr(lookup, "_MOST_NAMES_ASKED", 0)


def outcome_of(call, rows, **how):
    options = Options(plugin_options={"wandb.wait": "0"})
    (outcome,) = call(write("run.jsonl", rows), "wandb", options, **how).runs[0].outcomes
    return "pending" if "not yet visible" in outcome.message else outcome.action


def imported(rows, **how):
    return outcome_of(logbridge.import_logs, rows, **how)


def verdict(rows):
    return outcome_of(logbridge.verify, rows)


def forget_receipts():
    """As if the next import ran on another machine."""
    shutil.rmtree("wandb", ignore_errors=True)


def steps(server):
    return [row["_step"] for row in server.only_run().rows]


def test_the_services_manifest_stops_no_rewrite_but_someones_file_does(server):
    assert [imported(GROWN), verdict(GROWN)] == ["created", "matches"]
    assert "export" in server.requests
    assert imported(RESUMED) == "rewritten"
    server.only_run().files |= {f"media/{n}.png" for n in range(7)}
    assert imported([*RESUMED, *losses(range(8, 14), 3)]) == "refused"


@pytest.mark.parametrize("between", [lambda: None, forget_receipts], ids=["here", "elsewhere"])
def test_a_list_that_lags_doubles_no_row_and_copies_no_run(server, between):
    server.freeze_listing()
    for rows, action in ((FIRST, "created"), (FIRST, "unchanged"), (GROWN, "appended")):
        assert imported(rows) == action
        between()
    assert (steps(server), server.rows_received) == (list(range(9)), 9)

    server.freeze_listing()
    for rows, action in ((RESUMED, "rewritten"), (RESUMED, "unchanged")):
        assert imported(rows) == action
        between()
    assert verdict(RESUMED) == "matches"
    assert (steps(server), server.rows_received) == (list(range(12)), 21)


def test_a_rewritten_run_that_was_never_listed_is_found_from_elsewhere(server):
    server.freeze_listing()
    assert [imported(GROWN), imported(RESUMED)] == ["created", "rewritten"]
    forget_receipts()
    grown = [*RESUMED, *losses([12], 2)]
    assert [imported(grown), imported(grown)] == ["pending", "appended"]
    assert steps(server) == list(range(13))


@pytest.mark.usefixtures("any_import_is_an_archive")
def test_rows_added_from_elsewhere_are_not_sent_again_on_the_lists_word(server):
    imported(FIRST)
    server.freeze_listing()
    os.rename("wandb", "kept")
    imported(GROWN)
    forget_receipts()
    os.rename("kept", "wandb")
    assert [imported(GROWN), imported(GROWN)] == ["failed", "unchanged"]
    assert server.rows_received == 9


def test_a_deleted_run_that_is_still_listed_is_imported_again(server):
    imported(FIRST)
    server.freeze_listing()
    server.delete(server.only_run())
    assert [imported(FIRST), imported(FIRST)] == ["created", "unchanged"]
    assert steps(server) == list(range(5))


def test_rewrites_that_never_show_keep_the_last_whole_run_and_one_more(server):
    imported(GROWN)
    whole = server.only_run()
    server.freeze_counts()
    assert [imported(RESUMED, replace=True) for _ in range(3)] == ["pending"] * 3
    assert (whole in server.runs.values(), len(server.runs)) == (True, 2)


def test_a_login_that_may_not_delete_piles_up_no_copies(server):
    imported(GROWN)
    server.before = lambda operation: 403 if operation == "DeleteRun" else None
    rows = GROWN
    for attempt in (2, 3, 4):
        rows = [*rows, *losses(range(6, 12), attempt)]
        assert imported(rows) == "failed"
    assert len(server.runs) == 2


def test_a_log_that_moves_keeps_a_run_that_is_not_listed_yet(server):
    server.freeze_listing()
    imported(GROWN)
    report = logbridge.import_logs(Path("run.jsonl").rename("moved.jsonl"), "wandb")
    assert (actions(report), len(server.runs)) == (["unchanged"], 1)


@pytest.mark.parametrize("between", [lambda: None, forget_receipts], ids=["here", "elsewhere"])
def test_counts_that_lag_are_reported_and_nothing_is_sent_again(server, between):
    server.freeze_counts()
    for rows, received in ((FIRST, 5), (GROWN, 9), (RESUMED, 21)):
        assert imported(rows) == "pending"
        between()
        assert [imported(rows), verdict(rows)] == ["pending", "pending"]
        server.catch_up()
        assert imported(rows) == ("rewritten" if rows is RESUMED else "unchanged")
        assert (len(server.runs), server.rows_received) == (1, received)
        server.freeze_counts()
    assert verdict(RESUMED) == "matches"


def test_a_short_lag_is_waited_for(server):
    server.freeze_counts()
    server.after = lambda op: (
        threading.Timer(5, server.catch_up).start() if "stream" in op else None
    )
    done = cli("import", "--to", "wandb", write("run.jsonl", FIRST))
    assert done.returncode == 0
    assert "to show an upload" in done.stderr


def test_rows_that_never_show_are_sent_again_after_hours_or_on_request(server):
    server.freeze_counts()
    assert imported(FIRST) == "pending"
    lost = server.only_run()
    lost.rows, lost.heartbeat = [], time.time() - 86400
    server.catch_up()
    assert imported(FIRST) == "pending"
    forget_receipts()
    assert imported(FIRST) == "rewritten"
    server.only_run().rows.pop()
    forget_receipts()
    assert [imported(FIRST), imported(FIRST, replace=True)] == ["pending", "replaced"]
    assert steps(server) == list(range(5))


def test_a_broken_append_is_not_repeated_while_its_rows_are_not_counted(server):
    imported(FIRST)
    run = server.only_run()
    summary = run.summary
    server.freeze_counts()
    server.after = lambda operation: 400 if operation == "file_stream" else None
    assert imported(GROWN) == "failed"
    run.summary, server.after = summary, lambda operation: None
    assert imported(GROWN) == "pending"
    server.catch_up()
    assert imported(GROWN) == "rewritten"
    assert steps(server) == list(range(9))


@pytest.mark.parametrize(
    ("operation", "header"),
    [
        ("Viewer", "RateLimit-Reset"),
        ("UpsertBucket", "RateLimit-Reset"),
        ("file_stream", "RateLimit-Reset"),
        ("file_stream", "Retry-After"),
    ],
)
def test_a_rate_limit_is_waited_out_and_shown(server, operation, header):
    server.limit_rate(12, starting_at=operation, header=header)
    done = cli("import", "--to", "wandb", write("run/trainer_state.json", TRAINER))
    assert (done.returncode, server.deleted) == (0, set())
    assert f"for the rate limit of {server.url}" in done.stderr
    run = server.only_run()
    assert (len(run.rows), run.state) == (5, "finished")
    assert run.config["_wandb"]["value"]["m"]
    assert 0 < len(server.turned_away) < 12


@pytest.mark.parametrize("counts_lag", [False, True])
def test_an_axis_that_the_limit_turned_away_is_sent_afterwards(server, counts_lag):
    def only_the_first_upsert(operation):
        is_later = operation == "UpsertBucket" and server.runs
        return 429 if is_later and "RunResumeStatus" not in server.requests else None

    server.before = only_the_first_upsert
    if counts_lag:
        server.freeze_counts()
    options = Options(plugin_options={"wandb.wait": "0"})
    report = logbridge.import_logs(write("run/trainer_state.json", TRAINER), "wandb", options)
    assert report.ok != counts_lag
    assert server.only_run().config["_wandb"]["value"]["m"]
    assert server.rows_received == 5


def test_a_list_longer_than_the_quota_goes_on_after_the_wait(server):
    for number in range(7):
        write(f"logs/{number}.jsonl", losses(range(3), number + 1))
    logbridge.import_logs("logs", "wandb")
    asked = []

    def limit_at_the_second_page(operation):
        if operation == "Runs":
            asked.append(json.loads(server.bodies[-1])["variables"].get("cursor"))
            if asked == [None, "5"]:
                server.limit_rate(3)

    server.before = limit_at_the_second_page
    assert actions(logbridge.import_logs("logs", "wandb")) == ["unchanged"] * 7
    assert asked[:4] == [None, "5", "5", "5"]


def test_a_limit_of_hours_is_named_at_once(server):
    server.limit_rate(7200)
    report = logbridge.import_logs(write("run.jsonl", FIRST), "wandb")
    assert "limits the rate of requests (429)" in report.destinations[0].error
    assert "WANDB_" not in report.destinations[0].error


def test_a_wrong_key_is_refused(server, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "x" * 40)
    report = logbridge.import_logs(write("run.jsonl", FIRST), "wandb")
    assert "refuses your login" in report.destinations[0].error


def test_a_netrc_default_entry_is_a_login(server, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.setenv("NETRC", str(write("netrc", f"default login user password {KEY}\n")))
    assert imported(FIRST) == "created"
    assert steps(server) == list(range(5))


@pytest.mark.usefixtures("server")
def test_a_login_to_the_service_holds_for_its_address_with_a_path(monkeypatch):
    """Only the look-up, which contacts no one."""
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.setenv("WANDB_BASE_URL", "https://forge.coreweave.com/api/wandb")
    monkeypatch.setenv("NETRC", str(write("netrc", f"machine api.wandb.ai password {KEY}\n")))
    assert find_login().api_key == KEY


def test_an_identity_token_is_a_login(server, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.setenv("WANDB_IDENTITY_TOKEN_FILE", str(write("token", IDENTITY).resolve()))
    monkeypatch.setenv("WANDB_CREDENTIALS_FILE", str(Path("credentials.json").resolve()))
    assert cli("import", "--to", "wandb", write("run.jsonl", FIRST)).returncode == 0
    assert steps(server) == list(range(5))


def test_nested_settings_arrive_nested_and_verify(server):
    settings = {"optimizer": {"lr": 0.1, "adam": {"eps": 1}}, "a": 1, "a.b": 2, ".x": 3}
    options = Options(config=[write("given.json", json.dumps(settings))])
    assert logbridge.import_logs(write("run.jsonl", FIRST), "wandb", options).ok
    config = server.only_run().config
    assert {key: config[key]["value"] for key in config if key[0] != "_"} == settings
    assert logbridge.verify("run.jsonl", "wandb", options).ok


@pytest.mark.usefixtures("any_import_is_an_archive")
def test_an_archive_of_several_pages_costs_no_query_a_run_the_second_time(server):
    for number in range(7):
        write(f"logs/{number}.jsonl", losses(range(3), number + 1))
    assert actions(logbridge.import_logs("logs", "wandb")) == ["created"] * 7
    server.requests.clear()
    assert actions(logbridge.import_logs("logs", "wandb")) == ["unchanged"] * 7
    assert "Run" not in server.requests
