"""The four destinations, each with a way to log a live run through the tracker's own writer."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import logbridge
from judges import mlflow_charts, tensorboard_charts, wandb_charts

WANDB_RUN = """
import json, sys, wandb
name, axis, curves = json.loads(sys.argv[1])
quiet = wandb.Settings(console="off", x_disable_stats=True, x_disable_meta=True, silent=True)
with wandb.init(project="logbridge", name=name, settings=quiet) as run:
    if axis:
        run.define_metric(axis)
        run.define_metric("*", step_metric=axis)
    for step in sorted({step for steps in curves.values() for step in steps}):
        row = {key: 1.0 for key, steps in curves.items() if step in steps}
        run.log(row | {axis: step}) if axis else run.log(row, step=step)
"""


class Tracker:
    def __init__(self, name):
        self.name = name
        self.to = {"tensorboard": "tensorboard=tb", "mlflow": "mlflow=mlflow.db"}.get(name, name)

    def imports(self, log, *, replace=False, **options):
        report = logbridge.import_logs(log, self.to, logbridge.Options(**options), replace=replace)
        assert report.ok, report.to_dict()
        return report

    def verifies(self, log, **options):
        return logbridge.verify(log, self.to, logbridge.Options(**options)).ok

    def names(self):
        return sorted(run.name for run in logbridge.list_runs(self.to).runs)

    def steps(self, run):
        """By chart, and by x axis or folder where there is one."""
        judge = {"tensorboard": tensorboard_charts, "mlflow": mlflow_charts, "wandb": wandb_charts}
        charts = judge[self.name]()[run]
        return {key if not axis else (key, axis): [*at] for (key, axis), at in charts.items()}

    def logs_live(self, curves, name="live", axis=""):
        curves = {key: list(steps) for key, steps in curves.items()}
        if self.name == "wandb":
            arguments = json.dumps([name, axis, curves])
            subprocess.run([sys.executable, "-c", WANDB_RUN, arguments], check=True, timeout=120)
        elif self.name == "mlflow":
            client = self.client()
            found = client.get_experiment_by_name("logbridge")
            experiment = found.experiment_id if found else client.create_experiment("logbridge")
            run = client.create_run(experiment, run_name=name).info.run_id
            for key, steps in curves.items():
                for step in steps:
                    client.log_metric(run, key, 1.0, step=step)
        else:
            from tensorboardX import SummaryWriter

            with SummaryWriter(f"tb/{name}") as writer:
                for key, steps in curves.items():
                    for step in steps:
                        writer.add_scalar(key, 1.0, step)

    def client(self):
        import mlflow

        return mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').absolute()}")


@pytest.fixture
def tracker_named(request, monkeypatch, tmp_path):
    for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, f"{tmp_path}-home/{name}")

    def named(name):
        if name == "mlflow":
            shutil.copy(request.getfixturevalue("empty_database"), "mlflow.db")
        return Tracker(name)

    return named


@pytest.fixture(params=["tensorboard", "mlflow", pytest.param("wandb", marks=pytest.mark.slow)])
def tracker(request, tracker_named):
    return tracker_named(request.param)


@pytest.fixture(params=["tensorboard", "mlflow", "wandb", "csv"])
def destination(request, tracker_named):
    return tracker_named(request.param)
