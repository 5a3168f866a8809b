"""Runs the lab with imports at random moments, and says what is wrong at the end."""

import copy
import json
import random
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import logbridge
from helpers import curves
from lab.trainings import FRAMEWORKS, Clock, Tracked
from logbridge._plugins import load_registry

SINKS = {
    "tensorboard": "tensorboard={}/board",
    "csv": "csv={}/points.csv",
    "mlflow": "mlflow={}/mlflow.db",
    "wandb": "wandb={}",
}


class Lab:
    def __init__(self, seed, sinks):
        self.chance, self.clock = random.Random(seed), Clock()
        self.to = {name: SINKS[name] for name in sinks}
        self.sinks = list(self.to.values())
        self.trainings, self.lives, self.seen = [], {}, {}
        self.faults, self.actions = [], []

    def run(self):
        chance, waiting = self.chance, self.chance.randint(4, 7)
        since_import = 0
        while waiting or self.lives:
            if waiting and (not self.lives or chance.random() < 0.02):
                waiting -= 1
                self.start()
            training = chance.choice(list(self.lives))
            if next(self.lives[training], "ended") == "ended":
                del self.lives[training]
            if chance.random() < 0.012:
                self.move(chance.choice(self.trainings))
            since_import += 1
            if chance.random() < 0.07 or since_import > 25:
                since_import = 0
                self.bring_in(chance.choice(["lab", "lab", "lab/ann", "lab/bob", "lab/*/*"]))
        self.bring_in("lab")
        self.check_the_end()
        return self

    def start(self):
        kind = self.chance.choice(FRAMEWORKS)
        folder = Path("lab/mlruns") if kind is Tracked else self.free_folder()
        self.begin(kind, folder)

    def begin(self, kind, folder):
        training = kind(folder, random.Random(self.chance.random()), self.clock)
        self.trainings.append(training)
        self.lives[training] = training.life()
        return training

    def free_folder(self):
        """There are few, so trainings are namesakes, and take folders that others have left."""
        folders = [Path("lab", who, what) for who in ("ann", "bob", "old") for what in "xyz"]
        taken = [training.folder for training in self.trainings]
        return self.chance.choice([folder for folder in folders if folder not in taken])

    def move(self, training):
        if not isinstance(training, Tracked) and training.folder.exists():
            folder = self.free_folder()
            folder.parent.mkdir(exist_ok=True)
            shutil.move(training.folder, folder)
            training.folder = folder

    def bring_in(self, path):
        report = logbridge.import_logs(path, [to.format("cron") for to in self.sinks])
        for source in report.sources:
            for run in source.runs:
                self.judge(path, source, run)
        self.faults += [each.error for each in report.destinations if each.error]

    def judge(self, path, source, run):
        owners = [t for t in self.trainings if source.path.startswith(f"{t.folder}")]
        state = [(t, t.upheavals, t.is_settled) for t in owners]
        has_only_grown = self.seen.get(run.name) == state and all(t.is_settled for t in owners)
        self.seen[run.name] = state
        for outcome in run.outcomes:
            self.actions.append(outcome.action)
            is_needless = outcome.action == "rewritten" and has_only_grown
            # W&B cannot add a value to a step that it has stored.
            is_needless &= outcome.message != "wandb cannot append these rows"
            if outcome.action in ("refused", "failed") or is_needless:
                self.faults.append(f"import {path}: {source.path}: {outcome}")

    def check_the_end(self):
        logbridge.import_logs("lab", [to.format("once") for to in self.sinks])
        for to in self.sinks:
            held, fresh = _held(to.format("cron")), _held(to.format("once"))
            # A resume that cannot be proven leaves the run that it abandoned.
            spare = sum(training.unproven for training in self.trainings)
            if not 0 <= len(held) - len(self.trainings) <= spare:
                self.faults.append(f"{to}: {len(self.trainings)} trainings, runs {sorted(held)}")
            if Counter(map(_content, fresh.values())) - Counter(map(_content, held.values())):
                self.faults.append(f"{to}: the runs are not those of one import")
            for training in self.trainings:
                if not any(_draws(run, training.losses) for run in held.values()):
                    self.faults.append(f"{to}: no run has the loss of {training.folder}")
        report = logbridge.verify("lab", [to.format("cron") for to in self.sinks])
        outcomes = (outcome for run in report.runs for outcome in run.outcomes)
        self.faults += [f"verify: {each}" for each in outcomes if each.action != "matches"]


def opened(to):
    name, _, where = to.partition("=")
    sink = copy.copy(load_registry().sink(name))
    sink.target = logbridge.Target(where=where)
    sink.open()
    return sink


def runs_of(sink):
    """By their first names, since people rename them."""
    named = (replace(held, name=json.loads(held.mark)["name"]) for held in sink.all_runs())
    return sorted(named, key=lambda held: held.name)


def _held(to):
    sink = opened(to)
    return {held.name: sink.read(held) for held in sink.all_runs()}


def _content(run):
    return repr((sorted(curves(run).items()), sorted(run.config.items())))


def _draws(run, losses):
    steps, values = list(losses), list(losses.values())
    return any(
        series.steps.tolist() == steps and np.allclose(series.values, values)
        for series in run.metrics.values()
    )
