"""Reads the text around each run's rows: settings before the first, the status after the last."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any

from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._files.sidecars import ERRORS_OUTLIVED, find_error_file
from logbridge._parsing.printed.settings import settings_in
from logbridge._parsing.text.messages import blocks
from logbridge._parsing.text.prefixes import Prefixes
from logbridge._records.settings import Setting, flat_settings
from logbridge._runs.draft import Draft
from logbridge._runs.exit_status import CLUES, LINES_BEFORE_THE_LAST_POINT, exit_status
from logbridge._runs.headings import name_after_headings
from logbridge._source.log_file import LogFile
from logbridge._source.source import Source, file_of

_LONGEST_EXCERPT = 2**20
_MOST_CARRIED_OVER = 1000
_LAST_LINE = 2**62
# tqdm draws each open bar once more as Python exits, after the traceback.
_REDRAWN = 3


@dataclass(eq=False)
class _Excerpt:
    """A range of lines. Past the limit on its size, only its beginning or its end is kept."""

    first: int
    end: int
    keeps_the_end: bool
    pieces: deque[tuple[int, str]] = field(default_factory=deque)
    """Each with the number of its first line."""
    size: int = 0

    def add(self, line: int, text: str) -> None:
        if self.keeps_the_end or self.size < _LONGEST_EXCERPT:
            self.pieces.append((line, text))
            self.size += len(text)
        while self.keeps_the_end and self.size - len(self.pieces[0][1]) > _LONGEST_EXCERPT:
            self.size -= len(self.pieces.popleft()[1])

    def text(self) -> str:
        return "".join(text for _, text in self.pieces)

    def messages(self) -> Iterator[tuple[int, str]]:
        before = self.pieces[0][0] - 1 if self.pieces else 0
        for block in blocks([self.text(), "\n"], lambda *_: None, every_frame=False):
            for at, (line, text) in enumerate(zip(block.lines, block.texts, strict=True)):
                if at not in block.bars:
                    yield before + line, text


def read_head_and_tail(drafts: Sequence[Draft], sources: Sequence[Source]) -> None:
    """Of joined files, the first gives the settings and the last the ending."""
    drafts = [draft for draft in drafts if draft.lines[0]]
    if len(sources) == 1:
        _read(sources[0], drafts, drafts)
    else:
        _read(sources[0], drafts[:1], [])
        _read(sources[-1], [], drafts[-1:])
    if drafts and not drafts[-1].has_ending:
        # An error file that cannot be read must not cost the log.
        with suppress(OSError, LogbridgeError):
            _read_error_file(drafts[-1], file_of(sources[-1]))


def _read_error_file(draft: Draft, log: LogFile) -> None:
    place = None if log.place.content else find_error_file(log.place)
    if not place or (log.place.modified() or 0) - (place.modified() or inf) > ERRORS_OUTLIVED:
        return
    text = ""
    for chunk in LogFile(place, log.encoding).text():
        text = text[-_LONGEST_EXCERPT:] + chunk
    if not any(map(text.__contains__, CLUES)):
        return
    # Progress bars go to stderr too, and one after an error shows that training went on.
    bars = [bar.start() for bar in re.finditer(r"\d%\|", text)]
    last_bar = text.count("\n", 0, bars[-1 - _REDRAWN :][0]) + 1 if bars else 0
    lines = list(_Excerpt(1, _LAST_LINE, True, deque([(1, text)])).messages())
    if found := exit_status(lines, last_bar):
        draft.run, draft.has_ending = replace(draft.run, status=found[0]), True
        draft.report.notes.append(f"the training {_WORDING[found[0]]}, as {place.name} says")


def settings_between(source: Source, spans: Sequence[tuple[int, int]]) -> list[dict[str, Any]]:
    """Those that are printed in each range of lines."""
    excerpts = [_Excerpt(first, end, False) for first, end in spans]
    _fill(excerpts, source)
    prefixes = Prefixes(source.head_text)
    return [
        {key: each.value for key, each in _printed(_bare(excerpt, prefixes), set()).items()}
        for excerpt in excerpts
    ]


def _bare(excerpt: _Excerpt, prefixes: Prefixes) -> list[tuple[int, str]]:
    return [(number, text[prefixes.find(text).end :]) for number, text in excerpt.messages()]


def _printed(lines: list[tuple[int, str]], metric_keys: set[str]) -> dict[str, Setting]:
    return {
        key: Setting(value, f"printed at line {each.line}")
        for each in settings_in(lines, metric_keys)
        for key, value in flat_settings({each.key: each.value}).items()
    }


def _read(source: Source, begun: Sequence[Draft], ended: Sequence[Draft]) -> None:
    firsts = [*sorted(draft.lines[0] for draft in begun), _LAST_LINE]
    lasts = [0, *sorted(draft.lines[1] for draft in ended)]
    heads, tails = {}, {}
    for draft in sorted(begun, key=lambda draft: draft.lines):
        first = draft.lines[0]
        heads[draft] = _Excerpt(lasts[bisect_left(lasts, first) - 1] + 1, first, False)
    for draft in ended:
        first, last = draft.lines
        start = max(last - LINES_BEFORE_THE_LAST_POINT, min(first, last))
        tails[draft] = _Excerpt(start, firsts[bisect_right(firsts, last)], True)
    _fill([*heads.values(), *tails.values()], source)

    prefixes, printed = Prefixes(source.head_text), dict[str, Setting]()
    bare = {draft: _bare(head, prefixes) for draft, head in heads.items()}
    for draft, lines in bare.items():
        # They carry over to the log's later runs, until they are printed anew.
        if len(printed) > _MOST_CARRIED_OVER:
            printed.clear()
        printed |= _printed(lines, {series.key for series in draft.run.metrics.values()})
        draft.says_it_resumed = any(words.says_resumed(text[:500]) for _, text in lines)
        draft.printed = dict(printed)
    name_after_headings(bare)
    for draft, tail in tails.items():
        has_clue = any(map(tail.text().__contains__, CLUES))
        if has_clue and (found := exit_status(list(tail.messages()), draft.lines[1])):
            draft.run, draft.has_ending = replace(draft.run, status=found[0]), True
            draft.report.notes.append(f"the training {_WORDING[found[0]]}, at line {found[1]}")


_WORDING = {"failed": "failed", "killed": "was killed"}


def _fill(excerpts: list[_Excerpt], source: Source) -> None:
    waiting = sorted((m for m in excerpts if m.first < m.end), key=lambda excerpt: -excerpt.first)
    begun: list[_Excerpt] = []
    line = 1
    if not waiting:
        return
    for chunk in file_of(source).again().text():
        last = line + chunk.count("\n")
        while waiting and waiting[-1].first <= last:
            begun.append(waiting.pop())
        lines = chunk.split("\n") if begun else []
        for excerpt in begun:
            first = max(excerpt.first, line)
            text = "\n".join(lines[first - line : excerpt.end - line])
            excerpt.add(first, text + ("\n" if excerpt.end <= last else ""))
        begun, line = [excerpt for excerpt in begun if excerpt.end > last], last
        if not (begun or waiting):
            return
