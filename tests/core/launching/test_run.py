"""`logbridge run`, with real processes and signals."""

import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import logbridge
from helpers import LOGBRIDGE, board, cli, free_port, wait_for, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs signals")]

# It saves every tenth step, and waits at the step in WAIT_AT until the file "go" is there.
TRAINING = """
import os, signal, sys, time
from pathlib import Path

def note(number, _):
    global stopping
    with open("signals", "a") as file:
        file.write(signal.Signals(number).name + " ")
    stopping = number != signal.SIGUSR1

stopping = False
if "--graceful" in sys.argv:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, note)
Path("pid").write_text(str(os.getpid()))
first = int(Path("checkpoint").read_text()) + 1 if os.path.exists("checkpoint") else 1
for step in range(first, 41):
    print(f"step {step} loss {(3 + (first > 1) / 100) / step:.5f}")
    if step % 10 == 0:
        Path("checkpoint").write_text(str(step))
    if str(step) == os.environ.get("CRASH_AT"):
        raise RuntimeError("out of memory")
    if str(step) == os.environ.get("WAIT_AT"):
        Path("waiting").touch()
        while not (stopping or os.path.exists("go")):
            time.sleep(0.01)
    if stopping:
        time.sleep(0.4)
        Path("checkpoint").write_text(str(step))
        print("saved")
        sys.exit(143)
Path("done").touch()
"""
COMMAND = [sys.executable, "train.py", "--lr", "0.01"]


@pytest.fixture(autouse=True)
def training(in_empty_folder, monkeypatch):
    write("train.py", TRAINING)
    monkeypatch.setenv("TMPDIR", str(write("tmp/x", "").parent.absolute()))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture
def start():
    started = []

    def start(*flags, wait_at=25, to="tensorboard"):
        command = [*LOGBRIDGE, "run", "--to", to, "--", *COMMAND, *flags]
        with open("out", "ab") as out:
            how = {"stdout": out, "stderr": out, "start_new_session": True}
            started.append(
                subprocess.Popen(command, env=os.environ | {"WAIT_AT": str(wait_at)}, **how)
            )
        wait_for(Path("waiting").exists)
        os.unlink("waiting")
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(*command, to="tensorboard", flags=(), **how):
    return cli("run", "--to", to, *flags, "--", *(command or COMMAND), **how)


def steps(name="train"):
    return [step for step, _ in board().get(name, {}).get("train/loss", ())]


def statuses(to="tensorboard"):
    return {each.name: each.status for each in logbridge.list_runs(to).runs}


def helpers_of(process):
    """The relay and the importer."""
    training = int(Path("pid").read_text())
    return [child for child in psutil.Process(process.pid).children() if child.pid != training]


def test_output_and_status_pass_through_and_the_run_has_the_command():
    done = run(*COMMAND, "--hf_token", "hf_" + "aB3" * 12)
    assert done.returncode == 0
    assert done.stdout == "".join(f"step {n} loss {3 / n:.5f}\n" for n in range(1, 41))
    (listed,) = logbridge.list_runs("tensorboard").runs
    assert listed.status == "finished" and "train.py --lr 0.01 --hf_token" in listed.source
    assert steps() == list(range(1, 41)) and logbridge.read("tb_logs")[0].config["lr"] == 0.01
    assert all(b"aB3" not in file.read_bytes() for file in Path("tb_logs/train").iterdir())
    assert os.listdir("tmp") == ["x"]


def test_streams_stay_apart_and_bytes_stay_as_they_are():
    code = "import os; os.write(1, os.read(0, 99) + b'\\xff\\r'); os.write(2, b'oops'); os._exit(7)"
    command = [*LOGBRIDGE, "run", "--to", "csv", "-q", "--", sys.executable, "-c", code]
    done = subprocess.run(command, input=b"in", capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr[:4]) == (7, b"in\xff\r", b"oops")


def test_training_on_a_terminal_sees_one():
    ours, theirs = pty.openpty()
    code = "import sys; print('terminal', sys.stdout.isatty(), sys.stderr.isatty())"
    command = [*LOGBRIDGE, "run", "--to", "csv", "--", sys.executable, "-c", code]
    subprocess.run(command, stdout=theirs, stderr=theirs, timeout=60, check=True)
    assert os.read(ours, 4096).startswith(b"terminal True True\r\n")


def test_crash_gives_a_failed_run_and_the_exit_status():
    done = run(env={"CRASH_AT": "15"})
    assert done.returncode == 1 and "RuntimeError: out of memory" in done.stderr
    assert steps() == list(range(1, 16)) and statuses() == {"train": "failed"}


def test_points_arrive_while_it_runs_though_it_never_flushes(start):
    process = start()
    wait_for(lambda: len(steps()) == 25)
    assert statuses() == {"train": "running"} and "step 25" in Path("out").read_text()
    write("go", "")
    assert process.wait(60) == 0 and statuses() == {"train": "finished"}


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["alone", "group"])
def test_sigterm_reaches_it_once_and_the_requeue_gives_one_curve(start, send):
    process = start("--graceful")
    send(process.pid, signal.SIGUSR1)
    wait_for(Path("signals").exists)
    send(process.pid, signal.SIGTERM)
    assert process.wait(60) == 143
    assert Path("signals").read_text() == "SIGUSR1 SIGTERM " and "saved" in Path("out").read_text()
    assert steps() == list(range(1, 26)) and statuses() == {"train": "killed"}

    assert run(*COMMAND, "--graceful").returncode == 0
    assert steps() == list(range(1, 41)) and statuses() == {"train": "finished"}


@pytest.mark.parametrize("to", ["tensorboard", "mlflow=mlflow.db", "wandb", "csv"])
def test_sigkill_and_a_requeue_from_an_earlier_checkpoint_give_one_curve(start, to):
    process = start(to=to)
    os.kill(int(Path("pid").read_text()), signal.SIGKILL)
    assert process.wait(120) == -signal.SIGKILL and statuses(to) == {"train": "killed"}

    process = start("--resume", wait_at=23, to=to)
    wait_for(lambda: statuses(to) == {"train": "running"})
    write("go", "")
    assert process.wait(120) == 0 and statuses(to) == {"train": "finished"}
    where = {"tensorboard": "tb_logs", "csv": "logbridge.csv"}.get(to, to.rpartition("=")[2])
    (stored,) = logbridge.read(where)
    expected = [round((3 + (step > 20) / 100) / step, 5) for step in range(1, 41)]
    assert stored.metrics["train/loss"].values.tolist() == pytest.approx(expected)


def test_sigkill_of_the_whole_job_still_ends_the_run(start):
    process = start()
    # What is still in the pipe dies with the job.
    wait_for(lambda: "step 25 " in Path("out").read_text())
    os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: statuses() == {"train": "killed"})
    assert steps() == list(range(1, 26))


def test_launch_that_starts_over_is_a_run_of_its_own_and_is_the_one_that_is_resumed():
    run()
    os.unlink("checkpoint")
    run(env={"CRASH_AT": "25"})
    run()
    assert statuses() == {"train": "finished", "train~2": "finished"}
    assert steps() == steps("train~2") == list(range(1, 41))


def test_launch_with_another_learning_rate_does_not_carry_on():
    run(env={"CRASH_AT": "25"})
    run(*COMMAND[:-1], "0.5")
    assert steps() == list(range(1, 26)) and steps("train~2") == list(range(21, 41))


PRINTING = """
import os, sys
first, last, status = map(int, os.environ["SPAN"].split())
for step in range(first, last + 1):
    print(f"step {step} loss {(300 + first) / 100 / step:.5f}")
sys.exit(status)
"""


def launches(*each, flags=()):
    """Each is its first step, last step and exit status, and then its arguments."""
    write("train.py", PRINTING)
    for words in map(str.split, each):
        run(*COMMAND[:2], *words[3:], flags=flags, env={"SPAN": " ".join(words[:3])})
    return {name: (steps(name)[0], steps(name)[-1], len(steps(name))) for name in statuses()}


@pytest.mark.parametrize(
    ("each", "spans"),
    [
        (["1 30 1 --model a", "11 15 0 --model b"], [(1, 30), (11, 15)]),
        (["1 30 0", "11 13 1"], [(1, 30), (11, 13)]),
        (["1 20 1", "16 30 0 --lr 5"], [(1, 20), (16, 30)]),
        (["1 20 1 a.yaml", "1 30 1 b.yaml", "11 25 0 a.yaml"], [(1, 25), (1, 30)]),
        (["1 20 1", "1 3 1", "16 30 0"], [(1, 30), (1, 3)]),
        (["1 1 1", "2 10 0"], [(1, 10)]),
        (["1 20 0 --epochs 2", "21 30 0 --ckpt last.pt --epochs=3"], [(1, 30)]),
    ],
)
def test_which_run_a_launch_carries_on(each, spans):
    expected = [(first, last, last - first + 1) for first, last in spans]
    assert list(launches(*each).values()) == expected


def test_name_joins_launches_whose_commands_differ_and_each_keeps_its_output():
    flags = ["--name", "train", "--carry", "log"]
    assert launches("1 20 1 first", "16 30 0 second", flags=flags) == {"train": (1, 30, 30)}
    assert len(os.listdir("tb_logs/train/_files/log")) == 2


def test_launch_leaves_the_run_of_one_that_is_still_training(start):
    process = start()
    wait_for(lambda: len(steps()) == 25)
    assert run().returncode == 0
    assert not logbridge.remove_runs("tensorboard", "train").ok
    write("go", "")
    assert process.wait(60) == 0
    assert steps() == list(range(1, 41)) and steps("train~2") == list(range(21, 41))
    assert not any(each.superseded for each in logbridge.list_runs("tensorboard").runs)


def test_output_that_a_wrong_flag_kept_from_arriving_can_be_imported():
    done = run(flags=["--step-key", "iter"])
    (command,) = re.findall(r"try again: logbridge (.*)", done.stderr)
    assert done.returncode == cli(*shlex.split(command)).returncode == 0 and len(steps()) == 40


def test_output_completes_the_run_of_a_job_that_died_with_its_node(start):
    process = start()
    wait_for(lambda: len(steps()) == 25)
    importer_first = sorted(helpers_of(process), key=lambda each: -each.nice())
    for each in importer_first:
        each.suspend()
    os.killpg(process.pid, signal.SIGKILL)
    importer_first[0].kill()
    process.wait()
    write("train.out", "".join(f"step {n} loss {3 / n:.5f}\n" for n in range(1, 31)))
    assert logbridge.import_logs("train.out", "tensorboard").counts == {"appended": 1}
    assert steps() == list(range(1, 31))


def test_importing_its_output_later_adds_no_second_run():
    write("train.out", run().stdout)
    assert logbridge.import_logs("train.out", "tensorboard").counts == {"unchanged": 1}


@pytest.mark.parametrize("victim", ["main", "helpers"])
def test_training_outlives_our_processes(start, victim):
    process = start()
    wait_for(steps)
    for each in [process] if victim == "main" else helpers_of(process):
        each.kill()
    time.sleep(0.2)
    write("go", "")
    wait_for(Path("done").exists)
    wait_for(lambda: "step 40" in Path("out").read_text() and len(steps()) == 40)
    assert process.wait(60) == (0 if victim == "helpers" else -signal.SIGKILL)


def test_dead_tracker_costs_neither_the_training_nor_the_other_trackers_nor_the_output():
    done = run(flags=["--to", f"mlflow=http://127.0.0.1:{free_port()}"])
    assert done.returncode == 0 and steps() == list(range(1, 41))
    (kept,) = Path("tmp").glob("*/output.log")
    assert kept.read_text() == done.stdout and str(kept) in done.stderr


def test_full_disk_does_not_stop_it():
    code = "for n in range(1, 30001): print(f'step {n} loss {1 / n:.7f}')"
    limited = ["sh", "-c", 'ulimit -f 64; exec "$@"', "sh", *LOGBRIDGE, "run", "--to", "csv", "--"]
    done = subprocess.run([*limited, sys.executable, "-c", code], capture_output=True, timeout=120)
    assert done.returncode == 0 and done.stdout.count(b"\n") == 30000
    assert b"disk is full" in done.stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_disk_under_its_output_does_not_stop_it():
    with open("/dev/full", "wb") as full:
        command = [*LOGBRIDGE, "run", "--to", "tensorboard", "--", *COMMAND]
        assert subprocess.run(command, stdout=full, stderr=full, timeout=60).returncode == 0
    assert steps() == list(range(1, 41))


def test_reader_that_closes_the_pipe_is_noticed():
    command = [*LOGBRIDGE, "run", "--to", "csv", "--", "yes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(2) == b"y\n"
        process.stdout.close()
        assert process.wait(60) == -signal.SIGPIPE


def test_process_that_it_leaves_behind_is_not_waited_for_and_can_write_on():
    script = "(while [ ! -e go ]; do sleep 0.05; done; echo late) & echo early"
    with open("out", "wb") as out:
        command = [*LOGBRIDGE, "run", "--to", "csv", "--", "sh", "-c", script]
        assert subprocess.run(command, stdout=out, timeout=60).returncode == 0
    write("go", "")
    wait_for(lambda: Path("out").read_text() == "early\nlate\n")


def test_wrong_usage_starts_nothing_and_a_missing_program_is_127():
    assert run(to="tensorbord").returncode == 2 and not Path("pid").exists()
    assert run(flags=["--config", "missing.yaml"]).returncode == 2 and not Path("pid").exists()
    assert run("./no-such-program").returncode == 127
