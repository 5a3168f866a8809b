"""Layouts in which a likely reading is a wrong one."""

from helpers import curves, read_one, report_on

LOSSES = [0.91, 0.62, 0.67, 0.45, 0.48, 0.38]
LOSS = list(enumerate(LOSSES, 1))


def read(lines):
    return curves(read_one("\n".join(lines) + "\n", "run.log"))


def doubts(lines):
    return [doubt.code for doubt in report_on("\n".join(lines) + "\n", "run.log").doubts]


def test_names_may_follow_their_numbers():
    found = read(f"epoch {n} {loss} loss {n / 8} acc" for n, loss in LOSS)
    assert found == {"train/loss": LOSS, "train/acc": [(n, n / 8) for n, _ in LOSS]}


def test_ordinal_is_a_step():
    assert read(f"the {n}00th iteration, loss {loss}" for n, loss in LOSS) == {
        "train/loss": [(100 * n, loss) for n, loss in LOSS]
    }


def test_split_of_a_placeholder_does_not_pass_to_the_next_key():
    for placeholder in ("-", "None", "N/A"):
        lines = (f"step {n} | val_loss {placeholder} | loss {loss}" for n, loss in LOSS)
        assert read(lines) == {"train/loss": LOSS}


def test_key_that_comes_again_without_its_split_is_of_training():
    found = read(f"Epoch {n}\tVal Loss {n / 8}\tLoss {loss}" for n, loss in LOSS)
    assert found == {"eval/loss": [(n, n / 8) for n, _ in LOSS], "train/loss": LOSS}


def test_split_may_be_joined_to_its_key_by_a_capital():
    found = read(f"Step={n} TrainLoss={loss} ValLoss={n / 8}" for n, loss in LOSS)
    assert found == {"train/loss": LOSS, "eval/loss": [(n, n / 8) for n, _ in LOSS]}


def test_batches_under_a_validation_heading_stay_out_of_the_training_loss():
    lines = []
    for epoch in (1, 2):
        lines += [f"Epoch {epoch}", "Training"]
        lines += [f"batch {n} loss {LOSSES[3 * epoch + n - 4]}" for n in (1, 2, 3)]
        lines += ["Validation", f"batch 1 loss 5.{epoch}1", f"batch 2 loss 5.{epoch}7"]
    assert read(lines)["train/loss"] == LOSS
    assert doubts(lines)


def test_counter_that_grows_into_its_padding():
    expected = [(n, round(1 / n, 4)) for n in range(1, 121)]
    assert read(f"E{n:3}/500 | Loss:{loss:.4f}" for n, loss in expected) == {"train/loss": expected}


def test_header_of_a_data_frame_is_no_heading_of_an_evaluation():
    rows = [f"{n - 1}  {loss:.6f}  {n / 8:.6f}" for n, loss in LOSS]
    assert read(["       loss   val_acc", *rows]) == {
        "train/loss": list(enumerate(LOSSES)),
        "eval/acc": [(n - 1, n / 8) for n, _ in LOSS],
    }


def test_losses_by_name_with_no_counter():
    assert read(f"Losses {{'ner': {loss}}}" for loss in LOSSES) == {"ner": list(enumerate(LOSSES))}


def test_result_that_another_message_overwrites_is_kept():
    lines = [f"Epoch {n}: loss {loss}" for n, loss in LOSS]
    lines[-1] += "\rFinished"
    assert read(lines)["train/loss"] == LOSS


def test_counter_of_workers_that_drift_apart_is_doubted():
    steps = [0, 1, 0, 2, 1, 3, 2, 4, 3, 5, 4, 6, 5, 7, 6, 7]
    lines = [f"{step}/8, loss: {1 / (3 + n):.3f}" for n, step in enumerate(steps)]
    assert doubts(lines) == ["unused-counter"]


def test_other_training_is_no_resume_though_it_begins_past_the_first_step():
    first = [f"epoch {n} loss {7 * 0.92**n + 1:.3f}" for n in range(60)]
    second = [f"epoch {n} loss {1 / n:.3f}" for n in range(10, 60, 10)]
    report = report_on("\n".join(first + second) + "\n", "run.log")
    assert [run.points for run in report.runs] == [60, 5]
    assert [doubt.code for doubt in report.doubts] == ["split"]


def test_log_of_one_line_and_a_torn_one_is_refused_with_that_cause():
    report = report_on("step 1 loss 0.5 acc 0.25\nstep 2 loss 0.4 acc 0.2", "run.log")
    assert "no line end" in report.error


def test_unit_that_stands_apart_from_its_cell():
    rows = [f"{n:<8} {loss:<12} {n / 8:<8} s" for n, loss in LOSS]
    assert read(["Epoch    Train Loss   Seconds", *rows])["train/loss"] == LOSS


def test_rows_in_a_bar_that_shows_only_the_time_gone():
    lines = []
    for n, loss in LOSS:
        lines += ["      Epoch   box_loss   cls_loss"]
        lines += [f"        {n}/6       {loss}      {n / 8}: 100%|##########| 9/9 00:0{n}"]
    assert read(lines)["box_loss"] == LOSS


def test_few_scores_with_no_counter_are_no_training():
    text = "".join(f"F1 Score: {loss}\n" for loss in LOSSES)
    assert report_on(text, "run.log").runs == []


def test_eight_values_an_epoch_may_be_ranks():
    lines = [f"Epoch {n} loss {loss + rank / 1000:.3f}" for n, loss in LOSS for rank in range(8)]
    assert doubts(lines) == ["batches"]
