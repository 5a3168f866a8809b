"""Times whole processes back to back, so that a figure is a ratio taken on one machine."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

LOGBRIDGE = [sys.executable, "-m", "logbridge"]
QUIET_SDKS = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_BASE_URL": "http://127.0.0.1:9",
    "WANDB_MODE": "offline",
}
ROUNDS = int(os.environ.get("ROUNDS", 5))
_CACHE = tempfile.TemporaryDirectory()


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float


def python(code: str, *arguments: object) -> list[object]:
    return [sys.executable, "-c", code, *arguments]


def measure(command: list[object], fresh: Path | None = None, exits: Container[int] = (0,)) -> Cost:
    """Wall time, peak memory and CPU time of one run, after emptying `fresh` and the cache."""
    if fresh:
        shutil.rmtree(fresh, ignore_errors=True)
        shutil.rmtree(Path(_CACHE.name, "logbridge"), ignore_errors=True)
        fresh.mkdir(parents=True)
    # Or this run would pay for writing out the data that was just generated.
    os.sync()
    began = time.perf_counter()
    # An installed package has its bytecode cached, so a checkout must be allowed to cache too.
    env = os.environ | QUIET_SDKS | {"PYTHONDONTWRITEBYTECODE": ""}
    env["XDG_CACHE_HOME"] = _CACHE.name
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, env=env, cwd=fresh
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began
    if os.waitstatus_to_exitcode(status) not in exits:
        raise SystemExit(f"failed: {command}")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Cost(seconds, megabytes, usage.ru_utime + usage.ru_stime)


def race(*commands: list[object], fresh: Path | None = None, rounds: int = ROUNDS) -> list[Cost]:
    """The median cost of each command, run in turn for several rounds."""
    costs = [[measure(command, fresh) for command in commands] for _ in range(rounds)]
    return [
        Cost(
            statistics.median(c.seconds for c in own),
            max(c.megabytes for c in own),
            statistics.median(c.cpu_seconds for c in own),
        )
        for own in zip(*costs, strict=True)
    ]


def show(what: str, figure: str, target: str = "") -> None:
    print(f"{what:<62} {figure:<34} {target}".rstrip(), flush=True)
