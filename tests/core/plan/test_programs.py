"""The accuracy test: random programs are run, and their known curves must come back."""

import json
import os
import random

import numpy as np
import pytest

import logbridge
import programs
import projects
from helpers import as_csv, write

SEEDS = int(os.environ.get("LOGBRIDGE_PROGRAM_SEEDS", "80"))


def runs_in(name, content):
    """For each run, {key: {step: value}} less the epoch; and the doubts."""
    found = []
    options = logbridge.Options(names="original")
    report = logbridge.inspect(
        write(name, content), options, on_source=lambda _, r: found.extend(r)
    )
    curves = [
        {
            key: dict(zip(series.steps.tolist(), series.values.tolist(), strict=True))
            for key, series in (run.metrics | run.summary).items()
            if key.lower() != "epoch"
        }
        for run in found
    ]
    return curves, report.sources[0].doubts


@pytest.mark.parametrize("seed", range(SEEDS))
def test_program_gets_its_curves_back_from_every_syntax(seed):
    outcome = programs.run(programs.random_program(random.Random(seed)))
    expected = list(outcome.runs.values()), []
    assert runs_in("run.log", outcome.text) == expected, outcome.source
    assert runs_in("run.csv", as_csv(outcome.rows)) == expected, outcome.source
    assert runs_in("run.jsonl", outcome.rows) == expected, outcome.source
    document = json.dumps({"history": outcome.rows}, indent=1)
    assert runs_in("run.json", document) == expected, outcome.source


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_each_training_of_a_project_comes_back_once(seed):
    trainings = projects.random_project(random.Random(seed), "project")
    runs = []
    report = logbridge.inspect("project", on_source=lambda _, found: runs.extend(found))
    found = {frozenset(each.files): run for each, run in zip(report.runs, runs, strict=True)}
    assert (len(runs), set(found)) == (len(trainings), {frozenset(t.files) for t in trainings})
    for training in trainings:
        # An event file may have only every other point.
        least = training.losses[:: 2 if len(training.files) == 1 else 1]
        copies = [
            name
            for name, series in found[frozenset(training.files)].metrics.items()
            if any(
                len(series) == len(each) and np.allclose(series.values, each, rtol=0, atol=6e-4)
                for each in (least, training.losses)
            )
        ]
        assert len(copies) == 1
