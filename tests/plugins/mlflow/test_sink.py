import json
import math
import os
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest

import logbridge
from helpers import LOGBRIDGE, actions, cli, losses, write
from logbridge.testing import check_sink
from logbridge_plugins.mlflow.layout.keys import assign_keys, is_valid
from logbridge_plugins.mlflow.sink import MlflowSink
from logbridge_plugins.mlflow.stores import bulk_store

START = 1_700_000_000


def timed(rows):
    return [row | {"timestamp": START + n * 1.5} for n, row in enumerate(rows)]


def outcome(report):
    (run,) = report.runs
    return run.outcomes[0]


def change(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        assert db.execute(statement).rowcount


def test_mlflow_keeps_the_sink_contract(tracker, request):
    if tracker.uri.startswith("http") and version("mlflow").startswith("2."):
        request.applymarker(pytest.mark.xfail(reason="it serves no file with a Chinese name"))
    options = logbridge.Options(plugin_options=tracker.options)
    check_sink(f"mlflow={tracker.uri}", options, project=tracker.project)


def test_run_lands_at_its_own_steps_and_times(tracker):
    rows = [{"optimizer": "adam", "fp16": True}, *timed(losses([10, 20]))]
    report = tracker.imports(write("run.jsonl", rows), tags={"team": "a"})
    run = tracker.only()
    assert (run.info.run_name, run.info.status) == ("run", "FINISHED")
    assert (run.info.start_time, run.info.end_time) == (START * 1000, START * 1000 + 1500)
    assert run.data.params == {"optimizer": "adam", "fp16": "True"}
    assert run.data.tags["team"] == "a"
    assert tracker.history(run, "train/loss") == [
        (10, 1 / 11, START * 1000),
        (20, 1 / 21, START * 1000 + 1500),
    ]
    assert report.destinations[0].view.endswith(f"/#/experiments/{tracker.experiment}/runs")


@pytest.mark.parametrize(
    "new_tracker", ["client", pytest.param("server", marks=pytest.mark.slow)], indirect=True
)
def test_bulk_insertion_and_the_api_give_the_same_run(database, tracker):
    if not bulk_store.BulkStore(str(database.path)).is_tested():
        pytest.skip("this MLflow's schema is not among TESTED_REVISIONS; add it to try it")
    draw = random.Random(0)
    specials = [math.nan, math.inf, -math.inf, 6.69e18, 5e-324]
    rows = [{"step": s, "loss": draw.random(), "a@1": specials[s % 5]} for s in range(-3, 601)]
    config = write("config.json", json.dumps({"lr(max)": 0.1, "long": "x" * 7000, "none": ""}))
    for count, replace in ((500, False), (len(rows), False), (504, True)):
        log = write("run.jsonl", timed(rows[:count]))
        for each in (database, tracker):
            assert each.imports(log, config=[config], tags={"n": str(count)}, replace=replace).ok
        first = database.content()
        assert len(first["points"]["a_at_1"]) == count
        assert tracker.content() == first
    assert len(database.runs(deleted_too=True)) == len(tracker.runs(deleted_too=True)) == 2
    assert first["latest"]["a_at_1"] == "nan"


def test_untested_schema_is_written_through_the_client(database, monkeypatch):
    monkeypatch.setattr(bulk_store, "TESTED_REVISIONS", {})
    monkeypatch.delattr(bulk_store.BulkStore, "add_points")
    assert actions(database.imports(write("run.jsonl", losses(range(3))))) == ["created"]
    assert len(database.history(database.only(), "train/loss")) == 3


@pytest.mark.parametrize("revision", ["ffffffffffff", "7f2a7d5fae7d"], ids=["newer", "older"])
def test_schema_of_another_mlflow_is_refused_and_never_migrated(database, revision):
    change(database.path, f"UPDATE alembic_version SET version_num = '{revision}'")
    change(database.path, "DROP TABLE IF EXISTS trace_tags")
    os.rename(database.path, "other.db")
    before = Path("other.db").read_bytes()
    report = logbridge.import_logs(write("run.jsonl", losses(range(3))), "mlflow=other.db")
    assert "`mlflow db upgrade` would lock an older MLflow out" in report.destinations[0].error
    assert Path("other.db").read_bytes() == before


def test_another_programs_database_is_left_alone():
    change("shop.db", "CREATE TABLE orders (id)")
    report = logbridge.import_logs(write("run.jsonl", losses(range(3))), "mlflow=sqlite:///shop.db")
    assert "not an MLflow database" in report.destinations[0].error


def test_dry_run_and_verify_create_nothing(remote, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    log = write("run.jsonl", losses(range(3)))
    for to in ("mlflow", "mlflow=sqlite:///deep/er.db", "mlflow=store", f"mlflow={remote.uri}"):
        report = logbridge.import_logs(log, to, project=remote.project, dry_run=True)
        assert actions(report) == ["created"]
        assert actions(logbridge.verify(log, to, project=remote.project)) == ["absent"]
    assert os.listdir() == ["run.jsonl"]
    assert remote.client.get_experiment_by_name(remote.project) is None


def test_file_store_works_where_mlflow_allows_it(monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    check_sink("mlflow=store")
    assert list(Path("store").glob("*/*/metrics/train/loss"))


def test_missing_extra_is_one_line_with_its_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "mlflow", None)
    report = logbridge.import_logs(write("run.jsonl", losses(range(3))), "mlflow")
    assert report.destinations[0].error == "MLflow is not installed: run `pip install mlflow`"


def test_simultaneous_first_imports_make_one_database_and_one_run():
    import mlflow

    log = write("run.jsonl", losses(range(2000)))
    uri = f"sqlite:///{Path('new folder/mlflow.db').absolute()}"
    command = [*LOGBRIDGE, "import", "--to", "mlflow", log]
    environment = os.environ | {"MLFLOW_TRACKING_URI": uri}
    both = [subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) for _ in range(2)]
    assert [(each.communicate()[1], each.returncode) for each in both] == [(b"", 0)] * 2
    assert sorted(os.listdir()) == ["new folder", "run.jsonl"]
    assert os.listdir("new folder") == ["mlflow.db"]
    client = mlflow.MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("logbridge").experiment_id])
    assert len(client.get_metric_history(run.info.run_id, "train/loss")) == 2000


def test_log_cut_at_any_row_ends_as_one_imported_once(new_database):
    rows = [*losses(range(1, 7)), {"step": 3, "val/acc@1": 0.5}, *losses(range(7, 10))]
    rows = timed([*rows, *losses(range(6, 12), 2.0), {"step": 11, "val/acc@1": 0.7, "b(x)": 1}])
    once, twice = new_database(), new_database()
    once.imports(write("run.jsonl", rows))
    for cut in range(2, len(rows)):
        twice.project = f"cut {cut}"
        assert twice.imports(write("run.jsonl", rows[:cut])).ok
        assert twice.imports(write("run.jsonl", rows)).ok
        assert twice.content() == once.content(), cut


def test_what_people_added_survives_an_append_and_a_rewrite(tracker):
    rows = timed([*losses(range(1, 9)), *losses(range(4, 7), 2.0)])
    tracker.imports(write("run.jsonl", rows[:5]), tags={"stage": "early"})
    first = tracker.only().info.run_id
    tracker.client.set_tag(first, "verdict", "keep")
    tracker.client.set_tag(first, "mlflow.note.content", "Best so far")
    tracker.client.log_param(first, "cluster", "b")
    tracker.client.update_run(first, name="baseline")
    ours = r"logbridge\.|mlflow\.(source|user)"
    for count, action in ((8, "appended"), (11, "rewritten")):
        assert actions(tracker.imports(write("run.jsonl", rows[:count]))) == [action]
        run = tracker.only()
        assert (run.info.run_id == first) == (action == "appended")
        assert (run.info.run_name, run.data.params) == ("baseline", {"cluster": "b"})
        assert {k: v for k, v in run.data.tags.items() if not re.search(ours, k)} == {
            "verdict": "keep",
            "mlflow.note.content": "Best so far",
            "mlflow.runName": "baseline",
        }


def test_run_with_others_metrics_or_files_is_not_rewritten_unasked(tracker):
    rows = timed([*losses(range(1, 9)), *losses(range(4, 7), 2.0)])
    tracker.imports(write("run.jsonl", rows[:8]))
    run_id = tracker.only().info.run_id
    tracker.client.log_metric(run_id, "bleu", 0.3)
    tracker.client.log_text(run_id, "text", "report.txt")
    log = write("run.jsonl", rows)
    refusal = outcome(tracker.imports(log))
    assert refusal.action == "refused"
    assert "metric bleu, artifact report.txt" in refusal.message
    assert actions(tracker.imports(log, replace=True)) == ["replaced"]


@pytest.mark.parametrize("name", ["run", 'it\'s "100%"'])
def test_live_run_of_the_same_name_is_never_touched(tracker, name):
    live = tracker.client.create_run(tracker.experiment, run_name=name).info.run_id
    log = write("run.jsonl", losses(range(3)))
    assert actions(tracker.imports(log, name=name, replace=True)) == ["refused"]
    assert (tracker.only().info.run_id, tracker.only().data.metrics) == (live, {})


def test_deleted_run_is_imported_again_and_a_restored_twin_stays(tracker):
    log = write("run.jsonl", losses(range(3)))
    tracker.imports(log)
    first = tracker.only().info.run_id
    tracker.client.set_tag(first, "verdict", "keep")
    tracker.client.delete_run(first)
    assert actions(tracker.imports(log)) + actions(tracker.imports(log)) == ["created", "unchanged"]
    tracker.client.restore_run(first)
    assert actions(tracker.imports(log)) == ["unchanged"]
    refusal = outcome(tracker.imports(write("run.jsonl", losses(range(3)) + losses([2], 1.1))))
    assert refusal.action == "refused" and "the restored copy" in refusal.message
    assert len(tracker.runs()) == 2


def test_deleted_experiment_is_named(tracker):
    tracker.client.delete_experiment(tracker.experiment)
    report = tracker.imports(write("run.jsonl", losses(range(3))))
    assert f'"{tracker.project}" is deleted' in report.destinations[0].error


@pytest.mark.parametrize(
    ("statement", "counts"),
    [
        ("UPDATE metrics SET value = 7 WHERE step = 2", (0, 1, 0)),
        ("UPDATE metrics SET timestamp = timestamp + 5 WHERE step = 2", (0, 1, 0)),
        ("DELETE FROM metrics WHERE step = 2", (1, 0, 0)),
        ("UPDATE metrics SET step = 3 WHERE step = 2", (1, 1, 1)),
    ],
)
def test_verify_catches_one_changed_point(database, statement, counts):
    log = write("run.jsonl", losses(range(5)))
    database.imports(log)
    change(database.path, statement)
    verdict = outcome(database.verifies(log))
    (found,) = verdict.comparisons
    assert (verdict.action, found.missing, found.different, found.extra) == ("differs", *counts)
    assert found.first_difference.startswith("step 2")


def test_mapped_names_stay_as_the_log_grows(database):
    rows = timed([{"step": 1, "m(a)": 1, "m[a]": 2}, {"step": 2, "m[a]": 3, "m{a}": 4}])
    database.imports(write("run.jsonl", rows[:1]), reader="jsonl")
    before = database.only().data.metrics
    assert actions(database.imports(write("run.jsonl", rows), reader="jsonl")) == ["appended"]
    after = database.only().data.metrics
    assert [after[key] for key in sorted(before)] == [1, 3]
    assert sorted(after.values()) == [1, 3, 4]

    log = write("run.jsonl", [*rows, {"step": 3, "m-a": 5, "timestamp": START + 9}])
    assert actions(database.imports(log, reader="jsonl")) == ["rewritten"]
    assert database.history(database.only(), "m-a") == [(3, 5, START * 1000 + 9000)]
    assert actions(database.verifies(log, reader="jsonl")) == ["matches"]


def test_any_names_get_distinct_keys_that_mlflow_takes():
    from mlflow.utils.validation import _validate_metric

    draw = random.Random(0)
    pieces = [*"a./-_ :@(%\n\u0301é", "..", "x" * 130]
    wanted = {"".join(draw.choices(pieces, k=draw.randrange(6))) for _ in range(4000)}
    keys = assign_keys(sorted(wanted))
    assert len(set(keys.values())) == len(wanted)
    for name, key in keys.items():
        _validate_metric(key, 0.0, 0, 0)
        assert key == name or not is_valid(name)


def test_record_of_many_and_long_names_outgrows_one_tag(tracker):
    keys = [f"layer({n})/{'w' * 40}" for n in range(120)] + ["k" * 9000]
    log = write("run.jsonl", [{"step": step} | dict.fromkeys(keys, step) for step in (1, 2)])
    assert actions(tracker.imports(log)) == ["created"]
    assert "mlflow.logbridge.keys.metrics.2" in tracker.only().data.tags
    assert actions(tracker.verifies(log)) == ["matches"]


def test_tags_cannot_overwrite_the_bookkeeping(database):
    log = write("run.jsonl", losses(range(3)))
    tags = {"logbridge.id": "x", "mlflow.runName": "y"}
    database.imports(log, tags=tags)
    assert actions(database.imports(log, tags=tags)) == ["unchanged"]
    assert database.only().info.run_name == "run"


def test_what_mlflow_cannot_hold_is_reported(database):
    history = [{"step": 1, "loss": math.inf, "eval_acc@1": 0.5}]
    state = {"log_history": history, "best_metric": 0.5, "trial_name": "x" * 6001}
    log = write("trainer_state.json", json.dumps(state))
    said = " ".join(cli(*database.arguments(log)).stdout.split())
    for words in ("eval/acc@1 as eval/acc_at_1", "infinity", "cut: trial_name"):
        assert words in said
    assert database.only().data.tags["best_metric"] == "0.5"
    original = outcome(database.imports(log, names="original", name="other"))
    assert "--names original" not in " ".join(original.notes)


def test_lookup_costs_follow_the_names_and_not_the_experiment(remote, proxy):
    for number in range(42):
        write(f"all/run{number}.jsonl", losses(range(2)))
    remote.imports("all")
    proxy.seen.clear()
    assert actions(remote.imports("all")) == ["unchanged"] * 42
    assert proxy.seen == ["experiments/get-by-name", "runs/search"]
    assert actions(remote.imports(["all/run1.jsonl", "all/run41.jsonl"])) == ["unchanged"] * 2
    assert proxy.seen.count("runs/search") == 4


def test_a_renamed_run_is_listed_and_a_deleted_or_live_one_is_not(tracker):
    log = write("run.jsonl", losses([1, 2]))
    tracker.imports(log)
    tracker.client.delete_run(tracker.only().info.run_id)
    tracker.imports(log)
    tracker.client.update_run(tracker.only().info.run_id, name="best")
    tracker.client.create_run(tracker.experiment, run_name="live")
    sink = MlflowSink()
    options = {key.partition(".")[2]: value for key, value in tracker.options.items()}
    sink.target = logbridge.Target(where=tracker.uri, project=tracker.project, options=options)
    sink.open()
    (listed,) = sink.all_runs()
    assert (listed.name, listed.mark) == ("best", sink.find(["run"])["run"].mark)


def test_small_run_that_the_database_refuses_fails_alone(database):
    with closing(sqlite3.connect(database.uri.removeprefix("sqlite:///"))) as db:
        refusal = "BEGIN SELECT raise(ABORT, 'refused'); END"
        db.execute(f"CREATE TRIGGER t BEFORE INSERT ON runs WHEN new.name = 'b' {refusal}")
    for scale, name in enumerate("abc", 1):
        write(f"p/{name}.jsonl", losses([1, 2], scale))
    assert actions(database.imports("p")) == [
        "created",
        "failed",
        "created",
    ]
    assert sorted(run.info.run_name for run in database.runs()) == ["a", "c"]
