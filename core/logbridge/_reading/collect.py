"""Turns what a reader yields into tables, with no Python work for each plain value."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._options import Options
from logbridge._reader import Columns, Curve, Facts, Item, NewRun, Reader, Restart, Row
from logbridge._reading.cells import Cells, sort_cells
from logbridge._reading.curves import interleave
from logbridge._reading.fingerprints import mix, salt_for, text_hash
from logbridge._reading.table import Column, Table
from logbridge._run import Ints
from logbridge._source.source import Source
from logbridge._vocabulary import key_kind

# No log can spell these keys: JSON and CSV keys are text.
_STEP, _TIME = -1, -2
_OWN_FIELDS = {_STEP: "step", _TIME: "time"}
_OPENING_ROWS = 64
_BATCH_VALUES = 20_000
_BATCH_BYTES = 8 * 2**20

Path = tuple[Any, ...]


class Collector:
    """Feed it one source, or several that are joined, then take the tables: one for each run."""

    def __init__(self, reader: Reader, options: Options) -> None:
        self._counters = {*reader.step_keys, options.step_key}
        self._clocks = {*reader.time_keys, options.time_key}
        self._tables: list[Table] = []
        self._begin(None)

    def _begin(self, name: str | None) -> None:
        self._name = name
        self._cells: dict[Path, Cells] = {}
        self._lines = array("q")
        self._hashes = array("Q")
        self._opening: list[dict[str, Any]] = []
        self._facts: list[tuple[int, Facts]] = []
        self._settings: dict[str, Any] = {}
        self._launches: list[int] = []
        self._files: list[tuple[int, str]] = []
        self._curves: list[Curve] = []
        self._unsettled = 0

    def feed(self, items: Iterable[Item], source: Source, *, joined: bool = False) -> None:
        if joined:
            self._files.append((len(self._lines), source.name))
            self._launches.append(len(self._lines))
        keys: list[Any] = []
        values: list[Any] = []
        ends: list[int] = []
        add_line, opening = self._lines.append, self._opening
        batch, bytes_limit = _BATCH_VALUES, _BATCH_BYTES
        for item in items:
            if isinstance(item, Row):
                keys += item.values
                values += item.values.values()
                if item.step is not None:
                    keys.append(_STEP)
                    values.append(item.step)
                if item.time is not None:
                    keys.append(_TIME)
                    values.append(item.time)
                if len(opening) < _OPENING_ROWS:
                    opening.append(dict(item.values))
                add_line(item.line or source.line)
                ends.append(size := len(keys))
                if size < batch and source._bytes_read < bytes_limit:
                    continue
            self._add_rows(keys, values, ends)
            keys, values, ends = [], [], []
            # Each key costs a few numpy calls a batch, so many keys need long batches.
            batch = _BATCH_VALUES + 100 * len(self._cells)
            bytes_limit = source._bytes_read + _BATCH_BYTES
            if not isinstance(item, Row):
                self._add_other(item)
                add_line, opening = self._lines.append, self._opening
        self._add_rows(keys, values, ends)
        if ends and source._ends_in_number and self._lines[-1] == source.line:
            source.warn(f"line {source.line} has no line end, so its last value may be cut short")

    def finish(self) -> list[Table]:
        self._end_table()
        return self._tables

    def _add_other(self, item: object) -> None:
        if isinstance(item, Columns):
            self._add_columns(item)
        elif isinstance(item, Curve):
            self._curves.append(item)
        elif isinstance(item, Facts):
            self._facts.append((len(self._lines), item))
        elif isinstance(item, Restart):
            self._launches.append(len(self._lines))
        elif isinstance(item, NewRun):
            files = [(0, name) for _, name in self._files[-1:]]
            early_facts = [] if self._lines or self._curves else self._facts
            self._end_table()
            self._begin(item.name)
            self._files, self._facts = files, early_facts
        else:
            raise TypeError(f"read() yielded {type(item).__name__}, not a logbridge.Row")

    def _new_rows(self, count: int) -> Ints:
        first = len(self._hashes)
        self._hashes.frombytes(bytes(8 * count))
        return np.arange(first, first + count, dtype=np.int64)

    def _add_rows(self, keys: list[Any], values: list[Any], ends: list[int]) -> None:
        if ends:
            self._distribute((), self._new_rows(len(ends)), np.diff(ends, prepend=0), keys, values)

    def _add_columns(self, item: Columns) -> None:
        count = max(map(len, item.values.values()), default=0)
        self._refuse_too_many((), item.values)
        self._unsettled = count - min(map(len, item.values.values()), default=0)
        rows = self._new_rows(count)
        lines = np.zeros(count) if item.lines is None else np.asarray(item.lines)
        self._lines.frombytes(lines.astype(np.int64).reshape(count).tobytes())
        for row in range(min(count, _OPENING_ROWS - len(self._opening))):
            cells = {key: column[row] for key, column in item.values.items() if row < len(column)}
            self._opening.append({key: cell for key, cell in cells.items() if str(cell)})
        for key, column in item.values.items():
            self._store((key,), rows[: len(column)], column)

    def _add_curves(self) -> None:
        steps, times, positions = interleave(self._curves)
        rows = self._new_rows(len(steps))
        self._lines.frombytes(bytes(8 * len(rows)))
        self._store((_STEP,), rows, steps)
        timed = ~np.isnan(times)
        self._store((_TIME,), rows[timed], times[timed])
        for key, (at, values) in positions.items():
            self._store((key,), rows[at], values)

    def _distribute(
        self, parent: Path, rows: Ints, widths: Ints, keys: list[Any], values: list[Any]
    ) -> None:
        """Store rows whose keys and values were laid end to end."""
        self._refuse_too_many(parent, keys)
        width = int(widths[0])
        if (widths == width).all() and keys == keys[:width] * len(rows):
            for offset, key in enumerate(keys[:width]):
                self._store((*parent, key), rows, values[offset::width])
            return
        codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
        coded = np.fromiter(map(codes.__getitem__, keys), np.int32, len(keys))
        order = np.argsort(coded, kind="stable")
        value_rows = np.repeat(rows, widths)[order]
        cells = np.fromiter(values, object, len(values))[order].tolist()
        bounds = pairwise([0, *np.cumsum(np.bincount(coded)).tolist()])
        for key, (start, end) in zip(codes, bounds, strict=True):
            self._store((*parent, key), value_rows[start:end], cells[start:end])

    def _refuse_too_many(self, parent: Path, keys: Collection[Any]) -> None:
        """Before any work is spent on them. The step and the clock are no metrics."""
        if len(self._cells) + len(keys) <= _limits.METRIC_NAMES:
            return
        new = {(*parent, key) for key in set(keys)}.difference(self._cells)
        if len(self._cells) + len(new) <= _limits.METRIC_NAMES or not new:
            return
        paths = [*self._cells, *new]
        kinds = Counter(key_kind(_spell(path)) for path in paths)
        axes = bool(kinds["step"] + kinds["epoch"]) + bool(kinds["clock"])
        if len(paths) - axes > _limits.METRIC_NAMES:
            raise _limits.too_many_names()

    def _store(self, path: Path, rows: Ints, cells: Any) -> None:
        found = sort_cells(cells)
        _limits.check_nesting(found.others, len(path))
        if len(found.numbers) or found.texts or found.others:
            self._cells_for(path).add(rows, cells, found)
            hashes, salt = np.frombuffer(self._hashes, np.uint64), salt_for(_spell(path))
            hashes[rows[found.number_at]] += mix(found.numbers, salt)
            if found.texts:
                texts = np.fromiter(map(text_hash, found.texts), np.uint64)
                hashes[rows[found.text_at]] += mix(texts, salt)
        if found.objects:
            self._store_objects(path, rows[found.object_at], found.objects)

    def _store_objects(self, path: Path, rows: Ints, objects: Sequence[Mapping[Any, Any]]) -> None:
        if len(path) >= _limits.NESTING:
            raise _limits.too_deep(self._lines[rows[0]])
        if len(path) == 1 and words.plain(str(path[0])) in words.SETTINGS_WORDS:
            for row, settings in zip(rows.tolist(), objects, strict=True):
                if settings != self._settings.get(path[0]):
                    self._settings[path[0]] = settings
                    self._facts.append((row, Facts(config=settings)))
            return
        keys = list(chain.from_iterable(objects))
        values = list(chain.from_iterable(inner.values() for inner in objects))
        self._distribute(path, rows, np.fromiter(map(len, objects), np.int64), keys, values)

    def _cells_for(self, path: Path) -> Cells:
        if path not in self._cells:
            key = _spell(path)
            word = words.plain(key)
            self._cells[path] = Cells(
                key,
                counter=path == (_STEP,) or key in self._counters or word in words.COUNTER_WORDS,
                all_text=path == (_TIME,)
                or key in self._clocks
                or word in words.NAME_WORDS + words.RUN_WORDS
                or words.clock_word(key)[0] in words.CLOCK_WORDS,
            )
        return self._cells[path]

    def _end_table(self) -> None:
        if self._curves:
            self._add_curves()
            self._facts = [
                (len(self._lines) if facts.summary else 0, facts) for _, facts in self._facts
            ]
        if not self._lines:
            return
        all_rows = np.arange(len(self._lines), dtype=np.int64)
        columns = {path: cells.finish(all_rows) for path, cells in self._cells.items()}
        hashes = np.frombuffer(self._hashes, np.uint64)
        table = Table(
            size=len(all_rows),
            steps=columns.pop((_STEP,), Column("step")),
            times=columns.pop((_TIME,), Column("time")),
            columns=list(columns.values()),
            lines=np.frombuffer(self._lines, np.int64),
            hashes=np.cumsum(mix(all_rows, hashes), out=hashes),
            opening=self._opening,
            facts=sorted(self._facts, key=lambda entry: entry[0]),
            launches=self._launches,
            files=self._files,
            name=self._name,
            unsettled=self._unsettled or int(bool(self._curves)),
        )
        self._tables.append(table)


def _spell(path: Path) -> str:
    path = (_OWN_FIELDS.get(path[0], path[0]), *path[1:])
    # JSON can hold half a surrogate pair, which no tracker can.
    return "/".join(map(str, path)).encode("utf-8", "replace").decode()
