"""Decides which frames of a progress bar count as lines."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.fields import Role
from logbridge.syntax._text.line_kind import LineKind, PrintedSeries


def settle_frames(
    kind: LineKind, lines: Ints, account: Account, *, every_frame: bool
) -> LineKind | None:
    """A bar's last frame at 100% is its result. With `every_frame`, each count is a step."""
    bar = next((series for series in kind.series if series.role is Role.BAR), None)
    if bar is None or bar.totals is None or not kind.values:
        return kind
    by_batch = every_frame and kind.headers is None and not kind.evaluates
    same_bar = np.diff(bar.values) >= 0
    for counter in kind.counters:
        if len(counter.at) == len(kind.at):
            same_bar &= np.diff(counter.values) == 0
    # A bar is drawn again at the same count when its values change.
    drawn_again = np.append(same_bar & (np.diff(bar.values) == 0), False)
    if not any(counter.varies for counter in kind.counters):
        # Finished bars on lines of their own are those of epochs, unless they are alike.
        first = kind.values[0]
        alike = np.diff(first.values) == 0 if len(first.at) == len(kind.at) else False
        drawn_again[:-1] &= (bar.values < bar.totals)[1:] | (np.diff(lines[kind.at]) == 0) | alike
    # A later bar opens with the values that the one before it closed with.
    first_bar = np.append(True, np.logical_and.accumulate(same_bar))
    keep = ~drawn_again & ((bar.values > 0) | first_bar if by_batch else bar.values == bar.totals)
    for series in kind.values:
        account.note(series, "a later frame of the bar replaces it")
    if not keep.any():
        return None
    kind = kind.only(keep)
    if by_batch:
        sampled = keep.sum() > 1 + np.count_nonzero(~same_bar)
        counted = [
            _as_counter(each) if each.role is Role.BAR else _once(each) if sampled else each
            for each in kind.series
        ]
        return replace(kind, series=counted)
    return replace(kind, on_bar=kind.headers is None)


def _as_counter(bar: PrintedSeries) -> PrintedSeries:
    return replace(bar, key="batch", role=Role.STEP)


def _once(series: PrintedSeries) -> PrintedSeries:
    """A bar goes on showing the last evaluation, all through the next epoch."""
    if series.role is Role.VALUE and (words.names_evaluation(series.key) or "_epoch" in series.key):
        return series.only(np.append(True, np.diff(series.values.view(np.int64)) != 0))
    return series
