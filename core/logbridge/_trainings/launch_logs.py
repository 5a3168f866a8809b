"""Tells which console logs and event files beside a `trainer_state.json` are of its training.

Each such log covers one launch, while the checkpoint's `history` covers them all. Values alone
cannot tell: a new launch may share no step with the newest checkpoint yet, and one that a resume
abandoned disagrees with it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from logbridge._model import Floats, Series
from logbridge._run_names import is_generic
from logbridge._runs.draft import Draft, ParsedLog, main_metric_name

# A console prints four digits, and epochs to two decimals.
_PRINTED = 1e-3


@dataclass
class Launches:
    history: ParsedLog | None = None
    logs: list[ParsedLog] = field(default_factory=list)
    """Those of the same training."""
    earlier: list[ParsedLog] = field(default_factory=list)
    """Those of an earlier training in the same folder, even if it began with the same values."""
    was_resumed: bool = False
    """Then only `history` has the whole training without what was abandoned."""


def launches_among(logs: list[ParsedLog]) -> Launches:
    history = next(filter(_keeps_history, logs), None)
    if history is None or len(history.drafts) > 1:
        return Launches()
    whole, found = history.drafts[0], Launches(history)
    sides = [log for log in logs if log.console or log.input.places[0].is_folder]
    for console in (True, False):
        launches = sorted((log for log in sides if log.console == console), key=_began)
        resumes = [_begins_midway(log.drafts[0], whole) for log in launches]
        is_ours, is_earlier = True, False
        for at, log in enumerate(launches):
            if not resumes[at]:
                # Only a resume excuses other values, and a later start from scratch is none.
                starts_again = not all(resumes[at + 1 :])
                is_alike = _begins_alike(log.drafts[0], whole)
                is_earlier = is_alike and starts_again and _parts_from(log.drafts[0], whole)
                is_ours = is_alike and not is_earlier
            found.earlier += [log] if is_earlier else []
            is_alone = not any(resumes[at : at + 2]) and len(log.drafts) == 1
            if is_ours and not _ends_otherwise(log.drafts[-1], whole, is_alone):
                found.logs.append(log)
                found.was_resumed |= resumes[at]
    return found


def _keeps_history(log: ParsedLog) -> bool:
    return (
        log.rewrites and not (log.generic or log.console) and is_generic(log.input.places[0].name)
    )


def _began(log: ParsedLog) -> float:
    first = log.drafts[0]
    return first.run.start if first.has_clock and first.anchor is None else log.modified


def _main_metrics(launch: Draft, whole: Draft) -> tuple[Series, Series] | None:
    name = main_metric_name(whole.run)
    theirs = launch.run.metrics.get(name)
    return None if theirs is None else (theirs, whole.run.metrics[name])


def _begins_midway(launch: Draft, whole: Draft) -> bool:
    if not (mains := _main_metrics(launch, whole)):
        return False
    own, all_steps = (series.steps.astype(float) for series in mains)
    if launch.numbered:
        if not (launch.epochs and whole.epochs):
            return False
        own, all_steps = launch.epochs.values, whole.epochs.values
    # Another training that logs less often begins later too, but within its own stride.
    stride = own[1] - own[0] if len(own) > 1 else 0
    return bool(own[0] > 1.5 * max(all_steps[0], stride))


def _begins_alike(launch: Draft, whole: Draft) -> bool:
    """In every metric, and past the first step, on which all trainings with one seed agree."""
    if not (mains := _main_metrics(launch, whole)):
        return False
    needed = min(int(np.searchsorted(mains[1].steps, 1, "right")) + 1, *map(len, mains))
    pairs = (
        (series.values[:needed], launch.run.metrics[name].values[:needed])
        for name, series in whole.run.metrics.items()
        if name in launch.run.metrics and series.steps[0] == mains[1].steps[0]
    )
    return all(_same(a[: len(b)], b[: len(a)]) for a, b in pairs)


def _parts_from(launch: Draft, whole: Draft) -> bool:
    own, main = (series.values for series in _main_metrics(launch, whole) or ())
    return not _same(main[: len(own)], own[: len(main)])


def _ends_otherwise(launch: Draft, whole: Draft, is_alone: bool) -> bool:
    """It finished on other values, so it is another training that only began the same."""
    if not (mains := _main_metrics(launch, whole)):
        return False
    own, main = mains
    is_finished = bool(launch.run.summary)
    ends_with_it = len(own) == len(main) if launch.numbered else own.steps[-1] == main.steps[-1]
    if not (is_finished or (is_alone and ends_with_it)):
        return False
    return not np.isclose(own.values, main.values[-1], _PRINTED, atol=0, equal_nan=True).any()


def _same(one: Floats, other: Floats) -> bool:
    rounded = np.array_equal(one.round(2), other)
    return rounded or bool(np.allclose(one, other, _PRINTED, atol=0, equal_nan=True))
