"""The accuracy test: random programs are run, and their known curves must come back."""

import json
import os
import random

import pytest

import logbridge
import programs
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
