"""Joins a launch that begins midway to the one that it carries on, as after a requeue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from logbridge import _vocabulary as words
from logbridge._files.neighbours import below_common_folder, nest, without_launch_numbers
from logbridge._plan.relaunch import changed_keys, loss_starts_afresh, other_training_by
from logbridge._source.place import natural
from logbridge._trainings.alignment import BEYOND_CHANCE, align, at_steps
from logbridge._trainings.forks import reached_its_end
from logbridge._trainings.merge import add_later_launch, drop_from
from logbridge._trainings.traces import Trace, are_near, doubt_about, subjects

# A checkpoint may be saved a little after the last line that reached the log.
LONGEST_GAP = 3
_JITTERS = 4


def begins_midway(trace: Trace) -> bool:
    """Another training that logs less often begins later too, but within its own stride."""
    if trace.log.input.part or trace.log.near_miss:
        return False
    return bool(trace.counts[0] > max(1.5 * stride_of(trace), 0 if _by_epoch(trace) else 1))


def stride_of(trace: Trace) -> float:
    return float(np.diff(trace.counts[:8]).max(initial=0))


def with_launches_joined(traces: list[Trace]) -> list[Trace]:
    later = sorted(filter(begins_midway, traces), key=_began)
    histories = [trace for trace in traces if trace.is_history]
    alike: dict[object, list[Trace]] = defaultdict(list)
    for trace in traces if later else ():
        alike[_writer(trace)].append(trace)
    by_start: dict[object, list[Trace]] = defaultdict(list)
    for trace in later:
        by_start[_writer(trace), trace.counts[0]].append(trace)
    joined: set[Trace] = set()

    def has_history(earlier: Trace, trace: Trace) -> bool:
        return any(_vouches(each, earlier, trace) for each in histories)

    def predecessors(trace: Trace) -> list[Trace]:
        others = [each for each in alike[_writer(trace)] if each not in joined]
        return _best_fits(trace, others, has_history)

    # Twice, since the names of files need not be in the order of their launches.
    for trace in [*later, *sorted(later, key=lambda each: each.counts[0])]:
        if trace in joined or not (fitting := predecessors(trace)):
            continue
        rivals = (each for each in by_start[_writer(trace), trace.counts[0]] if each not in joined)
        is_vouched_for = has_history(fitting[0], trace)
        has_branches = not is_vouched_for and any(
            _are_branches(trace, each) and predecessors(each)[:1] == fitting[:1] for each in rivals
        )
        if (
            len(fitting) > 1
            or has_branches
            or _is_named_otherwise(fitting[0], trace, is_vouched_for)
        ):
            doubt_about(trace, fitting[0], "it may carry on from")
        else:
            _join(fitting[0], trace)
            joined.add(trace)
    return [trace for trace in traces if trace not in joined]


def _best_fits(
    later: Trace, others: list[Trace], has_history: Callable[[Trace, Trace], bool]
) -> list[Trace]:
    """The one that it carries on from, and a second if that fits about as well."""
    fitting = [
        (misfit, earlier)
        for earlier in others
        if earlier.log is not later.log or later.log.has_cells or _by_epoch(later)
        if (misfit := _misfit(earlier, later, has_history(earlier, later)))
    ]
    fitting.sort(key=lambda pair: pair[0])
    is_close = len(fitting) > 1 and _is_a_close_call(fitting[0][0], fitting[1][0])
    return [earlier for _, earlier in fitting[: 1 + is_close]]


def _vouches(history: Trace, earlier: Trace, later: Trace) -> bool:
    """A checkpoint beside both launches begins as the earlier one does, so a resume is usual."""
    if history in (earlier, later) or history.main.name != earlier.main.name:
        return False
    is_beside = all(are_near(history.telling_path, each.telling_path) for each in (earlier, later))
    return is_beside and align(history.main, earlier.main).agreed > 0


def _are_branches(one: Trace, other: Trace) -> bool:
    """Of two that begin at one step. A launch that died soon was abandoned."""
    lengths = sorted((len(one.main), len(other.main)))
    return one is not other and 3 * lengths[0] > lengths[1] and not _repeats(one, other)


def _is_named_otherwise(earlier: Trace, later: Trace, has_history: bool) -> bool:
    """As `seed1` and `seed2` are, unless the values or the log itself show the resume."""
    paths = below_common_folder(earlier.telling_path, later.telling_path)
    is_shown = has_history or later.draft.says_it_resumed or _repeats(earlier, later)
    return not (is_shown or nest(*map(without_launch_numbers, paths)))


def _began(trace: Trace) -> tuple[float, object]:
    return trace.draft.run.start if trace.has_dates else 0, natural(trace.shown)


def _writer(trace: Trace) -> object:
    """A launch that died early may show too little for its dialect to be recognised."""
    return trace.log.console or trace.draft.run.reader, trace.main.name, _by_epoch(trace)


def _by_epoch(trace: Trace) -> bool:
    return trace.draft.numbered and bool(trace.draft.epochs)


def _misfit(earlier: Trace, later: Trace, has_history: bool) -> tuple[int, float] | None:
    """How far apart their names and their values are. None if it does not carry on from it."""
    old, new = earlier.main.series, later.main.series
    start, end = earlier.counts[[0, -1]]
    gap = LONGEST_GAP * max(stride_of(earlier) or start * has_history, stride_of(later))
    if not start < later.counts[0] <= end + gap or earlier.log.input.part:
        return None
    names = subjects(earlier.telling_path, later.telling_path)
    distance = 0 if earlier.log is later.log else 1 + len(names[0] ^ names[1])
    if _repeats(earlier, later):
        return distance, 0.0
    is_beside = max(map(len, below_common_folder(earlier.telling_path, later.telling_path))) <= 3
    in_words = (frozenset(w for w in each if not w.isdecimal()) for each in names)
    if not (has_history or (is_beside and nest(*in_words))):
        return None
    at = int(earlier.counts.searchsorted(later.counts[0]))
    if _is_another_training(earlier, later) or not _may_drop(earlier, later, at, has_history):
        return None
    if words.is_loss(later.main.name) and loss_starts_afresh(old.values, at, new.values):
        return None
    around = np.append(np.diff(old.values[max(at - 20, 0) : at + 20]), np.diff(new.values[:20]))
    jitter = float(np.median(np.abs(around))) if len(around) else 0
    jump = abs(float(np.median(new.values[:3]) - np.median(old.values[max(at - 2, 0) : at + 1])))
    if jump > _JITTERS * jitter + np.ptp(old.values) / 4 and not has_history:
        return None
    return distance, jump / (jitter + 1e-300)


def _repeats(earlier: Trace, later: Trace) -> bool:
    """Whether it logged the same values again, as a resume with the same random state does."""
    found = at_steps(later.main, earlier.main, later.main.series.steps)
    return not later.draft.numbered and bool(found.same.all()) and found.bits >= BEYOND_CHANCE


def _is_another_training(earlier: Trace, later: Trace) -> bool:
    old, new = earlier.draft, later.draft
    common = old.run.metrics.keys() & new.run.metrics.keys()
    changed = changed_keys(old.run.config, new.run.config)
    return (
        2 * len(common) < min(len(old.run.metrics), len(new.run.metrics))
        or bool(other_training_by(changed, says_it_resumed=new.says_it_resumed))
        or (earlier.has_dates and later.has_dates and new.run.end < old.run.end)
    )


def _may_drop(earlier: Trace, later: Trace, at: int, has_history: bool) -> bool:
    """Whether the points from `at` on were abandoned, and are not a branch of their own."""
    old, dropped = earlier.draft, len(earlier.main) - at
    if dropped <= 1:
        return True
    is_done = old.has_ending and old.run.status == "finished"
    if is_done or reached_its_end(old.run, old.run.config, by_epoch=old.by_epoch):
        return False
    goes_further = bool(later.counts[-1] > earlier.counts[-1])
    is_likely = at >= dropped or later.draft.says_it_resumed
    return has_history or (is_likely and (goes_further or later.log.input.growing))


def _is_a_close_call(best: tuple[int, float], second: tuple[int, float]) -> bool:
    return best[0] == second[0] and second[1] < 2 * best[1] + _JITTERS and best[1] > 0


def _join(earlier: Trace, later: Trace) -> None:
    is_repeat, name = _repeats(earlier, later), earlier.main.name
    at = int(earlier.counts.searchsorted(later.counts[0]))
    if later.draft.numbered and at < len(earlier.main):
        drop_from(earlier, int(earlier.main.series.steps[at]))
    add_later_launch(earlier, later, keep_first=is_repeat)
    if not is_repeat:
        step = earlier.draft.run.metrics[name].steps[at]
        earlier.draft.report.notes.append(f"{later.shown} carries on at step {step:,}")
