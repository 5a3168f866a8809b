"""What the samples of the console dialects do not show."""

import pytest

import logbridge
from helpers import curves, read_one, report_on, write

WIPE = "\r" + " " * 60 + "\r"


def bar(done, total=1000):
    return f"\r{100 * done // total:3d}%|##  | {done}/{total} [00:{done % 60:02d}<00:10, 9.8it/s]"


def logged(step, per_epoch=1000):
    return f"{{'loss': {step}.5, 'learning_rate': 1e-05, 'epoch': {round(step / per_epoch, 2)}}}\n"


def loss_steps(text):
    return [step for step, _ in curves(read_one(text, "run.out"))["train/loss"]]


def test_trainer_step_is_the_frame_drawn_again_and_not_the_stale_one():
    text = "".join(bar(step - 3) + WIPE + logged(step) + bar(step) for step in (10, 20, 30))
    assert loss_steps(text + "\n") == [10, 20, 30]


def test_trainer_dicts_held_back_by_a_buffer_get_their_own_steps():
    steps = [1, 10, 20, 30]
    frames = "".join(bar(step) + WIPE + bar(step) for step in steps) + bar(37) + "\n"
    assert loss_steps(frames + "".join(map(logged, steps))) == steps


def test_trainer_messages_between_dicts_shift_no_step():
    text = bar(50) + WIPE + "a sample\n" + bar(50)
    text += "".join(bar(step) + WIPE + logged(step) + bar(step) for step in (100, 200, 300))
    assert loss_steps(text + "\n") == [100, 200, 300]


def test_trainer_steps_come_from_epochs_only_if_one_interval_fits():
    banner = "Num Epochs = 1\nTotal optimization steps = {}\n"
    steps = list(range(10, 170, 10))
    assert loss_steps(banner.format(160) + "".join(logged(s, 160) for s in steps)) == steps
    vague = banner.format("100,000") + "".join(logged(s, 100_000) for s in (1000, 2000, 3000))
    assert loss_steps(vague) == [0, 1, 2]


def test_trainer_steps_are_never_invented():
    text = bar(0) + bar(1000) + "\n" + "".join(map(logged, (100, 200, 300)))
    assert loss_steps(text) == [0, 1, 2]
    assert "the Trainer prints no steps" in report_on(text, "run.out").warnings[0]


def test_trainer_dict_survives_a_frame_drawn_over_it():
    text = "".join(bar(s) + WIPE + logged(s).replace("\n", " ") + bar(s) for s in range(10, 99, 10))
    assert loss_steps(text + "\n") == list(range(10, 99, 10))


def test_trainer_that_resumed_in_the_same_file_is_one_run():
    def launch(*steps):
        return bar(0) + "".join(bar(s) + WIPE + logged(s) + bar(s) for s in steps) + "\n"

    assert loss_steps(launch(100, 200, 300) + launch(200, 300, 400)) == [100, 200, 300, 400]


def test_trainer_is_recognised_when_its_first_dict_lies_far_past_the_head():
    frames = "".join(bar(step, 9000) for step in range(9000))
    text = frames + bar(9000, 9000) + WIPE + logged(9000, 9000) + bar(9000, 9000) + "\n"
    assert report_on(text, "run.out").reader == "trainer-console"
    assert loss_steps(text) == [9000]


def test_keras_line_that_opens_with_its_duration():
    text = "".join(f"Epoch {n}/3\n8s - loss: 0.{9 - n} - val_loss: 0.{n}\n" for n in (1, 2, 3))
    run = read_one(text, "run.log")
    assert (run.reader, curves(run)["train/loss"]) == (
        "keras-console",
        [(1, 0.8), (2, 0.7), (3, 0.6)],
    )


def test_keras_is_recognised_when_one_epoch_fills_the_head():
    frames = "".join(f"\r{n}/9000 [==>...] - ETA: 5s - loss: 0.9" + "\b" * 40 for n in range(9000))
    text = f"Epoch 1/1\n{frames}\r9001/9000 [=====] - 61s 1s/step - loss: 0.5\n"
    assert curves(read_one(text, "run.out")) == {"train/loss": [(1, 0.5)]}


def titan(rank, step):
    return f"[rank{rank}]:step: {step}  loss: {step}.{rank + 1}  memory: 2.0GiB(8%)  tps: 5\n"


def test_rank_that_lags_is_no_restart_but_a_resume_is():
    first = "".join(titan(rank, step) for rank in (0, 1) for step in (1, 2, 3))
    assert curves(read_one(first, "run.out"))["train/loss"] == [(1, 1.1), (2, 2.1), (3, 3.1)]
    resumed = "".join(titan(rank, step) for step in (2, 3) for rank in (1, 0))
    run = read_one(first + resumed.replace("  memory", "5  memory"), "run.out")
    assert curves(run)["train/loss"] == [(1, 1.1), (2, 2.15), (3, 3.15)]


def test_damaged_line_of_a_dialect_is_reported_and_chatter_is_not():
    text = titan(0, 1) + "took 5 s\nstep: 2  loss: 2." + titan(0, 2) + titan(0, 3)
    (warning,) = report_on(text, "run.out").warnings
    assert "line 3: two lines have run together" in warning


@pytest.mark.parametrize(
    "line",
    [
        "Epoch(train) [{0}][6/6]  lr: 0.1  data_time: 1  loss: 0.{0}\nEpoch(val) [{0}][2/2]  {1}",
        "step: {0}  loss: 0.{0}  memory: 1.39GiB(1.46%)  tps: 900  mfu: 2.1%  {1}",
        "Epoch {0} loss: 0.{0}  {1}",
    ],
)
@pytest.mark.parametrize("first", ["AP", "PCK"])
def test_threshold_after_a_word_is_part_of_the_name(line, first):
    scores = first + ": 0.{0}1  AP .5: 0.{0}7  AP .75: 0.{0}3"
    text = "".join(line.format(n, scores.format(n)) + "\n" for n in (1, 2, 3))
    found = {
        name.rpartition("/")[2]: series.values.tolist()
        for name, series in read_one(text, "run.out").metrics.items()
    }
    assert [found[name] for name in (first, "AP .5", "AP .75")] == [
        [0.11, 0.21, 0.31],
        [0.17, 0.27, 0.37],
        [0.13, 0.23, 0.33],
    ]


def test_value_before_a_colon_is_no_part_of_a_name():
    text = "".join(f"Epoch {n} loss {v}: 12.{n}s\n" for n, v in enumerate((0.9, 0.45, 0.45), 1))
    assert curves(read_one(text, "run.out"))["train/loss"] == [(1, 0.9), (2, 0.45), (3, 0.45)]


def test_document_that_quotes_a_training_is_read_only_by_name():
    readme = write("repo/README.md", "Expect:\n" + titan(0, 1) + titan(0, 2))
    assert len(list(logbridge.read(readme))) == 1
    with pytest.raises(logbridge.LogbridgeError):
        list(logbridge.read("repo"))


@pytest.mark.parametrize(
    "own",
    [
        lambda step: titan(0, step),
        lambda step: bar(step) + WIPE + logged(step) + bar(step) + "\n",
        lambda step: f"Epoch {step}/9\n5/5 - 1s - loss: 0.{step}\n",
        lambda step: f"[{step}]\ttrain-rmse:0.{step}\n",
    ],
)
def test_own_prints_among_a_dialect_are_read_and_settings_are_not(own):
    plain = "".join("aux_loss: 0.01\n" + own(step) for step in (1, 2, 3))
    assert not report_on(plain, "run.out").left_out
    dialect = curves(read_one("".join(map(own, (1, 2, 3))), "run.out"))
    assert curves(read_one(plain, "run.out")) == dialect
    mixed = "".join(own(step) + f"held-out accuracy: 0.{step}\n" for step in (1, 2, 3))
    prints = {"held-out accuracy": [(1, 0.1), (2, 0.2), (3, 0.3)]}
    assert curves(read_one(mixed, "run.out")) == dialect | prints
    assert not report_on(mixed, "run.out").left_out


@pytest.mark.parametrize(
    ("start", "key", "evaluation"),
    [
        ("", "lm loss:", "valid loss at iteration {} | lm loss value:"),
        ("", "lm loss", "validation loss at iteration {} | LM loss:"),
        ("samples/sec: 5.1 |", "lm_loss:", "validation results at iteration {} | lm_loss value:"),
    ],
)
def test_forks_of_megatron_share_its_curves(start, key, evaluation):
    text = "".join(
        f"{start} iteration {step}/ 90 | elapsed time per iteration (ms): 8.1 | {key} 0.{step} |\n"
        f" {evaluation.format(step)} 1.{step} |\n"
        for step in (1, 2)
    )
    found = curves(read_one(text, "run.out"))
    assert found["train/loss"] == [(1, 0.1), (2, 0.2)]
    assert found["eval/loss"] == [(1, 1.1), (2, 1.2)]


@pytest.mark.parametrize("key", ["loss", "valid_loss"])
def test_old_fairseq_validation_has_no_speed(key):
    text = "".join(
        f"| epoch 00{e} | loss 0.{e} | wps 90 | num_updates {e}0\n"
        f"| epoch 00{e} | valid on 'valid' subset | {key} 1.{e} | num_updates {e}0\n"
        for e in (1, 2)
    )
    assert curves(read_one(text, "run.out"))["eval/loss"] == [(10, 1.1), (20, 1.2)]
