"""Splits off what launchers and `logging` put before a message."""

from __future__ import annotations

import re
from datetime import date
from itertools import pairwise

_SEPARATORS = r"(?:[ \t]*(?:[-|:]|>>)(?![\d.]))*[ \t]?"
_RANK = (
    r"(?i: ?\[(?:rank|default|gpu|proc|process|worker)[ :=_]?(\d{1,6})(?:/\d+)?\]:?"
    r"| ?\[\d+,(\d{1,6})\]<std(?:out|err)>:"
    r"|rank[ :=]{0,2}(\d{1,6})(?: ?[:|,]| -)"
    r"|\([^()]{0,120}pid=(\d{1,9})[^()]{0,60}\)) ?"
)
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
_STAMP = (
    r" ?(?:\[[A-Za-z][\w.-]{0,30}\] ?)?[\[(]?(?:"
    rf"(?P<dated>(?:\d{{4}}[-/.]\d\d[-/.]\d\d|\d\d[-/.]\d\d[-/.]\d{{4}})[ T_-]{_CLOCK}"
    r"(?:Z|[+-]\d\d:?\d\d| [AP]M)?"
    rf"|[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} [ \d]\d {_CLOCK} \d{{4}}"
    rf"|(?:\d\d[ -][A-Z][a-z]{{2}}[ -]\d{{2,4}}|[A-Z][a-z]{{2}} \d\d,? \d{{4}}) {_CLOCK})"
    rf"|(?:(?:\d\d[-/](?=\d\d[-/])|[IWE])?(?P<month>\d\d)[-/]?(?P<day>\d\d) "
    rf"|(?:[A-Z][a-z]{{2}} ){{1,2}}[ \d]\d )?(?P<clock>{_CLOCK})"
    r"(?: (?P<half>[AP])M)?"
    r")(?:(?: +[\w.:-]{1,60}){0,2}\]|\))?" + _SEPARATORS
)
_LEVEL = (
    r"(?P<before>[^=\"']{0,100}?)(?:\b(?:INFO|DEBUG|WARNING|WARN|CRITICAL)\b|\[(?:Info|info)(?=\]))"
    r"(?:\|[\w.]{1,60}:\d+)?(?: *\])?"
    r"(?::(?P<glued>[A-Za-z_][\w.]{0,80}):(?![\d .-])|:(?:root|__main__|tensorflow):"
    r"| *(?P<bar>[-|]) (?P<spaced>[A-Za-z_][\w.:<>]{0,80}) +[-|](?= ))?" + _SEPARATORS
)
_PLACE = r" ?[\[(]?[\w./-]{1,80}\.py(?::| |, line |\[line:) ?\d+[\])]?" + _SEPARATORS


class Prefixes:
    """One for each pass over a log, since a clock with no year is followed from line to line."""

    def __init__(self, head: str) -> None:
        self._task = re.compile(r" {0,4}(\d{1,5}): ?").match if _has_task_labels(head) else None
        self._rank = re.compile(_RANK).match
        self._stamp = re.compile(_STAMP).match
        self._level = re.compile(_LEVEL).match
        self._has_level = re.compile(r"INFO|DEBUG|WARN|CRITICAL|\[[Ii]nfo\]").search
        self._holds_values = re.compile(r"(?i)(?:epoch|step|iter|loss)\W{0,3}\d").search
        self._place = re.compile(_PLACE).match
        self._day = 0
        self._last: float | None = None
        self._elapsed = 0.0

    def split(self, text: str) -> tuple[str, str | float | None, str | None, str]:
        """The message, its time, its rank and its logger's name."""
        if text.startswith("{"):
            return text, None, None, ""
        at, rank, logger = 0, None, ""
        if self._task and (task := self._task(text)):
            at, rank = task.end(), task[1]
        at, rank = self._ranks(text, at, rank)
        if stamp := self._stamp(text, at):
            at, rank = self._ranks(text, stamp.end(), rank)
        level = self._has_level(text, at, at + 110) and self._level(text, at)
        if level and not self._holds_values(level["before"]):
            at = level.end()
            logger = level["glued"] or level["spaced"] or level["before"].strip(" []-|:")
            if not stamp and (stamp := self._stamp(text, at)):
                at = stamp.end()
        if stamp or level:
            if ".py" in text and (place := self._place(text, at)):
                at = place.end()
            at, rank = self._ranks(text, at, rank)
        time = (stamp["dated"] or self._seconds(stamp)) if stamp else None
        return text[at:], time, rank, logger

    def _ranks(self, text: str, at: int, rank: str | None) -> tuple[int, str | None]:
        for _ in range(3):
            if not (found := self._rank(text, at)):
                break
            number = found[found.lastindex or 0]
            at, rank = found.end(), f"{rank}.{number}" if rank else number
        return at, rank

    def _seconds(self, stamp: re.Match[str]) -> float:
        """Seconds since the first stamp. No year is guessed."""
        hours, minutes, seconds = map(float, stamp["clock"].replace(",", ".").split(":"))
        if stamp["half"]:
            hours = hours % 12 + 12 * (stamp["half"] == "P")
        now = (hours * 60 + minutes) * 60 + seconds
        try:
            day = date(2001, int(stamp["month"]), int(stamp["day"])).toordinal()
        except (TypeError, ValueError):
            day = self._day
        if self._last is not None:
            # A jump of a month is a date that is written day first.
            days = day - self._day if 0 < day - self._day < 28 else int(now < self._last - 600)
            self._elapsed += now - self._last + 86400 * days
        self._last, self._day = now, day
        return round(max(self._elapsed, 0), 6)


def _has_task_labels(head: str) -> bool:
    """Whether `3: ` is the task number of `srun --label`, which repeats, and not a step."""
    labels = re.findall(r"\n {0,4}(\d{1,5}): ", "\n" + head)
    distinct = len(set(labels))
    if 2 * len(labels) <= head.count("\n") or 2 * distinct > len(labels):
        return False
    # A counter that starts again in each epoch repeats too, but never twice in a row.
    return distinct <= 2 or any(first == second for first, second in pairwise(labels))
