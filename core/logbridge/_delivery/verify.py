"""Compares a run, point by point, with what a tracker gives back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from logbridge._delivery.attachment_changes import compare_attachments
from logbridge._delivery.destination import Destination, report_name
from logbridge._delivery.fit_to_sink import proof_of, uncarried_notes
from logbridge._delivery.mark import held_mark
from logbridge._delivery.matching import Match
from logbridge._delivery.run_index import ImportedRun
from logbridge._delivery.stored_points import NO_POINTS, TIME_SLACK, can_read
from logbridge._delivery.verify_metadata import (
    compare_facts,
    compare_structure,
    starts_of_logs,
    stored_unmasked,
)
from logbridge._errors import LogbridgeError
from logbridge._model import Ints, Run, Series, all_series
from logbridge._report import Comparison, Outcome
from logbridge._runs.draft import Draft
from logbridge._sink import Held, Sink, implements


def verify_at(destination: Destination, drafts: Sequence[Draft]) -> None:
    """Add to each draft's report how the destination compares."""
    sink = destination.sink
    matches = [Match(draft) for draft in drafts]
    if not destination.report.error:
        with destination.guard():
            if not can_read(sink):
                raise LogbridgeError("this sink cannot read runs back, so they cannot be verified")
            matches = destination.matcher.match(drafts, verifying=True)
    log_starts = starts_of_logs(drafts)
    for draft, match in zip(drafts, matches, strict=True):
        if destination.report.error:
            outcome = destination.outcome("failed")
        elif match.error:
            outcome = destination.outcome("failed", destination.cause(match.error))
        else:
            if match.held:
                destination.names[draft.run.name] = match.draft.run.name
            log_start = log_starts.get(draft.run.source)
            outcome = verify_run(destination, destination.fit(match.draft), match.held, log_start)
            outcome.notes += uncarried_notes(draft, sink)
            outcome.live_names = match.draft.live_names
            if match.held:
                outcome.id, outcome.url = destination.locate(match.draft.run.name)
        report_name(match, outcome)
        draft.report.outcomes.append(outcome)


def verify_run(
    destination: Destination, draft: Draft, held: Held | None, log_start: float | None = None
) -> Outcome:
    """`draft` must have been through `fit_to_sink`."""
    if held and held.pending:
        return destination.outcome("failed", held.pending)
    try:
        return _verdict(destination, draft, held, log_start)
    except Exception as error:
        return destination.outcome("failed", destination.cause(error))


def is_as_marked(sink: Sink, imported: ImportedRun) -> bool:
    """Verify a migrated run by its mark, without its source. False asks for a full comparison."""
    mark = imported.mark
    try:
        if not (mark.counts and mark.proof == proof_of(sink.read(imported.held), sink)):
            return False
        stored = sink.attachments(imported.held) if mark.attached else ()
        return not any(compare_attachments((), stored, (), mark.attached))
    except Exception:
        return False


def _verdict(
    destination: Destination, draft: Draft, held: Held | None, log_start: float | None
) -> Outcome:
    sink, mark = destination.sink, held_mark(held)
    same_start = mark and mark.flags.get("--start-time") == draft.flags.get("--start-time")
    run = draft.with_unix_times(mark.anchor if mark and same_start else None)
    stored = sink.read(held) if held else Run(name=run.name, metrics={})
    outcome = destination.outcome("matches" if held else "absent")
    expected = sink.as_stored(run)
    outcome.comparisons = compare(expected, stored)
    if any_differ(outcome.comparisons) and (earlier := _with_figures_as_points(run, stored)):
        again = compare(sink.as_stored(earlier), stored)
        outcome.comparisons = outcome.comparisons if any_differ(again) else again
    outcome.notes = list(sink.losses(run))
    # A run that the training itself logged has a start and settings of its own.
    if held and held.complete and held.mark is not None:
        outcome.differences = compare_facts(expected, stored, sink.reads_back, log_start)
        if draft.migrated:
            outcome.differences += compare_structure(expected, stored, sink.reads_back)
        marked = mark.attached if mark else {}
        if (run.attachments or marked) and implements(sink, "attachments"):
            found = sink.attachments(held)
            outcome.differences += compare_attachments(
                run.attachments, found, draft.carried, marked
            )
        if "config" in sink.reads_back:
            outcome.notes += _settings_notes(outcome, stored_unmasked(expected, stored))
    if held and (outcome.differences or any_differ(outcome.comparisons)):
        outcome.action = "differs"
    if held and not held.complete:
        outcome.action, outcome.message = "differs", "the import was cut off or is damaged"
    return outcome


def any_differ(comparisons: list[Comparison]) -> bool:
    return any(each.first_difference for each in comparisons)


def _with_figures_as_points(run: Run, stored: Run) -> Run | None:
    """An earlier release may have taken a closing figure for a point, which W&B keeps elsewhere."""
    points = {name: series for name, series in run.summary.items() if name in stored.metrics}
    figures = {name: series for name, series in run.summary.items() if name not in points}
    return replace(run, metrics={**run.metrics, **points}, summary=figures) if points else None


def _settings_notes(outcome: Outcome, unmasked: list[str]) -> Iterator[str]:
    if any(each.field == "config" and not each.missing for each in outcome.differences):
        yield "an import leaves a stored setting as it is; --replace takes the log's"
    elif any(each.field == "config" for each in outcome.differences):
        yield "import again to add the settings that are not stored"
    if unmasked:
        yield f"credentials are stored unmasked ({', '.join(unmasked[:8])}); --replace masks them"


def compare(expected: Run, stored: Run) -> list[Comparison]:
    wanted, found = all_series(expected), all_series(stored)
    return [
        _compare(name, wanted.get(name, NO_POINTS), found.get(name, NO_POINTS))
        for name in wanted | found
    ]


def _compare(name: str, wanted: Series, found: Series) -> Comparison:
    if _are_the_same(wanted, found):
        return Comparison(
            metric=name,
            matching=len(wanted),
            missing=0,
            different=0,
            extra=0,
            first_difference=None,
        )
    here, there = _paired(wanted, found)
    ours, theirs = wanted.values[here], found.values[there]
    other_value = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    # A sink declares a time that it does not keep as NaN.
    other_time = np.abs(wanted.times[here] - found.times[there]) > TIME_SLACK
    different = np.flatnonzero(other_value | other_time)
    missing = np.setdiff1d(np.arange(len(wanted)), here)
    extra = np.setdiff1d(np.arange(len(found)), there)

    differences = []
    for at in missing[:1]:
        differences.append((wanted.steps[at], f"{wanted.values[at]} is missing"))
    for at in extra[:1]:
        differences.append((found.steps[at], f"{found.values[at]} is extra"))
    for at in different[:1]:
        times = f"time {wanted.times[here[at]]:.3f} in the log, {found.times[there[at]]:.3f}"
        values = f"{ours[at]} in the log, {theirs[at]}"
        differences.append(
            (wanted.steps[here[at]], f"{values if other_value[at] else times} stored")
        )
    return Comparison(
        metric=name,
        matching=len(here) - len(different),
        missing=len(missing),
        different=len(different),
        extra=len(extra),
        first_difference="step {}: {}".format(*min(differences)) if differences else None,
    )


def _are_the_same(wanted: Series, found: Series) -> bool:
    """As nearly all are, which is far quicker to see than how others differ."""
    pairs = (wanted.steps, found.steps), (wanted.values, found.values)
    are_equal = len(wanted) == len(found) and all((ours == theirs).all() for ours, theirs in pairs)
    return are_equal and not (np.abs(wanted.times - found.times) > TIME_SLACK).any()


def _paired(wanted: Series, found: Series) -> tuple[Ints, Ints]:
    """The positions of the points to compare: at each step the first, or else all by value."""
    if (wanted.steps[1:] > wanted.steps[:-1]).all():
        steps, firsts = np.unique(found.steps, return_index=True)
        _, here, there = np.intersect1d(wanted.steps, steps, return_indices=True)
        return here, firsts[there]
    # A tracker need not keep the order of a step's values.
    ours, theirs = (np.lexsort((s.times, s.values, s.steps)) for s in (wanted, found))
    steps, stored = wanted.steps[ours], found.steps[theirs]
    at = stored.searchsorted(steps) + np.arange(len(steps)) - steps.searchsorted(steps)
    is_stored = at < stored.searchsorted(steps, "right")
    return ours[is_stored], theirs[at[is_stored]]
