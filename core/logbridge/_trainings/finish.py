"""The last steps for the runs of a job, once its logs are read and merged."""

from __future__ import annotations

from dataclasses import replace

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._files.jobs import Job, LogInput
from logbridge._files.near_misses import NAME_IT
from logbridge._options import (
    carried,
)
from logbridge._run_names import group_of, names_within_log
from logbridge._runs.attachments import attach_logs, number_attachments
from logbridge._runs.draft import Draft, ParsedLog, main_metric_name
from logbridge._runs.times import stated_duration
from logbridge._source.place import scheme_of

_OUTLINE = 16


def name_runs(log: ParsedLog, log_input: LogInput) -> None:
    """`log_input` has the name, which is chosen once it is known which logs have runs."""
    log.input, chosen = log_input, log_input.options.name
    names = names_within_log(
        (log_input.name if chosen else draft.run.name or log_input.name, draft.own_label)
        for draft in log.drafts
    )
    for draft, name in zip(log.drafts, names, strict=True):
        draft.run, draft.named_after = replace(draft.run, name=name), log_input


def finish_logs(logs: list[ParsedLog], job: Job) -> list[ParsedLog]:
    """Returns the logs that the report tells of."""
    logs = [log for log in logs if log.drafts or not log.is_part_of_others]
    for log in logs:
        if log.near_miss and log.drafts:
            log.drafts, log.no_log, log.report.error = [], True, log.near_miss.removesuffix(NAME_IT)
    for log in logs:
        if log.input.options.only_certain and log.drafts and log.report.doubts:
            codes = ", ".join(dict.fromkeys(doubt.code for doubt in log.report.doubts))
            log.report.error = f"--only-certain: there is a doubt about it ({codes})"
            log.drafts = []
    drafts = [draft for log in logs for draft in log.drafts]
    names = [draft.run.name for draft in drafts]
    set_aside = [points for draft in drafts for points in draft.set_aside]
    set_aside += [draft.run.metrics for draft in drafts if len(drafts) > 1]
    # With no stamp, the next import reads the job again, and so reports the failure again.
    has_failed = any(log.report.error and not log.no_log for log in logs)
    lacks_something = any(draft.report.missing for draft in drafts)
    for position, draft in enumerate(drafts):
        draft.stamp = "" if has_failed or lacks_something else job.stamp
        draft.lacks_something = lacks_something
        draft.siblings, draft.position, draft.job = names, position, job
        draft.set_aside = set_aside
    for log in logs:
        for draft in log.drafts:
            draft.is_first_of_its_log = draft is log.drafts[0]
            named_after = draft.named_after or log.input
            draft.name_choices = named_after.name_choices
            draft.is_remote = bool(scheme_of(log.input.places[0].shown))
            _set_group_and_parent(draft, named_after)
            _set_duration(draft)
            _finish_attachments(draft, log.input)
            _finish_report(draft)
    return logs


def _set_group_and_parent(draft: Draft, log_input: LogInput) -> None:
    run, migration = draft.run, log_input.migration
    is_placed = migration and (migration.title or migration.parent)
    run = replace(
        run, group=run.group or ("" if is_placed else group_of(run.name, log_input.group))
    )
    if migration:
        # A run that was split keeps the suffix that tells its parts apart.
        title = migration.title and migration.title + run.name.removeprefix(log_input.name)
        run = replace(run, title=title, parent=migration.parent, project=migration.project or "")
        draft.migrated, draft.report.project = True, migration.project
        draft.has_no_parent = migration.has_no_parent
        draft.left_behind["parents", migration.orphaned] += bool(migration.orphaned)
    draft.run = run


def _set_duration(draft: Draft) -> None:
    """With no clock, all points have one time: the run's end, or the start that the user gave."""
    run = draft.run
    if not draft.has_clock and (seconds := stated_duration(run)):
        if draft.options.start_time is None:
            draft.run = replace(run, start=run.end - seconds)
        else:
            draft.run = replace(run, end=run.start + seconds)


def _finish_attachments(draft: Draft, log_input: LogInput) -> None:
    draft.carried = carried(log_input.options)
    if log_input.growing:
        # Else all of a followed log would be sent again with each new line.
        draft.carried -= {"log"}
    if "log" in draft.carried:
        places = () if log_input.part else dict.fromkeys(draft.places)
        files = [place for place in places if not (place.is_folder or place.data)]
        attach_logs(draft, files)
        if not files:
            draft.report.notes.append("--carry log attaches nothing: the run is no file of its own")
    number_attachments(draft)


def _finish_report(draft: Draft) -> None:
    report, run = draft.report, draft.run
    usual_first = sorted(run.config, key=words.is_hyperparameter, reverse=True)
    report.config = {key: run.config[key] for key in usual_first}
    report.status, report.group = run.status, run.group or None
    if run.metrics:
        report.main_metric = main_metric_name(run)
        report.outline = _sequences.means(run.metrics[report.main_metric].values, _OUTLINE)
