"""Finds numbers that are part of a name, as in `AP @[IoU=0.50] = 0.31` or `Recall at 10: 0.4`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._parsing.text.fields import LONGEST_LIST, counter_in
from logbridge._parsing.text.pairs import Slot, split_numbers
from logbridge._parsing.text.scan import Scan
from logbridge._parsing.text.tokens import NUMBER

_NAME = r"(?<![\w@/-])[^\W\d][\w@/-]{0,40}(?: +\(?[^\W\d][\w@/-]{0,40}\)?){0,4}"
_BRACKETS = r" ?@? ?[(\[](?=[^()\[\]]{0,80}\0)[^()\[\]]{1,80}[)\]]"
_WINDOW = rf" (?:{words.BEFORE_A_WINDOW}) \0(?: [a-z]{{1,12}}){{0,2}}| (?:at|@) \0"
_AFTER_A_NAME = rf"({_BRACKETS}|{_WINDOW})(?= *[:=] *\0)"
_QUALIFIED = f"({_NAME}){_AFTER_A_NAME}"


def with_whole_names(
    scan: Scan, at: Ints, parts: list[str], found: Sequence[Slot]
) -> Iterator[tuple[Ints, Sequence[Slot]]]:
    """A shape's lines and their slots, divided by the numbers in their names, if they have any."""
    outline = NUMBER.join(parts[::2])
    may_have_one = len(outline) < 2000 and re.search(_AFTER_A_NAME, outline)
    names = list(filter(_qualifies, re.finditer(_QUALIFIED, outline))) if may_have_one else []
    if not names:
        yield at, found
        return
    spans = [
        range(outline.count(NUMBER, 0, m.start()), outline.count(NUMBER, 0, m.end())) for m in names
    ]
    tokens = [token for span in spans for token in span]
    numbers = np.nan_to_num(scan.numbers[scan.offsets[at][:, None] + np.array(tokens, int)])
    distinct, groups = np.unique(numbers, axis=0, return_inverse=True)
    if len(distinct) > LONGEST_LIST or len(distinct) == len(at) > 2:
        yield at, found
        return
    for group in range(len(distinct)):
        lines = at[groups.ravel() == group]
        printed = split_numbers(scan.message(lines[0]))[1::2]
        slots = {slot.terms[0][0]: slot for slot in found if slot.terms[0][0] not in tokens}
        for name, span in zip(names, spans, strict=True):
            if span.stop in slots and span.stop <= len(printed):
                pieces = zip(
                    name[0].split(NUMBER), [*printed[span.start : span.stop], ""], strict=True
                )
                key = " ".join("".join(gap + token for gap, token in pieces).split())
                before = outline[: name.start()].rpartition(NUMBER)[2]
                slots[span.stop] = slots[span.stop]._replace(key=key, before=before)
        yield lines, list(slots.values())


def _qualifies(name: re.Match[str]) -> bool:
    """`Epoch [3]: 0.5` and `Loss (step 40/500): 0.5` hold counters."""
    inside = re.findall(r"[^\W\d]+(?=\W{0,3}\0)", name[2])
    counts = counter_in(name[1]) or any(
        words.key_kind(word) in ("step", "epoch", "count") for word in inside
    )
    return not counts and f"{NUMBER}/{NUMBER}" not in name[2]
