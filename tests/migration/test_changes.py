"""Sources that grow and copies that are damaged."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from tensorboardX import SummaryWriter

import logbridge
from helpers import actions, cli, losses, write
from judges import shown_by
from team_runs import FILES, pixels

TRACKERS = ("tensorboard", "mlflow", "wandb")


def log_images(steps, suffix):
    with SummaryWriter("runs/live", filename_suffix=suffix) as writer:
        for step in steps:
            writer.add_scalar("loss", 1 / (step + 1), step)
            writer.add_image("x", pixels(step), step, dataformats="HWC")


def ledger(report):
    return {entry.kind: (entry.arrived, entry.reasons) for entry in report.ledger}


@pytest.mark.parametrize("to", TRACKERS)
def test_new_media_are_appended_and_import_carries_none_unasked(to, empty):
    where = empty(to, "there")
    sink, carry = f"{to}={where}", logbridge.Options(carry="images")
    log_images([0, 1, 2], ".a")
    plain = logbridge.import_logs("runs", sink)
    assert plain.sources[0].left_out == {"images": 3} and not plain.warnings
    carried = logbridge.import_logs("runs", sink, carry)
    assert actions(carried) == ["rewritten" if to == "wandb" else "appended"]
    log_images([3, 4], ".b")
    assert actions(logbridge.import_logs("runs", sink, carry)) == ["appended"]
    assert actions(logbridge.import_logs("runs", sink)) == ["unchanged"]
    assert logbridge.verify("runs", sink, carry).ok and logbridge.verify("runs", sink).ok
    assert shown_by(to, where)[0].media == shown_by("tensorboard", "runs")[0].media


@pytest.mark.parametrize("to", TRACKERS)
def test_the_log_is_carried_as_it_is_and_no_rewrite_loses_it_unasked(to, empty):
    where = empty(to, "there")
    sink, carry = f"{to}={where}", logbridge.Options(carry="log")
    rows = [{"lr": 0.1}, *losses(range(5))]
    for more, action in (([], "created"), (losses([5]), "appended")):
        log = write("run.jsonl", rows := rows + more)
        assert actions(logbridge.import_logs(log, sink, carry)) == [action]
        (copy,) = Path("there").rglob("log/run.jsonl")
        assert copy.read_bytes() == log.read_bytes()
    assert actions(logbridge.import_logs(log, sink, carry)) == ["unchanged"]
    report = logbridge.import_logs(write(log, rows + losses([4, 5], scale=2)), sink)
    assert actions(report) == ["rewritten"]
    (back,) = logbridge.read(where, logbridge.Options(carry="files"))
    assert [each.content.read().count(b"\n") for each in back.attachments] == [len(rows)]


@pytest.mark.parametrize("to", TRACKERS)
def test_a_file_with_other_bytes_is_found_and_counted(to, source, empty):
    sink = f"{to}={empty(to, 'there')}"
    assert logbridge.migrate(source("wandb"), sink).ok
    changed, removed = Path("there").rglob("model.bin")
    changed.write_bytes(FILES["model.bin"][::-1])
    removed.unlink()
    found = logbridge.verify(source("wandb"), sink)
    differences = [d for run in found.runs for o in run.outcomes for d in o.differences]
    assert sorted((d.field, d.key, d.missing) for d in differences) == [
        ("files", "model.bin", False),
        ("files", "model.bin", True),
    ]
    result = cli("migrate", "--to", sink, source("wandb"))
    assert result.returncode == 1 and "files model.bin: other bytes are stored" in result.stdout
    assert "files 6 4 2 the copy differs" in " ".join(result.stdout.split())
    assert logbridge.migrate(source("wandb"), sink, replace=True).ok


def test_children_follow_a_parent_that_is_rewritten_or_made_anew(source, empty):
    team, where = shutil.copy(source("mlflow"), "team.db"), empty("mlflow", "there")
    assert logbridge.migrate(team, f"mlflow={where}").ok
    changes = [
        (team, "INSERT INTO params SELECT 'n', '1', run_uuid FROM runs WHERE name = 'sweep'"),
        (where, "UPDATE runs SET lifecycle_stage = 'deleted' WHERE name = 'sweep'"),
    ]
    for (database, change), action in zip(changes, ["rewritten", "created"], strict=True):
        with closing(sqlite3.connect(database)) as db, db:
            db.execute(change)
        report = logbridge.migrate(team, f"mlflow={where}")
        assert report.ok and actions(report)[:6:2] == [action, "unchanged", "unchanged"]
        assert sorted(run.parent for run in shown_by("mlflow", where)) == ["", "", "sweep", "sweep"]


def test_the_ledger_says_what_flags_and_the_store_leave_behind(source):
    team = shutil.copy(source("mlflow"), "team.db")
    with closing(sqlite3.connect(team)) as db, db:
        db.execute("UPDATE runs SET lifecycle_stage = 'deleted' WHERE name = 'sweep'")
        db.execute("INSERT INTO registered_models (name) VALUES ('net')")
    options = logbridge.Options(carry="files", exclude=["model.bin", "rank"])
    report = logbridge.migrate(team, "tensorboard", options, project="all", dry_run=True)
    assert (
        ledger(report).items()
        >= {
            "projects": (1, {}),
            "parents": (0, {"the parent is not among the sources": 2}),
            "points": (15, {"left out by --include or --exclude": 3}),
            "images": (0, {"not chosen by --carry": 6}),
            "files": (10, {"matched by --exclude": 2}),
            "registered models": (0, {"logbridge does not carry them": 1}),
            "deleted runs": (0, {"logbridge does not carry them": 1}),
        }.items()
    )
    assert not Path("tb_logs").exists()


OLD_SINK = """
import logbridge

class Printer(logbridge.Sink):
    name = "printer"

    def write(self, run):
        assert not run.attachments

@logbridge.hookimpl
def logbridge_sinks():
    return [Printer()]
"""


def test_a_sink_that_only_writes_gets_the_points_and_the_rest_is_reported(source):
    options = logbridge.Options(plugins=[str(write("printer.py", OLD_SINK))])
    report = logbridge.migrate(source("mlflow"), "printer", options)
    assert report.ok and actions(report) == ["created"] * 4
    assert ledger(report)["files"] == (0, {"printer cannot hold them": 12})
    assert ledger(report)["points"] == (18, {}) and ledger(report)["parents"][0] == 0
    assert "printer cannot read runs back, so nothing is verified there" in report.warnings


def test_workers_hand_over_media_and_leave_no_temporary_file(source):
    Path("scratch").mkdir()
    arguments = ["migrate", "--json", "-j2", "--to", "tensorboard", source("tensorboard")]
    result = cli(*arguments, source("wandb"), env={"TMPDIR": str(Path("scratch").absolute())})
    report = json.loads(result.stdout)
    assert report["counts"] == {"created": 6, "matches": 6} and not [*Path("scratch").iterdir()]


@pytest.mark.parametrize("tracker", TRACKERS)
def test_a_store_is_not_copied_into_itself(tracker, source):
    copy = (shutil.copy if tracker == "mlflow" else shutil.copytree)(
        source(tracker), source(tracker).name
    )
    report = logbridge.migrate(copy, f"{tracker}={copy}")
    assert set(actions(report)) == {"failed"}
    assert all("is the source too" in each.error for each in report.destinations)


@pytest.mark.parametrize("to", TRACKERS)
def test_a_later_run_of_the_same_name_copies_no_earlier_one_again(to, source, empty):
    team, sink = shutil.copy(source("mlflow"), "team.db"), f"{to}={empty(to, 'there')}"
    for name, arrivals in (("other", 4), ("sweep", 0)):
        with closing(sqlite3.connect(team)) as db, db:
            ((late,),) = db.execute("SELECT run_uuid FROM runs WHERE status = 'FAILED'")
            db.execute("UPDATE runs SET experiment_id = 1 WHERE run_uuid = ?", [late])
            db.execute(
                "UPDATE tags SET value = ? WHERE run_uuid = ? AND key = 'mlflow.runName'",
                [name, late],
            )
        report = logbridge.migrate(team, sink)
        assert report.ok and actions(report).count("created") == arrivals
    assert sorted(actions(report)[::2]) == ["rewritten", "unchanged", "unchanged", "unchanged"]


def test_a_name_in_another_project_takes_none_from_a_run_that_has_no_project(source):
    assert logbridge.migrate([source("mlflow"), source("tensorboard")], "tensorboard").ok
    assert {"vision/sweep", "sweep"} <= {run.name for run in shown_by("tensorboard", "tb_logs")}


@pytest.mark.parametrize("to", TRACKERS)
def test_a_copy_keeps_what_its_source_has_lost(to, source, empty):
    team, sink = shutil.copy(source("mlflow"), "team.db"), f"{to}={(where := empty(to, 'there'))}"
    assert logbridge.migrate(team, sink).ok
    with closing(sqlite3.connect(team)) as db, db:
        gone = f"{Path.cwd()}/mlruns/1/"
        db.execute("UPDATE runs SET artifact_uri = ? || run_uuid || '/artifacts'", [gone])
    report = logbridge.migrate(team, sink)
    assert set(actions(report)) == {"unchanged", "matches"}
    assert ledger(report)["artifact folders"] == (0, {"they cannot be reached": 2})
    assert f"artifacts ({Path.cwd()}/mlruns is not there)" in ledger(report)
    with closing(sqlite3.connect(team)) as db, db:
        db.execute("UPDATE params SET value = '5' WHERE key = 'lr'")
    assert actions(logbridge.migrate(team, sink)).count("rewritten") == 2
    assert sum("model.bin" in run.files for run in shown_by(to, where)) == 2


def test_a_child_that_leaves_its_parent_does_so_in_the_copy(source, empty):
    team, where = shutil.copy(source("mlflow"), "team.db"), empty("mlflow", "there")
    assert logbridge.migrate(team, f"mlflow={where}").ok
    with closing(sqlite3.connect(team)) as db, db:
        db.execute("DELETE FROM tags WHERE key = 'mlflow.parentRunId'")
    assert actions(logbridge.migrate(team, f"mlflow={where}")).count("rewritten") == 2
    assert [run.parent for run in shown_by("mlflow", where)] == [""] * 4


def test_what_a_resume_abandoned_stays():
    log_images(range(10), ".a")
    assert logbridge.migrate("runs", "tensorboard").ok
    with SummaryWriter("runs/live", filename_suffix=".b") as writer:
        for step in (6, 7):
            writer.add_scalar("loss", 0.1, step)
            writer.add_image("x", pixels(99), step, dataformats="HWC")
    report = logbridge.migrate("runs", "tensorboard")
    assert actions(report) == ["rewritten", "matches"]
    assert ledger(report)["images"] == ledger(report)["points"] == (12, {})
    (run,) = shown_by("tensorboard", "tb_logs")
    assert [len(run.media["images", "x", step]) for step in range(10)] == [1] * 6 + [2, 2, 1, 1]
    assert [step for step, _ in run.points["loss"]] == list(range(8))
    assert [step for step, _ in run.points["loss/abandoned"]] == [6, 7, 8, 9]


def test_a_run_of_images_alone_is_found_after_its_folder_has_moved():
    with SummaryWriter("runs/samples") as writer:
        writer.add_image("x", pixels(0), 0, dataformats="HWC")
    assert logbridge.migrate("runs", "tensorboard").ok
    assert actions(logbridge.verify(shutil.move("runs", "moved"), "tensorboard")) == ["matches"]
