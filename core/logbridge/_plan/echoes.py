"""Recognises values that only repeat another curve, such as the best accuracy so far."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Mask
from logbridge._parsing.streams import Field, Role, Stream

# Comparing every value with every curve would cost their product.
_SOURCES = 100
_SCALES = 10.0 ** np.arange(1, 9)[:, None]
_LEAST_SLACK, _WIDEST_SLACK = 1e-8, 0.051


def is_echo(field: Field, stream: Stream, curves: Sequence[Field]) -> bool:
    of_best = words.says_best(field.key) or words.says_best(stream.label)
    of_best |= any(words.says_best(each.key) for each in stream.leading)
    notice = of_best or words.is_notice(stream.label)
    if len(field.at) == 1 and field.whole and not notice:
        return False
    own = _Values(field)
    for source in curves[:_SOURCES]:
        if source.key == field.key or source.measures or words.is_result(source.key):
            if _quotes(own, source) or (own.levels_off and _is_running_best(own, source)):
                return True
            if notice and _picks_from(field, source, stream):
                return True
    return False


class _Values:
    """A field, with what each comparison needs of it worked out once."""

    def __init__(self, field: Field) -> None:
        self.field = field
        self.words = words.plain(field.key).split("_")
        self.first, self.last = field.values.item(0), field.values.item(-1)

    @cached_property
    def levels_off(self) -> bool:
        """Whether it only ever goes one way, and sometimes stays."""
        if len(self.field.at) < 5 or not self.field.varies:
            return False
        change = np.diff(self.field.values)
        return bool((change == 0).any() and not ((change > 0).any() and (change < 0).any()))

    @cached_property
    def slack(self) -> float:
        return _slack(self.field.values)

    def may_equal(self, first: float, last: float) -> bool:
        """By the two ends of other values, which spares most a closer look."""
        if not abs(self.last - last) <= _WIDEST_SLACK:
            return False
        # The first is in any sample, so the others have at least its digits.
        slack = max(self.slack, _most_slack_with(first))
        return not (
            abs(self.first - first) > slack + 1e-4 * abs(first)
            or abs(self.last - last) > slack + 1e-4 * abs(last)
        )

    def equal(self, others: Floats) -> bool:
        values = self.field.values
        if not self.may_equal(others.item(0), others.item(-1)):
            return False
        slack = max(self.slack, _slack(others)) or _LEAST_SLACK
        is_near = np.abs(values - others) <= slack + 1e-4 * np.abs(others)
        if not ((is_near & np.isfinite(others)) | (values == others)).all():
            return False
        # Values of a digit or two agree by chance, and so do any that move less than the rounding.
        moves = len(np.unique(values)) > 2 and np.ptp(values) > 2 * slack
        return bool(moves or slack < 1e-3 * abs(self.last) or (values == others).all())


def _quotes(own: _Values, source: Field) -> bool:
    """Whether each value equals the source's on the line next to it."""
    field, last = own.field, len(source.at) - 1
    if source.at is field.at:
        nameless = field.role is Role.UNNAMED or field.key == f"{source.key}_2"
        return nameless and np.array_equal(field.values, source.values)
    if len(field.at) > last and _stem(source.key) not in own.words:
        return False
    after = source.at.searchsorted(field.at, "right")
    first, final, value = after.item(0), after.item(-1), source.values.item
    # The source's line before each of the field's, or the one after.
    before_ends = value(first and first - 1), value(final and final - 1)
    if own.may_equal(*before_ends) and own.equal(source.values.take(after - 1, mode="clip")):
        return True
    after_ends = value(first - (first > last)), value(final - (final > last))
    return own.may_equal(*after_ends) and own.equal(source.values.take(after, mode="clip"))


def _is_running_best(own: _Values, source: Field) -> bool:
    field = own.field
    if not words.is_result(source.key) or field.key.startswith(source.key):
        return False
    latest = (np.searchsorted(source.at, field.at, "right") - 1).clip(0)
    bests = (extreme.accumulate(source.values)[latest] for extreme in (np.fmin, np.fmax))
    differs = not np.array_equal(field.values, source.values[latest])
    return differs and any(map(own.equal, bests))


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


@lru_cache(maxsize=4096)
def _stem(key: str) -> str:
    return words.plain(key).rpartition("_")[2]


def _among(values: Floats, others: Floats) -> Mask:
    ordered = np.sort(others)
    above = np.searchsorted(ordered, values).clip(max=len(ordered) - 1)
    distance = np.fmin(np.abs(ordered[above] - values), np.abs(ordered[above - 1] - values))
    found: Mask = distance <= (max(_slack(values), _slack(others)) or _LEAST_SLACK)
    return found


def _slack(values: Floats) -> float:
    """Half of the last digit that they are printed with. Nothing, if they have many."""
    sample = values[:: 1 + len(values) // 200]
    sample = sample[np.isfinite(sample)]
    rounded = np.rint(sample * _SCALES) / _SCALES
    fits = ((np.abs(sample - rounded) <= 1e-12 * np.abs(rounded)) & np.isfinite(rounded)).all(
        axis=1
    )
    return 0.51 * 10.0 ** -(1 + int(fits.argmax())) if len(sample) and fits.any() else 0.0


@lru_cache(maxsize=4096)
def _most_slack_with(value: float) -> float:
    return max(_slack(np.array([value])), _LEAST_SLACK) if math.isfinite(value) else _WIDEST_SLACK
