"""This checkout over an earlier one: `python benchmarks/against.py CHECKOUT [FOLDER...]`.

Each folder of real projects goes into TensorBoard twice. With none, 3,000 small runs go into MLflow
and are verified.
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from data import write_jsonl
from harness import LOGBRIDGE, ROUNDS, measure, show

RUNS, ROWS = 3_000, 10


def compare(earlier: Path, steps: dict[str, list[object]], out: Path) -> dict[str, float]:
    """Shows each step's ratio, and returns this checkout's seconds."""
    search_path = os.pathsep.join(str(earlier.resolve() / each) for each in ("core", "plugins"))
    sides = {"old": ["env", f"PYTHONPATH={search_path}", *LOGBRIDGE], "new": LOGBRIDGE}
    seconds: dict[tuple[str, str], list[float]] = {(s, what): [] for s in sides for what in steps}
    for _ in range(ROUNDS):
        for side, command in sides.items():
            for at, (what, words) in enumerate(steps.items()):
                # Real projects have damaged files, for which the exit status is 1.
                cost = measure([*command, *words], None if at else out, exits=(0, 1))
                seconds[side, what].append(cost.seconds)
    for what in steps:
        old, new = (median(seconds[side, what]) for side in sides)
        show(f"{what} / the earlier checkout", f"{new / old:.2f}x ({new:.1f} s, {old:.1f} s)")
    return {what: median(seconds["new", what]) for what in steps}


def main(scratch: Path, earlier: Path, *folders: Path) -> None:
    out = scratch / "out"
    for folder in folders:
        words = ["import", "--quiet", f"--to=tensorboard={out}", folder.resolve()]
        first, again = compare(earlier, {folder.name: words, "again": words}, out).values()
        show("again / first", f"{again / first:.2f}x", "<= 0.2x")
    if not folders:
        for run in range(RUNS):
            write_jsonl(scratch / f"runs/{run}/metrics.jsonl", ROWS, seed=run)
        words = ["--quiet", f"--to=mlflow=sqlite:///{out}/mlflow.db", scratch / "runs"]
        compare(earlier, {verb: [verb, *words] for verb in ("import", "verify")}, out)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *map(Path, sys.argv[1:]))
