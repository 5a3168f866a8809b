"""Numbers that are no curves stay out, and a user's own prints come in."""

import base64
import random

import pytest

from helpers import curves, read_one, report_on

LOSSES = [0.91, 0.62, 0.67, 0.45, 0.48, 0.38, 0.31, 0.33]
EXPECTED = list(enumerate(LOSSES, 1))


def blob(n):
    return base64.b64encode(random.Random(n).randbytes(58)).decode()


JUNK = {
    "source line in the prefix": lambda n, line: f"[train.py:{100 + n % 2 * 17}] {line}",
    "source line as a field": lambda n, line: f"train.py[line:{88 + n % 2}] - INFO: {line}",
    "warnings": lambda n, line: f"{line}\n/opt/lib/ops.py:{n * 37}: UserWarning: slow path",
    "traceback": lambda n, line: f'{line}\n  File "train.py", line {n * 13}, in main',
    "settings": lambda n, line: "batch_size: 32\nlr: 0.001\ndropout: 0.1\n" * (n == 1) + line,
    "best so far": lambda n, line: f"{line}\nbest loss so far: {min(LOSSES[:n])}",
    "improved": lambda n, line: (
        f"{line}\nloss improved from {min(LOSSES[: n - 1])} to {LOSSES[n - 1]}, saving"
        if n > 1 and LOSSES[n - 1] == min(LOSSES[:n])
        else line
    ),
    "base64": lambda n, line: f"{line}\n{blob(n)}",
    "rate of a bar": lambda n, line: (
        f"100%|##########| 50/50 [00:0{n}<00:00, {20 + n * 1.37:.2f}it/s]\n{line}"
    ),
}


@pytest.mark.parametrize("junk", JUNK)
def test_junk_gives_no_curve_and_no_doubt(junk):
    text = "".join(JUNK[junk](n, f"epoch {n} loss {loss}") + "\n" for n, loss in EXPECTED)
    assert curves(read_one(text, "run.log")) == {"train/loss": EXPECTED}
    assert report_on(text, "run.log").doubts == []


@pytest.mark.parametrize("link", [" ", ": ", "="])
@pytest.mark.parametrize("key", ["joint", "point", "format", "basis", "info_nce", "nano", "l2"])
def test_key_stays_whole(key, link):
    text = "".join(f"step {n} loss {loss} {key}{link}{n / 16}\n" for n, loss in EXPECTED)
    found = curves(read_one(text, "run.log"))
    assert found == {"train/loss": EXPECTED, key: [(n, n / 16) for n, _ in EXPECTED]}


@pytest.mark.parametrize("form", ["step {step} zib_score {value}", "zib_score: {value}"])
def test_own_prints_beside_the_lines_of_a_trainer_are_read_at_its_steps(form):
    text = ""
    for n, loss in EXPECTED:
        logged = {"loss": loss, "grad_norm": 1 + loss, "learning_rate": 5e-5, "epoch": n / 8}
        text += f"\r{100 * n // 8:3}%|{'#' * n:10}| {10 * n}/80 [00:0{n}<00:09,  9.50it/s]\n"
        text += f"{logged}\n"
        if n % 2 == 0:
            text += form.format(step=10 * n, value=n / 16) + "\n"
    found = curves(read_one(text, "run.log"))
    assert found["train/loss"] == [(10 * n, loss) for n, loss in EXPECTED]
    assert found["zib_score"] == [(20, 0.125), (40, 0.25), (60, 0.375), (80, 0.5)]
