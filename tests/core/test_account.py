"""Every number of a log is counted once, as what it became or under why it was not read."""

import json
from collections import Counter

import logbridge
from helpers import losses, report_on, write


def account_of(content, name="run.jsonl", **options):
    """How many numbers went to each use, and how many were not read for each reason."""
    log = write(name, content)
    (source,) = logbridge.inspect(log, logbridge.Options(**options), explain=True).sources
    used = sum((Counter(entry.used) for entry in source.account), Counter())
    unread = sum((Counter(entry.unread) for entry in source.account), Counter())
    return dict(used), dict(unread)


def test_step_of_a_pattern_is_not_counted_as_a_point():
    text = "".join(f"upd#{n} D/G {1 / n:.3f}/{3 / n:.3f}\n" for n in range(1, 13))
    used, unread = account_of(
        text, "run.log", plugin_options={"pattern.line": "upd#{step} D/G {d}/{g}"}
    )
    assert used == {"point": 24} and sum(unread.values()) == 12


def test_steps_times_and_points_are_counted_apart():
    rows = [
        row | {"timestamp": 1_700_000_000 + row["step"], "acc": 0.5} for row in losses([1, 2, 3])
    ]
    assert account_of(rows) == ({"counter": 3, "time": 3, "point": 6}, {})


def test_numbers_in_lists_too_long_to_read_are_counted():
    rows = losses([1, 2, 3], per_class=[0.5] * 40)
    assert account_of(rows) == ({"counter": 3, "point": 3}, {"in a list": 120})


def test_key_that_is_no_metric_is_counted_as_not_read():
    rows = losses([1, 2, 3], eta_seconds=9.5)
    assert account_of(rows) == ({"counter": 3, "point": 3}, {"no metric": 3})


def test_summary_values_are_counted_as_points():
    history = [*losses([1, 2]), {"step": 2, "train_loss": 0.4, "train_runtime": 9.5}]
    used, unread = account_of(json.dumps({"log_history": history}), "trainer_state.json")
    assert (used["point"], unread) == (4, {})


def test_values_before_the_first_step_are_reported():
    rows = [{"loss": 9.0}, {"loss": 8.0}, *losses(range(1, 30))]
    assert report_on(rows).left_out == {"loss (before the first step)": 2}


def test_points_that_exclude_leaves_out_are_counted():
    (run,) = report_on(losses([1, 2, 3], acc=0.5), exclude=["acc"]).runs
    assert run.excluded == 3


def test_skipped_lines_of_every_file_of_a_run_are_counted():
    scores = [{"step": step, "val_acc": step / 40} for step in (5, 10, 15, 20)]
    for name, rows in (("train", losses(range(1, 21))), ("eval", scores)):
        first, *rest = (json.dumps(row) + "\n" for row in rows)
        write(f"exp/run/{name}.jsonl", "".join([first, '{"step": 0, "lo\n', *rest]))
    report = logbridge.inspect("exp")
    assert [source.skipped_lines for source in report.sources if source.runs] == [2]


def test_numbers_of_a_notebook_cell_that_is_no_training_are_counted():
    training = "".join(f"epoch {n} loss {1 / n:.3f}\n" for n in range(1, 9))
    texts = "the grid is 28 by 28\n", training
    cells = [{"cell_type": "code", "outputs": [{"name": "stdout", "text": t}]} for t in texts]
    _, unread = account_of(json.dumps({"cells": cells}), "run.ipynb")
    assert sum(unread.values()) == 2
