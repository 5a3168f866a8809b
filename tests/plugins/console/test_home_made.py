"""The generic reader, on the shapes that home-made loops print."""

import pytest

import logbridge
from helpers import curves, read_one, report_on, write


def read(*lines):
    return curves(read_one("\n".join(lines) + "\n", "run.log"))


def warnings(*lines):
    return " ".join(report_on("\n".join(lines) + "\n", "run.log").warnings)


@pytest.mark.parametrize(
    "form",
    [
        "step={} loss={}",
        "Step: {}, Loss: {}",
        "iter {} | loss {} | 12ms",
        "loss = {1}, step = {0}",
        "[{}/500] loss {}",
        "{}: loss {}",
        "INFO:root:{{'step': {}, 'loss': {}}}",
        'metrics: {{"global_step": {}, "loss": "{}"}}',
        "Epoch {} finished with loss {}",
        "loss: {1}  [{0}/60000]",
        "step {} loss tensor({}, device='cuda:0')",
    ],
)
def test_counter_and_loss_are_found(form):
    points = [(10, 0.5), (20, 0.25), (30, 0.125)]
    assert read("seed: 3", "lr: 0.1", *(form.format(*p) for p in points)) == {"train/loss": points}


@pytest.mark.parametrize(
    "form", ["Epoch [{}/9] Step [{}/20] loss {}", "[{}, {}] loss: {}", "[{}/9][{}/20] loss {}"]
)
def test_batches_of_each_epoch_make_one_axis(form):
    found = read(*(form.format(e, b, e + b / 100) for e in (1, 2) for b in (10, 20)))
    assert found["train/loss"] == [(10, 1.1), (20, 1.2), (30, 2.1), (40, 2.2)]


def test_total_of_a_global_step_is_no_epoch_length():
    found = read("epoch 1 step 10/100 loss 0.5", "epoch 2 step 20/100 loss 0.25")
    assert found["train/loss"] == [(10, 0.5), (20, 0.25)]


def test_epoch_mean_never_joins_the_batch_loss():
    block = "Epoch {e} step 1/2 loss {e}.1\nEpoch {e} step 2/2 loss {e}.2\nEpoch {e} loss {e}.9"
    lines = [block.format(e=e) for e in (1, 2)]
    assert read(*lines)["train/loss"] == [(1, 1.1), (2, 1.2), (3, 2.1), (4, 2.2)]
    assert read(*lines)["loss_epoch"] == [(2, 1.9), (4, 2.9)]
    assert '"loss" is "loss_epoch"' in warnings(*lines)


@pytest.mark.parametrize(
    "block",
    [
        "Epoch {e}\ntrain Loss: {e}.1\nval Loss: {e}.2",
        "Epoch {e}\nTraining...\nloss: {e}.1\nValidating...\nloss: {e}.2",
        "[Train] epoch {e} loss {e}.1\n[Valid] epoch {e} loss {e}.2",
        "step {e} loss {e}.1 (train)\nstep {e} loss {e}.2 (val)",
        "step={e} loss={e}.1 split=train\nstep={e} loss={e}.2 split=val",
        "Epoch {e}: Train: loss {e}.1 | Dev: loss {e}.2",
        "Epoch {e} train/val loss: {e}.1/{e}.2",
        "Train Loss: {e}.1\nVali Loss: {e}.2\nEpoch {e} done",
        "Step {e}:\n  Train loss: {e}.1\n  Validation loss: {e}.2",
    ],
)
def test_training_and_validation_get_a_curve_each(block):
    assert read(*(block.format(e=e) for e in (1, 2, 3))) == {
        "train/loss": [(1, 1.1), (2, 2.1), (3, 3.1)],
        "eval/loss": [(1, 1.2), (2, 2.2), (3, 3.2)],
    }


def test_rows_of_a_table_among_chatter_take_the_keys_of_its_header():
    chatter = ["Warning: the data set is small, and so is the model"] * 30
    found = read(
        "| epoch | train_loss | valid_loss |", "| 1 | 1.1 | 1.2 |", *chatter, "| 2 | 2.1 | 2.2 |"
    )
    assert found == {"train/loss": [(1, 1.1), (2, 2.1)], "eval/loss": [(1, 1.2), (2, 2.2)]}


def test_key_that_a_line_repeats_takes_the_split_before_it():
    found = read(*(f"Epoch {e} train_loss=1.{e} acc=0.{e} val_loss=2.{e} acc=0.0{e}" for e in "12"))
    assert found["train/acc"] == [(1, 0.1), (2, 0.2)]
    assert found["eval/acc"] == [(1, 0.01), (2, 0.02)]


def test_unlabelled_evaluation_never_overwrites_silently():
    training = [f"step {step} loss {step}.5 lr 0.1" for step in range(1, 21)]
    other_keys = [*training[:10], "step 10 loss 99.5 acc 0.5", *training[10:]]
    assert read(*other_keys)["train/loss"][9] == (10, 10.5)
    assert read(*other_keys)["loss_2"] == [(10, 99.5)]
    alike = [*training[:10], "step 10 loss 99.5 lr 0.1", *training[10:], "step 20 loss 98.5 lr 0.1"]
    (doubt,) = report_on("\n".join(alike) + "\n", "run.log").doubts
    assert (doubt.code, doubt.line) == ("superseded", 11)
    assert "at step 10, 10.5 and then 99.5" in doubt.message


def test_progress_of_an_evaluation_is_no_result():
    block = "step {e}0 loss {e}.5\nTest: [1/3] loss 7.{e}\nTest: [2/3] loss 8.{e}\n * loss {e}.25"
    found = read(*(block.format(e=e) for e in (1, 2, 3)))
    assert found["test/loss"] == [(10, 1.25), (20, 2.25), (30, 3.25)]


def test_notices_and_echoes_are_no_curves():
    block = "Epoch {e} val_loss=0.{e}\nSaved model at epoch 1, loss 0.7\n  val_loss besser (0.{e})"
    assert list(read(*(block.format(e=e) for e in (1, 2, 3)))) == ["eval/loss"]


def test_closing_figures_are_a_summary():
    run = read_one("step 1 acc 0.5\nstep 2 acc 0.6\nTest loss: 0.3\nacc: 0.9\n", "run.log")
    assert list(run.summary) == ["test/loss", "final acc"]
    assert curves(run)["train/acc"] == [(1, 0.5), (2, 0.6)]


def test_evaluation_lands_at_the_step_that_a_notice_names():
    steps = ["step 510 loss 0.5", "step 520 loss 0.4"]
    found = read(
        "resumed at step 500", "val loss 0.7", *steps, "Evaluating step 525", "val loss 0.6"
    )
    assert found["eval/loss"] == [(500, 0.7), (525, 0.6)]
    source = report_on("\n".join(["Resuming from last.pt", "val loss 0.7", *steps, ""]), "run.log")
    assert source.left_out == {"lines after a resume, before its first step": 1}


def test_first_evaluation_of_a_second_launch_stays_out_of_the_first():
    launch = "val loss {0}.9\nstep 1 loss 0.5\nstep 2 loss 0.4\nstep 3 loss 0.3\nval loss {0}.1\n"
    first, second = logbridge.read(write("run.log", launch.format(1) + launch.format(2)))
    assert curves(first)["eval/loss"] == [(0, 1.9), (3, 1.1)]
    assert curves(second)["eval/loss"] == [(0, 2.9), (3, 2.1)]


def test_ranks_that_drift_apart_give_one_curve():
    order = [(0, 1), (0, 2), (1, 1), (0, 3), (1, 2), (1, 3)]
    found = read(*(f"[rank{rank}]: step {step} loss {step}.{rank + 1}" for rank, step in order))
    assert found == {"train/loss": [(1, 1.1), (2, 2.1), (3, 3.1)]}


def test_numbers_between_slashes_get_a_curve_each():
    found = read("step 1 f1: 0.1/0.2/0.3", "step 2 f1: 0.4/0.5/0.6")
    assert [points[1] for points in found.values()] == [(2, 0.4), (2, 0.5), (2, 0.6)]


def test_curve_stays_in_its_first_unit():
    assert read("step 1 loss 1.5 dt 900ms", "step 2 loss 0.5 dt 1.5s")["dt"] == [
        (1, 900),
        (2, 1500),
    ]


def test_length_of_an_episode_is_no_step():
    found = read(*(f"Episode {e} step: {n} reward {e}.5" for e, n in ((1, 30), (2, 9), (3, 20))))
    assert found["reward"] == [(1, 1.5), (2, 2.5), (3, 3.5)]
    assert found["step count"] == [(1, 30), (2, 9), (3, 20)]


def test_lines_with_no_counter_are_numbered_with_a_warning():
    lines = ["loss: 0.5", "loss: 0.4", "loss: 0.3"]
    assert read(*lines) == {"train/loss": [(0, 0.5), (1, 0.4), (2, 0.3)]}
    assert "rows are numbered" in warnings(*lines)


def test_values_of_a_progress_bar_are_read_only_if_nothing_else_has_them():
    bar = "".join(f"\r{n}0%|##| {n}/10 [00:01<00:01, 9it/s, loss=0.{n}]" for n in (1, 2, 3))
    assert read(bar) == {"train/loss": [(1, 0.1), (2, 0.2), (3, 0.3)]}
    assert "progress bar" in warnings(bar)
    assert read(bar, "step 3 loss 1.5", "step 6 loss 2.5") == {"train/loss": [(3, 1.5), (6, 2.5)]}


def test_finished_bars_under_epoch_headings_give_a_point_each():
    block = "EPOCH: {e}\nLoss=0.{e} Batch_id=9: 100%|##| 10/10 [00:14<00:00, 6.2it/s]"
    assert read(*(block.format(e=e) for e in (1, 2, 3))) == {
        "train/loss": [(1, 0.1), (2, 0.2), (3, 0.3)]
    }


def test_loop_that_rewrites_its_line_loses_no_step():
    found = read("".join(f"\rstep {step} loss {step}.5" for step in (1, 2, 3)))
    assert found == {"train/loss": [(1, 1.5), (2, 2.5), (3, 3.5)]}


def test_capture_with_a_long_preamble_is_found_in_a_folder():
    write(
        "jobs/slurm-1.out",
        "Collecting some package\n" * 20_000 + "step 1 loss 0.5\nstep 2 loss 0.4\n",
    )
    (run,) = logbridge.read("jobs")
    assert curves(run) == {"train/loss": [(1, 0.5), (2, 0.4)]}


@pytest.mark.parametrize(("batches", "ends"), [((20, 40), (50, 100)), ((0, 20, 40), (49, 99))])
def test_evaluation_after_an_epoch_lands_at_its_last_batch(batches, ends):
    lines = []
    for epoch in (1, 2):
        lines += [f"Epoch {epoch} [{batch}/50] loss 0.{batch + epoch}" for batch in batches]
        lines += [f"val loss {epoch}.5"]
    assert read(*lines)["eval/loss"] == [(ends[0], 1.5), (ends[1], 2.5)]
    assert read(*lines[: len(lines) // 2])["eval/loss"] == [(ends[0], 1.5)]


def test_evaluation_within_epochs_stays_at_the_latest_step():
    block = "Epoch {e} [{b}/50] loss 0.{e}{b}\nval loss {e}.{b}"
    found = read(*(block.format(e=e, b=b) for e in (1, 2) for b in (20, 40)))
    assert [step for step, _ in found["eval/loss"]] == [20, 40, 70, 90]


def test_evaluation_that_precedes_its_step_lands_at_that_step():
    steps = range(0, 100, 10)
    ahead = [f"val loss {s}.5\n" * (s % 30 == 0) + f"step {s} loss 1.{s}" for s in steps]
    behind = [f"step {s} loss 1.{s}" + f"\nval loss {s}.5" * (s in (30, 60, 90)) for s in steps]
    points = [(0, 0.5), (30, 30.5), (60, 60.5), (90, 90.5)]
    assert read(*ahead)["eval/loss"] == points
    assert read("val loss 0.5", *behind)["eval/loss"] == points


def test_notice_with_a_number_of_its_own_still_names_the_step():
    block = "Iteration {s}, loss = 0.{s}\nIteration {t}, Testing net (#0)\nTest loss = {t}.5"
    found = read(*(block.format(s=s, t=s + 10) for s in (40, 90)), "Iteration 100, loss = 0.1")
    assert found["test/loss"] == [(50, 50.5), (100, 100.5)]


@pytest.mark.parametrize(
    ("result", "name"),
    [
        ("Test: [0/9] loss 7.{e}\n * Prec@1 {e}.5", "test/Prec@1"),
        ("Accuracy of the model on the 500 test images: {e}.5 %", "test/accuracy"),
        ("Test set loss: {e}.5", "test/loss"),
        ("Evaluation over 10 episodes: {e}.5", "Evaluation"),
    ],
)
def test_wordings_of_a_result(result, name):
    found = read(*(f"step {e} loss 0.{e}\n{result.format(e=e)}" for e in (1, 2, 3)))
    assert found.keys() == {"train/loss", name}
    assert found[name] == [(1, 1.5), (2, 2.5), (3, 3.5)]


def test_duration_of_a_step_is_no_counter():
    found = read(*(f"Episode Num: {e} | Step: {90 - e}ms | Loss: 0.{e}" for e in (1, 2, 3)))
    assert found["train/loss"] == [(1, 0.1), (2, 0.2), (3, 0.3)]
    assert found["Step duration"] == [(1, 89), (2, 88), (3, 87)]


def test_time_after_both_splits_is_of_neither():
    found = read(*(f"Epoch {e} | Train Loss: 0.{e} | Val Loss: 1.{e} | Time: 3{e}s" for e in "12"))
    assert found["Time"] == [(1, 31), (2, 32)]


def test_printed_result_outranks_the_last_frame_of_its_bar():
    block = "step {e} loss 0.{e}\nValidating: 100%|#| 2/2 [00:01<00:00, 9it/s, loss=7.{e}]\n"
    found = read(*(block.format(e=e) + f"Val Loss: {e}.5" for e in (1, 2, 3)))
    assert found["eval/loss"] == [(1, 1.5), (2, 2.5), (3, 3.5)]


def test_results_with_no_place_are_reported():
    text = "probe loss 0.7\nprobe loss 0.6\nstep 1 loss 0.5\nstep 2 loss 0.4\n"
    assert report_on(text, "run.log").left_out == {
        "lines with metrics but no place (--explain shows them)": 2
    }
