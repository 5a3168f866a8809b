import json

import pytest

import logbridge
from helpers import actions, cli, losses, read_one, write

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 3, in f\nValueError: no\n'
CANCELLED = "slurmstepd: error: *** {} 7 ON n1 CANCELLED AT 2024-03-01T10:00:00{} ***\n"


def lines(first, end):
    return "".join(f"step {step} | loss {1 / step:.4f}\n" for step in range(first, end))


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("done\n", "finished"),
        (TRACEBACK, "failed"),
        (TRACEBACK + "srun: error: n1: task 0: Exited with exit code 1\n", "failed"),
        (TRACEBACK + CANCELLED.format("STEP", ""), "failed"),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=7.0\n", "failed"),
        ("job.sh: line 9: 41 Segmentation fault (core dumped) python a.py\n", "failed"),
        ("job.sh: line 9: 41 Killed python a.py\n", "killed"),
        (TRACEBACK.replace(": no", ": " + "step 9 | loss nan"), "failed"),
        (TRACEBACK.replace(": no", ": " + "Loss is nan at step 9"), "failed"),
        (TRACEBACK + "Training finished with exit code 1\n", "failed"),
        (CANCELLED.format("JOB", ""), "killed"),
        (CANCELLED.format("STEP", " DUE TO TIME LIMIT") + TRACEBACK, "killed"),
        (CANCELLED.format("JOB", " DUE TO TIME LIMIT") + lines(9, 10), "killed"),
        (TRACEBACK.replace("ValueError: no", "KeyboardInterrupt"), "killed"),
        (TRACEBACK + lines(9, 10), "finished"),
        (CANCELLED.format("JOB", " DUE TO PREEMPTION") + "Resuming\n" + lines(9, 10), "finished"),
        (CANCELLED.format("JOB", " DUE TO JOB REQUEUE") + lines(9, 20), "finished"),
        ("Exception ignored in: <function close>\n" + TRACEBACK, "finished"),
        (TRACEBACK + "Training complete\n", "finished"),
    ],
)
def test_the_end_of_a_log_gives_its_status(ending, status):
    assert read_one(lines(1, 9) + ending, "slurm-7.out").status == status


def test_an_ending_is_found_after_a_long_log_and_after_rows_of_json():
    assert read_one(lines(1, 30_000) + TRACEBACK + "x\n" * 200_000, "a.out").status == "failed"
    rows = "".join(json.dumps(row) + "\n" for row in losses(range(9)))
    assert read_one(rows + TRACEBACK).status == "failed"


def test_the_last_of_joined_launches_gives_the_status():
    write("slurm-1.out", lines(1, 9) + CANCELLED.format("JOB", ""))
    write("slurm-2.out", lines(9, 20) + TRACEBACK)
    (run,) = logbridge.read("slurm-*.out", logbridge.Options(join=True))
    assert run.status == "failed"


def test_a_run_takes_the_status_of_a_log_that_has_since_crashed():
    logbridge.import_logs(write("a.out", lines(1, 9)), "tensorboard")
    report = logbridge.import_logs(write("a.out", lines(1, 9) + TRACEBACK), "tensorboard")
    assert actions(report) == ["appended"]
    assert logbridge.read("tb_logs")[0].status == "failed"


def test_a_followed_pipe_that_ends_in_a_traceback_is_failed():
    done = cli("import", "-f", "--to", "tensorboard", "--json", "-", input=lines(1, 9) + TRACEBACK)
    assert json.loads(done.stdout)["sources"][0]["runs"][0]["status"] == "failed"
    assert logbridge.read("tb_logs")[0].status == "failed"


def test_a_job_that_crashed_before_its_first_point_is_named():
    write("all/slurm-1.out", lines(1, 9))
    write("all/slurm-2.out", "Namespace(lr=1.0)\n" + TRACEBACK)
    assert [file.path for file in logbridge.inspect("all").passed_over_files] == ["all/slurm-2.out"]


def test_a_runs_group_is_its_parent_folder_for_life():
    for path in ("all/bob/sweep/a/log.jsonl", "all/b.jsonl"):
        write(path, losses(range(9)))
    report = logbridge.import_logs("all", "tensorboard")
    assert {run.name: run.group for run in report.runs} == {"bob/sweep/a": "bob/sweep", "b": "all"}
    assert logbridge.inspect("all/b.jsonl").runs[0].group is None
    assert logbridge.import_logs("all/b.jsonl", "tensorboard").runs[0].group == "all"
