"""A folder of many runs into TensorBoard."""

import tempfile
from pathlib import Path

from data import write_archive
from harness import LOGBRIDGE, measure, show
from jsonl import script_seconds_per_row

RUNS = ROWS = 1_000


def main(folder: Path) -> None:
    def importing(archive: Path) -> list[object]:
        return [*LOGBRIDGE, "import", "--to", f"tensorboard={folder / 'out'}", archive]

    script = script_seconds_per_row(folder) * RUNS * ROWS
    archive = write_archive(folder / "archive", RUNS, ROWS)
    first, second = measure(importing(archive), folder / "out"), measure(importing(archive))
    figure = f"{script / first.seconds:.0f}x ({first.seconds:.1f} s), {first.megabytes:.0f} MB"
    show("tensorboardX script (scaled) / 1,000 runs of 1,000 rows", figure, ">= 30x")
    show("second pass / first, TensorBoard", f"{second.seconds / first.seconds:.2f}x", "<= 0.5x")

    large = measure(importing(write_archive(folder / "large", 10 * RUNS, ROWS)), folder / "out")
    figure = f"{large.seconds / first.seconds:.1f}x, {large.megabytes:.0f} MB"
    show("10,000 runs / 1,000 runs", figure, "<= 11x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
