"""What speaks for and against a plan, and how much. The plan with the highest sum is taken.

Each piece of evidence is a share from 0 to 1, or from -1 where it may speak either way. Values,
counters and clocks weigh most. Words decide between plans that explain the numbers equally well.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._parsing.streams import Stream
from logbridge._plan.counters import counts_evenly
from logbridge._plan.plan import Plan
from logbridge._plan.records import Records
from logbridge._plan.run_keys import codes_on
from logbridge._plan.timeline import Timeline, timeline_of


class Evidence(NamedTuple):
    weight: float
    says: str
    """Of a plan that has it, as `--explain` words it."""


# What the plan does to the numbers.
OVERWRITES = Evidence(-6.0, "gives several values one step")
LEAVES_OUT = Evidence(-6.0, "has no step for other results")
GOES_BACK = Evidence(-10.0, "has steps that often go back")
STUBS = Evidence(-3.0, "has runs of one point")
SEAMS = Evidence(1.5, "fits better where the loss starts afresh and where it carries on")
JOINS_LAUNCHES = Evidence(-3.0, "joins launches that the log announces")
# What the counter is called. With OVERWRITES these say when rows are better numbered: at more than
# eight values to a step, or three values to two epochs.
STEP = Evidence(5.3, "counts by a usual name for a step")
COUNT = Evidence(3.5, "counts by a usual name for a batch")
EPOCH = Evidence(2.0, "counts by a usual name for an epoch")
RISES = Evidence(1.7, "counts by a number that rises")
ON_A_HEADING = Evidence(1.7, "counts by the headings among its lines")
UNEVEN = Evidence(-2.0, "counts by a number that rises unevenly, as a measurement may")
COVERS = Evidence(-2.0, "has rows that state no count")
# What it takes for granted where the counter starts again, or where there is none.
JOINS_BATCHES = Evidence(0.5, "takes a batch count that starts again for the next epoch")
JOINS_STEPS = Evidence(-1.0, "takes steps that start again for the next epoch")
JOINS_EPOCHS = Evidence(-3.5, "takes epochs that start again for one training")
JOINS_ROUNDS = Evidence(1.5, "has a number that counts the rounds")
CUTS_ROWS = Evidence(-1.1, "cuts rows that have no counter")
BEGINS_AGAIN = Evidence(1.5, "begins a run where a header or the opening lines come again")
RUN_KEY = Evidence(2.5, "has a field that tells its runs apart")
KEPT = Evidence(1.0, "is the one with which the run was stored")
# What the loop's lines are about.
LOSS = Evidence(3.0, "follows a loss")
RESULT = Evidence(2.5, "follows a result")
MEASUREMENT = Evidence(0.5, "follows a number that varies")
EVALUATION = Evidence(-3.0, "follows an evaluation")
NOTICE = Evidence(-4.0, "follows notices of a best or saved model")
BAR = Evidence(-1.0, "follows a progress bar")
ONE_LINE = Evidence(-5.0, "follows a single line")
LENGTH = Evidence(2.0, "follows more lines")

CLOSE = 0.6
"""A plan that scores within this of the best one, and gives other runs or points, is a doubt."""

Votes = dict[Evidence, float]


def votes_on(plan: Plan, records: Records) -> tuple[Timeline, Votes]:
    """With run keys, the timeline is that of the longest run."""
    votes: Votes = {KEPT: plan.name == records.options.kept_plan}
    if plan.run_keys:
        codes = codes_on(plan.run_keys, plan.loop.at)
        votes[RUN_KEY] = 1
        plan = _of_one_run(plan, plan.loop.at[codes == np.bincount(codes).argmax()])
    line = timeline_of(plan, records)
    votes |= [*_of_the_numbers(line), *_of_the_counter(line), *_of_the_loop(plan.loop)]
    return line, {evidence: float(share) for evidence, share in votes.items() if share}


def score(votes: Votes) -> float:
    return sum(evidence.weight * share for evidence, share in votes.items())


def _of_one_run(plan: Plan, rows: Ints) -> Plan:
    loop = plan.loop.only(np.isin(plan.loop.at, rows))
    counter = plan.counter and plan.counter.on(rows)
    return replace(plan, loop=loop, counter=counter if counter and len(counter.rows) else None)


def _of_the_numbers(line: Timeline) -> Iterator[tuple[Evidence, float]]:
    plan, steps, size = line.plan, line.steps, len(line.rows)
    shares = [0, *(_share_left_out(stream, line) for stream in line.records.printed)]
    yield LEAVES_OUT, min(max(shares) + (sum(shares) - max(shares)) / 8, 1.5)
    if (line.changes > 0).all() and not plan.joins:
        return
    is_announced = line.is_launched
    differs = np.diff(line.values.view(np.int64)) != 0
    yield OVERWRITES, ((line.changes == 0) & differs & ~is_announced[1:]).sum() / size
    back = np.flatnonzero(line.changes < 0) + 1
    cuts = back[steps[back] <= steps[0]]
    unexplained = int((~is_announced[back]).sum() - (~is_announced[cuts]).sum())
    yield GOES_BACK, max(unexplained - 1, 0) / size
    ends = np.append(cuts, size)
    yield STUBS, ((np.diff(ends, prepend=0) == 1)[:-1] & ~is_announced[cuts]).sum() / len(ends)
    if plan.joins and plan.counter and plan.epoch and plan.epoch.kind != "epoch":
        seams = np.flatnonzero((np.diff(plan.counter.counts) < 0) & (line.changes > 0)) + 1
        yield SEAMS, -_afresh(line, seams)
        yield JOINS_LAUNCHES, _share_announced(line, seams)
    else:
        yield SEAMS, _afresh(line, cuts)


def _afresh(line: Timeline, seams: Ints) -> float:
    if not len(seams) or not words.is_result(line.plan.loop.main.key):
        return 0
    return float(_sequences.afresh(line.values, seams).mean())


def _share_announced(line: Timeline, seams: Ints) -> float:
    """An epoch's heading comes again too, so it takes several opening lines."""
    lines = np.zeros(len(line.rows) + 1)
    for stream in line.records.printed:
        if stream.at[0] < line.rows[0]:
            lines[line.gaps(stream.at)] += 1
    lines[:-1][line.is_launched] = 3
    return float((lines[seams] >= 3).mean()) if len(seams) else 0


def _share_left_out(stream: Stream, line: Timeline) -> float:
    """Lines that come several to a step have none of their own. Those of results matter most."""
    plan = line.plan
    if len(stream.at) < 3 or stream.statement == plan.loop.statement or not stream.measures:
        return 0
    keys = {f.key.lower() for f in stream.counts if f.varies and not _sequences.repeats(f.values)}
    counts_alike = plan.counter and plan.counter.key.lower() in keys
    is_in_batches = stream.evaluates and any(each.totals is not None for each in stream.counts)
    if counts_alike or is_in_batches or stream.is_notice:
        return 0
    gaps = line.gaps(stream.at)
    main = stream.main
    is_new = np.diff(main.values) != 0 if len(main.at) == len(gaps) else True
    crowded = gaps[1:][(np.diff(gaps) == 0) & is_new]
    # Lines outside the loop may yet be read as another training.
    share = (len(crowded) - line.between[crowded].sum() / 2) / len(gaps)
    # A few lines in turn get a curve each. Numbered rows have no steps worth a curve's loss.
    share *= 0.5 if np.bincount(gaps).max() <= 4 else 1
    other = 0.25 if plan.counter else 0.6
    return float(share * (other if not stream.results else 0.4 if stream.evaluates else 1))


def _of_the_counter(line: Timeline) -> Iterator[tuple[Evidence, float]]:
    plan = line.plan
    counter, epoch = plan.counter, plan.epoch
    if counter is None:
        yield CUTS_ROWS, bool(plan.restarts)
        # An epoch's heading comes again too, but at even intervals.
        is_uneven = len(set(np.diff(plan.restarts))) > 2
        has_headers = bool(plan.restarts) and plan.loop.headers is not None
        yield BEGINS_AGAIN, 1.5 if has_headers else is_uneven
        return
    moves = counter.moves or (plan.joins and epoch and epoch.moves) or len(line.rows) == 1
    by_kind = {"step": STEP, "count": COUNT, "epoch": EPOCH, "": RISES}
    if counter.lender:
        yield ON_A_HEADING, {"step": 1.1, "count": 1.05, "epoch": 1, "": 0.6}[counter.kind]
    else:
        yield by_kind[counter.kind], 1 if moves else 0.05
    yield UNEVEN, not counter.kind and not counts_evenly(counter, plan.loop)
    yield COVERS, 1 - len(line.rows) / len(plan.loop.at)
    if plan.joins and epoch and epoch.kind != "epoch":
        yield {"count": JOINS_BATCHES, "epoch": JOINS_EPOCHS}.get(counter.kind, JOINS_STEPS), 1
        yield JOINS_ROUNDS, bool(epoch.key)


def _of_the_loop(loop: Stream) -> Iterator[tuple[Evidence, float]]:
    if loop.statement is None:
        return
    results = [each for each in loop.results if each.varies or len(loop.at) == 1]
    has_a_loss = words.is_loss(loop.label) or any(words.is_loss(each.key) for each in results)
    yield LOSS if has_a_loss else RESULT if results else MEASUREMENT, bool(results or loop.measures)
    yield EVALUATION, loop.evaluates
    yield NOTICE, loop.is_notice
    yield BAR, loop.on_bar
    yield ONE_LINE, len(loop.at) == 1
    changes = np.count_nonzero(np.diff(loop.main.values[:100_000]))
    yield LENGTH, math.log10(1 + changes) / 5
