"""Running it again. The sink contract covers each tracker; this covers the host's choices."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import logbridge
from helpers import LOGBRIDGE, actions, board, cli, losses, wait_for, write
from logbridge import Options

KILLS = int(os.environ.get("LOGBRIDGE_KILLS", "3"))


def imported(content, name="run.jsonl", to="tensorboard", replace=False, **options):
    return logbridge.import_logs(write(name, content), to, Options(**options), replace=replace)


def message(report):
    return report.runs[0].outcomes[0].message


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_copied_and_touched_log_writes_nothing():
    imported(losses([1, 2]))
    before = files("tb_logs")
    os.mkdir("elsewhere")
    os.utime(shutil.copy("run.jsonl", "elsewhere"), (5, 5))
    assert actions(logbridge.import_logs("elsewhere/run.jsonl", "tensorboard")) == ["unchanged"]
    assert logbridge.verify("elsewhere/run.jsonl", "tensorboard").ok
    assert files("tb_logs") == before


@pytest.mark.parametrize("to", ["tensorboard", "csv", "mlflow", "wandb"])
def test_log_cut_at_any_row_then_whole_ends_as_one_imported_once(to):
    rows = [{"lr": 0.1}, *losses([10, 20]), {"step": 20, "val_acc": 0.2}, *losses([30, 40, 50])]
    rows += [*losses([30, 40], scale=2), {"step": 10, "val_acc": 0.1}, *losses([50, 60], scale=2)]
    rows = [row | {"elapsed": 1.5 * at} for at, row in enumerate(rows)]
    names = [f"cut{cut}.jsonl" for cut in range(2, len(rows))]
    for cut, name in enumerate(names, 2):
        write(name, rows[:cut])
    assert logbridge.import_logs(names, to).ok
    report = logbridge.import_logs([write(name, rows) for name in names], to)
    assert set(actions(report)) == {"appended", "rewritten"}
    assert set(actions(logbridge.verify(names, to))) == {"matches"}


@pytest.mark.parametrize(
    "text",
    [
        "".join(json.dumps(row) + "\n" for row in losses([1, 2, 3, 1, 2])),
        "epoch,iter,loss\n1,5,0.91\n1,10,0.82\n2,5,0.73\n2,10,0.64\n",
        json.dumps({"log_history": losses([1, 2, 3]), "max_steps": 3}, indent=1),
    ],
    ids=["lines", "table", "document"],
)
def test_log_cut_at_any_byte_is_never_refused_when_whole(text):
    for size in random.Random(0).sample(range(len(text)), 30):
        imported(text[:size], to=f"tensorboard={size}")
        assert imported(text, to=f"tensorboard={size}").ok, size
        assert logbridge.verify("run.jsonl", f"tensorboard={size}").ok, size


def test_rewritten_state_file_appends_and_a_changed_setting_costs_a_warning():
    def state(steps, **more):
        return json.dumps({"global_step": steps[-1], "log_history": losses(steps), **more})

    imported(state([1, 2], max_steps=5, best_metric=1))
    report = imported(state([1, 2, 3], max_steps=9, best_metric=2))
    assert actions(report) == ["appended"] and "(max_steps)" in report.runs[0].outcomes[0].notes[0]
    assert len(board()["run"]["train/loss"]) == 3


def test_echoed_epoch_does_not_force_a_rewrite():
    rows = losses([1, 2], epoch=0.5, timestamp=1.7e9)
    imported(rows)
    assert actions(
        imported([*rows, {"step": 2, "epoch": 0.5, "val_acc": 1, "timestamp": 1.8e9}])
    ) == ["appended"]


def test_edited_log_and_other_options_are_refused_with_the_way_out():
    imported(losses([1, 2, 3]), "a/run.jsonl")
    before = files("tb_logs")
    edited = message(imported(losses([1]) + losses([2], 2) + losses([3]), "a/run.jsonl"))
    assert all(word in edited for word in (os.path.join("a", "run.jsonl"), "--name", "--replace"))
    assert actions(imported(losses([1, 2]), "a/run.jsonl")) == ["unchanged"]
    assert "without --names" in message(
        imported(losses([1, 2, 3]), "a/run.jsonl", names="original")
    )
    assert "without --start-time" in message(
        imported(losses([1, 2, 3]), "a/run.jsonl", start_time=5)
    )
    assert files("tb_logs") == before


def test_run_that_logbridge_did_not_make_is_never_touched():
    write("tb_logs/run/events.out.tfevents.1.host", b"theirs")
    assert actions(imported(losses([1, 2]), replace=True)) == ["refused"]
    assert list(files("tb_logs").values()) == [b"theirs"]


def test_run_that_others_added_to_is_rewritten_only_when_asked():
    imported(losses([1, 2, 3]))
    write("tb_logs/run/notes.txt", "mine")
    resumed = losses([1, 2, 3]) + losses([2], scale=2)
    assert "notes.txt" in message(imported(resumed))
    assert actions(imported(resumed, replace=True)) == ["replaced"]
    assert Path("tb_logs/run/notes.txt").read_text() == "mine"


def test_verify_counts_each_kind_and_shows_the_first_difference():
    imported(losses([1, 3, 7]))
    done = cli(
        "verify",
        "--to",
        "tensorboard",
        write("run.jsonl", losses([1]) + losses([3], 2) + losses([9])),
    )
    assert done.returncode == 1
    assert "train/loss: 1 matching, 1 missing, 1 different, 1 extra" in done.stdout
    assert "step 3: 0.5 in the log, 0.25 stored" in done.stdout


@pytest.mark.parametrize("to", ["tensorboard", "csv"])
def test_simultaneous_imports_make_the_run_once(to):
    command = [
        *LOGBRIDGE,
        "import",
        "--json",
        "--to",
        to,
        write("run.jsonl", losses(range(30_000))),
    ]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    counts = sorted(list(json.loads(process.communicate()[0])["counts"]) for process in processes)
    assert counts == [["created"], ["unchanged"], ["unchanged"]]
    assert logbridge.verify("run.jsonl", to).ok


@pytest.mark.parametrize("sink", ["tensorboard", "csv"])
@pytest.mark.slow
def test_import_killed_while_writing_ends_the_same_when_run_again(sink):
    rows = losses(range(20_000), **{f"m{n}": n for n in range(8)})
    stages = {"create": [], "append": rows[:100], "rewrite": rows[:100] + losses([100, 101], 2)}
    seeded = random.Random(1)
    landed = 0
    for trial in range(10 * KILLS):
        earlier = list(stages.values())[landed % 3]
        to = f"{sink}={trial}/out"
        os.mkdir(str(trial))
        if earlier:
            imported(earlier, to=to)
        write("run.jsonl", earlier + rows[100 if earlier else 0 :])

        def sizes(folder=Path(str(trial))):
            return [path.stat().st_size for path in folder.rglob("*")]

        before = sizes()
        process = subprocess.Popen([*LOGBRIDGE, "import", "--quiet", "--to", to, "run.jsonl"])
        while process.poll() is None and wait_for(lambda: [sizes()]) == [before]:
            pass
        time.sleep(seeded.uniform(0, 0.002 if sink == "tensorboard" else 0.05))
        process.kill()
        process.wait()
        report = logbridge.import_logs("run.jsonl", to)
        assert report.ok and logbridge.verify("run.jsonl", to).ok, trial
        # A kill counts only if it left work undone.
        landed += process.returncode not in (0, 1) and actions(report) != ["unchanged"]
        if landed == KILLS:
            break
    assert landed == KILLS


@pytest.mark.skipif(sys.platform == "win32", reason="needs a file size limit")
@pytest.mark.parametrize("to", ["tensorboard=out", "csv=out/points.csv"])
def test_full_disk_leaves_no_half_run(to):
    import resource

    def on_small_disk():
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))  # noqa: E731
        write("run.jsonl", losses(range(9_000)))
        done = cli("import", "--to", to, "run.jsonl", preexec_fn=limit)
        assert (
            done.returncode == 1
            and "File too large" in done.stderr
            and "Traceback" not in done.stderr
        )

    on_small_disk()
    assert not [path for path in files("out") if not path.name.endswith(".json")]
    imported(losses(range(10)), to=to)
    on_small_disk()
    (comparison,) = logbridge.verify("run.jsonl", to).runs[0].outcomes[0].comparisons
    assert (comparison.matching, comparison.missing) == (10, 8_990)
    assert logbridge.import_logs("run.jsonl", to).ok and logbridge.verify("run.jsonl", to).ok


def test_log_that_gains_a_second_run_does_not_repeat_its_first():
    imported(losses([1, 2], run="a"))
    assert actions(imported(losses([1, 2], run="a") + losses([1, 2], run="b"))) == [
        "unchanged",
        "created",
    ]
    assert list(board()) == ["run", "run/b"] and logbridge.verify("run.jsonl", "tensorboard").ok


def test_history_whose_shorter_list_caught_up_is_appended():
    imported(json.dumps({"loss": [3, 2, 1], "val_loss": [6, 5]}))
    assert imported(json.dumps({"loss": [3, 2, 1], "val_loss": [6, 5, 4]})).ok
    assert len(board()["run"]["eval/loss"]) == 3


def stored_run():
    (run,) = logbridge.read("tb_logs/run")
    return run


@pytest.mark.parametrize(("replace", "action"), [(True, "replaced"), (False, "rewritten")])
def test_run_with_no_timestamps_keeps_its_times_when_it_is_written_again(replace, action):
    os.utime(write("run.jsonl", losses([1, 2, 3])), (1e9, 1e9))
    logbridge.import_logs("run.jsonl", "tensorboard")
    resumed = [*losses([1, 2, 3]), *losses([2, 3, 4], scale=2)]
    assert actions(imported(resumed, replace=replace)) == [action]
    assert stored_run().metrics["train/loss"].times.tolist() == [1e9] * 4


def test_status_that_changes_with_no_new_point_is_stored():
    text = "".join(f"step {n} loss {1 / n:.3f}\n" for n in range(1, 9))
    imported(text, "run.log")
    crash = 'Traceback (most recent call last):\n  File "train.py"\nRuntimeError: out of memory\n'
    assert actions(imported(text + crash, "run.log")) == ["appended"]
    assert stored_run().status == "failed"


def test_run_of_several_files_keeps_the_points_of_one_that_is_gone():
    write("exp/run/train.jsonl", losses(range(1, 21)))
    scores = write("exp/run/eval.jsonl", [{"step": n, "val_acc": n / 40} for n in (10, 20)])
    assert actions(logbridge.import_logs("exp", "tensorboard")) == ["created"]
    os.remove(scores)
    write("exp/run/train.jsonl", losses(range(1, 31)))
    report = logbridge.import_logs("exp", "tensorboard")
    assert actions(report) == ["appended"] and "eval/acc" in report.runs[0].outcomes[0].notes[0]
    assert [len(curve) for curve in board()["run"].values()] == [30, 2]


def test_setting_that_an_append_could_not_change_is_still_reported_afterwards():
    def grown(rate, count):
        config = write("settings.json", json.dumps({"lr": rate}))
        return imported(losses(range(count)), config=[config]).runs[0].outcomes[0]

    grown(0.1, 3)
    for count in (4, 5):
        outcome = grown(0.2, count)
        assert outcome.action == "appended" and "settings changed" in outcome.notes[0]


def test_log_that_has_not_changed_is_read_again_if_its_run_was_cut_off():
    os.utime(write("logs/run.jsonl", losses(range(9))), (1e9, 1e9))
    logbridge.import_logs("logs", "tensorboard")
    assert not logbridge.import_logs("logs", "tensorboard").sources[0].read
    (events,) = Path("tb_logs/run").glob("events*")
    os.truncate(events, events.stat().st_size - 5)
    assert actions(logbridge.import_logs("logs", "tensorboard")) == ["rewritten"]
