"""Each training of a project is one run, whatever files it left, and no two trainings are."""

import itertools
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import logbridge
from helpers import actions, as_csv, board, cli, curves, write
from lab.trainings import Clock, Training
from logbridge import Options
from logbridge._trainings import survey
from logbridge._trainings.loader import Loader

START = 1_700_000_000


def falling(seed, count=30):
    noise = random.Random(seed)
    return [3 / (1 + step / 5) + noise.random() / 5 for step in range(count)]


def table(path, values, steps=None, counter="step", key="loss", **more):
    rows = [
        {counter: step, key: value} | {name: each[at] for name, each in more.items()}
        for at, (step, value) in enumerate(zip(steps or range(1, 10**6), values, strict=False))
    ]
    return write(path, as_csv(rows))


def printed(path, values, first=1, head="", digits=4):
    lines = (f"step {step} | loss {v:.{digits}f}\n" for step, v in enumerate(values, first))
    return write(path, head + "".join(lines))


def events(folder, values, steps=None, tag="loss", began=START):
    writer = Training(Path(folder), None, clock := Clock())
    clock.now = began
    name = writer.begin_events(".")
    for step, value in zip(steps or range(1, 10**6), values, strict=False):
        writer.save(name, writer.event(step, tag, value), "ab")


def notebook(path, *cells):
    texts = (
        "".join(f"Epoch {n} | loss: {v:.4f}\n" for n, v in enumerate(values, first))
        for first, values in cells
    )
    cells = [{"cell_type": "code", "outputs": [{"name": "stdout", "text": t}]} for t in texts]
    write(path, json.dumps({"cells": cells}))


def runs(path="p", **options):
    return {run.name: run for run in logbridge.read(path, Options(**options))}


def files(path="p"):
    found = logbridge.inspect(path).runs
    return sorted(sorted(file.removeprefix("p/") for file in run.files) for run in found)


def doubts(path="p"):
    return [doubt.code for source in logbridge.inspect(path).sources for doubt in source.doubts]


LOSS, OTHER = falling(1), falling(2)


def test_run_has_the_finer_values_the_real_steps_the_clock_and_all_metrics_and_settings():
    write("p/saved/unet.json", json.dumps({"loss": LOSS, "val_acc": OTHER}))
    printed("p/slurm-7.out", LOSS, first=11, head="Namespace(lr=0.01, seed=3)\n", digits=3)
    events("p/runs/Mar01_node", LOSS, range(10, 40))
    (run,) = runs().values()
    assert curves(run) == {
        "train/loss": list(enumerate(LOSS, 10)),
        "eval/acc": list(enumerate(OTHER, 10)),
    }
    assert run.metrics["eval/acc"].times[0] == START + 30
    assert (run.name, run.config) == ("saved/unet", {"lr": 0.01, "seed": 3})
    assert len(runs(apart=True)) == 3


@pytest.mark.parametrize(("stride", "first"), [(7, 6), (10, 0), (50, 49)])
def test_log_of_every_nth_value_is_found_far_away_and_placed_through_them(stride, first):
    dense = falling(3, 1000)
    events("p/a/board", dense, range(1000))
    sparse = dense[first::stride]
    table("p/b/report.csv", sparse, counter="epoch", key="cost", f1=falling(4, 200))
    (run,) = runs().values()
    assert run.metrics["f1"].steps.tolist() == list(range(first, 1000, stride))
    assert sorted(map(len, run.metrics.values())) == [len(sparse), 1000]


def test_accuracy_in_percent_is_the_same_curve():
    shares = [value / 4 for value in LOSS]
    table("p/a/one.csv", shares, key="acc")
    write("p/b.log", "".join(f"step {n} acc {100 * v:.2f}%\n" for n, v in enumerate(shares, 1)))
    assert [list(run.metrics) for run in runs().values()] == [["train/acc"]]


def test_means_of_each_epoch_go_to_its_last_step_beside_the_batches():
    batches = falling(5, 80)
    events("p/exp/tb", batches)
    table("p/exp/log.csv", np.reshape(batches, (8, 10)).mean(axis=1), counter="epoch")
    (run,) = runs().values()
    assert run.metrics["train/loss_epoch"].steps.tolist() == list(range(10, 81, 10))


def test_running_mean_under_the_same_name_is_kept_where_validation_agrees():
    table("p/history.csv", LOSS, val_loss=OTHER)
    lines = (
        f"step {n} loss {LOSS[n - 1] + 0.1:.4f} val_loss {OTHER[n - 1]:.4f}\n" for n in range(1, 31)
    )
    write("p/out.log", "".join(lines))
    assert [list(run.metrics) for run in runs().values()] == [
        ["train/loss", "eval/loss", "train/loss_2"]
    ]


def test_best_models_score_at_the_last_step_is_kept_beside_the_one_curve():
    table("p/exp/results.csv", LOSS, val_acc=OTHER)
    events("p/exp", LOSS)
    events("p/exp", [*OTHER[:-1], 0.5], tag="val/acc", began=START + 1)
    (run,) = runs().values()
    assert list(run.metrics) == ["train/loss", "eval/acc"]
    assert curves(run)["final eval/acc"] == [(30, 0.5)]


def same_seed():
    table("p/seed1/log.csv", LOSS)
    table("p/seed2/log.csv", LOSS)


def fork():
    table("p/a/log.csv", LOSS)
    printed("p/b.log", LOSS[:20] + OTHER[20:])


def other_clock():
    events("p/a/tb", LOSS)
    table("p/a/log.csv", LOSS, timestamp=[START + 5000 + 20 * n for n in range(30)])


def other_settings():
    printed("p/a.log", LOSS, head="Namespace(lr=0.1)\n")
    write(
        "p/b/log.jsonl",
        [{"config": {"lr": 0.2}}, *({"step": n, "loss": v} for n, v in enumerate(LOSS))],
    )


def shared_schedule():
    rates = [0.1 * 0.93**n for n in range(30)]
    table("p/a/log.csv", LOSS, lr=rates, tokens=falling(7))
    write(
        "p/b/x.jsonl",
        [{"step": n, "cost": OTHER[n], "lr": rates[n], "tokens": falling(7)[n]} for n in range(30)],
    )


def shared_teacher():
    table("p/a/log.csv", LOSS, teacher_loss=falling(7))
    rows = [{"step": n + 1, "loss": OTHER[n], "teacher_loss": falling(7)[n]} for n in range(30)]
    write("p/b/c/x.jsonl", rows)


def branches():
    printed("p/a1.log", LOSS, head="max_steps=30\n")
    printed("p/a2.log", OTHER[20:], first=21)


def next_seed_begins_midway():
    table("p/seed1/log.csv", LOSS[:15])
    table("p/seed2/log.csv", LOSS[15:], range(16, 31))


def other_folders_history_begins_midway():
    rows = [{"step": step, "loss": value} for step, value in enumerate(LOSS, 1)]
    write("p/a/trainer_state.json", json.dumps({"log_history": rows[:15]}))
    write("p/b/trainer_state.json", json.dumps({"log_history": rows[15:]}))


def shared_baseline():
    table("p/dqn/log.csv", LOSS, key="dqn_reward", random_reward=falling(7))
    rows = [
        {"step": n + 1, "ppo_reward": OTHER[n], "random_reward": falling(7)[n]} for n in range(30)
    ]
    write("p/new/ppo/x.jsonl", rows)


def at_the_same_time():
    events("p/runs/vit", LOSS)
    table("p/log.csv", OTHER, timestamp=[START + 20 + 10 * n for n in range(30)])


def other_score():
    table("p/a/log.csv", LOSS, val_loss=OTHER, f1=falling(3))
    rows = [
        {"step": n + 1, "loss": LOSS[n], "val_loss": OTHER[n], "f1": falling(4)[n]}
        for n in range(30)
    ]
    write("p/b/log.jsonl", rows)


def longer_with_one_seed():
    table("p/short/log.csv", LOSS[:15])
    table("p/new/long/log.csv", LOSS)


def batches_of_a_test():
    table("p/exp/train.csv", LOSS)
    table("p/exp/test.csv", OTHER[:6])


def events_of_a_later_test():
    events("p/exp/train", LOSS)
    events("p/exp/test", OTHER[:6], began=START + 999)


def other_models_validation():
    table("p/cnn/train.csv", LOSS)
    table("p/vit/val.csv", OTHER, key="val_loss")


@pytest.mark.parametrize(
    "make",
    [
        same_seed,
        fork,
        other_clock,
        other_settings,
        shared_schedule,
        shared_teacher,
        branches,
        other_models_validation,
        next_seed_begins_midway,
        other_folders_history_begins_midway,
        shared_baseline,
        at_the_same_time,
        other_score,
        longer_with_one_seed,
        batches_of_a_test,
        events_of_a_later_test,
    ],
)
def test_two_trainings_stay_two_runs(make):
    make()
    assert len(runs()) == 2


def test_logs_that_might_be_one_training_raise_a_doubt():
    shared_teacher()
    assert doubts() == ["same-training"]


def test_join_takes_a_repeat_in_another_format_for_no_new_start():
    table("p/a/log.csv", LOSS)
    printed("p/b/c/x.log", LOSS)
    assert [curves(run) for run in runs(join=True).values()] == [
        {"train/loss": list(enumerate(LOSS, 1))}
    ]


def test_each_file_of_two_trainings_with_one_seed_goes_to_the_one_beside_it():
    same_seed()
    for seed in (1, 2):
        printed(f"p/seed{seed}/stdout.txt", LOSS)
    assert files() == [[f"seed{n}/log.csv", f"seed{n}/stdout.txt"] for n in (1, 2)]


def test_copied_folder_is_one_run_if_any_of_its_files_has_timestamps():
    table("p/exp1/log.csv", LOSS)
    events("p/exp1/tb", LOSS)
    shutil.copytree("p/exp1", "p/exp2")
    assert list(runs()) == ["exp1"]


def test_table_of_all_trainings_gives_each_its_own_rows():
    rows = []
    for name, values in (("cnn", LOSS), ("vit", OTHER)):
        events(f"p/runs/{name}", values)
        rows += [{"model": name, "epoch": n, "loss": v, "acc": -v} for n, v in enumerate(values, 1)]
    write("p/all.csv", as_csv(rows))
    found = runs()
    assert list(found) == ["runs/cnn", "runs/vit"]
    assert found["runs/vit"].metrics["train/acc"].values.tolist() == [-value for value in OTHER]


def test_requeued_jobs_each_carry_on_their_own_training():
    for job, values, rate in ((10, LOSS, 0.1), (11, OTHER, 0.2)):
        head = f"Namespace(lr={rate})\n"
        printed(f"p/slurm-{job}.out", values[:17], head=head)
        printed(f"p/slurm-{job + 10}.out", [v + 0.01 for v in values[15:]], 16, head)
    assert files() == [["slurm-10.out", "slurm-20.out"], ["slurm-11.out", "slurm-21.out"]]
    loss = runs()["slurm-11"].metrics["train/loss"]
    assert loss.steps.tolist() == list(range(1, 31))
    assert loss.values[15] == round(OTHER[15] + 0.01, 4)


def test_launch_that_fits_two_trainings_stays_apart_with_a_doubt():
    printed("p/slurm-1.out", LOSS[:15])
    printed("p/slurm-2.out", OTHER[:15])
    printed("p/slurm-3.out", LOSS[15:], 16)
    assert (len(runs()), doubts()) == (3, ["same-training"])


def test_two_launches_from_one_checkpoint_are_branches_unless_one_died_soon():
    printed("p/slurm-1.out", LOSS[:15])
    printed("p/slurm-3.out", LOSS[15:], 16)
    printed("p/slurm-2.out", OTHER[15:18], 16)
    assert len(runs()) == 1
    printed("p/slurm-2.out", OTHER[15:28], 16)
    assert (len(runs()), doubts()) == (3, ["same-training"] * 2)


def test_long_chain_of_requeues_is_one_run():
    loss = falling(1, 400)
    for job in range(40):
        printed(f"p/slurm-{job}.out", loss[10 * job :][:10], 10 * job + 1)
    assert [len(run.metrics["train/loss"]) for run in runs().values()] == [400]


def test_curve_that_counts_batches_stays_when_the_shared_one_counts_epochs():
    table("p/exp/log.csv", OTHER[:6], range(5, 31, 5), key="val_loss", train_loss=falling(3))
    events("p/exp/tb", LOSS, tag="batch_loss")
    events("p/exp/tb", OTHER[:6], range(6), tag="val_loss", began=START + 1)
    (run,) = runs().values()
    assert run.metrics["batch_loss"].steps.tolist() == list(range(1, 31))


def test_table_with_a_column_for_each_training_joins_none_of_them():
    table("p/cnn/log.csv", LOSS)
    table("p/vit/log.csv", OTHER)
    table("p/both.csv", LOSS, key="cnn_loss", vit_loss=OTHER)
    assert [list(run.metrics) for run in runs().values()] == [["train/loss"]] * 2


def test_checkpoints_of_several_trainings_in_one_folder_each_find_their_events():
    for values, every in ((LOSS, 7), (OTHER, 10)):
        rows = [{"step": every * n, "loss": v} for n, v in enumerate(values, 1)]
        events(f"p/runs/Mar{every}_node", values, range(every, 999, every), "train/loss")
        for saved in (9, 19, 29):
            state = json.dumps({"log_history": rows[:saved]})
            write(f"p/checkpoint-{every * saved}/trainer_state.json", state)
    assert list(map(len, files())) == [4, 4]


def test_later_cell_carries_on_from_a_checkpoint_and_its_saved_history_joins_it():
    notebook("p/train.ipynb", (1, LOSS[:20] + OTHER[20:22]), (21, LOSS[20:]))
    write("p/results/more.json", json.dumps({"loss": LOSS[20:]}))
    (run,) = runs().values()
    assert curves(run)["train/loss"] == list(
        enumerate([round(v, 4) for v in LOSS[:20]] + LOSS[20:], 1)
    )


@pytest.mark.parametrize(
    "names", [("exp_train", "exp_val"), ("Train", "Dev"), ("trainLogs", "validationLogs")]
)
def test_event_folders_that_differ_by_a_split_are_one_run(names):
    events(f"p/{names[0]}", LOSS)
    events(f"p/{names[1]}", OTHER[:6], range(5, 31, 5))
    assert [list(run.metrics) for run in runs().values()] == [["train/loss", "eval/loss"]]


def test_validation_in_a_folder_of_its_own_joins_by_its_counters():
    table("p/training_files/by_step.csv", LOSS, key="training_loss", perplexity=OTHER)
    table(
        "p/validation_files/tuned/val_scores.csv",
        [2, 1],
        [15, 30],
        key="validation_loss",
        perplexity=[7, 3],
    )
    (run,) = runs().values()
    assert curves(run)["eval/perplexity"] == [(15, 7), (30, 3)]


def test_episodes_of_an_evaluation_are_no_run_and_no_part_of_one():
    noise = random.Random(0)
    table("p/exp/train.csv", [-v for v in LOSS], counter="episode", key="reward")
    table("p/exp/eval.csv", [noise.random() for _ in LOSS], counter="episode", key="reward")
    report = logbridge.inspect("p")
    assert [run.files for run in report.runs] == [["p/exp/train.csv"]]
    assert [file.path for file in report.passed_over_files] == ["p/exp/eval.csv"]


def test_array_for_each_metric_is_one_run_without_its_padding():
    for name, values in (("train_loss", LOSS), ("meanPixel", OTHER), ("lr", [0.01] * 30)):
        Path("p/fcn").mkdir(parents=True, exist_ok=True)
        np.save(f"p/fcn/{name}.npy", values + [0] * 20)
    (run,) = runs().values()
    assert {name: len(series) for name, series in run.metrics.items()} == dict.fromkeys(
        ["train/loss", "meanPixel", "train/learning_rate"], 30
    )


def test_no_run_is_called_logs_and_the_config_of_its_folder_or_its_name_counts():
    table("p/logs/train.csv", LOSS)
    table("p/exp/results/history.csv", OTHER)
    table("p/runs/vit/log.csv", falling(3))
    write("p/exp/config.yaml", "lr: 0.1\n")
    write("p/configs/vit.yaml", "lr: 0.2\n")
    write("config.json", '{"editor": "vi"}')
    assert {name: run.config for name, run in runs().items()} == {
        "p": {},
        "exp": {"lr": 0.1},
        "runs/vit": {"lr": 0.2},
    }


def test_run_gains_a_second_file_and_logs_of_other_trainings_are_not_read():
    table("p/a/log.csv", LOSS)
    table("p/b/log.csv", OTHER)
    logbridge.import_logs("p", "tensorboard")
    write("p/far/x.json", json.dumps({"loss": LOSS, "val_acc": falling(3)}))
    report = logbridge.import_logs("p", "tensorboard")
    assert {s.runs[0].name: s.read for s in report.sources} == {"a": True, "b": False}
    assert {name: list(run) for name, run in board().items()} == {
        "a": ["train/loss", "eval/acc"],
        "b": ["train/loss"],
    }
    assert not any(source.read for source in logbridge.import_logs("p", "tensorboard").sources)


def test_cache_serves_the_same_folder_from_anywhere(monkeypatch):
    table("p/a/log.csv", LOSS)
    table("p/b/log.csv", OTHER)
    to = f"tensorboard={Path('board').resolve()}"
    logbridge.import_logs("p", to)
    monkeypatch.chdir("p/a")
    monkeypatch.setattr(Loader, "survey", None)
    assert actions(logbridge.import_logs("..", to)) == ["unchanged"] * 2


@pytest.mark.parametrize("damage", [b"", b"[1, 2", b'["key", true, [{}]]\n'])
def test_lost_or_damaged_cache_costs_only_time(damage, tmp_path):
    table("p/a/log.csv", LOSS)
    printed("p/x.out", LOSS)
    logbridge.import_logs("p", "tensorboard")
    (file,) = Path(f"{tmp_path}-cache").rglob("*.txt")
    write(file, damage)
    assert actions(logbridge.import_logs("p", "tensorboard")) == ["unchanged"]


def test_run_that_began_with_the_console_goes_on_with_the_finer_file():
    printed("p/slurm-1.out", LOSS[:20])
    logbridge.import_logs("p", "tensorboard")
    table("p/out/log.csv", LOSS, range(30))
    assert actions(logbridge.import_logs("p", "tensorboard")) == ["rewritten"]
    assert [[step for step, _ in run["train/loss"]] for run in board().values()] == [
        list(range(30))
    ]
    assert logbridge.verify("p", "tensorboard").ok


@pytest.mark.parametrize("to", ["tensorboard", "csv"])
def test_run_of_one_point_goes_on_when_a_finer_file_joins_it(to):
    events("p/exp/tb", LOSS[:1])
    logbridge.import_logs("p", to)
    events("p/exp/tb", LOSS)
    table("p/exp/log.csv", LOSS)
    assert actions(logbridge.import_logs("p", to)) in (["appended"], ["rewritten"])


def test_steps_stay_when_the_file_that_gave_them_is_gone():
    events("p/exp/tb", LOSS, range(30))
    gone = table("p/exp/log.csv", LOSS, val_loss=OTHER)
    logbridge.import_logs("p", "tensorboard")
    before = board()
    gone.unlink()
    assert (actions(logbridge.import_logs("p", "tensorboard")), board()) == (["unchanged"], before)


def test_more_digits_are_no_deletion():
    printed("p/slurm-1.out", LOSS)
    for count in (20, 30):
        table("p/exp/log.csv", LOSS[:count])
        (outcome,) = logbridge.import_logs("p", "tensorboard").runs[0].outcomes
    assert (outcome.action, outcome.deleted) == ("rewritten", 0)


def test_runs_that_were_stored_apart_are_named_as_superseded_and_kept():
    write("p/a/history.json", json.dumps({"loss": LOSS, "val_acc": OTHER}))
    events("p/runs/x", LOSS)
    logbridge.import_logs("p", "tensorboard", Options(apart=True))
    before = board()
    (run,) = logbridge.import_logs("p", "tensorboard").runs
    (other,) = before.keys() - {run.name}
    assert f"it supersedes {other}" in run.outcomes[0].notes[-1]
    assert board()[other] == before[other] and len(board()[run.name]) == 2


def test_logs_that_wait_on_disk_give_the_same_runs(monkeypatch):
    for seed in range(12):
        table(f"p/r{seed}/log.csv", falling(seed))
        printed(f"p/slurm-{seed}.out", falling(seed))
    in_memory = {name: curves(run) for name, run in runs().items()}
    monkeypatch.setattr(survey, "_POINTS_IN_MEMORY", 0)
    assert {name: curves(run) for name, run in runs().items()} == in_memory
    assert len(in_memory) == 12


@pytest.mark.parametrize(
    ("count", "line"),
    [
        (5, "sweep/r4 30 points █▆▅▄▃▃▂▂▂▂▂▁▂▁▁▁ train/loss log.csv, slurm-4.out"),
        (50, "sweep/ 1,500 points 50 runs 100 files"),
    ],
)
def test_report_has_a_line_for_each_run_or_each_folder(count, line):
    for seed in range(count):
        table(f"p/sweep/r{seed}/log.csv", falling(seed))
        printed(f"p/slurm-{seed}.out", falling(seed))
    shown = cli("import", "--to", "tensorboard", "p").stdout
    assert line in [" ".join(each.split()) for each in shown.splitlines()]


def test_evaluation_of_the_best_model_leaves_the_last_validation_alone():
    events("p/exp", LOSS[:3], tag="eval/loss")
    events("p/exp", [99], [3], "train/train_runtime", START + 100)
    events("p/exp", [0.5], [3], "eval/loss", START + 200)
    (run,) = runs().values()
    assert run.metrics["eval/loss"].values[-1] == np.float32(LOSS[2])
    assert run.summary["final eval/loss"].values.tolist() == [0.5]


def test_scores_by_batch_or_by_example_are_no_runs():
    noise = [random.Random(n).random() for n in range(30)]
    table("p/per_batch_metrics.csv", noise, counter="batch", key="iou")
    trained = "".join(f"Epoch {n} | loss: {v:.4f}\n" for n, v in enumerate(LOSS, 1))
    scored = "".join(f"Sample {n} | BLEU score: {v:.4f}\n" for n, v in enumerate(noise, 1))
    cells = [
        {"cell_type": "code", "outputs": [{"name": "stdout", "text": t}]} for t in (trained, scored)
    ]
    write("p/train.ipynb", json.dumps({"cells": cells}))
    assert [list(run.metrics) for run in runs().values()] == [["train/loss"]]


@pytest.mark.parametrize("has_a_late_loss", [False, True])
def test_launches_whose_first_steps_differ_a_little_are_trainings_of_their_own(has_a_late_loss):
    for launch, first in enumerate((1327, 1339, 1334)):
        steps = range(first, 9999, 1300 + launch)
        events("p/logs", falling(launch), steps, "reward", START + 999 * launch)
        if has_a_late_loss:
            events("p/logs", falling(launch), steps[4:], "loss", START + 999 * launch + 41)
    assert [len(run.metrics["reward"]) for run in runs().values()] == [7, 7, 7]


def test_console_that_rounds_its_steps_cuts_nothing_from_the_table():
    loss, steps = falling(1, 130), range(9000, 10300, 10)
    table("p/progress.csv", loss, steps)
    lines = (
        f"step {float(f'{n:.3g}'):.0f} | loss {v:.3f}\n" for n, v in zip(steps, loss, strict=True)
    )
    write("p/log.txt", "".join(lines))
    assert [curves(run) for run in runs().values()] == [
        {"train/loss": list(zip(steps, loss, strict=True))}
    ]


def test_console_log_in_a_copy_of_the_latest_run_is_no_second_run():
    for folder in ("latest-run", "run-20240301_100000-ab12cd34"):
        printed(f"p/wandb/{folder}/files/output.log", LOSS)
    assert len(runs()) == 1


def test_notebook_with_only_the_last_frame_of_a_bar_is_no_run():
    table("p/log.csv", LOSS)
    notebook("p/train.ipynb", (30, OTHER[-1:]))
    assert list(runs()) == ["p"]


def grid_of_lengths(noise):
    settings = itertools.product([0.1, 0.01, 0.001], [16, 32, 64], [10, 20, 50])
    return [{"lr": a, "batch_size": b, "epoch": c, "val_loss": noise()} for a, b, c in settings]


def random_search(noise):
    return [{"iteration": n, "learning_rate": noise(), "loss": noise()} for n in range(40)]


def thresholds(noise):
    return [{"threshold": n / 20, "precision": n / 20 + noise() / 99} for n in range(20)]


@pytest.mark.parametrize("rows", [grid_of_lengths, random_search, thresholds])
def test_table_of_a_search_is_passed_over_by_name(rows):
    table("p/log.csv", LOSS)
    write("p/search/metrics.csv", as_csv(rows(random.Random(0).random)))
    report = logbridge.inspect("p")
    assert (len(report.runs), len(report.passed_over_files)) == (1, 1)


def trials(noise):
    return "".join(
        f"Trial {n} finished with value: {noise():.4f} and parameters: "
        f"{{'lr': {noise() / 99:.6f}, 'dropout': {noise():.3f}}}\n"
        for n in range(20)
    )


def rates_tried(noise):
    return "".join(f"Testing: LR={noise() / 99:.6f} | Batch={8 << n % 3}\n" for n in range(20))


def plans(noise):
    return "".join(f"Epochs: {n}, LR: {noise():.4f}, Dense: {8 * n}\n" for n in (15, 20, 25))


@pytest.mark.parametrize("text", [trials, rates_tried, plans])
def test_printed_settings_are_no_run_in_a_file_or_in_a_cell(text):
    write("p/search.log", text(random.Random(0).random))
    notebook("p/train.ipynb", (1, LOSS))
    cells = json.loads(Path("p/train.ipynb").read_text())["cells"]
    outputs = [{"name": "stdout", "text": text(random.Random(1).random)}]
    write("p/train.ipynb", json.dumps({"cells": [cells[0] | {"outputs": outputs}, *cells]}))
    assert [list(run.metrics) for run in runs().values()] == [["train/loss"]]


@pytest.mark.parametrize("line", ["lr_loss: {}", "LR accuracy: {}", "lr: 0.01 D: {0} G: 1{0}"])
def test_short_training_whose_names_resemble_a_schedule_is_a_run(line):
    lines = (f"Epoch {n} {line.format(round(v, 4))}\n" for n, v in enumerate(LOSS[:3], 1))
    write("p/train.log", "".join(lines))
    assert len(runs()) == 1


def test_capture_whose_numbers_have_no_names_is_passed_over_by_name():
    table("p/log.csv", LOSS)
    batches = (f"  0 {n} 50, {v:.5f} [{v / 3:.5f}/{v * 9:.5f}]\n" for n, v in enumerate(OTHER))
    write("p/other.log", "batch_size=8, epochs=3\nEpoch 1 train loss:\n" + "".join(batches))
    assert [each.path for each in logbridge.inspect("p").passed_over_files] == ["p/other.log"]


def test_results_that_end_like_counters_are_no_schedule():
    rows = [{"step": n, "train_loss_step": 1 / n, "val_acc_epoch": n / 20} for n in range(1, 13)]
    write("project/metrics.jsonl", rows)
    assert [run.name for run in logbridge.read("project")] == ["project"]


def test_later_launch_replaces_points_only_from_where_its_telling_curve_begins():
    write(
        "p/log.jsonl", [{"step": s, "score": v} for s, v in ((50, 0.31), (100, 0.47), (150, 0.52))]
    )
    rows = [{"step": step, "size": 7} for step in (145, 170, 200, 250, 300)]
    for row, score in zip(rows[2:], (0.55, 0.58, 0.62), strict=True):
        row["score"] = score
    write("p/log_2.jsonl", rows)
    (run,) = logbridge.read("p")
    assert run.metrics["score"].steps.tolist() == [50, 100, 150, 200, 250, 300]
