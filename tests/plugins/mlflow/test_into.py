import json

import logbridge
from helpers import actions, losses, write


def scores(steps):
    return write("eval.jsonl", [{"step": step, "acc@1": step / 4} for step in steps])


def test_a_live_run_of_any_experiment_gains_metrics_and_keeps_all_else(tracker):
    client, name = tracker.client, f"live-{tracker.project}"
    experiment = client.create_experiment(tracker.project)
    run_id = client.create_run(experiment, run_name=name).info.run_id
    client.log_metric(run_id, "loss", 0.5, step=20)
    client.set_terminated(run_id, "KILLED")
    before = client.get_run(run_id)
    to, options = f"mlflow={tracker.uri}", logbridge.Options(plugin_options=tracker.options)

    def into(steps, run):
        return actions(logbridge.import_logs(scores(steps), to, options, into=run))

    assert into([10], name) + into([10], run_id) == ["appended", "unchanged"]
    assert into([5, 10], name) == ["appended"]
    points = client.get_metric_history(run_id, "acc_at_1")
    assert sorted((point.step, point.value) for point in points) == [(5, 1.25), (10, 2.5)]
    after = client.get_run(run_id)
    assert (after.info, after.data.metrics) == (before.info, {"loss": 0.5, "acc_at_1": 2.5})
    assert logbridge.verify("eval.jsonl", to, options, into=name).ok

    twin = client.create_run(experiment, run_name=name).info.run_id
    report = logbridge.import_logs("eval.jsonl", to, options, into=name)
    assert twin in report.runs[0].outcomes[0].message
    client.delete_run(twin)
    assert into([10], twin) == ["failed"]


def test_an_earlier_run_gains_settings_and_a_group_under_its_own_id(tracker):
    def imported(path, **options):
        report = tracker.imports(path, **options)
        assert not report.runs[0].outcomes[0].notes
        return actions(report), tracker.only()

    write("all/sweep/lr0.5.jsonl", [{"config": {"seed": 1}}, *losses(range(9))])
    _, first = imported("all")
    # As a release that knew no groups left it.
    mark = json.loads(first.data.tags["mlflow.logbridge.mark"])
    del mark["group"]
    tracker.client.set_tag(first.info.run_id, "mlflow.logbridge.mark", json.dumps(mark))
    for tag in ("group", "mlflow.logbridge.keys.tags.0"):
        tracker.client.delete_tag(first.info.run_id, tag)
    tracker.client.log_metric(first.info.run_id, "theirs", 1)
    done, run = imported("all", name_pattern="lr{lr}")
    assert (done, run.info.run_id) == (["appended"], first.info.run_id)
    assert (run.data.params, run.data.tags["group"]) == ({"seed": "1", "lr": "0.5"}, "sweep")
    assert imported("all/sweep", name_pattern="lr{lr}")[0] == ["unchanged"]
