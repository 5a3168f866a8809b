"""Makes one run of two, each read from a file of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from logbridge._model import Ints, Run, Series, all_series, points_at
from logbridge._records.table import latest_index
from logbridge._report import plural
from logbridge._runs.draft import Draft, Epochs, Fingerprint, main_metric_name, shifted
from logbridge._runs.report_text import describe_metrics


def same_axis(one: Draft, other: Draft) -> bool:
    return one.by_epoch == other.by_epoch or one.numbered or other.numbered


def add_alongside(draft: Draft, other: Draft) -> tuple[str, str]:
    """`other` was logged during the same steps, as validation is beside training.

    Returns a warning and a doubt about its steps, either of which may be empty.
    """
    run, warning, doubt = other.run, "", ""
    if other.by_epoch and not same_axis(draft, other) and draft.epochs and other.epochs:
        run, waiting = _at_ends_of_epochs(run, other.epochs, draft.epochs)
        if waiting:
            warning = f"{plural(waiting, 'point')} left out, of epochs that training has not logged"
    elif not same_axis(draft, other):
        doubt = (
            f"its steps are {other.report.steps_from} and the training's are "
            f"{draft.report.steps_from}; each curve keeps its own. Log both in one of the files"
        )
    if other.has_clock and other.anchor is None and not draft.has_clock and run.metrics:
        draft.anchor, draft.has_clock, draft.report.times_from = None, True, other.report.times_from
        draft.run = replace(_timed_by(draft.run, run), start=run.start, end=run.end)
    elif draft.has_clock and other.has_clock and (draft.anchor is None) == (other.anchor is None):
        draft.run = replace(draft.run, end=max(draft.run.end, run.end))
    else:
        run = _timed_by(run, draft.run)
    # A point counts as part of the row of its step, so that both files may grow and be appended.
    name = main_metric_name(draft.run)
    steps, main_rows = draft.run.metrics[name].steps, draft.rows[name]
    rows = {n: main_rows[latest_index(steps, s.steps)] for n, s in all_series(run).items()}
    _unite(draft, other, run, rows, other_wins=False)
    own = draft.fingerprints[0]
    draft.fingerprints[0] = replace(own, files=own.files + other.fingerprints[0].files)
    draft.fingerprints += other.fingerprints
    return warning, doubt


def add_later_launch(draft: Draft, other: Draft, *, keep_first: bool) -> None:
    """`other` carries on from `draft`, and replaces its points from its own first step on."""
    run = other.run
    if other.numbered:
        offset = (draft.report.last_step or 0) + 1
        run = _mapped(run, lambda series: replace(series, steps=series.steps + offset))
    if other.anchor is not None:
        run = shifted(run, draft.run.end)
        if draft.anchor is not None and other.anchor != draft.anchor:
            draft.anchor = other.anchor - draft.run.end
    elif draft.anchor is not None:
        draft.run, draft.anchor = shifted(draft.run, run.start - draft.run.end), None
    if not keep_first:
        _drop_from(draft, int(run.metrics[main_metric_name(run)].steps[0]))
    rows = {name: draft.row_count + own for name, own in other.rows.items()}
    _unite(draft, other, run, rows, other_wins=not keep_first)
    first, second = draft.fingerprints[0], other.fingerprints[0]
    hashes = np.append(first.hashes, second.hashes + first.hashes[-1])
    draft.fingerprints = [Fingerprint(hashes, second.open_rows, first.files + second.files)]
    draft.row_count += other.row_count
    draft.has_clock |= other.has_clock
    draft.run = replace(draft.run, end=run.end, status=run.status)


def _at_ends_of_epochs(run: Run, own: Epochs, training: Epochs) -> tuple[Run, int]:
    """Results by epoch go to each epoch's last step. Also gives how many points have none yet."""
    steps, epochs = training.steps, np.fmax.accumulate(training.values)
    is_whole = bool((epochs % 1 == 0).all())
    # One loop may count its epochs from 0 and report them from 1.
    shift = int(is_whole and epochs[0] == 0 and own.values[:2].tolist() in ([1], [1, 2]))
    waiting = 0

    def moved(series: Series) -> Series:
        nonlocal waiting
        epoch = own.values[latest_index(own.steps, series.steps)] - shift
        latest = np.searchsorted(epochs, epoch, "right") - 1
        at = np.where(latest < 0, min(steps[0], 0), steps[latest])
        reached = epoch <= np.ceil(epochs[-1])
        waiting += int((~reached).sum())
        kept = np.flatnonzero(reached & np.append((np.diff(at) > 0) | ~reached[1:], True))
        return replace(points_at(series, kept), steps=at[kept])

    run = _mapped(run, moved)
    return replace(run, metrics={n: s for n, s in run.metrics.items() if len(s)}), waiting


def _timed_by(run: Run, lender: Run) -> Run:
    main = lender.metrics[main_metric_name(lender)]
    return _mapped(run, lambda s: replace(s, times=main.times[latest_index(main.steps, s.steps)]))


def _mapped(run: Run, change: Callable[[Series], Series]) -> Run:
    return replace(
        run,
        metrics={name: change(series) for name, series in run.metrics.items()},
        summary={name: change(series) for name, series in run.summary.items()},
    )


def _drop_from(draft: Draft, step: int) -> None:
    metrics, rows = {}, dict(draft.rows)
    for name, series in draft.run.metrics.items():
        end = int(np.searchsorted(series.steps, step))
        draft.report.dropped += len(series) - end
        draft.set_aside.append({name: points_at(series, slice(end, None))})
        if end:
            metrics[name], rows[name] = points_at(series, slice(end)), rows[name][:end]
    draft.run, draft.rows = replace(draft.run, metrics=metrics), rows


def _unite(
    draft: Draft, other: Draft, run: Run, rows: dict[str, Ints], *, other_wins: bool
) -> None:
    metrics, all_rows, report = dict(draft.run.metrics), {**rows, **draft.rows}, draft.report
    for name, series in run.metrics.items():
        if (own := metrics.get(name)) is None:
            metrics[name], all_rows[name] = series, rows[name]
            continue
        both = [(own, draft.rows[name]), (series, rows[name])][:: -1 if other_wins else 1]
        steps, values, times = (
            np.concatenate([getattr(each, column) for each, _ in both])
            for column in ("steps", "values", "times")
        )
        _, kept, same_step = np.unique(steps, return_index=True, return_inverse=True)
        report.superseded += int(
            (~np.isclose(values, values[kept][same_step], equal_nan=True)).sum()
        )
        united = Series(steps, values, times, key=own.key)
        metrics[name] = points_at(united, kept)
        draft.set_aside.append({name: points_at(united, np.delete(np.arange(len(steps)), kept))})
        all_rows[name] = np.concatenate([each for _, each in both])[kept]
    summary = {n: s for n, s in {**draft.run.summary, **run.summary}.items() if n not in metrics}
    all_rows |= {name: rows[name] for name in run.summary if name in summary}
    draft.run = replace(
        draft.run,
        metrics=metrics,
        summary=summary,
        config={**run.config, **draft.run.config},
        results={**draft.run.results, **run.results},
        attachments=[*draft.run.attachments, *run.attachments],
    )
    draft.rows = {name: all_rows[name] for name in all_series(draft.run)}
    draft.has_doubts |= other.has_doubts
    draft.set_aside += other.set_aside
    draft.setting_origins = other.setting_origins | draft.setting_origins
    lines = {metric.name: metric.line or 0 for metric in report.metrics}
    describe_metrics(report, draft.run, dict.fromkeys(draft.rows, 0) | lines)
    report.superseded += other.report.superseded
    report.dropped += other.report.dropped
    report.excluded += other.report.excluded
    report.notes += other.report.notes
