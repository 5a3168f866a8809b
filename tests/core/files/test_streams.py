"""A job that prints each epoch's results to stdout, and its bars to stderr, is one run."""

import os
import random

import pytest

import logbridge
from helpers import actions, board, curves, write

BATCHES = 40
DRAWN = (7, 14, 21, 28, 35, 40)


def job(epochs, title="Epoch {}", seed=1, level=0):
    """Its stdout and its stderr, a piece for each epoch."""
    output, errors = [], []
    for epoch in epochs:
        noise = random.Random(f"{seed} {epoch}")
        losses = [2 / (epoch + n / BATCHES) + noise.random() / 4 + level for n in range(BATCHES)]
        frames = (
            f"\r{title.format(epoch)}: {100 * n // BATCHES:3d}%|##  | {n}/{BATCHES} "
            f"[00:{n:02d}<00:10, 9.8it/s, loss={losses[n - 1]:.4f}]"
            for n in DRAWN
        )
        errors.append("".join(frames) + "\n")
        mean = sum(losses) / BATCHES
        output.append(f"Epoch {epoch} train_loss: {mean:.4f} val_loss: {mean + seed / 9:.4f}\n")
    return output, errors


def save(output, errors, paths=("job-7.out", "job-7.err")):
    for path, pieces in zip(paths, (output, errors), strict=True):
        write(f"p/{path}", "".join(pieces))


def steps(run, name):
    return run.metrics[name].steps.tolist()


@pytest.mark.parametrize("title", ["Epoch {}", "Training"])
@pytest.mark.parametrize(
    "paths",
    [
        ("job-7.out", "job-7.err"),
        ("job-7.log", "job-7.err"),
        ("job.o7", "job.e7"),
        ("train_stdout.log", "train_stderr.log"),
        ("out/7.out", "err/7.err"),
    ],
)
def test_results_of_each_epoch_go_to_the_last_step_of_its_bar(paths, title):
    output, errors = job(range(1, 6), title)
    save(output[:4], errors, paths)
    (run,) = logbridge.read("p")
    assert steps(run, "train/loss") == [BATCHES * e + n for e in range(5) for n in DRAWN]
    assert steps(run, "eval/loss") == steps(run, "train/loss_epoch") == [40, 80, 120, 160]


@pytest.mark.parametrize("title", ["Epoch {}", "Training"])
@pytest.mark.parametrize("first", [0, 1])
def test_results_may_count_from_0_or_1_and_skip_epochs(first, title):
    output, errors = job(range(1, 11), title)
    save([output[n].replace(f"Epoch {n + 1}", f"Epoch {n + first}") for n in (0, 4, 9)], errors)
    (run,) = logbridge.read("p")
    assert steps(run, "eval/loss") == [40, 200, 400]


def test_validation_before_training_is_at_step_0():
    output, errors = job(range(1, 5), "Training")
    save(["Epoch 0 val_loss: 2.9000\n", *output], errors)
    (run,) = logbridge.read("p")
    assert steps(run, "eval/loss") == [0, 40, 80, 120, 160]


def test_fold_stays_joined_when_only_the_bars_of_the_next_have_begun():
    output, errors = job(range(1, 5))
    save(output, errors + job(range(1, 3), seed=2)[1])
    assert [len(run.files) for run in logbridge.inspect("p").runs] == [2, 1]


def test_each_job_of_an_array_keeps_its_own_streams():
    for seed in range(40):
        save(*job(range(1, 5), seed=seed), (f"job-7_{seed}.out", f"job-7_{seed}.err"))
    found = [{file[:-4] for file in run.files} for run in logbridge.inspect("p").runs]
    assert sorted(map(len, found)) == [1] * 40


def test_trainings_of_one_job_pair_up_in_their_order():
    first, second = job(range(1, 5)), job(range(1, 7), seed=2)
    save(first[0] + second[0], first[1] + second[1])
    ends = [(steps(r, "train/loss")[-1], steps(r, "eval/loss")[-1]) for r in logbridge.read("p")]
    assert ends == [(160, 160), (240, 240)]


def test_requeued_job_with_two_streams_each_is_one_run():
    save(*job(range(1, 6)))
    save(*job(range(6, 11)), ("job-8.out", "job-8.err"))
    (run,) = logbridge.read("p")
    assert steps(run, "eval/loss") == list(range(40, 401, 40))


@pytest.mark.parametrize(
    ("output", "errors"),
    [
        (job(range(1, 9))[0], job(range(1, 4), seed=2)[1]),
        (job(range(5, 9))[0], job(range(1, 9), "Training", seed=2)[1]),
        (job(range(1, 5))[0], job(range(1, 5), seed=2)[1] + job(range(1, 5))[1]),
        (job(range(1, 9))[0], job(range(1, 9), level=0.3)[1]),
        (["Namespace(epochs=4)\n", *job(range(1, 5))[0]], job(range(1, 9), seed=2)[1]),
        (job(range(1, 5))[0], job(range(1, 9), "Training")[1]),
    ],
    ids=["past the bars", "later start", "two fit", "other losses", "ended", "too many passes"],
)
def test_error_file_that_does_not_fit_stays_apart(output, errors):
    save(output, errors)
    assert {len(run.files) for run in logbridge.inspect("p").runs} == {1}


def test_error_file_of_an_earlier_day_stays_apart():
    save(*job(range(1, 5)))
    os.utime("p/job-7.err", (1.7e9, 1.7e9))
    assert len(list(logbridge.read("p"))) == 2


def test_killed_job_whose_buffer_was_lost_is_one_run():
    output, errors = job(range(1, 9))
    save(output[:3], [*errors, "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2024-03-01 ***\n"])
    assert [run.status for run in logbridge.read("p")] == ["killed"]


@pytest.mark.parametrize(("title", "lag"), [("Epoch {}", 0), ("Epoch {}", 3), ("Training", 1)])
def test_it_stays_one_run_while_both_grow(title, lag):
    output, errors = job(range(1, 9), title)
    for done in range(1, 9):
        save(output[: max(done - lag, 0)], errors[:done])
        report = logbridge.import_logs("p", "tensorboard")
        assert "refused" not in actions(report)
    ((name, stored),) = board().items()
    (run,) = logbridge.read("p")
    assert stored.keys() == curves(run).keys()
    assert logbridge.verify("p", "tensorboard").ok, name
