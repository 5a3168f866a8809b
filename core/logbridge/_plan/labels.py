"""Parts printed streams, so that each is one series of measurements."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Floats
from logbridge._parsing.streams import Field, Role, Stream

MOST_IN_TURN = 32


def may_label(key: str) -> bool:
    """As `client` and `class` may, and a name for a batch may not."""
    word = words.plain(key)
    is_a_batch = len(word) < 4 or re.search("batch|step|it(?:er|r)|up|ind?e?x", word)
    return words.names_a_run(key) or (words.may_count(word) and not is_a_batch)


def takes_turns(values: Floats) -> bool:
    """Whether a few values come again and again, as `client` goes 0, 1, 2 in each round."""
    distinct = len(np.unique(values[: 100 * MOST_IN_TURN]))
    returns = int((np.diff(values) < 0).sum())
    are_few = 1 < distinct <= min(MOST_IN_TURN, len(values) / 2)
    return are_few and 3 * distinct * returns >= len(values)


def by_label(streams: list[Stream], run_keys: Sequence[str]) -> list[Stream]:
    """`Class 0` and `Class 1` get streams of their own, unless the label may tell runs apart."""
    with_results = [stream for stream in streams if stream.results and len(stream.at) > 1]
    found = []
    for stream in (part for each in streams for part in _by_total(each)):
        label = _label_of(stream)
        is_on_all = label and all(label.key in (f.key for f in s.fields) for s in with_results)
        if not label or label.key in run_keys or (is_on_all and with_results and stream.counts):
            found.append(stream)
            continue
        for value in np.unique(label.values).tolist():
            part = stream.only(label.values == value)
            fields = [
                replace(f, key=f"{f.key}/{label.key} {value:g}") if f.role is Role.VALUE else f
                for f in part.fields
                if f.key != label.key
            ]
            found.append(replace(part, fields=fields))
    return found


def _by_total(stream: Stream) -> list[Stream]:
    """One statement may print the batches of training, `[3/40]`, and of validation, `[3/10]`."""
    batch = next(
        (f for f in stream.counts[::-1] if f.role is Role.STEP and f.totals is not None), None
    )
    if batch is None or batch.totals is None or len(batch.at) < len(stream.at) or stream.split:
        return [stream]
    totals = np.unique(batch.totals)
    if len(totals) != 2 or totals[0] == 0 or np.count_nonzero(np.diff(batch.totals)) < 3:
        return [stream]
    trains = batch.totals == totals[1]
    return [stream.only(trains), stream.only(~trains).in_split("val")]


def _label_of(stream: Stream) -> Field | None:
    for label in stream.leading if stream.measures else ():
        if len(label.at) == len(stream.at) and (stream.counts or may_label(label.key)):
            changes = np.diff(label.values) != 0
            for counter in stream.counts:
                if len(counter.at) == len(label.at):
                    changes &= np.diff(counter.values) == 0
            is_in_turn = 3 * changes.sum() >= len(label.at) and takes_turns(label.values)
            if is_in_turn and (stream.counts or not _counts_trainings_anew(label, stream)):
                return label
    return None


def _counts_trainings_anew(label: Field, stream: Stream) -> bool:
    """An epoch of no usual name comes in turn too, but the loss falls through each turn."""
    main, turns = stream.main, np.flatnonzero(label.values == label.values[0])[1:]
    if not (words.is_loss(main.key) and len(turns)):
        return False
    return _sequences.progresses(main.values[: turns[0]])
