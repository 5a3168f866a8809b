import json
import os
import shutil
from pathlib import Path

import pytest

import logbridge
from helpers import actions, losses, write
from logbridge import Options
from logbridge._source.place import Place
from logbridge._trainings.loader import Loader

SWITCHED_READER = """
from logbridge import Reader, Row, hookimpl

class Switched(Reader):
    name = "switched"

    def detect(self, source):
        return source.name == "notes.txt" and bool(source.find("switch"))

    def read(self, source):
        return [Row(1, {"loss": 7}), Row(2, {"loss": 8})]

@hookimpl
def logbridge_readers():
    return [Switched()]
"""


@pytest.fixture
def opened(monkeypatch):
    names, plain_open = set(), Place.open
    monkeypatch.setattr(Place, "open", lambda place: names.add(place.name) or plain_open(place))
    return names


@pytest.fixture
def project():
    write("p/a/log.jsonl", losses([1, 2, 3]))
    write("p/notes.txt", "We trained for a while.\n")
    write("p/sizes.csv", "width,height\n1.5,2.5\n3.5,4.5\n")
    write("p/prices.csv", "step,price\n1,4.5\n2,1.5\n3,9.5\n4,2.5\n5,7.5\n")


def imported(options=None):
    return logbridge.import_logs("p", "tensorboard", options)


def test_files_that_were_no_logs_are_reported_again_without_being_read(
    project, opened, monkeypatch
):
    first = imported()
    assert {Path(each.path).name for each in first.passed_over_files} == {"sizes.csv", "prices.csv"}
    opened.clear()
    monkeypatch.setattr(Loader, "_log", None)
    second = imported()
    # A table's first bytes say whether it is logbridge's own output.
    assert opened == {"prices.csv"}
    assert (second.passed_over, second.passed_over_files) == (
        first.passed_over,
        first.passed_over_files,
    )


@pytest.mark.parametrize("name", ["notes.txt", "prices.csv"])
def test_file_that_becomes_a_log_is_imported_even_with_its_old_size_and_time(name, project):
    file = write(f"p/{name}", Path("p", name).read_text().ljust(200, "\n"))
    before = file.stat()
    imported()
    write(file, "step,loss\n1,0.9\n2,0.7\n3,0.6\n".ljust(200, "\n"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sorted(actions(imported())) == ["created", "unchanged"]


def test_other_flags_and_naming_a_file_judge_it_anew(project):
    imported()
    assert "created" in actions(imported(Options(step_key="step")))
    report = logbridge.import_logs(["p", "p/sizes.csv"], "tensorboard=named")
    assert "sizes" in " ".join(run.name for run in report.runs)


def test_third_partys_reader_is_asked_each_time(project):
    options = Options(plugins=[write("plugin.py", SWITCHED_READER)])
    assert actions(imported(options)) == ["created"]
    write("p/switch", "")
    assert sorted(actions(imported(options))) == ["created", "unchanged"]


@pytest.mark.parametrize(
    "value", ["7", "null", '"text"', "[]", "[1, 2, 3, 4]", '["x", "", [], 1]', "{"]
)
def test_damaged_entries_cost_only_time(value, project):
    first = imported()
    (file,) = Path(os.environ["XDG_CACHE_HOME"]).rglob("*.txt")
    write(file, "".join(f"{line[:41]} {value}\n" for line in file.read_text().splitlines()))
    second = imported()
    assert second.ok and actions(second) == ["unchanged"]
    assert second.passed_over_files == first.passed_over_files


def test_only_an_import_writes_to_the_cache(project):
    logbridge.inspect("p")
    logbridge.import_logs("p", "tensorboard", dry_run=True)
    assert not Path(os.environ["XDG_CACHE_HOME"]).exists()


def test_log_of_more_runs_than_a_mark_can_name_is_not_read_again():
    rows = [row | {"seed": seed} for seed in range(120) for row in losses([1, 2, 3], seed + 1)]
    write("p/sweep.jsonl", rows)
    names = [run.name for run in imported().runs]
    (source,) = imported().sources
    assert len(names) == 120 and not source.read and [run.name for run in source.runs] == names
    shutil.rmtree(f"tb_logs/{names[77]}")
    assert actions(imported()).count("created") == 1


def test_trackers_folder_is_read_again_only_when_it_has_changed():
    run = "p/mlruns/1/" + "a" * 32
    write(f"{run}/meta.yaml", json.dumps({"run_id": "a" * 32, "run_name": "x", "status": 3}))
    write(f"{run}/metrics/loss", "1700000000000 0.9 1\n1700000001000 0.8 2\n")
    assert actions(imported()) == ["created"]
    assert [source.read for source in imported().sources] == [False]
    with open(f"{run}/metrics/loss", "a") as file:
        file.write("1700000002000 0.7 3\n")
    assert actions(imported()) == ["appended"]


def test_mlflow_run_is_read_again_once_its_experiment_has_logged_models():
    run = "p/mlruns/1/" + "a" * 32
    write(f"{run}/meta.yaml", json.dumps({"run_id": "a" * 32, "run_name": "x", "status": 3}))
    write(f"{run}/metrics/loss", "1700000000000 0.9 1\n1700000001000 0.8 2\n")
    imported()
    write("p/mlruns/1/models/m-1/meta.yaml", "name: first\n")
    assert [source.read for source in imported().sources] == [True]
