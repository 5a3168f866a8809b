import csv
import os
import subprocess
from collections import Counter
from pathlib import Path

from helpers import LOGBRIDGE, losses, write
from logbridge import Sink, Target
from logbridge._delivery.lock import lock_path


def test_imports_with_different_temporary_folders_take_turns():
    imports = []
    for job in "abcd":
        for log in ("shared", job):
            write(f"{log}.jsonl", losses(range(5000), ord(log[0])))
        Path(job).mkdir()
    for job in "abcd":
        command = [
            *LOGBRIDGE,
            "import",
            "--to",
            "csv=out/points.csv",
            "shared.jsonl",
            f"{job}.jsonl",
        ]
        environment = os.environ | {"TMPDIR": os.path.abspath(job)}
        imports.append(subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL))
    assert [each.wait(120) for each in imports] == [0] * 4
    with open("out/points.csv") as table:
        runs = Counter(row["run"] for row in csv.DictReader(table))
    assert runs == dict.fromkeys(["shared", *"abcd"], 5000)
    assert sorted(os.listdir("out")) == ["points.csv", "points.csv.marks.json"]


def test_the_lock_of_a_server_does_not_depend_on_the_temporary_folder(monkeypatch):
    sink = Sink()
    sink.name, sink.target = "server", Target(where="http://127.0.0.1:9")
    usual = lock_path(sink)
    monkeypatch.setattr("tempfile.tempdir", os.getcwd())
    assert lock_path(sink) == usual
