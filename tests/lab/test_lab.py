"""More seeds: `LOGBRIDGE_LAB_SEEDS=500 pytest -n auto tests/lab`."""

import os

import pytest

from lab.simulation import SINKS, Lab

SEEDS = int(os.environ.get("LOGBRIDGE_LAB_SEEDS", "8"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_each_training_ends_as_one_run_equal_to_one_import(seed):
    # MLflow and W&B take ten times as long.
    lab = Lab(seed, SINKS if seed % 8 == 0 else ["tensorboard", "csv"]).run()
    assert lab.faults == []
    assert lab.actions.count("created") == len(lab.trainings) * len(lab.sinks)
