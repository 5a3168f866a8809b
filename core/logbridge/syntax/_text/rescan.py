"""Finds what needs a second scan: a counter glued to a name, or messages run together."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from logbridge.syntax._text.line_kind import LineKind
from logbridge.syntax._text.loop import Loop
from logbridge.syntax._text.pairs import plain_spelling
from logbridge.syntax._text.scan import NUMBER, Scan

_MANY_ODD_LINES = 10
_GLUED = re.compile(r"([^\W\d_]{1,40}[-_]?)(\d{1,18})(?![\w.])")


def glued_counters(scan: Scan) -> list[str]:
    """The names whose digits rise from each line of a kind to the next, as in `snapshot-0200`."""
    counts: dict[tuple[str, int, str], list[int]] = {}
    for outline in scan.by_text:
        if NUMBER in outline and len(outline) < 1000:
            family = re.sub(r"[\d\s]+", "", outline)
            for index, glued in enumerate(_GLUED.finditer(outline)):
                counts.setdefault((family, index, glued[1]), []).append(int(glued[2]))
    names = set()
    for (_, _, name), seen in counts.items():
        if (
            len(seen) > 2
            and all(before <= after for before, after in pairwise(seen))
            and len({*seen}) > 2
        ):
            names.add(name.rstrip("-_"))
    return sorted(names)[:20]


def oddly_worded(kinds: list[LineKind], loop: Loop) -> list[LineKind]:
    """Lines that have the loop's values but each a shape of its own, if there are many."""
    keys = {series.key for series in loop.kind.results} if loop.kind else set()
    found = [
        kind
        for kind in kinds
        if len(kind.at) == 1 and keys and keys <= {series.key for series in kind.values}
    ]
    return found if len(found) >= _MANY_ODD_LINES else []


def detaching(names: list[str]) -> Callable[[str], str]:
    """A respelling that sets the digits apart from these names."""
    detach = re.compile(rf"(?<![^\W\d_])({'|'.join(names)})[-_]?(?=\d)").sub
    return lambda text: detach(r"\1 ", plain_spelling(text))


def run_together(scan: Scan, loop: Loop) -> str:
    """A regular expression for how the loop's lines begin, if several stand on one line."""
    if loop.kind is None or not loop.kind.counters or loop.kind.headers is not None:
        return ""
    shapes = [scan.shapes[index] for index in np.unique(scan.shape_of[loop.at]).tolist()]
    gaps = shapes[0].parts()[::2]
    if len(gaps) < 3 or shapes[0].prefix.end or not re.search(r"[^\W\d]{3}", gaps[0] + gaps[1]):
        return ""
    opening = r" *\d+".join(re.escape(gap.rstrip()) for gap in gaps[:2])
    opening = opening if gaps[0] else rf"(?<![\d.]){opening[2:]}"
    repeated = any(len(re.findall(opening, shape.text)) > 1 for shape in shapes)
    return opening if repeated else ""
