"""Where W&B's service is less kind than one would hope."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import logbridge
from helpers import actions, board, cli, curves, losses, write
from wandb_stand_in import StoredRun

QUIET = 'dict(console="off", x_disable_stats=True, x_disable_meta=True, disable_git=True)'
SOURCE = "wandb://team/lab"


def hosted(server, rows, **more):
    rows = [row | {"_timestamp": 1.7e9 + row["_step"]} for row in rows]
    server.runs["lab", "abc"] = run = StoredRun("abc", "lab", rows=rows, state="finished", **more)
    return run


def loss_rows(steps):
    return [{"_step": step, "loss": 1 / (step + 1)} for step in steps]


def ledger(report):
    return {entry.kind: (entry.arrived, entry.reasons) for entry in report.ledger}


def logged(code):
    script = f"import wandb\ndef start(**more): return wandb.init(settings={QUIET}, **more)\n{code}"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize("status", [409, 410])
def test_a_run_that_was_deleted_is_imported_again(server, status):
    server.deleted_status, log = status, write("run.jsonl", losses(range(3)))
    assert logbridge.import_logs(log, "wandb=first").ok
    server.delete(server.only_run())
    assert actions(logbridge.import_logs(log, "wandb=second")) == ["created"]


def test_a_short_read_fails_and_is_made_again(server):
    run = hosted(server, loss_rows(range(60)), is_exported=False, withheld=slice(20, 50))
    result = cli("migrate", "--json", "--to", "tensorboard", SOURCE)
    entries = {entry["kind"]: entry for entry in json.loads(result.stdout)["ledger"]}
    assert (result.returncode, entries["history rows"]["left"]) == (1, 30)
    assert "lacks 30 of its history rows: the server does not give them yet" in result.stderr
    run.withheld = slice(0)
    report = logbridge.migrate(SOURCE, "tensorboard")
    assert report.ok and ledger(report)["points"] == (60, {})
    assert [step for step, _ in board()["lab/abc"]["loss"]] == list(range(60))


def test_once_a_run_is_exported_a_higher_count_is_only_reported(server):
    run = hosted(server, loss_rows(range(10)), is_exported=False, phantom_rows=7)
    assert not logbridge.migrate(SOURCE, "tensorboard").ok
    run.is_exported = True
    for _ in range(2):
        report = logbridge.migrate(SOURCE, "tensorboard")
        assert report.ok and list(ledger(report)["history rows"][1].values()) == [7]


def test_an_upload_that_is_counted_too_high_is_not_sent_again(server):
    server.phantom_rows, log = 4, write("run.jsonl", losses(range(3)))
    found = [
        actions(call(log, "wandb")) for call in [logbridge.import_logs] * 2 + [logbridge.verify]
    ]
    assert (found, server.rows_received) == ([["created"], ["unchanged"], ["matches"]], 3)


def test_a_run_that_starts_late_is_read_whole_before_its_export(server):
    hosted(server, loss_rows(steps := range(520_000, 542_000)), is_exported=False)
    (run,) = logbridge.read(SOURCE)
    assert run.metrics["train/loss"].steps.tolist() == list(steps)


@pytest.mark.parametrize("is_exported", [False, True])
def test_two_rows_at_a_step_are_both_read(server, is_exported):
    rows = [{"_step": s, key: s / 2} for s in range(6000) for key in ("loss", "acc")]
    hosted(server, rows, is_exported=is_exported)
    assert ledger(logbridge.migrate(SOURCE, "tensorboard"))["points"] == (12_000, {})


def test_into_leaves_a_run_that_cannot_be_resumed_and_keeps_anothers_program(server):
    run = hosted(server, loss_rows(range(3)), config={"lr": {"value": 0.1}}, program="train.py")
    scores = write("eval.jsonl", [{"step": step, "bleu": 0.5} for step in (1, 2)])
    (outcome,) = logbridge.import_logs(scores, "wandb", into="abc", project="lab").runs[0].outcomes
    assert outcome.action == "failed" and "cannot resume" in outcome.message
    assert (run.config, len(run.rows)) == ({"lr": {"value": 0.1}}, 3)
    run.config["_wandb"] = {"value": {"t": {"4": "3.11"}}}
    assert logbridge.import_logs(scores, "wandb", into="abc", project="lab").ok
    assert (run.config["lr"], run.program, len(run.rows)) == ({"value": 0.1}, "train.py", 5)


def test_a_nested_key_is_one_curve(server):
    logged('with start(project="lab") as run: [run.log({"train": {"loss": n}}) for n in (3, 2, 1)]')
    (run,) = logbridge.read(SOURCE, logbridge.Options(names="original"))
    assert curves(run) == {"train.loss": [(0, 3.0), (1, 2.0), (2, 1.0)]}


def test_reading_leaves_no_copy_of_the_history(server):
    hosted(server, loss_rows(range(5)))
    (cache := Path("cache").absolute()).mkdir()
    assert cli("inspect", SOURCE, env={"WANDB_CACHE_DIR": str(cache)}).returncode == 0
    assert "export" in server.requests and not list(cache.rglob("*.parquet"))


@pytest.mark.slow
def test_a_long_table_is_whole_or_the_migration_fails(monkeypatch):
    monkeypatch.setenv("WANDB_DATA_DIR", os.path.abspath("data"))
    table = 'wandb.Table(columns=["text"], data=[[f"row {n}"] for n in range(12_000)])'
    logged(f'with start() as run: run.log({{"loss": 1, "samples": {table}}})')
    shutil.move("data", "elsewhere")
    report = logbridge.migrate("wandb", "tensorboard")
    arrived, reasons = ledger(report)["table rows"]
    assert (report.ok, arrived, list(reasons.values())) == (False, 10_000, [2000])
    monkeypatch.setenv("WANDB_DATA_DIR", os.path.abspath("elsewhere"))
    report = logbridge.migrate("wandb", "tensorboard")
    assert report.ok and ledger(report)["table rows"] == (12_000, {})
    shutil.rmtree("elsewhere")
    assert not logbridge.migrate("wandb", "tensorboard").ok
    assert any(b"row 11999" in each for each in files_in("tb_logs"))


@pytest.mark.slow
def test_an_axis_that_starts_again_and_offline_resumes_keep_every_point():
    logged("""
for launch in range(2):
    with start(id="job", resume="allow") as run:
        run.define_metric("val_loss", step_metric="batch")
        for n in range(6 * launch, 6 * launch + 6):
            run.log({"loss": 12 - n, "val_loss": 13 - n, "batch": n % 3})
    import time; time.sleep(1)
""")
    (run,) = logbridge.read("wandb")
    assert curves(run)["train/loss"] == [(n, 12 - n) for n in range(12)]
    assert curves(run)["eval/loss"] == [(n, 13 - n) for n in range(12)]
    assert ledger(logbridge.migrate("wandb", "tensorboard"))["runs"] == (1, {})


def files_in(folder):
    return [path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()]


@pytest.mark.slow
def test_a_tables_cells_keep_their_lists_of_images_and_their_arrays():
    logged("""
import numpy as np
images = [wandb.Image(np.full((4, 4, 3), n, np.uint8)) for n in range(3)]
mask = {"guess": {"mask_data": np.zeros((4, 4), int)}}
with start() as run:
    table = wandb.Table(columns=["pair", "heat"], data=[[images[:2], np.full((2, 2), 7.5)]])
    run.log({"loss": 1, "samples": table, "seg": wandb.Image(images[2].image, masks=mask)})
""")
    assert logbridge.migrate("wandb", "tensorboard").ok
    (table,) = Path("tb_logs").rglob("step_0.json")
    ((pair, heat),) = json.loads(table.read_bytes())["data"]
    assert heat == [[7.5, 7.5], [7.5, 7.5]]
    assert [Path(*Path("tb_logs").rglob(each["path"])).is_file() for each in pair] == [True, True]
    less = logbridge.migrate("wandb", "tensorboard=less", logbridge.Options(exclude=["s*"]))
    assert less.ok and not any(b"\x89PNG" in each for each in files_in("less"))


@pytest.mark.slow
def test_a_file_is_not_lost_to_one_that_logbridge_makes():
    write("system_metrics.jsonl", "mine")
    logged("""
import time
with wandb.init(settings=dict(x_stats_sampling_interval=0.1, x_disable_meta=True)) as run:
    run.log({"loss": 1})
    run.save("system_metrics.jsonl", policy="now")
    time.sleep(0.5)
""")
    assert ledger(logbridge.migrate("wandb", "tensorboard"))["system"] == (1, {})
    assert b"mine" in files_in("tb_logs")


@pytest.mark.slow
def test_a_staged_artifact_that_is_a_link_is_not_followed(monkeypatch):
    monkeypatch.setenv("WANDB_DATA_DIR", os.path.abspath("theirs"))
    image = "wandb.Image(__import__('numpy').zeros((4, 4, 3), 'uint8'))"
    logged(f'with start() as run: run.log({{"t": wandb.Table(columns=["x"], data=[[{image}]])}})')
    monkeypatch.setenv("WANDB_DATA_DIR", os.path.abspath("mine"))
    (staged,) = (p for p in Path("theirs").rglob("tmp*") if p.read_bytes().startswith(b"\x89PNG"))
    secret = write("private.txt", "s" * staged.stat().st_size).absolute()
    staged.unlink()
    staged.symlink_to(secret)
    assert not logbridge.migrate("wandb", "tensorboard").ok
    assert secret.read_bytes() not in files_in("tb_logs")


def test_rows_that_share_an_epoch_keep_it_and_their_tables(server):
    logged("""
with start(project="lab") as run:
    run.define_metric("*", step_metric="epoch")
    for n in range(4):
        run.log({"epoch": n // 2, "loss": 4 - n, "t": wandb.Table(columns=["a"], data=[[n]])})
""")
    assert logbridge.migrate(SOURCE, "wandb", project="copy").ok
    (copy,) = (run for run in server.runs.values() if run.project == "copy")
    assert [(row["epoch"], row["loss"]) for row in copy.rows] == [(0, 4), (0, 3), (1, 2), (1, 1)]
    assert sum(isinstance(cell, dict) for row in copy.rows for cell in row.values()) == 4
