"""What `run` costs a training, and what 1,000 live runs cost an import."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from data import write_jsonl
from harness import LOGBRIDGE, QUIET_SDKS, show

LIVE_RUNS, LIVE_STEPS, ROUNDS = 1000, 2000, 5
TRAINING = """
import sys, time
began, work = time.perf_counter(), range(int(sys.argv[1]))
for step in range(1, 100_001):
    sum(work)
    print(f"step {step} loss {1 / step:.7f} lr 0.001")
sys.stdout.flush()
open("seconds", "w").write(str(time.perf_counter() - began))
"""


def seconds(command: list[str], folder: Path) -> float:
    env = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    with open(folder / "out", "wb") as out:
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=out, stderr=out, check=True, env=env)
    return time.perf_counter() - began


def time_run(folder: Path, work: int, *flags: str) -> None:
    training, rounds = [sys.executable, *flags, "-c", TRAINING, str(work)], []
    for _ in range(ROUNDS):
        shutil.rmtree(folder / "tb_logs", ignore_errors=True)
        alone = seconds(training, folder), float((folder / "seconds").read_text())
        whole = seconds([*LOGBRIDGE, "run", "--to", "tensorboard", "--", *training], folder)
        loop = float((folder / "seconds").read_text())
        rounds.append((loop / alone[1], whole / alone[0], alone[0]))
    loop, whole, alone = map(statistics.median, zip(*rounds, strict=True))
    figure = f"{loop:.3f}x its loop, {whole:.3f}x the whole command"
    show(f"100,000 lines in {alone:.1f} s: under run / alone {' '.join(flags)}", figure, "<= 1.05x")


def live_tensorboard(folder: Path, count: int) -> None:
    from tensorboardX import SummaryWriter

    with SummaryWriter(str(first := folder / "tb_logs/live")) as writer:
        for step in range(LIVE_STEPS):
            writer.add_scalar("train_loss", 1.0, step)
    for number in range(1, count):
        shutil.copytree(first, f"{first}{number}")


def live_mlflow(folder: Path, count: int) -> None:
    import mlflow
    from mlflow.entities import Metric, Param

    client = mlflow.MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")
    experiment = client.create_experiment("logbridge")
    metrics = [Metric("train_loss", 1.0, 1, step) for step in range(20)]
    params = [Param(f"setting{number}", "1") for number in range(100)]
    for _ in range(count):
        client.log_batch(client.create_run(experiment).info.run_id, metrics, params)


def live_wandb(folder: Path, count: int) -> None:
    import wandb

    quiet = wandb.Settings(silent=True, console="off")
    with wandb.init(dir=folder, project="logbridge", id="live", settings=quiet) as run:
        for _ in range(LIVE_STEPS):
            run.log({"train_loss": 1.0})
    wandb.teardown()
    (file,) = folder.glob("wandb/offline-run-*/run-live.wandb")
    for number in range(1, count):
        (copy := Path(f"{file.parent}{number}")).mkdir()
        shutil.copy(file, copy / f"run-live{number}.wandb")


def time_look(scratch: Path, sink: str) -> None:
    medians = []
    for count in (0, LIVE_RUNS):
        (folder := scratch / f"{sink}{count}").mkdir()
        if count or sink == "mlflow":
            globals()[f"live_{sink}"](folder, count)
        logs = [write_jsonl(folder / f"run{n}.jsonl", 100 + n) for n in range(ROUNDS)]
        commands = ([*LOGBRIDGE, "import", "--to", sink, str(log)] for log in logs)
        medians.append(statistics.median(seconds(command, folder) for command in commands))
        assert ("train_loss" in (folder / "out").read_text()) == bool(count)
    none, many = medians
    figure = f"{many / none:.2f}x (+{many - none:.2f} s)"
    show(f"{sink}: an import beside {LIVE_RUNS:,} live runs / beside none", figure, "<= +1 s")


if __name__ == "__main__":
    os.environ.update(QUIET_SDKS, PYTHONDONTWRITEBYTECODE="")
    with tempfile.TemporaryDirectory() as name:
        for sink in ("tensorboard", "mlflow", "wandb"):
            time_look(Path(name), sink)
        time_run(Path(name), 0, "-u")
        for work in (0, 6_000, 15_000):
            time_run(Path(name), work)
