"""Logs a random mix of all that each SDK can: `python mixed_runs.py FOLDER SEED`."""

import os
import random
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from team_runs import clip, pixels

RUNS = 3


def steps(rng):
    """Rising, or by epoch, or resumed, or begun again, or none given."""
    count = rng.randint(3, 12)
    return rng.choice(
        [
            list(range(0, 10 * count, 10)),
            [epoch for epoch in range(3) for _ in range(count)],
            [*range(count + 8), *range(count + 5, count + 12)],
            [*range(count), *range(count)],
            [0] * count,
        ]
    )


def value(rng):
    return rng.choice([float("nan"), float("inf")]) if rng.random() < 0.03 else rng.random()


def some(rng, makers):
    return [name for name in makers if rng.random() < 0.4]


def picture(rng):
    return pixels(rng.getrandbits(32))


def log_to_tensorboard(rng, number):
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboardX import SummaryWriter
    from tensorboardX.proto.summary_pb2 import Summary

    with SummaryWriter(f"tb/run{number}") as writer:

        def raw(summary, step):
            writer.file_writer.add_summary(Summary.FromString(summary.SerializeToString()), step)

        sound = {"encoded_audio_string": clip(), "content_type": "audio/wav"}
        makers = [
            lambda step: writer.add_scalar("val/acc", value(rng), step),
            lambda step: writer.add_image("x", picture(rng), step, dataformats="HWC"),
            lambda step: writer.add_histogram("weights", picture(rng), step),
            lambda step: writer.add_text("note", f"at {rng.random()}", step),
            lambda step: raw(text_pb("preds", [["a"], *[["b"]] * rng.randint(1, 4)]), step),
            lambda step: raw(Summary(value=[{"tag": "clip", "audio": sound}]), step),
            lambda step: writer.add_pr_curve("pr", np.array([0, 1]), np.array([0.2, 0.7]), step),
        ]
        for step in steps(rng):
            writer.add_scalar("loss", value(rng), step)
            for make in some(rng, makers):
                make(step)


def log_to_mlflow(rng, number):
    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{Path('mlflow.db').absolute()}")
    mlflow.set_experiment("mixed")
    with mlflow.start_run(run_name=f"run{number}"):
        mlflow.log_params({f"p{at}": rng.random() for at in range(rng.randint(1, 5))})
        models = [mlflow.create_external_model(name=name).model_id for name in ("tree", "forest")]

        def table(step):
            images = [mlflow.Image(picture(rng)) for _ in range(rng.randint(1, 3))]
            mlflow.log_table({"image": images}, f"tables/{rng.getrandbits(32)}.json")

        makers = [
            lambda step: mlflow.log_metric("val/acc", value(rng), step),
            lambda step: mlflow.log_metric("system/cpu", rng.random(), step),
            lambda step: mlflow.log_metric(
                "score", rng.random(), step, model_id=rng.choice(models)
            ),
            lambda step: mlflow.log_image(picture(rng), key="x", step=step, synchronous=True),
            lambda step: mlflow.log_text("text", f"notes/{rng.getrandbits(32)}.txt"),
            lambda step: mlflow.log_dict({"step": step}, f"{rng.getrandbits(32)}.yaml"),
            table,
        ]
        for step in steps(rng):
            mlflow.log_metric("loss", value(rng), step)
            for make in some(rng, makers):
                make(step)


def log_to_wandb(rng, number):
    import wandb

    def file(suffix, start=b""):
        (path := Path(f"{rng.getrandbits(32)}.{suffix}")).write_bytes(start + rng.randbytes(9))
        return str(path)

    def image():
        mask = {"mask_data": picture(rng)[:, :, 0] % 2, "class_labels": {0: "sky", 1: "cat"}}
        box = {"position": dict.fromkeys(("minX", "maxX", "minY", "maxY"), rng.random())}
        boxes = {"box_data": [box | {"class_id": 1}], "class_labels": {1: "cat"}}
        drawn = {"masks": {"guess": mask}, "boxes": {"found": boxes}}
        return wandb.Image(Image.fromarray(picture(rng)), **{k: drawn[k] for k in some(rng, drawn)})

    def video():
        return wandb.Video(file(suffix := rng.choice(["mp4", "gif"])), format=suffix)

    def table(rows, cell):
        return wandb.Table(columns=["a", "b"], data=[[rng.random(), cell()] for _ in range(rows)])

    makers = {
        "val": lambda: {"acc": value(rng)},
        "x": image,
        "grid": lambda: [image(), image()],
        "video": video,
        "videos": lambda: [video(), video()],
        "clip": lambda: wandb.Audio(file("wav", clip())),
        "weights": lambda: wandb.Histogram(picture(rng)),
        "note": lambda: f"at {rng.random()}",
        "page": lambda: wandb.Html(f"<b>{rng.random()}</b>", inject=False),
        "preds": lambda: table(rng.randint(1, 4), rng.random),
        "samples": lambda: table(2, lambda: wandb.Image(Image.fromarray(picture(rng)))),
        "molecule": lambda: wandb.Molecule(file("pdb")),
        "converged": lambda: rng.random() < 0.5,
    }
    settings = {"console": "wrap", "x_disable_meta": True, "x_stats_sampling_interval": 0.1}
    settings |= {"x_save_requirements": False, "disable_git": True, "host": ""}
    with wandb.init(project="mixed", name=f"run{number}", settings=settings) as run:
        if has_axis := rng.random() < 0.7:
            run.define_metric("*", step_metric="iteration")
        for step in steps(rng):
            print(f"run {number} is at {step}")
            row = {"loss": value(rng)} | {key: makers[key]() for key in some(rng, makers)}
            run.log(row | ({"iteration": step} if has_axis else {}))
        if not number:
            run.log({"long": table(10_000 + rng.randint(1, 99), rng.random)})
        run.save(file("bin"), policy="now")
        run.log_artifact(file("ckpt"), name="model", type="model")
        time.sleep(0.3)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    for log in (log_to_tensorboard, log_to_mlflow, log_to_wandb):
        for number in range(RUNS):
            log(random.Random(f"{sys.argv[2]} {number} {log.__name__}"), number)
