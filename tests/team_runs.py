"""Logs one team's work with each tracker's real SDK: `python team_runs.py FOLDER`.

tb/, mlflow.db with its artifacts, and wandb/ each get all that the tracker can hold.
"""

import io
import os
import sys
import wave
from pathlib import Path

import numpy as np
from PIL import Image

LOSS = [(0, 2.0), (5, 1.0), (10, 0.25)]
FILES = {"model.bin": bytes(range(256)) * 40, "conf/config.yaml": b"lr: 0.1\n", "empty": b""}
ODD_FILES = {"tb/events.out.tfevents.1.node": b"no run", "config.yaml": b"a: 1", "ü 1.txt": b"u"}
TABLE = [["input", "label"], ["a cat", "1"], ["a dog", "0"]]
CONFIG = {"lr": 0.1, "layers": [64, 32], "seed": "007", "decay": 1.0, "resume": None}


def pixels(seed):
    return np.random.default_rng(seed).integers(0, 255, (8, 12, 3), np.uint8)


def clip():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(range(200)))
    return file.getvalue()


def log_to_tensorboard():
    from tensorboard.compat.proto.summary_pb2 import Summary as Plain
    from tensorboard.plugins.histogram.summary_v2 import histogram_pb
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboardX import SummaryWriter
    from tensorboardX.proto.summary_pb2 import Summary

    with SummaryWriter("tb/sweep") as parent:
        parent.add_text("plan", "Try *two* rates.", 0)
    for number, name in enumerate(["sweep/trial", "other/trial"]):
        with SummaryWriter(f"tb/{name}") as writer:
            for step, loss in LOSS:
                writer.add_scalar("Loss/train", loss + number, step)
                writer.add_image("samples/x", pixels(step + number), step, dataformats="HWC")
            writer.add_histogram("weights", np.arange(100.0), 5)
            writer.add_text("note", "ünïcode", 7)
            audio = {"encoded_audio_string": clip(), "content_type": "audio/wav"}
            sound = Plain(value=[{"tag": "clip", "audio": audio}])
            for summary in sound, text_pb("preds", TABLE), histogram_pb("bias", [1.0, 2.0, 2.5]):
                writer.file_writer.add_summary(Summary.FromString(summary.SerializeToString()), 10)


def log_to_mlflow():
    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{Path('mlflow.db').absolute()}")
    mlflow.set_experiment("vision")
    with mlflow.start_run(run_name="sweep", description="Why we swept"):
        for number in range(2):
            with mlflow.start_run(run_name="trial", nested=True, tags={"team": "a"}):
                mlflow.log_params(CONFIG)
                for step, loss in LOSS:
                    mlflow.log_metric("Loss/train", loss + number, step)
                    image = pixels(step + number)
                    mlflow.log_image(image, key="samples/x", step=step, synchronous=True)
                columns = {name: [row[at] for row in TABLE[1:]] for at, name in enumerate(TABLE[0])}
                mlflow.log_table(columns, "eval/preds.json")
                mlflow.log_artifacts(str(_written(FILES | ODD_FILES)))
    mlflow.set_experiment("nlp/bert")
    mlflow.start_run(run_name="trial")
    for name in ("epoch", "step", "time", "rank"):
        for step, loss in LOSS:
            mlflow.log_metric(name, loss, step)
    mlflow.end_run("FAILED")


def log_to_wandb():
    import wandb

    settings = {"console": "off", "x_disable_stats": True, "x_disable_meta": True, "host": ""}
    settings |= {"x_disable_machine_info": True, "x_save_requirements": False, "disable_git": True}
    about = {"group": "sweep", "job_type": "train", "tags": ["best"], "notes": "Why we swept"}
    Path("clip.wav").write_bytes(clip())
    for number in range(2):
        run = wandb.init(project="vision", name="trial", config=CONFIG, settings=settings, **about)
        run.define_metric("*", step_metric="iteration")
        for step, loss in LOSS:
            image = wandb.Image(Image.fromarray(pixels(step + number)), caption=f"at {step}")
            run.log({"iteration": step, "Loss/train": loss + number, "samples/x": image})
        several = [wandb.Image(Image.fromarray(pixels(seed))) for seed in (20, 21)]
        run.log({"iteration": 10, "grid": several, "clip": wandb.Audio("clip.wav")})
        run.log({"iteration": 10, "weights": wandb.Histogram(np.arange(100.0)), "note": "ünïcode"})
        run.log({"iteration": 10, "preds": wandb.Table(columns=TABLE[0], data=TABLE[1:])})
        run.log({"iteration": 12, "page": wandb.Html("<b>hi</b>", inject=False)})
        run.summary["best"] = wandb.Image(Image.fromarray(pixels(30)))
        folder = _written(FILES, "saved")
        for name in FILES:
            run.save(str(folder / name), base_path=str(folder), policy="now")
        run.finish()
    wandb.init(project="nlp", name="trial", settings=settings).finish(exit_code=1)


def _written(files, folder="logged"):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)
    return Path(folder)


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    for name in sys.argv[2:] or ["tensorboard", "mlflow", "wandb"]:
        globals()[f"log_to_{name}"]()
