"""A training keeps its run, and no other training gets it."""

import json
import os
import random
import shutil
import tarfile
from pathlib import Path

import pytest

import logbridge
from helpers import actions, board, losses, write
from lab.trainings import Clock, Trainer, Training
from logbridge._delivery import importing


def bring(path="lab", **options):
    report = logbridge.import_logs(path, "tensorboard", logbridge.Options(**options))
    return dict(zip((run.name for run in report.runs), actions(report), strict=True))


def outcome_of(path, **options):
    (run,) = logbridge.import_logs(path, "tensorboard", logbridge.Options(**options)).runs
    return run.outcomes[0]


def held():
    return {name: [value for _, value in run["train/loss"]] for name, run in board().items()}


def checkpoint(folder, values, rate=0.5):
    rows = [
        {"loss": value, "learning_rate": rate, "epoch": at / 4, "step": 50 * at}
        for at, value in enumerate(values, 1)
    ]
    step = rows[-1]["step"]
    return write(f"{folder}/checkpoint-{step}/trainer_state.json", Trainer.state(step, rows))


def events(folder, values, first=1, launch=""):
    training = Training(Path(folder), random.Random(0), CLOCK)
    name = training.begin_events(f"runs/launch{first}{launch}")
    for at, value in enumerate(values, first):
        list(training.scalars(name, 50 * at, {"train/loss": value, "train/epoch": at / 4}))


def capture(folder, values):
    rows = ({"loss": v, "learning_rate": 0.5, "epoch": at / 4} for at, v in enumerate(values, 1))
    write(f"{folder}/slurm-7.out", "".join(f"{row}\n" for row in rows))


CLOCK = Clock()


@pytest.mark.parametrize("stub", [events, capture])
@pytest.mark.parametrize("is_kept", [True, False])
def test_the_first_checkpoint_takes_over_the_run_of_a_side_log(stub, is_kept):
    stub("lab/exp", [4, 3.5, 3.25])
    (name,) = bring()
    if not is_kept:
        shutil.rmtree("lab/exp")
    checkpoint("lab/exp", [4, 3.5, 3.25, 2])
    assert bring() == {name: "rewritten"}
    assert held() == {name: [4, 3.5, 3.25, 2]}


def test_a_launch_with_no_checkpoint_of_its_own_yet_is_no_second_run():
    events("lab/exp", [4, 3, 2.5, 2.25])
    checkpoint("lab/exp", [4, 3])
    events("lab/exp", [2.75], first=3)
    assert bring() == {"exp": "created"}
    assert held() == {"exp": [4, 3, 2.75]}


def test_events_of_an_earlier_training_in_the_folder_stay_a_run_of_their_own():
    events("lab/exp", [9, 8, 7])
    events("lab/exp", [6.5, 6], first=3)
    checkpoint("lab/exp", [4, 3, 2, 1])
    assert held() == {} and len(bring()) > 1
    assert held()["exp"] == [4, 3, 2, 1]


def test_events_that_are_ahead_of_the_checkpoint_keep_its_settings():
    events("lab/exp", [4, 3, 2, 1.5, 1.25, 1])
    checkpoint("lab/exp", [4, 3])
    (run,) = logbridge.read("lab")
    assert (len(run.metrics["train/loss"]), run.config) == (6, {"max_steps": 180})


@pytest.mark.parametrize("path", ["lab", "lab/exp"])
def test_a_training_that_goes_back_to_a_checkpoint_is_rewritten(path):
    first, newest = checkpoint("lab/exp", [4, 3]), checkpoint("lab/exp", [4, 3, 2, 1])
    bring(path)
    shutil.rmtree(newest.parent)
    assert outcome_of(path).action == "unchanged" and held() == {"exp": [4, 3, 2, 1]}

    checkpoint("lab/exp", [4, 3, 2, 1])
    bring(path)
    shutil.rmtree(first.parent)
    checkpoint("lab/exp", [4, 3, 2.5, 1.5])
    outcome = outcome_of(path)
    assert "went back to an earlier checkpoint" in outcome.message and outcome.deleted == 2
    assert held() == {"exp": [4, 3, 2.5, 1.5]}


@pytest.mark.parametrize(("values", "rate"), [([5, 3.5, 2.5, 1], 0.5), ([4, 3, 2.5, 2], 0.25)])
def test_another_training_that_overwrites_the_checkpoints_leaves_the_run(values, rate):
    checkpoint("lab/exp", [4, 3, 2, 1])
    bring()
    checkpoint("lab/exp", values, rate)
    assert bring("lab/exp") == {"exp~2": "created"}
    assert bring() == {"exp~2": "unchanged"}
    assert held() == {"exp": [4, 3, 2, 1], "exp~2": values}


def test_an_older_checkpoint_or_a_side_log_alone_does_not_shorten_the_run():
    older = checkpoint("lab/exp", [4, 3])
    checkpoint("lab/exp", [4, 3, 2, 1])
    events("lab/exp", [4, 3, 2])
    bring()
    for path in (older, "lab/exp/runs"):
        outcome = outcome_of(path)
        assert outcome.action == "unchanged" and "checkpoint-200" in outcome.notes[0]
    assert held() == {"exp": [4, 3, 2, 1]}


def test_a_fine_tuning_does_not_take_the_run_of_the_deleted_training_that_it_began_from():
    checkpoint("lab/base", [4, 3, 2, 1])
    bring()
    checkpoint("lab/tuned", [4, 3, 0.5, 0.25])
    shutil.rmtree("lab/base")
    assert bring() == {"tuned": "created"}


def test_a_glob_that_gains_a_namesake_keeps_the_first_run():
    write("ann/run.jsonl", losses(range(3)))
    assert bring("*/run.jsonl") == {"run": "created"}
    write("ann/run.jsonl", losses(range(4)))
    write("bob/run.jsonl", losses(range(3), 2))
    assert bring("*/run.jsonl") == {"run": "appended", "bob/run": "created"}


def test_a_folder_and_its_subfolder_reach_the_same_runs():
    write("lab/a.jsonl", losses(range(3)))
    write("lab/team/a.jsonl", losses(range(3), 2))
    bring()
    assert bring("lab/team") == {"team/a": "unchanged"}
    write("lab/team/a.jsonl", losses(range(5), 2))
    assert bring("lab/team") == {"team/a": "appended"}
    assert actions(logbridge.verify("lab/team", "tensorboard")) == ["matches"]
    assert not logbridge.import_logs("lab/team", "tensorboard").sources[0].read
    assert sorted(held()) == ["a", "team/a"]


def test_a_link_reaches_the_same_run():
    write("lab/a.jsonl", losses(range(3)))
    bring()
    os.symlink("lab/a.jsonl", "latest.jsonl")
    write("lab/a.jsonl", losses(range(4)))
    assert bring("latest.jsonl") == {"a": "appended"}


def test_copies_stay_apart_while_both_exist_and_a_move_keeps_the_run():
    write("lab/a.jsonl", losses(range(3)))
    bring()
    shutil.copy("lab/a.jsonl", "lab/b.jsonl")
    assert bring("lab/b.jsonl") == {"b": "created"}
    write("other/a.jsonl", losses(range(4)))
    assert bring("other") == {"other/a": "created"}

    os.remove("lab/a.jsonl")
    write("lab/c.jsonl", losses(range(5)))
    assert bring() == {"a": "appended", "b": "unchanged"}


@pytest.mark.parametrize("batch", [1, 200])
def test_a_new_training_in_the_place_of_a_moved_one_gets_its_own_run(batch, monkeypatch):
    monkeypatch.setattr(importing, "_BATCH_RUNS", batch)
    write("lab/exp/train.jsonl", losses(range(3)))
    bring()
    write("lab/old/train.jsonl", losses(range(4)))
    write("lab/exp/train.jsonl", losses(range(3), 2))
    first = bring()
    assert (first.pop("exp"), *first.values()) == ("appended", "created")
    assert bring() == dict.fromkeys(["exp", *first], "unchanged")


def test_one_log_may_be_imported_under_two_names_on_purpose():
    write("run.jsonl", losses(range(3)))
    assert [bring("run.jsonl", name=name) for name in ("a/b", "a")] == [
        {"a/b": "created"},
        {"a": "created"},
    ]


def test_each_destination_keeps_the_name_that_it_first_gave():
    write("lab/team/a.jsonl", losses(range(3)))
    bring()
    (run,) = logbridge.import_logs("lab/team", ["tensorboard", "csv"]).runs
    assert (run.name, run.outcomes[1].notes[-1]) == ("team/a", "here the run is called a")


def test_folders_that_are_named_like_a_secret_setting_stay_apart():
    for size in (256, 512, 1024):
        write(f"lab/max_token={size}/train.jsonl", losses(range(3), size))
        assert bring()[f"max_token={size}"] == "created"


def test_a_forgotten_plugin_is_named_and_its_run_is_kept():
    write(
        "doubling.py",
        """
import json, logbridge

class Doubling(logbridge.Reader):
    name, priority = "doubling", 100
    def detect(self, source):
        return source.name.endswith(".jsonl")
    def read(self, source):
        for row in map(json.loads, source.lines()):
            yield logbridge.Row(2 * row["step"], {"loss": row["loss"]})

@logbridge.hookimpl
def logbridge_readers():
    return [Doubling()]
""",
    )
    write("run.jsonl", losses(range(3)))
    assert bring("run.jsonl", plugins=["doubling.py"]) == {"run": "created"}
    before = board()
    outcome = outcome_of("run.jsonl")
    assert outcome.action == "refused" and "doubling.py" in outcome.message
    assert board() == before


def test_a_row_that_was_cut_between_two_values_is_completed_by_an_append():
    text = "step,loss,acc\n1,0.5,0.25\n2,0.4,0.35\n3,0.3,0.45\n"
    write("run.csv", text.removesuffix("0.45\n"))
    bring("run.csv")
    write("run.csv", text)
    assert bring("run.csv") == {"run": "appended"}
    assert actions(logbridge.verify("run.csv", "tensorboard")) == ["matches"]


def test_a_damaged_mark_of_another_run_stops_nothing():
    write("a.jsonl", losses(range(3)))
    logbridge.import_logs("a.jsonl", "csv=points.csv")
    marks = json.loads(Path("points.csv.marks.json").read_text())
    marks["runs"]["a"][0] = json.dumps(json.loads(marks["runs"]["a"][0]) | {"rows_hash": "?"})
    write("points.csv.marks.json", json.dumps(marks))
    write("b.jsonl", losses(range(3), 2))
    assert actions(logbridge.import_logs("b.jsonl", "csv=points.csv")) == ["created"]


def test_restarts_keep_their_runs_when_a_newer_reader_finds_one_more_before_them():
    reader = """
import json, logbridge

class Restarts(logbridge.Reader):
    name, priority = "restarts", 100
    def detect(self, source):
        return source.name.endswith(".jsonl")
    def read(self, source):
        for row in list(map(json.loads, source.lines()))[{}:]:
            yield logbridge.Row(row["step"], dict(loss=row["loss"]))

@logbridge.hookimpl
def logbridge_readers():
    return [Restarts()]
"""
    rows = [row for scale in (1, 2, 3) for row in losses(range(4), scale)]
    write("run.jsonl", rows)
    write("restarts.py", reader.format(4))
    assert list(bring("run.jsonl", plugins=["restarts.py"])) == ["run", "run.2"]
    write("restarts.py", reader.format(0) + "#")
    after = {"run~2": "created", "run": "unchanged", "run.2": "unchanged"}
    assert bring("run.jsonl", plugins=["restarts.py"]) == after
    assert bring("run.jsonl", plugins=["restarts.py"]) == dict.fromkeys(after, "unchanged")
    write("run.jsonl", rows + losses([4], 3))
    bring("run.jsonl", plugins=["restarts.py"])
    assert {name: len(run) for name, run in held().items()} == {"run~2": 4, "run": 4, "run.2": 5}


@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.parametrize("limit", [1, 2])
def test_results_of_pruned_checkpoints_stay_in_the_run(has_history, limit):
    seen = []
    for at in range(1, 6):
        if has_history:
            checkpoint("lab/exp", [4, 3, 2, 1, 0.5][:at])
        write(f"lab/exp/checkpoint-{50 * at}/eval_results.json", json.dumps({"eval_loss": 8 - at}))
        shutil.rmtree(f"lab/exp/checkpoint-{50 * (at - limit)}", ignore_errors=True)
        seen += bring().values()
    assert seen == ["created", *["appended"] * 4]
    assert board()["exp"]["eval/loss"] == [(50 * at, 8 - at) for at in range(1, 6)]


def test_a_finished_training_is_not_overwritten_by_one_with_its_seed_and_other_settings():
    state = json.loads(checkpoint("lab/exp", [4, 3, 2, 1]).read_text())
    state["log_history"].append({"step": 200, "train_loss": 2.5, "train_runtime": 9})
    write("lab/exp/trainer_state.json", json.dumps(state | {"max_steps": 200}))
    bring()
    shutil.rmtree("lab/exp")
    checkpoint("lab/exp", [4, 3, 2.5])
    assert bring() == {"exp~2": "created"}


@pytest.mark.parametrize("later", [[4, 3, 2.5], [9, 8, 7]])
def test_events_keep_their_run_when_another_training_takes_the_folder(later):
    events("lab/exp", [4, 3, 2, 1])
    first = checkpoint("lab/exp", [4, 3, 2, 1])
    bring()
    shutil.rmtree(first.parent)
    events("lab/exp", later, launch="b")
    checkpoint("lab/exp", later)
    bring()
    assert held() == {"exp": [4, 3, 2, 1], "exp~2": later}


def test_a_moved_training_keeps_its_run_when_one_with_its_seed_takes_its_place():
    checkpoint("lab/exp", [4, 3, 2, 1])
    bring()
    os.rename("lab/exp", "lab/first")
    checkpoint("lab/exp", [4, 3, 2.5])
    bring()
    assert held() == {"exp": [4, 3, 2, 1], "exp~2": [4, 3, 2.5]}
    (run,) = logbridge.import_logs("lab/exp", "tensorboard", logbridge.Options(strict=True)).runs
    assert (run.name, run.outcomes[0].notes) == ("exp~2", [])


@pytest.mark.parametrize("path", ["lab", "lab/exp/runs"])
def test_the_launches_of_a_resumed_training_neither_shorten_nor_repeat_its_run(path):
    events("lab/exp", [4, 3, 2.5])
    events("lab/exp", [2, 1], first=3)
    newest = checkpoint("lab/exp", [4, 3, 2, 1])
    bring()
    if path == "lab":
        shutil.rmtree(newest.parent)
    assert outcome_of(path).deleted == 0
    assert held() == {"exp": [4, 3, 2, 1]}


def test_what_any_training_begins_with_does_not_give_it_a_deleted_ones_run():
    write("lab/a.jsonl", losses([0]))
    base = checkpoint("lab/base", [4, 3])
    bring(step_key="step")
    write("lab/b.jsonl", losses([0, 1, 2]))
    checkpoint("lab/tuned", [4, 3, 2])
    os.remove("lab/a.jsonl")
    shutil.rmtree(base.parent)
    assert bring(step_key="step") == {"b": "created", "tuned": "created"}


def test_many_trainings_that_began_alike_each_keep_their_run_through_a_move():
    folders = [f"{optimizer}/seed{seed}" for optimizer in ("adam", "sgd") for seed in range(40)]
    for folder in folders:
        write(f"lab/now/{folder}/train.jsonl", losses(range(3)))
    bring()
    os.rename("lab/now", "lab/old")
    for at, folder in enumerate(folders):
        write(f"lab/old/{folder}/train.jsonl", [*losses(range(3)), {"step": 3, "loss": at}])
    bring("lab/old/sgd")
    bring()
    lasts = {name: values[-1] for name, values in held().items()}
    assert lasts == {f"now/{folder}": at for at, folder in enumerate(folders)}


def test_logs_of_one_size_and_time_in_two_archives_are_both_imported():
    for job in (1, 2):
        os.utime(write(f"exp{job}/train.csv", f"step,loss\n1,0.{job}\n2,0.0{job}\n"), (9, 9))
        with tarfile.open(f"job{job}.tar", "w") as archive:
            archive.add(f"exp{job}")
        assert bring(f"job{job}.tar") == {f"exp{job}": "created"}


def test_a_moved_log_keeps_its_run_when_its_successor_has_only_a_header():
    write("lab/a/metrics.csv", "step,loss\n1,0.5\n2,0.4\n")
    bring()
    os.rename("lab/a", "lab/b")
    write("lab/a/metrics.csv", "step,loss\n")
    assert bring() == {"a": "unchanged"}


def test_a_row_that_turns_out_to_be_torn_waits_for_its_end():
    text = "step,acc,loss\n1,0.25,0.5001\n2,0.35,0.4001\n3,0.45,0.3001\n"
    seen = []
    for rest in ("0.3001\n", "001\n", ""):
        write("run.csv", text.removesuffix(rest))
        seen += bring("run.csv").values()
    assert seen == ["created", "unchanged", "appended"]
