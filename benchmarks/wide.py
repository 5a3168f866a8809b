"""Every shape of log through every command, at two sizes. The worst cases come first.

Arguments narrow it to the shapes or commands that they name. Each case runs in a fork of a process
that has done the same work on a tiny log, so neither start-up nor imports hide its cost.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import QUIET_SDKS, Cost
from shapes import SHAPES, write_shape

import logbridge
from logbridge._cli.app import app

SMALL, LARGE = 10_000, 100_000
YARDSTICK = "jsonl_flat"
# Below these, a difference is the scheduler's or the allocator's.
NOISE = Cost(seconds=0.02, megabytes=4, cpu_seconds=0)
MOST_GROWTH, MOST_OVER_YARDSTICK = 12, 30
# A sink sees only runs, so these stand for the rest.
FOR_EVERY_SINK = (YARDSTICK, "jsonl_one_value", "jsonl_sparse", "jsonl_wide", "folder_of_runs")


class Case(NamedTuple):
    shape: str
    command: str
    small: Cost
    large: Cost

    def growth(self, measure: str) -> float:
        small = max(getattr(self.small, measure), getattr(NOISE, measure))
        return getattr(self.large, measure) / small


def cli(words: str, log: Path) -> None:
    if app([*words.split(), "--jobs", "1", str(log)], standalone_mode=False):
        raise SystemExit(f"failed: {words} {log}")


def commands(shape: str) -> dict[str, Callable[[Path], object]]:
    """In an order in which each `verify` follows its import."""
    sinks = ["tensorboard", *(("csv", "wandb", "mlflow") if shape in FOR_EVERY_SINK else ())]
    lines = ["inspect", "inspect --explain"]
    lines += [f"{verb} --to {sink}" for sink in sinks for verb in ("import", "verify")]
    return {"read": logbridge.read} | {line: partial(cli, line) for line in lines}


def forked(work: Callable[[], object]) -> Cost:
    began = time.perf_counter()
    if not (child := os.fork()):
        try:
            work()
        except BaseException as error:
            print(repr(error), file=sys.__stdout__, flush=True)
            os._exit(1)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    if status:
        raise SystemExit(1)
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(time.perf_counter() - began, megabytes, usage.ru_utime + usage.ru_stime)


def costs(works: dict[str, Callable[[Path], object]], log: Path, out: Path) -> dict[str, Cost]:
    """The better of two rounds, less the cost of a fork that does nothing."""
    rounds = []
    for _ in range(2):
        start_afresh(out)
        rounds.append({name: forked(partial(work, log)) for name, work in works.items()})
    idle = forked(lambda: None)
    return {
        name: Cost(
            min(each[name].seconds for each in rounds) - idle.seconds,
            min(each[name].megabytes for each in rounds) - idle.megabytes,
            0,
        )
        for name in works
    }


def start_afresh(out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    os.chdir(out)
    os.environ["XDG_CACHE_HOME"] = str(out / "cache")


def cases_of(shape: str, wanted: set[str], folder: Path) -> list[Case]:
    works = {n: w for n, w in commands(shape).items() if not wanted or wanted & {*n.split()}}
    logs = [write_shape(shape, folder / f"{shape}{size}", size) for size in (4000, SMALL, LARGE)]
    start_afresh(folder / f"warm-{shape}")
    for work in works.values():
        work(logs[0])
    small, large = (costs(works, log, folder / "out") for log in logs[1:])
    return [Case(shape, name, small[name], large[name]) for name in works]


def show(cases: list[Case]) -> None:
    yardstick = {each.command: each.large.seconds for each in cases if each.shape == YARDSTICK}

    def figures(case: Case) -> tuple[float, float, float]:
        over = case.large.seconds / yardstick[case.command]
        return over, case.growth("seconds"), case.growth("megabytes")

    def badness(case: Case) -> float:
        over, *growths = figures(case)
        return max(over / MOST_OVER_YARDSTICK, max(growths) / MOST_GROWTH)

    print(f"{'':48}{LARGE:,} points{'over':>12}   for ten times the input")
    print(f"{'':48}{'s':>7}{'MB':>7}{YARDSTICK:>12}{'time':>10}{'memory':>9}")
    for case in sorted(cases, key=badness, reverse=True):
        print(
            f"{case.shape:24}{case.command:24}{case.large.seconds:7.2f}{case.large.megabytes:7.0f}"
            + "{:11.1f}x{:9.1f}x{:8.1f}x".format(*figures(case))
            + "  missed" * (badness(case) > 1)
        )


def main(folder: Path, words: set[str]) -> None:
    shapes = [name for name in SHAPES if name in {YARDSTICK, *(words & SHAPES.keys() or SHAPES)}]
    with open(os.devnull, "w") as nowhere, suppress(KeyboardInterrupt):
        sys.stdout = sys.stderr = nowhere
        try:
            cases = [c for shape in shapes for c in cases_of(shape, words - {*SHAPES}, folder)]
        finally:
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        show(cases)


if __name__ == "__main__":
    os.environ.update(QUIET_SDKS)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), set(sys.argv[1:]))
