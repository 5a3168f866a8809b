"""Several values at one step, several models, and what is missing."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import logbridge
from helpers import actions, cli, curves, write
from judges import shown_by

RUN = "mlruns/1/" + "a" * 32
BY_EPOCH = [(epoch, 2 / (1 + epoch + batch / 4)) for epoch in range(3) for batch in range(4)]


def file_store(**metrics):
    write("mlruns/1/meta.yaml", "experiment_id: '1'\nname: e\nlifecycle_stage: active\n")
    write(f"{RUN}/meta.yaml", f"run_id: {'a' * 32}\nrun_name: r\nstatus: 3\nartifact_uri: /x\n")
    for key, points in metrics.items():
        lines = (f"{1_700_000_000_000 + at} {v} {step}\n" for at, (step, v) in enumerate(points))
        write(f"{RUN}/metrics/{key}", "".join(lines))
    return "mlruns"


def points_of(report):
    return next((e.arrived, e.reasons) for e in report.ledger if e.kind == "points")


def stored(to, where):
    (run,) = shown_by(to, where)
    return {key: [(s, round(v, 5)) for s, v in points] for key, points in run.points.items()}


def rounded(steps, points):
    return [(step, round(value, 5)) for step, (_, value) in zip(steps, points, strict=True)]


@pytest.mark.parametrize("bulk", ["on", "off"])
def test_mlflow_keeps_each_value_at_its_step_as_the_run_grows(bulk, empty):
    there, options = (
        empty("mlflow", "there"),
        logbridge.Options(plugin_options={"mlflow.bulk": bulk}),
    )
    for count, action in ((6, "created"), (12, "appended"), (12, "unchanged")):
        source = file_store(loss=BY_EPOCH[:count], lr=[(0, 0.1)] * count)
        report = logbridge.migrate(source, f"mlflow={there}", options)
        assert (actions(report), points_of(report)) == ([action, "matches"], (2 * count, {}))
    steps = [step for step, _ in BY_EPOCH]
    assert stored("mlflow", there) == {
        "loss": sorted(rounded(steps, BY_EPOCH)),
        "lr": [(0, 0.1)] * 12,
    }
    with closing(sqlite3.connect(there)) as db, db:
        latest = db.execute("SELECT value FROM latest_metrics WHERE key = 'loss'").fetchall()
        assert latest == [(BY_EPOCH[-1][1],)]
        db.execute("DELETE FROM metrics WHERE value = ?", BY_EPOCH[5][1:])
    assert actions(logbridge.verify(source, f"mlflow={there}")) == ["differs"]


@pytest.mark.parametrize("to", ["tensorboard", pytest.param("wandb", marks=pytest.mark.slow)])
def test_elsewhere_they_take_the_next_free_steps(to, empty):
    there, twice = empty(to, "there"), [(0, 0.1), (10, 0.2), (10, 0.3), (20, 0.4)]
    for count, action in ((6, "created"), (12, "appended rewritten")):
        source = file_store(loss=BY_EPOCH[:count], acc=twice, epoch=[(1, 1.0), (2, 2.0), (2, 2.0)])
        report = logbridge.migrate(source, f"{to}={there}", logbridge.Options(on_restart="split"))
        assert report.ok and actions(report)[0] in action
    assert stored(to, there) == {
        "loss": rounded(range(12), BY_EPOCH),
        "acc": rounded([0, 10, 11, 20], twice),
        "epoch": [(1, 1.0), (2, 2.0)],
    }
    assert points_of(report) == (18, {"they repeat the value at their step": 1})
    assert "next free steps in" in " ".join(report.runs[0].outcomes[0].notes)


def test_a_copy_that_has_only_the_last_values_gains_the_others():
    source = file_store(loss=BY_EPOCH)
    options = logbridge.Options(names="original")
    (run,) = logbridge.import_logs(source, "tensorboard", options, project="e").runs
    assert (run.points, run.superseded) == (3, 9)
    assert actions(logbridge.migrate(source, "tensorboard")) == ["rewritten", "matches"]
    assert stored("tensorboard", "tb_logs") == {"loss": rounded(range(12), BY_EPOCH)}


def test_points_that_the_destination_cannot_hold_fail_each_time():
    source = file_store(loss=[(-1, 3.0), (0, 2.0), (1, 1.0)])
    for _ in range(2):
        result = cli("migrate", "-q", "--to", "wandb", source)
        assert result.returncode == 1 and "lacks 1 of its points: wandb cannot" in result.stderr
    assert logbridge.migrate(source, "wandb=shifted", logbridge.Options(step_offset=1)).ok


def test_a_damaged_line_fails_a_migration_and_a_torn_end_does_not():
    source, file = file_store(loss=BY_EPOCH), Path(RUN, "metrics/loss")
    file.write_text(file.read_text() + "17000")
    assert logbridge.migrate(source, "tensorboard=torn").ok
    file.write_text("garbage\n" + file.read_text())
    assert logbridge.migrate(source, "tensorboard").runs[0].missing == {
        "records: they are damaged": 1
    }
    assert logbridge.import_logs(source, "tensorboard=imported").ok


def test_a_missing_file_fails_until_it_is_back_or_excluded(source):
    folder = shutil.copytree(source("wandb"), "wandb", ignore_dangling_symlinks=True)
    clip = min(Path(folder).glob("offline-*/files/media/audio/*"))
    clip.rename("clip.wav")
    for _ in range(2):
        result = cli("migrate", "--json", "--to", "tensorboard", folder)
        (entry,) = (e for e in json.loads(result.stdout)["ledger"] if e["kind"] == "audio")
        assert (result.returncode, entry["reasons"]) == (1, {"the source lacks the file": 1})
        assert "lacks 1 of its audio, such as clip" in result.stderr
    assert logbridge.migrate(folder, "tensorboard=less", logbridge.Options(exclude=["clip"])).ok
    Path("clip.wav").rename(clip)
    report = logbridge.migrate(folder, "tensorboard")
    assert report.ok and "appended" in actions(report)


def test_the_report_counts_the_tables_that_mlflow_cannot_list(empty):
    runs = {"r": {"name": "r", "parent": "", "facts": {"start": 1.7e9}, "steps": [0, 1]}}
    table = json.dumps({"columns": ["a"], "data": [[1]]})
    runs["r"]["attachments"] = [
        ["tables", "completions", table, {"step": step, "format": "json"}] for step in range(150)
    ]
    plugin = Path(logbridge.__file__).with_name("testing") / "_sample_tracker.py"
    source, there = write("sample.tracker", json.dumps(runs)), empty("mlflow", "there")
    report = logbridge.migrate(source, f"mlflow={there}", logbridge.Options(plugins=[str(plugin)]))
    assert report.ok, report.to_dict()
    listed = len(shown_by("mlflow", there)[0].media)
    assert 100 < listed < 150
    assert f"so {150 - listed} open only as JSON" in " ".join(report.runs[0].outcomes[0].notes)


def test_runs_whose_names_differ_in_case_get_folders_that_differ_on_any_disk():
    for number, name in enumerate(["Baseline", "baseline", "BASELINE"], 1):
        write(f"mlruns/1/{str(number) * 32}/metrics/loss", f"1700000000000 {number} 0\n")
        write(f"mlruns/1/{str(number) * 32}/tags/mlflow.runName", name)
    assert actions(logbridge.migrate("mlruns", "tensorboard")) == ["created", "matches"] * 3
    assert len({folder.name.casefold() for folder in Path("tb_logs").iterdir()}) == 3
    assert logbridge.remove_runs("tensorboard", "Baseline").ok
    again = actions(logbridge.migrate("mlruns", "tensorboard"))[::2]
    assert sorted(again) == ["created", "unchanged", "unchanged"]
    read = {run.name: curves(run)["train/loss"] for run in logbridge.read("mlruns")}
    assert sorted(run.name for run in logbridge.list_runs("tensorboard").runs) == sorted(read)


def test_a_constant_stays_beside_its_loss_as_the_run_grows():
    for count in (4, 12):
        source = file_store(loss=BY_EPOCH[:count], lr=[(step, 0.1) for step, _ in BY_EPOCH[:count]])
        assert logbridge.migrate(source, "tensorboard").ok
    assert stored("tensorboard", "tb_logs")["lr"] == [(step, 0.1) for step in range(12)]


def test_a_second_model_gives_the_first_a_curve_of_its_own(empty):
    source, there = file_store(), empty("mlflow", "there")
    for count, name in enumerate(["tree", "forest"], 1):
        file_store(acc=[(0, n / 4) for n in range(1, count + 1)])
        write(f"mlruns/1/models/m-{str(count) * 32}/meta.yaml", f"name: {name}\n")
        line = f"{1_699_999_999_999 + count} {count / 4} 0 {'a' * 32}\n"
        write(f"mlruns/1/models/m-{str(count) * 32}/metrics/acc", f"junk\n{line}")
        assert logbridge.migrate(source, ["tensorboard", f"mlflow={there}"]).ok
    expected = {"tree/acc": [(0, 0.25)], "forest/acc": [(0, 0.5)]}
    assert stored("tensorboard", "tb_logs") == stored("mlflow", there) == expected


def test_a_finished_run_that_starts_again_is_migrated_again():
    for folds in (1, 2):
        source = file_store(loss=[(step, 5.0 - step) for step in range(5)] * folds)
        meta = Path(RUN, "meta.yaml")
        meta.write_text(f"{meta.read_text()}start_time: 1700000000000\nend_time: 1700000100000\n")
        report = logbridge.migrate(source, "tensorboard")
        assert (report.ok, len(report.runs)) == (True, folds)


def test_a_resumed_run_is_found_after_its_first_file_is_gone():
    from tensorboardX import SummaryWriter

    for suffix, steps, more in ((".a", range(8), 0), (".b", range(6, 12), 0.01)):
        with SummaryWriter("runs/r", filename_suffix=suffix) as writer:
            for step in steps:
                writer.add_scalar("loss", 2 - step / 10 + more, step)
    assert logbridge.migrate("runs", "csv").ok
    Path(*Path("runs/r").glob("*.a")).unlink()
    assert "created" not in actions(logbridge.migrate("runs", "csv"))


def test_an_experiments_own_artifact_folder_is_named_if_it_is_not_there(empty):
    import mlflow

    client = mlflow.MlflowClient(f"sqlite:///{(database := empty('mlflow', 'source'))}")
    client.create_run(client.create_experiment("e", gone := str(Path("gone").absolute())))
    ledger = logbridge.migrate(database, "tensorboard").ledger
    assert f"artifacts ({gone} is not there)" in [entry.kind for entry in ledger]
