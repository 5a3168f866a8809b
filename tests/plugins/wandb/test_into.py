import shutil
import subprocess
import sys
from copy import deepcopy
from importlib.metadata import version

import pytest

import logbridge
from helpers import actions, curves, losses, write

AXIS = "logbridge_step"
LIVE = """
import wandb
quiet = dict(console="off", x_disable_stats=True, x_disable_meta=True, disable_git=True)
quiet |= dict(x_disable_machine_info=True, x_save_requirements=False)
about = dict(name="live", config={"lr": 0.1}, tags=["a"], notes="why", group="g")
run = wandb.init(id="abc", project="logbridge", settings=quiet, **about)
run.define_metric("val/*", step_metric="epoch")
run.define_metric("loss", summary="min", hidden=True)
for step in (10, 20):
    run.log({"loss": 1 / step, "val/acc": step, "epoch": step // 10}, step=step)
run.finish(exit_code=1)
"""


def scores(steps):
    return write("eval.jsonl", [{"step": step, "bleu": step / 4} for step in steps])


def into(steps, run, **options):
    options = logbridge.Options(plugin_options=options)
    return actions(logbridge.import_logs(scores(steps), "wandb", options, into=run))


def added(run):
    return [(row[AXIS], row["bleu"]) for row in run.rows if "bleu" in row]


def axes(run):
    listed = run.config["_wandb"]["value"]["m"]
    return {m.get("1") or m["2"]: listed[m["5"] - 1]["1"] for m in listed if "5" in m}


@pytest.fixture
def live(server):
    subprocess.run([sys.executable, "-c", LIVE], check=True, timeout=120)
    return server.only_run()


def test_a_live_run_gains_metrics_on_an_axis_of_their_own_and_keeps_all_else(server, live):
    before = deepcopy(live)
    assert into([10], "live") + into([10], "abc") == ["appended", "unchanged"]
    # The service takes a run that it hears from for a running one.
    server.before = lambda operation: (
        operation == "file_stream" and setattr(live, "state", "running")
    )
    assert into([5, 10], "live") == ["appended"]
    assert live.rows[:2] == before.rows and added(live) == [(10, 2.5), (5, 1.25)]
    assert axes(live) == axes(before) | {"bleu": AXIS}
    for field in ("name", "notes", "tags", "state", "group", "host"):
        assert getattr(live, field) == getattr(before, field)
    (loss,) = (m for m in before.config["_wandb"]["value"]["m"] if m.get("1") == "loss")
    assert loss in live.config["_wandb"]["value"]["m"]
    assert live.config["lr"] == before.config["lr"]
    # A run file holds the runtime in whole seconds.
    runtime = int(before.summary["_runtime"])
    rounded = {"_runtime": runtime, "_wandb": {"runtime": runtime}}
    expected = before.summary | {"bleu": 2.5, "_step": 22} | rounded
    if version("wandb").startswith("0.31."):
        # It passes the runtime on unrounded, and writes no `_wandb`.
        assert int(live.summary["_runtime"]) == runtime
        expected["_runtime"] = live.summary["_runtime"]
        del expected["_wandb"]
    assert live.summary == expected
    assert logbridge.verify("eval.jsonl", "wandb", into="live").ok
    taken = write("other.jsonl", [{"step": 1, "val/acc": 1}])
    options = logbridge.Options(names="original")
    assert actions(logbridge.import_logs(taken, "wandb", options, into="live")) == ["refused"]


def test_nothing_is_sent_to_a_run_that_is_running_or_shows_its_rows_late(server, live):
    live.state = "running"
    assert into([10], "live") == ["failed"] and not added(live)
    live.state = "failed"
    server.freeze_counts()
    assert (
        into([10], "live", **{"wandb.wait": "0"}) + into([10], "live", **{"wandb.wait": "0"})
        == ["failed"] * 2
    )
    server.catch_up()
    assert into([10], "live") == ["unchanged"] and added(live) == [(10, 2.5)]


def test_an_uploaded_run_gains_settings_and_metrics_that_outlive_a_rewrite(server):
    log = write("sweep/lr0.5.jsonl", losses(range(9)))
    logbridge.import_logs("sweep", "wandb")
    run = server.only_run()
    report = logbridge.import_logs("sweep", "wandb", logbridge.Options(name_pattern="lr{lr}"))
    assert actions(report) == ["appended"] and server.only_run() is run
    assert (run.group, run.config["lr"], len(run.rows)) == ("sweep", {"value": 0.5}, 9)

    assert into([4], "lr0.5") + into([4], run.id) == ["appended", "unchanged"]
    assert (run.group, run.state) == ("sweep", "finished") and logbridge.verify(log, "wandb").ok
    write(log, losses(range(10)))
    assert actions(logbridge.import_logs(log, "wandb")) == ["rewritten"]
    run = server.only_run()
    assert (added(run), axes(run), run.group) == ([(4, 1.0)], {"bleu": AXIS}, "sweep")
    assert logbridge.verify(log, "wandb").ok


def test_each_addition_gets_a_folder_although_the_sdk_named_its_own_in_local_time(sdk_runs):
    shutil.copytree(sdk_runs["fraction"], "wandb/offline-run-20990101_000000-fraction")
    assert into([1], "fraction") + into([1, 2], "fraction") == ["appended", "appended"]
    assert curves(*logbridge.read("wandb"))["bleu"] == [(1, 0.25), (2, 0.5)]


def test_an_offline_run_of_the_sdk_gains_metrics_that_sync(
    sdk_runs, wandb_sync, server, monkeypatch
):
    monkeypatch.setenv("WANDB_MODE", "offline")
    shutil.copytree(sdk_runs["fraction"], f"wandb/{sdk_runs['fraction'].name}", symlinks=True)
    (before,) = logbridge.read("wandb")
    assert into([1], "fraction") + into([1], "fraction") == ["appended", "unchanged"]
    assert into([1, 2], "fraction") == ["appended"]
    (after,) = logbridge.read("wandb")
    assert curves(after) == curves(before) | {"bleu": [(1, 0.25), (2, 0.5)]}
    assert (after.status, after.start) == (before.status, before.start)
    wandb_sync("wandb")
    run = server.only_run()
    assert (len(run.curve("loss")), added(run)) == (3, [(1, 0.25), (2, 0.5)])
    assert (run.state, run.summary["loss"]) == ("finished", 1)


def test_settings_and_a_group_that_a_run_file_gained_are_synced(wandb_sync, server, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    log = write("lr0.5.jsonl", [{"config": {"seed": 1}}, *losses(range(9))])
    # As a release that knew no groups wrote it.
    with monkeypatch.context() as earlier:
        earlier.setattr("logbridge._trainings.finish.group_of", lambda *_: "")
        logbridge.import_logs(log, "wandb", logbridge.Options(name="sweep/a"))
    options = logbridge.Options(name="sweep/a", name_pattern="lr{lr}")
    report = logbridge.import_logs(log, "wandb", options)
    assert actions(report) == ["appended"]
    wandb_sync("wandb")
    run = server.only_run()
    assert (run.config["lr"], run.config["seed"]) == ({"value": 0.5}, {"value": 1})
    assert (run.group, len(run.rows)) == ("sweep", 9)
