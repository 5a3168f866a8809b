"""Makes one run of two traces: each curve once, from its best source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count, product

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints, Run, Series, all_series, points_at
from logbridge._records.table import latest_index
from logbridge._report import Doubt, plural
from logbridge._runs.draft import Draft, Epochs, Fingerprint, main_metric_name, shifted
from logbridge._runs.report_text import describe_metrics
from logbridge._runs.setting_precedence import borrow_settings
from logbridge._trainings.alignment import Alignment, at_steps, unit_of
from logbridge._trainings.curves import Curve
from logbridge._trainings.placing import Placed, mapped, on_one_clock, on_steps_of
from logbridge._trainings.traces import Trace, add_doubt

# A curve under another name is looked for among this many whose values lie nearest.
_LOOKALIKES = 6
_BITS_OF_A_TWIN = 8.0


def add_alongside(whole: Trace, other: Trace, placed: Placed | None = None) -> None:
    """`other` was logged during the same steps. With no `placed`, its counters place it."""
    draft, theirs = whole.draft, other.draft
    placed = placed or on_steps_of(whole, other, by_values=False)
    had_clock = draft.has_clock, draft.anchor
    run = on_one_clock(draft, theirs, placed)
    union = _Union(whole, other, placed.links)
    for name, series in all_series(run).items():
        union.add(Curve(name, series), is_summary=name in run.summary)
    # A point counts as part of the row of its step, so that both files may grow and be appended.
    main = main_metric_name(draft.run)
    steps, main_rows = draft.run.metrics[main].steps, draft.rows[main]
    for name in union.changed:
        draft.rows = {**draft.rows, name: main_rows[latest_index(steps, union.all[name].steps)]}
    draft.set_aside += [all_series(theirs.run), *union.set_aside, *_as_placed(theirs, placed)]
    _take_run(draft, run, union.all, union.summary, union.new_names)
    _borrow_ending(whole, other)
    if union.changed or had_clock != (draft.has_clock, draft.anchor):
        own = draft.fingerprints[0]
        draft.fingerprints[0] = replace(own, files=own.files + theirs.fingerprints[0].files)
    elif other.log.console:
        whole.log.superfluous.append(other.log.input.places)
    if union.has_new_metrics:
        _take_remarks(whole, other)
        _remark_on_steps(whole, other, placed)
    stand_for(whole, other)


def add_later_launch(whole: Trace, other: Trace, *, keep_first: bool) -> None:
    """`other` carries on from `whole`, and replaces its points from its own first step on."""
    draft, theirs, run = whole.draft, other.draft, other.draft.run
    if theirs.numbered:
        offset = max(int(series.steps[-1]) for series in draft.run.metrics.values()) + 1
        run = mapped(run, lambda series: replace(series, steps=series.steps + offset))
        theirs.epochs = theirs.epochs and replace(theirs.epochs, steps=theirs.epochs.steps + offset)
    if theirs.anchor is not None:
        run = shifted(run, draft.run.end)
        if draft.anchor is not None and theirs.anchor != draft.anchor:
            draft.anchor = theirs.anchor - draft.run.end
    elif draft.anchor is not None:
        draft.run, draft.anchor = shifted(draft.run, run.start - draft.run.end), None
    if not keep_first:
        drop_from(whole, int(run.metrics[main_metric_name(run)].steps[0]))
    named, rows = all_series(draft.run), dict(draft.rows)
    for name, series in all_series(run).items():
        both = [(series, draft.row_count + theirs.rows[name])]
        if name in draft.run.metrics and name in run.metrics:
            both.insert(int(not keep_first), (named[name], rows[name]))
        elif name in draft.run.metrics:
            continue
        named[name], kept, left = _first_at_each_step([series for series, _ in both])
        rows[name] = np.concatenate([each for _, each in both])[kept]
        draft.set_aside.append({name: left})
    draft.rows = rows
    curves = {*draft.run.metrics, *run.metrics}
    _take_run(draft, run, named, named.keys() - curves, {})
    first, second = draft.fingerprints[0], theirs.fingerprints[0]
    hashes = np.append(first.hashes, second.hashes + first.hashes[-1])
    files = first.files + second.files
    draft.fingerprints[0] = Fingerprint(hashes, second.open_rows, files, first.source)
    draft.row_count += theirs.row_count
    draft.has_clock |= theirs.has_clock
    draft.has_ending, draft.epochs = theirs.has_ending, _epochs_of_both(draft, theirs)
    draft.run = replace(draft.run, end=run.end, status=run.status)
    _take_remarks(whole, other)
    stand_for(whole, other)


def drop_from(trace: Trace, step: int) -> None:
    """A resume has abandoned its points from that step on."""
    draft, metrics, rows = trace.draft, {}, dict(trace.draft.rows)
    for name, series in draft.run.metrics.items():
        end = int(np.searchsorted(series.steps, step))
        draft.report.dropped += len(series) - end
        draft.set_aside.append({name: points_at(series, slice(end, None))})
        if end:
            metrics[name] = series if end == len(series) else points_at(series, slice(end))
            rows[name] = rows[name][:end]
    draft.run, draft.rows = replace(draft.run, metrics=metrics), rows
    trace.changed()


def stand_for(whole: Trace, other: Trace) -> None:
    """The run of `whole` is that of `other` too, whose log an earlier import may have read."""
    draft, theirs = whole.draft, other.draft
    draft.fingerprints += theirs.fingerprints
    draft.set_aside += theirs.set_aside
    draft.merged_files |= {theirs.run.name: theirs.run.source, **theirs.merged_files}
    draft.report.files += [file for file in theirs.report.files if file not in draft.report.files]
    borrow_settings(draft, theirs, other.shown)
    whole.namer = min(whole.namer, other.namer, key=lambda namer: namer.rank)
    other.log.drafts.remove(theirs)
    if not other.log.drafts:
        tallies = other.log.account
        whole.log.account += [replace(each, within=each.within or other.shown) for each in tallies]
    other.log.is_part_of_others = True
    whole.changed()


class _Union:
    """The curves of `whole`, as those of `other` are added."""

    def __init__(self, whole: Trace, other: Trace, links: list[Alignment]) -> None:
        self.all, self.summary = all_series(whole.draft.run), set(whole.draft.run.summary)
        self.changed: set[str] = set()
        self.new_names: dict[str, str] = {}
        self.set_aside: list[dict[str, Series]] = []
        self.has_new_metrics = False
        self._whole, self._other = whole, other
        self._twins = {each.other.name: each.one.name for each in links}
        self._own = list(self.all)
        self._middles = np.array([_middle(series) for series in self.all.values()])

    def add(self, curve: Curve, *, is_summary: bool) -> None:
        if twin := self._twin_of(curve):
            self._complete(twin, curve)
        elif not (curve.is_counter and np.array_equal(curve.series.values, curve.series.steps)):
            self._add_own(curve, is_summary=is_summary)

    def _add_own(self, curve: Curve, *, is_summary: bool) -> None:
        """Under the first name that is free, or whose curve it turns out to be part of."""
        for name in self._names_for(curve.name):
            if name not in self.all:
                self.all[name], self.has_new_metrics = curve.series, True
                self.summary |= {name} if is_summary else set()
                self.changed.add(name)
                return
            found = at_steps(curve, Curve(name, self.all[name]), curve.series.steps)
            if found.agrees or (not len(found.same) and self._may_extend(name, curve)):
                self._complete(name, curve)
                return
            if curve.is_counter or (not curve.tells and _is_rounded(found)):
                return

    def _twin_of(self, curve: Curve) -> str | None:
        """The name of the same curve, if that is another."""
        if curve.name in self._twins or not self._twins:
            return self._twins.get(curve.name)
        nearest = np.argsort(np.abs(self._middles - _middle(curve.series)))[:_LOOKALIKES]
        for name in dict.fromkeys([curve.name, *(self._own[at] for at in nearest)]):
            if name in self.all:
                own = Curve(name, self.all[name])
                found = at_steps(curve, own, curve.series.steps, unit_of(curve, own))
                is_sure = name == curve.name or found.bits >= _BITS_OF_A_TWIN
                if (found.agrees and is_sure) or found.differs_at_the_end:
                    return name
        return None

    def _names_for(self, name: str) -> Iterator[str]:
        whole, other = self._whole, self._other
        likely = [name]
        if other.only_evaluates and not words.split_word(name) and words.is_result(name):
            likely.append(f"eval/{name}")
        elif len(other.main) < len(whole.main) and other.draft.by_epoch:
            likely.append(f"{name}_epoch")
        return chain(likely, (f"{name}_{copy}" for copy in count(2)))

    def _may_extend(self, name: str, curve: Curve) -> bool:
        """For curves with one name and no step in common. An epoch's means are no batch's loss."""
        own, steps = self.all[name].steps, curve.series.steps
        is_beyond = steps[0] > own[-1] or steps[-1] < own[0]
        return name not in self.summary and (is_beyond or len(curve) == 1 or not curve.tells)

    def _complete(self, name: str, curve: Curve) -> None:
        own, theirs = Curve(name, self.all[name]), curve.series
        if self._whole.log.console and not self._other.log.console and curve.name not in self.all:
            self.new_names[name] = curve.name
        if (unit := unit_of(own, curve)) != 1:
            theirs = replace(theirs, values=theirs.values * unit)
        if name in self.summary or (self._other.log.console and self._other.log.input.growing):
            # Its next points would have to be rewritten as soon as the finer log has them.
            theirs = points_at(theirs, theirs.steps <= own.series.steps[-1])
            theirs = points_at(theirs, np.isin(theirs.steps, own.series.steps) | (len(own) > 1))
        found = at_steps(own, Curve(name, theirs), own.series.steps)
        if found.differs_at_the_end:
            last = int(found.there[-1])
            self._add_own(
                Curve(f"final {name}", points_at(theirs, slice(last, last + 1))), is_summary=True
            )
            theirs = points_at(theirs, np.arange(len(theirs)) != last)
        else:
            self._whole.draft.report.superseded += int((~found.same).sum())
        is_finer = curve.precision > own.precision
        if not is_finer and np.isin(theirs.steps, own.series.steps).all():
            self.set_aside.append({name: theirs})
            return
        united, _, left = _first_at_each_step([own.series, theirs])
        if is_finer:
            united = replace(united, values=_first_at_each_step([theirs, own.series])[0].values)
        self.all[name] = united
        self.changed.add(name)
        self.set_aside += [{name: own.series}, {name: left}]


def _as_placed(theirs: Draft, placed: Placed) -> Iterator[dict[str, Series]]:
    """What a resume abandoned, as an earlier import would have stored it in this run."""
    names = {each.other.name: each.one.name for each in placed.links}
    for link, points in product(placed.links[:1], theirs.set_aside):
        yield {
            names.get(name, name): replace(series, steps=link.steps_for(series.steps))
            for name, series in points.items()
        }


def _is_rounded(found: Alignment) -> bool:
    """A console prints a rate as 0.0012 in one line, and as 6.2500e-04 in the next."""
    ours, theirs = found.one.series.values[found.here], found.other.series.values[found.there]
    return len(ours) == len(found.one) and np.allclose(ours, theirs, rtol=0.05, atol=0)


def _middle(series: Series) -> float:
    return float(series.values[len(series) // 2])


def _first_at_each_step(both: list[Series]) -> tuple[Series, Ints, Series]:
    """Also gives the positions of its points among all, and the points that are left."""
    steps, values, times = (
        np.concatenate([getattr(each, column) for each in both])
        for column in ("steps", "values", "times")
    )
    kept = np.unique(steps, return_index=True)[1]
    united = Series(steps, values, times, key=both[0].key)
    left = points_at(united, np.delete(np.arange(len(steps)), kept))
    return points_at(united, kept), kept, left


def _take_run(
    draft: Draft, run: Run, named: dict[str, Series], summary: set[str], new_names: dict[str, str]
) -> None:
    """Give the draft those curves, and all else that only `run` has."""
    own, lines = draft.run, {metric.name: metric.line or 0 for metric in draft.report.metrics}
    draft.run = replace(
        own,
        metrics={new_names.get(n, n): s for n, s in named.items() if n not in summary},
        summary={new_names.get(n, n): s for n, s in named.items() if n in summary},
        results={**own.results, **run.results},
        tags={**run.tags, **own.tags},
        notes=own.notes or run.notes,
        attachments=[*own.attachments, *run.attachments],
    )
    draft.rows = {new_names.get(name, name): draft.rows[name] for name in named}
    describe_metrics(draft.report, draft.run, dict.fromkeys(draft.rows, 0) | lines)


def _epochs_of_both(draft: Draft, later: Draft) -> Epochs | None:
    if not (draft.epochs and later.epochs):
        return draft.epochs
    end = np.searchsorted(draft.epochs.steps, later.epochs.steps[0])
    return Epochs(
        np.append(draft.epochs.steps[:end], later.epochs.steps),
        np.append(draft.epochs.values[:end], later.epochs.values),
    )


def _borrow_ending(whole: Trace, other: Trace) -> None:
    """A console or a tracker saw how the training ended, unless it went on after them."""
    draft, theirs = whole.draft, other.draft
    knows = theirs.has_ending or theirs.run.status in ("failed", "killed")
    went_on = len(whole.main) > len(other.main) and (
        whole.main.series.steps[-1] > other.main.series.steps[-1] + 1
    )
    if knows and not (draft.has_ending or went_on):
        if draft.run.status != theirs.run.status:
            draft.report.notes.append(f"its status, {theirs.run.status}, is that of {other.shown}")
        draft.run, draft.has_ending = replace(draft.run, status=theirs.run.status), True


def _remark_on_steps(whole: Trace, other: Trace, placed: Placed) -> None:
    if placed.waiting:
        whole.log.report.warnings.append(
            f"{other.shown}: {plural(placed.waiting, 'point')} left out, "
            "of epochs that training has not logged"
        )
    if placed.keeps_own_steps:
        message = (
            f"{other.shown}: its steps are {other.draft.report.steps_from} and the training's are "
            f"{whole.draft.report.steps_from}; each curve keeps its own. Log both in one file"
        )
        add_doubt(whole.log, Doubt(code="mixed-steps", message=message))


def _take_remarks(whole: Trace, other: Trace) -> None:
    """What was said of a log holds for the run that has its points."""
    report, theirs = whole.draft.report, other.draft.report
    whole.draft.has_doubts |= other.draft.has_doubts
    report.superseded += theirs.superseded
    report.repeated += theirs.repeated
    report.dropped += theirs.dropped
    report.excluded += theirs.excluded
    report.notes += theirs.notes
    if other.log is whole.log or len(other.log.drafts) > 1:
        return
    source, name = whole.log.report, other.shown
    source.warnings += [f"{name}: {warning}" for warning in other.log.report.warnings]
    for doubt in other.log.report.doubts:
        add_doubt(whole.log, replace(doubt, message=f"{name}: {doubt.message}", line=None))
    source.skipped_lines += other.log.report.skipped_lines
    for what, number in other.log.report.left_out.items():
        source.left_out[what] = source.left_out.get(what, 0) + number
