import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import logbridge
from helpers import actions, board, cli, curves, losses, write
from logbridge import Options

SECRET = "hf_" + "q7Zt" * 9


def state(rows):
    return json.dumps({"log_history": rows, "max_steps": 99})


def found(path="out", **options):
    return {run.name: run for run in logbridge.read(path, Options(**options))}


@pytest.fixture
def archive():
    for step in (2, 4, 10):
        write(f"out/bert/checkpoint-{step}/trainer_state.json", state(losses(range(1, step + 1))))
        write(f"out/bert/checkpoint-{step}/model.safetensors", b"\0" * 64)
        write(f"out/bert/checkpoint-{step}/training_args.bin", b"cos\nmkdir\n(S'unpickled'\ntR.")
    write("out/bert/args.json", json.dumps({"lr": 0.1, "hub_token": SECRET}))
    write("out/bert/tokenizer.json", json.dumps({"model": {"vocab": {"a": 1}}}, indent=1))
    write("out/sweep/lr 0.1/metrics.csv", "step,loss\n1,0.5\n2,0.25\n")
    write("out/sweep/lr 0.1/hparams.yaml", f"lr: 0.1\nurl: https://me:{SECRET}@host/x\n")
    write("out/sweep/lr 0.2.jsonl.gz", gzip.compress(write("plain", losses([1, 2])).read_bytes()))
    write("out/data/train.jsonl", [{"text": "a", "label": n} for n in range(3)])
    os.symlink("..", "out/sweep/loop")
    os.symlink("bert", "out/a-link")
    return ["bert", "sweep/lr 0.1", "sweep/lr 0.2"]


def test_archive_imported_twice_gives_its_runs_with_config_and_no_credential(archive):
    to = ["tensorboard=out/tb", "csv=out/all.csv", "wandb=out", "mlflow=sqlite:///out/mlflow.db"]
    said = ""
    for action in ("created", "unchanged"):
        done = cli("import", "--json", *(f"--to={each}" for each in to), "out")
        report = json.loads(done.stdout)
        assert report["counts"] == {action: 12}
        said += done.stdout + done.stderr
    assert list(board("out/tb")) == archive
    assert len(board("out/tb")["bert"]["train/loss"]) == 10
    assert report["passed_over"]["weights and pickles"] == 6 and not os.path.exists("unpickled")
    assert found("out/tb")["bert"].config == {"lr": 0.1, "hub_token": "***", "max_steps": 99}
    written = [
        path
        for path in Path("out").rglob("*")
        if path.is_file() and not {"bert", "sweep"} & {path.parts[1]}
    ]
    assert SECRET not in said and not any(SECRET.encode() in path.read_bytes() for path in written)


def test_output_of_an_earlier_import_is_passed_over(archive):
    logbridge.import_logs("out", ["tensorboard=out/tb", "csv=out/all.csv"])
    assert list(found()) == archive


def test_second_pass_reads_only_what_changed(archive):
    logbridge.import_logs("out", "tensorboard")
    write("out/sweep/lr 0.1/metrics.csv", "step,loss\n1,0.5\n2,0.25\n3,0.125\n")
    report = logbridge.import_logs("out", "tensorboard")
    assert [source.runs[0].name for source in report.sources if source.read] == ["sweep/lr 0.1"]
    assert report.counts == {"unchanged": 2, "appended": 1}
    assert logbridge.import_logs("out", "tensorboard", Options(names="original")).counts == {
        "refused": 3
    }
    assert logbridge.import_logs("out", ["tensorboard", "csv"]).counts == {
        "unchanged": 3,
        "created": 3,
    }


@pytest.mark.parametrize("ages", [(300, 100, 200), (0, 0, 0)], ids=["by time", "copied"])
def test_checkpoint_that_a_resume_abandoned_is_left_out(ages):
    histories = {
        2: losses([1, 2]),
        4: losses([1, 2]) + losses([3, 4], scale=2),
        6: losses(range(1, 7)),
    }
    for (step, rows), age in zip(histories.items(), ages, strict=True):
        os.utime(
            write(f"out/checkpoint-{step}/trainer_state.json", state(rows)), (1e9 - age, 1e9 - age)
        )
    assert curves(found()["out"])["train/loss"][-1] == (4, 0.4)
    assert "checkpoint-6" in logbridge.inspect("out").sources[0].warnings[0]


def test_richest_log_of_a_run_is_taken_with_times_from_another():
    def progress(row):
        return {
            "current_steps": row["step"],
            "total_steps": 9,
            "percentage": 1,
            "throughput": "0.00",
            "total_tokens": 0,
            "loss": round(row["loss"], 4),
            "elapsed_time": f"0:0{row['step']}:00",
        }

    rows = [row | {"grad_norm": row["step"]} for row in losses([1, 2, 5])]
    write("out/a/trainer_log.jsonl", [progress(row) for row in rows])
    write(
        "out/a/slurm-7.out", "".join(f"step={row['step']} loss={row['loss']:.3f}\n" for row in rows)
    )
    logbridge.import_logs("out", "tensorboard")
    write("out/a/trainer_state.json", state(rows))
    (run,) = found(start_time=0).values()
    assert (run.name, run.reader) == ("a", "trainer-state")
    assert run.metrics["train/grad_norm"].times.tolist() == [60, 120, 300]
    assert actions(logbridge.import_logs("out", "tensorboard")) == ["rewritten"]


def test_event_files_of_the_same_training_lend_their_times():
    from tensorboardX import SummaryWriter

    write("out/a/trainer_state.json", state(losses([1, 2])))
    with SummaryWriter("out/a/runs/Mar01_host") as writer:
        for row in losses([1, 2]):
            writer.add_scalar("train/loss", row["loss"], row["step"], walltime=1e9 + row["step"])
    (run,) = found().values()
    assert run.metrics["train/loss"].times.tolist() == [1e9 + 1, 1e9 + 2]
    assert run.metrics["train/loss"].values[1] == 1 / 3


def test_different_trainings_in_one_folder_stay_apart():
    write("out/a/log.jsonl", losses([1, 2, 3]))
    write("out/a/metrics.csv", "step,loss\n1,7\n2,6\n3,5\n")
    assert list(found()) == ["a", "a/metrics"]


def test_one_bad_file_never_stops_the_rest():
    write("out/a.csv", "step;loss\n1;1,234\n2;1,125\n")
    write("out/b.jsonl.gz", b"\x1f\x8b\x08 damaged" * 9)
    write("out/c.jsonl", losses([1, 2]))
    report = logbridge.import_logs("out", "tensorboard")
    assert report.counts == {"created": 1, "failed": 2} and not report.ok


def test_skip_globs_and_name_prefix(archive):
    assert list(found(skip=["sweep/*.gz", "bert", "a-link"], name="old")) == ["old/sweep/lr 0.1"]
    assert list(found("out/sweep/lr*.gz")) == ["lr 0.2"]
    with pytest.raises(logbridge.LogbridgeError, match="no file matches"):
        found("out/*.nothing")


def test_join_makes_one_run_of_a_job_restarted_into_new_files():
    write("slurm-9.out", "".join(f"step={s} loss=9.{s}\n" for s in (10, 20, 30, 40)))
    write("slurm-8.out", "CUDA error: out of memory\n")
    assert logbridge.import_logs("slurm-*.out", "tensorboard", Options(join=True)).ok
    write("slurm-10.out", "".join(f"step={s} loss=1.{s}\n" for s in (30, 40, 50, 60)))
    (run,) = found("slurm-*.out", join=True).values()
    assert curves(run) == {
        "train/loss": [(10, 9.1), (20, 9.2), (30, 1.3), (40, 1.4), (50, 1.5), (60, 1.6)]
    }
    assert actions(logbridge.import_logs("slurm-*.out", "tensorboard", Options(join=True))) == [
        "rewritten"
    ]


def test_jobs_and_any_executor_give_the_same_runs(archive):
    from distributed import Client, LocalCluster

    logbridge.import_logs("out", "tensorboard=serial")
    done = cli("import", "--to", "tensorboard=processes", "--jobs", "2", "out")
    assert "created appended unchanged refused failed tensorboard 3 0 0 0 0" in " ".join(
        done.stdout.split()
    )
    with ThreadPoolExecutor(2) as threads:
        logbridge.import_logs("out", "tensorboard=threads", executor=threads)
    with (
        LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        assert logbridge.import_logs("out", "tensorboard=dask", executor=client.get_executor()).ok
    assert board("serial") == board("processes") == board("threads") == board("dask")


def test_structured_log_wins_over_its_capture_whatever_their_names():
    for name in ("seed1", "seed1 again"):
        write(f"out/{name}.jsonl", losses([1, 2, 3, 4]))
    write("out/slurm-1.out", "".join(f"step={s} loss={1 / (s + 1):.3f}\n" for s in (1, 2, 3, 4)))
    write("out/slurm-2.out", "".join(f"step={s} loss={9 / s:.3f}\n" for s in (1, 2, 3, 4)))
    assert sorted(found()) == ["seed1", "seed1 again", "slurm-2"]


def test_run_that_only_begins_like_another_and_each_checkpoints_own_results_are_kept():
    write("out/summary.csv", "step,loss\n1,2.3\n2,1.1\n3,0.9\n")
    write("out/runs/b/metrics.csv", "step,loss\n1,2.3\n2,0.7\n")
    for step in (100, 200):
        write(
            f"out/c/checkpoint-{step}/results.jsonl",
            [{"step": step, "acc": a} for a in (step, step)],
        )
    assert sum(len(series) for run in found().values() for series in run.metrics.values()) == 7


@pytest.mark.parametrize(
    ("first", "later"),
    [("a.csv", "a.jsonl"), ("a.jsonl", "a.csv"), ("e/metrics.jsonl", "e/history.jsonl")],
)
def test_new_neighbour_takes_no_imported_runs_name(first, later):
    for name, scale in ((first, 1), (later, 2)):
        table = f"step,loss\n1,{scale}\n2,{scale / 4}\n"
        write(f"out/{name}", table if name.endswith("csv") else losses([1, 2], scale))
        report = logbridge.import_logs("out", "tensorboard")
    assert report.counts == {"unchanged": 1, "created": 1} and len(board()) == 2
    assert logbridge.verify("out", "tensorboard").ok
