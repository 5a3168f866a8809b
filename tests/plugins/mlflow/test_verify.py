"""`verify` on the params, status and times of a run that someone has edited in MLflow."""

import json
import sqlite3
from contextlib import closing, suppress

from helpers import losses, write

START = 1_700_000_000


def imported(tracker, **settings):
    rows = [row | {"timestamp": START + row["step"]} for row in losses([0, 10])]
    config = [str(write("given.json", json.dumps(settings)))]
    assert tracker.imports(write("run.jsonl", rows), config=config).ok
    return tracker.only().info.run_id


def verdict(tracker):
    (outcome,) = tracker.verifies("run.jsonl", config=["given.json"]).runs[0].outcomes
    return outcome


def differences(tracker):
    outcome = verdict(tracker)
    assert outcome.action == ("differs" if outcome.differences else "matches")
    return [(each.key or each.field, each.logged, each.stored) for each in outcome.differences]


def edit(database, *statements):
    """MLflow's client can change neither a param nor a start."""
    with closing(sqlite3.connect(database.path)) as db, db:
        for statement in statements:
            assert db.execute(statement).rowcount


def test_a_changed_status_and_end_differ_and_an_added_param_does_not(tracker):
    from mlflow import MlflowException

    run_id = imported(tracker, **{"a:b": 1})
    tracker.client.log_param(run_id, "reviewed", "yes")
    # Older releases refuse the colon.
    with suppress(MlflowException):
        tracker.client.log_param(run_id, "a:b", "spelled as the log spells ours")
    assert differences(tracker) == []
    tracker.client.set_terminated(run_id, "KILLED", (START + 9) * 1000)
    assert differences(tracker) == [
        ("status", "finished", "killed"),
        ("end", START + 10, START + 9),
    ]


def test_a_changed_param_a_lost_one_and_other_times_differ(database):
    imported(database, **{"lr": 0.1, "top@k": 5, "seed": 1})
    edit(
        database,
        "UPDATE params SET value = '0.2' WHERE key = 'lr'",
        "DELETE FROM params WHERE key = 'top_at_k'",
        "UPDATE runs SET start_time = start_time + 5, end_time = NULL",
    )
    assert differences(database) == [
        ("lr", "0.1", "0.2"),
        ("top@k", "5", None),
        ("start", START, START + 0.005),
        ("end", START + 10, None),
    ]


def test_what_an_earlier_release_masked_otherwise_is_no_difference(database):
    imported(database, password="hunter2hunter2", width=512)
    edit(
        database,
        "UPDATE params SET value = 'hunter2hunter2' WHERE key = 'password'",
        "UPDATE params SET value = '***' WHERE key = 'width'",
    )
    assert differences(database) == []
    assert verdict(database).notes == [
        "credentials are stored unmasked (password); --replace masks them"
    ]


def test_a_stored_credential_never_reaches_the_report(database):
    imported(database, argv=["--password", "hunter2hunter2"], api_key="")
    edit(database, "UPDATE params SET value = '[''-p'', ''hunter2hunter2'']'")
    assert [(key, stored) for key, _, stored in differences(database)] == [
        ("argv", "***"),
        ("api_key", "***"),
    ]
