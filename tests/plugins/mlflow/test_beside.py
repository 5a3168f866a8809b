"""Live names, links and removal, in each way to reach a store."""

import logbridge
from helpers import actions, losses, write


def log_live(tracker):
    run = tracker.client.create_run(tracker.experiment, start_time=1, run_name="live")
    tracker.client.log_metric(run.info.run_id, "Loss/train", 1.0)


def imported_keys(tracker, name="run"):
    (outcome,) = (
        tracker.imports(write(f"{name}.jsonl", losses([1, 2, len(name) + 2]))).runs[0].outcomes
    )
    return set(tracker.client.get_run(outcome.id).data.metrics)


def test_live_run_is_found_behind_many_newer_imports(tracker):
    log_live(tracker)
    for number in range(25):
        write(f"many/{number}.jsonl", losses([1, 2], scale=number + 2))
    assert tracker.imports("many", names="original", apart=True).ok
    assert imported_keys(tracker) == {"Loss/train"}


def test_live_run_is_found_on_a_server_that_cannot_search_for_a_missing_tag(remote, proxy):
    log_live(remote)
    refusal = 400, {"error_code": "INVALID_PARAMETER_VALUE", "message": "Invalid clause"}, {}
    proxy.refusal = lambda _, body: "IS NULL" in body.get("filter", "") and refusal
    assert imported_keys(remote) == {"Loss/train"}


def test_live_run_is_found_in_a_file_store(database, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    tracker = type(database)(str(tmp_path / "mlruns"))
    log_live(tracker)
    assert imported_keys(tracker) == {"Loss/train"}


def test_removed_run_can_be_restored_and_is_then_carried_on(tracker):
    (outcome,) = tracker.imports(write("run.jsonl", losses([1, 2]))).runs[0].outcomes
    page = f"{tracker.uri}/#/experiments/{tracker.experiment}/runs/{outcome.id}"
    assert outcome.url == (page if tracker.uri.startswith("http") else None)
    options = logbridge.Options(plugin_options=tracker.options)
    assert logbridge.remove_runs(
        f"mlflow={tracker.uri}", outcome.id, options, project=tracker.project
    ).ok
    assert tracker.runs() == []
    tracker.client.restore_run(outcome.id)
    assert actions(tracker.imports(write("run.jsonl", losses([1, 2, 3])))) == ["appended"]
