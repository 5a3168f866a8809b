"""Tries the flags that may settle a log's doubts, so that none is offered on trust."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from logbridge._files.jobs import LogInput
from logbridge._options import with_flags
from logbridge._runs.draft import ParsedLog

_LARGEST = 32 * 2**20
# Each try reads the whole log again.
_MOST_TRIES = 4

Words = tuple[str, ...]


def try_fixes(log: ParsedLog, read: Callable[[LogInput], ParsedLog]) -> None:
    """Give each doubt the first flags with which the log has no doubt at all."""
    files = [file for draft in log.drafts[:1] for file in draft.fingerprints[0].files]
    if log.input.growing or sum(file.size for file in files) > _LARGEST:
        return
    tried: dict[Words, ParsedLog] = {}

    def settled(words: Words) -> Words | None:
        if words not in tried and len(tried) < _MOST_TRIES:
            tried[words] = read(replace(log.input, options=with_flags(log.input.options, words)))
        again = tried.get(words)
        if again is None or not again.drafts:
            return None
        if not again.report.doubts:
            return words
        # What is left may need flags of another kind.
        more = chain.from_iterable(again.fixes.get(d.message, ()) for d in again.report.doubts)
        other = next((each for each in more if not {*each[::2]} & {*words[::2]}), None)
        return settled((*words, *other)) if other else None

    for doubt in log.report.doubts:
        found = (settled(tuple(words)) for words in log.fixes.get(doubt.message, ()))
        doubt.fix = next((list(words) for words in found if words), None)
