"""Turns what a reader yields into tables, one for each run."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from logbridge import _vocabulary as words
from logbridge._attachment import KINDS, Attachment
from logbridge._model import Ints
from logbridge._options import LogOptions, hand_to
from logbridge._parsing.text.account import Account
from logbridge._parsing.text.lines import scanned, scans_of
from logbridge._parsing.text.reader import NO_LINE, ConsoleReader
from logbridge._parsing.text.scan import Scan
from logbridge._reader import Columns, Curve, Facts, Item, NewRun, Reader, Restart, Row
from logbridge._records.batches import STEP, Batch
from logbridge._records.table import Table
from logbridge._records.table_builder import TableBuilder
from logbridge._source.source import Source, file_of


class Collector:
    """Give it one source, or several that are joined, then take the tables."""

    def __init__(
        self, reader: Reader, options: LogOptions, account: Account, adding: Reader | None
    ) -> None:
        self._adding = adding
        self._reader, self._options, self.account = reader, options, account
        self._reads_prints, self._is_growing = True, False
        self._runs = [TableBuilder(None, reader, options)]

    def read(self, source: Source, items: Iterable[Batch | Item], *, joined: bool) -> None:
        """`items` are what the reader gives for that source."""
        first_run, first_row = len(self._runs) - 1, len(self._runs[-1].lines)
        if joined:
            self._runs[-1].files.append((first_row, file_of(source).place))
            self._runs[-1].add_item(Restart(resumed=True))
        for item in items:
            self._add(item, source)
        self._is_growing = source.growing
        if source.shared(scans_of) or file_of(source).taken_by_line:
            spans = [(run, 0) for run in self._runs[first_run:]]
            self._add_rest_of_text(source, [(spans[0][0], first_row), *spans[1:]])

    def finish(self, *, even_empty: bool = False, keeps_steps: bool = False) -> list[Table]:
        """With `even_empty`, a log that gave only facts has a table of one blank row.

        So has a run that gave only attachments.
        """
        even_empty = even_empty and not any(run.lines or run.curves for run in self._runs)
        for run in self._runs:
            run.keeps_steps = keeps_steps
            is_wanted = run.attachments or (even_empty and run is self._runs[-1])
            if is_wanted and not (run.lines or run.curves):
                run.add_batch(Batch(np.zeros(1, np.int64), {}, []))
        tables = [table for run in self._runs if (table := run.finish())]
        for table in tables:
            table.reads_prints, table.is_growing = self._reads_prints, self._is_growing
            table.is_part = len(tables) > 1
        return tables

    def _add(self, item: object, source: Source) -> None:
        run = self._runs[-1]
        if isinstance(item, Batch):
            run.add_batch(item)
        elif isinstance(item, Columns):
            run.add_columns(item)
        elif isinstance(item, Curve):
            run.curves.append(item)
        elif isinstance(item, Attachment):
            if item.kind not in KINDS:
                raise TypeError(f"the kind of an Attachment is one of {', '.join(KINDS)}")
            if item.kind in source.carry:
                run.attachments.append(item)
            else:
                source.leave_out(item.kind)
        elif isinstance(item, Facts | Restart):
            run.add_item(item)
        elif isinstance(item, NewRun):
            self._runs.append(following := TableBuilder(item.name, self._reader, self._options))
            following.files = [(0, place) for _, place in run.files[-1:]]
            following.facts = [] if run.lines or run.curves else run.facts
        else:
            raise TypeError(f"read() yielded {type(item).__name__}, not a logbridge.Row")

    def _add_rest_of_text(self, source: Source, spans: list[tuple[TableBuilder, int]]) -> None:
        """`spans` has each run to which the source added, with the first row that it added."""
        from logbridge._parsing.text.added import with_added
        from logbridge._parsing.text.transcript import transcribe

        def again() -> Source:
            copy = Source(file_of(source).again())
            copy.growing = source.growing
            return copy

        spans = [(run, first) for run, first in spans if len(run.lines) > first] or spans[-1:]
        taken = np.concatenate([np.array(run.lines[first:], np.int64) for run, first in spans])
        reader, scans = self._reader, source.shared(scans_of)
        dialect: str | None = getattr(reader, "line", NO_LINE) if scans else NO_LINE
        if dialect == NO_LINE and type(reader).read is ConsoleReader.read:
            dialect = None
        if not scans:
            # A reader that took plain lines must have said which, and left some.
            lines = len(np.unique(taken))
            if not 0 < len(taken) <= 4 * lines or source.line - lines <= 2 * (
                not self.account.wanted
            ):
                return
            copy = again()
            scans.append(scanned(copy.chunks(), Scan(source.head_text), copy))
        self._reads_prints = dialect != NO_LINE
        text = transcribe(source, scans.pop(), again, self.account, dialect, taken)
        if self._adding:
            copy = again()
            hand_to(self._adding.name, copy, self._options)
            rows = (item for item in self._adding.read(copy) if isinstance(item, Row))
            text.streams = with_added(text.streams, rows, text.scan, self.account, source.warn)
            for warning in file_of(copy).remarks.warnings:
                source.warn(warning)
        if self.account.wanted and dialect is not None:
            points = np.concatenate([_points_by_row(run)[first:] for run, first in spans])
            self.account.note_taken(taken, points, reader.name)
        starts = [run.lines[first] for run, first in spans[1:]]
        run_of = np.searchsorted(starts, text.scan.lines, "right")
        for index, (run, first) in enumerate(spans):
            run.add_transcript(text, run_of == index, first)


def _points_by_row(run: TableBuilder) -> Ints:
    points = np.zeros(len(run.lines), np.int64)
    for path, cells in run.cells.items():
        if isinstance(key := path[0], str) and (
            words.key_kind(key) != "step" or (STEP,) in run.cells
        ):
            points[cells.numbers()[0]] += 1
    return points
