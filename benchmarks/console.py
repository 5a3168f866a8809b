"""Console captures into TensorBoard: progress frames, lines of results, and near misses."""

import random
import tempfile
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path

from harness import LOGBRIDGE, measure, python, race, show

MEGABYTES = 200
REGEX_LOOP = """
import re, sys
pair = re.compile(r"(\\w+)=(\\S+)")
for line in open(sys.argv[1], encoding="utf-8"):  # A carriage return ends a line too.
    pair.findall(line)
"""
PARSING_LOOP = """
import re, sys
pair = re.compile(r"([\\w/]+):? (-?\\d[\\d.]*(?:e-?\\d+)?)")
for line in open(sys.argv[1], encoding="utf-8"):
    values = {key: float(value) for key, value in pair.findall(line)}
"""
RESULT_LINES = 300_000
TOTAL = 5_000_000
FRAMES_PER_RESULT = 100


def frame(step: int, postfix: str = "") -> str:
    clock = f"{step // 36000}:{step // 600 % 60:02d}:{step // 10 % 60:02d}"
    return (
        f"{100 * step // TOTAL:3d}%|███▎      | {step}/{TOTAL} [{clock}<9:59:59, 9.81it/s{postfix}]"
    )


def trainer(step: int, loss: float) -> str:
    frames = "".join("\r" + frame(at) for at in range(step - FRAMES_PER_RESULT, step + 1))
    logged = {"loss": loss, "grad_norm": 0.3, "learning_rate": 2e-5, "epoch": step / TOTAL}
    return f"{frames}\r{' ' * 70}\r{logged}\n"


def home_made(step: int, loss: float, separator: str = "\r") -> str:
    steps = range(step - FRAMES_PER_RESULT, step)
    frames = "".join(frame(at, f", loss={loss}") + separator for at in steps)
    return f"{frames}step={step} loss={loss} lr=2e-05 grad_norm=0.3\n"


def home_made_result(step: int, loss: float) -> str:
    stamp = f"{datetime(2024, 1, 1) + timedelta(seconds=step)},001 INFO"
    return (
        f"{stamp} epoch {1 + step // 10_000} step {step} | loss {loss:.4f} | lr {loss / 1e3:.2e}"
        f" | grad_norm {9 * loss:.3f} | tok/s {9000 + step % 997}\n"
    )


def nanogpt_result(step: int, loss: float) -> str:
    return f"iter {step}: loss {loss:.4f}, time {100 + loss:.2f}ms, mfu {30 + loss:.2f}%\n"


def trainer_result(step: int, loss: float) -> str:
    logged = {"loss": round(loss, 4), "grad_norm": loss, "learning_rate": 2e-5, "epoch": step / 1e5}
    return f"{logged}\n"


def write_results(path: Path, line: Callable[[int, float], str], count: int) -> None:
    seeded = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(line(step, seeded.random()) for step in range(1, count + 1))


def write_capture(path: Path, block: Callable[[int, float], str], megabytes: int) -> Path:
    seeded, step = random.Random(0), 0
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            step += FRAMES_PER_RESULT
            file.write(block(step, round(seeded.random(), 4)).encode())
    return path


def importing(log: Path) -> list[object]:
    return [*LOGBRIDGE, "import", "--quiet", "--to", "tensorboard", log]


def main(folder: Path) -> None:
    out, log = folder / "out", folder / "slurm-1.out"
    for what, block in (
        ("Trainer", trainer),
        ("home-made", home_made),
        ("home-made, a frame a line", lambda step, loss: home_made(step, loss, "\n")),
    ):
        write_capture(log, block, MEGABYTES)
        loop, ours = race(python(REGEX_LOOP, log), importing(log), fresh=out, rounds=1)
        figure = (
            f"{ours.seconds / loop.seconds:.2f}x ({ours.seconds:.1f} s), {ours.megabytes:.0f} MB"
        )
        show(f"{MEGABYTES} MB of frames, {what} / regex loop", figure, "<= 0.5x")

    for what, line, target in (
        ("with timestamps", home_made_result, 2),
        ("bare", lambda step, loss: home_made_result(step, loss).partition(" INFO ")[2], 1.5),
        ("nanoGPT", nanogpt_result, 1.5),
    ):
        write_results(log, line, RESULT_LINES)
        loop, ours = race(python(PARSING_LOOP, log), importing(log), fresh=out)
        figure = (
            f"{ours.seconds / loop.seconds:.2f}x ({ours.seconds:.1f} s), {ours.megabytes:.0f} MB"
        )
        show(f"{RESULT_LINES:,} results, {what} / parsing loop", figure, f"<= {target}x, 150 MB")

    peaks = []
    for count in (250_000, 1_000_000):
        write_results(log, trainer_result, count)
        peaks.append(measure(importing(log), out).megabytes)
    further = (peaks[1] - peaks[0]) * 1e6 / (750_000 * 4)
    show("1,000,000 Trainer lines", f"{peaks[1]:.0f} MB, {further:.0f} bytes a further point")

    results = "step=1 loss=0.5\nstep=2 loss=0.4\n"
    for what, unit, count in (
        ("one line of frames", "\r" + frame(1), 250_000),
        ("one line of pairs", "loss=0.5 ", 2_000_000),
        (
            "lines that almost match",
            "Epoch [3/ step= loss=: 1.2.3e lr -- 0x1f 50%| [00:01<\n",
            20_000,
        ),
    ):
        seconds = []
        for times in (count, 4 * count):
            log.write_text(results + unit * times + "\n", encoding="utf-8")
            seconds.append(measure(importing(log), out).seconds)
        show(f"{what}, four times as much", f"{seconds[1] / seconds[0]:.1f}x", "<= 4.4x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
