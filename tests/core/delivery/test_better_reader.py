"""A reader whose code has changed reaches earlier imports, though no version number moved."""

import json

import pytest

import logbridge
from helpers import board, cli, write
from logbridge._delivery.mark import Mark

READER = """
from logbridge import Reader, Row, hookimpl

class Acme(Reader):
    name = "acme"

    def detect(self, source):
        return source.head.startswith(b"acme")

    def read(self, source):
        for line in source.lines():
            step, loss, acc = map(float, line.split()[1:])
            step = int(step)
            BODY

@hookimpl
def logbridge_readers():
    return [Acme()]
"""
LOG = "acme 1 0.5 0.25\nacme 2 0.25 0.5\nacme 3 0.125 0.75\n"
LOSS, ACC = [(1, 0.5), (2, 0.25), (3, 0.125)], [(1, 0.25), (2, 0.5), (3, 0.75)]
READS_LOSS = 'yield Row(step, {"loss": loss})'
READS_BOTH = 'yield Row(step, {"loss": loss, "zib": acc})'
READS_WRONG_COLUMN = 'yield Row(step, {"loss": acc})'
READS_FEWER = f"if step < 3: {READS_LOSS}"
DOUBT = 'source.doubt("odd", "it looks odd")\n            '


@pytest.fixture(autouse=True)
def log(in_empty_folder):
    write("logs/run.log", LOG)


def imported(body, *flags):
    """The source's report and its outcome, from a new process with that reader."""
    plugin = write("acme.py", READER.replace("BODY", body))
    done = cli(
        *("import", "logs", "--to", "tensorboard", "--json", "--plugin", plugin, *flags),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (source,) = json.loads(done.stdout)["sources"]
    return source, source["runs"][0]["outcomes"][0]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (READS_LOSS, READS_BOTH, {"train/loss": LOSS, "zib": ACC}),
        (READS_WRONG_COLUMN, READS_LOSS, {"train/loss": LOSS}),
        (READS_FEWER, READS_LOSS, {"train/loss": LOSS}),
        (READS_BOTH, READS_FEWER, {"train/loss": LOSS[:2]}),
    ],
    ids=["another metric", "other values", "more rows", "less junk"],
)
def test_changed_reader_updates_the_run_and_says_why(before, after, expected):
    imported(before)
    _, outcome = imported(after)
    assert board() == {"run": expected}
    assert "the log is the same" in outcome["message"]
    assert "reads it differently" in outcome["message"]
    source, outcome = imported(after)
    assert (source["read"], outcome["action"]) == (False, "unchanged")


def test_change_that_reads_the_same_points_writes_no_point():
    imported(READS_LOSS)
    source, outcome = imported(READS_LOSS + "  # A comment.")
    assert (source["read"], outcome["action"]) == (True, "unchanged")
    assert board() == {"run": {"train/loss": LOSS}}


def test_log_that_grew_too_is_not_called_the_same():
    imported(READS_LOSS)
    write("logs/run.log", LOG + "acme 4 0.0625 1\n")
    _, outcome = imported(READS_BOTH)
    assert "the log has changed, and so has" in outcome["message"]
    assert board() == {"run": {"train/loss": [*LOSS, (4, 0.0625)], "zib": [*ACC, (4, 1)]}}


def test_doubted_reading_that_loses_points_leaves_the_run_until_replace():
    imported(READS_LOSS)
    source, outcome = imported(DOUBT + READS_FEWER)
    assert outcome["action"] == "unchanged" and board() == {"run": {"train/loss": LOSS}}
    assert any("without stored points of train/loss" in warning for warning in source["warnings"])
    imported(DOUBT + READS_FEWER, "--replace")
    assert board() == {"run": {"train/loss": LOSS[:2]}}


def test_doubted_reading_that_loses_nothing_is_written():
    imported(READS_LOSS)
    imported(DOUBT + READS_BOTH)
    assert board() == {"run": {"train/loss": LOSS, "zib": ACC}}


def test_mark_from_before_the_code_field_opens_and_its_log_is_read_again(monkeypatch):
    def without_code(mark):
        return json.dumps({key: value for key, value in vars(mark).items() if key != "code"})

    plugin = write("first_acme.py", READER.replace("BODY", READS_LOSS))
    monkeypatch.setattr(Mark, "text", without_code)
    assert logbridge.import_logs("logs", "tensorboard", logbridge.Options(plugins=[plugin])).ok
    _, outcome = imported(READS_BOTH)
    assert outcome["action"] == "appended" and "the log is the same" in outcome["message"]
    assert board() == {"run": {"train/loss": LOSS, "zib": ACC}}
