"""One training in several files is one run."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from logbridge import _vocabulary as words
from logbridge._options import Options
from logbridge._report import plural
from logbridge._run_names import is_checkpoint_result, names_within_log, run_path
from logbridge._shaping.draft import Draft, Log
from logbridge._shaping.duplicate_logs import absorb, agreement, keep_best_logs
from logbridge._shaping.merge import add_alongside, add_later_launch, lead_name


def runs_of_a_folder(logs: list[Log]) -> list[Log]:
    """Unites the files that complete each other, and keeps the best of those that repeat."""
    empty = [log for log in logs if log.drafts and not log.drafts[-1].run.metrics]
    logs = [log for log in logs if log not in empty]
    results = [log for log in logs if _is_one_checkpoint(log)]
    rest = keep_best_logs(_with_companions([log for log in logs if log not in results]))
    by_run: dict[object, list[Log]] = defaultdict(list)
    for log in results:
        by_run[_run_of(log)].append(log)
    for run, checkpoints in by_run.items():
        name = checkpoints[0].input.name
        whole = next((log for log in rest if log.drafts and _run_of(log) == run), None)
        if whole is None:
            rest.append(whole := checkpoints.pop(0))
        for log in checkpoints:
            add_alongside(whole.drafts[-1], log.drafts[0])
            _take_remarks(whole, log)
        if checkpoints:
            note = f"with the results in {plural(len(checkpoints), 'more file')} of its checkpoints"
            whole.drafts[-1].report.notes.append(note)
            absorb(whole, [], min(name, whole.input.name, key=len))
    return rest + empty


def join_launches(logs: list[Log], options: Options) -> list[Log]:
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
        joined = _join(whole.drafts[-1], log.drafts[0], options.on_restart)
        whole.drafts += log.drafts[joined:]
        how = "joined" if joined else "a run of its own, since it goes over the same steps"
        where = whole.drafts[len(whole.drafts) - len(log.drafts)]
        where.report.notes.append(f"{log.report.path}, read as {log.report.reader}, is {how}")
        _take_remarks(whole, log)
    names = names_within_log((whole.input.name, draft.own_name) for draft in whole.drafts)
    for draft, name in zip(whole.drafts, names, strict=True):
        draft.run = replace(draft.run, name=name)
    return [whole]


def _join(draft: Draft, other: Draft, policy: str) -> bool:
    name = lead_name(draft.run)
    lead, again = draft.run.metrics[name], other.run.metrics.get(name)
    first = other.report.first_step or 0
    if again is None and not (first > lead.steps[-1] and other.report.last_step != first):
        add_alongside(draft, other, other_wins=True)
        return True
    if again is not None and not other.numbered:
        furthest_back = {"auto": lead.steps[0], "split": lead.steps[-1]}.get(policy)
        if furthest_back is not None and again.steps[0] <= furthest_back:
            return False
    add_later_launch(draft, other, keep_first=policy == "first")
    return True


def _with_companions(logs: list[Log]) -> list[Log]:
    """As `train_metrics.csv` and `validation_metrics.csv`, unless both have one metric."""
    firsts: dict[str, Log] = {}
    kept = []
    for log in logs:
        family = log.input.family if log.drafts else ""
        first = firsts.setdefault(family, log)
        if not family or first is log or not _complete_each_other(first, log):
            kept.append(log)
            continue
        for draft, other in zip(first.drafts, log.drafts, strict=True):
            add_alongside(draft, other)
            draft.histories += other.histories
            draft.report.notes.append(f"with {log.report.path}, which is of the same training")
        _take_remarks(first, log)
    return kept


def _complete_each_other(one: Log, other: Log) -> bool:
    if [draft.own_name for draft in one.drafts] != [draft.own_name for draft in other.drafts]:
        return False
    for a, b in zip(one.drafts, other.drafts, strict=True):
        common = a.run.metrics.keys() & b.run.metrics.keys()
        if common == b.run.metrics.keys() == a.run.metrics.keys():
            return False
        if (common == b.run.metrics.keys() or any(map(words.is_result, common))) and agreement(
            a, b
        ) != 1:
            return False
    return True


def _is_one_checkpoint(log: Log) -> bool:
    reports = [draft.report for draft in log.drafts]
    at_one_step = len(reports) == 1 and reports[0].first_step == reports[0].last_step
    return at_one_step and is_checkpoint_result(log.input.places[0].segments)


def _run_of(log: Log) -> object:
    return run_path(log.input.places[0].segments, log.input.places[0].is_folder)


def _take_remarks(whole: Log, part: Log) -> None:
    report, name = whole.report, part.input.places[0].name
    report.warnings += [f"{name}: {warning}" for warning in part.report.warnings]
    report.doubts += [
        replace(d, message=f"{name}: {d.message}", line=None) for d in part.report.doubts
    ]
    report.skipped_lines += part.report.skipped_lines
    for what, count in part.report.left_out.items():
        report.left_out[what] = report.left_out.get(what, 0) + count
    whole.account += [replace(tally, place=name) for tally in part.account]
