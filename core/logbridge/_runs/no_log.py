"""Why a file that was found in a folder is no log, going by all the runs that it would give."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from logbridge import _vocabulary as words
from logbridge._runs.draft import Draft, main_metric_name
from logbridge._runs.is_training import (
    BY_ITEM,
    FEW,
    HUNDREDS,
    MANY,
    NO_PROGRESS,
    only_accumulates,
    results_in,
    share_that_progresses,
)

_EPISODES = "it starts again and again with no loss, as an agent's trajectories do"
_SCHEDULE = "it holds a schedule, and no result"
_SETTINGS = "it lists settings, as a search does, and no training's progress"
_SEARCH = "its rows are the results of a search over settings, and not of one training"


def why_no_log(drafts: Sequence[Draft]) -> str:
    """Why a file with these runs is no log. Empty if runs with most of its points pass."""
    names = {name for draft in drafts for name in draft.run.metrics}
    sizes = sorted(max(map(len, draft.run.metrics.values()), default=0) for draft in drafts)
    if len(drafts) > 1 and sizes[-1] == 1:
        return BY_ITEM
    is_brief_or_nameless = sizes[len(sizes) // 2] < FEW or not any(d.own_label for d in drafts)
    by_step = all("step" in draft.report.steps_from.lower() for draft in drafts)
    trains = any(words.is_loss(name) or words.split_word(name) for name in names)
    if len(drafts) >= FEW and by_step and is_brief_or_nameless and not trains:
        return _EPISODES
    if _is_a_grid(drafts) or all(map(_is_a_search, drafts)):
        return _SEARCH
    if all(map(_is_scheduled, names)):
        return _SCHEDULE
    passing = sum(draft.report.points for draft in drafts if not draft.why_no_training)
    if 2 * passing >= sum(draft.report.points for draft in drafts):
        return ""
    return next(draft.why_no_training for draft in drafts if draft.why_no_training)


def may_be_a_part(drafts: Sequence[Draft]) -> bool:
    """Whether a file that is no training by itself may hold some curves of one."""
    report = drafts[0].report
    is_a_curve = report.first_step != report.last_step
    return (
        len(drafts) == 1
        and is_a_curve
        and drafts[0].why_no_training != BY_ITEM
        and not _is_a_search(drafts[0])
    )


def why_text_is_no_log(drafts: Sequence[Draft]) -> str:
    """The same for console text, which a report or a program's listing may resemble."""
    if all(map(lists_settings, drafts)):
        return _SETTINGS
    for draft in (each for each in drafts if not (each.numbered and _scores_only(each))):
        enough = MANY if draft.numbered else 4
        for metric in draft.report.metrics:
            is_curve = metric.points >= enough and metric.min != metric.max
            if (is_curve and not words.is_speed(metric.key)) or words.tells_of_training(metric.key):
                return ""
    return NO_PROGRESS


def why_notebook_is_no_log(drafts: Sequence[Draft]) -> str:
    """A file with one point may have just begun. A notebook has only kept a bar's last frame."""
    trained = (each for each in drafts if not (each.numbered and _scores_only(each)))
    has_a_curve = any(metric.points > 1 for draft in trained for metric in draft.report.metrics)
    return "" if has_a_curve else NO_PROGRESS


def lists_settings(draft: Draft) -> bool:
    """As printed trials do, or lines such as `Epochs: 15, LR: 0.01` for each planned training."""
    report = draft.report
    names = [metric.name for metric in report.metrics]
    counts_lengths = words.is_length(report.steps_from) and (report.first_step or 0) > 1
    return (
        all(map(_is_scheduled, names))
        or (counts_lengths and not any(map(words.is_result, names)))
        or _is_a_search(draft)
    )


def _is_scheduled(name: str) -> bool:
    """The `lr` of `lr_loss` is a model, and Lightning's `loss_step` counts nothing."""
    is_a_rate = words.is_learning_rate(name) and not words.ends_in_a_result(name)
    return is_a_rate or (words.counts_something(name) and not words.is_result(name))


def _is_a_grid(drafts: Sequence[Draft]) -> bool:
    """Many runs of a few rows, whose counter is a setting: 10, 20 and 50 epochs."""
    mains = [
        draft.run.metrics[main_metric_name(draft.run)] for draft in drafts if draft.run.metrics
    ]
    if len(mains) < FEW or 2 * sum(len(each) < FEW for each in mains) <= len(mains):
        return False
    are_lengths = (
        each.steps[0] > 1 and len(each) > 2 and np.ptp(np.diff(each.steps)) > 1 for each in mains
    )
    return bool(2 * sum(are_lengths) > len(mains)) and "step" not in drafts[0].report.steps_from


def _is_a_search(draft: Draft) -> bool:
    """A setting goes up and down from row to row, as no schedule does, and no result progresses."""
    if re.search("(?i)step|epoc|episode", draft.report.steps_from):
        return False
    curves = {name: series.values for name, series in draft.run.metrics.items()}
    settings = (v for name, v in curves.items() if words.is_hyperparameter(name) and len(v) >= FEW)
    turns = (np.count_nonzero(np.diff(np.sign(each[each != 0]))) for each in map(np.diff, settings))
    size = max(map(len, curves.values()), default=0)
    return (
        any(3 * count > size for count in turns)
        and size < HUNDREDS
        and not share_that_progresses(results_in(curves))
    )


def _scores_only(draft: Draft) -> bool:
    names = list(filter(words.is_result, draft.run.metrics))
    return bool(names) and all(map(words.names_evaluation, names)) and only_evaluates(draft)


def only_evaluates(draft: Draft) -> bool:
    """Whether it has no loss of a training, no epochs, and nothing that goes anywhere."""
    curves = {name: series.values for name, series in draft.run.metrics.items()}
    if "epoc" in draft.report.steps_from.lower() or any(map(words.is_loss, curves)):
        return False
    is_long = max(map(len, curves.values()), default=0) >= HUNDREDS
    return not (
        is_long
        or share_that_progresses({k: v for k, v in curves.items() if not only_accumulates(k)})
    )
