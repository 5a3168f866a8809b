"""What tells a rerun with the same seed from another log of one training: all but its curves."""

from __future__ import annotations

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, all_series
from logbridge._plan.relaunch import changed_keys, other_training_by
from logbridge._trainings.alignment import Alignment, align
from logbridge._trainings.curves import Curve
from logbridge._trainings.traces import Trace, are_written_alike

# Two writers of one training stamp a point at most this many seconds, or a point or so, apart.
_LAG = 5.0
_ZONES_DIFFER_BY = 900
_HOUR = 3600


def _lags(found: Alignment) -> Floats:
    end = found.agreed or len(found.same)
    ours, theirs = found.one.series.times, found.other.series.times
    lags: Floats = ours[found.here[:end]] - theirs[found.there[:end]]
    return lags


def clocks_differ(one: Trace, other: Trace, found: Alignment) -> bool:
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


def overlap_in_time(part: Trace, whole: Trace) -> bool:
    """Or nearly so. A log with no dates may be of any time."""
    ours, theirs = part.draft.run, whole.draft.run
    slack = max(theirs.end - theirs.start, _HOUR)
    is_apart = ours.end < theirs.start - slack or ours.start > theirs.end + slack
    return not (part.has_dates and whole.has_dates and is_apart)


def have_one_clock(one: Trace, other: Trace, found: Alignment) -> bool:
    if not (one.draft.has_clock and other.draft.has_clock):
        return False
    pauses = np.diff(found.one.series.times[found.here][:64]).round(3)
    # Seconds since the start that rise evenly may well be the same in a rerun.
    is_telling = one.has_dates or len(set(pauses.tolist())) > 3
    return is_telling and bool(np.ptp(_lags(found)) < 0.002)


def paired_timings(one: Trace, other: Trace) -> list[Alignment]:
    """Measured durations, on which a copy agrees and a rerun does not."""
    theirs = other.draft.run.metrics
    curves = [Curve(name, series) for name, series in one.draft.run.metrics.items()]
    timed = [curve for curve in curves if curve.is_timing and _is_measured(curve)][:2]
    return [align(curve, Curve(curve.name, theirs[curve.name])) for curve in timed]


def _is_measured(curve: Curve) -> bool:
    values = curve.series.values
    is_short_and_fine = 1 < len(curve) < 5 and values[0] != values[1] and curve.precision[0] > 3
    return curve.jitters or bool(is_short_and_fine)


def settings_differ(one: Trace, other: Trace) -> bool:
    """A file of settings may hold only defaults, so it does not count against a log's own."""
    ours, theirs = one.draft.run.config, other.draft.run.config
    changed = changed_keys(ours, theirs)
    if are_written_alike(one, other):
        return bool(other_training_by(changed, says_it_resumed=True))
    stated = (
        key
        for key in changed
        if all(type(each[key]) in (int, float) for each in (ours, theirs))
        and not np.isclose(ours[key], theirs[key], rtol=0.01, atol=0)
        and _is_from_a_file(one, key) == _is_from_a_file(other, key)
    )
    return bool(other_training_by(filter(words.is_usual_setting, stated), says_it_resumed=True))


def _is_from_a_file(trace: Trace, key: str) -> bool:
    return trace.draft.setting_origins.get(key, "").endswith((".json", ".yaml", ".yml"))


def end_differently(one: Trace, other: Trace, found: Alignment) -> bool:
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
