"""Finds what needs a second scan: decimal commas, a counter glued to a name, joined messages."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from logbridge._parsing.streams import Stream
from logbridge._parsing.text.fields import counter_in
from logbridge._parsing.text.pairs import plain_spelling
from logbridge._parsing.text.scan import Scan

_GLUED = re.compile(r"([^\W\d_]{1,40}[-_]?)(\d{1,18})(?![\w.])")
_COMMA = r"(?<![\d,.:\[(])(\d+),(\d+)(?![\d.:\])]|,\d)"


def respelling(scan: Scan) -> Callable[[str], str] | None:
    """One that shows the scan's hidden numbers, if it has any."""
    changes = [(_COMMA, r"\1.\2")] if _has_decimal_commas(scan) else []
    if names := _glued_counters(scan):
        changes.append((rf"(?<![^\W\d_])({'|'.join(names)})[-_]?(?=\d)", r"\1 "))

    def respell(text: str) -> str:
        text = plain_spelling(text)
        for pattern, spelling in changes:
            text = re.sub(pattern, spelling, text)
        return text

    return respell if changes else None


def _has_decimal_commas(scan: Scan) -> bool:
    """The lines that recur have no decimal point, and a comma that cannot mark thousands."""
    recurring = [shape for shape in scan.shapes[1:] if len(scan.positions[shape.index]) > 1]
    text = "\n".join(
        f"{shape.text}\n{scan.latest[shape.index][shape.prefix.end :]}" for shape in recurring
    )
    return not re.search(r"\d\.\d", text) and any(
        whole == "0" or len(whole) > 3 or len(rest) != 3 for whole, rest in re.findall(_COMMA, text)
    )


def _glued_counters(scan: Scan) -> list[str]:
    """The names whose digits rise from each line of a kind to the next, as in `snapshot-0200`."""
    shapes: dict[tuple[str, int, str], list[tuple[int, int]]] = {}
    for outline, shape in scan.by_text.items():
        if not re.search(r"\d", outline[:1000]):
            continue
        has_values = re.search(r"\d\.\d", scan.latest[shape][scan.shapes[shape].prefix.end :])
        # A prefix may open with its date, as `I0401` does.
        start = 2 if scan.shapes[shape].prefix.end else 0
        for index, glued in enumerate(_GLUED.finditer(outline, start, 1000)):
            if has_values or counter_in(glued[1].rstrip("-_")):
                family = re.sub(r"[\d\s]+", "", outline[:1000])
                shapes.setdefault((family, index, glued[1]), []).append((int(glued[2]), shape))
    names = set()
    for (_, _, name), seen in shapes.items():
        counts, spans = [count for count, _ in seen], [scan.positions[at] for _, at in seen]
        # `layer1` to `layer9` rise too, and then come again.
        in_turn = all(before[-1] < after[0] for before, after in pairwise(spans))
        is_most_lines = 10 * sum(map(len, spans)) > len(scan) or len(spans) >= 10
        if len({*counts}) > 2 and counts == sorted(counts) and in_turn and is_most_lines:
            names.add(name.rstrip("-_"))
    return sorted(names)[:20]


def run_together(scan: Scan, streams: list[Stream]) -> str:
    """A regular expression for how the commonest counting lines begin, if they run together."""
    counting = [each for each in streams if each.counts and each.values and each.headers is None]
    if not counting:
        return ""
    at = max(counting, key=lambda stream: len(stream.at)).at
    shapes = [scan.shapes[index] for index in np.unique(scan.shape_of[at]).tolist()]
    gaps = shapes[0].parts()[::2]
    if len(gaps) < 3 or shapes[0].prefix.end or not re.search(r"[^\W\d]{3}", gaps[0] + gaps[1]):
        return ""
    opening = r" *\d+".join(re.escape(gap.rstrip()) for gap in gaps[:2])
    opening = opening if gaps[0] else rf"(?<![\d.]){opening[2:]}"
    repeated = any(len(re.findall(opening, shape.text)) > 1 for shape in shapes)
    return opening if repeated else ""
