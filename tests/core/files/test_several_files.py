import json

import numpy as np
import pytest

import logbridge
from helpers import actions, board, cli, curves, losses, write

JOIN = logbridge.Options(join=True)


def table(steps, scale=1.0, counter="epoch"):
    return f"{counter},loss\n" + "".join(f"{step},{scale / step}\n" for step in steps)


def points(steps, scale=1.0):
    return [(step, scale / step) for step in steps]


def only_run(paths, options=None):
    (run,) = logbridge.read(paths, options)
    return curves(run)


@pytest.mark.parametrize(
    "names",
    [
        ("train_metrics.csv", "validation_metrics.csv"),
        ("cnn-Train.csv", "cnn-Val.csv"),
        ("train/log.csv", "val/log.csv"),
        ("log.csv", "eval_log.csv"),
    ],
)
def test_file_for_each_split_is_one_run(names):
    paths = write(f"exp/{names[0]}", table([1, 2, 4])), write(f"exp/{names[1]}", table([2, 4], 2))
    wanted = {"train/loss": points([1, 2, 4]), "eval/loss": points([2, 4], 2)}
    assert only_run("exp") == only_run(paths[::-1]) == wanted


def test_file_for_each_metric_is_one_run(tmp_path):
    for name in ("train_loss", "val_loss", "val_acc"):
        np.save(f"{name}.npy", [4, 2, 1, 0.5])
    assert set(only_run(".")) == {"train/loss", "eval/loss", "eval/acc"}


def test_files_that_have_the_same_metric_stay_two_runs():
    write("exp/mse_history.csv", table([1, 2]))
    write("exp/mae_history.csv", table([1, 2], 2))
    assert len(logbridge.read("exp")) == 2


def test_validation_by_epoch_goes_to_the_step_at_which_that_epoch_ended():
    write(
        "exp/train.jsonl",
        [{"step": 10 * n, "epoch": (n + 1) // 2, "loss": n} for n in (1, 2, 3, 4)],
    )
    write("exp/val.csv", table([1, 2]))
    assert only_run("exp")["eval/loss"] == [(20, 1), (40, 0.5)]


def test_both_files_grow_and_the_run_is_appended_to():
    done = []
    for epochs in ([1, 2], [1, 2, 4], [1, 2, 4]):
        write("exp/train_metrics.csv", table(epochs))
        write("exp/val_metrics.csv", table(epochs, 2))
        done += actions(logbridge.import_logs("exp", "tensorboard"))
    assert done == ["created", "appended", "unchanged"]
    assert [run["eval/loss"] for run in board().values()] == [points([1, 2, 4], 2)]


@pytest.mark.parametrize("with_state", [False, True])
def test_results_of_each_checkpoint_are_points_of_its_run(with_state):
    for step in (200, 1000):
        write(f"exp/checkpoint-{step}/eval_results.json", json.dumps({"eval_bleu": step, "wer": 1}))
    if with_state:
        write(
            "exp/checkpoint-1000/trainer_state.json", json.dumps({"log_history": losses([1, 1000])})
        )
    (run,) = logbridge.read("exp")
    assert (run.name, "train/loss" in run.metrics) == ("exp", with_state)
    assert curves(run)["eval/bleu"] == [(200, 200), (1000, 1000)]
    assert curves(run)["eval/wer"] == [(200, 1), (1000, 1)]


@pytest.mark.parametrize("with_document", [False, True])
def test_catboost_folder_is_one_run(with_document):
    metrics = [{"name": "RMSE"}]
    meta = {
        "learn_sets": ["learn"],
        "learn_metrics": metrics,
        "test_sets": ["test"],
        "test_metrics": metrics,
    }
    rows = [{"learn": [3 - n], "iteration": n, "passed_time": n, "test": [4 - n]} for n in (0, 1)]
    if with_document:
        write(
            "catboost_info/catboost_training.json", json.dumps({"meta": meta, "iterations": rows})
        )
    write("catboost_info/learn_error.tsv", "iter\tRMSE\n0\t3\n1\t2\n")
    write("catboost_info/test_error.tsv", "iter\tRMSE\n0\t4\n1\t3\n")
    write("catboost_info/time_left.tsv", "iter\tPassed\tRemaining\n0\t5\t5\n1\t9\t0\n")
    assert only_run(".") == {"train/RMSE": [(0, 3), (1, 2)], "test/RMSE": [(0, 4), (1, 3)]}


LATER = {
    "b.csv": table([3, 4, 5], 2, "step"),
    "b.out": "".join(f"step {step} loss {2 / step}\n" for step in (3, 4, 5)),
    "b.json": json.dumps({"log_history": [{"step": s, "loss": 2 / s} for s in (3, 4, 5)]}),
}


@pytest.mark.parametrize("later", LATER)
def test_join_takes_files_of_different_formats(later):
    paths = (
        write("a.jsonl", [{"step": s, "loss": 1 / s} for s in (1, 2, 3, 4)]),
        write(later, LATER[later]),
    )
    strict = logbridge.Options(join=True, strict=True)
    assert only_run(paths, strict) == {"train/loss": points([1, 2]) + points([3, 4, 5], 2)}
    assert logbridge.inspect(paths, JOIN).runs[0].dropped == 2


def test_joined_launch_in_another_format_is_appended_as_it_grows():
    write("exp/a.jsonl", [{"step": s, "loss": 1 / s} for s in (1, 2)])
    done = actions(logbridge.import_logs("exp", "tensorboard", options=JOIN))
    for steps in ([4, 8], [4, 8, 16]):
        write("exp/b.csv", table(steps, counter="step"))
        done += actions(logbridge.import_logs("exp", "tensorboard", options=JOIN))
    assert done == ["created", "appended", "appended"]
    assert board() == {"a": {"train/loss": points([1, 2, 4, 8, 16])}}


def test_joined_file_that_starts_over_is_a_run_of_its_own():
    paths = write("a.jsonl", losses([1, 2, 3])), write("b.csv", table([1, 2], counter="step"))
    assert [run.name for run in logbridge.read(paths, JOIN)] == ["a", "a.2"]


def test_join_names_a_file_that_gives_nothing_and_strict_refuses_it():
    paths = write("a.jsonl", losses([1, 2, 3])), write("b.out", "CUDA out of memory\n")
    assert "b.out is not joined" in cli("inspect", "--join", *paths).stderr
    assert cli("inspect", "--join", "--strict", *paths).returncode == 1


def test_trainings_that_share_their_first_steps_stay_two_runs():
    write("exp/a.jsonl", [{"step": s, "loss": 1 / s} for s in range(1, 41)])
    write(
        "exp/b.out",
        "".join(f"step {s} | loss {(1 if s < 25 else 0.5) / s:.6f}\n" for s in range(1, 41)),
    )
    assert len(logbridge.read("exp")) == 2


@pytest.mark.parametrize(
    ("names", "lengths"),
    [
        (("mse.csv", "mae.csv"), (30, 12)),
        (("unet.csv", "unet_dice.csv"), (9, 9)),
        (("train.csv", "val.csv"), (10, 50)),
    ],
)
def test_files_whose_names_or_lengths_do_not_agree_stay_two_runs(names, lengths):
    for name, key, length in zip(names, ("mse", "dice_loss"), lengths, strict=True):
        write(f"exp/{name}", table(range(1, length), len(key)).replace("loss", key))
    assert len(logbridge.read("exp")) == 2


@pytest.mark.parametrize(
    ("epochs", "reported", "steps"),
    [
        ([0.5, 1, 1.5, 2], [1, 2], [20, 40]),
        ([0, 0, 1, 1], [1, 2], [20, 40]),
        ([1, 1, 2, 2], [0, 1, 2], [0, 20, 40]),
        ([1, 1, 2, 2], [1, 2, 3], [20, 40]),
    ],
)
def test_validation_finds_its_steps_however_epochs_are_counted(epochs, reported, steps):
    write(
        "exp/train.jsonl",
        [{"step": 10 * n, "epoch": e, "loss": n} for n, e in enumerate(epochs, 1)],
    )
    write("exp/val.jsonl", [{"epoch": epoch, "loss": at} for at, epoch in enumerate(reported)])
    found = only_run("exp", logbridge.Options(include=["*loss"], step_offset=5))["eval/loss"]
    assert found == [(step and step + 5, at) for at, step in enumerate(steps)]
    warnings = logbridge.inspect("exp").sources[0].warnings
    assert any("1 point left out" in each for each in warnings) == (len(reported) > len(steps))


def test_epochs_that_cannot_be_placed_among_steps_raise_a_doubt():
    write("exp/train.csv", table([100, 200, 300], counter="step"))
    write("exp/val.csv", table([1, 2]))
    (source,) = logbridge.inspect("exp", logbridge.Options(only_certain=True)).sources
    assert "mixed-steps" in source.error


def test_run_loses_no_points_when_one_of_its_files_is_gone():
    write("exp/train.csv", table([1, 2]))
    validation = write("exp/val.csv", table([1, 2], 2))
    logbridge.import_logs("exp", "tensorboard")
    validation.unlink()
    assert actions(logbridge.import_logs("exp", "tensorboard")) == ["unchanged"]
    assert board()["exp"]["eval/loss"] == points([1, 2], 2)


def test_run_keeps_its_name_when_the_training_file_comes_second():
    write("exp/val_metrics.csv", table([1, 2], 2))
    logbridge.import_logs("exp", "tensorboard")
    write("exp/train_metrics.csv", table([1, 2]))
    assert [actions(logbridge.import_logs("exp", "tensorboard")) for _ in "12"] == [
        ["rewritten"],
        ["unchanged"],
    ]
    assert board() == {
        "val_metrics": {"train/loss": points([1, 2]), "eval/loss": points([1, 2], 2)}
    }


def test_run_that_a_file_had_on_its_own_is_named_as_superseded():
    for name, scale in (("train_metrics", 1), ("val_metrics", 2)):
        logbridge.import_logs(write(f"exp/{name}.csv", table([1, 2], scale)), "tensorboard")
    assert "it supersedes val_metrics" in cli("import", "--to", "tensorboard", "exp").stdout


def test_benchmarks_in_one_checkpoint_keep_their_names():
    for step in (1, 2):
        for name, value in (("mmlu", 0.5), ("gsm", 0.25)):
            write(f"exp/checkpoint-{step}/{name}_results.json", json.dumps({"accuracy": value}))
    assert only_run("exp") == {
        "eval/mmlu/accuracy": [(1, 0.5), (2, 0.5)],
        "eval/gsm/accuracy": [(1, 0.25), (2, 0.25)],
    }


def test_join_takes_validation_for_no_resume_and_a_results_table_for_no_launch():
    write("exp/part1.csv", table([1, 2]))
    write("exp/part2.csv", table([2, 4]))
    write("exp/val.csv", table([2, 4], 2))
    write("exp/zoo.csv", "model,loss\na,9\nb,8\n")
    assert only_run("exp", JOIN) == {
        "train/loss": points([1, 2, 4]),
        "eval/loss": points([2, 4], 2),
    }
