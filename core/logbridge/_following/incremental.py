"""Finds what a long log's new lines add, without reading the log again.

The log's head and its last lines make a small log of the same dialect. That is read twice, with
and without the new lines, by the same reader and rules as ever. If the first reading ends where
the whole run ends, and the second only extends it, the difference is the tail. In any other case
the answer is None, and the whole log is read.
"""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace

from logbridge._delivery.mark import state_of
from logbridge._model import Run, Series, all_series
from logbridge._runs.draft import Draft, ParsedLog, points_digest, shifted
from logbridge._source.place import Place

_HEAD = 128 * 1024
_CONTEXT = 64 * 1024


@dataclass(frozen=True)
class Growth:
    tail: Run
    """With times like those of the draft that the reading began with."""
    rows: int
    size: int
    sha256: str
    warnings: list[str]


class IncrementalReader:
    def __init__(self, place: Place, draft: Draft, scratch: str) -> None:
        """`draft` is the last run of a whole reading of `place`."""
        self._place, self._scratch = place, scratch
        self._run = replace(draft.run, metrics={}, summary={}, attachments=())
        self._ends = {name: _last(series) for name, series in all_series(draft.run).items()}
        self._numbered = draft.numbered
        self._origins = draft.report.steps_from, draft.report.times_from
        self._digest = hashlib.sha256()
        self._size = self._lines = 0
        size, rest = draft.fingerprints[0].files[-1].size, b""
        with place.open() as file:
            while chunk := file.read(min(2**20, size - file.tell())):
                whole_lines, end, rest = (rest + chunk).rpartition(b"\n")
                self._take(whole_lines + end)

    @staticmethod
    def suits(draft: Draft) -> bool:
        """Only an uncompressed local file that is too long to read again each time."""
        place, size, _ = draft.fingerprints[0].files[-1]
        if place.fs is not None or draft.run.attachments or size <= 2 * (_HEAD + _CONTEXT):
            return False
        with place.open() as file:
            return b"\0" not in file.read(1024) and size <= (place.size() or 0)

    def grow(self, read: Callable[[Place], ParsedLog]) -> Growth | None:
        with self._place.open() as file:
            head = file.read(_HEAD)
            file.seek(max(self._size - _CONTEXT, len(head)))
            context = file.read(max(self._size - file.tell(), 0))
            added = file.read()
        added = added[: added.rfind(b"\n") + 1]
        known = head[: head.rfind(b"\n") + 1] + context.partition(b"\n")[2]
        place = self._renumbered(head.count(b"\n"), self._lines - known.count(b"\n"))
        before, after = self._read(place, known, read), self._read(place, known + added, read)
        if not before.drafts or len(before.drafts) != len(after.drafts):
            return None
        tail = self._difference(before.drafts[-1], after.drafts[-1])
        if tail is None:
            return None
        self._take(added)
        self._ends |= {name: _last(series) for name, series in tail.metrics.items()}
        lost = after.report.skipped_lines - before.report.skipped_lines
        return Growth(
            tail,
            after.drafts[-1].row_count - before.drafts[-1].row_count,
            self._size,
            self._digest.hexdigest()[:32],
            [f"skipped {lost:,} of the new lines"] if lost > 0 else [],
        )

    def _take(self, whole_lines: bytes) -> None:
        self._digest.update(whole_lines)
        self._size += len(whole_lines)
        self._lines += whole_lines.count(b"\n")

    def _renumbered(self, head_lines: int, left_out: int) -> Place:
        """An excerpt numbers a pipe's lines anew, and they must still find their arrival times."""
        arrivals = self._place.arrivals
        if arrivals is None:
            return self._place
        return replace(
            self._place, arrivals=lambda lines: arrivals(lines + left_out * (lines > head_lines))
        )

    def _read(self, place: Place, content: bytes, read: Callable[[Place], ParsedLog]) -> ParsedLog:
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as excerpt:
            excerpt.write(content)
        try:
            return read(replace(place, copy=excerpt.name))
        finally:
            os.unlink(excerpt.name)

    def _difference(self, before: Draft, after: Draft) -> Run | None:
        tail = after.points_from_row(before.row_count)
        if (
            tail is None
            or tail.summary
            or (after.digest() - points_digest(tail)) % 2**64 != before.digest()
            or state_of(after.run) != state_of(before.run)
            or (after.report.steps_from, after.report.times_from) != self._origins
        ):
            return None
        # The part left out may have held rows to number, or a clock that started again.
        name = max(before.run.metrics, key=lambda name: before.rows[name][-1], default="")
        if name not in self._ends:
            return None
        ours, whole = _last(before.run.metrics[name]), self._ends[name]
        step_shift, time_shift = whole.steps[0] - ours.steps[0], whole.times[0] - ours.times[0]
        if ours.values.tobytes() != whole.values.tobytes() or (step_shift and not self._numbered):
            return None
        moved = {id(series.steps): series.steps + step_shift for series in tail.metrics.values()}
        tail = shifted(tail, float(time_shift))
        metrics = {n: replace(s, steps=moved[id(s.steps)]) for n, s in tail.metrics.items()}
        for name, series in metrics.items():
            end = self._ends.get(name)
            if end is None or end.key != series.key or series.steps[0] <= end.steps[0]:
                return None
        return replace(self._run, metrics=metrics, end=max(tail.end, self._run.end))


def _last(series: Series) -> Series:
    """Copied, so that the run's arrays can be freed."""
    steps, values, times = series.steps[-1:], series.values[-1:], series.times[-1:]
    return Series(steps.copy(), values.copy(), times.copy(), key=series.key)
