"""Holds a plan against the evidence."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._parsing.streams import Stream
from logbridge._plan import evidence
from logbridge._plan.counters import counts_evenly
from logbridge._plan.evidence import Evidence, Votes
from logbridge._plan.plan import Plan
from logbridge._plan.records import Records
from logbridge._plan.run_keys import codes_on
from logbridge._plan.timeline import Timeline, timeline_of


def votes_on(plan: Plan, records: Records) -> tuple[Timeline, Votes]:
    """With run keys, the timeline is that of the longest run."""
    votes: Votes = {evidence.KEPT: plan.name == records.options.kept_plan}
    if plan.run_keys:
        codes = codes_on(plan.run_keys, plan.loop.at)
        votes[evidence.RUN_KEY] = 1
        plan = _of_one_run(plan, plan.loop.at[codes == np.bincount(codes).argmax()])
    line = timeline_of(plan, records)
    votes |= [*_of_the_numbers(line), *_of_the_counter(line), *_of_the_loop(plan.loop)]
    return line, {each: float(share) for each, share in votes.items() if share}


def _of_one_run(plan: Plan, rows: Ints) -> Plan:
    loop = plan.loop.only(np.isin(plan.loop.at, rows))
    counter = plan.counter and plan.counter.on(rows)
    return replace(plan, loop=loop, counter=counter if counter and len(counter.rows) else None)


def _of_the_numbers(line: Timeline) -> Iterator[tuple[Evidence, float]]:
    plan, steps, size = line.plan, line.steps, len(line.rows)
    shares = [0, *(_share_left_out(stream, line) for stream in line.records.printed)]
    yield evidence.LEAVES_OUT, min(max(shares) + (sum(shares) - max(shares)) / 8, 1.5)
    if (line.changes > 0).all() and not plan.joins:
        return
    is_announced = line.is_launched
    differs = np.diff(line.values.view(np.int64)) != 0
    yield evidence.OVERWRITES, ((line.changes == 0) & differs & ~is_announced[1:]).sum() / size
    back = np.flatnonzero(line.changes < 0) + 1
    cuts = back[steps[back] <= steps[0]]
    unexplained = int((~is_announced[back]).sum() - (~is_announced[cuts]).sum())
    yield evidence.GOES_BACK, max(unexplained - 1, 0) / size
    ends = np.append(cuts, size)
    is_stub = (np.diff(ends, prepend=0) == 1)[:-1] & ~is_announced[cuts]
    yield evidence.STUBS, is_stub.sum() / len(ends)
    if plan.joins and plan.counter and plan.epoch and plan.epoch.kind != "epoch":
        seams = np.flatnonzero((np.diff(plan.counter.counts) < 0) & (line.changes > 0)) + 1
        yield evidence.SEAMS, -_afresh(line, seams)
        yield evidence.JOINS_LAUNCHES, _share_announced(line, seams)
    else:
        yield evidence.SEAMS, _afresh(line, cuts)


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
    if not (gaps[1:] == gaps[:-1]).any():
        return 0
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
        yield evidence.CUTS_ROWS, bool(plan.restarts)
        # An epoch's heading comes again too, but at even intervals.
        is_uneven = len(set(np.diff(plan.restarts))) > 2
        has_headers = bool(plan.restarts) and plan.loop.headers is not None
        yield evidence.BEGINS_AGAIN, 1.5 if has_headers else is_uneven
        return
    moves = counter.moves or (plan.joins and epoch and epoch.moves) or len(line.rows) == 1
    by_kind = {
        "step": evidence.STEP,
        "count": evidence.COUNT,
        "epoch": evidence.EPOCH,
        "": evidence.RISES,
    }
    if counter.lender:
        yield evidence.ON_A_HEADING, {"step": 1.1, "count": 1.05, "epoch": 1, "": 0.6}[counter.kind]
    else:
        yield by_kind[counter.kind], 1 if moves else 0.05
    yield evidence.UNEVEN, not counter.kind and not counts_evenly(counter, plan.loop)
    yield evidence.COVERS, 1 - len(line.rows) / len(plan.loop.at)
    if plan.joins and epoch and epoch.kind != "epoch":
        joins = {"count": evidence.JOINS_BATCHES, "epoch": evidence.JOINS_EPOCHS}
        yield joins.get(counter.kind, evidence.JOINS_STEPS), 1
        yield evidence.JOINS_ROUNDS, bool(epoch.key)


def _of_the_loop(loop: Stream) -> Iterator[tuple[Evidence, float]]:
    if loop.statement is None:
        return
    results = [each for each in loop.results if each.varies or len(loop.at) == 1]
    has_a_loss = words.is_loss(loop.label) or any(words.is_loss(each.key) for each in results)
    subject = evidence.LOSS if has_a_loss else evidence.RESULT if results else evidence.MEASUREMENT
    yield subject, bool(results or loop.measures)
    yield evidence.EVALUATION, loop.evaluates
    yield evidence.NOTICE, loop.is_notice
    yield evidence.BAR, loop.on_bar
    yield evidence.ONE_LINE, len(loop.at) == 1
    changes = np.count_nonzero(np.diff(loop.main.values[:100_000]))
    yield evidence.LENGTH, math.log10(1 + changes) / 5
