"""Leaves a very long list in a JSON document as text, which takes half the memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

_SLICE = 2**20
_ATTEMPTS = 16

Loads = Callable[[str], Any]


@dataclass
class _SlicedList:
    """Parses its items anew, a slice at a time, for each pass over it."""

    text: str
    slices: list[slice]
    count: int
    last_items: list[Any]
    loads: Loads

    def __len__(self) -> int:
        return self.count + len(self.last_items)

    def __iter__(self) -> Iterator[Any]:
        for part in self.slices:
            yield from self.loads(f"[{self.text[part]}]")
        yield from self.last_items


def with_list_as_text(text: str, key: str, loads: Loads) -> dict[str, Any] | None:
    """The document, if it is whole and has a long list of objects under that key."""
    opening = re.search(rf'"{re.escape(key)}": *\[', text)
    if opening is None:
        return None
    at, slices, count, failures = opening.end(), [], 0, 0
    cut = at + _SLICE
    while failures < _ATTEMPTS and (cut := text.find("},", cut) + 1):
        # Only a cut between two items leaves a slice that parses.
        try:
            count += len(loads(f"[{text[at:cut]}]"))
        except (ValueError, RecursionError):
            failures += 1
            continue
        slices.append(slice(at, cut))
        at, cut, failures = cut + 1, cut + _SLICE, 0
    try:
        document = loads(text[: opening.end()] + text[at:]) if slices else None
    except (ValueError, RecursionError):
        return None
    # The key may have been found further down, in another list.
    if not isinstance(document, dict) or not isinstance(document.get(key), list):
        return None
    if text.find(f'"{key}"', at) >= 0:
        return None
    return document | {key: _SlicedList(text, slices, count, document[key], loads)}
