import os
import subprocess

import pytest

import logbridge
from helpers import LOGBRIDGE, board, losses, write

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")

IMPORT = "import --to tensorboard run.jsonl"
FULL = "error: cannot write to stdout: No space left on device\n"


@pytest.fixture(autouse=True)
def log(in_empty_folder):
    write("run.jsonl", losses([1, 2, 3]))


def run(command, redirection="", stdout=None):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *LOGBRIDGE, *command.split()]
    done = subprocess.run(shell, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=300)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    "command",
    ["inspect run.jsonl", "inspect --json run.jsonl", "plugins", "--help", "--version"],
)
def test_full_stdout_gives_one_line(command):
    assert run(command, ">/dev/full") == (1, FULL)


def test_import_and_verify_are_carried_out_with_a_full_stdout():
    assert run(IMPORT, ">/dev/full") == (1, FULL)
    assert logbridge.verify("run.jsonl", "tensorboard").ok
    assert run("verify --to tensorboard run.jsonl", ">/dev/full") == (1, FULL)


def test_import_is_carried_out_when_stderr_is_full_too():
    assert run(IMPORT, ">/dev/full 2>&1") == (1, "")
    assert list(board()) == ["run"]


def test_full_stdout_is_no_failure_if_nothing_is_printed():
    assert run(f"{IMPORT} --quiet", ">/dev/full") == (0, "")


def test_closed_stdout_gives_one_line():
    assert run(IMPORT, ">&-") == (1, "error: cannot write to stdout: Bad file descriptor\n")
    assert list(board()) == ["run"]


@pytest.mark.parametrize("command", ["inspect run.jsonl", f"{IMPORT} --json", "--help"])
def test_closed_pipe_ends_quietly(command):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert run(command, stdout=pipe) == (1, "")
