"""W&B's files as logs. The run files are written by the real SDK."""

import json
import math
import random
import shutil
from pathlib import Path

import pytest

import logbridge
from helpers import actions, curves, losses, read_one, report_on, write
from logbridge_plugins.wandb.runfile import framing


@pytest.mark.parametrize(("run_id", "version"), [("rich", 0), ("typed", 1)])
def test_a_run_folder_gives_its_curves_and_facts(sdk_runs, run_id, version):
    if version:
        pytest.importorskip("wandb", minversion="0.32")
    assert (sdk_runs[run_id] / f"run-{run_id}.wandb").read_bytes()[6] == version
    (run,) = logbridge.read(sdk_runs[run_id])
    steps = [step + step // 500 for step in range(1500)]
    assert curves(run) == {
        "train/loss": [(at, 1 / (n + 1)) for n, at in enumerate(steps)],
        "n": [(at, n) for n, at in enumerate(steps)],
        "deep/x": [(at, -n) for n, at in enumerate(steps)],
        "train/epoch": [(500, 1), (1001, 2), (1502, 3)],
        "eval/acc": [(1, 499 / 2000), (2, 999 / 2000), (3, 1499 / 2000)],
    }
    assert run.metrics["eval/acc"].times.tolist() == [1e9 + 499.5, 1e9 + 999.5, 1e9 + 1499.5]
    assert (run.name, run.notes, run.status) == (f"{run_id} run", "why", "failed")
    assert run.tags == {"best": "", "group": "sweep"}
    assert run.config.keys() == {"optimizer.lr", "api_key", "late"}
    assert "hunter2" not in run.config["api_key"]
    assert logbridge.inspect(sdk_runs[run_id]).sources[0].left_out["histograms"] == 3


def test_a_live_trainer_run_lands_on_its_global_step(sdk_runs):
    (run,) = logbridge.read(sdk_runs["trainer"] / "run-trainer.wandb")
    assert run.metrics.keys() == {"train/loss", "eval/loss"}
    assert run.metrics["train/loss"].steps.tolist() == [10, 20, 30]
    assert math.isnan(run.metrics["train/loss"].values[1])
    assert curves(run)["eval/loss"] == [(30, math.inf)]
    assert curves(run)["total_flos"] == [(30, 9.0)]


def test_an_axis_of_fractions_stays_a_metric_with_a_warning(sdk_runs):
    (run,) = logbridge.read(sdk_runs["fraction"])
    assert curves(run)["train/loss"] == [(0, 3), (1, 2), (2, 1)]
    assert curves(run)["train/epoch"] == [(0, 0), (1, 0.5), (2, 1)]
    assert '"epoch"' in logbridge.inspect(sdk_runs["fraction"]).sources[0].warnings[0]


def test_a_wandb_folder_gives_each_run_once_and_none_from_its_files(sdk_runs):
    shutil.copytree(sdk_runs["rich"].parent, "wandb", symlinks=True)
    write(Path("wandb", sdk_runs["rich"].name, "files", "metrics.jsonl"), losses(range(9)))
    names = sorted(run.name for run in logbridge.read("wandb"))
    assert names == ["fraction", "live-trainer", "live-twin", "rich run", "typed run"]


def test_damage_costs_one_block_and_is_reported(sdk_runs):
    content = bytearray((sdk_runs["rich"] / "run-rich.wandb").read_bytes())
    content[100_000] ^= 1
    (warning,) = report_on(bytes(content), "run.wandb").warnings
    assert "to 131072 are damaged" in warning
    loss = curves(read_one(bytes(content), "run.wandb"))["train/loss"]
    assert 1200 < len(loss) < 1500
    assert loss[-1] == (1501, 1 / 1500)


def test_a_file_cut_short_keeps_its_start_and_is_carried_on_later(sdk_runs):
    content = (sdk_runs["rich"] / "run-rich.wandb").read_bytes()
    # A record may end with a block, but never within the chunk header that opens the next.
    start = content[: 2 * 32768 + 6]
    assert "cut short" in report_on(start, "run.wandb").warnings[0]
    assert read_one(start, "run.wandb").status == "killed"
    assert actions(logbridge.import_logs("run.wandb", "wandb")) == ["created"]
    assert logbridge.import_logs(write("run.wandb", content), "wandb").ok
    assert logbridge.verify("run.wandb", "wandb").ok


def test_records_with_any_content_give_a_result_or_a_clear_error(sdk_runs):
    logbridge.import_logs(write("run.jsonl", losses(range(3))), "wandb")
    seeded = random.Random(0)
    for path in (sdk_runs["trainer"] / "run-trainer.wandb", *Path("wandb").glob("*/*.wandb")):
        with path.open("rb") as file:
            records = list(framing.records(file, pytest.fail))
        for _ in range(40):
            spoiled = [bytearray(record) for record in records]
            for record in seeded.sample(spoiled, 3):
                record[seeded.randrange(len(record))] = seeded.choice(b'\0\1\x12\xff"{[-e9n')
            log = write("x.wandb", framing.HEADER + framing.framed(map(bytes, spoiled), 7))
            assert " failed with " not in str([s.error for s in logbridge.inspect(log).sources])


def test_a_file_damaged_throughout_is_a_failure_even_in_a_folder():
    write("logs/run-x.wandb", framing.HEADER + b"\xff" * 500)
    assert "no row of it can be read" in logbridge.inspect("logs").sources[0].error


@pytest.mark.parametrize("path", ["logs/x.wandb", "logs/run-20240101_000000-x/run-x.wandb"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"some text\n", "damaged"),
        (bytes(8192), "damaged"),
        (framing.HEADER + b"\1\2\3", "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "Git LFS pointer"),
    ],
    ids=["text", "nul", "cut", "pointer"],
)
def test_a_run_file_that_cannot_be_read_fails_by_name(path, content, cause):
    write(path, content)
    write("logs/.env.wandb", "WANDB_PROJECT=p\n")
    write("logs/good.jsonl", losses(range(3)))
    report = logbridge.inspect("logs")
    (failed,) = (source for source in report.sources if source.error)
    assert "x.wandb" in failed.path + failed.error and cause in failed.error
    assert not report.ok and len(report.runs) == 1


def test_a_run_file_with_a_damaged_header_keeps_its_rows(sdk_runs):
    file = sdk_runs["rich"] / "run-rich.wandb"
    write("logs/run-rich.wandb", bytes(7) + file.read_bytes()[7:])
    assert list(map(curves, logbridge.read("logs"))) == list(map(curves, logbridge.read(file)))
    assert logbridge.inspect("logs").sources[0].skipped_lines == 1


def test_a_run_that_logbridge_wrote_comes_back_as_it_went_in():
    history = [{"step": 5, "loss": 0.5}, {"step": 5, "train_loss": 0.7, "total_flos": 9}]
    state = {"log_history": history, "max_steps": 5, "best_metric": 0.5}
    log = write("out/a/trainer_state.json", json.dumps(state))
    logbridge.import_logs(log, "wandb=out")
    (before,), (after,) = logbridge.read(log), logbridge.read("out/wandb")
    assert curves(after) == curves(before)
    for fact in ("name", "config", "results", "tags", "status", "start", "end"):
        assert getattr(after, fact) == getattr(before, fact)
    assert after.summary.keys() == before.summary.keys()
    assert [run.reader for run in logbridge.read("out")] == ["trainer-state"]


def test_a_history_file_takes_its_config_and_axes_and_its_companions_are_no_runs():
    axes = [{"1": "epoch"}, {"1": "val\\.acc", "5": 1}]
    config = {"wandb_version": 1, "_wandb": {"value": {"m": axes}}, "lr": {"value": 0.1}}
    write("old/config.yaml", json.dumps(config))
    rows = [{"_step": s, "_timestamp": 1.6e9 + s, "_runtime": s, "loss": s} for s in range(4)]
    rows[3] |= {"epoch": 1, "val": {"acc": 0.5}, "plot": {"_type": "image-file", "size": 7}}
    write("old/wandb-history.jsonl", rows)
    write("old/wandb-summary.json", rows[-1:])
    write("old/wandb-events.jsonl", [row | {"system.cpu": 5} for row in rows])
    (run,) = logbridge.read("old")
    assert curves(run) == {
        "train/loss": [(s, s) for s in range(4)],
        "train/epoch": [(3, 1)],
        "eval/acc": [(1, 0.5)],
    }
    assert (run.name, run.config) == ("old", {"lr": 0.1})


def export(x, columns, rows):
    header = [x, *(name + suffix for name in columns for suffix in ("", "__MIN", "__MAX"))]
    lines = [header, *([row[0], *(cell for cell in row[1:] for _ in range(3))] for row in rows)]
    return write("chart.csv", "\n".join(",".join(f'"{c}"' for c in line) for line in lines))


def test_a_chart_download_gives_a_run_for_each_name():
    columns = ["a - b - loss", "a - b - _step", "c - loss", "c - _step"]
    rows = [[100, 0.5, 0, "", ""], [200, 0.4, 1, "NaN", 0], [300, "", "", 0.25, 1]]
    first, second = logbridge.read(export("tokens", columns, rows))
    assert (first.name, second.name) == ("chart/a - b", "chart/c")
    assert curves(first) == {"train/loss": [(100, 0.5), (200, 0.4)]}
    assert second.metrics["train/loss"].steps.tolist() == [200, 300]


def test_a_chart_over_time_takes_its_steps_from_the_step_column():
    rows = [[2, 0.5, 10], [5, 0.4, 20], [9, 0.3, 30]]
    (run,) = logbridge.read(export("Relative Time (Process)", ["a - loss", "a - _step"], rows))
    assert curves(run) == {"train/loss": [(10, 0.5), (20, 0.4), (30, 0.3)]}
    assert (run.metrics["train/loss"].times - run.start).round(3).tolist()[-1] in (7, 9)


def test_copy_of_the_latest_run_and_debug_logs_are_no_runs(sdk_runs):
    for name in (sdk_runs["rich"].name, "latest-run"):
        shutil.copytree(sdk_runs["rich"], Path("wandb", name), symlinks=True)
    lines = "".join(f"INFO step {n} loss {1 / n:.3f}\n" for n in range(1, 9))
    for name in ("debug.log", "debug-cli.ann.log", "latest-run/files/output.log"):
        write(f"wandb/{name}", lines)
    report = logbridge.inspect("wandb")
    assert [len(run.files) for run in report.runs] == [2]
    assert report.passed_over_files == []
