"""What people and live processes do to an imported run."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

import logbridge
from helpers import losses, write

FIRST = [{"lr": 0.1, "batch": 8}, *losses(range(1, 9))]
GROWN = FIRST + losses([9, 10])
RESUMED = GROWN + losses(range(7, 10), 1.1)
RESUME_LIVE = """
import sys, wandb
quiet = dict(console="off", x_disable_stats=True, x_disable_meta=True, disable_git=True)
quiet |= dict(x_disable_machine_info=True, x_save_requirements=False)
with wandb.init(id=sys.argv[1], project="logbridge", resume="allow", settings=quiet) as run:
    for step in range(9, 13):
        run.log({"train/loss": 1 / (step + 1)}, step=step)
"""


def imported(rows, **options):
    write("out/sweep/a.jsonl", rows)
    options = logbridge.Options(tags={"stage": "draft"}, **options)
    return logbridge.import_logs("out", "wandb", options).runs[0].outcomes[0]


def resume_live(run_id):
    subprocess.run([sys.executable, "-c", RESUME_LIVE, run_id], check=True, timeout=120)


def test_rows_of_a_live_resume_on_the_server_stay(server):
    imported(FIRST)
    resume_live((run := server.only_run()).id)
    assert imported(FIRST).action == "unchanged"
    for rows in (GROWN, RESUMED):
        refusal = imported(rows)
        assert refusal.action == "refused" and "rows after step 8" in refusal.message
        assert "cut off" not in refusal.message
    assert server.only_run() is run and len(run.rows) == 12


def test_the_folder_of_an_offline_resume_stays():
    imported(FIRST)
    time.sleep(1)  # W&B names a folder by the second in which it starts.
    (own,) = Path("wandb").glob("offline-run-*")
    resume_live(own.name.rpartition("-")[2])
    (theirs,) = {*Path("wandb").glob("offline-run-*")} - {own}
    assert imported(FIRST).action == "unchanged"
    for rows in (GROWN, RESUMED):
        refusal = imported(rows)
        assert refusal.action == "refused" and theirs.name in refusal.message
    assert logbridge.import_logs("out", "wandb", replace=True).ok and list(theirs.glob("*.wandb"))


def test_a_run_that_a_process_has_reopened_is_left_to_it(server):
    imported(FIRST)
    server.only_run().state = "running"
    assert imported(FIRST).action == "unchanged"
    assert "a process that has resumed it" in imported(GROWN).message


def test_edits_outlast_appends_and_a_rewrite(server):
    imported(FIRST)
    run = server.only_run()
    run.name, run.group, run.job_type, run.tags = "best", "paper", "final", ["stage=paper"]
    run.config |= {"lr": {"value": 0.25}, "reviewed": {"value": True}}
    more = {"config": [write("more.json", '{"seed": 3}')]}
    for rows, options, action in ((GROWN, more, "appended"), (RESUMED, more, "rewritten")):
        server.only_run().summary["train/loss"] = 0.0625
        assert imported(rows, **options).action == action
        run = server.only_run()
        assert (run.name, run.group, run.job_type, run.tags) == (
            "best",
            "paper",
            "final",
            ["stage=paper"],
        )
        assert [run.config[key]["value"] for key in ("lr", "reviewed", "seed")] == [0.25, True, 3]
    assert run.summary["train/loss"] == 0.0625


def test_notes_and_a_group_that_someone_cleared_stay_cleared(server, sdk_runs):
    assert logbridge.migrate(sdk_runs["rich"], "wandb").ok
    old = server.only_run()
    assert (old.notes, old.group) == ("why", "sweep")
    old.notes = old.group = ""
    logbridge.migrate(sdk_runs["rich"], "wandb", replace=True)
    new = server.only_run()
    assert new is not old and (new.notes, new.group) == ("", "")


def test_an_artifact_stops_a_rewrite(server):
    imported(GROWN)
    server.only_run().artifacts.append(("net", "model"))
    refusal = imported(RESUMED)
    assert refusal.action == "refused" and "the artifact net:v0" in refusal.message


@pytest.mark.slow
def test_syncing_later_rows_keeps_the_name_and_tags_on_the_server(server, wandb_sync, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    imported(FIRST)
    wandb_sync("wandb")
    run = server.only_run()
    run.name, run.group, run.tags = "best", "paper", ["keep"]
    assert imported(GROWN).action == "appended"
    wandb_sync("wandb")
    assert (run.name, run.group, run.tags, len(run.rows)) == ("best", "paper", ["keep"], 10)
    assert logbridge.verify("out", "wandb", logbridge.Options(tags={"stage": "draft"})).ok
