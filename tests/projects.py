"""Random programs write whole projects: several files for each training, laid out at random."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import programs
from helpers import as_csv, write
from lab.trainings import Clock, Training

FORMATS = ["console", "csv", "jsonl", "json", "events", "notebook"]
TOGETHER = {
    "console": ["{run}/train.log", "{run}/logs/stdout.txt"],
    "csv": ["{run}/metrics.csv", "{run}/results/history.csv"],
    "jsonl": ["{run}/log.jsonl"],
    "json": ["{run}/history.json", "{run}/checkpoints/training_history.json"],
    "events": ["{run}/tb", "{run}/logs/tensorboard"],
    "notebook": ["{run}/train.ipynb"],
}
SCATTERED = {
    "console": ["slurm-{number}.out", "logs/{word}.log"],
    "csv": ["tables/{word}.csv", "{run}/metrics.csv"],
    "jsonl": ["work/{number}/log.jsonl"],
    "json": ["results/{word}_history.json"],
    "events": ["runs/Mar01_{number}_node", "{run}/tb"],
    "notebook": ["notebooks/{word}.ipynb"],
}


@dataclass
class Logged:
    """One training, and where it left its loss."""

    losses: list
    files: set = field(default_factory=set)


def random_project(seeded, root):
    trainings, clock = [], Clock()
    for _ in range(seeded.randint(2, 4)):
        while len((outcome := programs.run(programs.random_program(seeded))).runs) > 1:
            pass
        formats = seeded.sample(FORMATS, seeded.randint(1, 4))
        has_rerun = seeded.random() < 0.3 and "notebook" not in formats
        # Only its place tells which of two trainings with one seed a file is of.
        layout = TOGETHER if has_rerun or seeded.random() < 0.4 else SCATTERED
        patterns = {each: seeded.choice(layout[each]) for each in formats}
        model, habits = programs.made_up_word(seeded), seeded.random()
        for seed in range(1 + has_rerun):
            logged = Logged(list(outcome.runs[1]["loss"].values()))
            for kind, pattern in patterns.items():
                word, number = programs.made_up_word(seeded), seeded.randrange(10**6)
                path = Path(
                    root, pattern.format(run=f"{model}/seed{seed}", word=word, number=number)
                )
                _save(kind, path, outcome, clock, habits)
                logged.files.add(str(path))
            trainings.append(logged)
    return trainings


def _save(kind, path, outcome, clock, habits):
    # A rerun prints the same lines at another time.
    text = re.sub(r"(?m)^\d{4}-\d\d-\d\d [\d:,]+ - ", "", outcome.text)
    curves = outcome.runs[1]
    if kind == "console":
        write(path, text)
    elif kind == "notebook":
        cell = {"cell_type": "code", "outputs": [{"name": "stdout", "text": text}]}
        write(path, json.dumps({"cells": [cell]}))
    elif kind == "csv":
        digits = 3 if habits < 0.3 else 4
        write(path, as_csv([{k: round(v, digits) for k, v in row.items()} for row in outcome.rows]))
    elif kind == "jsonl":
        write(path, outcome.rows)
    elif kind == "json":
        write(path, json.dumps({"train_losses": list(curves["loss"].values())}))
    else:
        writer = Training(path, None, clock)
        name = writer.begin_events(".")
        points = list(curves["loss"].items())[:: 2 if 0.3 < habits < 0.5 else 1]
        for step, loss in points:
            writer.save(name, writer.event(step + (habits > 0.7), "Loss/train", loss), "ab")
