"""Live names, links and removal on a server."""

import logbridge
from helpers import actions, losses, write


def imported(name="run.jsonl"):
    report = logbridge.import_logs(write(name, losses([1, 2, 3])), "wandb", project="p")
    assert report.ok
    return report


def test_backfill_takes_the_names_and_axis_of_runs_on_the_server(server, sdk_runs, wandb_sync):
    wandb_sync(sdk_runs["trainer"])
    rows = [{"step": step, "val_loss": 1 / step} for step in (1, 2)]
    options = logbridge.Options(rename={"val_loss": "eval/loss"})
    assert logbridge.import_logs(write("run.jsonl", rows), "wandb", options, project="p").ok
    (run,) = (each for each in server.runs.values() if each.name == "run")
    assert run.curve("train/global_step") == [(1, 1), (2, 2)]


def test_run_has_a_link_and_is_removed_and_imported_again(server):
    (outcome,) = imported().runs[0].outcomes
    (listed,) = logbridge.list_runs("wandb", project="p").runs
    assert (listed.id, listed.url) == (outcome.id, outcome.url)
    assert outcome.url.endswith(f"/p/runs/{outcome.id}")
    assert logbridge.remove_runs("wandb", project="p", last=True).ok
    assert not server.runs and not logbridge.list_runs("wandb", project="p").runs
    assert actions(imported()) == ["created"] and len(server.runs) == 1


def test_run_with_someones_notes_stays_unless_forced(server):
    imported()
    (run,) = server.runs.values()
    run.notes = "keep this"
    assert not logbridge.remove_runs("wandb", "run", project="p").ok and server.runs
    assert logbridge.remove_runs("wandb", "run", project="p", force=True).ok and not server.runs


def test_id_of_a_removed_file_that_was_synced_is_not_used_again(server, wandb_sync, monkeypatch):
    with monkeypatch.context() as offline:
        offline.setenv("WANDB_MODE", "offline")
        first = imported().runs[0].outcomes[0].id
    wandb_sync("--yes", "wandb")
    monkeypatch.setenv("WANDB_MODE", "offline")
    (removed,) = logbridge.remove_runs("wandb", "run", project="p").runs
    assert "uploaded copy stays" in removed.message
    assert imported().runs[0].outcomes[0].id != first
