import gzip
import json
import math
import shutil
from pathlib import Path

import pytest

import logbridge
from helpers import actions, curves, losses, write

START = 1_700_000_000_000
ORIGINAL = logbridge.Options(names="original")


def train(client, experiment, name="live"):
    """A run as a training logs it, resumed once from step 2."""
    from mlflow.entities import Metric

    tags = {"team": "a", "mlflow.note.content": "Two\nlines", "mlflow.parentRunId": "0" * 32}
    run_id = client.create_run(experiment, START, tags, name).info.run_id
    for key, value in {"lr": 0.001, "net/depth": 4, "fp16": True, "id": "007"}.items():
        client.log_param(run_id, key, value)
    points = [(1, 0.9), (2, 0.8), (3, 0.7), (4, 0.6), (2, 0.5), (3, math.inf)]
    metrics = [Metric("a/loss", v, START + 1000 * n, s) for n, (s, v) in enumerate(points, 1)]
    client.log_batch(run_id, [*metrics, Metric("acc", math.nan, START + 1000, 1)])
    client.log_text(run_id, "weights", "model.txt")
    client.set_terminated(run_id, "FAILED", START + 9000)
    return run_id


def check_training(path):
    (run,) = logbridge.read(path, ORIGINAL)
    assert (run.name, run.reader, run.status, run.notes) == (
        "live",
        "mlflow",
        "failed",
        "Two\nlines",
    )
    assert (run.start, run.end) == (START / 1000, START / 1000 + 9)
    assert run.config == {"lr": 0.001, "net/depth": 4, "fp16": True, "id": "007"}
    assert run.tags == {"team": "a", "parent_run_id": "0" * 32}
    assert curves(run)["a/loss"] == [(1, 0.9), (2, 0.5), (3, math.inf)]
    assert (run.metrics["a/loss"].times - run.start).tolist() == [1, 5, 6]
    assert math.isnan(run.metrics["acc"].values[0])
    assert logbridge.inspect(path).sources[0].left_out == {"artifacts": 1}


@pytest.fixture
def file_store(monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    return mlflow.MlflowClient(Path("project/mlruns").absolute().as_uri())


def test_file_store_is_found_in_a_folder_or_an_archive(file_store):
    experiment = file_store.create_experiment("sweep")
    run_id = train(file_store, experiment)
    file_store.delete_run(train(file_store, experiment, "deleted"))
    check_training(f"project/mlruns/{experiment}/{run_id}")
    assert [run.name for run in logbridge.read("project")] == ["live"]
    assert [run.name for run in logbridge.read(shutil.make_archive("all", "zip", "project"))] == [
        "live"
    ]


def test_damaged_and_unfinished_lines_of_a_file_store_are_named(file_store):
    experiment = file_store.create_experiment("sweep")
    metric = Path("project/mlruns", experiment, train(file_store, experiment), "metrics/acc")
    write(metric, f"{START} 0.1 1 set 0a1b\nrubbish\n{START} 0.2 1.5\n{START + 6000} 0.3 2")
    (source,) = logbridge.inspect("project").sources
    assert [warning.split(":")[1] for warning in source.warnings] == [
        " line 2",
        " line 3",
        " line 4",
    ]
    assert curves(logbridge.read("project", ORIGINAL)[0])["acc"] == [(1, 0.1)]


def test_database_is_read_by_content_or_by_uri_and_never_changed(database):
    train(database.client, database.experiment)
    database.client.delete_run(train(database.client, database.experiment, "deleted"))
    content = database.path.read_bytes()
    for path in (database.uri, database.path, write("x/store", content).parent):
        check_training(path)
    check_training(write("packed.db.gz", gzip.compress(content)))
    assert database.path.read_bytes() == Path("x/store").read_bytes() == content


def test_server_is_read_by_scheme_or_by_the_url_of_its_page(remote):
    run_id = train(remote.client, remote.experiment)
    check_training(f"{remote.uri}/#/experiments/{remote.experiment}/runs?searchFilter=")
    train(remote.client, remote.experiment, "second")
    check_training(f"{remote.uri}/#/experiments/{remote.experiment}/runs/{run_id}")
    options = logbridge.Options(plugin_options={"mlflow.experiment": remote.project})
    assert {run.name for run in logbridge.read(f"mlflow+{remote.uri}", options)} == {
        "live",
        "second",
    }


def test_one_experiment_can_be_chosen(database, file_store):
    for client, path in ((database.client, database.uri), (file_store, "project")):
        for name in ("a", "b"):
            train(client, client.create_experiment(name), f"run of {name}")
        assert len(logbridge.read(path)) == 2
        options = logbridge.Options(plugin_options={"mlflow.experiment": "b"})
        assert [run.name for run in logbridge.read(path, options)] == ["run of b"]
        with pytest.raises(logbridge.LogbridgeError, match=r'no experiment "c"|no training logs'):
            logbridge.read(path, logbridge.Options(plugin_options={"mlflow.experiment": "c"}))


def test_run_without_metrics_is_read_from_every_kind_of_store(database, file_store, remote):
    stores = [
        (file_store, file_store.create_experiment("sweep"), "project"),
        (database.client, database.experiment, database.uri),
        (remote.client, remote.experiment, f"{remote.uri}/#/experiments/{remote.experiment}"),
    ]
    for client, experiment, path in stores:
        train(client, experiment)
        parent = client.create_run(experiment, START, {"team": "b"}, "parent").info.run_id
        client.log_param(parent, "trials", 8)
        client.set_terminated(parent, "KILLED", START + 5000)
        runs = {run.name: run for run in logbridge.read(path)}
        assert runs.keys() == {"live", "parent"}
        run = runs["parent"]
        assert (run.metrics, run.config, run.tags) == ({}, {"trials": 8}, {"team": "b"})
        assert (run.status, run.start, run.end) == ("killed", START / 1000, START / 1000 + 5)


META_FAULTS = {
    "missing": lambda meta: None,
    "empty": lambda meta: b"",
    "cut short": lambda meta: meta[: meta.index(b"run_id: ") + 12],
    "nul": lambda meta: bytes(len(meta)),
    "no yaml": lambda meta: b"<<<<<<< HEAD\n" + meta + b"=======\n",
    "no mapping": lambda meta: b"oops\n",
}


@pytest.mark.parametrize("fault", META_FAULTS)
def test_run_folder_is_read_by_its_structure_with_a_warning(file_store, fault):
    experiment = file_store.create_experiment("sweep")
    parent = file_store.create_run(experiment, run_name="parent").info.run_id
    run_ids = [train(file_store, experiment), parent]
    before = {run.name: (curves(run), run.config, run.source) for run in logbridge.read("project")}
    for run_id in run_ids:
        meta = Path("project/mlruns", experiment, run_id, "meta.yaml")
        content = META_FAULTS[fault](meta.read_bytes())
        meta.unlink() if content is None else meta.write_bytes(content)
    after = {run.name: (curves(run), run.config, run.source) for run in logbridge.read("project")}
    assert str(after) == str(before) and len(after) == 2
    word = fault if fault in ("missing", "empty") else "damaged"
    for source in logbridge.inspect("project").sources:
        assert source.warnings[0].startswith(f"its meta.yaml is {word}")


def test_lines_that_a_damaged_meta_file_still_has_are_used(file_store):
    experiment = file_store.create_experiment("sweep")
    train(file_store, experiment)
    file_store.delete_run(train(file_store, experiment, "deleted"))
    for meta in Path("project/mlruns", experiment).glob("*/meta.yaml"):
        write(meta, meta.read_text() + "}{\n")
    check_training("project")


def test_metrics_folder_alone_is_a_run_and_hides_no_log_beside_it():
    write("out/copy/metrics/val/acc", f"{START} 0.5 1\n{START + 1000} 0.75 2\n")
    write("out/copy/other.jsonl", losses(range(3)))
    write("out/plain/metrics/train.jsonl", losses(range(4), 2))
    write("out/plain/params/lr", "0.1")
    runs = logbridge.read("out", ORIGINAL)
    assert sorted(run.reader for run in runs) == ["jsonl", "jsonl", "mlflow"]
    assert {"val/acc": [(1, 0.5), (2, 0.75)]} in map(curves, runs)


def test_logged_models_and_experiments_are_no_runs(file_store):
    pytest.importorskip("mlflow", minversion="3")
    experiment = file_store.create_experiment("sweep", tags={"team": "a"})
    run_id = train(file_store, experiment)
    model = file_store.create_logged_model(experiment, "net", run_id, params={"depth": "4"})
    file_store.log_metric(run_id, "acc", 0.5, START + 9000, 9, model_id=model.model_id)
    assert [run.name for run in logbridge.read("project")] == ["live"]


DATABASE_FAULTS = {
    "cut short": lambda content: content[: len(content) // 2],
    "cut in its header": lambda content: content[:60],
    "header": lambda content: bytes(4096) + content[4096:],
    "pages": lambda content: content[:100] + b"\xff" * (len(content) - 100),
    "pointer": lambda content: b"version https://git-lfs.github.com/spec/v1\nsize 9\n",
}


@pytest.mark.parametrize("fault", DATABASE_FAULTS)
def test_damaged_database_in_a_folder_fails_by_name(database, fault):
    train(database.client, database.experiment)
    write("out/mlflow.db", DATABASE_FAULTS[fault](database.path.read_bytes()))
    write("out/other.db", b"SQLite format 3\0 of another program")
    write("out/run.jsonl", losses(range(3)))
    for path in ("out", shutil.make_archive("all", "zip", "out")):
        report = logbridge.inspect(path)
        (failed,) = (source for source in report.sources if source.error)
        assert failed.path.endswith("mlflow.db") and not report.ok and len(report.runs) == 1
        assert ("Git LFS" in failed.error) == (fault == "pointer")
        assert "failed with" not in failed.error


def test_missing_database_is_not_created():
    with pytest.raises(logbridge.LogbridgeError, match="there is no file"):
        logbridge.read("sqlite:///typo.db")
    assert not Path("typo.db").exists()


def test_our_own_run_comes_back_as_it_was_given(database):
    history = [
        {"step": 5, "loss": math.inf, "eval_acc@1": 0.5},
        {"step": 9, "loss": 0.25},
        {"step": 9, "train_loss": 0.7, "total_flos": 9},
    ]
    state = {"log_history": history, "best_metric": 0.5, "lr(max)": 1e-05}
    log, tags = write("a/trainer_state.json", json.dumps(state)), {"who?": "x", "logbridge.id": "y"}
    database.imports(log, tags=tags)
    (given,), (back,) = logbridge.read(log), logbridge.read(database.uri)
    assert (back.name, back.tags, curves(back)) == ("a", tags, curves(given))
    assert (back.config, back.results) == (given.config, given.results)
    assert list(back.summary) == list(given.summary) != []


def test_clock_that_went_back_is_no_restart_in_our_own_run(database):
    rows = [row | {"timestamp": 1.7e9 + row["step"] % 4} for row in losses(range(12))]
    log = write("run.jsonl", rows)
    database.imports(log, time_key="timestamp")
    assert [curves(run) for run in logbridge.read(database.uri)] == [curves(*logbridge.read(log))]


def test_growing_run_moves_between_stores_with_its_status_and_notes(database, remote):
    run_id = train(database.client, database.experiment)
    database.client.update_run(run_id, "RUNNING")
    assert actions(remote.imports(database.uri)) == ["created"]
    assert remote.only().info.status == "RUNNING"
    database.client.log_metric(run_id, "a/loss", 0.1, START + 10_000, 4)
    database.client.set_tag(run_id, "mlflow.note.content", "Done")
    database.client.set_terminated(run_id, "KILLED", START + 11_000)
    assert actions(remote.imports(database.uri)) == ["appended"]
    run = remote.only()
    assert (run.info.status, run.info.end_time) == ("KILLED", START + 11_000)
    assert run.data.tags["mlflow.note.content"] == "Done"
    assert actions(remote.verifies(database.uri)) == ["matches"]


def test_database_that_we_made_is_passed_over_among_logs(database):
    database.imports(write("run.jsonl", losses(range(3))))
    assert [run.reader for run in logbridge.read(".")] == ["jsonl"]
    train(database.client, database.experiment)
    assert "live" in [run.name for run in logbridge.read(".")]
