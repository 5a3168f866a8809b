"""Counts the lines of results that a dialect passes over, such as a user's own `print`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logbridge._source.source import Source
    from logbridge.syntax._console import ConsoleLine

_RESULT = (
    r"(?:loss|accuracy|perplexity|reward|score|(?<![a-z])(?:acc|ppl|auc|f1|bleu|[wc]er|r?mse|mae"
    r"|m?iou|dice|psnr)(?![a-z]))[\w@/-]{0,30}(?: value| is)?['\" :=]{1,8}-?\d{1,9}\.\d"
)
_START = 300
_KINDS = 1000


def reporting_unread(
    lines: Iterable[ConsoleLine], own: str, source: Source
) -> Iterator[ConsoleLine]:
    """The same lines. `own` is a regular expression for those that the dialect knows."""
    is_own, find_result = re.compile(own).match, re.compile(_RESULT).search
    counts: Counter[str] = Counter()
    first: dict[str, str] = {}
    moving: set[str] = set()
    for line in lines:
        yield line
        if line.bar or is_own(line.text):
            continue
        text = line.text[:_START].lower()
        result = "." in text and find_result(text)
        # A notice of a checkpoint repeats a result.
        if result and not re.search("sav(?:ed|ing)|^best ", text):
            kind = re.sub(r"[\W\d]+", " ", text[: result.end()])
            if kind in first or len(first) < _KINDS:
                counts[kind] += 1
                # Settings come again with each rank and launch, but never change.
                if first.setdefault(kind, text) != text:
                    moving.add(kind)
    if moving:
        source.leave_out(
            "recurring lines with other metrics (--explain or --reader console shows them)",
            sum(counts[kind] for kind in moving),
        )
