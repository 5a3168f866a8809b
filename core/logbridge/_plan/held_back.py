"""Gives epochs to lines that a buffer held back, so that they stand apart from the loop's.

A bar goes to stderr at once, while `print` may fill a buffer until the job ends.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from logbridge import _sequences
from logbridge._parsing.streams import Field, Role, Stream

_FEWEST_EPOCHS = 4


def with_their_epochs(streams: list[Stream]) -> list[Stream]:
    """Results that come in one block, one for each epoch, are those of the epochs."""
    counted = (
        field
        for stream in streams
        if stream.results and not stream.evaluates
        for field in stream.counts
        if field.role is Role.EPOCH and field.varies and (np.diff(field.values) >= 0).all()
    )
    epoch = max(counted, key=lambda field: len(field.at), default=None)
    if epoch is None:
        return streams
    return [part for stream in streams for part in _with_epochs(stream, epoch)]


def _with_epochs(stream: Stream, epoch: Field) -> list[Stream]:
    stands_apart = stream.at[-1] < epoch.at[0] or epoch.at[-1] < stream.at[0]
    if stream.counts or not (stream.results and stands_apart):
        return [stream]
    count, first = len(np.unique(epoch.values)), epoch.values[0]
    if epoch.totals is not None and len(stream.at) > count + 1:
        count = int(min(epoch.totals[0], len(stream.at) + 1))
    # One more may be the closing evaluation of the best model.
    if count < _FEWEST_EPOCHS or len(stream.at) - count not in (0, 1) or first > 1:
        return [stream]
    is_of_an_epoch = np.arange(len(stream.at)) < count
    own = stream.only(is_of_an_epoch)
    if not _sequences.progresses(own.main.values):
        return [stream]
    counter = Field(epoch.key, Role.EPOCH, own.at, first + np.arange(count))
    rest = [] if is_of_an_epoch.all() else [stream.only(~is_of_an_epoch)]
    return [replace(own, fields=[counter, *own.fields]), *rest]
