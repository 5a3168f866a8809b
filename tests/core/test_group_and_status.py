import json
import os

import pytest

import logbridge
from helpers import actions, cli, losses, read_one, write

BAR = "\r {0}0%|###   | {0}/10 [00:01<00:03]"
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
    for scale, path in enumerate(("all/bob/sweep/a/log.jsonl", "all/b.jsonl"), 1):
        write(path, losses(range(9), scale))
    report = logbridge.import_logs("all", "tensorboard")
    assert {run.name: run.group for run in report.runs} == {"bob/sweep/a": "bob/sweep", "b": "all"}
    assert logbridge.inspect("all/b.jsonl").runs[0].group is None
    assert logbridge.import_logs("all/b.jsonl", "tensorboard").runs[0].group == "all"


@pytest.mark.parametrize(
    ("out", "err", "text", "status"),
    [
        ("job-7.out", "job-7.err", TRACEBACK, "failed"),
        ("job.log", "job.err", TRACEBACK, "failed"),
        ("job.o7", "job.e7", TRACEBACK, "failed"),
        ("stdout.txt", "stderr.txt", TRACEBACK, "failed"),
        (
            "job-7.out",
            "job-7.err",
            "*** JOB 7 ON n1 CANCELLED AT 09:00 DUE TO TIME LIMIT ***\n",
            "killed",
        ),
        ("job-7.out", "job-7.err", " 30%|###   | 3/10 [00:01<00:03]" + TRACEBACK, "failed"),
        ("job-7.out", "job-7.err", TRACEBACK + "100%|######| 10/10 [00:04<00:00]\n", "finished"),
        ("job-7.out", "job-7.err", BAR.format(3) + TRACEBACK + BAR.format(4) + "\n", "failed"),
        ("job-7.out", "job-7.err", BAR.format(1) + TRACEBACK + BAR.format(2) * 5, "finished"),
        ("out/7.out", "err/7.err", TRACEBACK, "failed"),
        ("output_7.txt", "error_7.txt", TRACEBACK, "failed"),
        ("job-7.out", "job-7.err", "srun: error: n1: task 0: Out Of Memory\n", "failed"),
        ("job-7.out", "job-7.err", "Killed\nerror: Detected 1 oom-kill event(s)\n", "failed"),
        ("job-7.out", "job-7.err", "srun: error: n1: task 0: Terminated\n", "killed"),
        ("job.o7", "job.e7", "=>> PBS: job killed: walltime 3620 exceeded limit 3600\n", "killed"),
        ("job-7.out", "job-7.err", "UserWarning: no GPU\n", "finished"),
        ("job-7.out", "job-8.err", TRACEBACK, "finished"),
    ],
)
def test_a_jobs_error_file_gives_its_status(out, err, text, status):
    write(err, text)
    assert read_one(lines(1, 4), out).status == status


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job-7.out", lines(1, 4)),
        (
            "job-7.log",
            "".join(f'{{"step": {n}, "loss": {1 / n}}}\n' for n in range(1, 9)) + "bye\n",
        ),
    ],
    ids=["console", "json"],
)
def test_an_error_that_comes_after_an_import_reaches_the_run(name, text):
    write(f"jobs/{name}", text)
    logbridge.import_logs("jobs", "tensorboard")
    write("jobs/job-7.err", TRACEBACK)
    logbridge.import_logs("jobs", "tensorboard")
    assert logbridge.read("tb_logs")[0].status == "failed"


def test_an_error_from_before_a_requeue_does_not_count():
    os.utime(write("job-7.err", TRACEBACK), (1e9, 1e9))
    assert read_one(lines(1, 4), "job-7.out").status == "finished"
