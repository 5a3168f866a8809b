"""Makes one run of a training that is in several files, such as `train.csv` and `val.csv`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from logbridge import _vocabulary as words
from logbridge._options import LogOptions
from logbridge._plan.relaunch import changed_keys, loss_starts_afresh, other_training_by
from logbridge._report import Doubt, plural
from logbridge._run_names import is_checkpoint_result, names_within_log, run_path
from logbridge._runs.draft import Draft, ParsedLog, main_metric_name
from logbridge._source.remarks import DOUBTS_OF_A_CODE
from logbridge._trainings.duplicate_logs import absorb, agreement, keep_best_logs
from logbridge._trainings.merge import add_alongside, add_later_launch, same_axis

_HOUR = 3600


def merge_related_logs(logs: list[ParsedLog]) -> list[ParsedLog]:
    """Unites the files that complete each other, and keeps the best of those that repeat."""
    empty = [log for log in logs if log.drafts and not log.drafts[-1].run.metrics]
    results = [log for log in logs if log not in empty and _is_one_checkpoint(log)]
    rest = [log for log in logs if log not in {*empty, *results}]
    # First the splits of each metric, so that `mse_val` never goes to `mae_train`.
    rest = keep_best_logs(_united(_united(rest, by_metric=True), by_metric=False))
    by_run: dict[object, list[ParsedLog]] = defaultdict(list)
    for log in results:
        by_run[_run_of(log)].append(log)
    for run, checkpoints in by_run.items():
        whole = next((log for log in rest if log.drafts and _run_of(log) == run), None)
        united = _with_checkpoints(whole, checkpoints)
        if whole is None:
            rest.append(united)
    return rest + empty


def join_launches(logs: list[ParsedLog], options: LogOptions) -> list[ParsedLog]:
    """For `--join` over files of different formats, which come in the order of their launches."""
    if failed := [log for log in logs if log.report.error and (options.strict or not log.no_log)]:
        return failed
    read = [log for log in logs if log.drafts]
    if not read:
        return logs
    whole, *later = read
    for log in logs:
        if log.no_log:
            whole.report.warnings.append(f"{log.report.path} is not joined: {log.report.error}")
    for log in later:
        last, first = whole.drafts[-1], log.drafts[0]
        if _lies_alongside(first, last):
            _add(whole, last, log, first)
        elif _starts_over(first, last, options.on_restart):
            whole.drafts.append(first)
            first.report.notes.append(f"{log.report.path} starts over, so it is a run of its own")
        else:
            add_later_launch(last, first, keep_first=options.on_restart == "first")
        if first not in whole.drafts:
            last.report.notes.append(f"{log.report.path}, read as {log.report.reader}, is joined")
        whole.drafts += log.drafts[1:]
        _take_remarks(whole, log)
    names = names_within_log((whole.input.name, draft.own_label) for draft in whole.drafts)
    for draft, name in zip(whole.drafts, names, strict=True):
        draft.run, draft.merged_files = replace(draft.run, name=name), {}
    return [whole]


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


def _united(logs: list[ParsedLog], *, by_metric: bool) -> list[ParsedLog]:
    """As `train_metrics.csv` with `validation_metrics.csv`."""
    firsts: dict[object, ParsedLog] = {}
    kept = []
    for log in logs:
        name_parts = log.input.name_parts
        first = (
            firsts.setdefault((name_parts.family, name_parts.metric if by_metric else ""), log)
            if log.drafts
            else log
        )
        pairs = _pairs(first, log) if name_parts.family and first is not log else []
        for draft, other in pairs:
            _add(first, draft, log, other)
            draft.report.notes.append(f"with {log.report.path}, taken for the same training")
        if pairs:
            _take_remarks(first, log)
        else:
            kept.append(log)
    return kept


def _pairs(one: ParsedLog, other: ParsedLog) -> list[tuple[Draft, Draft]]:
    """Each run of `other` with the run of `one` that it completes. Empty unless all have one."""
    by_split = words.names_evaluation(other.input.name_parts.split) != words.names_evaluation(
        one.input.name_parts.split
    )
    ours = iter(one.drafts)
    pairs = [
        (draft, theirs)
        for theirs in other.drafts
        if (draft := next((d for d in ours if _completes(theirs, d, by_split=by_split)), None))
    ]
    return pairs if len(pairs) == len(other.drafts) else []


def _completes(other: Draft, draft: Draft, *, by_split: bool) -> bool:
    """Whether `other` adds metrics to `draft`, and fits it in values, times and length."""
    theirs = other.run.metrics.keys()
    common = draft.run.metrics.keys() & theirs
    if other.own_label != draft.own_label or common == theirs == draft.run.metrics.keys():
        return False
    if (common == theirs or any(map(words.is_result, common))) and agreement(draft, other) != 1:
        return False
    if draft.anchor is None and other.anchor is None:
        slack = max(draft.run.end - draft.run.start, _HOUR)
        if other.run.end < draft.run.start - slack or other.run.start > draft.run.end + slack:
            return False
    if not same_axis(draft, other):
        return by_split
    # A file may be an entry or so ahead of another, and validation may be rare.
    ends = [each.report.last_step or 0 for each in (draft, other)]
    ahead = ends[1] - ends[0] if by_split else abs(ends[1] - ends[0])
    stride = max(
        int(s.steps[-1] - s.steps[-2:][0]) for d in (draft, other) for s in d.run.metrics.values()
    )
    return ahead <= max(stride, max(ends) / 10)


def _with_checkpoints(whole: ParsedLog | None, checkpoints: list[ParsedLog]) -> ParsedLog:
    """The results in each checkpoint's folder, as points of the training's log or of their own."""
    name, alone = checkpoints[0].input.name, whole is None
    checkpoints.sort(key=lambda log: log.drafts[0].report.last_step or 0)
    whole = whole or checkpoints.pop(0)
    draft = whole.drafts[-1]
    for log in checkpoints:
        other = log.drafts[0]
        if alone and (
            other.numbered or (other.report.last_step or 0) > (draft.report.last_step or 0)
        ):
            add_later_launch(draft, other, keep_first=False)
            draft.fingerprints += other.fingerprints
        else:
            _add(whole, draft, log, other)
        _take_remarks(whole, log)
    if checkpoints:
        more = plural(len(checkpoints), "more file")
        draft.report.notes.append(f"with the results in {more} of its checkpoints")
        absorb(whole, [], min(name, whole.input.name, key=len))
    return whole


def _add(whole: ParsedLog, draft: Draft, log: ParsedLog, other: Draft) -> None:
    superseded = draft.report.superseded + other.report.superseded
    warning, doubt = add_alongside(draft, other)
    if warning:
        log.report.warnings.append(warning)
    if doubt and all(each.code != "mixed-steps" for each in whole.report.doubts):
        log.report.doubts.append(Doubt(code="mixed-steps", message=doubt))
    if draft.report.superseded > superseded:
        message = f"{whole.report.path} has other values at some of its steps, and those are kept"
        log.report.doubts.append(Doubt(code="superseded", message=message))
    draft.merged_files |= {other.run.name: other.run.source, **other.merged_files}


def _is_one_checkpoint(log: ParsedLog) -> bool:
    reports = [draft.report for draft in log.drafts]
    at_one_step = len(reports) == 1 and reports[0].first_step == reports[0].last_step
    return at_one_step and is_checkpoint_result(log.input.places[0].segments)


def _run_of(log: ParsedLog) -> object:
    return run_path(log.input.places[0].segments, log.input.places[0].is_folder)


def _take_remarks(whole: ParsedLog, part: ParsedLog) -> None:
    report, name = whole.report, part.report.path
    report.warnings += [f"{name}: {warning}" for warning in part.report.warnings]
    for doubt in part.report.doubts:
        if sum(each.code == doubt.code for each in report.doubts) < DOUBTS_OF_A_CODE:
            report.doubts.append(replace(doubt, message=f"{name}: {doubt.message}", line=None))
    report.skipped_lines += part.report.skipped_lines
    for what, count in part.report.left_out.items():
        report.left_out[what] = report.left_out.get(what, 0) + count
    whole.account += [replace(tally, within=tally.within or name) for tally in part.account]
