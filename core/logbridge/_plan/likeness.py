"""How much a plan's printed lines look like a training. Any program may print numbers."""

from __future__ import annotations

from enum import IntEnum

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._parsing.streams import Role
from logbridge._plan.counters import counts_evenly
from logbridge._plan.plan import Plan

# With no counter and no loss, fewer scores are as likely those of classes or data sets.
_FEWEST_SCORES = 8


class Likeness(IntEnum):
    NONE = 0
    RECURS = 1
    """Some number varies. That is enough only for `--reader console`."""
    COUNTS = 2
    """A measurement goes with a rising number. That is enough for a file that the user named."""
    NAMED = 3
    """Its counter or its measurement has a usual name."""


def likeness(plan: Plan, rows_in_all: int) -> Likeness:
    loop = plan.loop
    size, of_losses = len(loop.at), words.is_loss(loop.label)  # `Losses {'ner': 3.2}`
    counters = [each for each in (plan.counter, plan.epoch) if each and (each.moves or size == 1)]
    # In prose and source code, a `round(2.5, 1)` that recurs heads nothing.
    counters = [
        c for c in counters if loop.results or not c.lender or counts_evenly(c.lender, loop)
    ]
    is_usual = any(each.kind in ("step", "epoch") for each in counters)
    is_own = any(each.lender is None for each in counters)
    telling = [each for each in loop.values if of_losses or words.tells_of_training(each.key)]
    has_results = any(words.is_result(each.key) for each in telling)
    has_a_loss = of_losses or any(words.is_loss(each.key) for each in telling)
    if size == 1:
        return Likeness.NAMED if is_usual and has_results else Likeness.NONE
    if any(each.key == "index" for each in loop.values) and not has_a_loss:
        return Likeness.RECURS  # Most printed DataFrames are data, or scores by class.
    varying = [
        f
        for f in loop.values
        if f.varies and not f.is_of_the_machine and not any(c.source is f for c in counters)
    ]
    unnamed = len(loop.fields) < 5 and any(
        f.role is Role.UNNAMED and f.measures for f in loop.fields
    )
    if is_usual and (loop.measures or has_results or (is_own and (varying or unnamed))):
        return Likeness.NAMED
    is_long = size >= (3 if is_own or has_a_loss else _FEWEST_SCORES)
    if any(
        each.varies and (is_own or (is_long and each.measures and not each.whole))
        for each in telling
    ):
        return Likeness.NAMED
    is_bare = unnamed and len(loop.fields) == 1 and not loop.label
    fills_the_file = size >= max(_FEWEST_SCORES, rows_in_all / 2)
    if is_bare and fills_the_file and _sequences.progresses(loop.fields[0].values):
        return Likeness.COUNTS
    if counters and size > 2 and (loop.measures or (is_usual and unnamed)):
        return Likeness.COUNTS
    return Likeness.RECURS if unnamed or any(f.varies for f in loop.values) else Likeness.NONE
