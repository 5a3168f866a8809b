"""Lists the plans that are plausible. A dialect and the user's flags rule some out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._model import Ints
from logbridge._parsing.streams import Field, Role, Stream
from logbridge._plan.counters import (
    Counter,
    column_counter,
    counts_evenly,
    field_counter,
    is_a_length,
    lent,
    starts_again_in,
)
from logbridge._plan.plan import Plan
from logbridge._plan.records import Records, gaps_among
from logbridge._records.table import Column, find_column, no_such_field

# Each plan costs a pass over its loop's rows.
_MOST_LOOPS = 8
_MOST_HEADINGS = 30


def loops_of(records: Records) -> list[Stream]:
    """In a table it is the main metric's stream. Any printed line that recurs may be."""
    if records.declared:
        return [max(records.declared, key=lambda each: (len(each.at) - 0.9) * _weight(each))]
    with_numbers = [
        stream
        for stream in records.printed
        if any(each.role in (Role.VALUE, Role.UNNAMED) for each in stream.fields)
    ]
    with_numbers.sort(key=lambda each: -len(each.at) * _weight(each))
    with_results = [each for each in with_numbers if each.results or each.declared][:_MOST_LOOPS]
    others = [each for each in with_numbers if each not in with_results]
    others.sort(key=lambda each: not any(field.measures for field in each.fields))
    return with_results + others[: _MOST_LOOPS // 2]


def _weight(stream: Stream) -> float:
    """By count alone an evaluation with one more point would win, and a late one cut the loss."""
    main = stream.main
    if stream.evaluates or (main.whole and not words.is_result(main.key)):
        return 0.25 if stream.evaluates else 0.2
    return 2.5 if words.without_split(main.key) == "loss" else 2 if words.is_loss(main.key) else 1


def plans_for(loop: Stream, counters: list[Counter], records: Records) -> Iterator[Plan]:
    options = records.options
    epoch = max(
        (each for each in counters if each.kind == "epoch"),
        key=lambda each: (each.moves, each.lender is None),
        default=None,
    )
    stated = stated_counter(loop, records)
    if stated is not None:
        for plan in _ways(loop, stated, epoch, counters, records):
            yield replace(plan, is_stated=True)
        return
    if options.step_key and not is_numbered(records):
        return
    for counter in counters if not options.step_key else ():
        if counter.moves and not (np.diff(counter.counts) > 0).any():
            continue
        if not is_a_length(counter, epoch) and (
            counter.kind or _sequences.rises(counter.counts) or counts_evenly(counter, loop)
        ):
            yield from _ways(loop, counter, epoch, counters, records)
    yield from _numberings(loop, epoch, records)


def _numberings(loop: Stream, epoch: Counter | None, records: Records) -> Iterator[Plan]:
    """`--step-key none` numbers straight through, unless `--on-restart split` is given."""
    policy, is_asked = records.options.on_restart, bool(records.options.step_key)
    may_cut = policy == "split" or (policy == "auto" and not is_asked)
    restarts = _new_beginnings(loop, records) if may_cut and not (epoch and epoch.moves) else ()
    if restarts:
        yield Plan(loop, None, restarts=restarts)
    if not restarts or policy == "auto":
        has_batches = epoch is not None and _sequences.repeats(epoch.counts)
        yield Plan(
            loop,
            None,
            epoch,
            follows_epochs=has_batches and (may_cut or not is_asked),
            is_stated=is_asked,
        )


def is_numbered(records: Records) -> bool:
    return records.options.step_key == "none" and not find_column(records.table.columns, "none")


def stated_counter(loop: Stream, records: Records) -> Counter | None:
    """The counter that the user or the reader named, on the loop's rows."""
    options, table = records.options, records.table
    key, column = options.step_key, None
    if is_numbered(records):
        return None
    if (len(table.steps.rows) or table.steps.texts) and key in (None, "step", *table.step_keys):
        column = table.steps
    for each in [key] if key else records.reader.step_keys:
        column = column or find_column(table.columns, each)
    found = [_exact(column, None, options.step_scale)] if column else []
    if key and not records.declared:
        streams = [loop, *_headings(loop, records)]
        fields = [(f, s) for s in streams for f in s.fields if f.key.lower() == key.strip().lower()]
        found = [_exact(field, stream, options.step_scale) for field, stream in fields[:1]]
    if key and found and found[0].is_fractional:
        raise LogbridgeError(
            f'--step-key: "{found[0].key}" holds fractions, and a step is a whole number; '
            "add --step-scale 1000 to count thousandths"
        )
    if not found or not len(found[0].rows):
        return found[0] if found else None
    counter = lent(found[0], loop)
    return counter if len(counter.rows) else found[0]


def _exact(source: Column | Field, stream: Stream | None, scale: float) -> Counter:
    """Fractions are scaled here, since they must be before they are rounded."""

    def read(round_to: float) -> Counter:
        if isinstance(source, Column):
            return column_counter(source, round_to=round_to)
        assert stream
        return field_counter(source, stream, round_to=round_to)

    counter = read(1)
    return replace(read(scale), is_scaled=True) if counter.fractions and scale != 1 else counter


def no_such_counter(records: Records) -> LogbridgeError:
    keys = [column.key for column in records.table.columns]
    keys += [each.key for loop in loops_of(records) for each in loop.fields]
    return no_such_field("--step-key", records.options.step_key or "", keys)


def counters_for(loop: Stream, records: Records) -> list[Counter]:
    """Its own, and of each kind that it lacks the one that divides it into most blocks."""
    own = [lent(each, loop) for each in records.counters_on(loop)]
    own = [each for each in own if len(each.rows) and (each.kind or not each.lender)]
    offered = [
        (merit, counter)
        for stream in _headings(loop, records)
        for counter in records.counters_on(stream)
        if counter.moves and (counter.kind or counts_evenly(counter, stream))
        if (merit := _merit(counter, stream, loop))
    ]
    moving = [each for each in own if each.kind and each.moves]
    for is_epoch in (False, True):
        of_the_kind = [(m, c) for m, c in offered if (c.kind == "epoch") == is_epoch]
        if of_the_kind:
            heading = lent(max(of_the_kind, key=lambda each: each[0])[1], loop)
            rivals = [each for each in moving if (each.kind == "epoch") == is_epoch]
            if not rivals:
                own.append(heading)
            elif is_epoch and heading.key.lower() not in (each.key.lower() for each in rivals):
                # Its own epochs may start again in each `Round 3`.
                own.append(replace(heading, kind=""))
    return [each for each in own if len(each.rows)]


def _merit(counter: Counter, heading: Stream, loop: Stream) -> tuple[int, ...]:
    """How well it heads the loop's rows. Empty if it does not."""
    changes = counter.rows[np.append(True, np.diff(counter.counts) != 0)]
    blocks, size = gaps_among(changes, loop.at), len(loop.at)
    count = np.count_nonzero(np.diff(blocks)) + 1
    is_regular = 10 * (count + 1) >= 9 * size and len(changes) <= 2 * size
    count -= blocks[0] == 0 and blocks[-1] == len(changes)
    if count < 2 or not (counter.kind == "epoch" or is_regular):
        return ()
    return bool(counter.kind), counter.kind == "step", count, not heading.evaluates, -heading.at[0]


def _headings(loop: Stream, records: Records) -> list[Stream]:
    if loop.statement is None:
        return []
    streams = [s for s in records.printed if s is not loop and len(s.at) > 1 and s.fields]
    streams = [stream for stream in streams if not stream.tells_of_best]
    streams.sort(key=lambda each: (not each.counts, -len(each.at)))
    return streams[:_MOST_HEADINGS]


def _ways(
    loop: Stream, counter: Counter, epoch: Counter | None, others: list[Counter], records: Records
) -> Iterator[Plan]:
    """Where a counter starts again, another training may begin, or the next epoch."""
    options = records.options
    epoch = None if counter.kind == "epoch" or (epoch and epoch.source is counter.source) else epoch
    length = options.epoch_length or records.table.fact("epoch_length")
    if not len(counter.rows):
        yield Plan(loop, counter)
        return
    fits_an_epoch = bool(length) and counter.counts.max() <= length
    if epoch and (fits_an_epoch or starts_again_in(counter, epoch)):
        # Headings such as `Class 1` come again in each epoch too.
        if counter.kind or not counter.lender or options.step_key:
            yield Plan(loop, counter, epoch, joins=True)
        return
    turns = np.flatnonzero(counter.counts[1:] < counter.counts[:-1]) + 1
    is_settled = (epoch and epoch.moves) or counter.source is records.table.steps
    is_open = len(turns) and not is_settled
    rounds = _rounds(counter, others, turns, options.epoch_length) if is_open else None
    if rounds and (options.epoch_length or options.on_restart == "auto"):
        yield Plan(loop, counter, rounds, joins=True)
    if not (rounds and options.epoch_length):
        yield Plan(loop, counter, epoch)


def _rounds(
    counter: Counter, others: list[Counter], turns: Ints, length: int | None
) -> Counter | None:
    """What goes up by one wherever the counter starts again; else the passes, if they are alike."""
    for other in others:
        if words.names_a_run(other.key):
            continue
        if _sequences.encloses(other.latest(counter.rows), counter.counts):
            return other
    counts = counter.counts
    are_alike = not np.ptp(counts[turns - 1]) and not np.ptp(counts[turns]) and turns[0] > 3
    if length or (are_alike and (counter.kind == "count" or len(turns) > 1)):
        return Counter("", "", counter.rows, gaps_among(turns, np.arange(len(counts))))
    return None


def _new_beginnings(loop: Stream, records: Records) -> tuple[int, ...]:
    """Where a header or the opening lines come again, or the loss starts afresh."""
    size, main = len(loop.at), loop.main
    if loop.headers is not None:
        return tuple(sorted({*gaps_among(loop.at, loop.headers).tolist()} - {0, size}))
    reprinted = np.zeros(size + 1, np.int64)
    for stream in records.printed:
        if stream.at[0] < loop.at[0]:
            gaps = np.unique(gaps_among(loop.at, stream.at))
            reprinted[gaps] += 4 * len(gaps) < size
    gaps = np.flatnonzero(reprinted[1:-1]) + 1
    has_a_loss = words.is_loss(main.key) and len(main.at) == size
    if has_a_loss and not len(gaps):
        gaps = _sequences.fresh_starts(main.values)
    if has_a_loss and len(gaps) and _sequences.afresh(main.values, gaps).mean() > 0.5:
        return tuple(gaps.tolist())
    # An epoch's heading comes again too, but at even intervals.
    gaps = gaps[reprinted[gaps] >= max(min(reprinted[0], 2), 1)]
    return tuple(gaps.tolist()) if len(set(np.diff(gaps))) > 2 else ()
