"""Chooses the reader for a source, or says why there is nothing to read."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from logbridge._errors import LogbridgeError, NotALogError, describe
from logbridge._options import LogOptions, hand_to
from logbridge._plugins import Loaded
from logbridge._reader import Reader
from logbridge._source.remarks import Remarks
from logbridge._source.source import Source, file_of


def detect(
    source: Source,
    readers: Sequence[Loaded[Reader]],
    options: LogOptions,
    warn: Callable[[str], None],
) -> Reader | None:
    """The reader of highest priority that recognises the source."""
    source.head  # noqa: B018 - a file that cannot be read is no fault of a plugin
    matches: list[Reader] = []
    for entry in readers:
        reader = entry.plugin
        if matches and reader.priority < matches[0].priority:
            break
        if options.reader not in (None, reader.name):
            continue
        hand_to(reader.name, source, options)
        try:
            if reader.detect(source):
                matches.append(reader)
        except Exception as error:
            if isinstance(error, LogbridgeError) and entry.origin == "logbridge":
                raise
            warn(f'reader "{reader.name}" ({entry.origin}) failed in detect: {describe(error)}')
    if len(matches) > 1:
        first, second = matches[0].name, matches[1].name
        raise LogbridgeError(f'it matches both "{first}" and "{second}". Choose one with --reader')
    return matches[0] if matches else None


def unrecognised(source: Source) -> NotALogError:
    """Say why no reader took the source."""
    if not source.head.strip():
        return NotALogError(
            "the file is empty, or only zeros"
            if file_of(source).place.size()
            else "the file is empty"
        )
    if not source.head_text:
        if re.match(rb"(?:[^\0]\0){8}|(?:\0[^\0]){8}", source.head):
            return NotALogError("it is binary; if it is UTF-16 text, add --encoding utf-16")
        return NotALogError("it is a binary file, not a training log")
    return NotALogError(
        "it is not a training log that any reader recognises: no metrics by step or epoch "
        "(a config or a data set?). If it is one, name its numbers, as in "
        "-o pattern.line='{step} {loss}', or its reader with --reader"
    )


def nothing_to_import(
    source: Source, reader: Reader, remarks: Remarks, options: LogOptions
) -> LogbridgeError:
    """Say why the reader that took the source gave no run."""
    if options.include or options.exclude:
        return NotALogError("no metrics are left to import after --include and --exclude")
    causes = remarks.warnings + remarks.skipped
    if reader.generic and reader.console and not (causes or options.reader):
        return unrecognised(source)
    found = ", ".join(list(remarks.left_out)[:6])
    detail = causes[0] if causes else f"it holds only {found}" if found else "it has no rows"
    # A log of a known dialect that gives nothing but damage fails, even in a folder.
    kind = LogbridgeError if remarks.skipped_count and not reader.generic else NotALogError
    return kind(f"no metrics, so nothing to import (read as {reader.name}: {detail})")
