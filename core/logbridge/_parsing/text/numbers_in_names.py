"""Finds numbers that are part of a name, as in `AP @[IoU=0.50] = 0.31` or `AP .75: 0.4`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._parsing.text.fields import LONGEST_LIST, counter_in
from logbridge._parsing.text.pairs import Pair, Slot, pairs_at, plain_spelling, slots, split_numbers
from logbridge._parsing.text.scan import NUMBER, Scan

_NAME = r"(?<![\w@/-])[^\W\d][\w@/-]{0,40}(?: +\(?[^\W\d][\w@/-]{0,40}\)?){0,4}"
_BRACKETS = r" ?@? ?[(\[](?=[^()\[\]]{0,80}\0)[^()\[\]]{1,80}[)\]]"
_WINDOW = rf" (?:{words.BEFORE_A_WINDOW}) \0(?: [a-z]{{1,12}}){{0,2}}| (?:at|@) \0"
_QUALIFIED = rf"({_NAME})({_BRACKETS}|{_WINDOW}| \0(?=:))(?= *[:=] *\0)"

Name = tuple[re.Match[str], range]
"""In a line whose numbers are blanked: a name, and which of the numbers are in it."""


def with_whole_names(
    scan: Scan, at: Ints, parts: list[str], found: Sequence[Slot]
) -> Iterator[tuple[Ints, Sequence[Slot]]]:
    """A shape's lines and their slots, divided by the numbers in their names, if they have any."""
    names = names_in(parts)
    tokens = [token for _, span in names for token in span]
    numbers = np.nan_to_num(scan.numbers[scan.offsets[at][:, None] + np.array(tokens, int)])
    distinct, groups = np.unique(numbers, axis=0, return_inverse=True) if tokens else ((), at)
    if not 0 < len(distinct) <= LONGEST_LIST or len(distinct) == len(at) > 2:
        yield at, found
        return
    for group in range(len(distinct)):
        lines = at[groups.ravel() == group]
        yield lines, _renamed(found, names, split_numbers(scan.message(lines[0]))[1::2])


def pairs_with_whole_names(text: str) -> list[Pair]:
    parts = split_numbers(plain_spelling(text))
    found, names = slots(parts), names_in(parts)
    return pairs_at(_renamed(found, names, parts[1::2]) if names else found, parts)


def names_in(parts: Sequence[str]) -> list[Name]:
    """A whole number after a bare word, as in `Fold 2: 0.9`, says which one and is no name."""
    outline = NUMBER.join(parts[::2])
    return [
        (name, span)
        for name, span in (_candidates(outline) if len(outline) < 2000 else ())
        if name[2] != f" {NUMBER}" or re.fullmatch(r"0?\.\d+", parts[2 * span.start + 1])
    ]


@lru_cache(maxsize=1024)
def _candidates(outline: str) -> list[Name]:
    return [
        (m, range(outline.count(NUMBER, 0, m.start()), outline.count(NUMBER, 0, m.end())))
        for m in re.finditer(_QUALIFIED, outline)
        if _qualifies(m)
    ]


def _renamed(found: Sequence[Slot], names: list[Name], printed: Sequence[str]) -> list[Slot]:
    tokens = {token for _, span in names for token in span}
    kept = {slot.terms[0][0]: slot for slot in found if slot.terms[0][0] not in tokens}
    for name, span in names:
        if span.stop in kept and span.stop <= len(printed):
            pieces = zip(name[0].split(NUMBER), [*printed[span.start : span.stop], ""], strict=True)
            key = " ".join("".join(gap + token for gap, token in pieces).split())
            before = name.string[: name.start()].rpartition(NUMBER)[2]
            kept[span.stop] = kept[span.stop]._replace(key=key, before=before)
    return list(kept.values())


def _qualifies(name: re.Match[str]) -> bool:
    """`Epoch [3]: 0.5` and `Loss (step 40/500): 0.5` hold counters."""
    inside = re.findall(r"[^\W\d]+(?=\W{0,3}\0)", name[2])
    counts = counter_in(name[1]) or any(
        words.key_kind(word) in ("step", "epoch", "count") for word in inside
    )
    return not counts and f"{NUMBER}/{NUMBER}" not in name[2]
