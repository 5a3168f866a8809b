"""Seeded logs to measure with."""

import json
import math
import random
import textwrap
from collections.abc import Iterator
from pathlib import Path

KEYS = ["loss", "lr", "grad_norm", "acc", *(f"layer{n}/norm" for n in range(6))]


def rows(count: int, *, diverged: bool = False, seed: int = 0) -> Iterator[dict[str, float]]:
    """Rows of a step and ten metrics."""
    draw = random.Random(seed).random
    for step in range(count):
        row = {"step": step, **{key: draw() for key in KEYS}}
        yield row | {"loss": math.nan} if diverged else row


def write_jsonl(path: Path, count: int, *, diverged: bool = False, seed: int = 0) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows(count, diverged=diverged, seed=seed))
    return path


def write_csv(path: Path, count: int) -> Path:
    with path.open("w") as file:
        file.write(",".join(["step", *KEYS]) + "\n")
        file.writelines(",".join(map(str, row.values())) + "\n" for row in rows(count))
    return path


def write_trainer_state(path: Path, size: int) -> Path:
    """About that many bytes, indented as the Trainer does."""
    with path.open("w") as file:
        file.write('{\n  "log_history": [')
        for row in rows(size):
            entry = {"epoch": row["step"] / 1e5, "step": row["step"] + 1}
            entry |= {key: row[key] for key in ("loss", "lr", "grad_norm")}
            text = textwrap.indent(json.dumps(entry, indent=2), "    ")
            size -= file.write("," * bool(row["step"]) + "\n" + text)
            if size <= 0:
                break
        file.write("\n  ]\n}\n")
    return path


def write_archive(folder: Path, runs: int, count: int) -> Path:
    """A folder of runs with `count` rows each."""
    content = write_jsonl(folder / "run0" / "metrics.jsonl", count).read_bytes()
    for run in range(1, runs):
        (folder / f"run{run}").mkdir()
        (folder / f"run{run}" / "metrics.jsonl").write_bytes(content)
    return folder
