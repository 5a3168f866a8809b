import json
import math
import random
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto
from tensorboardX import SummaryWriter

import logbridge
from helpers import board, curves, losses, write

ORIGINAL = logbridge.Options(names="original")


def write_events(path, points):
    """Each point is a time, a step, a tag and a value: a float, or an array for a tensor."""
    with write(path, b"").open("wb") as file:
        for time, step, tag, number in points:
            event = Event(wall_time=time, step=step)
            value = event.summary.value.add(tag=tag)
            if isinstance(number, float):
                value.simple_value = number
            else:
                value.tensor.CopyFrom(make_tensor_proto(number))
                value.metadata.plugin_data.plugin_name = "scalars"
            RecordWriter(file).write(event.SerializeToString())


def test_every_encoding_of_a_scalar_is_read_exactly():
    seeded = random.Random(0)
    kinds = {
        "aa": float,
        "ab": float,
        "b": np.float32,
        "c": np.float64,
        "d": np.int64,
        "long/" * 40: float,
    }
    points = [
        (1e9 + at, at * at * 99 - 200, tag, kind(seeded.randrange(1000) / 8))
        for at in range(300)
        for tag, kind in kinds.items()
        if seeded.random() < 0.8
    ]
    write_events("run/events.out.tfevents.1", points)
    (run,) = logbridge.read("run", ORIGINAL)
    for tag in kinds:
        series = run.metrics[tag]
        assert list(zip(series.times, series.steps, series.values, strict=True)) == [
            (t, s, v) for t, s, name, v in points if name == tag
        ]


def test_files_of_a_resumed_run_are_one_run():
    write_events(
        "run/events.out.tfevents.1",
        [(1e9 + s, s, tag, 1.0) for s in (1, 2, 3, 4) for tag in ("loss", "x")],
    )
    write_events("run/events.out.tfevents.2", [(2e9 + s, s, "loss", 2.0) for s in (2, 3)])
    (run,) = logbridge.read("run")
    assert curves(run) == {"train/loss": [(1, 1), (2, 2), (3, 2)], "x": [(1, 1)]}


def test_keras_train_and_validation_folders_are_one_run():
    for folder, value in (("train", 0.5), ("validation", 0.75)):
        write_events(
            f"logs/fit/{folder}/events.out.tfevents.1", [(1e9, 0, "epoch_loss", np.float32(value))]
        )
    (run,) = logbridge.read("logs")
    assert (run.name, curves(run)) == (
        "fit",
        {"train/epoch_loss": [(0, 0.5)], "eval/epoch_loss": [(0, 0.75)]},
    )


def test_writers_subfolders_are_one_run_with_every_series_and_its_config():
    with SummaryWriter("logs/exp") as writer:
        for step in (1, 2):
            writer.add_scalar("lr", 0.5, step)
            writer.add_scalars("loss", {"train": step, "val": 2 * step}, step)
            writer.add_histogram("weights", np.arange(9), step)
        writer.add_hparams({"width": 8, "optimizer": "adam"}, {"hparam/best": 0.25})
    write_events(
        "logs/exp/acc_top1/events.out.tfevents.1", [(1e9, 2, "acc", 0.5)]
    )  # as PyTorch names it
    (run,) = logbridge.read("logs", ORIGINAL)
    assert curves(run) == {
        "lr": [(1, 0.5), (2, 0.5)],
        "loss/train": [(1, 1), (2, 2)],
        "loss/val": [(1, 2), (2, 4)],
        "acc/top1": [(2, 0.5)],
        "hparam/best": [(2, 0.25)],
    }
    assert run.config == {"width": 8, "optimizer": "adam"}
    assert logbridge.inspect("logs").sources[0].left_out == {"histograms": 2}


def test_sweep_through_one_writer_stays_several_runs():
    with SummaryWriter("logs") as writer:
        for width in (8, 16):
            writer.add_hparams({"width": width}, {"acc": 1 / width}, name=f"w{width}")
    assert {run.name: run.config for run in logbridge.read("logs")} == {
        "w8": {"width": 8},
        "w16": {"width": 16},
    }


def test_damage_is_reported_and_the_rest_kept():
    write_events("events.out.tfevents.1", [(1e9, step, "x", step + 0.5) for step in range(1, 4)])
    file = Path("events.out.tfevents.1")
    file.write_bytes(file.read_bytes().replace(np.float32(2.5).tobytes(), bytes(4))[:-3])
    (source,) = logbridge.inspect(file).sources
    assert source.runs[0].points == 1
    assert source.warnings == ["skipped 75 damaged bytes at byte 39"]


def test_downloads_of_one_run_come_together():
    for tag in ("loss", "val_loss"):
        write(
            f"saved/run-exp1-tag-{tag}.csv",
            "Wall time,Step,Value\n1600000000,0,0.5\n1600000009,5,0.25\n",
        )
    (run,) = logbridge.read("saved")
    assert (run.name, list(run.metrics), run.end - run.start) == (
        "saved/exp1",
        ["train/loss", "eval/loss"],
        9,
    )


def test_round_trip_through_mlflow_and_wandb_keeps_every_step_and_value():
    history = [
        *losses([0, 5, 10], lr=1e-4),
        {"step": 10, "eval_acc@1": math.nan},
        {"step": 10, "train_loss": 2, "total_flos": 3},
    ]
    log = write("run.json", json.dumps({"log_history": history, "max_steps": 10}))
    assert logbridge.import_logs(log, "tensorboard=first", logbridge.Options(tags={"team": "a"})).ok
    assert logbridge.import_logs("first", "mlflow=sqlite:///mlflow.db").ok
    assert logbridge.import_logs("mlflow.db", "wandb=files").ok
    assert logbridge.import_logs("files", "tensorboard=last").ok
    first, last = (board(folder)["run"] for folder in ("first", "last"))
    assert str(sorted(first.items())) == str(sorted(last.items())) and len(first) == 5
    (before,), (after,) = logbridge.read("first"), logbridge.read("last")
    assert (str(after.config["max_steps"]), after.tags["team"]) == ("10", "a")
    assert abs(after.start - before.start) < 0.002 and abs(after.end - before.end) < 0.002
