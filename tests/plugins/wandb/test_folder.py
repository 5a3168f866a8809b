"""The sink with no server: run files that wait for `wandb sync`."""

import json
import math
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import logbridge
from helpers import actions, cli, curves, losses, write
from logbridge import Options

TRAINER_STATE = {
    "max_steps": 30,
    "log_history": [
        {"step": 10, "loss": 1.5},
        {"step": 20, "loss": math.nan},
        {"step": 30, "loss": 1e-9},
        {"step": 30, "eval_loss": math.inf},
    ],
}


def imported(rows, options=None, **how):
    return actions(logbridge.import_logs(write("run.jsonl", rows), "wandb", options, **how))


def verdict():
    return actions(logbridge.verify("run.jsonl", "wandb"))


def run_files():
    return sorted(Path("wandb").glob("offline-run-*/*.wandb"))


def test_our_file_arrives_like_the_one_that_the_sdk_writes(
    sdk_runs, server, wandb_sync, monkeypatch
):
    log = write("live/trainer_state.json", json.dumps(TRAINER_STATE))
    os.utime(log, (1_700_000_000, 1_700_000_000))
    with monkeypatch.context() as offline:
        offline.setenv("WANDB_MODE", "offline")
        logbridge.import_logs(log, "wandb", Options(tags={"team": "a"}), project="p")
    assert not server.requests
    wandb_sync(*run_files(), sdk_runs["twin"])

    def seen(run):
        def without_clocks(row):
            hidden = ("_runtime", "_wandb", "_logbridge")
            shown = json.dumps({k: v for k, v in row.items() if k not in hidden})
            return json.dumps(json.loads(shown, parse_int=float), sort_keys=True)

        metrics = run.config["_wandb"]["value"]["m"]
        names = [metric.get("1") or metric["2"] for metric in metrics]
        axes = {n: m.get("5") and names[m["5"] - 1] for n, m in zip(names, metrics, strict=True)}
        rows = [without_clocks(row) for row in (*run.rows, run.summary, run.config)]
        return rows, axes, run.name, run.tags, run.state

    theirs = server.runs.pop(("p", "twin"))
    assert seen(server.only_run()) == seen(theirs)
    assert len(theirs.rows) == 3


def test_a_log_synced_by_hand_as_it_grows_arrives_once(server, wandb_sync, monkeypatch):
    def offline(rows, **tags):
        with monkeypatch.context() as patch:
            patch.setenv("WANDB_MODE", "offline")
            return imported(rows, Options(tags=tags)) + verdict()

    assert offline(losses(range(3))) == ["created", "matches"]
    assert offline(losses(range(5)), seed="1") == ["appended", "matches"]
    assert len(run_files()) == 1
    wandb_sync("wandb")
    assert server.only_run().tags == ["seed=1"]
    assert offline(losses(range(8))) == offline(losses(range(9))) == ["appended", "matches"]
    assert len(run_files()) == 2
    assert curves(*logbridge.read("wandb")) == curves(*logbridge.read("run.jsonl"))
    wandb_sync("wandb")
    assert [step for step, _ in server.only_run().curve("train/loss")] == list(range(9))
    assert server.only_run().config.keys() == {"_logbridge", "_wandb"}
    assert imported(losses(range(9))) + verdict() == ["unchanged", "matches"]

    # The user logs in while a file still waits, and later works offline again.
    assert offline(losses(range(10))) == ["appended", "matches"]
    assert imported(losses(range(12))) == ["appended"]
    assert offline(losses(range(13))) == ["rewritten", "matches"]
    wandb_sync("wandb")
    assert sorted(len(run.rows) for run in server.runs.values()) == [12, 13]
    assert imported(losses(range(13))) + verdict() == ["rewritten", "matches"]
    assert len(server.runs) == 1


def test_rows_added_after_a_failed_sync_arrive_after_the_earlier_ones(
    server, wandb_sync, monkeypatch
):
    monkeypatch.setenv("WANDB_MODE", "offline")
    imported(losses(range(500)))
    server.before = lambda operation: 400
    wandb_sync("wandb")
    assert imported(losses(range(505))) == ["appended"]
    server.before = lambda operation: None
    wandb_sync("wandb")
    assert [row["_step"] for row in server.only_run().rows] == list(range(505))


@pytest.mark.parametrize("how", ["no key", "wandb offline"])
def test_no_server_is_contacted_without_a_login_or_when_offline(how, server, monkeypatch):
    if how == "no key":
        monkeypatch.delenv("WANDB_API_KEY")
    else:
        monkeypatch.delenv("WANDB_MODE")
        write("out/wandb/settings", "[default]\nmode = offline\n")
    monkeypatch.setenv("WANDB_DIR", "out")
    done = cli("import", "--to", "wandb", write("run.jsonl", losses(range(3))))
    assert done.returncode == 0
    assert f"wandb sync {Path('out/wandb')}" in done.stdout
    assert len(list(Path("out/wandb").glob("*/*.wandb"))) == 1
    assert not server.requests


def test_a_dry_run_creates_nothing():
    assert imported(losses(range(3)), dry_run=True) == ["created"]
    assert os.listdir() == ["run.jsonl"]


def test_a_missing_sdk_is_named_with_its_pip_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    report = logbridge.import_logs(write("run.jsonl", losses(range(3))), "wandb")
    assert report.destinations[0].error.endswith("pip install wandb")


def test_an_old_sdk_gets_run_files_and_a_command_with_a_newer_one(monkeypatch):
    write("site/wandb-0.19.11.dist-info/METADATA", "Name: wandb\nVersion: 0.19.11\n")
    monkeypatch.syspath_prepend(Path("site").resolve())
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    report = logbridge.import_logs(write("run.jsonl", losses(range(3))), "wandb")
    assert actions(report) + verdict() == ["created", "matches"]
    hint, why = report.destinations[0].view.splitlines()
    assert hint.endswith("pip install 'wandb>=0.31' && .wandb-sync/bin/wandb sync wandb")
    assert "Nothing is uploaded yet: the installed wandb 0.19.11" in why


def test_the_printed_command_syncs_although_another_wandb_is_on_the_path(server, monkeypatch):
    write("bin/wandb", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)
    monkeypatch.setenv("WANDB_MODE", "offline")
    report = logbridge.import_logs(write("run.jsonl", losses(range(3))), "wandb")
    hint, why = report.destinations[0].view.splitlines()
    subprocess.run(hint, shell=True, check=True, stdin=subprocess.DEVNULL, timeout=120)
    assert len(server.only_run().rows) == 3
    assert "0.31" in why


def test_a_project_that_wandb_refuses_is_explained():
    report = logbridge.import_logs(write("run.jsonl", losses(range(3))), "wandb", project="a#b")
    assert "--project" in report.destinations[0].error


def test_projects_and_other_peoples_runs_are_kept_apart(sdk_runs):
    theirs = sdk_runs["rich"]
    write(Path("wandb", theirs.name, "run-rich.wandb"), (theirs / "run-rich.wandb").read_bytes())
    same_name = Options(name="rich run")
    assert imported(losses(range(3)), same_name, project="p", replace=True) == ["refused"]
    assert imported(losses(range(3)), same_name, project="q") == ["created"]
    assert imported(losses(range(3), 2), same_name, project="r") == ["created"]


def test_the_file_holds_nothing_of_this_machine():
    imported(losses(range(3)))
    content = run_files()[0].read_bytes()
    assert socket.gethostname().encode() not in content
    assert sys.executable.encode() not in content


def test_reserved_names_are_mapped_one_to_one_and_come_back():
    keys = ["_wandb", "_wandb_", "_logbridge", "_step_"]
    rows = [{"step": s, **{key: s * 10 + n for n, key in enumerate(keys)}} for s in range(3)]
    options = Options(step_key="step", time_key="none", name="n" * 200, tags={"k": "v" * 99})
    report = logbridge.import_logs(write("run.jsonl", rows), "wandb", options)
    assert '"_wandb" is stored as "_wandb_"' in " ".join(report.runs[0].outcomes[0].notes)
    assert actions(logbridge.verify("run.jsonl", "wandb", options)) == ["matches"]
    (back,) = logbridge.read("wandb")
    assert curves(back) == {k: [(s, s * 10 + n) for s in range(3)] for n, k in enumerate(keys)}
    assert (back.name, back.tags) == (options.name, options.tags)


def test_what_wandb_cannot_hold_is_reported():
    rows = [{"step": s, "loss": 1.0, "timestamp": 1e9 + s} for s in (-2, -1, 0, 1)]
    rows.append({"step": 1, "val_loss": 2.0, "timestamp": 1e9 + 60})
    (outcome,) = logbridge.import_logs(write("run.jsonl", rows), "wandb").runs[0].outcomes
    assert [note.rpartition("; ")[2] for note in outcome.notes] == [
        "points left out: 2",
        "points moved: 1",
    ]
    assert logbridge.read("wandb")[0].metrics["eval/loss"].times.tolist() == [1e9 + 1]


def test_a_log_cut_at_any_row_ends_as_one_imported_whole():
    rows = [*losses(range(8)), {"step": 7, "val_loss": 1}, *losses(range(5, 12), 2)]
    rows += [{"step": 9, "val_loss": 0.5}, *losses(range(12, 14), 2)]
    for cut in range(2, len(rows)):
        assert imported(rows[:cut], project=f"p{cut}") == ["created"]
        assert imported(rows, project=f"p{cut}") in (["appended"], ["rewritten"])
        assert logbridge.verify("run.jsonl", "wandb", project=f"p{cut}").ok
    assert len(run_files()) == len(rows) - 2


def test_a_file_is_found_whole_wherever_a_block_ends():
    imported(losses(range(3)), Options(config=[write("c.json", '{"pad": ""}')]))
    size = run_files()[0].stat().st_size
    ends = set()
    for length in range(32768 - size - 12, 32768 - size + 30):
        options = Options(config=[write("c.json", json.dumps({"pad": "x" * length}))])
        assert imported(losses(range(3)), options, replace=True) == ["replaced"]
        assert verdict() == ["matches"]
        ends.add(run_files()[0].stat().st_size - 32768)
    assert len(ends & set(range(8, 23))) > 5


@pytest.mark.parametrize("damage", ["a flipped bit", "a lost end"])
def test_verify_catches_a_damaged_file_and_replace_mends_it(damage):
    imported(losses(range(2000)))
    content = bytearray(run_files()[0].read_bytes())
    content[len(content) // 2] ^= damage == "a flipped bit"
    run_files()[0].write_bytes(content[:-900] if damage == "a lost end" else content)
    assert verdict() == ["differs"]
    assert imported(losses(range(2000)), replace=True) + verdict() == ["replaced", "matches"]


def test_a_file_that_someone_added_stops_an_unasked_rewrite():
    imported(losses(range(5)))
    write(run_files()[0].parent / "files" / "plot.png", b"png")
    assert imported(losses(range(5)) + losses(range(3, 7), 2)) == ["refused"]


def test_a_closing_figure_that_grows_into_a_curve_keeps_its_first_point():
    lines = [f"step {step} | loss {1 / step:.3f}\n" for step in range(1, 10)]
    for at in (2, 5, 8):
        lines[at] += f"test accuracy 0.{at}\n"
    logbridge.import_logs(write("run.log", "".join(lines[:3])), "wandb")
    assert [list(run.summary) for run in logbridge.read("run.log")] == [["test/accuracy"]]
    assert actions(logbridge.import_logs(write("run.log", "".join(lines)), "wandb")) == [
        "rewritten"
    ]
    assert actions(logbridge.verify("run.log", "wandb")) == ["matches"]
