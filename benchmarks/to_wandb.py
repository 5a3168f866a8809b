"""JSON Lines into W&B run files and a stand-in server: speed, and the cost of nothing new."""

import statistics
import sys
import tempfile
from pathlib import Path

from data import write_archive, write_jsonl
from harness import LOGBRIDGE, measure, python, race, show

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from wandb_stand_in import KEY, StandIn

ROWS = 100_000
RUNS = 1_000
RUN_LOG_LOOP = """
import json, sys, wandb
quiet = dict(console="off", silent=True, x_disable_stats=True, x_disable_meta=True)
with wandb.init(project="benchmark", settings=quiet) as run:
    for line in open(sys.argv[1]):
        row = json.loads(line)
        run.log(row, step=row.pop("step"))
"""


def importing(path: Path, out: Path) -> list[object]:
    return [*LOGBRIDGE, "import", "--quiet", "--to", f"wandb={out}", path]


def again_over_first(path: Path, out: Path) -> str:
    rounds = [
        (measure(importing(path, out), out).seconds, measure(importing(path, out)).seconds)
        for _ in range(3)
    ]
    first, again = (sorted(seconds)[1] for seconds in zip(*rounds, strict=True))
    return f"{again / first:.2f}x ({again:.1f} s, {first:.1f} s)"


def upload_seconds(command: list[object], out: Path) -> float:
    """To a server of its own: the stand-in counts every stored row for each listing."""
    with StandIn() as server:
        login = [f"WANDB_BASE_URL={server.url}", f"WANDB_API_KEY={KEY}"]
        seconds = measure(["env", "WANDB_MODE=online", *login, *command], out).seconds
    assert len(server.only_run().rows) == ROWS
    return seconds


def upload_ratio(log: Path, out: Path) -> str:
    commands = python(RUN_LOG_LOOP, log), importing(log, out)
    rounds = [[upload_seconds(command, out) for command in commands] for _ in range(3)]
    loop, ours = map(statistics.median, zip(*rounds, strict=True))
    return f"{loop / ours:.1f}x ({loop:.1f} s, {ours:.1f} s)"


def main(folder: Path) -> None:
    out = folder / "out"
    log = write_jsonl(folder / "run.jsonl", ROWS)
    loop, ours = race(python(RUN_LOG_LOOP, log), importing(log, out), fresh=out)
    figure = f"{loop.seconds / ours.seconds:.0f}x ({loop.seconds:.1f} s, {ours.seconds:.1f} s)"
    show("run.log loop / W&B run file, 1,000,000 points", figure, ">= 10x")
    show("nothing new / first import", again_over_first(log, out), "<= 1.0x")
    archive = write_archive(folder / "archive", RUNS, 1_000)
    show("second pass / first, 1,000 runs of 1,000 rows", again_over_first(archive, out), "<= 0.5x")
    show("run.log loop / upload to a stand-in, 1,000,000 points", upload_ratio(log, out), ">= 3x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
