"""What many tests share."""

import csv
import io
import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import logbridge

ROOT = Path(__file__).parent.parent
LOGBRIDGE = [sys.executable, "-m", "logbridge"]


def cli(*arguments, env=None, **how):
    """Run the real command in a process of its own."""
    return subprocess.run(
        [*LOGBRIDGE, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        timeout=300,
        **how,
    )


def write(path, content):
    """Write text, bytes, or a list of rows as JSON Lines."""
    if isinstance(content, list):
        content = "".join(json.dumps(row) + "\n" for row in content)
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def losses(steps, scale=1.0, **more):
    return [{"step": step, "loss": scale / (abs(step) + 1), **more} for step in steps]


def curves(run):
    named = {**run.metrics, **run.summary}
    return {
        name: list(zip(series.steps.tolist(), series.values.tolist(), strict=True))
        for name, series in named.items()
    }


def read_one(content, name="run.jsonl", **options):
    (run,) = logbridge.read(write(name, content), logbridge.Options(**options))
    return run


def report_on(content, name="run.jsonl", **options):
    (source,) = logbridge.inspect(write(name, content), logbridge.Options(**options)).sources
    return source


def actions(report):
    return [outcome.action for run in report.runs for outcome in run.outcomes]


def board(logdir="tb_logs"):
    """{run: {tag: [(step, value)]}} as TensorBoard's own loader reads it."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    runs = {}
    for folder in sorted({path.parent for path in Path(logdir).rglob("*tfevents*")}):
        events = EventAccumulator(str(folder), size_guidance={"scalars": 0}).Reload()
        runs[folder.relative_to(logdir).as_posix()] = {
            tag: [(point.step, point.value) for point in events.Scalars(tag)]
            for tag in events.Tags()["scalars"]
        }
    return runs


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=60):
    """Return the condition's first true value. Until then it may raise OSError."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if value := condition():
                return value
        except OSError:
            pass
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
