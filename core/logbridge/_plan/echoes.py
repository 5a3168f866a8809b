"""Recognises values that only repeat another curve, such as the best accuracy so far."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Mask
from logbridge._parsing.streams import Field, Role, Stream

# Comparing every value with every curve would cost their product.
_SOURCES = 100


def is_echo(field: Field, stream: Stream, curves: Sequence[Field]) -> bool:
    of_best = words.says_best(field.key) or words.says_best(stream.label)
    of_best |= any(words.says_best(each.key) for each in stream.leading)
    notice = of_best or words.is_notice(stream.label)
    if len(field.at) == 1 and field.whole and not notice:
        return False
    for source in curves[:_SOURCES]:
        if source.key == field.key or source.measures or words.is_result(source.key):
            if _quotes(field, source) or _is_running_best(field, source):
                return True
            if notice and _picks_from(field, source, stream):
                return True
    return False


def _quotes(field: Field, source: Field) -> bool:
    """Whether each value equals the source's on the line next to it."""
    rarer = len(field.at) < len(source.at)
    namesake = _stem(source.key) in words.plain(field.key).split("_")
    if source.at is field.at:
        nameless = field.role is Role.UNNAMED or field.key == f"{source.key}_2"
        return nameless and np.array_equal(field.values, source.values)
    latest = np.searchsorted(source.at, field.at, "right") - 1
    beside = (latest.clip(0), (latest + 1).clip(max=len(source.at) - 1))
    return (rarer or namesake) and any(_equal(field.values, source.values[at]) for at in beside)


def _is_running_best(field: Field, source: Field) -> bool:
    if len(field.at) < 5 or not field.varies or not _levels_off(field.values):
        return False
    if not words.is_result(source.key) or field.key.startswith(source.key):
        return False
    latest = (np.searchsorted(source.at, field.at, "right") - 1).clip(0)
    bests = (extreme.accumulate(source.values)[latest] for extreme in (np.fmin, np.fmax))
    differs = not np.array_equal(field.values, source.values[latest])
    return differs and any(_equal(field.values, best) for best in bests)


def _levels_off(values: Floats) -> bool:
    """Whether it only ever goes one way, and sometimes stays."""
    change = np.diff(values)
    return bool((change == 0).any() and not ((change > 0).any() and (change < 0).any()))


def _picks_from(field: Field, source: Field, stream: Stream) -> bool:
    """For a value that its words call "best" or "saved": whether it is one of the source's."""
    # A best value starts out as 0 or as infinity.
    values = field.values[np.isfinite(field.values) & (field.values != 0)]
    if not len(values):
        return False
    steady = 10 * min((np.diff(values) > 0).sum(), (np.diff(values) < 0).sum()) <= len(values)
    # The best may be of steps that printed no line.
    if steady and words.plain(field.key).startswith("best") and source.at is field.at:
        return True
    says_so = words.is_notice(stream.label) or "best" in f"{stream.label} {field.key}".lower()
    if not (steady or says_so):
        return False
    return any(_among(values, source.values * scale).mean() >= 0.8 for scale in (1, 100))


def _stem(key: str) -> str:
    return words.plain(key).rpartition("_")[2]


def _equal(values: Floats, others: Floats) -> bool:
    # A quick way out: `_slack` never exceeds the rounding of one decimal.
    if not abs(values[-1] - others[-1]) <= 0.051:
        return False
    slack = _slack(values, others)
    # Values of a digit or two agree by chance, and so do any that move less than the rounding.
    moves = len(np.unique(values)) > 2 and np.ptp(values) > 2 * slack
    telling = moves or slack < 1e-3 * abs(values[-1]) or (values == others).all()
    return bool(telling and np.allclose(values, others, rtol=1e-4, atol=slack))


def _among(values: Floats, others: Floats) -> Mask:
    ordered = np.sort(others)
    above = np.searchsorted(ordered, values).clip(max=len(ordered) - 1)
    distance = np.fmin(np.abs(ordered[above] - values), np.abs(ordered[above - 1] - values))
    found: Mask = distance <= _slack(values, others)
    return found


def _slack(*columns: Floats) -> float:
    """Half of the last digit of the column that is printed with fewer."""
    for decimals in range(1, 9):
        for values in columns:
            sample = values[:: 1 + len(values) // 200]
            sample = sample[np.isfinite(sample)]
            if len(sample) and np.allclose(sample, np.round(sample, decimals), rtol=1e-12, atol=0):
                return float(0.51 * 10.0**-decimals)
    return 1e-8
