"""Whether two traces are of one training, by their values. docs/folders.md has the rules."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from logbridge import _vocabulary as words
from logbridge._files.neighbours import lie_side_by_side, nest
from logbridge._model import all_series
from logbridge._plan.relaunch import changed_keys, other_training_by
from logbridge._trainings.alignment import BEYOND_CHANCE, Alignment, align, may_share_values
from logbridge._trainings.curves import Curve
from logbridge._trainings.forks import reached_its_end
from logbridge._trainings.traces import Trace, are_near, are_written_alike, subjects

# Few logs lie in one run's folder, so there less agreement is beyond chance.
_BEYOND_CHANCE_NEARBY = 8.0
# Two writers of one training stamp a point at most this many seconds, or a point or so, apart.
_LAG = 5.0
_ZONES_DIFFER_BY = 900


class Kind(Enum):
    UNKNOWN = auto()
    """They share no curve, and nothing sets them apart."""
    APART = auto()
    """They contradict each other, so no third log can tie them together."""
    TWINS = auto()
    """They have the same values, as two trainings with one seed do."""
    MAYBE = auto()
    SAME = auto()
    COPIES = auto()
    """They have the same timestamps too."""


@dataclass(frozen=True)
class Verdict:
    kind: Kind
    bits: float = 0.0
    abandoned: tuple[Trace, int] | None = None
    """A trace, and the step from which a resume gave up its points."""


def shared_curves(one: Trace, other: Trace) -> list[Alignment]:
    """For each curve of `other`, the best of `one`: it agrees, forks, or just has the same name."""
    found = []
    for theirs in other.curves:
        best = None
        for ours in sorted(one.curves, key=lambda curve: curve.name != theirs.name):
            if ours.name == theirs.name or (
                not _are_of_two_splits(one, other, ours, theirs) and may_share_values(ours, theirs)
            ):
                each = align(ours, theirs)
                is_evidence = each.agrees and (len(each.same) > 1 or len(theirs) == len(ours))
                if ours.name == theirs.name or is_evidence or each.forks:
                    best = max(best or each, each, key=lambda a: (a.bits, a.agrees))
            if best and best.agrees and len(best.same) > 1:
                break
        found += [best] if best else []
    return found


def _are_of_two_splits(one: Trace, other: Trace, ours: Curve, theirs: Curve) -> bool:
    """A bare `loss` passes for the training's, unless its file's name says which it is."""
    splits = [
        words.split_word(curve.series.key)
        or trace.log.input.name_parts.split
        or ("train" if trace.log.input.name_parts.family else "")
        for trace, curve in ((one, ours), (other, theirs))
    ]
    return all(splits) and len(set(map(words.names_evaluation, splits))) > 1


def compare(one: Trace, other: Trace) -> Verdict:
    ids = one.log.input.part, other.log.input.part
    if all(ids) and one.draft.run.reader == other.draft.run.reader:
        if ids[0] != ids[1]:
            return Verdict(Kind.APART)
        if one.log.input.run_id and len(one.log.drafts) == 1:
            return Verdict(Kind.COPIES)
    if _are_named_apart(one, other):
        return Verdict(Kind.APART)
    is_alike = are_written_alike(one, other)
    found = shared_curves(one, other)
    if all(any(curve.is_result for curve in each.curves) for each in (one, other)):
        found = [each for each in found if each.one.is_result or each.other.is_result]
    agreeing = [each for each in found if each.agrees and (each.same.all() or not is_alike)]
    # One writer does not log one training at two rates.
    agreeing = [each for each in agreeing if not (is_alike and each.is_thinned)]
    forks = [each for each in found if each.forks and each.bits >= _BEYOND_CHANCE_NEARBY]
    if not is_alike:
        forks = [each for each in forks if not _is_outlasted(each, agreeing)]
    if forks:
        fork = max(forks, key=lambda each: each.bits)
        abandoned = _abandoned(one, other, fork)
        is_resume = abandoned and not _clocks_differ(one, other, fork)
        return Verdict(Kind.SAME, fork.bits, abandoned) if is_resume else Verdict(Kind.APART)
    differing = [each for each in found if each not in agreeing and _contradicts(each, is_alike)]
    if differing and is_alike:
        return Verdict(Kind.APART)
    if not agreeing:
        return Verdict(Kind.UNKNOWN)
    best, bits = max(agreeing, key=lambda each: each.bits), sum(each.bits for each in agreeing)
    timings = _timings(one, other) if is_alike else []
    if (
        _clocks_differ(one, other, best)
        or not all(each.agrees for each in timings)
        or _settings_differ(one, other, is_alike)
        or _end_differently(one, other, best)
    ):
        return Verdict(Kind.APART)
    if is_alike and len(best.same) > 1 and (timings or _have_one_clock(one, other, best)):
        return Verdict(Kind.COPIES, bits)
    if (is_alike or _are_of_one_sweep(one, other)) and _lie_side_by_side(one, other):
        return Verdict(Kind.TWINS, bits)
    if bits < _bits_needed(one, other, best):
        is_whole = (
            len(best.same) == len(best.one) == len(best.other) > 2 and bits > _BEYOND_CHANCE_NEARBY
        )
        return Verdict(Kind.MAYBE if is_whole and not differing else Kind.UNKNOWN, bits)
    # A console may show a running mean under the name of each batch's loss.
    held_out = [
        [words.names_evaluation(a.one.name) for a in each] for each in (agreeing, differing)
    ]
    is_outweighed = len(agreeing) > len(differing) or (any(held_out[0]) and not any(held_out[1]))
    if is_outweighed:
        return Verdict(Kind.SAME, bits)
    return Verdict(Kind.MAYBE if len(agreeing) == len(differing) else Kind.APART, bits)


def _are_named_apart(one: Trace, other: Trace) -> bool:
    """By the user's rules, or by a file for each metric of one training."""
    ours, theirs = one.log.input, other.log.input
    names = ours.options.name, theirs.options.name
    if ours.name_parts.family and ours.name_parts.family == theirs.name_parts.family:
        return one.draft.run.metrics.keys().isdisjoint(other.draft.run.metrics)
    return all(names) and names[0] != names[1]


def _is_outlasted(fork: Alignment, agreeing: list[Alignment]) -> bool:
    """Whether another curve agrees there, as when the best model is evaluated once more."""
    step = fork.one.series.steps[fork.here[fork.agreed]]
    return any(
        each.one.series.steps[each.here[-1]] >= step and each.bits > _BEYOND_CHANCE_NEARBY
        for each in agreeing
    )


def _bits_needed(one: Trace, other: Trace, best: Alignment) -> float:
    paths = one.telling_path, other.telling_path
    is_doubtful = one.log.near_miss or other.log.near_miss or are_written_alike(one, other)
    if is_doubtful or not are_near(*paths):
        return BEYOND_CHANCE
    covers = len(best.same) == min(len(best.one), len(best.other))
    return 0 if covers and nest(*subjects(*paths)) else _BEYOND_CHANCE_NEARBY


def _contradicts(found: Alignment, is_alike: bool) -> bool:
    """Of two curves with one name. An epoch's mean is not meant to equal a batch's loss."""
    if found.forks and not is_alike:
        return False
    lengths = sorted((len(found.one), len(found.other)))
    strides = [np.diff(each.series.steps[:2]).tolist() for each in (found.one, found.other)]
    return bool(len(found.same)) and (strides[0] == strides[1] or 3 * lengths[0] > 2 * lengths[1])


def _are_of_one_sweep(one: Trace, other: Trace) -> bool:
    """One writer's logs under two names, of which one has a metric more, or other flags."""
    ours, theirs = one.draft, other.draft
    keys = (frozenset(each.run.metrics) for each in (ours, theirs))
    is_one_writer = ours.run.reader == theirs.run.reader and not one.log.console
    is_alike = is_one_writer and (nest(*keys) or ours.flags != theirs.flags)
    return is_alike and not nest(*subjects(one.telling_path, other.telling_path))


def _lie_side_by_side(one: Trace, other: Trace) -> bool:
    # A notebook is copied with its outputs, which stay until each cell is run again.
    if one.log is other.log or (one.log.has_cells and other.log.has_cells):
        return one.log is other.log
    return lie_side_by_side(one.path, other.path)


def _abandoned(one: Trace, other: Trace, fork: Alignment) -> tuple[Trace, int] | None:
    """The trace whose end a resume gave up, if the other shows that one did."""
    sides = (one, fork.one, fork.here), (other, fork.other, fork.there)
    for (stale, curve, at), (fresh, own, _) in (sides, sides[::-1]):
        cut = int(at[fork.agreed])
        step, value = int(curve.series.steps[cut]), curve.series.values[cut]
        given_up = (each[own.name] for each in fresh.draft.set_aside if own.name in each)
        slack = max(curve.slack[cut], own.slack.max())
        if any((np.abs(series.values - value) <= slack).any() for series in given_up):
            return stale, step
        run = stale.draft.run
        if (
            fresh.is_history
            and not stale.is_history
            and are_near(one.telling_path, other.telling_path)
            and 2 * cut >= len(curve) < len(own)
            and not reached_its_end(run, run.config, by_epoch=stale.draft.by_epoch)
        ):
            return stale, step
    return None


def _lags(found: Alignment) -> np.ndarray:
    end = found.agreed or len(found.same)
    ours, theirs = found.one.series.times, found.other.series.times
    lags: np.ndarray = ours[found.here[:end]] - theirs[found.there[:end]]
    return lags


def _clocks_differ(one: Trace, other: Trace, found: Alignment) -> bool:
    if not (one.has_dates and other.has_dates):
        return False
    lag = abs(float(np.median(_lags(found))))
    if are_written_alike(one, other):
        return lag > 0.002
    if not (one.is_tracked and other.is_tracked):
        # Text seldom states its time zone.
        lag = min(lag % _ZONES_DIFFER_BY, -lag % _ZONES_DIFFER_BY) if lag < 86_400 else lag
    pauses = np.diff(found.one.series.times[found.here])
    return lag > _LAG + 1.5 * float(np.median(pauses)) if len(pauses) else False


def _have_one_clock(one: Trace, other: Trace, found: Alignment) -> bool:
    if not (one.draft.has_clock and other.draft.has_clock):
        return False
    pauses = np.diff(found.one.series.times[found.here][:64]).round(3)
    # Seconds since the start that rise evenly may well be the same in a rerun.
    is_telling = one.has_dates or len(set(pauses.tolist())) > 3
    return is_telling and bool(np.ptp(_lags(found)) < 0.002)


def _timings(one: Trace, other: Trace) -> list[Alignment]:
    """Measured durations, on which a copy agrees and a rerun does not."""
    theirs = other.draft.run.metrics
    curves = [Curve(name, series) for name, series in one.draft.run.metrics.items()]
    timed = [curve for curve in curves if curve.is_timing and _is_measured(curve)][:2]
    return [align(curve, Curve(curve.name, theirs[curve.name])) for curve in timed]


def _is_measured(curve: Curve) -> bool:
    values = curve.series.values
    is_short_and_fine = 1 < len(curve) < 5 and values[0] != values[1] and curve.precision[0] > 3
    return curve.jitters or bool(is_short_and_fine)


def _settings_differ(one: Trace, other: Trace, is_alike: bool) -> bool:
    """A file of settings beside a log may be of a later launch, so two writers go by their own."""
    ours, theirs = one.draft.run.config, other.draft.run.config
    changed = changed_keys(ours, theirs)
    if is_alike:
        return bool(other_training_by(changed, says_it_resumed=True))
    stated = (
        key
        for key in changed
        if all(type(each[key]) in (int, float) for each in (ours, theirs))
        and not np.isclose(ours[key], theirs[key], rtol=0.01, atol=0)
        and not any(
            each.draft.setting_origins.get(key, "").endswith(("json", "yaml", "yml"))
            for each in (one, other)
        )
    )
    return bool(other_training_by(filter(words.is_usual_setting, stated), says_it_resumed=True))


def _end_differently(one: Trace, other: Trace, found: Alignment) -> bool:
    """Whether both end with the same training, and then give another score under one name."""
    if (found.here[-1] + 1, found.there[-1] + 1) != (len(found.one), len(found.other)):
        return False
    theirs = all_series(other.draft.run)
    scores = (
        align(Curve(name, ours), Curve(name, theirs[name]))
        for name, ours in one.draft.run.summary.items()
        if words.is_result(name) and words.names_evaluation(name)
        if len(theirs.get(name, ())) == 1
    )
    return any(not each.agrees for each in scores)
