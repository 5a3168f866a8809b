"""Joins the logs of one run's folder that share no curve, such as `train.csv` and `val.csv`."""

from __future__ import annotations

import numpy as np

from logbridge import _vocabulary as words
from logbridge._files.neighbours import differ_by_a_split
from logbridge._model import Floats, Ints
from logbridge._trainings.circumstances import overlap_in_time
from logbridge._trainings.merge import add_alongside
from logbridge._trainings.placing import same_axis, summary_of
from logbridge._trainings.traces import (
    Trace,
    are_near,
    are_written_alike,
    doubt_about,
    subjects,
)

# A folder with more trainings than this is no run's own.
CROWD = 32


def with_parts_joined(traces: list[Trace]) -> list[Trace]:
    """The traces come best first, and each may join one before it."""
    wholes: list[Trace] = []
    for position, part in enumerate(traces):
        near = [each for each in wholes[-8 * CROWD :] if each.log is not part.log]
        homes = _by_name(part, near) or _by_place(part, near, traces[position + 1 :][: 8 * CROWD])
        if len(homes) == 1 and summary_of(part, homes[0]):
            add_alongside(part, homes[0])
            wholes[wholes.index(homes[0])] = part
        elif len(homes) == 1:
            add_alongside(homes[0], part)
        else:
            wholes.append(part)
            if homes and not part.log.near_miss:
                doubt_about(part, homes[0], "it may be of the same training as")
    return wholes


def _by_name(part: Trace, wholes: list[Trace]) -> list[Trace]:
    """Names that differ only by a split or a metric. `mse_val` never goes to `mae_train`."""
    own = part.log.input.name_parts
    family = [
        whole
        for whole in (wholes if own.family else ())
        if whole.log.input.name_parts.family == own.family
        if whole.draft.own_label == part.draft.own_label and _fits(part, whole, is_family=True)
    ]
    namesakes = [each for each in family if each.log.input.name_parts.metric == own.metric]
    # Two files may each hold several launches, which pair up in their order.
    return (namesakes or family)[:1]


def _by_place(part: Trace, wholes: list[Trace], others: list[Trace]) -> list[Trace]:
    homes = [whole for whole in wholes if _may_lie_with(part, whole)]
    fitting = [whole for whole in homes if _is_shown(part, whole)]
    if fitting or not part.is_partial:
        return fitting
    fitting = [whole for whole in homes if _is_its_folder(part, whole)]
    fitting = [whole for whole in fitting if _fits(part, whole, is_family=False)]
    has_rival = any(
        are_written_alike(part, other)
        and _may_lie_with(other, whole)
        and _is_its_folder(other, whole)
        for whole in fitting
        for other in (*others, *wholes)
        if other is not whole
    )
    return [] if has_rival else fitting


def _may_lie_with(part: Trace, whole: Trace) -> bool:
    paths = part.telling_path, whole.telling_path
    if whole.log.near_miss or are_written_alike(part, whole):
        return False
    return are_near(*paths) or differ_by_a_split(*paths)


def _is_its_folder(part: Trace, whole: Trace) -> bool:
    """Whether nothing in its path speaks of another training."""
    paths = part.telling_path, whole.telling_path
    own, theirs = subjects(*paths)
    is_stored = part.log.input.part or whole.log.input.part
    return not is_stored and (own <= theirs or (part.only_evaluates and differ_by_a_split(*paths)))


def _is_shown(part: Trace, whole: Trace) -> bool:
    """Whether it has the other's means, or another writer's record of the same minutes."""
    if summary_of(whole, part) or (summary_of(part, whole) and not part.log.near_miss):
        return True
    ours, theirs = part.draft.run, whole.draft.run
    own, others = subjects(part.telling_path, whole.telling_path)
    if not (part.has_dates and whole.has_dates) or ours.reader == theirs.reader or own != others:
        return False
    if any(map(words.is_result, ours.metrics.keys() & theirs.metrics.keys())):
        return False
    times = [each.main.series.times for each in (part, whole)]
    pause = max(np.ptp(each) / len(each) for each in times)
    lag = np.abs(times[0][[0, -1]] - times[1][[0, -1]]).max()
    return bool(min(map(len, times)) > 3 and lag < 2 * pause)


def _fits(part: Trace, whole: Trace, *, is_family: bool) -> bool:
    """Whether it adds metrics, and fits in counters and clocks."""
    ours, theirs = part.draft, whole.draft
    common = ours.run.metrics.keys() & theirs.run.metrics.keys()
    clashing = [name for name in common if words.is_result(name)]
    if common == ours.run.metrics.keys() or any(map(words.split_word, clashing)):
        return False
    if clashing and not part.only_evaluates:
        return False
    is_held_out = is_family and words.names_evaluation(part.log.input.name_parts.split)
    if _evaluates_afterwards(part, whole, is_held_out) or not overlap_in_time(part, whole):
        return False
    # Any two short logs end at about the same step.
    if len(part.main) <= 2 and not (is_family or part.only_evaluates):
        return False
    if (ours.numbered or theirs.numbered) and not is_family:
        lengths = (len(series) for series in theirs.run.metrics.values())
        return len(part.main) > 2 and any(abs(len(part.main) - each) <= 1 for each in lengths)
    end = ours.report.last_step or 0
    if not same_axis(ours, theirs):
        counters = (each for each in whole.counters if _counts_alike(each.name, part))
        return is_held_out or any(_ends_at(end, each.series.values) for each in counters)
    # Validation may be rare, and a file may be an entry or so ahead of another.
    is_behind = is_held_out and end <= (theirs.report.last_step or 0)
    return is_behind or any(
        _ends_at(one.draft.report.last_step or 0, other.main.series.steps)
        for one, other in ((part, whole), (whole, part))
    )


def _evaluates_afterwards(part: Trace, whole: Trace, is_held_out: bool) -> bool:
    """Whether its rows are the episodes or batches of one evaluation, and no steps of training."""
    steps, main = part.main.series.steps, whole.main.series.steps
    counts_each = len(steps) > 2 and steps[0] <= 1 and steps[-1] - steps[0] == len(steps) - 1
    if not (counts_each and (is_held_out or part.only_evaluates or part.lies_in_an_evaluation)):
        return False
    counter = part.draft.report.steps_from.lower()
    if "episode" in counter or "batch" in counter:
        return True
    if part.has_dates and whole.has_dates and part.draft.run.start > whole.draft.run.end:
        return "epoc" not in counter
    counts_steps = not (part.draft.by_epoch or part.draft.numbered or part.is_tracked)
    return counts_steps and (whole.draft.by_epoch or not _ends_at(steps[-1], main))


def _counts_alike(name: str, part: Trace) -> bool:
    return words.plain(name).rpartition("_")[2].rstrip("s") in part.draft.report.steps_from.lower()


def _ends_at(end: float, counts: Ints | Floats) -> bool:
    stride = counts[-1] - counts[-2:][0]
    return bool(abs(end - counts[-1]) <= max(stride, counts[-1] / 10, 1))
