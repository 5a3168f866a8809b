"""A training on the other end of the pipe runs as it would without logbridge."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import logbridge
from helpers import LOGBRIDGE, cli, curves, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="signals")]

FOLLOW = ["import", "--follow", "--to", "tensorboard"]
# More than a pipe holds, so it can be written only if it is read.
MUCH = b"".join(b"step %d | loss %.5f\n" % (n, 1 / n) for n in range(3, 9000))
TRACEBACK = 'Traceback (most recent call last):\n  File "t.py", line 1\nRuntimeError: no memory\n'


@pytest.fixture
def start():
    started = []

    def start(*arguments):
        with open("out", "wb") as out, open("err", "wb") as err:
            how = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err, "bufsize": 0}
            started.append(subprocess.Popen([*LOGBRIDGE, *arguments], **how))
        started[-1].stdin.write(b"step 1 | loss 2.5\nstep 2 | loss 1.5\n")
        wait_for(lambda: "step 2" in Path("out").read_text() + Path("err").read_text())
        return started[-1]

    # Under `nohup`, logbridge would inherit that a hang-up is ignored.
    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield start
    signal.signal(signal.SIGHUP, earlier)
    for process in started:
        process.kill()
        process.wait()


def stored(name="stdin"):
    try:
        (run,) = logbridge.read(f"tb_logs/{name}")
    except logbridge.LogbridgeError:
        return None, 0
    return run.status, len(curves(run)["train/loss"])


@pytest.mark.parametrize(
    ("arguments", "error", "status"),
    [
        ([*FOLLOW, "--tz", "Nowhere", "-"], "--tz Nowhere", 2),
        ([*FOLLOW, "--nmae", "x", "-"], "--nmae", 2),
        (["import", "--folow", "--to", "tensorboard", "-"], "--folow", 2),
        (["import", "-qf", "--to", "tensorbaord", "-"], "tensorbaord", 2),
        (FOLLOW, "PATH", 2),
        ([*FOLLOW[:-1], "tensorboard=out/board", "--quiet", "-"], "Not a directory", 1),
    ],
)
def test_an_error_is_printed_at_once_and_the_pipe_is_read_to_its_end(
    start, arguments, error, status
):
    process = start(*arguments)
    wait_for(lambda: error in Path("err").read_text())
    process.terminate()
    process.communicate(MUCH, timeout=60)
    assert process.returncode == status and MUCH in Path("out").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_after_a_signal_the_run_is_killed_and_takes_the_rest(start, number):
    process = start(*FOLLOW, "--json", "-")
    process.send_signal(number)
    wait_for(lambda: stored() == ("killed", 2))
    process.communicate(MUCH, timeout=60)
    assert (process.returncode, stored()) == (0, ("killed", 8999))
    assert json.loads(Path("out").read_text())["ok"] and MUCH in Path("err").read_bytes()


def test_a_second_signal_ends_it(start):
    process = start(*FOLLOW, "-")
    process.terminate()
    wait_for(lambda: stored()[0] == "killed")
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == -signal.SIGINT


def test_a_terminal_that_hangs_up_twice_does_not_end_it(start):
    process = start(*FOLLOW, "-")
    process.send_signal(signal.SIGHUP)
    wait_for(lambda: stored()[0] == "killed")
    process.send_signal(signal.SIGHUP)
    process.communicate(MUCH, timeout=60)
    assert (process.returncode, stored()) == (0, ("killed", 8999))


def test_a_schedulers_warning_changes_nothing(start):
    process = start(*FOLLOW, "-")
    process.send_signal(signal.SIGUSR1)
    process.communicate(MUCH, timeout=60)
    assert (process.returncode, stored()) == (0, ("finished", 8999))


def test_a_closed_stdout_stops_nothing():
    how = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*LOGBRIDGE, *FOLLOW, "-"], **how) as process:
        process.stdout.close()
        process.stdin.write(MUCH)
    assert stored() == ("finished", 8997)


@pytest.mark.parametrize(
    ("header", "row"),
    [("", "step {} | loss {}\n"), ("step,loss\n", "{},{}\n"), ("", '{{"step": {}, "loss": {}}}\n')],
    ids=["console", "csv", "jsonl"],
)
def test_a_pipe_that_ends_in_a_traceback_has_failed(header, row):
    cli(*FOLLOW, "-", input=header + "".join(row.format(n, 1 / n) for n in range(1, 9)) + TRACEBACK)
    assert stored() == ("failed", 8)


def test_a_second_training_through_a_pipe_of_the_same_name_is_another_run():
    for loss in (2.5, 7.5):
        rows = f"step 1 | loss {loss}\nstep 2 | loss {loss / 2}\n"
        done = cli(*FOLLOW, "--name", "exp", "-", input=rows)
        assert done.returncode == 0
    assert stored("exp") == stored("exp~2") == ("finished", 2)


def test_a_deletion_is_printed_once_under_quiet(start):
    process = start(*FOLLOW, "--quiet", "-")
    process.stdin.write(b"step 3 | loss 1.25\nstep 4 | loss 1.0\n")
    wait_for(lambda: stored()[1] == 4)
    process.communicate(b"step 3 | loss 1.125\n", timeout=60)
    assert Path("err").read_text().count("deleted 2 stored points") == 1
