"""Joins a job's stdout and stderr, where one has each epoch's results and the other its bars."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from logbridge._files.sidecars import ERRORS_OUTLIVED, error_paths
from logbridge._run_names import Segments
from logbridge._trainings.alignment import Alignment, as_sampled_means
from logbridge._trainings.circumstances import overlap_in_time, settings_differ
from logbridge._trainings.forks import reached_its_end
from logbridge._trainings.merge import add_alongside
from logbridge._trainings.parts import CROWD
from logbridge._trainings.placing import Placed, placed_through
from logbridge._trainings.traces import Capture, Trace


def with_streams_joined(traces: list[Trace]) -> list[Trace]:
    """Bars show only some batches, so their means prove too little without the files' names."""
    by_path: dict[Segments, dict[Capture, Trace]] = defaultdict(dict)
    for trace in traces:
        for capture in trace.captures:
            by_path[capture.path][capture] = trace
    joined: set[Trace] = set()
    for output in traces:
        others = {each for capture in output.captures for each in _counterparts(capture, by_path)}
        pairs = (
            sorted((output, other), key=lambda trace: not trace.draft.by_epoch)
            for other in others - {output}
            if joined.isdisjoint((output, other))
        )
        fits = [
            (results, bars, link) for results, bars in pairs if (link := _means_of(bars, results))
        ]
        if len(fits) == 1:
            results, bars, link = fits[0]
            if results.draft.own_label:
                bars.namer = results.namer
            add_alongside(bars, results, placed_through([link], Placed(results.draft.run, [])))
            joined.add(results)
    return [trace for trace in traces if trace not in joined]


def _counterparts(
    output: Capture, by_path: dict[Segments, dict[Capture, Trace]]
) -> Iterator[Trace]:
    """Files with equally many trainings have them in the same order. Otherwise any may be it."""
    for path in filter(by_path.__contains__, error_paths(output.path)):
        if same := by_path[path].get(output._replace(path=path)):
            yield same
        elif len(by_path[path]) <= CROWD:
            yield from by_path[path].values()


def _means_of(bars: Trace, results: Trace) -> Alignment | None:
    """If each epoch's loss in `results` is about the mean of what the bars showed."""
    epochs, own = bars.draft.epochs, results.main.series.steps
    if bars.draft.by_epoch or not (results.draft.by_epoch and epochs):
        return None
    if (ends := epochs.ends) is None:
        return None
    # One loop may count its epochs from 0 and report them from 1.
    first = int(epochs.values[0])
    nth = own - (own[0] if abs(own[0] - first) <= 1 or not epochs.are_stated else first)
    unreported = len(ends) - 1 - nth[-1]
    # A buffer holds stdout back until the job ends. But a loop may make two passes in an epoch.
    run = results.draft.run
    may_lag = epochs.are_stated and not reached_its_end(run, run.config, by_epoch=True)
    if nth[0] < 0 or unreported < 0 or (unreported > 1 and not may_lag):
        return None
    is_stale = results.log.modified - bars.log.modified > ERRORS_OUTLIVED
    if is_stale or settings_differ(results, bars) or not overlap_in_time(results, bars):
        return None
    return as_sampled_means(results.main, bars.main, ends, nth)
