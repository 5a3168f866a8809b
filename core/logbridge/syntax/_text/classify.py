"""Decides what each kind of line is: a curve, a closing figure, a setting, or not read.

It goes by where the lines stand among those of the loop, and by what varies on them.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._source.remarks import Use
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.echoes import is_echo
from logbridge.syntax._text.fields import Role, list_of
from logbridge.syntax._text.line_kind import LineKind, Mask, PrintedSeries
from logbridge.syntax._text.line_steps import (
    LineSteps,
    add_steps_from_above,
    find_notices,
    stated_steps,
)
from logbridge.syntax._text.loop import Loop

_PROGRESS = "progress lines of an evaluation"
_ECHO = "it repeats another curve"
# The same line may be printed for training, validation and test, with nothing to tell which.
_MOST_TURNS = 4


@dataclass(eq=False)
class CurveLines:
    """Lines that give points."""

    kind: LineKind
    values: list[PrintedSeries]
    line_steps: LineSteps
    loop: Loop


@dataclass(eq=False)
class LineNote:
    """What the user is told of a kind of line."""

    kind: LineKind
    reason: str
    doubt: str = ""
    """The code of the doubt, if this is one."""
    left_out: bool = True
    heading: str = ""
    """What the report calls the lines that are left out, if they have a usual name."""


@dataclass(eq=False)
class Classified:
    curves: list[CurveLines] = field(default_factory=list)
    """Where several use one key, the first in this order keeps it."""
    closing: list[tuple[LineKind, list[PrintedSeries]]] = field(default_factory=list)
    """Results that were printed once, after training."""
    notes: list[LineNote] = field(default_factory=list)
    echoes: int = 0
    """How many values only repeat another curve."""


class Classifier:
    def __init__(
        self,
        loop: Loop,
        resumes: Ints,
        known: list[PrintedSeries],
        classified: Classified,
        account: Account,
    ) -> None:
        self._loop, self._resumes, self._classified, self._account = (
            loop,
            resumes,
            classified,
            account,
        )
        self._known = known
        """The curves so far, which a later one may only echo."""

    def classify(self, kinds: list[LineKind]) -> None:
        loop = self._loop
        steps_of = {kind: stated_steps(kind, loop) for kind in kinds}
        self._notices = find_notices(steps_of, loop, self._resumes)
        passes = []
        for kind in sorted(kinds, key=self._precedence):
            if kind is loop.kind:
                self._main(kind)
            elif not any(series.role in (Role.VALUE, Role.UNNAMED) for series in kind.series):
                continue
            elif self._is_inner_loop(kind, steps_of[kind]):
                passes.append((kind, steps_of[kind]))
            else:
                self._beside_loop(kind, steps_of[kind])
        for kind, line_steps in passes:
            self._inner_loop(kind, line_steps)

    def _precedence(self, kind: LineKind) -> tuple[int, ...]:
        """The loop first and "best so far" lines last, so that an echo comes after its source."""
        averages = bool(kind.averages)

        regular = len(np.unique(self._loop.gaps(kind.at)))
        return (
            kind is not self._loop.kind,
            kind.tells_of_best,
            kind.on_bar,
            averages,
            -regular,
            int(kind.at[0]),
        )

    def _main(self, kind: LineKind) -> None:
        unnamed = [s for s in kind.series if s.role is Role.UNNAMED and s.measures]
        if unnamed and not any(series.measures for series in kind.values):
            reason = "their numbers have no names, and are called by their place in the line"
            self._classified.notes.append(LineNote(kind, reason, "unnamed", left_out=False))
        measured = [s for s in kind.values if s.measures and not words.says_best(s.key)]
        if measured and all(series.key.lower() in words.SPLITS for series in measured):
            reason = "they say which data their values are of, but not which metric"
            self._classified.notes.append(LineNote(kind, reason, "unnamed", left_out=False))
        self._take(kind, kind.values)

    def _beside_loop(self, kind: LineKind, line_steps: LineSteps) -> None:
        loop = self._loop
        gaps = loop.gaps(kind.at)
        outside = loop.outside[gaps]
        counted = line_steps.step is not None or (
            line_steps.epoch is not None and loop.step is None
        )
        if not counted and line_steps.epoch is not None:
            counted = len(np.unique(line_steps.epoch)) * 2 > len(kind.at) or not outside.all()
        if all(
            counter.key.lower().endswith("s") and not counter.varies
            for counter in line_steps.stated
        ):
            counted = counted and gaps[0] > 0  # `epochs=1` and `steps=1` are settings.
        best = kind.tells_of_best or "final" in kind.label.lower()
        # A launch that resumes prints its settings again, though its steps go on.
        reprinted = gaps[0] == 0 and len(np.unique(gaps[~outside])) == 1 < len(loop.at) // 5
        apart = outside.all() or (reprinted and not kind.evaluates)
        if apart and (not counted or (best and len(np.unique(gaps)) == len(gaps))):
            self._outside(kind, gaps)
            return
        values = self._recurring(kind, gaps, counted)
        if not values:
            self._unnamed(kind)
        elif counted:
            self._take(kind, values)
        else:
            self._uncounted(kind, values, gaps)

    def _recurring(self, kind: LineKind, gaps: Ints, counted: bool) -> list[PrintedSeries]:
        """The values that are curves, and no settings or chatter."""
        distinct = np.unique(gaps)
        strides = np.diff(distinct)
        even = len(strides) > 1 and 10 * np.bincount(strides).max() >= 7 * len(strides)
        moves = counted and any(counter.varies for counter in kind.counters)
        regular = even or len(distinct) >= len(self._loop.at) > 1
        regular = (regular or moves) and not words.is_notice(kind.label)
        alone = self._loop.kind is not None
        usual = [s for s in kind.values if words.is_result(s.key) or words.is_learning_rate(s.key)]
        if len(kind.at) == 1:
            found = kind.values if kind.results and (counted or kind.evaluates) else []
        elif any(series.measures for series in kind.values):
            keeps_constants = counted or kind.results
            found = [s for s in kind.values if s.varies or keeps_constants or s in usual]
        elif any(series.varies for series in kind.values):
            found = [s for s in kind.values if s.varies or s in usual] if regular or usual else []
        else:
            plain = len(usual) == len(kind.values) and not words.is_notice(kind.label)
            found = usual if moves or (plain and (kind.evaluates or (alone and regular))) else []
        for series in kind.values:
            constant = not series.varies and len(kind.at) > 1
            self._account.note(
                series, Use.SETTING if constant else "it does not recur with training"
            )
        return found

    def _uncounted(self, kind: LineKind, values: list[PrintedSeries], gaps: Ints) -> None:
        """For lines with no counter of their own, which take the latest step.

        That works for one line to a gap, or for the same few in turn. More cannot be told apart.
        """
        loop = self._loop
        turn = np.arange(len(gaps)) - np.searchsorted(gaps, gaps)
        same = np.append(False, np.diff(gaps) == 0)
        for series in values:
            if len(series.at) == len(gaps):
                same[1:] &= np.diff(series.values) == 0
        inside = ~loop.outside[gaps]
        further = (turn > 0) & ~same
        if 4 * (further & inside).sum() <= inside.sum():
            # After the last epoch, the best checkpoint may be evaluated once more.
            placed = self._placed(kind)
            again = further & ~inside & (gaps > 0) & (gaps[0] > 0) & ~self._after_resume(kind)
            placed &= inside | ~same | bool(loop.counter)
            self._take(kind, values, placed & ~again)
            if again.any():
                self._closing(kind.only(again))
            return
        turns = np.bincount(gaps[inside])
        if np.count_nonzero(turns) < 2:
            self._unread(kind, "there are several to a step", doubt=bool(kind.results))
        elif turns.max() <= _MOST_TURNS and (turns[turns > 0] == turns.max()).mean() >= 0.9:
            for each in range(turns.max()):
                self._take(kind, values, turn == each)
            reason = f"they come {turns.max()} at a time, and each turn gets a curve of its own"
            if any(series.measures for series in values):
                self._classified.notes.append(
                    LineNote(kind, reason, "repeated-key", left_out=False)
                )
        else:
            self._unread(kind, "there are many to a step, and no counter tells them apart")

    def _placed(self, kind: LineKind) -> Mask:
        """Which lines have a step. Just after a resume that names no step, they have none."""
        gaps = self._loop.gaps(kind.at)
        named = np.isin(gaps, self._loop.gaps(self._notices[0]))
        lost: Mask = self._after_resume(kind) & ~named & self._loop.outside[gaps]
        if lost.any() and kind.results:
            heading = "lines after a resume, before its first step"
            self._classified.notes.append(LineNote(kind.only(lost), "", heading=heading))
        return ~lost

    def _after_resume(self, kind: LineKind) -> Mask:
        latest = np.searchsorted(self._resumes, kind.at) - 1
        if not len(self._resumes):
            return np.zeros(len(kind.at), bool)
        gaps = self._loop.gaps(kind.at)
        found: Mask = (latest >= 0) & (self._loop.gaps(self._resumes[latest]) == gaps)
        return found & (gaps < len(self._loop.at))

    def _outside(self, kind: LineKind, gaps: Ints) -> None:
        """Lines before, after or between launches: settings, closing figures, a lone evaluation."""
        for series in kind.values:
            self._account.note(series, Use.SETTING if gaps[0] == 0 else "it comes after training")
        many = np.bincount(gaps).max()
        if many > 2 and any(series.measures for series in kind.values):
            long = many >= 10 or 2 * many >= len(self._loop.at)
            self._unread(
                kind, "they stand outside the training loop", doubt=long and bool(kind.results)
            )
        elif kind.results:
            keys = f"{kind.label} {kind.values[0].key}"
            validates = words.SPLITS.get(words.split_word(kind.split).lower()) == "eval"
            final = words.says_best(keys) or "final" in keys.lower()
            if gaps[-1] == 0:
                # A setting such as `val_loss_every 2` is worded much like a first evaluation.
                last_words = (
                    words.plain(s.key).rpartition("_")[2] for s in kind.results if not s.whole
                )
                validates &= self._loop.kind is not None and any(map(words.is_result, last_words))
            if kind.evaluates and not final and (validates or gaps[0] == 0 < gaps[-1]):
                self._take(kind, kind.values, self._placed(kind))
            elif gaps[0] > 0 and (kind.evaluates or not words.is_notice(kind.label)):
                self._closing(kind)
            elif any(series.measures for series in kind.results) and many > 1:
                self._unread(kind, "they stand outside the training loop", doubt=False)

    def _closing(self, kind: LineKind) -> None:
        self._classified.closing.append((kind, kind.values))

    def _is_inner_loop(self, kind: LineKind, line_steps: LineSteps) -> bool:
        """Whether the lines count batches of their own, as an evaluation's do."""
        if line_steps.inner is None:
            return False
        several = 3 * len(np.unique(self._loop.gaps(kind.at))) <= 2 * len(kind.at)
        unfinished = (
            line_steps.inner.totals is not None
            and (line_steps.inner.values < line_steps.inner.totals).any()
        )
        return bool((several and line_steps.inner.varies) or (kind.evaluates and unfinished))

    def _inner_loop(self, kind: LineKind, line_steps: LineSteps) -> None:
        """Of an evaluation's batches, only the last may hold its result."""
        counter = line_steps.inner
        assert counter
        if not kind.evaluates:
            outside = self._loop.outside[self._loop.gaps(kind.at)].all()
            self._unread(
                kind, "they count something of their own", doubt=bool(kind.results) or not outside
            )
            return
        last = np.append(np.diff(counter.values) <= 0, True)
        stride = np.diff(counter.values).max(initial=1) if kind.on_bar else 1
        last &= counter.totals is not None and counter.values >= counter.totals - stride
        for series in kind.values:
            self._account.note(series, "it is the progress of an evaluation")
        averages = kind.averages
        summed_up = self._is_summed_up(kind)
        taken = {series.key.lower() for series in self._known}
        values = [s for s in averages or kind.values if not (summed_up and s.key.lower() in taken)]
        if last.any() and values and (averages or not summed_up):
            kind = replace(kind, series=[*kind.counters, *values])
            self._take(kind, values, last)
            if not averages and not last.all():
                reason = "the last batch's line is taken for the result, but may be of it alone"
                self._classified.notes.append(
                    LineNote(kind.only(last), reason, "last-batch", left_out=False)
                )
        else:
            last[:] = False
            if (
                not summed_up
                and len(kind.at) > 2
                and any(series.measures for series in kind.values)
            ):
                self._unread(kind, "they are batches of an evaluation, and no line sums them up")
                return
        if not last.all():
            self._classified.notes.append(LineNote(kind.only(~last), "", heading=_PROGRESS))

    def _is_summed_up(self, kind: LineKind) -> bool:
        """Whether another line gives the result of most of these evaluations."""
        gaps = np.unique(self._loop.gaps(kind.at))
        others = [c.kind for c in self._classified.curves if c.kind.evaluates and c.kind.results]
        others += [other for other, _ in self._classified.closing]
        at = np.concatenate([np.empty(0, np.int64), *(other.at for other in others)])
        return bool(np.isin(gaps, self._loop.gaps(at)).mean() >= 0.5)

    def _unnamed(self, kind: LineKind) -> None:
        found = [s for s in kind.series if s.role is Role.UNNAMED and s.measures and len(s.at) > 2]
        for series in found:
            self._account.note(series, "it has no name")
        gaps = len(np.unique(self._loop.gaps(kind.at)))
        speaks = words.is_result(kind.label) or kind.split or kind.counters
        like_results = (
            len(kind.at) <= 1.5 * gaps
            and len(found) <= 4
            and (speaks or 2 * gaps > len(self._loop.at))
        )
        if like_results and any(not is_echo(series, kind, self._known) for series in found):
            self._classified.notes.append(LineNote(kind, "their numbers have no names", "unread"))

    def _unread(self, kind: LineKind, reason: str, *, doubt: bool = True) -> None:
        for series in kind.values:
            self._account.note(series, reason)
        if any(s.measures and not is_echo(s, kind, self._known) for s in kind.values):
            self._classified.notes.append(LineNote(kind, reason, "unread" if doubt else ""))

    def _take(
        self,
        kind: LineKind,
        values: list[PrintedSeries],
        lines: Mask | None = None,
    ) -> None:
        """Make curves of those values, on those `lines`, less any that are labels or echoes."""
        loop = self._loop
        if lines is not None and not lines.any():
            return
        if lines is not None and not lines.all():
            keys = {series.key for series in values}
            kind = kind.only(lines)
            values = [
                series
                for series in kind.series
                if series.key in keys and series not in kind.counters
            ]
        kept: list[PrintedSeries] = []
        values = [
            *values,
            *(s for s in kind.series if s.role is Role.UNNAMED and s.measures and s not in values),
        ]
        lengths: dict[str, set[int]] = {}
        for series in values:
            lengths.setdefault(list_of(series.key), set()).add(len(series.at))
        for series in sorted(values, key=lambda series: words.says_best(series.key)):
            if len(lengths[list_of(series.key)]) > 1:
                self._account.note(series, "it is in a list whose length changes")
            elif self._is_label(series, kind):
                self._account.note(series, Use.SETTING)
            elif len(series.at) == 1 < len(kind.at) - 1 and not words.is_result(series.key):
                self._account.note(series, "it does not recur with training")
            elif series.role is Role.UNNAMED and kind is not loop.kind and not kept:
                self._account.note(series, "it has no name")
            elif kind.on_bar and any(
                series.key.lower() == known.key.lower() for known in self._known
            ):
                self._account.note(series, "a printed line has it too")
            elif is_echo(series, kind, self._known):
                self._account.note(series, _ECHO)
                self._classified.echoes += len(series.at) * (
                    series.varies and loop.kind is not None
                )
            else:
                kept.append(series)
                self._known.append(series)
        if (
            any(s.measures or not s.whole or words.is_result(s.key) for s in kept)
            or len(kept) == len(values) > 0
        ):
            line_steps = stated_steps(kind, loop)
            add_steps_from_above(line_steps, kind, loop, self._notices)
            self._classified.curves.append(
                CurveLines(kind, [s for s in values if s in kept], line_steps, loop)
            )

    def _is_label(self, series: PrintedSeries, kind: LineKind) -> bool:
        """A number such as `Fold 2` that heads its line, and stays the same through a launch."""
        word = words.plain(series.key)
        if series.whole and not series.unit and {word, word.rpartition("_")[2]} & words.ID_WORDS:
            return True
        heads = series in kind.leading and any(each.measures for each in kind.series)
        if not (heads or series in kind.before_counters) or words.is_learning_rate(word):
            return False
        launch = np.cumsum(self._loop.outside)[self._loop.gaps(series.at + 1) - 1]
        return not ((np.diff(series.values) != 0) & (np.diff(launch) == 0)).any()
