"""Finds a counter that is glued to a name, as in `snapshot-000200` or `it7`."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise

from logbridge.syntax._text.pairs import plain_spelling
from logbridge.syntax._text.scan import NUMBER, Scan

_GLUED = re.compile(r"([^\W\d_]{1,40}[-_]?)(\d{1,18})(?![\w.])")


def glued_counters(scan: Scan) -> list[str]:
    """The names whose digits rise from each line of a kind to the next."""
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


def detaching(names: list[str]) -> Callable[[str], str]:
    """A respelling that sets the digits apart from these names."""
    detach = re.compile(rf"(?<![^\W\d_])({'|'.join(names)})[-_]?(?=\d)").sub
    return lambda text: detach(r"\1 ", plain_spelling(text))
