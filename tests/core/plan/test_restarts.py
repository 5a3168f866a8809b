import random

import numpy as np
import pytest

import logbridge
from helpers import curves, losses, read_one, report_on, write


def numbered(steps):
    """Each loss is its row's number, so that a point tells which row survived."""
    return [{"step": step, "loss": row} for row, step in enumerate(steps)]


def runs_of(rows, **options):
    runs = logbridge.read(write("run.jsonl", rows), logbridge.Options(**options))
    return {run.name: curves(run) for run in runs}


def test_last_value_at_a_step_wins_and_is_counted():
    assert curves(read_one(numbered([1, 2, 2]))) == {"train/loss": [(1, 0), (2, 2)]}
    assert report_on(numbered([1, 2, 2])).runs[0].superseded == 1


def test_resume_drops_the_abandoned_points_of_every_metric():
    rows = [*losses([10, 20]), {"step": 20, "val": 1}, *losses([30, 40]), {"step": 40, "val": 2}]
    rows += losses([30], scale=2)
    assert curves(read_one(rows)) == {
        "train/loss": [(10, 1 / 11), (20, 1 / 21), (30, 2 / 31)],
        "val": [(20, 1)],
    }
    (run,) = report_on(rows).runs
    assert run.dropped == 3
    assert all(
        word in run.notes[0] for word in ("line 7", "resumed", "3 earlier", "--on-restart split")
    )


def test_return_to_the_start_is_a_new_run_that_takes_its_opening_evaluation():
    training = [{"step": 0, "val_loss": 9}, *losses([10, 20])]
    runs = runs_of(training * 3)
    assert list(runs) == ["run", "run.2", "run.3"]
    assert all(run == runs["run"] and run["eval/loss"] == [(0, 9)] for run in runs.values())


def test_each_appended_training_has_its_own_settings():
    rows = [
        {"event": "config", "lr": 1},
        *losses([1, 2]),
        {"event": "config", "lr": 2},
        *losses([1, 2]),
    ]
    assert [run.config for run in logbridge.read(write("run.jsonl", rows))] == [
        {"lr": 1},
        {"lr": 2},
    ]


def test_rows_out_of_order_are_sorted_and_outvote_resumes():
    steps = [1, 3, 2, 4, 6, 5, 7, 10, 8, 9, 11]
    assert read_one(numbered(steps)).metrics["train/loss"].steps.tolist() == sorted(steps)


@pytest.mark.parametrize("shared", [{}, {"epoch": 0.5}, {"memory": 3}])
def test_late_evaluation_never_costs_the_loss_curve(shared):
    rows = [{"step": 0, "eval_loss": 1, **shared}]
    for step in (1, 2, 3, 4):
        rows += [*losses([step], **shared), {"step": step, "eval_loss": 1, **shared}]
    found = curves(read_one([*rows, {"step": 2, "eval_loss": 7, **shared}]))
    assert len(found["train/loss"]) == 4
    assert found["eval/loss"] == [(0, 1), (1, 1), (2, 7), (3, 1), (4, 1)]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("auto", [[(1, 0), (2, 3), (3, 4)], [(1, 5)]]),
        ("split", [[(1, 0), (2, 1), (3, 2)], [(2, 3), (3, 4)], [(1, 5)]]),
        ("resume", [[(1, 5)]]),
        ("first", [[(1, 0), (2, 1), (3, 2)]]),
    ],
)
def test_restart_policies(policy, expected):
    runs = runs_of(numbered([1, 2, 3, 2, 3, 1]), on_restart=policy)
    assert [run["train/loss"] for run in runs.values()] == expected


def messy_rows(seeded):
    rows, step = [], seeded.randrange(3)
    for _ in range(seeded.randrange(2, 60)):
        step = seeded.choices(
            [step + seeded.randrange(1, 4), step, seeded.randrange(step + 1)], [8, 1, 1]
        )[0]
        keys = seeded.choice([["loss"], ["loss", "lr"], ["val_loss"], ["loss", "val_loss", "x"]])
        rows.append({"step": step} | {key: 1000 * len(rows) + at for at, key in enumerate(keys)})
    return rows


@pytest.mark.parametrize("policy", ["auto", "split", "resume", "first"])
def test_steps_increase_and_every_point_is_written_or_counted(policy):
    for seed in range(60):
        rows = messy_rows(random.Random(seed))
        options = logbridge.Options(on_restart=policy, step_key="step", reader="jsonl")
        path = write("run.jsonl", rows)
        logged = {
            (key, row["step"], value) for row in rows for key, value in row.items() if key != "step"
        }
        written = []
        for series in (s for run in logbridge.read(path, options) for s in run.metrics.values()):
            assert (np.diff(series.steps) > 0).all(), seed
            written += [
                (series.key, *point) for point in zip(series.steps, series.values, strict=True)
            ]
        assert len(set(written)) == len(written) and set(written) <= logged, seed
        counted = sum(run.superseded + run.dropped for run in logbridge.inspect(path, options).runs)
        assert len(written) + counted == len(logged), seed


def test_with_first_a_run_only_ever_grows():
    for seed in range(15):
        rows = messy_rows(random.Random(seed))
        before = set()
        for cut in range(1, len(rows) + 1, 3):
            run = read_one(rows[:cut], on_restart="first", step_key="step", reader="jsonl")
            now = {(name, point) for name, points in curves(run).items() for point in points}
            assert before <= now, (seed, cut)
            before = now


def test_unlabelled_settings_of_a_relaunch_go_to_the_new_run():
    rows = [{"lr": 1}, *losses([1, 2]), {"lr": 2}, *losses([1, 2])]
    runs = logbridge.read(write("run.jsonl", rows))
    assert [(run.config, *run.metrics) for run in runs] == [
        ({"lr": n}, "train/loss") for n in (1, 2)
    ]


def test_runs_told_apart_by_a_field_have_their_own_settings():
    rates = {"a": 1, "b": 2, "c": 2}
    rows = [
        row for s in (1, 2) for r in rates for row in losses([s], run=r, config={"lr": rates[r]})
    ]
    assert [run.config["lr"] for run in logbridge.read(write("run.jsonl", rows))] == [1, 2, 2]


# A line is `step loss`, or announces a launch: `start` or `resume`.
ANNOUNCING = """
from logbridge import Reader, Restart, Row, hookimpl

class Announcing(Reader):
    name = "announcing"

    def detect(self, source):
        return True

    def read(self, source):
        for word, *rest in map(str.split, source.lines()):
            if rest:
                yield Row(int(word), {"loss": float(rest[0])})
            else:
                yield Restart(resumed=word == "resume")

@hookimpl
def logbridge_readers():
    return [Announcing()]
"""


def announced_runs(*lines):
    log = write("run.txt", "".join(f"{line}\n" for line in lines))
    runs = logbridge.read(log, logbridge.Options(plugins=[write("announcing.py", ANNOUNCING)]))
    return [curves(run)["train/loss"] for run in runs]


def test_announced_launch_that_soon_passes_the_last_one_is_a_resume_and_not_out_of_order():
    assert announced_runs("10 4", "20 3", "30 2", "start", "20 3.1", "40 1") == [
        [(10, 4), (20, 3.1), (40, 1)]
    ]


@pytest.mark.parametrize(("launch", "count"), [("resume", 1), ("start", 2)])
def test_launch_that_drops_most_points_is_a_resume_only_if_it_says_so(launch, count):
    first = [f"{step} {1 / step}" for step in range(1, 101)]
    assert len(announced_runs(*first, launch, "10 0.6", "11 0.5")) == count


def test_evaluation_with_more_points_than_training_is_still_not_the_main_metric():
    rows = [{"step": 0, "val_acc": 0.1}]
    for step in (1, 2, 3, 4):
        rows += [{"step": step, "reward": step + 0.5}, {"step": step, "val_acc": step / 10}]
    found = curves(read_one([*rows, {"step": 2, "val_acc": 0.9}]))
    assert [step for step, _ in found["reward"]] == [1, 2, 3, 4]


def test_numbered_batches_go_back_with_an_epoch_that_is_trained_again():
    epochs = [1] * 10 + [2] * 10 + [3] * 10 + [2] * 10 + [3] * 10
    rows = [{"epoch": epoch, "loss": 1 / (epoch + row / 100)} for row, epoch in enumerate(epochs)]
    kept = [row["loss"] for row in rows[:10] + rows[30:]]
    assert curves(read_one(rows))["train/loss"] == list(enumerate(kept))
