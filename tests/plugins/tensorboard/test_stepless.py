"""`add_scalar` without a step, or always with the same one."""

import pytest
from tensorboardX import SummaryWriter

import logbridge
from helpers import actions, board, curves

SINKS = ["tensorboard", "csv", "wandb", "mlflow=sqlite:///mlflow.db"]


def log(values, step=None, first=0, tags=("x",)):
    with SummaryWriter("logs/run", filename_suffix=f".{first:03}") as writer:
        for at, value in enumerate(values, first):
            for late, tag in enumerate(tags):
                writer.add_scalar(tag, value, step, walltime=1e9 + at + late / 4)


def test_points_of_one_step_are_numbered_in_order_even_at_one_time():
    values = [at % 7 / 2 for at in range(50)]
    with SummaryWriter("logs/run") as writer:
        for at, value in enumerate(values):
            writer.add_scalar("x", value, walltime=1e9)
            writer.add_scalar("stepped", value, 10 * at, walltime=1e9)
    (run,) = logbridge.read("logs")
    assert curves(run) == {
        "x": list(enumerate(values)),
        "stepped": [(10 * at, value) for at, value in enumerate(values)],
    }


@pytest.mark.parametrize("tags", [("x",), ("x", "y")], ids="".join)
@pytest.mark.parametrize("step", [None, 7])
@pytest.mark.parametrize("values", [[4, 3, 2, 1, 0.5], [4, 4, 2, 1, 0.5]], ids=["falls", "repeats"])
def test_run_is_carried_on_as_it_grows_from_one_point(values, step, tags):
    for first, end in ((0, 1), (1, 2), (2, 3), (3, 5)):
        log(values[first:end], step, first, tags)
        report = logbridge.import_logs("logs", SINKS)
        assert report.ok, report.runs[0].outcomes
        assert logbridge.verify("logs", SINKS).ok
    assert actions(report) == ["appended"] * 4
    assert board() == {"run": {tag: list(enumerate(values)) for tag in tags}}


@pytest.mark.parametrize(("values", "first"), [([5, 3], 0), ([4, 3], 100)], ids=["value", "time"])
def test_another_training_in_the_same_folder_is_another_run(values, first, tmp_path):
    log([4])
    logbridge.import_logs("logs", "tensorboard")
    next(tmp_path.glob("logs/run/*")).unlink()
    log(values, first=first)
    assert actions(logbridge.import_logs("logs", "tensorboard")) == ["created"]
