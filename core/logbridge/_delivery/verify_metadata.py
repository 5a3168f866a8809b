"""Compares a run's settings, status, start and end with what a tracker gives back."""

from __future__ import annotations

import fnmatch
import glob
import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from logbridge._delivery.stored_points import TIME_SLACK
from logbridge._model import Run, all_series
from logbridge._report import Difference
from logbridge._runs.draft import Draft
from logbridge._runs.times import stated_duration
from logbridge._secrets import MASK, mask


def starts_of_logs(drafts: Iterable[Draft]) -> dict[str, float]:
    """By source, the start of the first run in each log that states dates."""
    starts: dict[str, float] = {}
    for run in (draft.run for draft in drafts if draft.anchor is None):
        starts[run.source] = min(run.start, starts.get(run.source, math.inf))
    return starts


def compare_facts(
    expected: Run, stored: Run, fields: Collection[str], log_start: float | None
) -> list[Difference]:
    """The differences in those fields of the two runs."""
    differences = list(_settings(expected, stored)) if "config" in fields else []
    if "status" in fields and expected.status != stored.status:
        differences.append(Difference(field="status", logged=expected.status, stored=stored.status))
    spans = {"start": _possible_starts(expected, log_start), "end": _possible_ends(expected)}
    for field, (earliest, latest) in spans.items():
        if field not in fields:
            continue
        found = float(getattr(stored, field))
        if not earliest - TIME_SLACK <= found <= latest + TIME_SLACK:
            missing = math.isnan(found)
            differences.append(
                Difference(
                    field=field,
                    logged=float(getattr(expected, field)),
                    stored=None if missing else found,
                    missing=missing,
                )
            )
    return differences


def compare_structure(expected: Run, stored: Run, fields: Collection[str]) -> Iterator[Difference]:
    """After a migration. People may add to a run, rename it or edit its notes: that is no loss."""
    for field in ("title", "notes", "parent", "group", "job_type"):
        logged, found = getattr(expected, field), getattr(stored, field)
        is_kept = found if field in ("title", "notes") else found == logged
        if field in fields and logged and not is_kept:
            yield Difference(field=field, logged=logged, stored=found or None, missing=not found)
    if "tags" in fields:
        for key, text in expected.tags.items():
            if (found := stored.tags.get(key)) != text:
                yield Difference(
                    field="tags", key=key, logged=text, stored=found, missing=found is None
                )


def stored_unmasked(expected: Run, stored: Run) -> list[str]:
    """The settings in which an earlier release stored what this one takes for a credential."""
    return [
        key
        for key, value in expected.config.items()
        if key in stored.config and value != stored.config[key]
        if is_masked_form(value, of=stored.config[key])
    ]


def _settings(expected: Run, stored: Run) -> Iterator[Difference]:
    """Further stored settings are no difference: people and trackers add their own."""
    for key, value in expected.config.items():
        if key not in stored.config:
            yield Difference(field="config", key=key, logged=value, missing=True)
            continue
        found = stored.config[key]
        # Releases differ in what they mask.
        if (
            is_same_setting(value, found)
            or is_masked_form(value, found)
            or is_masked_form(found, value)
        ):
            continue
        # A tracker may hold a credential in a spelling that masking does not know.
        shown = MASK if MASK in str(value) else mask(key, found)
        yield Difference(field="config", key=key, logged=value, stored=shown)


def is_same_setting(one: Any, other: Any) -> bool:
    """Like `==`, except that NaN equals NaN, and True is not 1."""
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(is_same_setting, one, other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(
            is_same_setting(one[key], other[key]) for key in one
        )
    if isinstance(one, bool) != isinstance(other, bool):
        return False
    return bool(one == other or (one != one and other != other))


def is_masked_form(value: Any, of: Any) -> bool:
    pieces = str(value).split(MASK)
    return len(pieces) > 1 and fnmatch.fnmatchcase(str(of), "*".join(map(glob.escape, pieces)))


def _possible_starts(run: Run, log_start: float | None) -> tuple[float, float]:
    # Releases differ on which of a log's runs the lines between two of them belong to.
    earliest = run.start if log_start is None else min(log_start, run.start)
    # An append keeps the start, even if its rows are dated earlier than the log's first ones.
    firsts = [
        float(series.times[0])
        for series in run.metrics.values()
        if len(series) and series.times[0] > series.times.min()
    ]
    # It also keeps one from before the log stated how long the training took.
    is_by_duration = math.isclose(run.end - run.start, stated_duration(run), abs_tol=2 * TIME_SLACK)
    return earliest, max([run.end if is_by_duration else run.start, *firsts])


def _possible_ends(run: Run) -> tuple[float, float]:
    """Lines with no metrics can move a log's end, and an import writes nothing for just those."""
    lasts = [float(series.times.max()) for series in all_series(run).values() if len(series)]
    last_point = max((time for time in lasts if not math.isnan(time)), default=run.start)
    return min(last_point, run.end), run.end
