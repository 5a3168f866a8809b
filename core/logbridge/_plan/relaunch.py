"""Tells a launch that resumes from one that is another training: by its settings, and its loss."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints

_FEW = 3


def changed_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return [key for key, value in after.items() if repr(before.get(key, value)) != repr(value)]


def other_training_by(changed: Iterable[str], *, says_it_resumed: bool) -> str:
    """The first of the changed settings that a resume would have kept, if there is one.

    A resume may well train for longer, and have other paths, hosts and process ids. If the log
    says that it resumed, only the usual hyperparameters speak against that.
    """

    def tells(key: str) -> bool:
        may_change = says_it_resumed or words.is_of_a_launch(key) or words.is_result(key)
        return not words.is_length(key) and (words.is_hyperparameter(key) or not may_change)

    return next(filter(tells, changed), "")


def counts_from_zero(steps: Ints) -> bool:
    """Steps 50, 100, 150 do, although a training that logged every 10 steps began at 10."""
    return len(steps) > 1 and 0 < steps[0] <= steps[1] - steps[0]


def loss_starts_afresh(earlier: Floats, at: int, later: Floats) -> bool:
    """Whether `later`, which takes the place of `earlier[at:]`, is back where the loss began.

    It must also lie above all that was logged around there, by more than the loss jitters.
    """
    opening, around = earlier[0], earlier[max(at - 1, 1) : at + _FEW]
    if len(earlier) <= _FEW:
        return False
    new, old = np.median(later[:_FEW]), np.median(around)
    jitter = np.median(np.abs(np.diff(earlier[max(at - 20, 0) : at + 20])))
    is_back_at_the_top = old < opening and opening - later[0] <= (opening - old) / 4
    return bool(is_back_at_the_top and min(new, later[0]) > around.max() + jitter)
