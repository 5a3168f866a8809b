"""JSON Lines into TensorBoard: speed, growth and start-up."""

import tempfile
from pathlib import Path

from data import write_jsonl
from harness import LOGBRIDGE, python, race, show

ROWS = 500_000
BARE_LOOP = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
TODAYS_SCRIPT = """
import json, sys, tensorboardX
for number, path in enumerate(sys.argv[1:]):
    with tensorboardX.SummaryWriter(f"run{number}") as writer:
        for line in open(path):
            row = json.loads(line)
            step = row.pop("step")
            for key, value in row.items():
                writer.add_scalar(key, value, step)
"""
EMPTY_COMMAND = "import numpy, typer\ndef main(): pass\ntyper.run(main)"


def importing(log: Path) -> list[object]:
    return [*LOGBRIDGE, "import", "--to", "tensorboard", log]


def script_seconds_per_row(folder: Path) -> float:
    """From the difference of two slices, which leaves the script's start-up out."""
    short, long = (write_jsonl(folder / f"slice{n}.jsonl", n) for n in (1_000, 21_000))
    costs = race(
        python(TODAYS_SCRIPT, short), python(TODAYS_SCRIPT, long), fresh=folder / "out", rounds=1
    )
    return (costs[1].seconds - costs[0].seconds) / 20_000


def main(folder: Path) -> None:
    out = folder / "out"
    small = write_jsonl(folder / "small.jsonl", 100)
    empty, ours = race(python(EMPTY_COMMAND), importing(small), fresh=out, rounds=15)
    show(
        "small log / empty typer command with numpy",
        f"{ours.seconds / empty.seconds:.2f}x",
        "<= 1.3x",
    )

    log = write_jsonl(folder / "run.jsonl", ROWS)
    loop, ours = race(python(BARE_LOOP, log), importing(log), fresh=out)
    figure = f"{ours.seconds / loop.seconds:.2f}x ({ours.seconds:.1f} s), {ours.megabytes:.0f} MB"
    show("500,000 rows of 10 metrics / json.loads loop", figure, "<= 0.6x, 150 MB")
    show(
        "tensorboardX script (scaled from a slice) / the same",
        f"{script_seconds_per_row(folder) * ROWS / ours.seconds:.0f}x",
    )

    log = write_jsonl(folder / "run.jsonl", ROWS, diverged=True)
    loop, diverged = race(python(BARE_LOOP, log), importing(log), fresh=out)
    show(
        "NaN on every line / json.loads loop", f"{diverged.seconds / loop.seconds:.2f}x", "<= 1.1x"
    )

    logs = write_jsonl(folder / "run.jsonl", ROWS), write_jsonl(folder / "large.jsonl", 10 * ROWS)
    ours, large = race(*map(importing, logs), fresh=out, rounds=2)
    per_point = (large.megabytes - ours.megabytes) * 1e6 / (90 * ROWS)
    figure = f"{large.seconds / ours.seconds:.1f}x, {per_point:.1f} bytes a point"
    show("ten times the rows / 500,000 rows", figure, "<= 11x, 24 bytes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
