import json

import openpyxl
import pytest

import logbridge
from helpers import cli, curves, read_one, report_on, write

ROWS = [{"epoch": 1, "loss": 0.5, "val_loss": 0.75}, {"epoch": 2, "loss": 0.25, "val_loss": 0.625}]
EXPECTED = {"train/loss": [(1, 0.5), (2, 0.25)], "eval/loss": [(1, 0.75), (2, 0.625)]}
LISTS = {key: [row[key] for row in ROWS] for key in ROWS[0]}
LAYOUTS = {
    "rows": ROWS,
    "rows under a key": {"name": "x", "log": ROWS},
    "rows by split": {
        "train": [{"epoch": row["epoch"], "loss": row["loss"]} for row in ROWS],
        "val": [{"epoch": row["epoch"], "loss": row["val_loss"]} for row in ROWS],
    },
    "lists": LISTS,
    "lists under history": {"params": {"epochs": 2}, "history": LISTS},
    "nested lists": {
        "epoch": [1, 2],
        "train": {"loss": [0.5, 0.25]},
        "val": {"loss": [0.75, 0.625]},
    },
    "pairs": {"loss": [[1, 0.5], [2, 0.25]], "val_loss": [[1, 0.75], [2, 0.625]]},
    "by epoch": {
        f"epoch_{row['epoch']}": {"loss": row["loss"], "val_loss": row["val_loss"]} for row in ROWS
    },
    "pandas columns": {key: dict(zip("01", values, strict=True)) for key, values in LISTS.items()},
    "pandas index": dict(zip("01", ROWS, strict=True)),
    "pandas split": {
        "columns": ["loss", "val_loss"],
        "index": [1, 2],
        "data": [[0.5, 0.75], [0.25, 0.625]],
    },
    "pandas table": {
        "schema": {"fields": [{"name": "index"}]},
        "data": [{"index": 0} | ROWS[0], {"index": 1} | ROWS[1]],
    },
}
NO_LOGS = {
    "config.json": json.dumps(
        {"hidden_size": 768, "lr": 1e-4, "epochs": 3, "betas": [0.9, 0.99]}, indent=2
    ),
    "args.json": json.dumps({"lr": 1e-4, "epochs": 3, "steps": 1000, "loss": "ce"}),
    "preprocessor.json": json.dumps({"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.2, 0.3]}),
    "tokenizer.json": json.dumps(
        {
            "added_tokens": [{"id": n, "content": "<s>"} for n in range(3)],
            "model": {"vocab": {"step": 1, "loss": 2}},
        },
        indent=2,
    ),
    "data.jsonl": [{"text": "a", "label": 1}, {"text": "b", "label": 0}],
    "predictions.jsonl": [{"prompt": "a", "loss": 0.5}, {"prompt": "b", "loss": 0.25}],
    "flowers.csv": "length,width,species\n5.1,3.5,setosa\n6.2,2.9,virginica\n",
    "digits.csv": "label,pixel0,pixel1\n5,0,255\n3,12,0\n",
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_json_layouts_give_one_run(layout, indent):
    assert curves(read_one(json.dumps(LAYOUTS[layout], indent=indent), "h.json")) == EXPECTED


def test_lists_of_different_lengths_take_their_own_counters_or_a_warning():
    history = {"steps": [10, 20, 30], "loss": [3, 2, 1], "val_steps": [15, 30], "val_loss": [5, 4]}
    assert curves(read_one(json.dumps(history)))["eval/loss"] == [(15, 5), (30, 4)]
    del history["val_steps"]
    assert "differ in length" in report_on(json.dumps(history)).warnings[0]


@pytest.mark.parametrize("name", NO_LOGS)
def test_config_tokenizer_and_data_set_are_no_training_logs(name):
    assert "not a training log" in report_on(NO_LOGS[name], name).error


def test_any_keys_are_read_from_a_file_that_the_user_names():
    assert curves(read_one([{"foo": 1}, {"foo": 3}])) == {"foo": [(0, 1), (1, 3)]}


def test_each_sheet_that_holds_a_log_is_a_run():
    book = openpyxl.Workbook()
    book.active.append(["Notes on the runs"])
    for title in ("base", "large"):
        sheet = book.create_sheet(title)
        for row in [list(ROWS[0]), *(list(row.values()) for row in ROWS)]:
            sheet.append(row)
    book.save("runs.xlsx")
    assert {run.name: curves(run) for run in logbridge.read("runs.xlsx")} == {
        "runs/base": EXPECTED,
        "runs/large": EXPECTED,
    }


@pytest.mark.parametrize(
    ("package", "content"),
    [
        ("openpyxl", b"PK\x03\x04\0xl/workbook.xml"),
        ("pyarrow", b"PAR1\0"),
        ("zstandard", b"\x28\xb5\x2f\xfd"),
    ],
)
def test_missing_library_is_named_with_its_install_command(package, content):
    write(f"absent/{package}.py", "raise ImportError")
    done = cli("inspect", write("log", content), env={"PYTHONPATH": "absent"})
    assert (done.returncode, f"pip install {package}" in done.stderr) == (1, True)


def test_ordinary_rows_with_train_runtime_are_no_summary():
    history = [{"step": s, "loss": 1, "train_runtime": s} for s in (1, 2)]
    history.append({"step": 2, "train_loss": 3, "train_runtime": 9})
    run = read_one(json.dumps({"log_history": history}))
    assert curves(run)["train/train_runtime"] == [(1, 1), (2, 2)]
    assert [series.values[0] for series in run.summary.values()] == [3, 9]
    assert run.metrics["train/loss"].times[1] - run.metrics["train/loss"].times[0] == 1


def test_ms_swift_row_with_a_plain_step_before_a_trailer():
    rows = [
        {"step": 1, "loss": 3},
        {"global_step/max_steps": "2/9", "loss": 2},
        {"log_history": []},
    ]
    assert curves(read_one(rows)) == {"train/loss": [(1, 3), (2, 2)]}
