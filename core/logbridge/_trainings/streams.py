"""Joins a job's stdout and stderr, where one has each epoch's results and the other its bars."""

from __future__ import annotations

from logbridge._files.sidecars import error_paths
from logbridge._trainings.circumstances import overlap_in_time, settings_differ
from logbridge._trainings.merge import add_alongside
from logbridge._trainings.traces import Trace


def with_streams_joined(traces: list[Trace]) -> list[Trace]:
    """Bars show only some batches, so the two need share no value. The traces come best first."""
    by_capture = {capture: trace for trace in traces for capture in trace.captures}
    joined: set[Trace] = set()
    for output in traces:
        wanted = (c._replace(path=path) for c in output.captures for path in error_paths(c.path))
        found = {by_capture[each] for each in wanted if each in by_capture} - {output}
        if len(found) == 1 and joined.isdisjoint({output, *found}):
            coarse, fine = sorted((output, *found), key=lambda trace: not trace.draft.by_epoch)
            if _sums_up(coarse, fine):
                add_alongside(fine, coarse)
                joined.add(coarse)
    return [trace for trace in traces if trace not in joined]


def _sums_up(coarse: Trace, fine: Trace) -> bool:
    """A buffer may hold stdout back, so it may end sooner. An error file may be an older job's."""
    results, batches = coarse.draft.epochs, fine.draft.epochs
    if fine.draft.by_epoch or not (coarse.draft.by_epoch and results and batches):
        return False
    begins_alike = abs(results.values[0] - batches.values[0]) <= 1
    return bool(
        begins_alike
        and results.values[-1] <= batches.values[-1] + 1
        and overlap_in_time(coarse, fine)
        and not settings_differ(coarse, fine)
    )
