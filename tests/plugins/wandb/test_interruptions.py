"""Imports that are killed, or that run at once. LOGBRIDGE_KILLS sets the number of moments."""

import os
import random
import subprocess
import threading
import time
from pathlib import Path

import pytest

import logbridge
from helpers import LOGBRIDGE, actions, losses, wait_for, write

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("LOGBRIDGE_KILLS", 3))


def start(project):
    command = [*LOGBRIDGE, "import", "--to", f"wandb={project}", "--project", project, "run.jsonl"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def finish(project):
    (action,) = actions(logbridge.import_logs("run.jsonl", f"wandb={project}", project=project))
    verdict = actions(logbridge.verify("run.jsonl", f"wandb={project}", project=project))
    assert verdict == ["matches"]
    return action


def prepare(moment, rows, **more):
    """Make the next import a creation, an append or a rewrite, in turn."""
    project, kind = f"p{moment}", ("create", "append", "rewrite")[moment % 3]
    abandoned = losses(range(10)) + losses(range(10, 20), 2) * (kind == "rewrite")
    if kind != "create":
        write("run.jsonl", abandoned)
        assert finish(project) == "created"
    write("run.jsonl", abandoned + losses(range(10, rows), **more))
    return project, kind


def wait_for_earlier_requests(server):
    """Call it from a request, to have the server first finish what a killed import sent."""
    wait_for(lambda: len(server.connections) == 1)


def test_an_import_killed_while_it_writes_files_is_finished_by_the_next():
    def state():
        files = [Path(top, name) for top, _, names in os.walk(project) for name in names]
        return sum(file.stat().st_size for file in files)

    seeded, rows, cut_off = random.Random(0), 15_000, 0
    for moment in range(KILLS):
        project, _ = prepare(moment, rows, **{f"layer{n}": 0.5 for n in range(10)})
        enough = state() + seeded.randrange(1, 250 * rows)
        with start(project) as process:
            while process.poll() is None and wait_for(lambda: state() + 1) <= enough:
                time.sleep(0.001)
            process.kill()
        action = finish(project)
        cut_off += process.returncode not in (0, 1) and action != "unchanged"
        assert [path.suffix for path in Path(project).rglob("*") if path.is_file()] == [".wandb"]
    assert cut_off


def test_an_import_killed_while_it_uploads_is_finished_by_the_next(server):
    def in_order(operation):
        if operation == "Runs":
            wait_for_earlier_requests(server)

    def kill_at_the_moment(operation):
        """Moments lie before and after each request, from the upload's first to the very last."""
        if seen or operation in ("UpsertBucket", "RunResumeStatus"):
            seen.append(operation)
        if len(seen) == last or (seen and operation == final):
            server.before, server.after = in_order, lambda operation: None
            process.kill()

    seeded = random.Random(0)
    for moment in range(KILLS):
        project, kind = prepare(moment, 1500)
        last, seen = seeded.randrange(1, 13), []
        final = "DeleteRun" if kind == "rewrite" else "Runs"
        server.before = server.after = kill_at_the_moment
        with start(project) as process:
            assert process.wait() != 0
        finish(project)
        (run,) = (run for run in server.runs.values() if run.project == project)
        assert (len(run.rows), run.state) == (1500, "finished")


def test_the_next_import_waits_for_an_upload_that_outlives_a_killed_one(server):
    psutil = pytest.importorskip("psutil")
    uploaders, may_go_on, listed_too_soon = [], threading.Event(), []

    def before(operation):
        if operation == "UpsertBucket" and not uploaders:
            started = psutil.Process(process.pid).children(recursive=True)
            uploaders.extend(each for each in started if each.ppid() != process.pid)
            for each in uploaders:
                each.suspend()
            process.kill()
        elif uploaders and operation == "Runs":
            listed_too_soon.append(not may_go_on.is_set())
            wait_for_earlier_requests(server)

    def go_on():
        may_go_on.set()
        for each in uploaders:
            each.resume()

    project, _ = prepare(2, 1500)
    server.before = before
    with start(project) as process:
        assert process.wait() != 0
    threading.Timer(1, go_on).start()
    assert finish(project) == "rewritten"
    assert uploaders and listed_too_soon and not any(listed_too_soon)
    assert len(server.only_run().rows) == 1500


def test_rows_that_land_while_the_next_import_decides_cost_only_that_import(server):
    is_held, may_land = threading.Event(), threading.Event()

    def before(operation):
        if operation == "file_stream" and not is_held.is_set():
            is_held.set()
            process.kill()
            may_land.wait(60)
        elif operation == "RunFiles" and is_held.is_set():
            may_land.set()
            wait_for_earlier_requests(server)

    project, _ = prepare(2, 1500)
    server.before = before
    with start(project) as process:
        assert process.wait() != 0
    logbridge.import_logs("run.jsonl", f"wandb={project}", project=project)
    assert may_land.is_set()
    assert {20, 1500} & {len(run.rows) for run in server.runs.values()}
    finish(project)
    assert len(server.only_run().rows) == 1500


@pytest.mark.parametrize("store", ["folder", "server"])
def test_two_imports_at_once_make_one_run(store, request):
    server = request.getfixturevalue("server") if store == "server" else None
    write("run.jsonl", losses(range(5000)))
    assert [process.wait() for process in [start("p"), start("p")]] == [0, 0]
    assert finish("p") == "unchanged"
    assert len(server.runs if server else list(Path("p").rglob("*.wandb"))) == 1
