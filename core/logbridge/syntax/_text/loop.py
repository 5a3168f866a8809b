"""Chooses the kind of line that is the training loop. All other lines are judged against it."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints
from logbridge.syntax._text.fields import Role
from logbridge.syntax._text.line_kind import LineKind, Mask

_MOST_HEADINGS = 50
_MANY_TIMES_LONGER = 200
_FEWEST_SCORES = 8


class Evidence(IntEnum):
    """How much a kind of line looks like a training loop."""

    NONE = 0
    RECURS = 1
    """Some number varies. That is enough only for `--reader console`."""
    COUNTS = 2
    """A measurement goes with a rising number. That is enough for a file that the user named."""
    NAMED = 3
    """Its counter or its measurement has a usual name."""


@dataclass(eq=False)
class LoopCounter:
    """A counter of the loop, with its value on each of the loop's lines, or NaN."""

    key: str
    values: Floats
    totals: Floats | None = None
    heading: LineKind | None = None
    """The kind of line that states it, if the loop's own lines do not."""


@dataclass(eq=False)
class Loop:
    """The lines of the training loop, with its counters.

    They cut the log into gaps: gap 0 is before the first line, gap 1 after it, and so on.
    """

    at: Ints
    step: LoopCounter | None = None
    epoch: LoopCounter | None = None
    kind: LineKind | None = None
    """None if the lines are those of a dialect."""
    new_trainings: list[int] = field(default_factory=list)
    """For a loop with no counter: the gaps in which a new training begins."""

    def gaps(self, at: Ints) -> Ints:
        """The gap in which each of those positions lies."""
        return np.searchsorted(self.at, at)

    @property
    def counter(self) -> LoopCounter | None:
        return self.step or self.epoch

    @cached_property
    def outside(self) -> Mask:
        """For each gap, whether it lies before, after or between launches."""
        change = np.zeros(len(self.at) - 1)
        if self.step:
            change = np.nan_to_num(np.diff(self.step.values), nan=1)
        if self.epoch:
            turns = np.nan_to_num(np.diff(self.epoch.values))
            change = np.where(turns == 0, change, turns)
        # A step that is printed again is a launch only where that is the exception.
        ties_count = self.counter is not None and 2 * (change == 0).sum() < len(change)
        outside = np.concatenate([[True], (change < 0) | ((change == 0) & ties_count), [True]])
        outside[self.new_trainings] = True
        return outside


def find_loop(kinds: list[LineKind], least: Evidence, *, single_line: bool) -> Loop | None:
    """`single_line` accepts a log that has only just begun."""
    headings = [kind for kind in kinds if len(kind.at) > 1 and (kind.step or kind.epoch)]
    headings = sorted(headings, key=lambda kind: -len(kind.at))[:_MOST_HEADINGS]
    evidence = {kind: _evidence(kind, headings, single_line) for kind in kinds}
    likely = [kind for kind in kinds if evidence[kind] >= least]
    likely = [kind for kind in likely if not _is_inner_table(kind, headings)] or likely
    if not likely:
        return None
    most = max(len(kind.at) for kind in likely)
    # A few lines with usual words do not outrank thousands that count and measure.
    training = [
        k for k in likely if k.counters and not (k.evaluates or k.on_bar or k.tells_of_best)
    ]
    longest = max((len(k.at) for k in training if any(s.measures for s in k.values)), default=0)
    likely = [
        k for k in likely if _MANY_TIMES_LONGER * len(k.at) > longest * (10 if k.evaluates else 1)
    ]
    main = max(likely, key=lambda kind: _preference(kind, evidence[kind], headings, most))
    loop = Loop(main.at, kind=main)
    if main.step:
        loop.step = LoopCounter(main.step.key, main.step.values, main.step.totals)
    if main.epoch:
        loop.epoch = LoopCounter(main.epoch.key.lower(), main.epoch.values, main.epoch.totals)
    by_step, by_epoch = _step_heading(main, headings), _epoch_heading(main, headings)
    step = by_step and by_step.step
    if by_step and step and not loop.counter and (words.key_kind(step.key) or not by_epoch):
        totals = (
            None if step.totals is None else counts_from_heading(by_step, step.totals, main, main)
        )
        loop.step = LoopCounter(
            step.key, counts_from_heading(by_step, step.values, main, main), totals, by_step
        )
    needs_epochs = loop.step is None or bool((np.diff(loop.step.values) < 0).any())
    if not loop.epoch and needs_epochs and by_epoch and by_epoch.epoch:
        values = counts_from_heading(by_epoch, by_epoch.epoch.values, main, main)
        loop.epoch = LoopCounter(
            by_epoch.epoch.key.lower(), values, by_epoch.epoch.totals, by_epoch
        )
    return loop


def counts_from_heading(
    heading: LineKind, counts: Floats, kind: LineKind, main: LineKind
) -> Floats:
    """Each line takes the count of the heading above it, or below it where that closes a block."""
    above = np.searchsorted(heading.at, kind.at)
    if not _closes(heading, kind, main):
        return np.append(np.nan, counts)[above]
    stride = counts[-1] - counts[-2] if len(counts) > 1 else 1
    return np.append(counts, counts[-1] + stride)[above]


def _closes(heading: LineKind, kind: LineKind, main: LineKind) -> bool:
    """Whether the heading comes after its lines, as `end of epoch 3` does."""
    if kind.at[0] > heading.at[0]:
        return False
    follows_last = kind.at[-1] > heading.at[-1]
    # An early evaluation comes before the first heading too, and a log may begin anywhere.
    if follows_last and (kind.evaluates or not heading.values):
        return False
    return kind is main or main.at[0] < heading.at[0] or abs(len(kind.at) - len(heading.at)) <= 1


def _evidence(kind: LineKind, headings: list[LineKind], single_line: bool) -> Evidence:
    own = [c for c in (kind.step, kind.epoch) if c and (c.varies or len(kind.at) == 1)]
    usual = any(c.key != "steps" and words.key_kind(c.key) in ("step", "epoch") for c in own)
    of_losses = words.is_loss(kind.label)  # `Losses {'ner': 3.2}`
    telling = [s for s in kind.values if of_losses or words.tells_of_training(s.key)]
    if kind.step and kind.step.key == "index" and not any(words.is_loss(s.key) for s in telling):
        return Evidence.RECURS  # Most printed DataFrames are data, or scores by class.
    if len(kind.at) == 1:
        results = any(words.is_result(series.key) for series in telling)
        return Evidence.NAMED if single_line and usual and results else Evidence.NONE
    measured = [
        s for s in kind.series if s.measures and (s.role is Role.VALUE or len(kind.series) < 5)
    ]
    varying = [s for s in kind.values if s.varies and not s.is_machine_metric]
    if usual and (measured or varying or any(words.is_result(s.key) for s in telling)):
        return Evidence.NAMED
    # A few scores with no counter and no loss are as likely those of classes or data sets.
    fewest = 3 if own or of_losses or any(words.is_loss(s.key) for s in telling) else _FEWEST_SCORES
    fractions = len(kind.at) >= fewest and any(s in measured and not s.whole for s in telling)
    if fractions or (own and any(series.varies for series in telling)):
        return Evidence.NAMED
    if not measured:
        return Evidence.RECURS if any(s.varies for s in kind.values) else Evidence.NONE
    named_values = any(series.role is Role.VALUE for series in measured)
    by_step, by_epoch = _step_heading(kind, headings), _epoch_heading(kind, headings)
    if not any(words.is_result(s.key) for s in telling):
        # In prose and source code, a list or a constant that recurs heads nothing.
        if by_epoch and any(series.role is Role.UNNAMED for series in by_epoch.series):
            by_epoch = None
        if by_step and by_step.step and not words.key_kind(by_step.step.key):
            rises = int((np.diff(by_step.step.values) > 0).sum())
            by_step = by_step if 4 * rises >= 3 * (len(by_step.at) - 1) else None
    if by_epoch and not kind.epoch and len(np.unique(np.searchsorted(by_epoch.at, kind.at))) > 1:
        return Evidence.NAMED if named_values else Evidence.COUNTS
    if by_step and by_step.step and not own:
        usual = bool(words.key_kind(by_step.step.key))
        return Evidence.NAMED if usual and named_values else Evidence.COUNTS
    return Evidence.COUNTS if own and len(kind.at) > 2 and named_values else Evidence.RECURS


def _is_inner_table(kind: LineKind, headings: list[LineKind]) -> bool:
    """A table with no counter, printed anew under each step's heading."""
    if kind.headers is None or kind.counters:
        return False
    tables = len(np.unique(kind.headers))
    return 2 < tables < len(kind.at) and any(abs(len(each.at) - tables) <= 1 for each in headings)


def _preference(
    kind: LineKind, evidence: Evidence, headings: list[LineKind], most_lines: int
) -> tuple[int, ...]:
    """The kind with the highest of these becomes the loop. Earlier entries weigh more."""
    losses = any(words.is_loss(series.key) for series in kind.results)
    # `Class 1` to `Class 6` rise too.
    by_step = bool(kind.step and (words.key_kind(kind.step.key) or 2 * len(kind.at) >= most_lines))
    heading = losses and not kind.counters and _step_heading(kind, headings)
    under_steps = bool(heading and heading.step and words.key_kind(heading.step.key) == "step")
    return (
        len(kind.at) > 1,
        evidence > Evidence.RECURS,
        any(series.measures for series in kind.values) or bool(kind.results),
        evidence,
        not kind.tells_of_best,
        bool(kind.results or kind.step or kind.epoch),
        not kind.evaluates,
        not kind.on_bar,
        bool(kind.step or kind.epoch or losses),
        bool(kind.results or (kind.step and kind.epoch)),
        by_step or under_steps,
        bool(losses or (kind.step and words.key_kind(kind.step.key))),
        losses,
        len(kind.at),
    )


def _step_heading(main: LineKind, headings: list[LineKind]) -> LineKind | None:
    """A kind that states a step for about each of the main lines, as `Step 40` above a block."""
    best: tuple[tuple[int, ...], LineKind | None] = ((), None)
    for kind in headings:
        is_about_as_frequent = len(main.at) / 2 <= len(kind.at) <= 2 * len(main.at)
        if kind is main or kind.step is None or not is_about_as_frequent:
            continue
        gaps = len(np.unique(np.searchsorted(main.at, kind.at)))
        usual = words.key_kind(kind.step.key)
        if 10 * (gaps + 1) >= 9 * len(main.at) and gaps > 1 and not kind.tells_of_best:
            rank = (usual == "step", bool(usual), not kind.evaluates, gaps, -int(kind.at[0]))
            best = max(best, (rank, kind), key=lambda entry: entry[0])
    return best[1]


def _epoch_heading(main: LineKind, headings: list[LineKind]) -> LineKind | None:
    """The kind whose epochs divide the main lines into most blocks, as `Epoch 3/10` does."""

    def rank(kind: LineKind) -> tuple[int, ...]:
        assert kind.epoch
        changes = np.append(True, np.diff(kind.epoch.values) != 0)
        blocks = np.searchsorted(kind.at[changes], main.at)
        spills_over = blocks[0] == 0 and blocks[-1] == changes.sum()
        return len(np.unique(blocks)) - int(spills_over), -int(kind.at[0])

    found = max((k for k in headings if k.epoch and k is not main), key=rank, default=None)
    return found if found and rank(found)[0] > 1 else None
