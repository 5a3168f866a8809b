"""Reads what a dialect's reader leaves of console text, which is all of it if there is no dialect.

    messages     colours and overwritten progress frames come off
    scan         lines are sorted by shape: their text without the numbers
    group_lines  each shape's numbers get names (`fields`, `tables`), and the shapes that one
                 `print` statement writes are joined into one kind of line
    counters     what rises is a counter; `bars` and `sections` divide kinds further
    loop         one kind of line is the training loop
    classify     every other kind is a curve, a closing figure, a setting or not read
    to_rows      rows go to the host, which gives them steps as it does for JSON and tables

`no_dialect.py` and `user_prints.py` run these stages. Throughout, `at` is an array of positions
among the log's messages, and "gap g" is the stretch of text after the first g lines of the loop.
"""

from __future__ import annotations

import numpy as np

from logbridge._reader import Reader
from logbridge._source.source import Source
from logbridge.syntax._text.loop import Evidence, find_loop
from logbridge.syntax._text.no_dialect import read_without_dialect
from logbridge.syntax._text.reader import NO_LINE
from logbridge.syntax._text.rows import ReaderRows, TextRows
from logbridge.syntax._text.scan import Scan
from logbridge.syntax._text.survey import Survey, scan_all, scanned
from logbridge.syntax._text.user_prints import read_user_prints


def read_the_rest(source: Source, reader: Reader, reader_rows: ReaderRows) -> list[TextRows]:
    """Called once the reader is done. Return rows to add to its own, a part for each run."""
    if source._scan is None and not _is_worth_a_scan(source, reader_rows):
        return []
    scan = source._scan or scanned(source)
    dialect = getattr(reader, "line", NO_LINE) if source._scan else NO_LINE
    if source._bulk is not None and dialect == NO_LINE:
        found = read_without_dialect(source, scan)
    else:
        found = read_user_prints(source, scan, reader, dialect, reader_rows)
    source._scan = source._bulk = None
    return found


@np.errstate(all="ignore")
def looks_like_training(sample: str, head: str) -> bool:
    scan_all([sample, "\n"], scan := Scan(head), None)
    survey = Survey(scan)
    on_bars = any(bar.results for bar in survey.bars_with_values)
    return on_bars or bool(find_loop(survey.kinds, Evidence.NAMED, single_line=False))


def _is_worth_a_scan(source: Source, reader_rows: ReaderRows) -> bool:
    """For a reader that took plain lines: it must have said which, and left some."""
    lines = len(np.unique(reader_rows.lines))
    return 0 < len(reader_rows.lines) <= 4 * lines and (source._explain or source.line - lines > 2)
