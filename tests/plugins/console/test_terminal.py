"""What a terminal does to a log: frames, wrapped lines, carriage returns, cut ends and clocks."""

import io
import textwrap

import numpy as np
import pytest
from tqdm import tqdm

from helpers import curves, read_one, report_on

LOSSES = [0.91, 0.83, 0.77, 0.62, 0.55, 0.41]


def loss_in(text, **options):
    return curves(read_one(text, "run.log", **options))["train/loss"]


def test_each_value_that_only_a_bar_shows_is_one_point():
    output, losses = io.StringIO(), iter(LOSSES)
    for epoch in (1, 2):
        bar = tqdm(range(3), desc=f"Epoch {epoch}", file=output, mininterval=0, miniters=1)
        for _ in bar:
            bar.set_postfix(loss=next(losses))
    assert loss_in(output.getvalue()) == list(enumerate(LOSSES))


def test_bar_that_overruns_its_total_is_read_on():
    output = io.StringIO()
    with tqdm(total=3, file=output, mininterval=0, miniters=1) as bar:
        for loss in LOSSES:
            bar.set_postfix(loss=loss, refresh=False)
            bar.update()
    assert loss_in(output.getvalue()) == list(enumerate(LOSSES, 1))


def test_frame_that_is_cut_among_its_values_gives_no_half_number():
    text = "".join(
        f"\r{n * 10:3}%|#| {n}/10 [00:0{n}<00:09, 1.00it/s, loss={loss}, accuracy=0.{n}"
        for n, loss in enumerate(LOSSES, 1)
    )
    assert curves(read_one(text + "\n", "run.log")) == {"train/loss": list(enumerate(LOSSES, 1))}
    assert [doubt.code for doubt in report_on(text + "\n", "run.log").doubts] == ["cut-short"]


@pytest.mark.parametrize("separator", [" ", " | "])
def test_lines_that_end_in_a_carriage_return_are_all_read(separator):
    text = "".join(f"step {n}{separator}loss {loss}\r" for n, loss in enumerate(LOSSES))
    assert loss_in(text) == list(enumerate(LOSSES))


def test_hard_wrapped_lines_give_what_whole_ones_do():
    lines = [
        f"step {n} loss {1 / n:.15f} accuracy {1 - 1 / n:.15f} learning_rate {1e-4 / n:.15e}"
        for n in range(2, 12)
    ]
    wrapped = [part for line in lines for part in textwrap.wrap(line.replace(" ", "~"), 80)]
    text = "\n".join(wrapped).replace("~", " ") + "\n"
    assert len(wrapped) == 2 * len(lines)
    assert curves(read_one(text, "a.log")) == curves(read_one("\n".join(lines) + "\n", "b.log"))


def test_decimal_commas_are_read():
    text = "".join(f"step {n} loss {loss}\n" for n, loss in enumerate(LOSSES))
    assert loss_in(text.replace(".", ",")) == list(enumerate(LOSSES))


def test_line_of_a_thousand_metrics_is_read():
    line = " ".join(f"layer{at}_norm={{0}}{at}" for at in range(1000))
    text = "".join(f"step {n} loss {x} {line.format(x)}\n" for n, x in enumerate(LOSSES))
    assert len(read_one(text, "run.log").metrics) == 1001


def test_box_that_the_log_ends_in_is_left_out_whole():
    rule = "-" * 20 + "\n"
    boxes = "".join(f"{rule}| loss | {x} |\n| step | {n} |\n{rule}" for n, x in enumerate(LOSSES))
    text = f"{boxes}{rule}| loss | 0.39 |\n"
    assert loss_in(text) == list(enumerate(LOSSES))
    assert report_on(text, "run.log").skipped_lines


CLOCKS = {
    "on a heading": "Epoch {n} (2025-03-04 10:0{n}:00)\nloss {loss}\n",
    "at a block's end": "Epoch {n}\nloss {loss}\nelapsed time: {seconds}s\n",
    "spelled out": "epoch {n} loss {loss} elapsed: {n} minutes 0 seconds\n",
}


@pytest.mark.parametrize("block", CLOCKS.values(), ids=CLOCKS)
def test_clock_is_found(block):
    text = "".join(block.format(n=n, loss=x, seconds=60 * n) for n, x in enumerate(LOSSES, 1))
    assert np.diff(read_one(text, "run.log").metrics["train/loss"].times).tolist() == [60] * 5


def test_clock_that_starts_again_goes_on():
    text = "".join(
        f"step {n} loss {1 / n:.3f} elapsed {60 * ((n - 1) % 6 + 1)}s\n" for n in range(1, 13)
    )
    assert np.diff(read_one(text, "run.log").metrics["train/loss"].times).tolist() == [60] * 11


@pytest.mark.parametrize(
    "chatter",
    [
        "The robot walked {n}.5 miles and then it saw {n} of the other robots by the sea",
        "wandb: Network error resolved after 0:00:0{n}.25, resuming normal operation.",
        "Uploaded to https://example.org/runs?page={n}&size=0.{n}",
    ],
)
def test_numbers_in_chatter_are_neither_curves_nor_settings(chatter):
    text = "".join(f"{chatter.format(n=n)}\nstep {n} loss {x}\n" for n, x in enumerate(LOSSES, 1))
    run = read_one(text, "run.log")
    assert (list(run.metrics), run.config) == (["train/loss"], {})


@pytest.mark.parametrize("key", ["loss_train", "Loss/Train", "train_losses"])
def test_main_loss_has_its_usual_name_though_one_line_says_loss(key):
    text = "".join(f"epoch {n} {key}: {loss}\n" for n, loss in enumerate(LOSSES))
    assert loss_in(f"{text}epoch 5 loss: 0.4\n") == list(enumerate(LOSSES))


def test_names_that_are_padded_to_one_width_are_read():
    text = "".join(
        f"epoch {n} loss {loss}\nAccuracy for class eel   is: {n}1.5 %\n"
        for n, loss in enumerate(LOSSES, 1)
    )
    assert list(read_one(text, "run.log").metrics) == ["train/loss", "Accuracy class eel"]


def test_outer_bar_gives_each_epochs_evaluation():
    output, losses = io.StringIO(), iter(LOSSES)
    epochs = tqdm(range(3), file=output, mininterval=0, miniters=1)
    for epoch in epochs:
        batches = tqdm(range(2), file=output, mininterval=0, miniters=1, leave=False)
        for _ in batches:
            batches.set_postfix(loss=next(losses))
        epochs.set_postfix(val_acc=(0.5, 0.6, 0.7)[epoch])
    found = curves(read_one(output.getvalue(), "run.log", epoch_length=2))
    assert found["eval/acc"] == [(1, 0.5), (3, 0.6), (5, 0.7)]


def test_printed_result_of_an_evaluation_wins_over_its_bars_last_batch():
    text = "".join(
        f"epoch {n} loss {loss}\n"
        f"\rValidating: 100%|#| 5/5 [00:00<00:00, 9.00it/s, loss=0.{n}7]\nval_loss=1.{n}11\n"
        for n, loss in enumerate(LOSSES, 1)
    )
    found = curves(read_one(text, "run.log"))
    assert list(found) == ["train/loss", "eval/loss"]
    assert found["eval/loss"][0] == (1, 1.111)


def test_number_between_a_name_and_its_value_is_neither():
    text = "".join(f"Loss after mini-batch {n}00: {x}\n" for n, x in enumerate(LOSSES, 1))
    assert curves(read_one(f"{text}Accuracy for fold 2: 92 %\n", "run.log")) == {
        "train/loss": [(100 * n, loss) for n, loss in enumerate(LOSSES, 1)],
        "final Accuracy": [(600, 92)],
    }
