"""More seeds: `LOGBRIDGE_LAB_SEEDS=500 pytest -n auto tests/lab`."""

import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from lab import people
from lab.crowd import Crowd
from lab.simulation import SINKS, Lab
from wandb_stand_in import KEY, StandIn

SEEDS = int(os.environ.get("LOGBRIDGE_LAB_SEEDS", "4"))


@pytest.fixture
def database(empty_database):
    for folder in ("cron", "once"):
        Path(folder).mkdir()
        shutil.copy(empty_database, folder)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_training_ends_as_one_run_equal_to_one_import(seed, database):
    # MLflow and W&B take ten times as long.
    lab = Lab(seed, SINKS if seed % 8 == 0 else ["tensorboard", "csv"]).run()
    assert lab.faults == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_nothing_is_lost_in_a_crowd(seed, database, team, record_property):
    sdk_file = min((team / "wandb").glob("offline-run-*/*.wandb"))
    crowd = {"tensorboard": people.AtTensorBoard, "csv": people.AtCsv, "mlflow": people.AtMlflow}
    lab = Crowd(seed, crowd | {"wandb": partial(people.AtWandbFolder, sdk_file=sdk_file)}).run()
    record_property(
        "seen", dict(lab.tally) | {each: lab.actions.count(each) for each in lab.actions}
    )
    assert lab.faults == [] and lab.tally["deeds"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(max(SEEDS // 25, 1)))
def test_nothing_is_lost_in_a_crowd_on_a_wandb_server(seed, monkeypatch):
    with StandIn() as server:
        for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            monkeypatch.setenv(name, str(Path("home", name).resolve()))
        for name, value in {"BASE_URL": server.url, "API_KEY": KEY, "MODE": "online"}.items():
            monkeypatch.setenv(f"WANDB_{name}", value)
        lab = Crowd(seed, {"wandb": partial(people.AtWandbServer, server=server)}).run()
    assert lab.faults == [] and lab.tally["deeds"]
