"""Where two histories part, and whether that proves a resume.

earlier  4.0 3.0 2.5 2.2 2.0
later    4.0 3.0 2.5 2.3 2.1    a resume: it keeps three points and drops two
later    4.0 3.1 2.7 2.4 2.3    may be another training with the same seed
later    4.0 9.9 2.5 2.2 2.0    an edit: they agree again
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Run
from logbridge._runs.draft import main_metric_name


@dataclass(frozen=True)
class Fork:
    step: int | None
    """The first at which they differ, or which only the earlier one has. None if there is none."""
    agreed: int
    """How many main points before it both have. Trainings with one seed agree up to step 1."""
    kept: int
    dropped: int
    """With `kept`: the earlier history's main points before that step, and from it on."""
    is_behind: bool
    """The later history only ends sooner."""
    is_edit: bool
    overlaps: bool
    """Their main metrics have a step in common."""
    is_retouched: bool = False
    """The later one has all of the main metric, and most values of the others."""

    @property
    def proves_resume(self) -> bool:
        """As far as values can. Settings, and whether the training had ended, count too."""
        return self.agreed > 0 and not self.is_behind and self.kept >= self.dropped > 0


def fork_of(later: Run, earlier: Run) -> Fork | None:
    """None if the earlier history lacks the later one's main metric."""
    main = main_metric_name(later)
    if main not in earlier.metrics:
        return None
    ours, theirs = later.metrics[main].steps, earlier.metrics[main].steps
    partings = theirs[(theirs >= ours[0]) & ~np.isin(theirs, ours)][:1].tolist()
    compared, has_all_main = [], not partings
    for name in later.metrics.keys() & earlier.metrics.keys():
        one, other = later.metrics[name], earlier.metrics[name]
        steps, here, there = np.intersect1d(one.steps, other.steps, return_indices=True)
        same = np.isclose(one.values[here], other.values[there], rtol=1e-6, atol=0, equal_nan=True)
        partings += steps[~same][:1].tolist()
        has_all_main &= name != main or bool(same.all())
        # Any two trainings may end as NaN, or stuck at one value.
        moves = np.isfinite(other.values) & (other.values != np.append(np.inf, other.values[:-1]))
        if name == main or not same.all():
            compared.append((steps, same, same & moves[there] | ~same))
    shared = np.intersect1d(ours, theirs)
    if not partings:
        return Fork(None, int((shared > 1).sum()), len(theirs), 0, False, False, bool(len(shared)))
    step = min(partings)
    kept, agreed = int((theirs < step).sum()), int(((shared > 1) & (shared < step)).sum())
    afterwards = [
        same[tells & ((steps > step) if (steps > step).any() else True)]
        for steps, same, tells in compared
    ]
    is_as_dense = 3 * (shared > step).sum() > 2 * ((theirs > step) & (theirs <= ours[-1])).sum()
    agree_again = is_as_dense and all(2 * same.sum() > len(same) for same in afterwards)
    only_the_last_differs = agreed > 0 and step == theirs[-1] == ours[-1]
    is_edit = bool(agree_again or only_the_last_differs)
    is_behind = bool(step > ours[-1])
    is_retouched = has_all_main and all(2 * same.sum() > len(same) for _, same, _ in compared)
    overlaps = bool(len(shared))
    return Fork(step, agreed, kept, len(theirs) - kept, is_behind, is_edit, overlaps, is_retouched)


def reached_its_end(run: Run, settings: Mapping[str, Any], *, by_epoch: bool) -> bool:
    """Whether it has closing figures, or the last point that its settings leave room for."""
    if run.summary or not run.metrics:
        return bool(run.summary)
    steps = run.metrics[main_metric_name(run)].steps
    done = int(steps[-1])
    stride = int(steps[-1] - steps[-2]) if len(steps) > 1 else 1
    return any(
        words.is_length(key)
        and ("epoch" in key.lower()) == by_epoch
        and 0 <= value - done < stride + (steps[0] == 0)
        for key, value in settings.items()
        if type(value) in (int, float)
    )
