"""MLflow's runs with no metrics, or with no steps, on their way to every sink."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import logbridge
from helpers import actions, board, cli, losses, write

START = 1_700_000_000_000
SINKS = ["tensorboard", "csv", "wandb"]


class Live:
    """A run in a file store or a database, to which MLflow's client is still logging."""

    def __init__(self, client, path):
        self.client, self.path, self.logged = client, path, 0
        experiment = client.create_experiment("sweep")
        self.id = client.create_run(experiment, START, {"team": "a"}, "parent").info.run_id
        client.log_param(self.id, "trials", 8)

    def log(self, *values, step=None):
        for value in values:
            self.logged += 1
            self.client.log_metric(self.id, "x", value, START + 1000 * self.logged, step)


@pytest.fixture
def live(request, new_database, monkeypatch):
    import mlflow

    if getattr(request, "param", "") == "database":
        source = new_database()
        return Live(source.client, source.path)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    return Live(mlflow.MlflowClient(Path("mlruns").absolute().as_uri()), "mlruns")


def imported(path, sinks=SINKS):
    """What the import did, once `verify` agrees and a second one has found nothing to do."""
    done = actions(logbridge.import_logs(path, sinks))
    assert set(actions(logbridge.verify(path, sinks))) == {"matches"}
    files = {file: file.stat().st_mtime_ns for file in Path().rglob("*") if file.is_file()}
    assert set(actions(logbridge.import_logs(path, sinks))) == {"unchanged"}
    assert files == {file: file.stat().st_mtime_ns for file in Path().rglob("*") if file.is_file()}
    return done


def table():
    with open("logbridge.csv", newline="") as file:
        return [(row["run"], int(row["step"]), float(row["value"])) for row in csv.DictReader(file)]


def hparams(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

    (content,) = EventAccumulator(folder).Reload().PluginTagToContent("hparams").values()
    settings = parse_session_start_info_plugin_data(content).hparams
    return {key: value.number_value for key, value in settings.items()}


def test_run_without_metrics_arrives_and_later_takes_its_points(live):
    assert imported(live.path) == ["created"] * 3
    assert (board(), hparams("tb_logs/parent"), table()) == ({"parent": {}}, {"trials": 8}, [])
    (back,) = logbridge.read("wandb")
    assert (back.name, back.metrics, back.config) == ("parent", {}, {"trials": 8})
    live.client.set_terminated(live.id)
    assert imported(live.path) == ["appended"] * 3
    live.log(0.5, step=3)
    assert imported(live.path) == ["appended"] * 3
    assert (board(), table()) == ({"parent": {"x": [(3, 0.5)]}}, [("parent", 3, 0.5)])


def test_settings_that_come_after_an_empty_import_are_not_lost(live):
    imported(live.path)
    live.client.log_param(live.id, "depth", 4)
    assert imported(live.path) == ["rewritten"] * 3
    assert hparams("tb_logs/parent") == {"trials": 8, "depth": 4}


def test_run_without_metrics_reaches_mlflow_and_grows_there(live, tracker):
    assert actions(tracker.imports(live.path)) == ["created"]
    run = tracker.only()
    assert (run.data.metrics, run.data.params) == ({}, {"trials": "8"})
    assert (run.info.run_name, run.info.start_time, run.data.tags["team"]) == ("parent", START, "a")
    assert actions(tracker.imports(live.path)) == ["unchanged"]
    assert actions(tracker.verifies(live.path)) == ["matches"]
    live.log(0.5, step=3)
    assert actions(tracker.imports(live.path)) == ["appended"]
    assert tracker.history(run, "x") == [(3, 0.5, START + 1000)]
    assert actions(tracker.verifies(live.path)) == ["matches"]


def test_run_without_metrics_is_known_by_its_id_and_not_by_its_name(live):
    imported(live.path)
    moved = shutil.move("mlruns", "moved")
    assert imported(moved) == ["unchanged"] * 3
    (meta,) = Path(moved).glob("*/*/meta.yaml")
    write(meta, meta.read_text().replace(live.id, "f" * 32))
    report = logbridge.import_logs(moved, SINKS)
    assert (report.runs[0].name, actions(report)) == ("parent-" + "f" * 32, ["created"] * 3)
    assert actions(logbridge.import_logs(write("parent.jsonl", losses([1, 2])), SINKS)) == (
        ["created"] * 3
    )


def test_run_that_lost_its_metrics_does_not_empty_its_copy(live):
    live.log(0.5, 0.25)
    imported(live.path)
    next(Path("mlruns").rglob("metrics/x")).unlink()
    assert actions(logbridge.import_logs(live.path, SINKS)) == ["unchanged"] * 3
    assert board() == {"parent": {"x": [(0, 0.5), (1, 0.25)]}}


def test_run_without_rows_is_found_in_a_table_that_others_write_to(live):
    write("logbridge.csv", "run,metric,step,time,value\ntheirs,x,1,0,5\n")
    assert imported(live.path, "csv") == ["created"]
    live.log(0.5, step=3)
    assert imported(live.path, "csv") == ["appended"]
    assert table() == [("theirs", 1, 5), ("parent", 3, 0.5)]
    write("logbridge.csv", "run,metric,step,time,value\ntheirs,x,1,0,5\n")
    assert imported(live.path, "csv") == ["created"]


def test_commands_show_a_run_without_metrics(live):
    shown = cli("inspect", live.path)
    assert shown.returncode == 0 and "settings: trials=8" in shown.stdout
    assert "no metrics" in shown.stdout and "min" not in shown.stdout.split()
    for command in ("import", "verify"):
        done = cli(command, *(f"--to={sink}" for sink in SINKS), live.path)
        assert (done.returncode, done.stderr) == (0, "") and "no metrics" in done.stdout
    for command in (["inspect"], ["import", "--to=csv"], ["verify", "--to=csv"]):
        (run,) = json.loads(cli(*command, "--json", live.path).stdout)["sources"][0]["runs"]
        assert (run["metrics"], run["points"], run["last_step"]) == ([], 0, None)


@pytest.mark.parametrize("live", ["folder", "database"], indirect=True)
@pytest.mark.parametrize("step", [None, 7])
@pytest.mark.parametrize("second", [3, 4], ids=["falls", "repeats"])
def test_metric_without_steps_is_numbered_as_it_grows(live, step, second):
    for values in ([], [4], [second], [2], [1, 0.5]):
        live.log(*values, step=step)
        done = imported(live.path)
    assert done == ["appended"] * 3
    assert board() == {"parent": {"x": list(enumerate([4, second, 2, 1, 0.5]))}}
