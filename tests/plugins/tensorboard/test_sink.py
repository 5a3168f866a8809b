import json
import math
import random
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event

import logbridge
from helpers import actions, board, free_port, losses, wait_for, write
from logbridge.testing import check_sink


def test_tensorboard_keeps_the_sink_contract():
    check_sink("tensorboard", project="old")


def test_event_bytes_are_what_tensorboards_own_loader_expects():
    seeded = random.Random(0)
    steps = sorted(
        {seeded.choice([-1, 1]) * seeded.getrandbits(seeded.randrange(1, 64)) for _ in range(400)}
    )
    keys = ["a", "损失", "k" * 300, *(f"m{n}" for n in range(20))]
    values = [math.nan, math.inf, 1e39, 1e-50, 0.1, -3]
    rows = [
        {"step": step, "timestamp": 1.7e9 + at / 8}
        | {key: seeded.choice(values) for key in keys[: seeded.choice([1, 23])]}
        for at, step in enumerate(steps)
    ]
    report = logbridge.import_logs(write("run.jsonl", rows), "tensorboard")
    assert "float32" in report.runs[0].outcomes[0].notes[0]
    loaded = EventAccumulator("tb_logs/run", size_guidance={"scalars": 0}).Reload()
    for key in keys:
        with np.errstate(over="ignore"):
            expected = [
                (row["timestamp"], row["step"], float(np.float32(row[key])))
                for row in rows
                if key in row
            ]
        assert str([(p.wall_time, p.step, p.value) for p in loaded.Scalars(key)]) == str(expected)
    assert logbridge.verify("run.jsonl", "tensorboard").ok


@pytest.mark.parametrize("load_fast", ["true", "false"])
@pytest.mark.slow
def test_both_loaders_show_the_same_curves_settings_and_card_also_after_a_rewrite(load_fast):
    rows = [{"lr": 0.5, "note": "<b>"}, *losses([1, 3, 7])]
    options = logbridge.Options(tags={"by": "![x](http://127.0.0.1/x) <i>"})
    logbridge.import_logs(write("run.jsonl", rows), "tensorboard", options)
    port = free_port()
    flags = f"--logdir tb_logs --host 127.0.0.1 --port {port} --load_fast {load_fast}"
    server = subprocess.Popen(
        [sys.executable, "-m", "tensorboard.main", *flags.split(), "--reload_interval=1"],
        stderr=subprocess.DEVNULL,
    )

    def get(route, **query):
        with urllib.request.urlopen(
            f"http://127.0.0.1:{port}/data/plugin/{route}?{urllib.parse.urlencode(query)}"
        ) as answer:
            return json.load(answer)

    def shows(expected):
        wait_for(
            lambda: (
                [point[1:] for point in get("scalars/scalars", run="run", tag="train/loss")]
                == expected
            )
        )

    try:
        shows([[1, 0.5], [3, 0.25], [7, 0.125]])
        request = json.dumps(
            {"allowedStatuses": ["STATUS_UNKNOWN"], "startIndex": 0, "sliceSize": 9}
        )
        assert get("hparams/session_groups", request=request)["sessionGroups"][0]["hparams"] == {
            "lr": 0.5,
            "note": "<b>",
        }
        card = get("text/text", run="run", tag="logbridge")[0]["text"]
        assert "run.jsonl" in card and "<img" not in card and "<i>" not in card
        rows += losses([15])
        assert actions(logbridge.import_logs(write("run.jsonl", rows), "tensorboard", options)) == [
            "appended"
        ]
        shows([[1, 0.5], [3, 0.25], [7, 0.125], [15, 0.0625]])
        rows += losses([3], scale=0.5)
        assert actions(logbridge.import_logs(write("run.jsonl", rows), "tensorboard", options)) == [
            "rewritten"
        ]
        shows([[1, 0.5], [3, 0.125]])
    finally:
        server.terminate()
        server.wait()


def test_no_name_leaves_the_log_directory_breaks_the_loader_or_meets_another(tmp_path):
    names = [
        "../up",
        "/abs",
        "a//b",
        "a/b",
        "x.tfevents.y",
        "con",
        "a:b",
        "a%3Ab",
        "..",
        "%",
        "é" * 300,
        "é" * 301,
    ]
    for name in names:
        assert logbridge.import_logs(
            write("run.jsonl", losses([1, 2])), "tensorboard=in/tb", logbridge.Options(name=name)
        ).ok
    assert len(board("in/tb")) == len(names) == len(list(tmp_path.rglob("*tfevents*")))


def test_verify_catches_a_changed_point_and_a_damaged_one():
    logbridge.import_logs(write("run.jsonl", losses([1, 3, 7])), "tensorboard")
    (file,) = Path("tb_logs/run").iterdir()
    sound = file.read_bytes()
    events = [Event.FromString(payload) for payload in RawEventFileLoader(str(file)).Load()]
    next(event for event in events if event.step == 3).summary.value[0].simple_value = 9

    from tensorboard.summary.writer.record_writer import RecordWriter

    with file.open("wb") as stream:
        for event in events:
            RecordWriter(stream).write(event.SerializeToString())
    assert (
        logbridge.verify("run.jsonl", "tensorboard").runs[0].outcomes[0].comparisons[0].different
        == 1
    )
    file.write_bytes(sound.replace(np.float32(0.25).tobytes(), np.float32(0.3).tobytes()))
    assert (
        logbridge.verify("run.jsonl", "tensorboard").runs[0].outcomes[0].comparisons[0].missing == 1
    )


def test_file_that_lost_its_end_is_put_right_unasked():
    logbridge.import_logs(write("run.jsonl", losses(range(200))), "tensorboard")
    (file,) = Path("tb_logs/run").iterdir()
    file.write_bytes(file.read_bytes()[:4000])
    assert actions(logbridge.import_logs("run.jsonl", "tensorboard")) == ["rewritten"]
    assert len(board()["run"]["train/loss"]) == 200


def test_ctrl_c_while_writing_leaves_nothing():
    interrupting = """
import logbridge
from logbridge_plugins.tensorboard.sink import TensorBoardSink
class Interrupted(logbridge.Run):
    def groups(self):
        yield from super().groups()
        raise KeyboardInterrupt
class Sink(TensorBoardSink):
    def write(self, run): super().write(Interrupted(**vars(run)))
@logbridge.hookimpl
def logbridge_sinks(): return [Sink()]
"""
    options = logbridge.Options(plugins=[write("plugin.py", interrupting)])
    with pytest.raises(KeyboardInterrupt):
        logbridge.import_logs(write("run.jsonl", losses([1, 2])), "tensorboard", options)
    assert not Path("tb_logs").exists()
