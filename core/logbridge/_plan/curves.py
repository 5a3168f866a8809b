"""Says what each printed stream is: curves, closing figures, settings, or not read.

It goes by where its lines stand among the loop's, and by what varies on them.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints, Mask
from logbridge._parsing.streams import Field, Role, Stream, list_of
from logbridge._parsing.text.account import Account
from logbridge._plan.counters import Counter, is_a_length
from logbridge._plan.echoes import is_echo
from logbridge._plan.placing import Placing
from logbridge._plan.timeline import Timeline
from logbridge._source.remarks import Use

# The same line may be printed for training, validation and test, with nothing to tell which.
_MOST_TURNS = 4
_NAMELESS = "their numbers have no names, and are called by their place in the line"


@dataclass(eq=False)
class Curves:
    """Lines that give points."""

    stream: Stream
    fields: list[Field]
    whole: Stream
    """The stream of which they may be a part."""


@dataclass(eq=False)
class Note:
    """What the user is told of some lines."""

    stream: Stream
    reason: str
    doubt: str = ""
    """The code of the doubt, if this is one."""
    left_out: str = "lines with metrics but no place (--explain shows them)"
    """What the report counts them as. Empty if they are read."""


@dataclass(eq=False)
class Prints:
    line: Timeline
    placing: Placing
    account: Account
    curves: list[Curves] = field(default_factory=list)
    """Where several use one key, the first in this order keeps it."""
    closing: list[Stream] = field(default_factory=list)
    """Results that were printed once, after training."""
    notes: list[Note] = field(default_factory=list)
    echoes: int = 0
    """How many values only repeat another curve."""
    _known: list[Field] = field(default_factory=list)

    def sort(self) -> Prints:
        records, loop = self.line.records, self.line.plan.loop
        self._known += [each for stream in records.declared for each in stream.fields]
        streams = [
            stream
            for stream in records.printed
            if any(each.role in (Role.VALUE, Role.UNNAMED) for each in stream.fields)
        ]
        in_batches = []
        for stream in sorted(streams, key=self._precedence):
            if stream is loop or stream.declared:
                self._main(stream)
            elif batch := self._own_batches(stream):
                in_batches.append((stream, batch))
            else:
                self._beside_loop(stream)
        for stream, batch in in_batches:
            self._last_batches(stream, batch)
        return self

    def _precedence(self, stream: Stream) -> tuple[int, ...]:
        """The loop first and "best so far" lines last, so that an echo comes after its source."""
        gaps = int(np.count_nonzero(np.diff(self.line.gaps(stream.at))))
        is_loop, has_averages = stream is self.line.plan.loop, bool(stream.averages)
        return not is_loop, stream.tells_of_best, stream.on_bar, has_averages, -gaps, stream.at[0]

    def _main(self, stream: Stream) -> None:
        measured = [f for f in stream.values if f.measures and not words.says_best(f.key)]
        reason = ""
        if not stream.measures and any(each.measures for each in stream.fields):
            reason = _NAMELESS
        elif measured and all(each.key.lower() in words.SPLITS for each in measured):
            reason = "they say which data their values are of, but not which metric"
        self.notes += [Note(stream, reason, "unnamed", "")] if reason else []
        self._take(stream, stream.values)

    def _beside_loop(self, stream: Stream) -> None:
        line = self.line
        gaps = line.gaps(stream.at)
        outside = line.between[gaps]
        counter = self.placing.counters.get(stream) or self.placing.epochs.get(stream)
        counted = stream in self.placing.counters
        if counter and not counted:
            counted = 2 * len(np.unique(counter.counts)) > len(gaps) or not outside.all()
        if counter and counter.key.lower().endswith("s") and not counter.moves:
            counted &= gaps[0] > 0  # `epochs=1` and `steps=1` are settings.
        is_final = stream.tells_of_best or "final" in stream.label.lower()
        # A launch that resumes prints its settings again, though its steps go on.
        once_during_training = len(np.unique(gaps[~outside])) == 1 and len(line.rows) >= 10
        is_reprinted = gaps[0] == 0 and once_during_training and not stream.evaluates
        is_once_a_launch = len(np.unique(gaps)) == len(gaps)
        if (outside.all() or is_reprinted) and (not counted or (is_final and is_once_a_launch)):
            self._outside(stream, gaps)
        elif not (values := self._recurring(stream, gaps, counted)):
            self._unnamed(stream)
        else:
            self._in_turns(stream, values, gaps, counted)

    def _recurring(self, stream: Stream, gaps: Ints, counted: bool) -> list[Field]:
        """The values that are curves, and no settings or chatter."""
        distinct = np.unique(gaps)
        strides = np.diff(distinct)
        usual_stride = np.median(strides) if len(strides) > 1 else np.nan
        is_even = (
            len(strides) > 1 and np.median(np.abs(strides - usual_stride)) <= usual_stride / 10
        )
        moves = counted and any(each.varies for each in stream.counts)
        is_notice = words.is_notice(stream.label)
        regular = (is_even or moves or len(distinct) >= len(self.line.rows) > 1) and not is_notice
        usual = [
            f for f in stream.values if words.is_result(f.key) or words.is_learning_rate(f.key)
        ]
        is_enumerated = stream.counts and not (counted or any(f.varies for f in stream.counts))
        are_whole = all(each.whole for each in stream.values)
        if len(stream.at) == 1:
            states_a_step = stream in self.placing.counters and not (are_whole or is_notice)
            is_scored = (stream.results or states_a_step) and (counted or stream.evaluates)
            found = stream.values if is_scored else []
        elif stream.is_prose or (is_enumerated and are_whole):
            found = []
        elif stream.measures:
            found = [f for f in stream.values if f.varies or counted or stream.results]
        elif any(each.varies for each in stream.values):
            found = [f for f in stream.values if f.varies] if regular or usual else []
        else:
            is_plain = len(usual) == len(stream.values) and not is_notice
            is_own_script = self.line.plan.loop.statement is not None
            is_stuck = is_plain and (stream.evaluates or (is_own_script and regular))
            found = usual if moves or is_stuck else []
        for each in stream.values:
            constant = not each.varies and len(stream.at) > 1
            self.account.note(each, Use.SETTING if constant else "it does not recur with training")
        return found

    def _in_turns(self, stream: Stream, values: list[Field], gaps: Ints, counted: bool) -> None:
        """One line to a step is a curve, and so is each of a few in turn. More are unread."""
        line, steps = self.line, self.placing.steps[stream.at]
        is_first = np.append(True, (np.diff(gaps) != 0) | (np.diff(steps) != 0))
        is_copy = ~is_first
        for each in values:
            if len(each.at) == len(gaps):
                is_copy[1:] &= np.diff(each.values) == 0
        turn = np.cumsum(~is_copy)
        turn -= np.maximum.accumulate(np.where(is_first, turn, 0))
        inside = ~line.between[gaps]
        most, crowded = turn[inside].max(initial=0) + 1, (turn > 0) & ~is_copy & inside
        takes_turns = 1 < most <= _MOST_TURNS and (turn[inside] == 1).sum() > 1
        if most > 1 and not counted and words.is_notice(stream.label):
            self._unread(stream, "they are notices, and several come at one step", doubt=False)
        elif takes_turns and not (counted and stream.headers is not None):
            for index in range(most):
                self._take(stream, values, turn == index)
            reason = f"they come up to {most} at a time, and each turn gets a curve of its own"
            self.notes += [Note(stream, reason, "repeated-key", "")] if stream.measures else []
        elif counted:
            self._take(stream, values)
        elif 4 * crowded.sum() <= inside.sum():
            # After the last epoch, the best checkpoint may be evaluated once more.
            again = (turn > 0) & ~is_copy & ~inside & (gaps[0] > 0) & ~self._after_resume(stream)
            placed = self._placed(stream) & (inside | ~is_copy | bool(line.plan.counter))
            self._take(stream, values, placed & ~again)
            self.closing += [stream.only(again)] if again.any() else []
        else:
            reason = "there are many to a step, and no counter tells them apart"
            recurs = (is_first & inside).sum() > 1
            self._unread(stream, reason, doubt=bool(stream.results or recurs))

    def _placed(self, stream: Stream) -> Mask:
        """Which lines have a step. Just after a resume that names no step, they have none."""
        line, gaps = self.line, self.line.gaps(stream.at)
        lost: Mask = self._after_resume(stream) & line.between[gaps]
        if lost.any():
            lost &= ~np.isin(gaps, line.gaps(np.setdiff1d(self.placing.anchors, line.rows)))
        if lost.any() and stream.results:
            what = "lines after a resume, before its first step"
            self.notes.append(Note(stream.only(lost), "", left_out=what))
        return ~lost

    def _after_resume(self, stream: Stream) -> Mask:
        line, gaps = self.line, self.line.gaps(stream.at)
        latest = np.append(-1, line.gaps(line.resumes))[np.searchsorted(line.resumes, stream.at)]
        found: Mask = (latest == gaps) & (gaps < len(line.rows))
        return found

    def _outside(self, stream: Stream, gaps: Ints) -> None:
        """Lines before, after or between launches: settings, closing figures, a lone evaluation."""
        for each in stream.values:
            self.account.note(each, Use.SETTING if gaps[0] == 0 else "it comes after training")
        many, reason = np.bincount(gaps).max(), "they stand outside the training loop"
        if many > 2 and stream.measures:
            is_long = many >= 10 or 2 * many >= len(self.line.rows)
            self._unread(stream, reason, doubt=is_long and bool(stream.results))
        elif stream.results:
            validates = words.SPLITS.get(words.split_word(stream.split).lower()) == "eval"
            opening = stream.label + stream.values[0].key
            is_final = stream.tells_of_best or "final" in opening.lower()
            if gaps[-1] == 0:
                # A setting such as `val_loss_every 2` is worded much like a first evaluation.
                scores = [
                    f for f in stream.results if not f.whole and words.ends_in_a_result(f.key)
                ]
                validates &= self.line.plan.loop.statement is not None and bool(scores)
            if stream.evaluates and not is_final and (validates or gaps[0] == 0 < gaps[-1]):
                self._take(stream, stream.values, self._placed(stream))
            elif gaps[0] > 0 and (stream.evaluates or not words.is_notice(stream.label)):
                self.closing.append(stream)
            elif many > 1 and any(each.measures for each in stream.results):
                self._unread(stream, reason, doubt=False)

    def _own_batches(self, stream: Stream) -> Counter | None:
        """The counter by which its lines count batches of their own, as an evaluation's do."""
        if stream in self.placing.counters:
            return None
        counters = [
            each
            for each in self.line.records.counters_on(stream)
            if each.kind in ("step", "count") and len(each.rows) == len(stream.at)
            if each.moves or each.totals is not None
        ]
        if not counters:
            return None
        batch = counters[-1]
        several = 3 * len(np.unique(self.line.gaps(stream.at))) <= 2 * len(stream.at)
        unfinished = batch.totals is not None and (batch.counts < batch.totals).any()
        return batch if (several and batch.moves) or (stream.evaluates and unfinished) else None

    def _last_batches(self, stream: Stream, batch: Counter) -> None:
        """Of an evaluation's batches, only the last may hold its result."""
        if not stream.evaluates:
            outside = self.line.between[self.line.gaps(stream.at)].all()
            doubt = bool(stream.results) or not outside
            self._unread(stream, "they count something of their own", doubt=doubt)
            return
        last = np.append(np.diff(batch.counts) <= 0, True)
        stride = np.diff(batch.counts).max(initial=1) if stream.on_bar else 1
        last &= batch.totals is not None and batch.counts >= batch.totals - stride
        for each in stream.values:
            self.account.note(each, "it is the progress of an evaluation")
        averages, summed_up = stream.averages, self._is_summed_up(stream)
        taken = {each.key.lower() for each in self._known}
        values = [
            f for f in averages or stream.values if not (summed_up and f.key.lower() in taken)
        ]
        if last.any() and values and (averages or not summed_up):
            self._take(replace(stream, fields=[*stream.counts, *values]), values, last, stream)
            if not averages and not last.all():
                reason = "the last batch's line is taken for the result, but may be of it alone"
                self.notes.append(Note(stream.only(last), reason, "last-batch", ""))
        elif not summed_up and len(stream.at) > 2 and stream.measures:
            self._unread(stream, "they are batches of an evaluation, and no line sums them up")
            return
        else:
            last[:] = False
        if not last.all():
            what = "progress lines of an evaluation"
            self.notes.append(Note(stream.only(~last), "", left_out=what))

    def _is_summed_up(self, stream: Stream) -> bool:
        """Whether another line gives the result of most of these evaluations."""
        others = [c.stream for c in self.curves if c.stream.evaluates and c.stream.results]
        at = np.concatenate([stream.at[:0], *(other.at for other in (*others, *self.closing))])
        gaps = np.unique(self.line.gaps(stream.at))
        return bool(np.isin(gaps, self.line.gaps(at)).mean() >= 0.5)

    def _unnamed(self, stream: Stream) -> None:
        found = [
            f for f in stream.fields if f.role is Role.UNNAMED and f.measures and len(f.at) > 2
        ]
        for each in found:
            self.account.note(each, "it has no name")
        gaps = len(np.unique(self.line.gaps(stream.at)))
        speaks = words.is_result(stream.label) or stream.split or stream.counts
        is_regular = len(stream.at) <= 1.5 * gaps and (speaks or 2 * gaps > len(self.line.rows))
        is_alone = len(stream.fields) == len(found) == 1 and len(stream.at) == gaps
        if is_alone and not stream.label and self._has_news(found, stream):
            self.curves.append(Curves(stream, found, stream))
            self.notes.append(Note(stream, _NAMELESS, "unnamed", ""))
        elif is_regular and len(found) <= 4 and self._has_news(found, stream):
            self.notes.append(Note(stream, "their numbers have no names", "unread"))

    def _unread(self, stream: Stream, reason: str, *, doubt: bool = True) -> None:
        for each in stream.values:
            self.account.note(each, reason)
        if self._has_news(stream.values, stream):
            self.notes.append(Note(stream, reason, "unread" if doubt else ""))

    def _has_news(self, fields: list[Field], stream: Stream) -> bool:
        return any(each.measures and not is_echo(each, stream, self._known) for each in fields)

    def _take(
        self,
        stream: Stream,
        values: list[Field],
        lines: Mask | None = None,
        whole: Stream | None = None,
    ) -> None:
        """Make curves of those values, on those `lines`, less any that are labels or echoes."""
        whole, plan = whole or stream, self.line.plan
        counters = (plan.counter, plan.epoch, self.placing.counters.get(whole))
        counts = [each.source for each in counters if each and each.stream is whole]
        episode = plan.counter if plan.counter and plan.counter.kind == "epoch" else None
        lengths = [
            each.source
            for each in self.line.records.counters_on(whole)
            if each.kind in ("step", "count") and each.totals is None
            if is_a_length(each, episode)
        ]
        unnamed = [f for f in stream.fields if f.role is Role.UNNAMED and f.measures]
        for each in counts:
            self.account.note(each if isinstance(each, Field) else None, Use.COUNTER)
        keys = {
            f.key for f in stream.fields if f in (*values, *unnamed, *lengths) and f not in counts
        }
        if lines is not None and not lines.any():
            return
        stream = stream if lines is None else stream.only(lines)
        values = [each for each in stream.fields if each.key in keys]
        sizes: dict[str, set[int]] = {}
        for each in values:
            sizes.setdefault(list_of(each.key), set()).add(len(each.at))
        kept: list[Field] = []
        for each in sorted(values, key=lambda f: (f.role is Role.UNNAMED, words.says_best(f.key))):
            if stream.declared or not (fate := self._why_no_curve(each, stream, kept, sizes)):
                kept.append(each)
                self._known.append(each)
            else:
                self.account.note(each, fate)
        is_telling = any(f.measures or not f.whole or words.is_result(f.key) for f in kept)
        # Each of several turns may be constant, as the sizes in a model's printout are.
        is_whole = len(kept) == len(values) and (lines is None or any(f.varies for f in kept))
        if is_telling or (kept and is_whole):
            self.curves.append(Curves(stream, sorted(kept, key=values.index), whole))

    def _why_no_curve(
        self, each: Field, stream: Stream, kept: list[Field], sizes: dict[str, set[int]]
    ) -> Use | str:
        is_loop = stream is self.line.plan.loop
        if len(sizes[list_of(each.key)]) > 1:
            return "it is in a list whose length changes"
        if self._is_label(each, stream):
            return Use.SETTING
        if each.role is Role.UNNAMED and not (is_loop or kept):
            return "it has no name"
        if stream.on_bar and _meaning(each.key) in (_meaning(f.key) for f in self._known):
            return "a printed line has it too"
        if is_echo(each, stream, self._known):
            if each.varies and self.line.plan.loop.statement is not None:
                self.echoes += len(each.at)
            return "it repeats another curve"
        return ""

    def _is_label(self, each: Field, stream: Stream) -> bool:
        """A number such as `Fold 2` that heads its line, and stays the same through a launch."""
        word = words.plain(each.key)
        if each.whole and not each.unit and {word, word.rpartition("_")[2]} & words.ID_WORDS:
            return True
        heads = each in stream.leading and any(other.measures for other in stream.fields)
        if not (heads or each in stream.before_counters) or words.is_learning_rate(word):
            return False
        launch = self.line.launch_of(each.at)
        return not ((np.diff(each.values) != 0) & (np.diff(launch) == 0)).any()


def _meaning(key: str) -> tuple[str, str]:
    """The same for `val_loss` and `Validating loss`."""
    split = words.SPLITS.get(words.split_word(key).lower(), "")
    return (split, words.metric_of(key)) if words.names_evaluation(key) else ("", key.lower())
