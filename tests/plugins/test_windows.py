"""What only Windows can show."""

import json
import os
import time
from pathlib import Path

import pytest

import logbridge
from helpers import actions, board, losses, write

pytestmark = pytest.mark.skipif(os.name != "nt", reason="only on Windows")


def test_a_printed_command_has_double_quotes():
    report = logbridge.import_logs(write("run.jsonl", losses(range(3))), r"tensorboard=my runs\tb")
    assert r'--logdir "my runs\tb"' in report.destinations[0].view


def test_a_run_is_rewritten_while_a_reader_has_its_file_open():
    log = write("run.jsonl", losses(range(3)))
    assert logbridge.import_logs(log, "tensorboard").ok
    with next(Path("tb_logs/run").glob("*tfevents*")).open("rb"):
        for _ in range(2):
            assert actions(logbridge.import_logs(log, "tensorboard", replace=True)) == ["replaced"]
    assert len(board()["run"]["train/loss"]) == 3


def test_a_table_that_is_open_is_named_and_left_whole():
    log = write("run.jsonl", losses(range(3)))
    assert logbridge.import_logs(log, "csv").ok
    with open("logbridge.csv", "rb"):
        assert "close it" in logbridge.import_logs(log, "csv", replace=True).destinations[0].error
    assert logbridge.import_logs(log, "csv").ok and logbridge.verify(log, "csv").ok


def test_a_file_whose_name_windows_refuses_is_renamed():
    files = [["files", name, "x", {}] for name in ("a?b", "a|b", "epoch:3.ckpt", "nul.txt", "dot.")]
    run = {"name": "r", "parent": "", "facts": {"start": 1.7e9}, "steps": [0], "attachments": files}
    plugin = Path(logbridge.__file__).with_name("testing") / "_sample_tracker.py"
    source = write("sample.tracker", json.dumps({"r": run}))
    report = logbridge.migrate(source, "wandb", logbridge.Options(plugins=[str(plugin)]))
    assert actions(report) == ["created", "matches"]


def test_no_lock_file_stays():
    assert logbridge.import_logs(write("run.jsonl", losses(range(3))), "tensorboard").ok
    assert os.listdir("tb_logs") == ["run"]


def test_a_file_url_names_its_drive():
    log, where = write("run.jsonl", losses(range(3))), Path("elsewhere").absolute()
    report = logbridge.import_logs(log, f"tensorboard={where.as_uri()}")
    assert report.destinations[0].destination == str(where) and list(board(where)) == ["run"]


def test_an_edit_that_keeps_size_and_time_is_noticed():
    log = write("logs/run.jsonl", losses(range(3)))
    assert logbridge.import_logs("logs", "tensorboard").ok
    before = log.stat()
    time.sleep(0.05)
    log.write_bytes(log.read_bytes().replace(b"0.5", b"0.7"))
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert actions(logbridge.import_logs("logs", "tensorboard")) != ["unchanged"]
