"""The stored settings that a write must keep: those that people set, or that the log lacks."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from logbridge._delivery.mark import Mark, settings_known_to
from logbridge._delivery.verify_metadata import is_masked_form, is_same_setting
from logbridge._model import Run
from logbridge._sink import Sink

_LONGEST_PARSED = 10_000


def with_stored_settings(run: Run, stored: Run, old: Mark, sink: Sink, *, is_reread: bool) -> Run:
    """With `is_reread`, one that logbridge stored goes if the log no longer gives it."""
    given = sink.as_stored(replace(run, metrics={}, summary={})).config
    is_known, config = settings_known_to(old), dict(run.config)
    for key, found in stored.config.items():
        if key in given and (
            is_same_setting(given[key], found) or is_masked_form(given[key], of=found)
        ):
            continue
        own = [value for value in _readings(found) if is_known(key, value)]
        if not own or not (key in given or is_reread):
            config[key] = own[0] if own else found
    return replace(run, config=config)


def _readings(found: Any) -> Iterator[Any]:
    """What a stored setting may have been, since trackers keep some as text or as floats."""
    yield found
    if type(found) is int and abs(found) < 2**53:
        yield float(found)
    for parse in (json.loads, ast.literal_eval):
        if isinstance(found, str) and len(found) < _LONGEST_PARSED:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                yield json.loads(json.dumps(parse(found)))
