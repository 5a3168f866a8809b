"""Real trainings log live, their logs are imported beside them, and the trackers compare the two.

pip install torch transformers accelerate lightning keras tensorflow-cpu xgboost-cpu lightgbm
pytest -m optin tests/optin/test_live_charts.py
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import logbridge
from judges import mlflow_charts, tensorboard_charts, wandb_charts

pytestmark = pytest.mark.optin

PROJECT = "team"
LOGS = {
    "trainer": ["out/trainer_state.json", "console.out"],
    "lightning": ["out/metrics.csv", "console.out"],
    "keras": ["history.csv", "console.out"],
    "xgboost": ["console.out"],
    "lightgbm": ["console.out"],
}
SINKS = {"tensorboard": "tensorboard=tb", "mlflow": "mlflow=sqlite:///mlflow.db", "wandb": "wandb"}
CHARTS = {"tensorboard": tensorboard_charts, "mlflow": mlflow_charts, "wandb": wandb_charts}
PAIRS = [(f, s) for f in LOGS for s in SINKS if s != "tensorboard" or len(LOGS[f]) > 1]


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    def folder_of(framework):
        folder = tmp_path_factory.getbasetemp() / framework
        if not folder.exists():
            folder.mkdir()
            env = {"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db", "MLFLOW_EXPERIMENT_NAME": PROJECT}
            env |= {"WANDB_PROJECT": PROJECT, "WANDB_SILENT": "true", "PYTHONUNBUFFERED": "1"}
            env |= {"TENSORBOARD_LOGGING_DIR": "tb/live", "KERAS_BACKEND": "torch"}
            script = Path(__file__).with_name("live_trainings.py")
            with open(folder / "console.out", "wb") as console:
                how = {"cwd": folder, "env": os.environ | env, "stdout": console, "stderr": console}
                subprocess.run([sys.executable, script, framework], check=True, **how)
        return folder

    return folder_of


def backfill(log, sink, **options):
    project = None if sink == "tensorboard" else PROJECT
    options = logbridge.Options(name="backfill", **options)
    assert logbridge.import_logs(log, SINKS[sink], options, project=project).ok
    assert logbridge.verify(log, SINKS[sink], options, project=project).ok


def assert_on_live_charts(ours, live, is_console):
    losses = [chart for chart in ours if "loss" in chart[0]]
    assert len(losses) >= 2
    assert ours.keys() <= live.keys()
    for chart in losses:
        # A console has fewer digits, and its bar may show steps that were not logged.
        shared = ours[chart].keys() & live[chart].keys()
        assert is_console or ours[chart].keys() == live[chart].keys()
        assert len(shared) >= len(live[chart]) * 0.75, chart
        for step in shared:
            assert ours[chart][step] == pytest.approx(live[chart][step], rel=6e-3, abs=1e-3)


@pytest.mark.parametrize(("framework", "sink"), PAIRS)
def test_backfill_is_on_the_live_charts_at_the_live_steps(trained, monkeypatch, framework, sink):
    for number, log in enumerate(LOGS[framework]):
        monkeypatch.chdir(
            shutil.copytree(trained(framework), Path(f"../copy{number}{sink}{framework}"))
        )
        backfill(log, sink)
        charts = CHARTS[sink]()
        assert_on_live_charts(charts["backfill"], charts["live"], log.endswith(".out"))


@pytest.mark.parametrize(("framework", "sink"), PAIRS)
def test_names_live_needs_no_live_run(trained, monkeypatch, framework, sink):
    folder, here = trained(framework), Path.cwd()
    monkeypatch.chdir(folder)
    live = CHARTS[sink]()["live"]
    for number, log in enumerate(LOGS[framework]):
        (here / str(number)).mkdir()
        monkeypatch.chdir(here / str(number))
        backfill(folder / log, sink, names="live")
        ours = CHARTS[sink]()["backfill"]
        if sink == "wandb" and framework in ("xgboost", "lightgbm"):
            # Their live runs log the round beside the step, and declare no axis.
            ours = {(key, ""): points for (key, _), points in ours.items()}
        assert_on_live_charts(ours, live, log.endswith(".out"))


def test_trainers_backfill_has_each_training_argument_of_its_live_run(trained):
    import mlflow
    import transformers

    os.chdir(shutil.copytree(trained("trainer"), "copy"))
    backfill("out", "mlflow")
    client = mlflow.MlflowClient(f"sqlite:///{os.path.abspath('mlflow.db')}")
    runs = client.search_runs([client.get_experiment_by_name(PROJECT).experiment_id])
    params = {run.info.run_name: run.data.params for run in runs}
    arguments = transformers.TrainingArguments.__dataclass_fields__.keys() & params["live"].keys()
    assert len(arguments) > 100 and arguments <= params["backfill"].keys()
    differing = {key for key in arguments if params["live"][key] != params["backfill"][key]}
    # The first is masked in another way. The state has the count as the Trainer worked it out.
    assert differing == {"hub_token", "num_train_epochs"}
