"""Says which frames of a progress bar count as lines."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints, Mask
from logbridge._parsing.streams import Field, Role, Stream
from logbridge._parsing.text.account import Account


def only_bars_show_a_metric(streams: list[Stream]) -> bool:
    """Whether a bar of training has a result that no printed line of training has."""
    training = [each for each in streams if each.values and not each.evaluates]
    printed = [each for each in training if not each.on_bar and len(each.at) > 1]
    known = {words.metric_of(f.key) for each in printed for f in each.results if f.varies}
    return any(
        words.metric_of(each.key) not in known
        if words.is_result(each.key)
        else not (known or each.whole or each.is_of_the_machine or words.is_learning_rate(each.key))
        for bar in training
        if bar.on_bar and bar.headers is None
        for each in bar.values
        if not _is_of_an_epoch(each)
    )


def settle_frames(
    stream: Stream, lines: Ints, account: Account, *, by_batch: bool
) -> Stream | None:
    """A bar's closing frame is its result. With `by_batch`, each new value is a line."""
    bar = next((each for each in stream.fields if each.role is Role.BAR), None)
    if (
        bar is None
        or bar.totals is None
        or not (stream.results or any(f.varies for f in stream.values))
    ):
        return stream
    totals = bar.totals
    is_cut = (totals == 0) & (bar.values == 0)
    shown = np.maximum.accumulate(np.where(is_cut, 0, np.arange(len(is_cut))))
    bar = replace(bar, values=bar.values[shown])
    same_bar = np.diff(bar.values) >= 0
    for counter in _on_every_frame(stream.counts, stream):
        same_bar &= np.diff(counter.values) == 0
    unchanged = np.ones(len(same_bar), bool)
    for each in _on_every_frame(stream.values, stream):
        unchanged &= np.diff(each.values.view(np.int64)) == 0
    same_count = same_bar & (np.diff(bar.values) == 0)
    is_full = is_cut | (bar.values >= totals)
    if not any(counter.varies for counter in stream.counts):
        # Finished bars on lines of their own are those of epochs, unless they are alike.
        same_bar &= ~(same_count & is_full[1:] & (np.diff(lines[stream.at]) > 0) & ~unchanged)
    for each in stream.values:
        account.note(each, "a later frame of the bar replaces it")
    spans_others = np.count_nonzero(np.diff(stream.at) > 1) > 1 and same_bar.all()
    if by_batch and stream.evaluates and spans_others and not words.split_word(stream.label):
        # The bar of the epochs, which shows each one's evaluation.
        fields = [each for each in stream.fields if each.role is not Role.BAR]
        return replace(stream, fields=fields).only(np.append(True, ~unchanged))
    if not by_batch or stream.headers is not None or stream.evaluates:
        # A capture may lack a table row's closing frame; the next row shows that it ended.
        has_ended = is_full | np.append(np.full(len(same_bar), stream.headers is not None), False)
        keep = has_ended & np.append(~same_bar, True)
        return replace(stream.only(keep), on_bar=stream.headers is None) if keep.any() else None
    keep = _new_values(bar, same_bar, same_bar & same_count, unchanged)
    stream = stream.only(keep)
    # A loop that outruns its bar shows several values at one count, so the count is no step.
    is_outrun = 20 * np.count_nonzero(keep[:-1] & same_count) > keep.sum()
    several_a_bar = keep.sum() > 1 + np.count_nonzero(~same_bar)
    fields = [
        replace(each, key="batch", role=Role.STEP)
        if each.role is Role.BAR
        else _once(each)
        if several_a_bar and _is_of_an_epoch(each)
        else each
        for each in stream.fields
        if not (is_outrun and each.role is Role.BAR)
    ]
    return replace(stream, fields=fields)


def _on_every_frame(fields: list[Field], stream: Stream) -> list[Field]:
    return [each for each in fields if len(each.at) == len(stream.at)]


def _new_values(bar: Field, same_bar: Mask, same_count: Mask, unchanged: Mask) -> Mask:
    """A bar is drawn when its count moves and when its values do, so many frames are stale."""
    is_last_at_its_count = np.append(~same_count, True)
    is_new = np.append(True, ~unchanged)
    # A value that stands until the count moves on is taken there, with that count's last frame.
    shown_until = np.append(np.flatnonzero(is_new)[1:], len(is_new)) - 1
    counts_seen = np.append(0, np.cumsum(is_last_at_its_count))
    gives_way = counts_seen[shown_until + 1] == counts_seen[np.flatnonzero(is_new)]
    keep: Mask = is_last_at_its_count & ((bar.values > 0) | is_new | np.append(False, same_count))
    keep[shown_until[gives_way]] = True
    # A later bar opens with the values that the one before it closed with.
    bars = np.append(0, np.cumsum(~same_bar))
    first_shown = np.maximum.accumulate(np.where(is_new, np.arange(len(is_new)), 0))
    keep &= ~((bar.values == 0) & (bars[first_shown] < bars))
    # Values that are set before the count moves stand at 0 to N - 1, and again at N.
    counts_from_zero = np.isin(bars, bars[keep & (bar.values == 0)])
    keep &= ~(
        counts_from_zero & (bar.values == bar.totals) & (bar.values[first_shown] < bar.values)
    )
    return keep


def _is_of_an_epoch(field: Field) -> bool:
    return field.role is Role.VALUE and (words.names_evaluation(field.key) or "_epoch" in field.key)


def _once(field: Field) -> Field:
    """A bar goes on showing the last evaluation, all through the next epoch."""
    return field.only(np.append(True, np.diff(field.values.view(np.int64)) != 0))
