"""`inspect --explain`: the line behind each curve, and what became of every number in the log."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from logbridge import AccountEntry, Run, RunReport, SourceReport
from logbridge._cli.terminal import say
from logbridge._cli.wording import plural, typed

_USES = ("point", "counter", "time", "setting")
_LONGEST_SETTING = 96
_LISTED = 30
_ALTERNATIVES = 3


def print_explanation(source: SourceReport, runs: Sequence[Run]) -> None:
    if source.plan:
        say(source.plan, label="  plan: ")
    for other in source.alternatives[:_ALTERNATIVES]:
        say(other.description, label="  not taken: ")
        say(f"    because {other.lost_because}; {typed(other.fix)} selects it")
    for report, run in zip(source.runs, runs, strict=True):
        _print_first_points(report, run)
    for report in source.runs:
        _print_settings(report)
    if source.account:
        _print_account(source)


def _print_first_points(report: RunReport, run: Run) -> None:
    series = {**run.metrics, **run.summary}
    for metric in report.metrics:
        step = f"step {metric.first_step:,}, from {report.steps_from}"
        say(f" = {series[metric.name].values[0]:.6g} at {step}", label=f"  {metric.name}")
        if metric.quote is not None:
            say(f"    line {metric.line}: {metric.quote}")


def _print_settings(run: RunReport) -> None:
    if run.config:
        say(label=f"  {plural(len(run.config), 'setting')} of {run.name}:")
    for key, origin in run.setting_origins.items():
        say(f"    {key} = {repr(run.config[key])[:_LONGEST_SETTING]}  ({origin})")


def _print_account(source: SourceReport) -> None:
    used, unread = _totals(source.account)
    say(
        " " + ", ".join([*_used(used), f"{unread.total():,} not read"]),
        label=f"  {plural(used.total() + unread.total(), 'number')} in {source.path}:",
    )
    with_points = [entry for entry in source.account if "point" in entry.used]
    others = [entry for entry in source.account if "point" not in entry.used]
    for entry in [*with_points[:_LISTED], *others[:_LISTED]]:
        where = ", ".join(filter(None, (entry.within, f"line {entry.line}" if entry.line else "")))
        sample = f"{where}: {entry.sample}" if where else entry.sample
        more = f"  (and {entry.lines - 1:,} like it)" if entry.lines > 1 else ""
        say(f"    {sample}{more}")
        _print_uses(entry.used, entry.unread)
    if rest := [*with_points[_LISTED:], *others[_LISTED:]]:
        say(f"    {plural(len(rest), 'rarer kind')}")
        _print_uses(*_totals(rest))


def _totals(entries: Sequence[AccountEntry]) -> tuple[Counter[str], Counter[str]]:
    used, unread = Counter[str](), Counter[str]()
    for entry in entries:
        used.update(entry.used)
        unread.update(entry.unread)
    return used, unread


def _print_uses(used: Mapping[str, int], unread: Mapping[str, int]) -> None:
    reasons = [f"{count:,} not read ({reason})" for reason, count in unread.items()]
    say(f"      {', '.join([*_used(used), *reasons])}")


def _used(used: Mapping[str, int]) -> list[str]:
    return [plural(used[use], use) for use in _USES if use in used]
