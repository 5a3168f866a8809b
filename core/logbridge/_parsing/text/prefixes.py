"""Splits off what launchers and `logging` put before a message."""

from __future__ import annotations

import math
import re
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

_SEPARATORS = r"(?:[ \t]*(?:[-|:]|>>)(?![\d.]))*[ \t]?"
_RANK = (
    r"(?i: ?\[(?:rank|default|gpu|proc|process|worker)[ :=_]?(\d{1,6})(?:/\d+)?\]:?"
    r"| ?\[\d+,(\d{1,6})\]<std(?:out|err)>:"
    r"|rank[ :=]{0,2}(\d{1,6})(?: ?[:|,]| -)"
    r"|\([^()]{0,120}pid=(\d{1,9})[^()]{0,60}\)) ?"
)
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
_YEARLESS = (
    r"(?:(?:\d\d[-/](?=\d\d[-/])|[IWE])?(?P<month>\d\d)[-/]?(?P<day>\d\d) "
    rf"|(?:[A-Z][a-z]{{2}} ){{1,2}}[ \d]\d )?(?P<clock>{_CLOCK})(?: (?P<half>[AP])M)?"
)
_DATED = (
    rf"(?P<dated>(?:\d{{4}}[-/.]\d\d[-/.]\d\d|\d\d[-/.]\d\d[-/.]\d{{4}})[ T_,-]{_CLOCK}"
    r"(?:Z|[+-]\d\d:?\d\d| [AP]M)?"
    rf"|[A-Z][a-z]{{2}} [A-Z][a-z]{{2}} [ \d]\d {_CLOCK} \d{{4}}"
    rf"|(?:\d\d[ -][A-Z][a-z]{{2}}[ -]\d{{2,4}}|[A-Z][a-z]{{2}} \d\d,? \d{{4}}) {_CLOCK})"
)
# `Epoch 3 began at DATE` is stamped too. A date that is foretold, or part of a path, is no stamp.
_AFTER_A_COUNT = (
    r"(?i:\W{0,80}(?:epoch|step|iter|round)[a-z]{0,6}\W{0,3}\d"
    rf"(?:(?!\beta\b|estim|expect|will|until|remain).){{0,120}}?)[ (\[]{_DATED}"
)
# Dots of progress may stand before it, since they end no line.
_STAMP = (
    r"(?:\.{3,300}| ?)(?:\[[A-Za-z][\w.-]{0,30}\] ?)?[\[(]?"
    rf"(?:{_DATED}|(?P<yearless>{_YEARLESS})"
    r")(?:(?: +[\w.:-]{1,60}){0,2}\]|\))?" + _SEPARATORS
)
_LEVEL = (
    r"(?P<before>[^=\"']{0,100}?)(?:\b(?:INFO|DEBUG|WARNING|WARN|CRITICAL)\b|\[(?:Info|info)(?=\]))"
    r"(?:\|[\w.]{1,60}:\d+)?(?: *\])?"
    r"(?::(?P<glued>[A-Za-z_][\w.]{0,80}):(?![\d .-])|:(?:root|__main__|tensorflow):"
    r"| *(?P<bar>[-|]) (?P<spaced>[A-Za-z_][\w.:<>]{0,80}) +[-|](?= ))?" + _SEPARATORS
)
_CODE_LOCATION = (
    r" ?[\[(]? *[\w./-]{1,80}\.(?:py|cc|cpp)(?::| |, line |\[line:| line:) *\d+[\])]?" + _SEPARATORS
)


Span = tuple[int, int]


class Prefix(NamedTuple):
    end: int = 0
    """Where the message begins."""
    stamp: Span | None = None
    dated: bool = False
    """The stamp has a year."""
    ranks: tuple[Span, ...] = ()
    logger: str = ""


NO_PREFIX = Prefix()


class Prefixes:
    def __init__(self, head: str) -> None:
        self._task = re.compile(r" {0,4}(\d{1,5}): ?").match if _has_task_labels(head) else None
        self._rank = re.compile(_RANK).match
        self._stamp = re.compile(_STAMP).match
        self._level = re.compile(_LEVEL).match
        self._has_level = re.compile(r"INFO|DEBUG|WARN|CRITICAL|\[[Ii]nfo\]").search
        self._may_have_one = re.compile(
            r"[\dIDWC\[](?:(?<=\d)|NFO|EBUG|ARN|RITICAL|[Ii]nfo\])"
        ).search
        self._holds_values = re.compile(r"(?i)(?:epoch|step|iter|loss)\W{0,3}\d").search
        self._code_location = re.compile(_CODE_LOCATION).match

    def find(self, text: str) -> Prefix:
        if text.startswith("{") or not self._may_have_one(text):
            return NO_PREFIX
        at, logger = 0, ""
        ranks: list[Span] = []
        if self._task and (task := self._task(text)):
            at, ranks = task.end(), [task.span(1)]
        at = self._ranks(text, at, ranks)
        if stamp := self._stamp(text, at):
            at = self._ranks(text, stamp.end(), ranks)
        level = self._has_level(text, at, at + 110) and self._level(text, at)
        if level and not self._holds_values(level["before"]):
            at = level.end()
            logger = level["glued"] or level["spaced"] or level["before"].strip(" []-|:")
            if not stamp and (stamp := self._stamp(text, at)):
                at = stamp.end()
        if stamp or level:
            if "." in text[at : at + 100] and (code_location := self._code_location(text, at)):
                at = code_location.end()
            at = self._ranks(text, at, ranks)
        elif ":" in text:
            stamp = re.compile(_AFTER_A_COUNT).match(text, at)
        dated = bool(stamp and stamp["dated"])
        span = stamp.span("dated" if dated else "yearless") if stamp else None
        return Prefix(at, span, dated, tuple(ranks), logger)

    def _ranks(self, text: str, at: int, ranks: list[Span]) -> int:
        for _ in range(3):
            if not (found := self._rank(text, at)):
                break
            ranks.append(found.span(found.lastindex or 0))
            at = found.end()
        return at


class YearlessClock:
    """Follows stamps that have no year from line to line."""

    def __init__(self) -> None:
        self._parse = re.compile(_YEARLESS).match
        self._day = 0
        self._last: float | None = None
        self._elapsed = 0.0

    def seconds(self, text: str) -> float:
        """Seconds since the first stamp. No year is guessed."""
        if not (stamp := self._parse(text)):
            return math.nan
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


@lru_cache(maxsize=1)
def _has_task_labels(head: str) -> bool:
    """Whether `3: ` is the task number of `srun --label`, which repeats, and not a step."""
    labels = re.findall(r"\n {0,4}(\d{1,5}): ", "\n" + head)
    distinct = len(set(labels))
    if 2 * len(labels) <= head.count("\n") or 2 * distinct > len(labels):
        return False
    # A counter that starts again in each epoch repeats too, but never twice in a row.
    return distinct <= 2 or any(first == second for first, second in pairwise(labels))
