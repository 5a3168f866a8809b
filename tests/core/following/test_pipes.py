import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from helpers import LOGBRIDGE, losses, wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="makes named pipes"),
]

FOLLOW = ["import", "--follow", "--to", "tensorboard"]
SYNTAXES = {
    "console": ("", "step={0} loss={1:.6f}\n"),
    "jsonl": ("", '{{"step": {0}, "loss": {1}}}\n'),
    "csv": ("step,loss\n", "{0},{1}\n"),
}


@contextmanager
def following(*arguments):
    with subprocess.Popen([*LOGBRIDGE, *FOLLOW, *arguments], stdin=subprocess.PIPE) as process:
        try:
            yield process.stdin
            process.stdin.close()
            assert process.wait(60) == 0
        finally:
            process.kill()


def times(run="stdin"):
    try:
        events = EventAccumulator(f"tb_logs/{run}", size_guidance={"scalars": 0}).Reload()
        return {point.step: point.wall_time for point in events.Scalars("train/loss")}
    except Exception:
        return {}  # not written yet


def send(pipe, text, last_step, run="stdin"):
    """Return the moments between which the text arrived, a rounding's width apart."""
    before = time.time() - 0.001
    pipe.write(text.encode())
    pipe.flush()
    wait_for(lambda: last_step in times(run))
    return before, time.time() + 0.001


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("first", [5, 30_000], ids=["short", "long"])
def test_lines_with_no_clock_take_their_arrival_time(syntax, first):
    header, line = SYNTAXES[syntax]
    batches = [range(1, first + 1), range(first + 1, first + 3), range(first + 3, first + 5)]
    spans = []
    with following("-") as pipe:
        for batch in batches:
            text = header * (not spans) + "".join(line.format(n, 1 / n) for n in batch)
            spans.append(send(pipe, text, batch[-1]))
        while_followed = times()
    assert times() == while_followed
    for batch, (earliest, latest) in zip(batches, spans, strict=True):
        assert all(earliest <= while_followed[step] <= latest for step in batch)


def test_lines_with_a_clock_keep_it():
    rows = [row | {"timestamp": 1_700_000_000 + row["step"]} for row in losses([1, 2, 3])]
    with following("-") as pipe:
        for row in rows:
            send(pipe, json.dumps(row) + "\n", row["step"])
    assert times() == {row["step"]: row["timestamp"] for row in rows}


def test_start_time_moves_the_arrivals_and_keeps_their_distance():
    with following("-", "--start-time", "2023-11-14T22:13:20Z") as pipe:
        first = send(pipe, "step,loss\n1,0.5\n2,0.4\n", 2)
        second = send(pipe, "3,0.3\n", 3)
    assert times()[1] == 1_700_000_000
    assert second[0] - first[1] <= times()[3] - times()[1] <= second[1] - first[0]


def test_named_pipes_are_followed_until_the_last_one_ends():
    os.mkfifo("first")
    os.mkfifo("second")
    with following("first", "second"):
        with open("first", "wb") as pipe:
            send(pipe, "step,loss\n1,0.5\n2,0.4\n", 2, "first")
        with open("second", "wb") as pipe:
            send(pipe, "step,loss\n1,0.75\n2,0.5\n", 2, "second")
            earliest, latest = send(pipe, "3,0.25\n", 3, "second")
    assert earliest <= times("second")[3] <= latest


def test_frames_of_an_opening_progress_bar_do_not_use_up_the_times_of_later_lines():
    def frame(step):
        return f"\r {step}%|#  | {step}/100 [00:01<00:03,  1.00it/s, loss={1 / step:.3f}]"

    with following("-") as pipe:
        send(pipe, "".join(map(frame, range(1, 10))), 8)
        send(pipe, "\n", 9)
        earliest, latest = send(pipe, frame(10) + "\n", 10)
    assert earliest <= times()[10] <= latest


def test_the_same_text_piped_again_keeps_its_first_arrival_times():
    text = b"step,loss\n1,0.5\n2,0.25\n"
    subprocess.run([*LOGBRIDGE, *FOLLOW, "-"], input=text, check=True)
    first = times()
    for command in (FOLLOW, [word for word in FOLLOW if word != "--follow"]):
        subprocess.run([*LOGBRIDGE, *command, "-"], input=text, check=True)
        assert times() == first != {}
