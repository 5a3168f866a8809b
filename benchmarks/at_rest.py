"""What --follow costs at rest, and how soon it then sees a log grow. Linux only."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from data import KEYS, write_archive
from harness import LOGBRIDGE, QUIET_SDKS, show

ROWS = 20
# Long enough to take in the listing that is made of every folder once a minute.
SECONDS_AT_REST = 70


def write_images(folder: Path, count: int, in_each: int) -> None:
    for number in range(count):
        image = folder / f"class{number // in_each}" / f"{number}.png"
        image.parent.mkdir(parents=True, exist_ok=True)
        image.write_bytes(b"\x89PNG")


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def follow(what: str, folder: Path, runs: int) -> None:
    """The folder's `logs` hold that many runs."""

    def written() -> int:
        return sum(path.stat().st_size for path in folder.glob("tb_logs/run0/*tfevents*"))

    def delay_of_a_row(step: int) -> float:
        size, began = written(), time.perf_counter()
        with (folder / "logs/run0/metrics.jsonl").open("a") as file:
            print(json.dumps({"step": step} | dict.fromkeys(KEYS, 0.5)), file=file)
        while written() <= size:
            time.sleep(0.02)
        return time.perf_counter() - began

    command = [*LOGBRIDGE, "import", "--follow", "--quiet", "--to", "tensorboard", "logs"]
    with subprocess.Popen(command, cwd=folder, env=os.environ | QUIET_SDKS) as process:
        try:
            while len(list(folder.glob("tb_logs/*/*tfevents*"))) < runs:
                if process.poll() is not None:
                    raise SystemExit(f"failed: {command}")
                time.sleep(1)
            time.sleep(5)
            before = cpu_seconds(process.pid)
            time.sleep(SECONDS_AT_REST)
            share = (cpu_seconds(process.pid) - before) / SECONDS_AT_REST
            # Each row comes just after a look, and so waits the longest.
            slowest = max(delay_of_a_row(step) for step in range(ROWS, ROWS + 5))
        finally:
            process.terminate()
    show(f"{what}: CPU time / time at rest", f"{share:.1%}", "< 3%")
    show(f"{what}: slowest of five new rows", f"{slowest:.2f} s", "<= 3 s")


def main(scratch: Path) -> None:
    for what, runs, images, in_each in [
        ("50,000 images in one folder", 1, 50_000, 50_000),
        ("50,000 images in 1,000 folders", 1, 50_000, 50),
        ("1,000 idle runs", 1_000, 0, 1),
    ]:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        write_images(write_archive(folder / "logs", runs, ROWS) / "data", images, in_each)
        follow(what, folder, runs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
