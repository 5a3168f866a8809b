"""Known curves, put into random shapes of JSON among random clutter, come back whole."""

import json
import random

import pytest

import logbridge
from helpers import curves, write

NAMES = {"loss": "train/loss", "val_loss": "eval/loss", "reward": "reward", "zeta": "zeta"}
WRAPPERS = ["history", "results", "metrics", "log", "curves", "data"]
LABELS = [
    ["adam", "sgd", "lion"],
    ["fold_0", "fold_1", "fold_2"],
    ["42", "7", "123"],
    ["lr_0.1", "lr_0.2", "lr_0.3"],
]
CLUTTER = {
    "predictions": lambda draw: [draw.random() for _ in range(draw.randint(5, 60))],
    "y_true": lambda draw: [draw.randint(0, 9) for _ in range(draw.randint(5, 60))],
    "confusion_matrix": lambda draw: [[draw.randint(0, 99) for _ in range(3)] for _ in range(3)],
    "config": lambda draw: {"lr": draw.random(), "milestones": [30, 60, 90]},
    "best_val_loss": lambda draw: draw.random(),
    "classes": lambda draw: ["cat", "dog", "bird"],
    "note": lambda draw: "loss 0.5 at step 3",
}


def as_lists(steps, values, counter):
    return {counter + "s": steps, **values}


def as_records(steps, values, counter):
    return [
        {counter: step} | {key: own[n] for key, own in values.items()}
        for n, step in enumerate(steps)
    ]


def as_tuples(steps, values, counter):
    return {key: list(zip(steps, own, strict=True)) for key, own in values.items()}


def keyed_by_counter(steps, values, counter):
    return {
        f"{counter}_{step}": {key: own[n] for key, own in values.items()}
        for n, step in enumerate(steps)
    }


def each_keyed_by_step(steps, values, counter):
    return {key: dict(zip(steps, own, strict=True)) for key, own in values.items()}


def each_as_records(steps, values, counter):
    return {key: as_records(steps, {"value": own}, counter) for key, own in values.items()}


def each_with_its_steps(steps, values, counter):
    return {key: {counter: steps, "values": own} for key, own in values.items()}


SHAPES = [
    as_lists, as_records, as_tuples, keyed_by_counter, each_keyed_by_step, each_as_records,
    each_with_its_steps,
]  # fmt: skip


def wrapper(draw):
    """A function that puts a value some levels down, with clutter beside it."""
    levels = [
        (draw.choice(WRAPPERS), draw.sample(sorted(CLUTTER), draw.randint(0, 3)))
        for _ in range(draw.randint(0, 2))
    ]

    def wrap(value):
        for key, clutter in levels:
            items = [(key, value), *((name, CLUTTER[name](draw)) for name in clutter)]
            value = dict(draw.sample(items, len(items)))
        return value

    return wrap


@pytest.mark.parametrize("seed", range(20))
def test_curves_come_back_from_any_nest(seed):
    draw = random.Random(seed)
    for _ in range(15):
        shape, counter = draw.choice(SHAPES), draw.choice(["step", "epoch", "iteration", "episode"])
        keys = ["loss", *draw.sample(list(NAMES)[1:], draw.randint(0, 3))]
        labels, inner = draw.choice(LABELS)[: draw.randint(1, 3)], wrapper(draw)
        trainings, wanted = {}, {}
        for label in labels:
            stride, size = draw.choice([1, 5, 100]), draw.randint(3, 40)
            steps = [stride * n for n in range(1, size + 1)]
            values = {key: [2 / n + draw.random() / 9 for n in range(1, size + 1)] for key in keys}
            trainings[label] = inner(shape(steps, values, counter))
            name = f"x/{label}" if len(labels) > 1 else "x"
            wanted[name] = {NAMES[key]: list(zip(steps, values[key], strict=True)) for key in keys}
        data = trainings
        if draw.random() < 0.3:
            data = [{"name": label, "history": each} for label, each in trainings.items()]
        text = json.dumps(wrapper(draw)(data), indent=draw.choice([None, 2]))
        found = {run.name: curves(run) for run in logbridge.read(write("x.json", text))}
        assert found == wanted, text[:600]
