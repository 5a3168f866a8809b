import json
import math
import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import logbridge
from helpers import actions, board, cli, curves, losses, wait_for, write
from logbridge import Options, Workers, _workers
from logbridge._records import slices

PLUGIN = """
import os, time
from logbridge import Attachment, Content, Facts, Reader, Row, hookimpl

class Pid(Reader):
    name = "pid"

    def detect(self, source):
        return source.name.endswith(".pid")

    def read(self, source):
        text = "".join(source.chunks())
        if text == "hang":
            open(f"{source.path}.{os.getpid()}", "w").close()
            time.sleep(600)
        yield Facts(config={"pid": os.getpid()})
        yield from (Row(step, {"loss": len(source.name) / step}) for step in (1, 2, 3))
        if text == "lambda":
            empty = Content(0, lambda: open(os.devnull, "rb"))
            yield Attachment(kind="files", key="a.txt", content=empty)

@hookimpl
def logbridge_readers():
    return [Pid()]
"""


class Counted(Workers):
    """Keeps its futures, since what fails on a worker is done in the caller without a word."""

    def __init__(self, count=None):
        super().__init__(count)
        self.futures = []

    def submit(self, *arguments):
        self.futures.append(super().submit(*arguments))
        return self.futures[-1]

    @property
    def did_the_work(self):
        return bool(self.futures) and not any(each.exception() for each in self.futures)


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(_workers, "_usable_cores", lambda: 2)


@pytest.fixture
def any_work_pays(two_cores, monkeypatch):
    monkeypatch.setattr(_workers, "_WORTH_PROCESSES", 1)
    monkeypatch.setattr(_workers, "_LIGHTEST_TASK", 1)


def write_project(runs=6):
    draw = random.Random(0).random
    for run in range(runs):
        values = [round(2 / step + draw() / 9, 5) for step in range(1, 30)]
        write(f"p/r{run}/log.jsonl", [{"step": n, "loss": v} for n, v in enumerate(values, 1)])
        lines = (f"step {n} loss {v} lr 0.1\n" for n, v in enumerate(values, 1))
        write(f"p/slurm/job-{run}.out", "".join(lines))
    write("p/notes.txt", "We trained for a while.\n")
    write("p/scores.csv", "a,b\n1,2.5\n3,4.5\n")
    write("p/metrics.jsonl", bytes(5000))


def told(report, folder):
    text = json.dumps(report.to_dict()).replace(report.batch, "")
    return text.replace(str(Path(folder).resolve()), "").replace(folder, "")


@pytest.mark.parametrize("count", [None, 2])
def test_project_gives_the_same_report_and_runs_with_workers(count, any_work_pays):
    write_project()
    alone = logbridge.import_logs("p", "tensorboard=board-1")
    for file in Path(os.environ["XDG_CACHE_HOME"]).rglob("*.txt"):
        file.unlink()
    with Counted(count) as workers:
        shared = logbridge.import_logs("p", "tensorboard=board-2", executor=workers)
    assert workers.did_the_work
    assert actions(shared) == ["created"] * 6 and shared.passed_over_files and not shared.ok
    assert told(shared, "board-2") == told(alone, "board-1")
    assert board("board-2") == board("board-1")


def test_small_work_starts_no_process(two_cores):
    write_project()
    with Counted() as workers:
        logbridge.import_logs("p", "tensorboard", executor=workers)
    assert not workers.futures


def test_library_caller_gets_no_process_unless_asked(any_work_pays):
    options = Options(plugins=[write("plugin.py", PLUGIN)])
    for name in ("a", "bb", "ccc"):
        write(f"p/{name}.pid", "x")

    def pids(executor):
        report = logbridge.inspect("p", options, executor=executor)
        return {run.config["pid"] for run in report.runs}

    assert pids(None) == {os.getpid()}
    with Workers() as workers:
        assert os.getpid() not in pids(workers)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux has it")
def test_command_uses_the_cores_that_its_job_may():
    allowed = os.sched_getaffinity(0)
    if len(allowed) < 2:
        pytest.skip("it needs two cores")
    write("plugin.py", PLUGIN)
    for name in ("a", "bb", "ccc", "dddd"):
        write(f"p/{name}.pid", "x" * 2**21)

    def is_read_in_its_own_process(cores):
        command = [
            sys.executable,
            "-m",
            "logbridge",
            "inspect",
            "--json",
            "--plugin=plugin.py",
            "p",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, preexec_fn=lambda: os.sched_setaffinity(0, cores)
        ) as process:
            sources = json.load(process.stdout)["sources"]
        return {each["runs"][0]["config"]["pid"] for each in sources} == {process.pid}

    assert is_read_in_its_own_process({min(allowed)})
    assert not is_read_in_its_own_process(allowed)


def test_run_that_cannot_leave_its_worker_is_read_in_the_caller(any_work_pays):
    options = Options(plugins=[write("plugin.py", PLUGIN)], carry=["files"])
    write("p/a.pid", "lambda")
    write("p/bb.pid", "x")
    with Workers() as workers:
        report = logbridge.inspect("p", options, executor=workers)
    assert report.ok and [run.attachments for run in report.runs] == [{"files": 1}, {}]
    with Workers(2) as workers:
        failed, other = logbridge.inspect("p", options, executor=workers).sources
    assert "its worker" in failed.error and other.runs


@pytest.mark.slow
def test_workers_end_when_their_command_is_killed():
    write("plugin.py", PLUGIN)
    write("p/a.pid", "hang")
    write("p/b.pid", "hang")
    command = [sys.executable, "-m", "logbridge", "inspect", "-j2", "--plugin=plugin.py", "p"]
    with subprocess.Popen(command) as process:
        wait_for(lambda: list(Path("p").glob("*.pid.*")))
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert workers
    wait_for(lambda: all(not w.is_running() or w.status() == "zombie" for w in workers), 20)


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it signals a process group")
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_ends_workers_that_are_in_the_middle_of_a_log(presses):
    write("plugin.py", PLUGIN)
    for name in "abcdef":
        write(f"p/{name}.pid", "hang")
    command = [sys.executable, "-m", "logbridge", "inspect", "-j2", "--plugin=plugin.py", "p"]
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            wait_for(lambda: list(Path("p").glob("*.pid.*")))
            for _ in range(presses):
                os.killpg(process.pid, signal.SIGINT)
            assert process.wait(60) != 0
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_import_ends_well_where_only_some_workers_can_start():
    write_project()
    script = """
import os, logbridge
from logbridge import _workers
_workers._WORTH_PROCESSES, _workers._usable_cores = 1, lambda: 2
forks = iter([os.fork])
def fork():
    for first in forks:
        return first()
    raise BlockingIOError
os.fork = fork
with logbridge.Workers() as workers:
    report = logbridge.import_logs("p", "csv", executor=workers)
print(report.counts["created"], next(forks, "tried"))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert done.stdout == "6 tried\n"


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python cannot be told before")
def test_new_processes_run_no_file_of_the_current_folder(monkeypatch):
    monkeypatch.setattr(_workers, "_can_fork", lambda: False)
    write("signal.py", "open('ran', 'w')")
    with Workers(1) as workers:
        assert workers.submit(os.getpid).result() != os.getpid()
    assert not Path("ran").exists() and "PYTHONSAFEPATH" not in os.environ


@pytest.mark.parametrize("is_renamed", [True, False])
def test_large_log_that_is_rotated_under_its_slices_fails(is_renamed, monkeypatch):
    log = write("run.jsonl", losses(range(1, 40_000)))
    monkeypatch.setattr(slices, "_SLICE", 1)
    monkeypatch.setattr(slices, "_SMALLEST_FILE", 1)

    def rotate(done, total):
        if done > 0.5 and not Path("run.1").exists():
            (os.rename if is_renamed else shutil.copy)(log, "run.1")
            write(log, losses(range(40_000, 80_000)) if is_renamed else "")

    (source,) = logbridge.inspect(log, progress=rotate).sources
    assert "replaced or cut while it was read" in source.error


def large_log(ending):
    draw, lines = random.Random(1).random, []
    for step in range(1, 9001):
        row = {"step": step, "loss": math.nan if step % 3001 == 0 else draw(), "ü": {"x": step % 7}}
        lines.append(
            json.dumps(row | ({"val_loss": draw()} if step > 8000 else {}), ensure_ascii=False)
        )
    lines[4000], lines[7000] = lines[4000][:20], "Killed"
    return "\r\n".join(lines).encode() + ending


@pytest.mark.parametrize("ending", [b"", b"\r\n", b'\r\n{"step": 9001, "lo'])
def test_large_log_is_the_same_whole_in_slices_and_on_workers(ending, any_work_pays, monkeypatch):
    write("run.jsonl", large_log(ending))

    def read(executor=None):
        runs = []
        report = logbridge.inspect(
            "run.jsonl", executor=executor, on_source=lambda _, found: runs.extend(found)
        )
        return report.to_dict(), repr(curves(runs[0]))

    whole = read()
    assert "line 4001" in str(whole[0]) and "line 7001" in str(whole[0])
    monkeypatch.setattr(slices, "_SLICE", 1)
    monkeypatch.setattr(slices, "_SMALLEST_FILE", 1)
    assert read() == whole
    with Counted() as workers:
        assert read(workers) == whole
    assert workers.did_the_work and len(workers.futures) > 1


def test_mark_of_a_sliced_log_serves_when_it_has_grown(monkeypatch):
    write("run.jsonl", losses(range(1, 20_000)))
    with monkeypatch.context() as patch:
        patch.setattr(slices, "_SLICE", 1)
        patch.setattr(slices, "_SMALLEST_FILE", 1)
        logbridge.import_logs("run.jsonl", "tensorboard")
    write("run.jsonl", losses(range(1, 20_010)))
    assert actions(logbridge.import_logs("run.jsonl", "tensorboard")) == ["appended"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_large_log_in_another_encoding_is_read_whole(encoding, monkeypatch):
    text = "".join(json.dumps(row) + "\n" for row in losses(range(1, 20_000)))
    write("run.jsonl", text.encode(encoding))
    monkeypatch.setattr(slices, "_SLICE", 1)
    monkeypatch.setattr(slices, "_SMALLEST_FILE", 1)
    (source,) = logbridge.inspect("run.jsonl").sources
    assert (source.runs[0].points, source.skipped_lines) == (19_999, 0)


def test_workers_write_new_runs_and_keep_names_apart_that_differ_in_case(monkeypatch):
    from logbridge_plugins.tensorboard.sink import TensorBoardSink

    logs = [logbridge.Log(name, losses([1, 2], scale)) for name, scale in (("a/X", 1), ("a/x", 2))]
    logbridge.import_logs(logs, "tensorboard=alone")
    monkeypatch.setattr(TensorBoardSink, "write", None)
    with ThreadPoolExecutor(2) as threads:
        assert (
            actions(logbridge.import_logs(logs, "tensorboard", executor=threads)) == ["created"] * 2
        )
    assert board() == board("alone") and len({name.lower() for name in board()}) == 2


def test_worker_that_sees_another_disk_leaves_the_writing_to_the_caller():
    class Elsewhere(ThreadPoolExecutor):
        """While a task runs, the destination's path leads to another folder."""

        def submit(self, work, *arguments):
            done, is_there = Future(), Path("tb_logs").exists()
            if is_there:
                os.rename("tb_logs", "aside")
                write("tb_logs/.logbridge.lock", "")
            try:
                done.set_result(work(*arguments))
            except Exception as error:
                done.set_exception(error)
            if is_there:
                os.rename("tb_logs", "other-disk")
                os.rename("aside", "tb_logs")
            return done

    write("run.jsonl", losses([1, 2]))
    assert logbridge.import_logs("run.jsonl", "tensorboard", executor=Elsewhere()).ok
    assert list(board()) == ["run"] and os.listdir("other-disk") == [".logbridge.lock"]


def test_run_that_no_one_can_write_fails_alone():
    write("p/a/log.jsonl", losses([1, 2]))
    write("p/b/log.jsonl", losses([1, 2], 3))
    write("tb_logs/a", "a file in the way")
    with ThreadPoolExecutor(2) as threads:
        report = logbridge.import_logs("p", "tensorboard", executor=threads)
    assert actions(report) == ["failed", "created"]


@pytest.mark.skipif(os.name != "posix", reason="run needs it")
def test_training_does_not_inherit_the_limit_on_numpys_threads(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    code = "import os; print(os.environ.get('OPENBLAS_NUM_THREADS'))"
    assert cli("run", "--to", "csv", "--", sys.executable, "-c", code).stdout == "None\n"
