"""From the logs of a job to one run for each training."""

from __future__ import annotations

from dataclasses import replace

from logbridge._runs.draft import ParsedLog
from logbridge._trainings.checkpoints import is_result_of_one, with_results, without_stale_copies
from logbridge._trainings.launches import with_launches_joined
from logbridge._trainings.parts import with_parts_joined
from logbridge._trainings.repeats import with_repeats_joined
from logbridge._trainings.streams import with_streams_joined
from logbridge._trainings.traces import Trace, traces_of


def unite(logs: list[ParsedLog]) -> list[ParsedLog]:
    """Leaves each training in the one log whose steps it takes."""
    if (len(logs) == 1 and not logs[0].has_cells) or logs[0].input.options.apart:
        return logs
    _drop_empty_copies(logs)
    traces = traces_of(logs)
    results = list(filter(is_result_of_one, traces))
    traces = without_stale_copies([trace for trace in traces if not is_result_of_one(trace)])
    traces = sorted(with_launches_joined(traces), key=_as_base)
    traces = sorted(with_repeats_joined(traces), key=_as_base)
    traces = with_parts_joined(with_streams_joined(traces))
    for trace in with_results(traces, results):
        trace.draft.merged_files.pop(trace.namer.name, None)
        if trace.namer.name != trace.draft.run.name:
            trace.draft.merged_files[trace.draft.run.name] = trace.draft.run.source
        trace.draft.run = replace(trace.draft.run, name=trace.namer.name)
        trace.draft.named_after = trace.namer.input
    return logs


def _drop_empty_copies(logs: list[ParsedLog]) -> None:
    """A tracker's run with no metrics is known only by its id."""
    seen = {log.input.run_id for log in logs if log.drafts and log.drafts[0].run.metrics}
    for log in (each for each in logs if each.drafts and not each.drafts[0].run.metrics):
        if log.input.run_id and log.input.run_id in seen:
            log.drafts, log.is_part_of_others = [], True
        seen.add(log.input.run_id)


def _as_base(trace: Trace) -> tuple[object, ...]:
    """Lowest for the trace whose steps and names the run takes. Little of it changes with time."""
    log, draft = trace.log, trace.draft
    return (
        bool(log.near_miss),
        trace.only_evaluates,
        trace.is_partial,
        draft.numbered,
        log.console,
        bool(log.input.part),
        trace.is_tracked,
        draft.by_epoch,
        not trace.is_history,
        trace.namer.rank,
    )
