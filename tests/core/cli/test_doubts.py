"""A log that may be misread says so, and one that is read right does not."""

import json
from pathlib import Path

import pytest

import logbridge
from helpers import board, cli, curves, losses, read_one, report_on, write


def lines(form, count=8):
    """The form may use `n`, from 1, a `loss` that falls and an `acc` that rises."""
    return "".join(
        form.format(n=n, loss=f"{1 / n:.4f}", acc=f"{n / (n + 3):.4f}") + "\n"
        for n in range(1, count + 1)
    )


CLEAN = lines("step {n} loss {loss}")
NO_HEADER = lines("{n},{loss}")
SHY_READER = """
from logbridge import Reader, Row, hookimpl

class Shy(Reader):
    name = "shy"

    def detect(self, source):
        return source.head.startswith(b"shy")

    def read(self, source):
        for line in source.lines():
            _, step, loss = line.split()
            if loss.endswith("?"):
                source.doubt("smudged", f"{loss} is hard to make out")
            yield Row(int(step), {"loss": float(loss.rstrip("?"))})

@hookimpl
def logbridge_readers():
    return [Shy()]
"""

# Each has a file name, its content, and the evidence that the message must quote.
DOUBTED = {
    "unread": ("run.log", lines("step {n} loss {loss}\n{acc} {loss}{n}"), "0.2500 1.00001"),
    "unnamed": ("run.csv", NO_HEADER, "csv.columns"),
    "superseded": (
        "run.jsonl",
        [{"step": n // 2, "loss": 1 / n} for n in range(2, 12)],
        "0.5 and then 0.333333",
    ),
    "batches": (
        "run.jsonl",
        [{"epoch": n // 2, "loss": 1 / n} for n in range(2, 12)],
        '--step-key "epoch"',
    ),
    "unused-counter": (
        "run.jsonl",
        [{"loss": 1 / n, "zib": z} for n, z in enumerate([3, 4, 19, 19, 21, 400, 402], 1)],
        "(--step-key zib)",
    ),
    "rounded-steps": ("run.log", lines("step:{n}K loss:{loss}"), "step:1K"),
    "little-read": ("run.log", lines("step {n} fps {acc}", 120) + "step 121 loss 0.3\n", "fps"),
    "repeated-key": (
        "run.log",
        lines("step {n} loss {loss}\nstep {n} loss {acc} zib 0.{n}"),
        '"loss_2"',
    ),
    "cut-short": (
        "run.log",
        lines("step {n}\nloss: {loss}\nacc: {acc}") + "step 9\nloss: 0.1111\n",
        "lacks acc",
    ),
    "last-batch": (
        "run.log",
        lines(
            "epoch {n} loss {loss}\nTest: [1/3] acc {acc}1\nTest: [2/3] acc {acc}7\n"
            "Test: [3/3] acc {acc}4"
        ),
        "Test: [3/3]",
    ),
    "split": ("run.jsonl", losses(range(1, 61)) + losses(range(10, 61), scale=10), "--on-restart"),
    "no-steps": (
        "run.log",
        lines("{{'loss': {loss}, 'learning_rate': {loss}e-05, 'epoch': 0.0}}"),
        "step",
    ),
}


@pytest.mark.parametrize("code", DOUBTED)
def test_doubt_has_its_code_and_quotes_the_evidence(code):
    name, content, evidence = DOUBTED[code]
    doubts = {doubt.code: doubt.message for doubt in report_on(content, name).doubts}
    assert evidence in doubts.get(code, ""), doubts


def test_lists_too_long_to_read_are_a_doubt():
    rows = [row | {"per_class": [row["loss"] * n for n in range(40)]} for row in losses(range(5))]
    (doubt,) = report_on(rows).doubts
    assert doubt.code == "unread" and "per_class" in doubt.message


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.log", "seed: 3\nUsing 2 GPUs\n" + CLEAN + "Done in 12.5s\n"),
        ("run.log", lines("Epoch {n}/8\ntrain loss {loss}\nval acc {acc}")),
        ("run.jsonl", losses(range(200))),
        ("run.jsonl", [{"tokens": 512 * n, "loss": 1 / n} for n in range(1, 9)]),
        ("run.csv", "epoch,loss\n" + NO_HEADER),
    ],
    ids=["lines", "blocks", "json", "a total that rises", "table"],
)
def test_clean_log_has_no_doubt(name, content):
    source = report_on(content, name)
    assert source.runs and source.doubts == []


def test_value_after_a_name_of_two_words_with_a_unit_is_kept():
    text = lines("step {n} | loss {loss} | data loading 0.01s | val_acc {acc}", 3)
    assert curves(read_one(text, "run.log"))["eval/acc"] == [(1, 0.25), (2, 0.4), (3, 0.5)]


def test_json_lists_the_doubts_of_each_source_and_the_exit_status_stays_zero():
    done = cli("inspect", "--json", write("clean.log", CLEAN), write("bare.csv", NO_HEADER))
    doubts = {source["path"]: source["doubts"] for source in json.loads(done.stdout)["sources"]}
    assert done.returncode == 0 and doubts["clean.log"] == []
    (doubt,) = doubts["bare.csv"]
    assert doubt == {"code": "unnamed", "message": doubt["message"], "line": 1, "fix": None}


def test_doubted_log_is_imported_and_its_doubt_is_printed():
    done = cli("import", "--to", "tensorboard", write("bare.csv", NO_HEADER))
    assert done.returncode == 0 and list(board()) == ["bare"]
    assert "doubt (unnamed)" in done.stdout + done.stderr


def test_only_certain_fails_the_doubted_log_and_writes_the_other():
    logs = write("clean.log", CLEAN), write("bare.csv", NO_HEADER)
    done = cli("import", "--only-certain", "--to", "tensorboard", *logs)
    assert done.returncode == 1 and "--only-certain" in done.stdout + done.stderr
    assert list(board()) == ["clean"] and not Path("tb_logs/bare").exists()


def test_only_certain_doubts_a_log_that_an_earlier_import_took():
    write("logs/run.jsonl", DOUBTED["superseded"][1])
    assert logbridge.import_logs("logs", "tensorboard").ok
    assert not logbridge.import_logs("logs", "tensorboard", logbridge.Options(only_certain=True)).ok


def test_explain_quotes_what_is_not_read_with_its_line_and_count():
    done = cli("inspect", "--explain", write("run.log", DOUBTED["unread"][1]))
    said = " ".join(done.stdout.split())
    assert "32 numbers in run.log: 8 points, 8 counters, 16 not read" in said
    assert "line 2: 0.2500 1.00001 (and 7 like it) 16 not read" in said


def test_reader_of_a_plugin_raises_a_doubt_at_the_line_it_is_on():
    text, plugins = "shy 1 0.5\nshy 2 0.4?\nshy 3 0.3\n", [write("shy.py", SHY_READER)]
    (doubt,) = report_on(text, "run.log", plugins=plugins).doubts
    assert (doubt.code, doubt.message, doubt.line) == ("smudged", "0.4? is hard to make out", 2)
    assert "smudged" in report_on(text, "run.log", plugins=plugins, only_certain=True).error


@pytest.mark.parametrize("name", ["run.log", "run.ipynb"])
def test_rename_that_a_doubt_asks_for_settles_it(name):
    content = DOUBTED["repeated-key"][1]
    if name == "run.ipynb":
        outputs = [{"name": "stdout", "text": content}]
        content = json.dumps({"cells": [{"cell_type": "code", "outputs": outputs}]})
    settled = report_on(content, name, rename={"loss_2": "eval/loss"}, only_certain=True)
    assert settled.runs and not settled.doubts and not settled.warnings
    assert report_on(content, name, rename={"zib": "z", "*": "exp/*"}).doubts
