"""Gives every row its step, going by the loop's."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints, Mask
from logbridge._parsing.streams import BARE_COUNT, Stream
from logbridge._plan.counters import Counter, column_counter, comes_before
from logbridge._plan.timeline import Timeline
from logbridge._records.table import Column, latest_index


@dataclass(eq=False)
class Placing:
    steps: Ints
    """For each row of the table."""
    stated: Mask
    """The rows that carry a count themselves."""
    first_row: int = 0
    """Rows before this one come before any step."""
    counters: dict[Stream, Counter] = field(default_factory=dict)
    """For a printed stream, the counter of its own that states the loop's step."""
    epochs: dict[Stream, Counter] = field(default_factory=dict)
    anchors: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """The rows whose step is where training stood, so that it holds for the rows after them."""
    is_inferred: bool = False
    """Some rows state a count that is not the loop's."""


def place(line: Timeline) -> Placing:
    records, plan = line.records, line.plan
    size = records.table.size
    if plan.counter is None and plan.loop.statement is None and not plan.follows_epochs:
        steps = _block_numbers(size, records.table.columns)
        starts = np.array([0, *line.rows[list(plan.restarts)]])
        steps -= steps[starts][latest_index(starts, np.arange(size))] if plan.restarts else 0
        return Placing(steps, np.ones(size, bool))
    if len(line.rows) == size:
        return Placing(line.steps, np.ones(size, bool))
    placing = Placing(np.zeros(size, np.int64), np.zeros(size, bool))
    if not len(line.rows):
        placing.first_row = size
        return placing
    streams = sorted([*records.declared, *records.printed], key=lambda each: not each.evaluates)
    streams = [each for each in streams if each.fields]
    _place_stated(placing, line, streams)
    anchors = Counter("", "step", placing.anchors, placing.steps[placing.anchors])
    placing.first_row = int(np.argmax(placing.stated))
    is_open = ~placing.stated
    is_open[line.rows] = False
    placing.steps[is_open] = anchors.latest(np.flatnonzero(is_open))
    for stream in streams:
        if (stepless := is_open[stream.at]).any():
            _place_stepless(placing, line, stream.only(stepless), anchors, bool(stepless.all()))
            is_open[stream.at] = False
    if records.reader.console:
        placing.steps[: placing.first_row], placing.first_row = 0, 0
    return placing


def _block_numbers(size: int, columns: list[Column]) -> Ints:
    """A step for each block of rows. A block ends where one of its keys comes again."""
    previous = np.full(size, -1)
    """For each row, the latest earlier row with one of its keys."""
    for column in columns:
        previous[column.rows[1:]] = np.maximum(previous[column.rows[1:]], column.rows[:-1])
    begins = previous == np.arange(size) - 1
    begins[0] = False
    if not begins[1:].all():
        start = 0
        for row, earlier in enumerate(previous.tolist()):
            if earlier >= start:
                begins[start := row] = True
    return np.cumsum(begins)


def _place_stated(placing: Placing, line: Timeline, streams: list[Stream]) -> None:
    plan, records = line.plan, line.records
    placing.steps[line.rows] = line.steps
    is_anchor, is_open = records.table.mask(line.rows), ~records.table.mask(line.rows)
    placing.stated[line.rows] = True
    in_the_table = _in_the_table(line)
    # A row of a table may hold nothing but its step.
    rest = [Stream(in_the_table.rows, [], declared=True)] if in_the_table else []
    for stream in [*streams, *rest]:
        rows = stream.at[is_open[stream.at]]
        if not len(rows):
            continue
        is_open[rows] = False
        own = [each.on(rows) for each in records.counters_on(stream)]
        epoch = next((each for each in own if each.kind == "epoch" and len(each.rows)), None)
        if epoch and not (plan.counter and plan.counter.kind == "epoch"):
            placing.epochs[stream] = epoch
        if stream.statement is None:
            own = [in_the_table.on(rows)] if in_the_table else []
        for counter in own if plan.counter else ():
            if not len(counter.rows):
                continue
            steps = _steps_for(counter, epoch, line)
            fits = _lie_between(counter, steps, line)
            if _is_the_loops(counter, fits, stream, line):
                placing.steps[counter.rows], placing.stated[counter.rows] = steps, True
                placing.counters[stream] = counter
                trains = not stream.evaluates and (stream.declared or bool(stream.results))
                # Lines that a pattern leaves unread say nothing of where its rows stand.
                if stream.declared or records.table.reads_prints:
                    is_anchor[counter.rows] = fits | trains | np.isin(counter.rows, line.resumes)
                break
            placing.is_inferred |= stream.statement is None
    placing.anchors = np.flatnonzero(is_anchor)


def _in_the_table(line: Timeline) -> Counter | None:
    """The loop's counter on all of a table's rows."""
    counter = line.plan.counter
    if counter is None or not isinstance(counter.source, Column):
        return None
    scale = line.records.options.step_scale if counter.is_scaled else 1
    return column_counter(counter.source, round_to=scale)


def _steps_for(counter: Counter, epoch: Counter | None, line: Timeline) -> Ints:
    """Its counts as steps of the loop, in the epoch that they name or else the one around them."""
    if line.lengths is None or line.epochs is None or line.plan.counter is None:
        return counter.counts
    gaps, counts = line.gaps(counter.rows), line.plan.counter.counts
    before, after = (gaps - 1).clip(0), gaps.clip(max=len(line.rows) - 1)
    opens = (counter.counts < counts[before]) & (line.epochs[after] != line.epochs[before])
    if epoch is None or line.plan.epoch is None or line.plan.epoch.kind != "epoch":
        near = np.where(opens, after, before)
        return line.steps[near] - counts[near] + counter.counts
    epochs = epoch.latest(counter.rows)
    near = np.where(epochs == line.epochs[after], after, before)
    ahead = (epochs - line.epochs[near]) * line.lengths[near]
    steps: Ints = line.steps[near] - counts[near] + ahead + counter.counts
    return steps


def _lie_between(counter: Counter, steps: Ints, line: Timeline) -> Mask:
    """Whether each step lies between those of the loop's rows before and after it."""
    gaps, (stride, around) = line.gaps(counter.rows), line.steps_around_gaps
    before, after = around[gaps], around[gaps + 1]
    is_alone = gaps.searchsorted(gaps, "right") - gaps.searchsorted(gaps) == 1
    opens = (after < before) & (after - stride <= steps) & (steps <= after) & is_alone
    closes = (before <= steps) & (steps <= np.where(after < before, before + stride, after))
    found: Mask = closes | (opens & (counter.totals is None))
    return found


def _is_the_loops(counter: Counter, fits: Mask, stream: Stream, line: Timeline) -> bool:
    """Whether the stream counts the loop's steps, and not epochs or batches of its own."""
    plan = line.plan
    theirs = plan.counter
    assert theirs
    is_namesake = (
        counter.source is theirs.source or counter.key.lower() == theirs.key.lower() != BARE_COUNT
    )
    if counter.source is (theirs.lender or theirs).source and (
        not stream.evaluates or (plan.is_stated and not plan.joins) or theirs.lender
    ):
        return True
    if plan.epoch and not is_namesake and counter.key.lower() == plan.epoch.key.lower():
        return False
    counts = counter.counts
    # `Step 1` of a worked example, or `truncated at step 1000`, is no step of training.
    is_stuck = counts[0] == counts[-1] and 2 * (counts == counts[0]).sum() > len(counts) > 2
    if is_stuck and theirs.moves:
        return False
    if counter.totals is not None and theirs.totals is not None:
        if not np.isin(counter.totals, theirs.totals).all():
            return False
        is_namesake |= theirs.kind == "epoch"
    is_named = bool(counter.kind) and counter.key != BARE_COUNT
    if is_named and (counter.kind == "epoch") != (theirs.kind == "epoch"):
        return False
    gaps = line.gaps(counter.rows)
    is_first = np.append(True, np.diff(gaps) > 0)
    # Any small number lies between 0 and the first step, so one with no usual name must recur.
    recurs = 2 * is_first.sum() > len(gaps) > 1 and counter.moves
    if (is_named or is_namesake or recurs) and fits.mean() >= 0.7:
        return True
    is_namesake |= counter.kind == theirs.kind == "epoch" and counter.moves
    if not is_namesake or not stream.evaluates or theirs.kind == "epoch":
        return is_namesake
    # Lightning numbers validation batches on from one epoch to the next, and charts them so.
    counts_on = len(gaps) > is_first.sum() > 1 and bool((np.diff(counts) > 0).all())
    if counts_on and counter.source is theirs.source and not plan.joins:
        return True
    if plan.joins or is_first.sum() < 2:
        return not (plan.joins or (len(gaps) > 1 and counter.totals is not None))
    # A checkpoint that was evaluated late names a step that training has had, or one near it.
    reached = line.steps[(gaps - 1).clip(0)]
    is_strange = (2 * counts <= reached).all() and not np.isin(counts, line.steps).all()
    starts_again = len(gaps) > 2 and not np.ptp(counts[is_first])
    return not (is_strange or starts_again or (np.diff(counts) == 1).all())


def _place_stepless(
    placing: Placing, line: Timeline, stream: Stream, anchors: Counter, is_whole: bool
) -> None:
    """Its rows have the latest step so far, unless the log shows otherwise."""
    rows, steps, plan = stream.at, placing.steps, line.plan
    gaps = line.gaps(rows)
    ends_epoch = line.between.copy()
    if line.epochs is not None:
        ends_epoch[1:-1] |= np.diff(line.epochs) != 0
    by_epoch = line.ends is not None and bool(ends_epoch[gaps].mean() >= 0.9)
    heading = plan.counter and plan.counter.lender
    # What is printed far more rarely than the heading does not belong under it.
    if heading and 2 * len(rows) > len(heading.rows) and placing.stated[heading.rows].all():
        anchors = Counter("", "step", heading.rows, steps[heading.rows], stream=heading.stream)
    elif (np.diff(gaps) == 0).any():
        is_whole = False
    if is_whole and len(anchors.rows) > 1 and comes_before(stream, anchors, by_epoch=by_epoch):
        stride = max(anchors.counts[-1] - anchors.counts[-2], 0)
        ahead = np.append(anchors.counts, anchors.counts[-1] + stride)
        steps[rows] = ahead[np.searchsorted(anchors.rows, rows)]
        placing.first_row = min(placing.first_row, int(rows[0]))
        return
    if by_epoch and line.ends is not None:
        after = ends_epoch[gaps] & (gaps > 0) & (steps[rows] == line.steps[gaps - 1])
        steps[rows[after]] = line.ends[gaps[after] - 1]
    if rows[0] < placing.anchors[0] and gaps[-1] > 0 and _measures(stream):
        # It is evaluated before each launch's first step.
        padded = np.append(line.steps, line.steps.max())
        relaunch = (padded[gaps] <= line.steps[0]) & (line.steps[0] < padded[gaps - 1])
        opens = (rows < placing.anchors[0]) | (relaunch & np.append(np.diff(gaps) > 0, True))
        steps[rows[opens]] = min(line.steps[0], 0)
        if stream.evaluates:
            placing.first_row = min(placing.first_row, int(rows[0]))
    epoch = next((c for c in line.records.counters_on(stream) if c.kind == "epoch"), None)
    if epoch and plan.epoch and plan.epoch.kind == "epoch":
        _place_by_epoch(placing, line, epoch.on(rows))


def _measures(stream: Stream) -> bool:
    return any(words.is_result(each.key) or not each.whole for each in stream.values)


def _place_by_epoch(placing: Placing, line: Timeline, epoch: Counter) -> None:
    """A row that names another epoch than training is in goes to that epoch's last step.

    An evaluation may run late, and a buffer may hold back all that a script prints.
    """
    assert line.epochs is not None
    gaps = line.gaps(epoch.rows)
    lags = line.epochs[(gaps - 1).clip(0)] - epoch.counts
    # One loop may count its epochs from 0 and report them from 1.
    if not len(lags) or (len(lags) > 1 and not np.ptp(lags) and abs(lags[0]) == 1):
        return
    blocks = np.count_nonzero(np.diff(gaps))
    is_held_back = len(gaps) > 2 and 2 * blocks < len(np.unique(epoch.counts)) - 1
    order = np.argsort(line.epochs, kind="stable")
    epochs, ends = line.epochs[order], line.steps if line.ends is None else line.ends
    for at in np.flatnonzero((lags > 0) | is_held_back).tolist():
        count = epoch.counts[at]
        same = order[np.searchsorted(epochs, count) : np.searchsorted(epochs, count, "right")]
        if (before := int(np.searchsorted(same, gaps[at]))) or (is_held_back and len(same)):
            placing.steps[epoch.rows[at]] = ends[same[-1 if is_held_back else before - 1]]
            placing.first_row = min(placing.first_row, int(epoch.rows[at]))
