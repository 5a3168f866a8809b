"""Many short runs in a zip, a tar and a tar.gz, into TensorBoard."""

import shutil
import tempfile
from pathlib import Path

from data import write_archive
from harness import LOGBRIDGE, measure, show

RUNS = 1_000
ROWS = 20
FORMATS = {"zip": "zip", "tar": "tar", "tar.gz": "gztar"}


def main(folder: Path) -> None:
    def cpu_seconds(path: object) -> float:
        out = folder / "out"
        return measure([*LOGBRIDGE, "import", "--to", f"tensorboard={out}", path], out).cpu_seconds

    folders = [write_archive(folder / str(runs), runs, ROWS) for runs in (RUNS, 10 * RUNS)]
    unpacked = cpu_seconds(folders[1])
    for name, kind in FORMATS.items():
        small, large = (cpu_seconds(shutil.make_archive(str(each), kind, each)) for each in folders)
        figure = f"{large / small:.1f}x ({large:.1f} s)"
        show(f"{name}: CPU time of 10,000 runs / 1,000 runs", figure, "<= 12x")
        show(f"{name}: CPU time of 10,000 runs / the same as a folder", f"{large / unpacked:.2f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
