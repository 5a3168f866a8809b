"""Parts and joins printed streams, so that each is one series of measurements."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Floats
from logbridge.syntax._streams import Field, Role, Stream, main_field, merged

MOST_IN_TURN = 32
_MOST_PHASES = 50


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
    """An epoch of no usual name comes in turn too, but the loss starts afresh with it."""
    main, turns = main_field(stream), np.flatnonzero(label.values == label.values[0])[1:]
    if not (words.is_loss(main.key) and len(main.at) == len(label.at) and len(turns)):
        return False
    first_turn = main.values[: turns[0]]
    return _sequences.progresses(first_turn) and _sequences.afresh(main.values, turns).mean() > 0.5


def joined_phases(streams: list[Stream]) -> list[Stream]:
    """A script may print the same counters and results another way in another launch or phase."""
    alike: dict[object, list[Stream]] = {}
    for stream in sorted(streams, key=lambda stream: -len(stream.at))[:_MOST_PHASES]:
        moving = tuple(each.key.lower() for each in stream.counts if each.varies)
        if moving and stream.results and not stream.is_notice:
            alike.setdefault((moving, main_field(stream).key, stream.on_bar), []).append(stream)
    joined: dict[Stream, Stream | None] = {}
    for first, *others in alike.values():
        if phases := [each for each in others if _stands_apart(each, first)]:
            respelled = [_spelled_as(first, each) for each in phases]
            joined |= {first: merged([first, *respelled]), **dict.fromkeys(phases)}
    return [whole for stream in streams if (whole := joined.get(stream, stream))]


def _spelled_as(model: Stream, stream: Stream) -> Stream:
    keys = {each.key.lower(): each.key for each in model.counts}
    fields = [replace(each, key=keys.get(each.key.lower(), each.key)) for each in stream.fields]
    return replace(stream, fields=fields)


def _stands_apart(stream: Stream, other: Stream) -> bool:
    """Whether its lines come in blocks, before or after the other's or where that counts anew."""
    outermost = next(each for each in other.counts if each.varies)
    gaps = np.unique(np.searchsorted(outermost.at, stream.at))
    between = np.concatenate([[True], np.diff(outermost.values) <= 0, [True]])
    if len(other.counts) > 1:
        between[1:-1] = np.diff(outermost.values) < 0
    return bool(between[gaps].all()) and len(stream.at) >= 2 * len(gaps)
