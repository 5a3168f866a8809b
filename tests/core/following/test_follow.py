import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import logbridge
from helpers import LOGBRIDGE, board, losses, wait_for, write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="stops the command by signal"),
]

COUNTING = """
import json, logbridge
class Counting(logbridge.Reader):
    name = "counting"
    def detect(self, source): return source.head.startswith(b"{")
    def read(self, source):
        for line in source.lines():
            yield logbridge.Row(None, json.loads(line))
        print(source.line, file=open("lines-read", "a"))
@logbridge.hookimpl
def logbridge_readers(): return [Counting()]
"""
WRITER = """
import json, sys, time
start, scale = int(sys.argv[1]), float(sys.argv[2])
with open("run.jsonl", "ab", buffering=0) as log:
    for step in range(start, 120):
        line = json.dumps({"step": step, "loss": scale / step, "timestamp": time.time()}) + "\\n"
        log.write(line[:20].encode())
        time.sleep(0.02)
        log.write(line[20:].encode())
    if scale == 1:
        time.sleep(60)
"""


@contextmanager
def following(*arguments, stop=signal.SIGTERM, status=0, **how):
    command = [*LOGBRIDGE, "import", "--follow", "--to", "tensorboard", *map(str, arguments)]
    with open("said", "wb") as said:
        process = subprocess.Popen(command, stdout=said, stderr=said, **how)
    try:
        wait_for(lambda: "Following" in Path("said").read_text())
        yield process
        if stop:
            process.send_signal(stop)
        assert process.wait(60) == status, Path("said").read_text()
    finally:
        process.kill()


def add(path, content):
    with open(path, "ab") as file:
        file.write(write("addition", content).read_bytes())


def steps(run="run", tag="train/loss"):
    try:
        return [step for step, _ in board().get(run, {}).get(tag, [])]
    except Exception:
        return []  # caught between a replacement's two files


def reaches(expected, run="run"):
    wait_for(lambda: steps(run) == list(expected))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_waits_for_the_file_and_for_a_half_written_line(stop):
    with following("run.csv", stop=stop):
        write("run.csv", "step,loss\n1,0.5\n2,0.75\n3,0.12")
        reaches([1, 2])
        add("run.csv", "5\n")
        reaches([1, 2, 3])
    assert board()["run"]["train/loss"][-1] == (3, 0.125)


def test_writer_that_is_killed_and_resumed_ends_as_a_plain_import():
    with following("run.jsonl"):
        writer = subprocess.Popen([sys.executable, "-c", WRITER, "1", "1"])
        try:
            wait_for(lambda: len(steps()) > 40)
        finally:
            writer.kill()
            writer.wait()
        subprocess.run([sys.executable, "-c", WRITER, "30", "2"], check=True)
        reaches(range(1, 120))
    logbridge.import_logs("run.jsonl", "tensorboard=plain")
    assert board() == board("plain") and logbridge.verify("run.jsonl", "tensorboard").ok


@pytest.mark.parametrize("counter", ["step", "loss2"], ids=["counted", "numbered"])
def test_long_log_is_not_read_again_for_new_rows(counter):
    def rows(span):
        return [{counter: n, "loss": 1 / (n + 1), "elapsed": n % 20_000 * 0.25} for n in span]

    write("run.jsonl", rows(range(30_000)))
    with following("run.jsonl", "--plugin", write("counting.py", COUNTING)):
        reaches(range(30_000))
        for end in (30_010, 30_020):
            add("run.jsonl", rows(range(end - 10, end)))
            reaches(range(end))
        first, *later = map(int, Path("lines-read").read_text().split())
        assert first == 30_000 and max(later) < 5_000
    assert "rewritten" not in Path("said").read_text()
    assert logbridge.verify("run.jsonl", "tensorboard").ok


def test_resume_in_a_long_log_and_a_follower_that_is_killed():
    write("run.jsonl", losses(range(30_000)))
    with following("run.jsonl", stop=signal.SIGKILL, status=-9):
        reaches(range(30_000))
        add("run.jsonl", losses([10_000, 10_001], scale=2))
        reaches(range(10_002))
        add("run.jsonl", losses([10_002], scale=2))
        reaches(range(10_003))
    assert steps() == list(range(10_003))
    add("run.jsonl", losses([10_003]))
    assert logbridge.import_logs("run.jsonl", "tensorboard").counts == {"appended": 1}
    assert logbridge.verify("run.jsonl", "tensorboard").ok


@pytest.mark.parametrize("moved", [True, False], ids=["renamed", "truncated"])
def test_rotation_goes_on_in_the_same_run(moved):
    write("out/run.jsonl", losses([1, 2]))
    with following("out"):
        reaches([1, 2])
        if moved:
            add("out/run.jsonl", losses([3]))
            os.rename("out/run.jsonl", "out/run.jsonl.1")
        write("out/run.jsonl", losses([4, 5]))
        reaches([1, 2, 3, 4, 5] if moved else [1, 2, 4, 5])
    assert list(board()) == ["run"]


def test_a_file_that_is_written_anew_from_an_earlier_step_is_no_rotation():
    write("run.jsonl", losses([1, 2, 3, 4]))
    with following("run.jsonl"):
        reaches([1, 2, 3, 4])
        write("run.jsonl", losses([3], scale=1.1))
        reaches([3], "run~2")
    assert steps() == [1, 2, 3, 4]


def test_table_that_is_written_anew_with_another_column_is_no_rotation():
    write("run.csv", "loss,step\n0.5,1\n0.25,2\n")
    with following("run.csv"):
        reaches([1, 2])
        write("run.csv", "acc,loss,step\n,0.5,1\n,0.25,2\n1,0.125,3\n")
        reaches([1, 2, 3])
    assert list(board()) == ["run"]


def test_new_checkpoint_new_run_and_rewritten_state():
    def state(steps):
        return json.dumps({"log_history": losses(steps)}, indent=1)

    write("out/a/checkpoint-2/trainer_state.json", state([1, 2]))
    with following("out"):
        reaches([1, 2], "a")
        write("out/a/checkpoint-4/trainer_state.json", state([1, 2, 3, 4]))
        write("out/b/trainer_state.json", state([5, 6, 7]))
        reaches([1, 2, 3, 4], "a")
        reaches([5, 6, 7], "b")
        write("out/b/trainer_state.json", state([5, 6, 8]))
        reaches([5, 6, 8], "b")
    assert logbridge.verify("out", "tensorboard").ok


def test_join_takes_in_each_new_file():
    write("slurm-9.out", "".join(f"step={s} loss=9.{s}\n" for s in (10, 20, 30, 40)))
    with following("--join", "slurm-*.out"):
        reaches([10, 20, 30, 40], "slurm-9")
        write("slurm-10.out", "".join(f"step={s} loss=1.{s}\n" for s in (30, 40, 50)))
        reaches([10, 20, 30, 40, 50], "slurm-9")


def test_stdin_is_followed_to_its_end():
    with following("-", stop=None, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"".join(b"step=%d loss=0.%d\n" % (n, n) for n in range(1, 5)))
        process.stdin.flush()
        reaches([1, 2, 3, 4], "stdin")
        process.stdin.write(b"step=5 loss=0.5\n")
        process.stdin.close()
    assert steps("stdin") == [1, 2, 3, 4, 5]


def test_destination_that_is_away_for_a_while_catches_up():
    write("away", "a file where a folder is needed")
    with following(write("run.jsonl", losses([1, 2])), "--to", "tensorboard=away/tb"):
        reaches([1, 2])
        add("run.jsonl", losses([3]))
        reaches([1, 2, 3])
        os.remove("away")
        wait_for(lambda: board("away/tb") == board())


def test_table_rotated_long_after_its_last_row_goes_on_without_its_header():
    os.utime(write("run.csv", "step,loss\n1,0.5\n2,0.25\n"), (1e9, 1e9))
    with following("run.csv"):
        reaches([1, 2])
        write("run.csv", "3,0.125\n4,0.0625\n")
        reaches([1, 2, 3, 4])


def test_another_training_that_replaces_the_file_never_erases_the_first():
    write("run.json", json.dumps({"log_history": losses([1, 2, 3])}))
    with following("run.json"):
        reaches([1, 2, 3])
        write("run.json", json.dumps({"log_history": losses([1, 2], scale=2)}))
        reaches([1, 2], "run~2")
    assert steps() == [1, 2, 3]


def test_second_file_of_a_followed_training_adds_to_its_run():
    rows = [{"step": step, "loss": 1 / (step + step % 3)} for step in range(1, 21)]
    write("lab/exp/log.jsonl", rows[:10])
    write("lab/other/log.jsonl", losses(range(5), 9))
    with following("lab"):
        wait_for(lambda: len(board()) == 2)
        lines = (
            f"step {r['step']} | loss {r['loss']:.4f} | acc 0.{r['step']:02}\n" for r in rows[:10]
        )
        write("lab/slurm/job-7.out", "".join(lines))
        wait_for(lambda: "train/acc" in board().get("exp", ()))
        write("lab/exp/log.jsonl", rows)
        wait_for(lambda: len(board().get("exp", {}).get("train/loss", ())) == 20)
    assert {name: len(run) for name, run in board().items()} == {"exp": 2, "other": 1}
