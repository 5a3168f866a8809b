import json
import shutil
import threading
from pathlib import Path

import pytest

import logbridge
from helpers import actions, as_csv, cli, wait_for, write

KERAS_CONSOLE = "".join(
    f"Epoch {n}/3\n20/20 - 1s - 5ms/step - loss: 0.{9 - n}1 - val_loss: 0.{9 - n}7\n"
    for n in (1, 2, 3)
)
LIGHTGBM_CONSOLE = "".join(
    f"[{n}]\ttraining's l2: 0.{9 - n}\tvalid_1's l2: 0.{8 - n}\n" for n in (1, 2, 3)
)


def rows(steps):
    return [{"step": step, "loss": 1 / step, "val_acc": step / 100} for step in steps]


def keras_csv(epochs):
    return as_csv(
        [{"epoch": n, "loss": 1 / (n + 1), "val_loss": 2 / (n + 1)} for n in range(epochs)]
    )


def trainer_state():
    history = [{"step": 5, "loss": 2.0}, {"step": 10, "loss": 1.0}, {"step": 10, "eval_loss": 1.5}]
    history.append({"step": 10, "train_loss": 1.4, "train_runtime": 90.0})
    return write("bert/trainer_state.json", json.dumps({"log_history": history}))


@pytest.fixture
def board(tracker_named):
    return tracker_named("tensorboard")


@pytest.fixture
def keras_board(board):
    board.logs_live({"epoch_loss": range(3)}, "live/train")
    board.logs_live({"epoch_loss": range(3)}, "live/validation")
    return board


def test_metrics_take_the_spelling_of_live_runs_and_keep_it(tracker):
    tracker.logs_live({"Loss/train": [1, 2], "Accuracy/valid": [2], "lr": [1, 2]})
    (outcome,) = tracker.imports(write("run.jsonl", rows([1, 2]))).runs[0].outcomes
    assert outcome.live_names == {"train/loss": "Loss/train", "eval/acc": "Accuracy/valid"}
    assert "train/loss -> Loss/train" in outcome.notes[0]

    tracker.logs_live({"train_loss": [1]}, "another")
    write("run.jsonl", [*rows([1, 2]), {"step": 3, "loss": 0.1, "lr": 0.5, "grad_norm": 1}])
    assert actions(tracker.imports("run.jsonl")) == ["appended"]
    assert tracker.steps("run") == {
        "Loss/train": [1, 2, 3], "Accuracy/valid": [1, 2], "lr": [3], "train/grad_norm": [3],
    }  # fmt: skip
    assert actions(tracker.imports("run.jsonl")) == ["unchanged"]
    assert tracker.verifies("run.jsonl")


def test_name_on_which_live_runs_disagree_stays_normalized(tracker):
    tracker.logs_live({"loss": [1], "val_acc": [1]})
    tracker.logs_live({"train_loss": [1], "val_acc": [1]}, "another")
    tracker.imports(write("run.jsonl", rows([1, 2])))
    assert tracker.steps("run").keys() == {"train/loss", "val_acc"}


def test_stored_run_keeps_its_names_until_it_is_replaced(board):
    board.imports(write("run.jsonl", rows([1, 2])))
    board.logs_live({"loss": [1]})
    (outcome,) = board.imports(write("run.jsonl", rows([1, 2, 3])), names="live").runs[0].outcomes
    assert outcome.action == "appended" and "--replace" in outcome.notes[0]
    assert board.steps("run")["train/loss"] == [1, 2, 3]
    board.imports("run.jsonl", replace=True)
    assert board.steps("run") == {"loss": [1, 2, 3], "eval/acc": [1, 2, 3]}


def test_each_destination_has_its_own_spelling(board, tracker_named):
    database = tracker_named("mlflow")
    board.logs_live({"Loss/train": [1]})
    database.logs_live({"train_loss": [1]})
    assert logbridge.import_logs(write("run.jsonl", rows([1, 2])), [board.to, database.to]).ok
    assert "Loss/train" in board.steps("run") and "train_loss" in database.steps("run")


def test_imported_runs_are_not_taken_for_live_ones(board):
    board.imports(write("first.jsonl", rows([1, 2])), names="original")
    board.imports(write("second.jsonl", rows([3, 4])))
    assert "train/loss" in board.steps("second")


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"names": "normalized"}, {"train/loss", "eval/acc"}),
        ({"names": "original"}, {"loss", "val_acc"}),
        ({"rename": {"val_acc": "valid/acc"}}, {"train_loss", "valid/acc"}),
    ],
)
def test_users_own_choice_wins(board, options, names):
    board.logs_live({"train_loss": [1], "val_accuracy": [1]})
    board.imports(write("run.jsonl", rows([1, 2])), **options)
    assert board.steps("run").keys() == names


def test_trainers_curve_and_closing_average_each_find_their_own(tracker_named):
    database = tracker_named("mlflow")
    closing = {"train_loss": [10], "train_runtime": [10]}
    database.logs_live({"loss": [5, 10], "eval_loss": [10], **closing})
    database.logs_live(closing, "too short to log a loss")
    database.logs_live({"loss": [5]}, "still running")
    database.imports(trainer_state())
    assert database.steps("bert") == {"loss": [5, 10], "eval_loss": [10], **closing}


def test_curve_never_takes_the_name_of_a_closing_figure(board):
    board.logs_live({"train/train_loss": [3], "train/train_runtime": [3]})
    board.imports(write("run.jsonl", rows([1, 2])))
    assert "train/loss" in board.steps("run")


@pytest.mark.parametrize(
    ("live", "key", "chart"),
    [
        (["acc", "train_acc"], "train_acc", "train_acc"),
        (["acc", "train_acc"], "acc", "acc"),
        (["acc", "train_acc"], "Accuracy/train", "train_acc"),
        (["eval/loss", "val_loss"], "eval_loss", "eval/loss"),
    ],
)
def test_of_two_live_curves_of_one_meaning_the_likest_wins(board, live, key, chart):
    board.logs_live(dict.fromkeys(live, (1, 2)))
    board.imports(write("run.jsonl", [{"step": step, key: 1 / step} for step in (1, 2)]))
    assert list(board.steps("run")) == [chart]


def test_steps_beside_epochs_are_reported(keras_board):
    (outcome,) = keras_board.imports(write("run.jsonl", rows([10, 20]))).runs[0].outcomes
    assert "it counts steps, and the live runs epochs" in outcome.notes[1]


def test_two_curves_of_one_meaning_are_not_swapped(board):
    board.logs_live({"loss": [1, 2], "train_loss": [2]})
    board.imports(
        write(
            "run.jsonl", [{"step": 1, "train_loss": 9}, *rows([2, 3]), {"step": 4, "train_loss": 8}]
        )
    )
    steps = board.steps("run")
    assert (steps["train_loss"], steps["loss"]) == ([1, 4], [2, 3])


def test_hundreds_of_metrics_all_take_the_live_spelling(board):
    keys = [f"val_score_of_task_{n}" for n in range(300)]
    board.logs_live({key: [1] for key in keys})
    board.imports(write("run.jsonl", [{"step": n, **dict.fromkeys(keys, n)} for n in (1, 2)]))
    assert board.steps("run").keys() == set(keys)
    assert actions(board.imports("run.jsonl")) == ["unchanged"]


def test_steps_shift_only_for_a_log_of_the_same_framework(tracker_named):
    database = tracker_named("mlflow")
    database.logs_live({"loss": range(3), "val_loss": range(3)})
    database.imports(write("keras.out", KERAS_CONSOLE))
    database.imports(write("own.csv", "epoch,loss\n1,0.5\n2,0.4\n3,0.3\n"))
    database.imports("keras.out", name="chosen", step_offset=10)
    assert database.steps("keras") == {"loss": [0, 1, 2], "val_loss": [0, 1, 2]}
    assert database.steps("own") == {"loss": [1, 2, 3]}
    assert database.steps("chosen")["loss"] == [11, 12, 13]


def test_steps_stay_beside_runs_that_count_from_one(board):
    board.logs_live({"loss": [1, 2, 3]})
    board.imports(write("keras.out", KERAS_CONSOLE))
    assert board.steps("keras")["loss"] == [1, 2, 3]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("axis", "taken"), [("trainer/global_step", True), ("tokens", False), ("epoch", False)]
)
def test_wandb_axis_is_taken_if_it_counts_what_the_log_does(tracker_named, axis, taken):
    wandb = tracker_named("wandb")
    wandb.logs_live({"train_loss": [4, 9]}, axis=axis)
    wandb.imports(write("run.jsonl", rows([4, 9])))
    assert wandb.steps("run")[("train_loss", axis) if taken else "train_loss"] == [4, 9]


@pytest.mark.parametrize(
    ("sink", "log", "expected"),
    [
        ("mlflow", LIGHTGBM_CONSOLE, ["training-l2", "valid_1-l2"]),
        ("mlflow", KERAS_CONSOLE, ["loss", "val_loss"]),
        ("tensorboard", KERAS_CONSOLE, [("epoch_loss", "train"), ("epoch_loss", "validation")]),
        pytest.param(
            "wandb",
            KERAS_CONSOLE,
            [("epoch/loss", "epoch/epoch"), ("epoch/val_loss", "epoch/epoch")],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_names_live_needs_no_live_run(tracker_named, sink, log, expected):
    tracker = tracker_named(sink)
    tracker.imports(write("run.out", log), names="live")
    assert tracker.steps("run") == {chart: [0, 1, 2] for chart in expected}
    assert tracker.verifies("run.out")


def test_keras_folders_are_one_run_that_grows_is_read_and_is_removed(keras_board):
    keras_board.imports(write("run.csv", keras_csv(2)))
    assert actions(keras_board.imports(write("run.csv", keras_csv(4)))) == ["appended"]
    four = [0, 1, 2, 3]
    expected = {("epoch_loss", "train"): four, ("epoch_loss", "validation"): four}
    assert keras_board.steps("run") == expected
    assert keras_board.names() == ["run"] and keras_board.verifies("run.csv")
    (run,) = logbridge.read("tb/run")
    assert run.metrics.keys() == {"train/epoch_loss", "eval/epoch_loss"}

    shutil.rmtree("tb/run/validation")
    assert not keras_board.verifies("run.csv")
    assert actions(keras_board.imports("run.csv")) == ["rewritten"]
    assert keras_board.steps("run") == expected

    keras_board.imports("run.csv", names="normalized", replace=True)
    assert keras_board.steps("run") == {"train/loss": four, "eval/loss": four}
    keras_board.imports("run.csv", replace=True)
    assert logbridge.remove_runs(keras_board.to, "run").ok
    assert not Path("tb/run").exists() and Path("tb/live/train").exists()


def test_backfill_never_mixes_into_the_folders_of_a_live_keras_run(keras_board):
    before = sorted(Path("tb/live").rglob("*"))
    report = logbridge.import_logs(write("live.csv", keras_csv(3)), keras_board.to)
    assert "holds another run" in report.runs[0].outcomes[0].message
    assert sorted(Path("tb/live").rglob("*")) == before


def test_long_followed_log_keeps_the_live_spelling(board):
    board.logs_live({"train_loss": [1]})
    log, stop = write("run.jsonl", rows(range(1, 9000))), threading.Event()
    following = threading.Thread(
        target=logbridge.follow, args=(log, board.to), kwargs={"stop": stop}
    )
    following.start()
    try:
        for step in (9000, 9001):
            (file,) = wait_for(lambda: list(Path("tb/run").glob("events*")))
            size = file.stat().st_size
            with log.open("a") as stream:
                stream.write(json.dumps(rows([step])[0]) + "\n")
            wait_for(lambda file=file, size=size: file.stat().st_size > size)
    finally:
        stop.set()
        following.join()
    assert list(Path("tb/run").glob("events*")) == [file]
    assert board.steps("run")["train_loss"] == list(range(1, 9002))


def hparams_columns(logdir):
    """As the tab's own back end lists them."""
    from tensorboard import context
    from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
    from tensorboard.plugins import base_plugin
    from tensorboard.plugins.hparams import api_pb2, backend_context, get_experiment

    runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(logdir).Reload()
    provider = data_provider.MultiplexerDataProvider(runs, logdir)
    tab = backend_context.Context(base_plugin.TBContext(data_provider=provider))
    asked = api_pb2.GetExperimentRequest()
    shown = get_experiment.Handler(context.RequestContext(), tab, "", asked).run()
    return {info.name for info in shown.hparam_infos}


def test_backfills_keep_their_hparams_columns_beside_a_run_that_dictates_its_own(board):
    from tensorboardX import SummaryWriter
    from tensorboardX.summary import hparams

    board.imports(write("early.jsonl", [{"depth": 3}, *rows([1, 2])]))
    assert [path.name for path in Path("tb").glob("events*")] == []
    with SummaryWriter("tb/live") as writer:
        for summary in hparams({"hidden": 4}, {"hp_metric": -1}):
            writer.file_writer.add_summary(summary)
    assert hparams_columns("tb") == {"hidden"}

    report = board.imports(write("late.jsonl", [{"optimizer": "sgd"}, *rows([3, 4])]))
    board.imports(write("later.jsonl", [{"seed": 1}, *rows([5, 6])]))
    assert hparams_columns("tb") == {"hidden", "depth", "optimizer", "seed"}
    assert "--load_fast false" in report.destinations[0].view
    assert not cli("inspect", "tb").stderr.count("columns")

    assert logbridge.remove_runs(board.to, "*").ok
    assert hparams_columns("tb") == {"hidden"}


def test_mlflow_page_has_a_source_a_user_and_a_duration_and_no_json(tracker_named, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ada")
    database = tracker_named("mlflow")
    (outcome,) = database.imports(log := trainer_state()).runs[0].outcomes
    run = database.client().get_run(outcome.id)
    assert run.data.tags["mlflow.source.name"] == str(log.absolute())
    assert run.data.tags["mlflow.user"] == run.info.user_id == "ada"
    assert run.info.end_time - run.info.start_time == 90_000
    shown = {key for key in run.data.tags if not key.startswith("mlflow.")}
    assert shown - {"group"} == {"logbridge.id", "logbridge.complete"}
    assert database.verifies(log)


def test_lightnings_validation_batches_keep_their_own_steps(board):
    logged = []
    for first in (0, 10, 20):
        logged += [
            {"epoch": first // 10, "step": first + n, "loss_step": 1 / (first + n)}
            for n in (2, 5, 8)
        ]
        logged += [{"step": first + n, "val_loss_step": 2 / (first + n + 1)} for n in range(10)]
    board.imports(write("run/metrics.csv", as_csv(logged)), names="live")
    assert board.steps("run")["val_loss_step"] == list(range(30))
