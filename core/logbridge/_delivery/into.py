"""`--into`: adds a log's metrics to a run that exists, and changes nothing else of it.

No mark is kept. The stored points say what is still to be added, so a kill costs nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from logbridge._delivery.destination import Destination, all_locked
from logbridge._delivery.stored_points import is_in
from logbridge._delivery.verify import any_differ, compare
from logbridge._errors import LogbridgeError
from logbridge._model import Run, Series, all_series, points_at
from logbridge._report import Outcome, listed
from logbridge._runs.draft import Draft, ParsedLog
from logbridge._secrets import mask_text
from logbridge._sink import Existing, implements

_WAY_OUT = "Use --rename 'OLD=NEW' for names of their own, or --exclude"


def add_into_run(
    logs: Iterable[ParsedLog],
    destinations: Sequence[Destination],
    run: str,
    *,
    dry_run: bool = False,
    verifying: bool = False,
) -> None:
    for draft in (draft for log in logs for draft in log.drafts):
        with all_locked(() if dry_run or verifying else destinations):
            for destination in destinations:
                outcome = destination.outcome("failed")
                try:
                    if not destination.report.error:
                        outcome = _into(destination, draft, run, dry_run, verifying)
                except Exception as error:
                    outcome.message = destination.cause(error)
                draft.report.outcomes.append(outcome)


def _into(
    destination: Destination, draft: Draft, name: str, dry_run: bool, verifying: bool
) -> Outcome:
    sink, whole = destination.sink, draft.with_unix_times(None)
    if not implements(sink, "existing"):
        raise LogbridgeError("this sink cannot add metrics to a run, so it takes no --into")
    # A closing figure is a point like any other, since the run has a summary of its own.
    given = Run(name=name, metrics=all_series(whole), start=whole.start, end=whole.end)
    existing = sink.existing(name, list(given.metrics))
    if existing is None:
        cause = f'there is no run "{mask_text(name)}"; check --into and --project'
        return destination.outcome("absent" if verifying else "failed", cause)
    expected, stored = sink.as_stored(given), Run(name=name, metrics=existing.added)
    if verifying:
        return _verdict(destination, expected, stored, has_dates=draft.anchor is None)
    if cause := _why_refused(expected, existing):
        return destination.outcome("refused", f"{cause}. {_WAY_OUT}")
    new = _not_stored(given, expected, existing)
    outcome = destination.outcome("appended" if new else "unchanged", f"into {existing.name}")
    destination.note_curves(draft)
    if new:
        if not dry_run:
            sink.add_metrics(replace(given, metrics=new), existing)
        outcome.notes = list(sink.losses(given))
        if draft.by_epoch or draft.numbered:
            counted = "epochs" if draft.by_epoch else "rows"
            outcome.notes.append(
                f"its steps count {counted}; if the run's do not, use --step-scale"
            )
        if whole.config or whole.tags:
            outcome.notes.append(
                "--into adds metrics only; the log's settings and tags are left out"
            )
    return outcome


def _verdict(destination: Destination, expected: Run, stored: Run, *, has_dates: bool) -> Outcome:
    if not has_dates:
        # Those times were a guess from the file as it then was.
        metrics = expected.metrics.items()
        timeless = {name: replace(s, times=np.full(len(s), np.nan)) for name, s in metrics}
        expected = replace(expected, metrics=timeless)
    comparisons = compare(expected, stored)
    outcome = destination.outcome("differs" if any_differ(comparisons) else "matches")
    outcome.comparisons = comparisons
    return outcome


def _why_refused(expected: Run, existing: Existing) -> str:
    if taken := [name for name in expected.metrics if name in existing.taken]:
        return f"{existing.name} already has {listed(taken, 5)}"
    for name, stored in existing.added.items():
        if (series := expected.metrics.get(name)) is None:
            continue
        if len(other := np.flatnonzero(~is_in(stored, series))):
            first = other[0]
            there = series.values[series.steps == stored.steps[first]]
            logged = f"{there[0]:g}" if len(there) else "nothing"
            return (
                f"{name} was added to {existing.name} before, from another log or with other "
                f"values (step {stored.steps[first]}: {stored.values[first]:g} stored, {logged} "
                "in this log), and added points cannot be taken back"
            )
    return ""


def _not_stored(given: Run, expected: Run, existing: Existing) -> dict[str, Series]:
    new = {}
    for name, storable in expected.metrics.items():
        series = given.metrics[name]
        is_new = np.isin(series.steps, storable.steps)
        if name in existing.added:
            is_new &= ~np.isin(series.steps, existing.added[name].steps)
        if is_new.any():
            new[name] = points_at(series, is_new)
    return new
