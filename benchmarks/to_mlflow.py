"""JSON Lines into MLflow, on SQLite and over HTTP, and a second pass over an archive.

`python benchmarks/to_mlflow.py 0.1` runs a tenth of each size.
"""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from data import KEYS, write_archive, write_jsonl
from harness import LOGBRIDGE, QUIET_SDKS, measure, python, show

LOG_BATCH_LOOP = """
import json, sys, time, mlflow
from mlflow.entities import Metric
client = mlflow.MlflowClient(sys.argv[1])
run = client.create_run(client.create_experiment("loop")).info.run_id
batch = []
for line in open(sys.argv[2]):
    row = json.loads(line)
    step, now = row.pop("step"), int(time.time() * 1000)
    batch += [Metric(key, value, now, step) for key, value in row.items()]
    if len(batch) >= 1000:
        client.log_batch(run, batch)
        batch = []
client.log_batch(run, batch)
client.set_terminated(run)
"""


def importing(uri: str, path: Path, project: str = "logbridge") -> list[object]:
    return [*LOGBRIDGE, "import", "--quiet", "--to", f"mlflow={uri}", "--project", project, path]


@contextmanager
def server(folder: Path) -> Iterator[str]:
    """Two workers on SQLite."""
    folder.mkdir()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "2", "--port", str(port)]
    command += ["--host", "127.0.0.1", "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    quiet = {"MLFLOW_MODEL_CATALOG_URI": "", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | QUIET_SDKS | quiet,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        while process.poll() is None:
            time.sleep(1)
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
        # The second worker may still be starting.
        time.sleep(5)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def one_log(where: str, uris: tuple[str, str], log: Path, rows: int, target: str) -> None:
    write_jsonl(log, rows)
    loop = measure(python(LOG_BATCH_LOOP, uris[0], log)).seconds
    first, second = (measure(importing(uris[1], log)).seconds for _ in range(2))
    what = f"log_batch loop / {rows * len(KEYS):,} points {where}"
    show(what, f"{loop / first:.2f}x ({loop:.1f} s, {first:.1f} s)", target)
    show(f"nothing new / first import {where}", f"{second / first:.2f}x", "<= 1x")


def longest_lock(database: Path, log: Path) -> None:
    """How long another writer is shut out at most, while the log goes in once more."""
    command = list(map(str, importing(f"sqlite:///{database}", log, "beside")))
    with (
        subprocess.Popen(command, env=os.environ | QUIET_SDKS) as process,
        closing(sqlite3.connect(database, timeout=0, isolation_level=None)) as other,
    ):
        longest, last_free = 0.0, time.monotonic()
        while process.poll() is None:
            try:
                other.executescript("BEGIN IMMEDIATE; ROLLBACK")
                last_free = time.monotonic()
            except sqlite3.OperationalError:
                longest = max(longest, time.monotonic() - last_free)
            time.sleep(0.005)
    show("longest hold of SQLite's write lock", f"{longest:.2f} s", "<= 0.5 s")


def archive(where: str, uri: str, folder: Path, runs: int) -> None:
    write_archive(folder, runs, 100)
    first, second = (measure(importing(uri, folder, "archive")).seconds for _ in range(2))
    what = f"second / first pass, {runs:,} runs of 100 rows {where}"
    show(what, f"{second / first:.2f}x ({second:.1f} s, {first:.1f} s)", "<= 0.5x")


def main(folder: Path, scale: float) -> None:
    # Both sides begin by making their database.
    fresh = f"sqlite:///{folder}/loop.db", f"sqlite:///{folder}/ours.db"
    one_log("on SQLite", fresh, folder / "run.jsonl", round(100_000 * scale), ">= 8x")
    longest_lock(folder / "ours.db", folder / "run.jsonl")
    archive("on SQLite", fresh[1], folder / "local", round(1000 * scale))
    with server(folder / "server") as url:
        one_log("over HTTP", (url, url), folder / "run.jsonl", round(20_000 * scale), ">= 1x")
        archive("over HTTP", url, folder / "remote", round(100 * scale))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 1.0)
        os.chdir(Path(scratch).parent)
