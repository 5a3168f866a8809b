"""Makes one run of two traces: their curves, settings, status and remarks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from logbridge._model import Run, Series, all_series, points_at
from logbridge._records.table import latest_index
from logbridge._report import Doubt, plural
from logbridge._runs.draft import Draft, Epochs, Fingerprint, main_metric_name, shifted
from logbridge._runs.report_text import describe_metrics
from logbridge._runs.setting_precedence import borrow_settings
from logbridge._trainings.curves import Curve
from logbridge._trainings.placing import Placed, mapped, on_one_clock, on_steps_of
from logbridge._trainings.traces import Trace, add_doubt
from logbridge._trainings.union import Union, first_at_each_step


def add_alongside(whole: Trace, other: Trace, placed: Placed | None = None) -> None:
    """`other` was logged during the same steps. With no `placed`, its counters place it."""
    draft, theirs = whole.draft, other.draft
    placed = placed or on_steps_of(whole, other, by_values=False)
    had_clock = draft.has_clock, draft.anchor
    run = on_one_clock(draft, theirs, placed)
    union = Union(whole, other, placed.links)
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
        drop_from(whole, int(run.metrics[other.main.name].steps[0]))
    named, rows = all_series(draft.run), dict(draft.rows)
    for name, series in all_series(run).items():
        both = [(series, draft.row_count + theirs.rows[name])]
        if name in draft.run.metrics and name in run.metrics:
            both.insert(int(not keep_first), (named[name], rows[name]))
        elif name in draft.run.metrics:
            continue
        named[name], kept, left = first_at_each_step([series for series, _ in both])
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
    whole.captures |= other.captures
    other.log.drafts.remove(theirs)
    if not other.log.drafts:
        tallies = other.log.account
        whole.log.account += [replace(each, within=each.within or other.shown) for each in tallies]
    if other.log is not whole.log:
        whole.log.numbers += other.log.numbers
        whole.log.inner_texts |= other.log.inner_texts
    other.log.is_part_of_others = True
    whole.changed()


def _as_placed(theirs: Draft, placed: Placed) -> Iterator[dict[str, Series]]:
    """What a resume abandoned, as an earlier import would have stored it in this run."""
    names = {each.other.name: each.one.name for each in placed.links}
    for link, points in product(placed.links[:1], theirs.set_aside):
        yield {
            names.get(name, name): replace(series, steps=link.steps_for(series.steps))
            for name, series in points.items()
        }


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
    if not (draft.epochs and later.epochs and later.epochs.are_stated):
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
    within = "" if other.log is whole.log else f"{other.shown}: "
    report.notes += [within + note for note in theirs.notes]
    if other.log is whole.log or len(other.log.drafts) > 1:
        return
    source, name = whole.log.report, other.shown
    source.warnings += [f"{name}: {warning}" for warning in other.log.report.warnings]
    for doubt in other.log.report.doubts:
        add_doubt(whole.log, replace(doubt, message=f"{name}: {doubt.message}", line=None))
    source.skipped_lines += other.log.report.skipped_lines
    for what, number in other.log.report.left_out.items():
        source.left_out[what] = source.left_out.get(what, 0) + number
