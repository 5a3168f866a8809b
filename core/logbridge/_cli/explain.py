"""Shows the lines behind a run's curves, and what became of every number in the log."""

from __future__ import annotations

import re

import numpy as np

from logbridge._cli.terminal import say
from logbridge._report import plural
from logbridge._run import all_series
from logbridge._secrets import mask_text
from logbridge._shaping.draft import ParsedLog
from logbridge._source.remarks import Tally, Use
from logbridge._source.source import Source

_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?:nan|inf)",
    re.IGNORECASE,
)
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTEXT = 48
_LISTED = 30


def explain(log: ParsedLog) -> None:
    _print_first_points(log, log.input.options.encoding)
    _print_settings(log)
    _print_account(log)


def _print_first_points(log: ParsedLog, encoding: str) -> None:
    place = log.input.places[0]
    metrics = [(draft, metric) for draft in log.drafts for metric in draft.report.metrics]
    in_parts = len(log.input.places) > 1 or any(tally.place for tally in log.account)
    wanted = set() if in_parts or place.is_folder else {m.line for _, m in metrics if m.line}
    quoted: dict[int | None, str] = {}
    source = Source(place, encoding)
    for line in source.lines() if wanted else ():
        if source.line in wanted:
            quoted[source.line] = _ESCAPES.sub("", line)
            if len(quoted) == len(wanted):
                break
    for draft, metric in metrics:
        value = all_series(draft.run)[metric.name].values[0]
        step = f"step {metric.first_step:,}, from {draft.report.steps_from}"
        say(f" = {value:.6g} at {step}", label=f"  {metric.name}")
        if metric.line in quoted:
            marked = _marked(quoted[metric.line], metric.key, value)
            say(f"    line {metric.line}: {mask_text(marked)}")


def _print_settings(log: ParsedLog) -> None:
    for draft in (draft for draft in log.drafts if draft.run.config):
        say(label=f"  {plural(len(draft.run.config), 'setting')} of {draft.run.name}:")
        for key, value in draft.run.config.items():
            origin = draft.setting_origins.get(key, "in the log")
            say(f"    {key} = {repr(value)[: 2 * _CONTEXT]}  ({origin})")


def _print_account(log: ParsedLog) -> None:
    if not log.account:
        return
    whole = _sum(log.account)
    say(
        f" {_uses(whole, reasons=False)}",
        label=f"  {plural(whole.total, 'number')} in {log.report.path}:",
    )
    ranked = sorted(log.account, key=lambda tally: (-tally.lines, tally.line))
    read = [tally for tally in ranked if tally.used[Use.POINT]]
    others = [tally for tally in ranked if not tally.used[Use.POINT]]
    for tally in [*read[:_LISTED], *others[:_LISTED]]:
        where = ", ".join(filter(None, (tally.place, f"line {tally.line}" * bool(tally.line))))
        more = f"  (and {tally.lines - 1:,} like it)" * (tally.lines > 1)
        say(f"    {where}{': ' * bool(where)}{mask_text(' '.join(tally.sample.split()))}{more}")
        say(f"      {_uses(tally)}")
    if rest := [*read[_LISTED:], *others[_LISTED:]]:
        say(f"    {plural(len(rest), 'rarer kind')}")
        say(f"      {_uses(_sum(rest))}")


def _sum(tallies: list[Tally]) -> Tally:
    total = Tally("", 0, 0)
    for tally in tallies:
        total.used.update(tally.used)
        total.unread.update(tally.unread)
    return total


def _uses(tally: Tally, *, reasons: bool = True) -> str:
    parts = [plural(tally.used[use], use.value) for use in Use if tally.used[use]]
    if reasons:
        parts += [f"{count:,} not read ({reason})" for reason, count in (+tally.unread).items()]
    else:
        parts.append(f"{tally.unread.total():,} not read")
    return ", ".join(parts)


def _marked(line: str, key: str, value: float) -> str:
    """The part of the line around the value, which is put between >> and <<."""
    spans = [
        match.span()
        for match in _NUMBER.finditer(
            line.replace(",", " ") if "," not in key and ": " not in line else line
        )
        if np.isclose(float(match[0].replace(",", "")), value, rtol=1e-7, atol=0, equal_nan=True)
    ]
    if not spans:
        return line.rpartition("\r")[2][: 3 * _CONTEXT]
    key_at = line.rfind(key.rpartition("/")[2], 0, spans[-1][0])
    start, end = next(span for span in spans if span[0] >= key_at)
    before, after = line[:start].rpartition("\r")[2], line[end:].partition("\r")[0]
    before = before if len(before) <= _CONTEXT else "..." + before[-_CONTEXT:]
    after = after if len(after) <= _CONTEXT else after[:_CONTEXT] + "..."
    return f"{before}>>{line[start:end]}<<{after}".expandtabs(1)
