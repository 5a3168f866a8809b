"""Makes one run of two, each read from a file of its own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._reading.table import latest_index
from logbridge._run import Ints, Run, Series
from logbridge._shaping.draft import Draft, History, all_series, shifted
from logbridge._shaping.notes import describe_metrics


def lead_name(run: Run) -> str:
    """The training loss, or else the metric with most points."""

    def weight(name: str) -> tuple[bool, bool, int]:
        trains = (
            not words.names_evaluation(name) and words.key_kind(name.rpartition("/")[2]) != "epoch"
        )
        return trains and words.is_loss(name), trains, len(run.metrics[name])

    return max(run.metrics, key=weight, default="")


def add_alongside(draft: Draft, other: Draft, *, other_wins: bool = False) -> None:
    """`other` was logged during the same steps, as validation is beside training."""
    name = lead_name(draft.run)
    lead, lead_rows = draft.run.metrics[name], draft.rows[name]
    run = _at_ends_of_epochs(other, draft)
    same_clock = draft.timed and other.timed and (draft.anchor is None) == (other.anchor is None)
    if not same_clock:
        run = _mapped(
            run, lambda s: replace(s, times=lead.times[latest_index(lead.steps, s.steps)])
        )
    # A point counts as part of the row of its step, so that both files may grow and be appended.
    rows = {n: lead_rows[latest_index(lead.steps, s.steps)] for n, s in all_series(run).items()}
    _unite(draft, other, run, rows, other_wins=other_wins)
    if same_clock:
        draft.run = replace(draft.run, end=max(draft.run.end, run.end))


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
        _drop_from(draft, int(run.metrics[lead_name(run)].steps[0]))
    rows = {name: draft.row_count + own for name, own in other.rows.items()}
    _unite(draft, other, run, rows, other_wins=not keep_first)
    first, second = draft.histories[0], other.histories[0]
    hashes = np.append(first.hashes, second.hashes + first.hashes[-1])
    draft.histories = [History(hashes, second.unsettled, first.files + second.files)]
    draft.row_count += other.row_count
    draft.timed |= other.timed
    draft.run = replace(draft.run, end=run.end, status=run.status)


def _at_ends_of_epochs(other: Draft, draft: Draft) -> Run:
    """Results by epoch go to each epoch's last step, where the training's file tells it."""
    epochs = next((s for s in draft.run.metrics.values() if words.plain(s.key) == "epoch"), None)
    by_epoch = words.plain(other.report.steps_from) == "epoch"
    if epochs is None or not by_epoch or (np.diff(epochs.values) < 0).any():
        return other.run
    if not all(np.isin(s.steps, epochs.values).all() for s in all_series(other.run).values()):
        return other.run
    ends = epochs.values.astype(np.int64)
    return _mapped(other.run, lambda s: replace(s, steps=epochs.steps[latest_index(ends, s.steps)]))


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
        if end:
            metrics[name], rows[name] = _part(series, slice(end)), rows[name][:end]
    draft.run, draft.rows = replace(draft.run, metrics=metrics), rows


def _part(series: Series, at: slice | Ints) -> Series:
    return Series(series.steps[at], series.values[at], series.times[at], key=series.key)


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
        metrics[name] = _part(Series(steps, values, times, key=own.key), kept)
        all_rows[name] = np.concatenate([each for _, each in both])[kept]
    summary = {n: s for n, s in {**draft.run.summary, **run.summary}.items() if n not in metrics}
    all_rows |= {name: rows[name] for name in run.summary if name in summary}
    draft.run = replace(
        draft.run,
        metrics=metrics,
        summary=summary,
        config={**run.config, **draft.run.config},
        results={**draft.run.results, **run.results},
    )
    draft.rows = {name: all_rows[name] for name in all_series(draft.run)}
    draft.doubted |= other.doubted
    lines = {metric.name: metric.line or 0 for metric in report.metrics}
    describe_metrics(report, draft.run, dict.fromkeys(draft.rows, 0) | lines)
    report.superseded += other.report.superseded
    report.dropped += other.report.dropped
    report.excluded += other.report.excluded
    report.notes += other.report.notes
