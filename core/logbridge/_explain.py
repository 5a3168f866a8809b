"""For `inspect --explain`: adds to a log's report the evidence for what was read."""

from __future__ import annotations

import re
from functools import lru_cache

import numpy as np

from logbridge._model import Floats, all_series
from logbridge._parsing.text.messages import ESCAPES
from logbridge._report import AccountEntry
from logbridge._runs.draft import ParsedLog
from logbridge._secrets import mask_log_text
from logbridge._source.log_file import LogFile
from logbridge._source.remarks import Tally, Use
from logbridge._source.source import Source

_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|[-+]?(?:nan|inf)",
    re.IGNORECASE,
)
_CONTEXT = 48


def add_explanation(log: ParsedLog) -> None:
    lines = _lines_of_first_points(log)
    for draft in log.drafts:
        series = all_series(draft.run)
        for metric in draft.report.metrics:
            if metric.line in lines:
                first_value = series[metric.name].values[0]
                metric.quote = mask_log_text(_marked(lines[metric.line], metric.key, first_value))
        draft.report.setting_origins = {
            key: draft.setting_origins.get(key, "in the log") for key in draft.run.config
        }
    commonest_first = sorted(log.account, key=lambda tally: (-tally.lines, tally.line))
    log.report.account = [_entry(tally) for tally in commonest_first]


def _lines_of_first_points(log: ParsedLog) -> dict[int | None, str]:
    """By line number. Empty where a number alone does not say which file or cell is meant."""
    place = log.input.places[0]
    wanted = {m.line for draft in log.drafts for m in draft.report.metrics if m.line}
    has_parts = len(log.input.places) > 1 or any(tally.within for tally in log.account)
    if has_parts or place.is_folder or not wanted:
        return {}
    lines: dict[int | None, str] = {}
    source = Source(LogFile(place, log.input.options.encoding))
    for line in source.lines():
        if source.line in wanted:
            lines[source.line] = re.sub(ESCAPES, "", line)
            if len(lines) == len(wanted):
                break
    return lines


def _entry(tally: Tally) -> AccountEntry:
    return AccountEntry(
        sample=mask_log_text(" ".join(tally.sample.split())),
        line=int(tally.line) or None,
        lines=int(tally.lines),
        within=tally.within,
        used={use.value: int(tally.used[use]) for use in Use if tally.used[use]},
        unread={reason: int(count) for reason, count in tally.unread.items() if count > 0},
    )


@lru_cache(maxsize=2)
def _numbers_in(line: str, *, commas_part: bool) -> tuple[list[tuple[int, int]], Floats]:
    found = list(_NUMBER.finditer(line.replace(",", " ") if commas_part else line))
    return [each.span() for each in found], np.array([float(m[0].replace(",", "")) for m in found])


def _marked(line: str, key: str, value: float) -> str:
    """The part of the line around the value, which is put between >> and <<."""
    places, numbers = _numbers_in(line, commas_part="," not in key and ": " not in line)
    is_near = np.abs(numbers - value) <= 1e-7 * abs(value) if np.isfinite(value) else False
    is_same = np.isnan(numbers) if np.isnan(value) else numbers == value
    spans = [places[at] for at in np.flatnonzero(is_near | is_same).tolist()]
    if not spans:
        return line.rpartition("\r")[2][: 3 * _CONTEXT]
    key_at = line.rfind(key.rpartition("/")[2], 0, spans[-1][0])
    start, end = next(span for span in spans if span[0] >= key_at)
    before, after = line[:start].rpartition("\r")[2], line[end:].partition("\r")[0]
    before = before if len(before) <= _CONTEXT else "..." + before[-_CONTEXT:]
    after = after if len(after) <= _CONTEXT else after[:_CONTEXT] + "..."
    return f"{before}>>{line[start:end]}<<{after}".expandtabs(1)
