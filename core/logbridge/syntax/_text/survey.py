"""Runs the stages from a scan to its kinds of line."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from logbridge._source.source import Source
from logbridge.syntax._text.account import Account
from logbridge.syntax._text.bars import settle_frames
from logbridge.syntax._text.counters import find_counters
from logbridge.syntax._text.group_lines import find_kinds, one_rank
from logbridge.syntax._text.line_kind import Mask
from logbridge.syntax._text.lines import lines_of
from logbridge.syntax._text.pairs import plain_spelling
from logbridge.syntax._text.scan import Scan
from logbridge.syntax._text.sections import under_headings


class Survey:
    """The kinds of line in a scan."""

    def __init__(
        self,
        scan: Scan,
        free: Mask | None = None,
        *,
        explain: bool = False,
        every_frame: bool = False,
    ) -> None:
        self.scan, self.account = scan, Account(scan, wanted=explain)
        kinds = find_kinds(scan, np.ones(len(scan), bool) if free is None else free, self.account)
        self.bars_with_values = [
            kind
            for kind in kinds
            if kind.on_bar
            and kind.headers is None
            and not kind.evaluates
            and (kind.results or not all(s.whole for s in kind.values))
        ]
        kinds, self.copies = one_rank(kinds, scan, self.account)
        framed = (
            settle_frames(k, scan.lines, self.account, every_frame=every_frame) for k in kinds
        )
        kinds = under_headings(list(filter(None, framed)), scan)
        self.kinds = [part for kind in kinds for part in find_counters(kind, self.account)]


def scanned(
    source: Source,
    every_frame: bool = False,
    respell: Callable[[str], str] = plain_spelling,
    cut_before: str = "",
) -> Scan:
    """Scan the text once more, without reporting its skipped lines again."""
    again = Source(source._place, source._encoding)
    again.growing = source.growing
    scan = Scan(source.head_text, respell, cut_before)
    scan_all(again.chunks(), scan, again, every_frame=every_frame)
    # The mark must describe the bytes that gave the rows, and the file may have grown.
    if source._scan is not None:
        source._digest, source._bytes_read = again._digest, again._bytes_read
    return scan


def scan_all(
    chunks: Iterable[str], scan: Scan, source: Source | None, *, every_frame: bool = False
) -> None:
    deque(lines_of(chunks, scan, source, every_frame=every_frame, wanted=lambda _: False), 0)
