"""Reads what a dialect leaves of console text, which is all of it where there is no dialect.

messages  colours and overwritten frames come off
scan      lines are sorted by shape, and their numbers kept
kinds     each shape's numbers get names (`fields`, `tables`), and shapes join into kinds
counters  what rises is a counter; `bars` and `sections` divide kinds further
loop      one kind is the training loop
verdicts  every other kind is a curve, a closing figure, a setting or not read
curves    rows go to the host, which gives them steps as it does for JSON and tables
"""

from __future__ import annotations

import numpy as np

from logbridge._reader import Reader
from logbridge._source.source import Source
from logbridge.syntax._text.beside import read_beside
from logbridge.syntax._text.home_made import read_home_made
from logbridge.syntax._text.loop import Likeness, find_loop
from logbridge.syntax._text.reader import NO_LINE
from logbridge.syntax._text.rows import Claimed, TextRows
from logbridge.syntax._text.scan import Scan
from logbridge.syntax._text.survey import Survey, scan_all, scanned


def read_the_rest(source: Source, reader: Reader, claimed: Claimed) -> list[TextRows]:
    """Called once the reader is done. Return rows to add to its own, a part for each run."""
    if source._scan is None and not _is_worth_a_scan(source, claimed):
        return []
    scan = source._scan or scanned(source)
    dialect = getattr(reader, "line", NO_LINE) if source._scan else NO_LINE
    if source._bulk is not None and dialect == NO_LINE:
        found = read_home_made(source, scan)
    else:
        found = read_beside(source, scan, reader, dialect, claimed)
    source._scan = source._bulk = None
    return found


@np.errstate(all="ignore")
def looks_like_training(sample: str, head: str) -> bool:
    scan_all([sample, "\n"], scan := Scan(head), None)
    survey = Survey(scan)
    on_bars = any(bar.results for bar in survey.valued_bars)
    return on_bars or bool(find_loop(survey.kinds, Likeness.NAMED, single_line=False))


def _is_worth_a_scan(source: Source, claimed: Claimed) -> bool:
    """For a reader that took plain lines: it must have said which, and left some."""
    lines = len(np.unique(claimed.lines))
    return 0 < len(claimed.lines) <= 4 * lines and (source._explain or source.line - lines > 2)
