import pytest

import logbridge
from helpers import curves, read_one, report_on, write


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def losses_by_run(text):
    return {run.name: curves(run)["train/loss"] for run in logbridge.read(write("x.csv", text))}


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(
    ("key", "values"), [("seed", (7, 42)), ("Fold", (0, 1)), ("method", "ab"), ("whatever", "ab")]
)
def test_column_of_seeds_folds_or_methods_gives_a_run_each(key, values, interleaved):
    rows = [(own, epoch, at + 1 / epoch) for at, own in enumerate(values) for epoch in (1, 2, 4)]
    rows.sort(key=lambda row: row[1] * interleaved)
    runs = logbridge.read(write("x.csv", table(f"{key},epoch,loss", rows)))
    assert {run.name: (curves(run), run.config) for run in runs} == {
        f"x/{own}": ({"train/loss": [(e, at + 1 / e) for e in (1, 2, 4)]}, {key: own})
        for at, own in enumerate(values)
    }


def test_several_columns_name_a_run_together():
    rows = [(m, s, e, s + e) for m in "ab" for s in (1, 2) for e in (1, 2)]
    assert list(losses_by_run(table("model,seed,epoch,loss", rows))) == [
        "x/a/1",
        "x/a/2",
        "x/b/1",
        "x/b/2",
    ]


def test_clients_that_take_turns_are_runs_and_batches_are_steps():
    rows = [(epoch, inner, epoch + inner / 4) for epoch in (1, 2, 3) for inner in (0, 1)]
    assert losses_by_run(table("round,client,loss", rows))["x/1"] == [
        (1, 1.25),
        (2, 2.25),
        (3, 3.25),
    ]
    assert len(losses_by_run(table("epoch,minibatch,loss", rows))["x"]) == 6


@pytest.mark.parametrize(
    ("key", "values"), [("stage", ["warm"] * 3 + ["main"] * 3), ("seed", range(6))]
)
def test_field_that_changes_while_the_steps_go_on_cuts_nothing(key, values):
    rows = [(step, own, 1 / step) for step, own in enumerate(values, 1)]
    assert list(losses_by_run(table(f"step,{key},loss", rows))) == ["x"]


def test_split_is_the_same_in_any_letter_case():
    rows = [(1, "TRAIN", 3), (2, "train", 2), (2, "Val", 4), (3, "Train", 1), (3, "VAL", 5)]
    assert curves(read_one(table("step,phase,loss", rows), "x.csv")) == {
        "train/loss": [(1, 3), (2, 2), (3, 1)],
        "eval/loss": [(2, 4), (3, 5)],
    }


def test_checkpoints_in_a_column_are_steps_in_any_order():
    steps = sorted(range(100, 9000, 100), key=str)
    text = table("model,bleu", [*((f"out/checkpoint-{s}", s / 100) for s in steps), ("final", 9)])
    assert curves(read_one(text, "x.csv")) == {"bleu": [(s, s / 100) for s in sorted(steps)]}
    assert "the step final is no whole number" in report_on(text, "x.csv").warnings[0]


def test_training_starts_again_with_its_episodes_whatever_its_first_step():
    rows = [(e, first + 100 * e, 1 / e) for first in (20, 50) for e in (1, 2, 3)]
    assert list(losses_by_run(table("episode,step,loss", rows))) == ["x", "x.2"]


def test_method_is_the_same_in_any_letter_case():
    rows = [("Adam", 1, 3), ("adam", 2, 2), ("sgd", 1, 5), ("SGD", 2, 4)]
    assert losses_by_run(table("method,epoch,loss", rows)) == {
        "x/Adam": [(1, 3), (2, 2)],
        "x/sgd": [(1, 5), (2, 4)],
    }


def test_seeds_that_share_no_step_are_runs_all_the_same():
    rows = [(seed, 100 * n + seed, n) for n in (1, 2, 3) for seed in (1, 2)]
    assert losses_by_run(table("seed,step,loss", rows))["x/2"] == [(102, 1), (202, 2), (302, 3)]


def test_seed_that_is_drawn_for_each_episode_cuts_nothing():
    rows = [(n % 3, 100 * n, n) for n in range(1, 13)]
    assert list(losses_by_run(table("level_seed,step,loss", rows))) == ["x"]
