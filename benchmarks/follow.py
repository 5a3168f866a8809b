"""How long a new row takes to reach TensorBoard under --follow, in a short log and a long one."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from data import KEYS, write_jsonl
from harness import show
from jsonl import importing


def slowest_row(folder: Path, rows: int) -> float:
    log = write_jsonl(folder / "run.jsonl", rows)

    def written() -> int:
        return sum(path.stat().st_size for path in folder.glob("tb_logs/run/*tfevents*"))

    def seconds_until_more_than(size: int) -> float:
        began = time.perf_counter()
        while written() <= size:
            time.sleep(0.01)
        return time.perf_counter() - began

    command = [*map(str, importing(log)), "--follow", "--quiet"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            seconds_until_more_than(0)
            delays = []
            for step in range(rows, rows + 10):
                time.sleep(0.7)
                size = written()
                with log.open("a") as file:
                    print(json.dumps({"step": step} | dict.fromkeys(KEYS, 0.5)), file=file)
                delays.append(seconds_until_more_than(size))
        finally:
            process.terminate()
    return max(delays)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        short, long = (slowest_row(Path(scratch, str(rows)), rows) for rows in (5_000, 500_000))
    figure = f"{long / short:.2f}x ({long:.2f} s)"
    show("slowest of ten new rows, after 500,000 rows / after 5,000", figure, "<= 3 s")
