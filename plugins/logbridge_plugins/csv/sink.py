"""Every point in one table of run, metric, step, time and value.

A table has no place for marks, so they are in a file beside it. A run is listed there as
incomplete before its rows are touched, and as complete after.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from logbridge import Held, LogbridgeError, Run, Sink
from logbridge_plugins.csv import cells


class CsvSink(Sink):
    """One table of run, metric, step, time and value (default logbridge.csv)."""

    name = "csv"
    # The table holds no settings, so new ones are no reason to write it again.
    adds_later = ("config",)
    holds_repeats = True

    def open(self) -> None:
        self._table = Path(self.target.where or "logbridge.csv").expanduser().resolve()
        self._marks_file = self._table.with_name(self._table.name + ".marks.json")
        self._prefix = f"{self.target.project}/" if self.target.project else ""
        self._pending: list[Run] = []
        self._obsolete: set[bytes] = set()
        self._removed: set[str] = set()
        self._index: tuple[object, dict[bytes, list[list[int]]]] = (None, {})
        self.address = str(self._table)
        self.lock_file = str(self._table.with_name(f".{self._table.name}.lock"))
        self.paths = [self.address, str(self._marks_file), self.lock_file]

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        self._pending, self._obsolete, self._removed = [], set(), set()
        return self._held(names, self._marks())

    def all_runs(self) -> Sequence[Held]:
        marks = self._marks()
        names = [
            name.removeprefix(self._prefix)
            for name, entry in marks["runs"].items()
            if name.startswith(self._prefix) and isinstance(entry, list) and len(entry) == 2
        ]
        return list(self._held(names, marks).values())

    def write(self, run: Run) -> None:
        self._pending.append(run)

    def append(self, tail: Run, held: Held) -> None:
        self._pending.append(tail)

    def replace(self, run: Run, held: Held) -> None:
        self._obsolete.add(cells.encoded(self._prefix + run.name))
        self._pending.append(run)

    def remove_run(self, held: Held) -> str:
        self._obsolete.add(cells.encoded(self._prefix + held.name))
        self._removed.add(self._prefix + held.name)
        return ""

    def flush(self) -> Mapping[str, str]:
        runs, self._pending = self._pending, []
        removed, self._removed = self._removed, set()
        if not (runs or removed):
            return {}
        self._table.parent.mkdir(parents=True, exist_ok=True)
        marks = self._marks()
        untouched = marks.get("size") == self._size()
        cut_off = not all(complete for _, complete in marks["runs"].values())
        marks["rowless"] = self._rowless(marks, runs)
        self._store_marks(marks, runs, None)
        new_lines = (
            lines for run in runs for lines in cells.lines_of(run, self._prefix + run.name)
        )
        if untouched and self._size() and not self._obsolete:
            self._extend(new_lines)
        else:
            _replace_file(self._table, self._kept_lines(drop_torn=cut_off), new_lines)
        marks["runs"] = {name: each for name, each in marks["runs"].items() if name not in removed}
        marks["rowless"] = [name for name in marks["rowless"] if name not in removed]
        # Strangers' rows stay unknown to the marks, so such a table must be searched each time.
        known = {cells.encoded(name) for name in marks["runs"].keys() - marks["rowless"]}
        all_known = untouched or self._spans().keys() == known
        self._store_marks(marks, runs, self._size() if all_known else -1)
        return {}

    def read(self, held: Held) -> Run:
        return Run(name=held.name, metrics=cells.series_in(self._lines_of(held)))

    def added_by_others(self, held: Held) -> Sequence[str]:
        notes = (line for line in self._lines_of(held) if cells.point_in(line) is None)
        return [f"the row {line.decode('utf-8', 'replace').strip()[:80]}" for line in notes]

    def losses(self, run: Run) -> Sequence[str]:
        notes = ["the table has no place for settings"] if run.config else []
        names = [
            name
            for name in (run.name, *run.metrics)
            if cells.encoded(name).lstrip(b'"')[:1] == b"'"
        ]
        if names:
            notes.append(f"{', '.join(names[:5])}: written after a ' so as to be no formula")
        return notes

    def view(self, metrics: Sequence[str]) -> str:
        return str(self._table)

    def _lines_of(self, held: Held) -> Iterator[bytes]:
        with self._table.open("rb") as file:
            for start, end in self._spans().get(cells.encoded(self._prefix + held.name), ()):
                file.seek(start)
                while start < end and (text := file.readline()):
                    start += len(text)
                    # A kill may have torn the last one.
                    lines = text.splitlines(keepends=True)
                    yield from lines if held.complete else (n for n in lines if n.endswith(b"\n"))

    def _held(self, names: Sequence[str], marks: dict[str, Any]) -> dict[str, Held]:
        # Only a table that is not as logbridge left it can hold strangers, or lack a marked run.
        present = None if marks.get("size") == self._size() else self._spans()
        held, rowless = {}, set(marks.get("rowless", ()))
        for name in names:
            entry = marks["runs"].get(self._prefix + name)
            if present is None or self._prefix + name in rowless:
                in_table = bool(entry)
            else:
                in_table = cells.encoded(self._prefix + name) in present
            if in_table:
                mark, complete = entry or (None, True)
                held[name] = Held(name=name, mark=mark, complete=complete)
        return held

    def _size(self) -> int:
        return self._table.stat().st_size if self._table.exists() else 0

    def _marks(self) -> dict[str, Any]:
        if not self._size() or not self._marks_file.exists():
            return {"version": 1, "size": 0, "runs": {}}
        try:
            return dict(json.loads(self._marks_file.read_bytes()))
        except (ValueError, TypeError):
            raise LogbridgeError(f"{self._marks_file} is damaged; import to a new file") from None

    def _rowless(self, marks: dict[str, Any], runs: list[Run]) -> list[str]:
        """The runs with no metrics, which only the marks can show, once these are written."""
        names = set(marks.get("rowless", ()))
        for run in runs:
            name = self._prefix + run.name
            if run.metrics or run.summary:
                names.discard(name)
            elif name not in marks["runs"] or cells.encoded(name) in self._obsolete:
                names.add(name)
        return sorted(names)

    def _store_marks(self, marks: dict[str, Any], runs: list[Run], size: int | None) -> None:
        """With no `size`, the write is only beginning, and a run keeps the mark of its rows."""
        for name, mark in ((self._prefix + run.name, run.mark) for run in runs):
            before = marks["runs"].get(name, [mark])[0]
            marks["runs"][name] = [before, False] if size is None else [mark, True]
        _replace_file(self._marks_file, iter([json.dumps(marks | {"size": size}).encode()]))

    def _extend(self, lines: Iterator[bytes]) -> None:
        size = self._size()
        try:
            with self._table.open("ab") as file:
                file.writelines(lines)
        except BaseException:
            os.truncate(self._table, size)
            raise

    def _lines(self) -> Iterator[bytes]:
        if self._size():
            with self._table.open("rb") as file:
                header = next(file)
                if header.strip().removeprefix(b"\xef\xbb\xbf") != cells.HEADER.strip():
                    raise LogbridgeError(f"{self._table} holds another table; name a new file")
                yield header
                yield from file

    def _kept_lines(self, drop_torn: bool) -> Iterator[bytes]:
        lines = self._lines()
        yield next(lines, cells.HEADER)
        for line in lines:
            if cells.run_of(line) not in self._obsolete and (line.endswith(b"\n") or not drop_torn):
                yield line if line.endswith(b"\n") else line + b"\n"

    def _spans(self) -> dict[bytes, list[list[int]]]:
        """Where each run's lines are. It is found once for each state of the file."""
        status = self._table.stat() if self._size() else None
        state = status and (status.st_size, status.st_mtime_ns, status.st_ino)
        if self._index[0] != state:
            spans: dict[bytes, list[list[int]]] = {}
            lines = self._lines()
            at, previous = len(next(lines, b"")), None
            for line in lines:
                if (run := cells.run_of(line)) != previous:
                    spans.setdefault(run, []).append([at, at])
                at, previous = at + len(line), run
                spans[run][-1][1] = at
            self._index = state, spans
        return self._index[1]


def _replace_file(path: Path, *contents: Iterator[bytes]) -> None:
    part = path.with_name(f".{path.name}.part")
    try:
        with part.open("wb") as file:
            for content in contents:
                file.writelines(content)
        try:
            part.replace(path)
        except PermissionError:
            raise LogbridgeError(
                f"{path} cannot be replaced; close it, and run this again"
            ) from None
    finally:
        part.unlink(missing_ok=True)
