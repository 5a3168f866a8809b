import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas
import pyarrow
import pytest

import logbridge
from helpers import actions, board, curves, losses, write
from logbridge import Log, Run, Series

COLUMNS = {"step": [10, 20, 30], "loss": [1.0, math.nan, 0.25], "val_acc": [None, 0.5, None]}
ROWS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
DATA = {
    "dict": lambda: COLUMNS,
    "rows": lambda: ROWS,
    "numpy rows": lambda: [row | {"loss": np.float32(row["loss"])} for row in ROWS],
    "arrow": lambda: pyarrow.table(COLUMNS),
    "polars": lambda: pytest.importorskip("polars").DataFrame(COLUMNS),
}


@pytest.mark.parametrize("kind", DATA)
def test_data_gives_what_a_file_of_it_would(kind):
    (run,) = logbridge.read(Log("exp7", DATA[kind]()))
    (from_file,) = logbridge.read(write("exp7.jsonl", ROWS))
    assert (run.name, str(curves(run))) == ("exp7", str(curves(from_file)))


def test_a_nan_of_pandas_is_a_value_in_a_full_column_and_a_gap_in_a_sparse_one():
    nan = math.nan
    frame = pandas.DataFrame(
        {"loss": [4, nan, 2, nan, 1, 1], "val_loss": [nan, nan, nan, 3, nan, nan]},
        pandas.Index([1, 2, 3, 3, 4, 5], name="step"),
    )
    (run,) = logbridge.read(Log("a", frame))
    assert str(curves(run)) == str(
        {"train/loss": [(1, 4.0), (2, nan), (3, 2.0), (4, 1.0), (5, 1.0)], "eval/loss": [(3, 3.0)]}
    )
    assert logbridge.inspect(Log("a", frame)).sources[0].left_out == {
        "loss (NaN, taken for no value)": 1,
        "val_loss (NaN, taken for no value)": 5,
    }


def test_a_column_of_every_other_row_has_gaps_and_a_lone_number_is_a_setting():
    rows = [row | ({} if row["step"] % 2 else {"val_loss": 1}) for row in losses(range(5))]
    (run,) = logbridge.read(Log("a", pandas.DataFrame(rows)))
    assert run.metrics["eval/loss"].steps.tolist() == [0, 2, 4]
    (run,) = logbridge.read(Log("a", {"lr": 0.1, "loss": [1.0, 0.5]}))
    assert run.config == {"lr": 0.1}


def test_a_frame_that_was_evaluated_only_at_its_start_can_grow():
    frame = pandas.DataFrame({"loss": [4, 3, 2, 1], "val_loss": [1, None, None, 0.5]})
    reports = [logbridge.import_logs(Log("a", frame[:end]), "csv") for end in (3, 4)]
    assert [actions(report) for report in reports] == [["created"], ["appended"]]


def test_a_pandas_column_of_paths_names_logs():
    paths = pandas.Series([str(write(f"{name}.jsonl", losses([1, 2]))) for name in "ab"])
    assert [run.name for run in logbridge.read(paths)] == ["a", "b"]


def test_a_keras_history_keeps_the_epoch_at_which_it_began():
    history = SimpleNamespace(history={"loss": [1.0, 0.5], "val_loss": [2.0, 1.0]}, epoch=[5, 6])
    (run,) = logbridge.read(Log("keras", history))
    assert curves(run)["eval/loss"] == [(5, 2.0), (6, 1.0)]


@pytest.mark.parametrize("to", ["tensorboard", "csv", "wandb"])
def test_the_same_data_writes_nothing_more_appends_and_other_data_is_another_run(to):
    def done(rows):
        return actions(logbridge.import_logs(Log("exp7", pandas.DataFrame(rows)), to))

    assert done(losses([1, 2])) + done(losses([1, 2])) == ["created", "unchanged"]
    assert done(losses([1, 2, 3])) + done(losses([1, 2], 7)) == ["appended", "created"]
    assert logbridge.verify(Log("exp7", losses([1, 2, 3])), to).ok


def test_runs_can_be_read_fixed_and_written():
    (run,) = logbridge.read(write("a/lr=0.1/log.jsonl", losses([1, 3], step2=5.0)))
    loss = run.metrics["train/loss"]
    fixed = replace(
        run, metrics={"loss": replace(loss, values=loss.values * 2)}, config={"password": "x"}
    )
    with ThreadPoolExecutor(1) as pool:
        report = logbridge.import_logs([fixed], "tensorboard", executor=pool)
    assert board() == {"lr=0.1": {"loss": [(1, 1.0), (3, 0.5)]}}
    assert report.runs[0].config == {"password": "***"}
    assert actions(logbridge.import_logs(fixed, "tensorboard")) == ["unchanged"]
    assert logbridge.verify(fixed, "tensorboard").ok


@pytest.mark.parametrize("clock", [{}, {"timestamp": 1.7e9}])
def test_a_run_is_known_for_that_of_its_file_and_grows_with_it(clock):
    log = write("a.jsonl", losses([1, 2], **clock))
    logbridge.import_logs(log, "tensorboard")
    assert actions(logbridge.import_logs(logbridge.read(log), "tensorboard")) == ["unchanged"]
    logbridge.import_logs(logbridge.read(log), "csv")
    os.utime(write(log, losses([1, 2, 3], **clock)), (1.8e9, 1.8e9))
    assert actions(logbridge.import_logs(logbridge.read(log), "csv")) == ["appended"]


def test_a_run_made_by_hand_is_put_in_order_or_refused():
    series = Series([2, 1, 2], [5, 6, 7], [1.7e9] * 3)
    (run,) = logbridge.read(Run(name="a", metrics={"x": series}))
    assert (curves(run), run.start) == ({"x": [(1, 6.0), (2, 7.0)]}, 1.7e9)
    for faulty in (replace(series, values=[1]), replace(series, steps=[0.5, 1, 2])):
        with pytest.raises(logbridge.LogbridgeError, match="x needs as many whole steps"):
            logbridge.read(Run(name="a", metrics={"x": faulty}))


def test_data_with_no_name_or_of_no_known_kind_is_told_so():
    with pytest.raises(logbridge.UsageError, match=r"logbridge\.Log"):
        logbridge.read(pandas.DataFrame(COLUMNS))
    with pytest.raises(logbridge.LogbridgeError, match="its data is a int"):
        logbridge.read(Log("a", 3))


def test_frames_long_and_wide():
    rows = [row | {"timestamp": 1.7e9 + row["step"]} for row in ROWS]
    runs = logbridge.read([Log("a", rows), Log("b", rows[:1])])
    long = logbridge.to_frame(runs)
    assert list(long) == ["run", "metric", "step", "time", "value"]
    assert str(long.to_numpy().tolist()[1:]) == str(
        [
            ["a", "train/loss", 20, 1.7e9 + 20, math.nan],
            ["a", "train/loss", 30, 1.7e9 + 30, 0.25],
            ["a", "eval/acc", 20, 1.7e9 + 20, 0.5],
            ["b", "train/loss", 10, 1.7e9 + 10, 1.0],
        ]
    )
    wide = runs[0].to_frame()
    assert (wide.index.name, wide.index.tolist()) == ("step", [10, 20, 30])
    assert wide["eval/acc"].dropna().to_dict() == {20: 0.5}
    assert list(logbridge.to_frame([])) == list(long)
    assert [str(curves(run)) for run in logbridge.read(Log("x", long))] == [
        str(curves(run)) for run in runs
    ]


def test_a_run_has_a_short_repr_and_pandas_is_not_loaded_to_read_one():
    code = "import logbridge, sys; print(logbridge.read('a.jsonl'), 'pandas' in sys.modules)"
    write("a.jsonl", losses(range(2000)))
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown == "[<Run 'a': 1 metric, 2,000 points, finished>] False\n"
