"""Parts a metric that a run has logged for several of MLflow 3's models: `forest/accuracy`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from logbridge_plugins.mlflow.layout.encoding import LARGEST
from logbridge_plugins.mlflow.stores.store import LoggedModel, Points

Point = tuple[int, float, int]


def by_model(
    named: dict[str, Points], models: Sequence[LoggedModel], run_id: str
) -> dict[str, Points]:
    scores: dict[str, dict[tuple[str, str, str], list[Point]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for model in models:
        for its_run, key, data, step, value, time in model.points:
            if its_run == run_id:
                scores[key][model.name, model.id, data].append((step, value, time))
    curves = {}
    for key, points in named.items():
        parts = dict(sorted(scores[key].items()))
        steps = [step for each in parts.values() for step in {point[0] for point in each}]
        # A model for each checkpoint, with one score at its step, makes one curve.
        if len(parts) < 2 or len(set(steps)) == len(steps) == len(parts):
            curves[key] = points
            continue
        for label, own in zip(_labels(list(parts)), parts.values(), strict=True):
            name = f"{label}/{key}"
            while name in named or name in curves:
                name += "_"
            curves[name] = Points.of(sorted(own, key=lambda point: (point[2], point[0])))
        taken = {_identity(*point) for own in parts.values() for point in own}
        rest = [_identity(*p) not in taken for p in zip(*(c.tolist() for c in points), strict=True)]
        if any(rest):
            curves[key] = Points(*(column[np.array(rest)] for column in points))
    return curves


def _labels(parts: list[tuple[str, str, str]]) -> list[str]:
    """A model's name. Its id and the data set are added where that is needed."""
    namesakes = Counter(name for name, _ in {part[:2] for part in parts})
    data_sets = Counter(model for _, model, _ in parts)
    return [
        name
        + f"-{model[-8:]}" * (namesakes[name] > 1)
        + f"/{data}" * bool(data and data_sets[model] > 1)
        for name, model, data in parts
    ]


def _identity(step: int, value: float, time: float) -> tuple[int, str, int]:
    return step, str(float(np.clip(value, -LARGEST, LARGEST))), int(time)
