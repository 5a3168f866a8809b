"""Tries the flags that may settle a log's doubts, so that none is offered on trust."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from logbridge._files.jobs import LogInput
from logbridge._options import LogOptions
from logbridge._runs.draft import ParsedLog

LARGEST = 32 * 2**20
# Each try reads the whole log again.
_MOST_TRIES = 4

Words = tuple[str, ...]


def try_fixes(log: ParsedLog, read: Callable[[LogInput], ParsedLog]) -> None:
    """Give each doubt the first flags with which the log has no doubt at all."""
    files = [file for draft in log.drafts[:1] for file in draft.fingerprints[0].files]
    if log.input.growing or sum(file.size for file in files) > LARGEST:
        return
    tried: dict[Words, ParsedLog] = {}

    def settled(words: Words) -> Words | None:
        if words not in tried and len(tried) < _MOST_TRIES:
            tried[words] = read(replace(log.input, options=_with(log.input.options, words)))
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


def _with(options: LogOptions, words: Sequence[str]) -> LogOptions:
    for flag, value in zip(words[::2], words[1::2], strict=True):
        field = flag.removeprefix("--").replace("-", "_")
        if flag == "-o":
            key, _, text = value.partition("=")
            options = replace(options, plugin_options={**options.plugin_options, key: text})
        elif isinstance(given := getattr(options, field), tuple):
            options = replace(options, **{field: (*given, value)})  # type: ignore[arg-type]
        else:
            number = int(value) if field == "epoch_length" else value
            options = replace(options, **{field: number})  # type: ignore[arg-type]
    return options
