"""`--join` over files of different formats, which come in the order of their launches."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from logbridge import _vocabulary as words
from logbridge._options import LogOptions
from logbridge._plan.relaunch import changed_keys, loss_starts_afresh, other_training_by
from logbridge._run_names import names_within_log
from logbridge._runs.draft import Draft, ParsedLog, main_metric_name
from logbridge._trainings.alignment import BEYOND_CHANCE, Alignment
from logbridge._trainings.merge import add_alongside, add_later_launch
from logbridge._trainings.placing import on_steps_of
from logbridge._trainings.traces import traces_of
from logbridge._trainings.verdicts import shared_curves


def join_logs(logs: list[ParsedLog], options: LogOptions) -> list[ParsedLog]:
    if failed := [log for log in logs if log.report.error and (options.strict or not log.no_log)]:
        return failed
    traces = traces_of(logs)
    if not traces:
        return logs
    whole, runs = traces[0].log, traces[:1]
    for log in logs:
        if log.no_log:
            whole.report.warnings.append(f"{log.report.path} is not joined: {log.report.error}")
    for previous, trace in pairwise(traces):
        last, shown = runs[-1], trace.shown
        if trace.log is previous.log:
            runs.append(trace)
        elif any(_repeats(each) for each in shared_curves(last, trace)):
            add_alongside(last, trace, on_steps_of(last, trace, by_values=True))
        elif _lies_alongside(trace.draft, last.draft):
            add_alongside(last, trace)
        elif _starts_over(trace.draft, last.draft, options.on_restart):
            runs.append(trace)
            trace.draft.report.notes.append(f"{shown} starts over, so it is a run of its own")
        else:
            add_later_launch(last, trace, keep_first=options.on_restart == "first")
    kept = list(dict.fromkeys(trace.log for trace in runs))
    names = names_within_log((whole.input.name, trace.draft.own_label) for trace in runs)
    for trace, name in zip(runs, names, strict=True):
        trace.draft.run, trace.draft.merged_files = replace(trace.draft.run, name=name), {}
    return kept


def _repeats(found: Alignment) -> bool:
    return found.agrees and found.here[0] == 0 and found.bits >= BEYOND_CHANCE


def _lies_alongside(other: Draft, draft: Draft) -> bool:
    name = main_metric_name(draft.run)
    if name in other.run.metrics:
        return False
    comes_after = (other.report.first_step or 0) > draft.run.metrics[name].steps[-1]
    return not comes_after or words.names_evaluation(main_metric_name(other.run))


def _starts_over(other: Draft, draft: Draft, policy: str) -> bool:
    name = main_metric_name(draft.run)
    main, again = draft.run.metrics[name], other.run.metrics.get(name)
    furthest_back = {"auto": main.steps[0], "split": main.steps[-1]}.get(policy)
    if again is None or other.numbered or furthest_back is None:
        return False
    if again.steps[0] <= furthest_back:
        return True
    if again.steps[0] > main.steps[-1]:
        return False
    changed = changed_keys(draft.run.config, other.run.config)
    at = int(main.steps.searchsorted(again.steps[0]))
    return bool(other_training_by(changed, says_it_resumed=other.says_it_resumed)) or (
        words.is_loss(name) and loss_starts_afresh(main.values, at, again.values)
    )
