"""An MLflow store to another, a server to another, and one very large file to each tracker.

`python benchmarks/migration.py 0.1` runs a tenth of each size. The baselines are a loop over
MLflow's client, and mlflow-export-import if it is installed (it also needs `tabulate`).
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

from harness import LOGBRIDGE, QUIET_SDKS, measure, python, show

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from servers import mlflow_server

MAKE_STORE = """
import os, random, sys, tempfile, mlflow
from mlflow.entities import Metric, Param
runs, points, files, size = map(int, sys.argv[2:])
client = mlflow.MlflowClient(sys.argv[1])
experiment = client.create_experiment("team")
for number in range(runs):
    run = client.create_run(experiment, run_name=f"run{number}").info.run_id
    client.log_batch(run, params=[Param(f"p{n}", str(n)) for n in range(10)])
    for key in range(10):
        steps = range(points // 10)
        batch = [Metric(f"m{key}", random.random(), 1_700_000_000_000 + s, s) for s in steps]
        client.log_batch(run, batch)
    with tempfile.TemporaryDirectory() as folder:
        for name in range(files):
            with open(f"{folder}/file{name}.bin", "wb") as file:
                file.writelines(os.urandom(10_000) for _ in range(size // 10_000))
        client.log_artifacts(run, folder)
    client.set_terminated(run)
"""
WARM_UP = "import mlflow, sys; mlflow.MlflowClient(sys.argv[1]).search_experiments()"

SDK_LOOP = """
import sys, tempfile, mlflow
from mlflow.entities import Param
old, new = (mlflow.MlflowClient(uri) for uri in sys.argv[1:])
experiment = new.create_experiment("team")
for run in old.search_runs([old.get_experiment_by_name("team").experiment_id]):
    info, data = run.info, run.data
    copy = new.create_run(experiment, info.start_time, data.tags).info.run_id
    new.log_batch(copy, params=[Param(*pair) for pair in data.params.items()])
    for key in data.metrics:
        new.log_batch(copy, old.get_metric_history(info.run_id, key))
    with tempfile.TemporaryDirectory() as folder:
        new.log_artifacts(copy, old.download_artifacts(info.run_id, "", folder))
    new.set_terminated(copy, info.status, info.end_time)
"""

EXPORT_IMPORT = """
import os, subprocess, sys
export = "from mlflow_export_import.experiment.export_experiment import main; main()"
command = [sys.executable, "-c", export, "--experiment", "team", "--output-dir", "dump"]
subprocess.run(command, env=os.environ | {"MLFLOW_TRACKING_URI": sys.argv[1]}, check=True)
os.environ["MLFLOW_TRACKING_URI"] = sys.argv[2]
import mlflow
from mlflow_export_import.common import mlflow_utils
from mlflow_export_import.experiment.import_experiment import main
# Release 1.2.0 expects a server's error for an experiment that exists, and fails on a database's.
mlflow_utils.RestException = mlflow.MlflowException
main(["--experiment-name", "team", "--input-dir", "dump"])
"""


def store(folder: Path, *sizes: int, uri: str = "sqlite:///mlflow.db") -> str:
    """By MLflow's own client: runs, and the points, files and bytes a file of each."""
    folder.mkdir(exist_ok=True)
    command = list(map(str, python(MAKE_STORE, uri, *sizes)))
    subprocess.run(
        command, cwd=folder, env=os.environ | QUIET_SDKS, check=True, capture_output=True
    )
    return f"sqlite:///{folder}/mlflow.db"


def baselines() -> dict[str, str]:
    others = {"mlflow-export-import": EXPORT_IMPORT} if find_spec("mlflow_export_import") else {}
    return {"client loop": SDK_LOOP} | others


def check_arrival(database: Path, points: int, files: int) -> None:
    """A tool that skips what it cannot copy must not pass for a fast one."""
    with closing(sqlite3.connect(database)) as db:
        ((stored,),) = db.execute("SELECT count(*) FROM metrics")
    copies = sum("dump" not in path.parts for path in database.parent.rglob("file*.bin"))
    if (stored, copies) != (points, files):
        raise SystemExit(f"only {stored:,} points and {copies:,} files arrived in {database}")


def copied(command: list[object], there: Path, runs: int) -> float:
    seconds = measure(command, there).seconds
    check_arrival(there / "new.db", runs * 10_000, runs * 10)
    return seconds


def many_runs(folder: Path, runs: int) -> None:
    source, there = store(folder / "many", runs, 10_000, 10, 100_000), folder / "there"
    to = f"sqlite:///{there}/new.db"
    ours = [*LOGBRIDGE, "migrate", "--quiet", "--to", f"mlflow={to}", source]
    times = {
        name: copied(python(code, source, to), there, runs) for name, code in baselines().items()
    }
    first = copied(ours, there, runs)
    for name, theirs in times.items():
        what = f"{name} / {runs:,} runs, 10,000 points, 10 files"
        show(what, f"{theirs / first:.2f}x ({theirs:.1f} s, {first:.1f} s)", ">= 5x")
    show("nothing new / first migration", f"{measure(ours).seconds / first:.2f}x")


@contextmanager
def server(folder: Path, empty: Path) -> Iterator[tuple[str, Path]]:
    """On SQLite, with two workers. Gives its URL and its folder."""
    with (
        tempfile.TemporaryDirectory(dir=folder) as home,
        mlflow_server(Path(home), empty, "--workers", "2", **QUIET_SDKS) as port,
    ):
        # Its first request loads the store.
        measure(python(WARM_UP, f"http://127.0.0.1:{port}"))
        yield f"http://127.0.0.1:{port}", Path(home)


def between_servers(folder: Path, runs: int, points: int, files: int) -> None:
    empty, times = folder / "empty" / "mlflow.db", {}
    measure(python(WARM_UP, f"sqlite:///{empty}"), empty.parent)
    with server(folder, empty) as (source, _):
        store(folder, runs, points, files, 100_000, uri=source)
        for name in (*baselines(), "logbridge"):
            with server(folder, empty) as (to, home):
                ours = [*LOGBRIDGE, "migrate", "--quiet", "--to", f"mlflow={to}", source]
                command = python(code, source, to) if (code := baselines().get(name)) else ours
                times[name] = measure(command, folder / "work").seconds
                check_arrival(home / "mlflow.db", runs * points, runs * files)
    first = times.pop("logbridge")
    for name, theirs in times.items():
        what = f"{name} / servers, {runs} runs, {points:,} points, {files} files"
        show(what, f"{theirs / first:.2f}x ({theirs:.1f} s, {first:.1f} s)", ">= 2x")


def large_file(folder: Path, size: int) -> None:
    source = store(folder / "large", 1, 100, 1, size)
    for to in ("tensorboard", "mlflow=new.db", "wandb"):
        cost = measure([*LOGBRIDGE, "migrate", "--quiet", "--to", to, source], folder / "there")
        what = f"peak memory, a file of {size / 1e9:g} GB to {to.partition('=')[0]}"
        show(what, f"{cost.megabytes:.0f} MB ({cost.seconds:.1f} s)", "< 300 MB")


if __name__ == "__main__":
    scale = float(sys.argv[1]) if sys.argv[1:] else 1.0
    with tempfile.TemporaryDirectory() as scratch:
        many_runs(Path(scratch), round(200 * scale))
        for runs, points, files in ((100, 100, 2), (50, 1000, 10), (20, 10_000, 10)):
            between_servers(Path(scratch), round(runs * scale), points, files)
        large_file(Path(scratch), round(2e9 * scale))
