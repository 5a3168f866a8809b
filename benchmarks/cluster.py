"""Small runs into TensorBoard on a local Dask cluster: `python benchmarks/cluster.py [RUNS]`.

What the caller does itself is the serial share: no number of workers makes it shorter.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import psutil
from data import write_jsonl
from distributed import Client
from harness import show

import logbridge

ROWS = 10


def main(folder: Path, runs: int) -> None:
    for run in range(runs):
        write_jsonl(folder / f"runs/{run // 1000}/{run}/metrics.jsonl", ROWS, seed=run)
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        # The scheduler runs in another thread of this process.
        began, own = time.perf_counter(), time.thread_time()
        to = f"tensorboard={folder / 'out'}"
        report = logbridge.import_logs(folder / "runs", to, executor=client.get_executor())
        seconds, own = time.perf_counter() - began, time.thread_time() - own
        workers = sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())
    assert report.counts == {"created": runs}, report.counts
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    show(f"{runs:,} runs of {ROWS} rows, two workers", f"{seconds:.0f} s")
    show("the caller, a run", f"{own / runs * 1e3:.1f} ms, {peak / runs / 1e3:.0f} kB")
    show("the caller's share of the CPU time", f"{own / (own + workers):.0%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100_000)
