"""A server as the source of a migration, and as its destination."""

import json

import pytest

import logbridge
from helpers import actions, cli, curves
from judges import on_server, shown_by, sync
from team_runs import FILES, LOSS
from wandb_stand_in import StoredRun

DOWNLOADS = {"download", "export", "HistoryPage", "RunParquetHistory", "RunFullHistory"}


def test_a_projects_runs_arrive_whole_and_are_downloaded_once(server, team, monkeypatch):
    sync(team / "wandb", server)
    monkeypatch.setenv("WANDB_MODE", "offline")
    report = logbridge.migrate("wandb://team/vision", "tensorboard")
    assert report.ok and actions(report) == ["created", "matches"] * 2
    assert {"reports", "artifacts"} <= {entry.kind for entry in report.ledger}
    logbridge.migrate(team / "wandb", "tensorboard=from-files")
    ours, theirs = shown_by("tensorboard", "tb_logs"), shown_by("tensorboard", "from-files")[1:]
    assert [(r.name, r.points, r.media) for r in ours] == [
        (r.name, r.points, r.media) for r in theirs
    ]
    assert ours[0].files.items() >= FILES.items() and ("images", "grid", 10) in ours[0].media

    monkeypatch.setenv("WANDB_MODE", "online")
    assert (
        "the source too" in logbridge.migrate("wandb://team/vision", "wandb").destinations[0].error
    )

    server.requests.clear()
    again = logbridge.migrate("wandb://team/vision", "tensorboard")
    assert actions(again) == ["unchanged", "matches"] * 2 and again.ledger == report.ledger
    assert DOWNLOADS.isdisjoint(server.requests)

    changed = next(run for run in server.runs.values() if run.project == "vision")
    server.freeze_listing()
    changed.contents["model.bin"] = FILES["model.bin"][::-1]
    result = cli("migrate", "--json", "-j2", "--to", "tensorboard", f"{server.url}/team/vision")
    assert json.loads(result.stdout)["counts"] == {"appended": 1, "unchanged": 1, "matches": 2}
    stored = {run.files["model.bin"] for run in shown_by("tensorboard", "tb_logs")}
    assert stored == {FILES["model.bin"], FILES["model.bin"][::-1]}


def test_every_row_is_read_on_its_own_axis_from_any_spelling(server):
    rows = [{"_step": s, "_timestamp": 1e9 + s, "loss": s / 7} for s in range(0, 36_000, 3)]
    rows[7] |= {"val/acc": "NaN", "epoch": 1}
    rows[-1] |= {"val/acc": 0.5, "epoch": 2}
    axes = {"m": [{"1": "epoch"}, {"2": "val/*", "5": 1}]}
    config = {"lr": {"value": 0.1}, "_wandb": {"value": axes}}
    run = StoredRun("abc", "p", "long", config=config, rows=rows, state="crashed", group="g")
    run.summary = {"best": 3.0}
    server.runs["p", "abc"] = run
    for url in ("wandb://team/p", "wandb://team/p/abc", f"{server.url}/team/p/runs/abc/files?nw=1"):
        (found,) = logbridge.read(url, logbridge.Options(names="original"))
        assert curves(found)["loss"] == [(row["_step"], row["loss"]) for row in rows]
        assert str(curves(found)["val/acc"]) == "[(1, nan), (2, 0.5)]"
        assert (found.name, found.status, found.config["lr"]) == ("long", "failed", 0.1)
        assert found.summary["best"].values == [3.0]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("wandb://team", "wandb://ENTITY/PROJECT"),
        ("wandb://team/none", "check the entity and project"),
        ("https://wandb.ai/team/p", "your login is for another server"),
    ],
)
def test_an_address_that_leads_nowhere_says_why(server, url, cause):
    (source,) = logbridge.migrate(url, "tensorboard").sources
    assert cause in source.error


def test_a_file_that_the_server_lost_is_sent_again_and_the_runs_come_back(server, team):
    lost = []

    def lose_once(operation):
        if operation != "upload model.bin" or lost:
            return None
        lost.append(operation)
        return 200

    server.before = lose_once
    options = logbridge.Options(plugin_options={"wandb.wait": "0", "mlflow.experiment": "vision"})
    assert logbridge.migrate(team / "mlflow.db", "wandb", options).ok and lost
    trials = [run for run in on_server(server) if run.name == "trial"]
    assert [(run.group, run.files["model.bin"]) for run in trials] == [
        ("sweep", FILES["model.bin"])
    ] * 2
    assert LOSS in [run.points["Loss/train"] for run in trials]

    back = logbridge.migrate("wandb://team/vision", "tensorboard")
    arrived = {entry.kind: entry.arrived for entry in back.ledger}
    assert back.ok and (arrived["parents"], arrived["images"], arrived["files"]) == (2, 6, 12)
