"""Whether two traces are of one training, by their values."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from logbridge import _vocabulary as words
from logbridge._files.neighbours import lie_side_by_side, nest, subject_of
from logbridge._model import points_at
from logbridge._trainings.alignment import BEYOND_CHANCE, Alignment, align, may_share_values
from logbridge._trainings.circumstances import (
    clocks_differ,
    end_differently,
    have_one_clock,
    paired_timings,
    settings_differ,
)
from logbridge._trainings.curves import Curve
from logbridge._trainings.forks import reached_its_end
from logbridge._trainings.traces import Trace, are_near, are_written_alike, subjects

# Few logs lie in one run's folder, so there less agreement is beyond chance.
_BEYOND_CHANCE_NEARBY = 8.0
# So many curves that agree outweigh one that two writers mean differently.
_MAJORITY = 3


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
    """A trace, and the step from which its points do not count, as after a resume."""
    shared: tuple[tuple[str, str], ...] = ()
    """The names of each curve that agrees, in the one trace and in the other."""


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
    if kind := _by_identity(one, other):
        return Verdict(kind)
    is_alike = are_written_alike(one, other)
    found = shared_curves(one, other)
    # One writer garbles no line, and does not log one training at two rates.
    agreeing = [
        each
        for each in found
        if each.agrees and not (is_alike and (each.is_thinned or not each.same.all()))
    ]
    forks = [
        each
        for each in found
        if each.forks and each.bits >= _BEYOND_CHANCE_NEARBY
        if is_alike or not _is_outlasted(each, agreeing)
    ]
    if forks:
        fork = max(forks, key=lambda each: each.bits)
        abandoned = _abandoned(one, other, fork)
        is_resume = abandoned and not clocks_differ(one, other, fork)
        return Verdict(Kind.SAME, fork.bits, abandoned) if is_resume else Verdict(Kind.APART)
    differing = [each for each in found if each not in agreeing and _contradicts(each, is_alike)]
    if differing and is_alike:
        return Verdict(Kind.APART)
    if not agreeing:
        return Verdict(Kind.UNKNOWN)
    kind = _by_circumstances(one, other, agreeing) or _by_weight(one, other, agreeing, differing)
    shared = tuple((each.one.name, each.other.name) for each in agreeing)
    return Verdict(kind, sum(each.bits for each in agreeing), shared=shared)


def _by_identity(one: Trace, other: Trace) -> Kind | None:
    """By a tracker's ids, the user's rules, or a file for each metric of one training."""
    ours, theirs = one.log.input, other.log.input
    if ours.part and theirs.part and one.draft.run.reader == other.draft.run.reader:
        if ours.part != theirs.part:
            return Kind.APART
        if ours.run_id and len(one.log.drafts) == 1:
            return Kind.COPIES
    is_family = ours.name_parts.family and ours.name_parts.family == theirs.name_parts.family
    if is_family and one.draft.run.metrics.keys().isdisjoint(other.draft.run.metrics):
        return Kind.UNKNOWN
    names = ours.options.name, theirs.options.name
    return Kind.APART if all(names) and names[0] != names[1] else None


def _by_circumstances(one: Trace, other: Trace, agreeing: list[Alignment]) -> Kind | None:
    """For traces that share a curve, as a rerun with the same seed would too."""
    best, is_alike = max(agreeing, key=lambda each: each.bits), are_written_alike(one, other)
    timings = paired_timings(one, other) if is_alike else []
    if (
        clocks_differ(one, other, best)
        or not all(each.agrees for each in timings)
        or settings_differ(one, other)
        or end_differently(one, other, best)
    ):
        return Kind.APART
    if is_alike and len(best.same) > 1 and (timings or have_one_clock(one, other, best)):
        return Kind.COPIES
    # A notebook is copied with its outputs, which stay until each cell is run again.
    if one.log is other.log or (one.log.has_cells and other.log.has_cells):
        return Kind.TWINS if one.log is other.log and is_alike else None
    is_named_otherwise = not nest(*subjects(one.telling_path, other.telling_path))
    is_one_writer = one.draft.run.reader == other.draft.run.reader
    if (is_alike or (is_one_writer and is_named_otherwise)) and lie_side_by_side(
        one.path, other.path
    ):
        return Kind.TWINS
    is_longer = len(best.one) != len(best.other)
    return Kind.TWINS if is_alike and is_named_otherwise and is_longer else None


def _by_weight(
    one: Trace, other: Trace, agreeing: list[Alignment], differing: list[Alignment]
) -> Kind:
    best, bits = max(agreeing, key=lambda each: each.bits), sum(each.bits for each in agreeing)
    if bits < _bits_needed(one, other, best):
        is_whole = len(best.same) == len(best.one) == len(best.other) > 2
        is_close = is_whole and bits > _BEYOND_CHANCE_NEARBY and not differing
        return Kind.MAYBE if is_close else Kind.UNKNOWN
    if len(differing) > len(agreeing) and not _are_running_means(agreeing, differing):
        return Kind.APART
    is_outweighed = len(agreeing) >= _MAJORITY * len(differing)
    has_a_console = one.log.console or other.log.console
    is_excused = _are_running_means(agreeing, differing) or (
        has_a_console and len(agreeing) > len(differing)
    )
    is_sure = (is_outweighed or is_excused) and not _share_a_reference(one, other, agreeing)
    return Kind.SAME if is_sure else Kind.MAYBE


def _are_running_means(agreeing: list[Alignment], differing: list[Alignment]) -> bool:
    """Writers average the training's own figures in different ways, but not its validation."""
    validates = any(words.names_evaluation(each.one.name) for each in agreeing)
    return validates and all(each.one.name.startswith("train/") for each in differing)


def _share_a_reference(one: Trace, other: Trace, agreeing: list[Alignment]) -> bool:
    """Whether each has results of its own, and they share only the likes of `teacher_loss`."""
    results = min(len(one.curves), len(other.curves))
    shared = [curve for each in agreeing for curve in (each.one, each.other)]
    if len(agreeing) > 2 or results < 2 * len(agreeing):
        return False
    is_main = one.main in shared and other.main in shared
    return not is_main and all(subject_of((curve.name,)) for curve in shared)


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


def _abandoned(one: Trace, other: Trace, fork: Alignment) -> tuple[Trace, int] | None:
    """A trace whose end does not count, and the step from which on."""
    sides = (one, fork.one, fork.here), (other, fork.other, fork.there)
    for (stale, curve, at), (fresh, own, _) in (sides, sides[::-1]):
        cut, run, report = int(at[fork.agreed]), stale.draft.run, stale.draft.report
        is_outlived = 2 * cut >= len(curve) < len(own) and are_near(
            one.telling_path, other.telling_path
        )
        was_cut_back = (
            fresh.is_history
            and not stale.is_history
            and not reached_its_end(run, run.config, by_epoch=stale.draft.by_epoch)
        )
        # As where a console prints step 10,040 as 1e+04.
        has_lost_count = (
            stale.log.console and report.superseded - report.repeated > len(curve) - cut
        )
        if _gave_up(fresh, own, curve, cut) or (is_outlived and (was_cut_back or has_lost_count)):
            return stale, int(curve.series.steps[cut])
    return None


def _gave_up(fresh: Trace, own: Curve, stale: Curve, cut: int) -> bool:
    """Whether a resume in `fresh` dropped the values that `stale` has from `cut` on."""
    if fresh.draft.report.dropped < len(stale) - cut:
        return False
    tail = Curve(stale.name, points_at(stale.series, slice(cut, None)))
    given_up = (each[own.name] for each in fresh.draft.set_aside if len(each.get(own.name, ())))
    found = (align(tail, Curve(own.name, series)) for series in given_up)
    return any(each.agreed and each.here[0] == 0 for each in found)
