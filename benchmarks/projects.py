"""Projects in which each training left a table and, far from it, a console log."""

import tempfile
from pathlib import Path

import numpy as np
from harness import measure, python, show

RUNS, ROWS = 1_000, 100

IMPORT = """
import contextlib, sys
import logbridge

if __name__ == "__main__":
    project, runs, dask = sys.argv[1:]
    with contextlib.ExitStack() as stack:
        executor = None
        if dask:
            from distributed import Client

            client = Client(n_workers=2, threads_per_worker=1, dashboard_address=None)
            executor = stack.enter_context(client).get_executor()
        report = logbridge.import_logs(project, "tensorboard", executor=executor)
    assert report.counts == {"created": int(runs)}, report.counts
    assert all(len(run.files) == 2 for run in report.runs)
"""


def write_project(folder: Path, runs: int, rows: int) -> Path:
    """The curves differ only by their noise, as those of a sweep over seeds do."""
    noise = np.random.default_rng(0)
    (folder / "slurm").mkdir(parents=True)
    for run, job in enumerate(noise.permutation(runs)):
        loss = 3 / (1 + np.arange(rows) / 20) + noise.normal(0, 0.02, rows) + 0.1
        table = "".join(f"{n},{value},{1 - value / 4}\n" for n, value in enumerate(loss.tolist()))
        (folder / f"runs/seed{run}").mkdir(parents=True)
        (folder / f"runs/seed{run}/metrics.csv").write_text(f"step,loss,acc\n{table}")
        lines = (f"step {n} | loss {value:.4f}\n" for n, value in enumerate(loss.tolist(), 1))
        (folder / f"slurm/slurm-{job}.out").write_text("".join(lines))
    return folder


def main(folder: Path) -> None:
    def importing(project: Path, runs: int, dask: str = "") -> list[object]:
        return python(IMPORT, project, runs, dask)

    small = write_project(folder / "small", RUNS, ROWS)
    large = write_project(folder / "large", 10 * RUNS, ROWS)
    for dask, how in (("", "one process"), ("dask", "two Dask workers")):
        few = measure(importing(small, RUNS, dask), folder / "out")
        many = measure(importing(large, 10 * RUNS, dask), folder / "out")
        figure = f"{many.seconds / few.seconds:.1f}x ({few.seconds:.0f} s), {many.megabytes:.0f} MB"
        show(f"10,000 runs of two files / 1,000, {how}", figure, "<= 12x")

    short, long = (
        measure(importing(write_project(folder / f"rows{rows}", 200, rows), 200), folder / "out")
        for rows in (5_000, 50_000)
    )
    figure = f"{long.megabytes / short.megabytes:.2f}x ({short.megabytes:.0f} MB)"
    show("memory for 200 runs of 50,000 rows / of 5,000", figure, "<= 1.5x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
