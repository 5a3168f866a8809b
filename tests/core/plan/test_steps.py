import pytest

import logbridge
from helpers import curves, losses, read_one, report_on


def steps(run, name="train/loss"):
    return run.metrics[name].steps.tolist()


@pytest.mark.parametrize("key", ["global_step", "Step", "iteration", "iter", "globalStep", "epoch"])
def test_usual_counters_are_the_axis_and_no_metric(key):
    run = read_one([{key: 5, "loss": 1.0}, {key: 7, "loss": 0.5}])
    assert curves(run) == {"train/loss": [(5, 1.0), (7, 0.5)]}


def test_counter_that_moves_beats_decoys():
    decoys = {"step": 3, "total_steps": 99, "batch": 32}
    rows = [{"iter": i, "step_accuracy": i / 10, "loss": 1 / i, **decoys} for i in (2, 4)]
    assert steps(read_one(rows)) == [2, 4]


def test_episode_lengths_called_steps_are_a_metric():
    rows = [{"episode": e, "steps": n, "reward": e} for e, n in enumerate([30, 12, 45, 20, 50])]
    assert curves(read_one(rows))["steps"] == list(enumerate([30, 12, 45, 20, 50]))


def test_step_on_a_few_rows_does_not_swallow_a_curve_by_epoch():
    rows = [{"epoch": epoch, "loss": 1 / epoch} for epoch in range(1, 11)]
    rows[0]["step"], rows[9]["step"] = 100, 1000
    assert steps(read_one(rows)) == list(range(1, 11))


def test_steps_are_exact_across_64_bits():
    stated = [-(2**63), -1, 64.0, 1e6, 2**53 + 1, 2**63 - 1]
    assert steps(read_one([{"step": s, "loss": 1} for s in stated])) == [int(s) for s in stated]
    table = f"step,loss\n1,1\n{2**53 + 1},2\n{2**63 - 1},3\n"
    assert steps(read_one(table, "run.csv")) == [1, 2**53 + 1, 2**63 - 1]


@pytest.mark.parametrize("step", [2.5, "soon", True, [2], 2**63, float("nan")])
def test_row_with_another_kind_of_step_is_skipped_and_named(step):
    rows = [*losses([1]), {"step": step, "loss": 9}, *losses([3, 4])]
    assert steps(read_one(rows)) == [1, 3, 4]
    assert "line 2" in report_on(rows).warnings[0]


@pytest.mark.parametrize(
    ("counter", "cause"),
    [([0.5, 1, 1.5, 2], "holds fractions"), ([7, 7, 7, 7], "never moves")],
)
def test_useless_counter_stays_a_metric_and_rows_are_numbered(counter, cause):
    rows = [{"epoch": value, "loss": at} for at, value in enumerate(counter)]
    assert curves(read_one(rows))["train/epoch"] == list(enumerate(counter))
    assert cause in report_on(rows).warnings[0]


def test_row_without_step_is_config_before_any_and_at_the_latest_after():
    run = read_one([{"lr": 0.1, "model": "tiny"}, *losses([10]), {"val_acc": 0.5}, *losses([20])])
    assert run.config == {"lr": 0.1, "model": "tiny"}
    assert curves(run)["eval/acc"] == [(10, 0.5)]
    assert "train/learning_rate" not in run.metrics


@pytest.mark.parametrize(
    ("counts", "expected"), [([10, 20], [10, 20, 30, 40]), ([0, 1], [0, 1, 2, 3])]
)
def test_counter_that_starts_again_each_epoch_gives_one_axis(counts, expected):
    rows = [{"epoch": e, "batch": count, "loss": e} for e in (1, 2) for count in counts]
    assert steps(read_one(rows)) == expected
    assert "inferred" in report_on(rows).runs[0].steps_from


def test_evaluation_that_counts_its_own_batches_goes_to_the_training_step():
    rows = []
    for epoch in (1, 2):
        rows += [{"epoch": epoch, "iter": i, "phase": "train", "loss": 1} for i in (5, 10)]
        rows += [{"epoch": epoch, "iter": 99, "phase": "val", "loss": epoch}]
    run = read_one(rows)
    assert steps(run) == [5, 10, 15, 20]
    assert curves(run)["eval/loss"] == [(10, 1), (20, 2)]


def test_evaluation_whose_step_is_the_epoch_goes_to_the_training_step():
    rows = [row for e in (1, 2, 3) for row in (*losses([50 * e]), {"step": e, "val_acc": e})]
    assert curves(read_one(rows))["eval/acc"] == [(50, 1), (100, 2), (150, 3)]


def test_late_evaluation_that_names_an_epoch_goes_to_its_end():
    rows = [*losses([5, 10], epoch=1), *losses([15, 20], epoch=2), {"epoch": 1, "val_acc": 0.5}]
    assert curves(read_one(rows))["eval/acc"] == [(10, 0.5)]


def test_user_chooses_scales_and_shifts_the_axis():
    rows = [{"step": s, "tokens": 100 * s, "epoch": s / 4, "loss": s} for s in (1, 2)]
    assert steps(read_one(rows, step_key="tokens")) == [100, 200]
    assert steps(read_one(rows, step_scale=8, step_offset=-1)) == [7, 15]
    assert steps(read_one(rows, step_key="epoch", step_scale=1000)) == [250, 500]
    assert steps(read_one(rows, step_key="none")) == [0, 1]
    with pytest.raises(logbridge.LogbridgeError, match="--step-scale"):
        read_one(rows, step_key="epoch")
    with pytest.raises(logbridge.LogbridgeError, match='no field "nope"; it has step, tokens'):
        read_one(rows, step_key="nope")


def test_many_different_values_at_each_step_cost_a_warning():
    rows = [{"step": step, "acc": acc} for step in (1, 2) for acc in (1, 2)]
    assert "different values at one step" in report_on(rows).warnings[0]


def test_step_that_goes_up_and_down_by_episode_is_a_length():
    rows = [{"episode": e, "step": n, "reward": e} for e, n in enumerate([30, 12, 45, 20, 21, 50])]
    assert steps(read_one(rows), "reward") == list(range(6))


def test_global_episode_beats_one_that_starts_again():
    rows = [{"global_episode": e, "episode": e % 2, "reward": e} for e in range(4)]
    assert steps(read_one(rows), "reward") == [0, 1, 2, 3]


def test_validation_rows_that_count_their_own_batches_go_to_the_training_step():
    rows = []
    for epoch in (1, 2):
        rows += losses([30 * epoch - 20, 30 * epoch - 10, 30 * epoch], epoch=epoch, split="train")
        rows += losses([5 * epoch], epoch=epoch, split="val")
    assert steps(read_one(rows), "eval/loss") == [30, 60]


def test_read_logs_what_it_skips(caplog):
    read_one([*losses([1, 2]), {"step": "soon", "loss": 1}])
    assert "line 3" in caplog.text


@pytest.mark.parametrize("stated", [(50, 50), (25, 50)])
def test_checkpoints_evaluated_late_keep_their_stated_step(stated):
    rows = [*losses(range(10, 101, 10), epoch=0), {"step": stated[0], "epoch": 0, "val_loss": 5}]
    rows += [*losses(range(110, 201, 10), epoch=0), {"step": stated[1], "epoch": 0, "test_loss": 6}]
    run = read_one(rows)
    assert (*steps(run, "eval/loss"), *steps(run, "test/loss")) == stated


def test_evaluations_that_count_batches_from_the_start_each_time():
    rows = []
    for end in (10, 20):
        rows += [*losses(range(end - 10, end)), *({"step": n, "val_loss": end} for n in range(3))]
    assert curves(read_one(rows))["eval/loss"] == [(9, 10), (19, 20)]


def test_log_that_begins_in_a_later_epoch_keeps_the_steps_of_the_earlier_ones():
    rows = [{"epoch": e, "step": s, "loss": 1 / (e + s)} for e in (3, 4) for s in (1, 2, 3, 4)]
    assert steps(read_one(rows)) == list(range(9, 17))


def test_scaled_steps_are_rounded_to_the_nearest():
    # 100 * 0.29 is a little less than 29 as a float.
    assert steps(read_one(losses([100, 200, 310]), step_scale=0.29)) == [29, 58, 90]


@pytest.mark.parametrize("size", [64, "64"])
def test_closing_row_that_repeats_a_setting_is_no_curve(size):
    rows = [{"batch_size": size}, *({"step": n, "loss": 1 / n} for n in range(1, 7))]
    assert list(read_one([*rows, {"batch_size": size}]).metrics) == ["train/loss"]
