"""Ranks a log's plans by the evidence, and says how the others differ from the best."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logbridge import _sequences
from logbridge._errors import LogbridgeError
from logbridge._options import with_flags
from logbridge._plan import evidence
from logbridge._plan.candidates import (
    counters_for,
    is_numbered,
    loops_of,
    no_such_counter,
    plans_for,
)
from logbridge._plan.likeness import Likeness, likeness
from logbridge._plan.plan import Plan
from logbridge._plan.records import Records
from logbridge._plan.run_keys import codes_on, guessed_run_keys
from logbridge._plan.timeline import Timeline
from logbridge._plan.votes import votes_on
from logbridge._report import Alternative, plural
from logbridge._source.remarks import Remarks

# As few rows an epoch as this may as well be one for each GPU or data set.
_FEW_BATCHES = 8


@dataclass(eq=False)
class Trial:
    """A plan, held against the evidence."""

    plan: Plan
    line: Timeline
    votes: evidence.Votes

    @cached_property
    def score(self) -> float:
        return evidence.score(self.votes)

    @cached_property
    def runs(self) -> int:
        line, keys = self.line, self.plan.run_keys
        if keys:
            return int(codes_on(keys, self.plan.loop.at).max()) + 1
        return 1 + int(((line.changes < 0) & (line.steps[1:] <= line.steps[0])).sum())

    def description(self) -> str:
        plan = self.plan
        steps = f'steps from "{plan.counter.key}"' if plan.counter else "numbered rows"
        if plan.joins and plan.epoch:
            where = (
                f'through each "{plan.epoch.key}"' if plan.epoch.key else "where it starts again"
            )
            steps += f", which go on {where}"
        keys = " and ".join(f'"{key.key}"' for key in plan.run_keys)
        runs = plural(self.runs, "run") + (f", by {keys}" if keys else "")
        return f'{runs}, with {steps}, at the pace of "{plan.loop.main.key}"'


def ranked_trials(records: Records, least: Likeness, *, by_run_keys: bool) -> list[Trial]:
    """The best first. Of plans that the same flags would select, only the best is kept."""
    trials = sorted(_trials(records, least, by_run_keys), key=lambda trial: -trial.score)
    if not trials and records.options.step_key and not is_numbered(records) and loops_of(records):
        raise no_such_counter(records)
    by_flags: dict[tuple[str, ...], Trial] = {}
    for trial in trials:
        by_flags.setdefault(tuple(map(str.lower, flags_of(trial, trials))), trial)
    return list(by_flags.values())


def _trials(records: Records, least: Likeness, by_run_keys: bool) -> Iterator[Trial]:
    for loop in loops_of(records):
        counters = counters_for(loop, records)
        plans = list(plans_for(loop, counters, records))
        headings = [each for each in counters if each.lender and each.lender.stream]
        if by_run_keys and (keys := guessed_run_keys(loop, headings, records)):
            free = [p for p in plans if not (p.counter and p.counter.key in [k.key for k in keys])]
            plans += [replace(plan, run_keys=keys, restarts=()) for plan in free]
        for plan in plans:
            if loop.declared or likeness(plan, records.table.size) >= least:
                yield Trial(plan, *votes_on(plan, records))


def flags_of(trial: Trial, trials: list[Trial]) -> list[str]:
    """Those that tell it from the other plans."""
    plan, lengths = trial.plan, trial.line.lengths
    flags = ["--step-key", plan.counter.key if plan.counter else "none"]
    has_keys = any(each.plan.run_keys for each in trials)
    for key in [each.key for each in plan.run_keys] or ["none"] * has_keys:
        flags += ["--run-key", key]
    has_twin = any(t.plan.counter is plan.counter and t.plan.joins != plan.joins for t in trials)
    if has_twin and plan.counter and lengths is not None:
        return [*flags, "--epoch-length", str(lengths[0])]
    is_cut = trial.runs > 1 and not plan.run_keys and (has_twin or not plan.counter)
    return [*flags, "--on-restart", "split"] if is_cut else flags


def report_choice(trials: list[Trial], remarks: Remarks, *, is_whole: bool) -> None:
    """The plan, and a doubt if another may as well be right.

    Flags hold for a whole log, so the plan for a part of one has no alternatives.
    """
    best, *others = trials
    table, plan = best.line.records.table, best.plan
    others = [t for t in others if best.score - t.score < evidence.PLAUSIBLE and _differs(t, best)]
    remarks.plans += [best.description()] if is_whole or not remarks.plans else []
    for other in others if is_whole else ():
        fix = flags_of(other, trials)
        if (selected := _selected_by(fix, other)) and _differs(selected, best):
            why = evidence.why_it_lost(other.votes, best.votes)
            found = Alternative(description=selected.description(), fix=fix, lost_because=why)
            remarks.alternatives.append(found)
    for other in others:
        if code := _doubt_between(best, other):
            fix = flags_of(other, trials)
            rival = f"{other.description()} ({shlex.join(fix)})"
            message = f"it is read as {best.description()}, but may be {rival}"
            remarks.doubt(code, message, table.lines[best.line.rows[0]], [fix])
            return
    if plan.follows_epochs and not plan.is_stated:
        _doubt_numbering(best, remarks)


def _selected_by(flags: list[str], trial: Trial) -> Trial | None:
    """Flags name a counter and no lines, so other lines may then set the pace."""
    if trial.plan.run_keys or trial.plan.loop.statement is None:
        return trial
    records = copy(trial.line.records)
    records.options = with_flags(records.options, flags)
    with suppress(LogbridgeError):
        return max(_trials(records, Likeness.RECURS, False), key=lambda t: t.score, default=None)
    return None


def _differs(one: Trial, other: Trial) -> bool:
    return one.runs != other.runs or not np.array_equal(one.line.steps, other.line.steps)


def _doubt_between(best: Trial, other: Trial) -> str:
    counter = other.plan.counter
    is_rival = other.plan.loop is best.plan.loop or bool(other.plan.loop.results)
    if is_rival and best.runs != other.runs and best.score - other.score <= evidence.CLOSE:
        return "split"
    if best.plan.counter or not counter or other.plan.loop is not best.plan.loop:
        return ""
    tells_rows_apart = not (counter.lender or _sequences.repeats(counter.counts))
    return "unused-counter" if tells_rows_apart and _sequences.trend(counter.counts) > 2 else ""


def _doubt_numbering(best: Trial, remarks: Remarks) -> None:
    plan, line = best.plan, best.line
    if plan.epoch is None or line.epochs is None:
        return
    each = len(line.rows) / (1 + np.count_nonzero(np.diff(line.epochs)))
    if plan.epoch.moves and 1 < each <= _FEW_BATCHES:
        key = plan.epoch.key
        message = (
            f'"{plan.loop.main.key}" has {each:.0f} values in each "{key}", which are taken '
            f'for batches. If they are ranks or data sets, --step-key "{key}" keeps the last'
        )
        remarks.doubt(
            "batches", message, line.records.table.lines[line.rows[1]], [["--step-key", key]]
        )
