"""Gathers the rows of one run into a table, with no Python work for each plain value."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._attachment import Attachment
from logbridge._model import Ints, Mask
from logbridge._options import LogOptions
from logbridge._parsing.streams import Role, Stream, merged
from logbridge._parsing.table_blocks import SparseCells
from logbridge._parsing.text.scan import padded
from logbridge._reader import Columns, Curve, Facts, Reader, Restart
from logbridge._records.batches import OPENING_ROWS, RANK, STEP, TIME, Batch, ByKey, by_key
from logbridge._records.cells import Cells, CellsByType, cells_by_type
from logbridge._records.curves import interleave, number_stepless
from logbridge._records.hashes import mix, salt_for, text_hash
from logbridge._records.lists import ListCells
from logbridge._records.table import Column, Table
from logbridge._source.place import Place
from logbridge._vocabulary import key_kind

if TYPE_CHECKING:
    from logbridge._parsing.text.transcript import Transcript

_OWN_FIELDS = {STEP: "step", TIME: "time", RANK: "rank"}
_ITEMS = -5
"""In a path, it stands between a list and the position of an item."""
_STAMPS_AT_ONCE = 8192

KeyPath = tuple[Any, ...]


class TableBuilder:
    def __init__(self, name: str | None, reader: Reader, options: LogOptions) -> None:
        self.lines = array("q")
        self.opening: list[dict[str, Any]] = []
        self.facts: list[tuple[int, Facts]] = []
        self.files: list[tuple[int, Place]] = []
        self.curves: list[Curve] = []
        self.attachments: list[Attachment] = []
        self.cells: dict[KeyPath, Cells] = {}
        self.keeps_steps = False
        """Whether a curve with all its points at one step stays so, and is not numbered."""
        self._name = name
        self._opens_lists = reader.lists_are_metrics
        self._counters = {*reader.step_keys, options.step_key}
        self._clocks = {*reader.time_keys, options.time_key}
        self._hashes = array("Q")
        self._settings: dict[str, Any] = {}
        self._launches: list[tuple[int, Restart]] = []
        self._open_rows = 0
        self._added_later: list[tuple[int, int, int]] = []
        """For each file with rows of both sorts: where the reader's begin and end, and its end."""
        self._printed: dict[object, list[Stream]] = {}
        self._quote: Callable[[int], str] = str
        self._lists: dict[KeyPath, ListCells] = {}

    def add_item(self, item: Facts | Restart) -> None:
        """Note an item that comes before the next row."""
        if isinstance(item, Facts):
            self.facts.append((len(self.lines), item))
        else:
            self._launches.append((len(self.lines), item))

    def add_transcript(self, text: Transcript, share: Mask, since: int) -> None:
        """Add that `share` of its messages to the rows that its reader gave from `since` on."""
        scan, first = text.scan, len(self.lines)
        used = np.zeros(len(scan), bool)
        for stream in filter(None, (*text.streams, text.dialect)):
            used[stream.at] = True
        at = np.flatnonzero(used := used & share)
        if not len(at):
            return
        if since < first:
            # A launch after the reader's last row would fall on the first of these.
            self._launches = [launch for launch in self._launches if launch[0] < first]
            self._added_later.append((since, first, first + len(at)))
        self._add_times(text, at, self._new_rows(len(at)), beside_rows=since < first)
        self.lines.frombytes(scan.lines[at].tobytes())
        self._quote = scan.quote
        row_of = first + np.cumsum(used) - used

        def placed(stream: Stream) -> Stream:
            stream = stream.only(share[stream.at])
            return stream.moved(row_of.__getitem__) if first or len(at) < len(scan) else stream

        for stream in text.streams:
            if share[stream.at].any():
                self._printed.setdefault(stream.statement, []).append(placed(stream))
        if text.dialect and share[text.dialect.at].any():
            dialect = placed(text.dialect)
            self._refuse_too_many((), [each.key for each in dialect.fields])
            for each in dialect.fields:
                self._store((STEP if each.role is Role.STEP else each.key,), each.at, each.values)
            if scan.ranks:
                ranks = padded(scan.ranks, len(scan))[at[dialect.at - first]]
                self._store((RANK,), dialect.at[~np.isnan(ranks)], ranks[~np.isnan(ranks)])

    def _add_times(self, text: Transcript, at: Ints, rows: Ints, *, beside_rows: bool) -> None:
        """Times of the user's lines alone would stand in for a dialect's clock."""
        scan = text.scan
        times = [scan.time_at(each) for each in text.dialect.at[-9:]] if text.dialect else []
        is_alone = not (beside_rows or text.dialect)
        if scan.stamps and (is_alone or (TIME,) in self.cells or str in map(type, times)):
            texts = np.array(scan.stamps, object)[at[at < len(scan.stamps)]]
            stamped = np.flatnonzero(texts)
            for start in range(0, len(stamped) or 1, _STAMPS_AT_ONCE):
                stamps = texts[some := stamped[start : start + _STAMPS_AT_ONCE]].tolist()
                found = CellsByType(np.empty(0), [], stamps, slice(None))
                self._cells_for((TIME,)).add(rows[some], stamps, found)
        if scan.clock and (
            is_alone or (words.LOG_CLOCK,) in self.cells or float in map(type, times)
        ):
            seconds = padded(scan.clock, len(scan))[at]
            self._store((words.LOG_CLOCK,), rows[~np.isnan(seconds)], seconds[~np.isnan(seconds)])

    def _new_rows(self, count: int) -> Ints:
        first = len(self._hashes)
        self._hashes.frombytes(bytes(8 * count))
        return np.arange(first, first + count, dtype=np.int64)

    def add_batch(self, batch: Batch) -> None:
        first = len(self._hashes)
        self._hashes.frombytes(bytes(8 * len(batch.lines)))
        self.lines.frombytes(batch.lines.tobytes())
        self.opening += batch.opening[: OPENING_ROWS - len(self.opening)]
        self._distribute((), batch.by_key, first)

    def add_columns(self, item: Columns) -> None:
        count = max(map(len, item.values.values()), default=0)
        self._refuse_too_many((), item.values)
        self._open_rows = count - min(map(len, item.values.values()), default=0)
        rows = self._new_rows(count)
        lines = np.zeros(count) if item.lines is None else np.fromiter(item.lines, np.int64)
        self.lines.frombytes(lines.astype(np.int64).reshape(count).tobytes())
        for row in range(min(count, OPENING_ROWS - len(self.opening))):
            cells = {key: column[row] for key, column in item.values.items() if row < len(column)}
            self.opening.append(
                {key: cell for key, cell in cells.items() if not isinstance(cell, str) or cell}
            )
        for key, column in item.values.items():
            if isinstance(column, SparseCells):
                self._store((key,), rows[column.at], column.filled)
            else:
                self._store((key,), rows[: len(column)], column)

    def _add_curves(self) -> None:
        curves, stepless = (self.curves, []) if self.keeps_steps else number_stepless(self.curves)
        if stepless:
            how = f"{', '.join(stepless[:3])} logged at one step only, and so numbered from 0"
            self.facts.append((0, Facts(steps_inferred=how)))
        steps, times, positions = interleave(curves)
        rows = self._new_rows(len(steps))
        self.lines.frombytes(bytes(8 * len(rows)))
        self._store((STEP,), rows, steps)
        has_times = ~np.isnan(times)
        self._store((TIME,), rows[has_times], times[has_times])
        for key, (at, values) in positions.items():
            self._store((key,), rows[at], values)

    def _distribute(self, parent: KeyPath, cells_by_key: ByKey, first_row: int = 0) -> None:
        self._refuse_too_many(parent, cells_by_key)
        for key, (rows, cells) in cells_by_key.items():
            self._store((*parent, key), rows + first_row, cells)

    def _refuse_too_many(self, parent: KeyPath, keys: Collection[Any]) -> None:
        """Before any work is spent on them. The step and the clock are no metrics."""
        if len(self.cells) + len(keys) <= _limits.METRIC_NAMES:
            return
        new = {(*parent, key) for key in set(keys)}.difference(self.cells)
        if len(self.cells) + len(new) <= _limits.METRIC_NAMES or not new:
            return
        paths = [*self.cells, *new]
        kinds = Counter(key_kind(_spell(path)) for path in paths)
        axes = bool(kinds["step"] + kinds["epoch"]) + bool(kinds["clock"])
        if len(paths) - axes > _limits.METRIC_NAMES:
            raise _limits.too_many_names()

    def _store(self, path: KeyPath, rows: Ints, cells: Any) -> None:
        found = cells_by_type(cells)
        _limits.check_nesting(found.others, len(path))
        if len(found.numbers) or found.texts or found.others:
            self._cells_for(path).add(rows, cells, found)
            hashes, salt = np.frombuffer(self._hashes, np.uint64), salt_for(_spell(path))
            hashes[rows[found.number_at]] += mix(found.numbers, salt)
            if found.texts:
                known = {text: text_hash(text) for text in set(found.texts)}
                texts = np.fromiter(map(known.__getitem__, found.texts), np.uint64)
                hashes[rows[found.text_at]] += mix(texts, salt)
        if found.others and self._opens_lists and not words.is_no_curve(str(path[-1])):
            lists = self._lists.setdefault(path, ListCells())
            opened = zip(found.other_at, map(lists.opened, found.others), strict=True)
            if items := {at: item for at, item in opened if item}:
                self._store_objects((*path, _ITEMS), rows[list(items)], list(items.values()))
        if found.objects:
            self._store_objects(path, rows[found.object_at], found.objects)

    def _store_objects(
        self, path: KeyPath, rows: Ints, objects: Sequence[Mapping[Any, Any]]
    ) -> None:
        if len(path) >= _limits.NESTING:
            raise _limits.too_deep(self.lines[rows[0]])
        if len(path) == 1 and words.plain(str(path[0])) in words.SETTINGS_WORDS:
            for row, settings in zip(rows.tolist(), objects, strict=True):
                if settings != self._settings.get(path[0]):
                    self._settings[path[0]] = settings
                    self.facts.append((row, Facts(config=settings)))
            return
        keys = list(chain.from_iterable(objects))
        values = list(chain.from_iterable(inner.values() for inner in objects))
        self._distribute(path, by_key(rows, np.fromiter(map(len, objects), np.int64), keys, values))

    def _cells_for(self, path: KeyPath) -> Cells:
        if path not in self.cells:
            key = _spell(path)
            word = words.plain(key)
            self.cells[path] = Cells(
                key,
                counter=path == (STEP,) or key in self._counters or word in words.COUNTER_WORDS,
                all_text=path == (TIME,)
                or key in self._clocks
                or word in words.NAME_WORDS
                or words.names_a_run(key)
                or words.clock_word(key)[0] in words.CLOCK_WORDS,
            )
        return self.cells[path]

    def finish(self) -> Table | None:
        if self.curves:
            self._add_curves()
            self.facts = [
                (len(self.lines) if facts.summary else 0, facts) for _, facts in self.facts
            ]
        if not self.lines:
            return None
        all_rows = np.arange(len(self.lines), dtype=np.int64)
        columns = {path: cells.finish(all_rows) for path, cells in self.cells.items()}
        self._settle_lists(columns)
        printed = [each for same in self._printed.values() for each in _across_files(same)]
        lines, hashes = np.frombuffer(self.lines, np.int64), np.frombuffer(self._hashes, np.uint64)
        if self._added_later:
            order = self._sort_by_line(lines, list(columns.values()))
            lines, hashes, moved = lines[order], hashes[order], np.argsort(order)
            printed = [stream.moved(moved.__getitem__) for stream in printed]
        own = {name: columns.pop((path,), Column(name)) for path, name in _OWN_FIELDS.items()}
        return Table(
            size=len(all_rows),
            steps=own["step"],
            times=own["time"],
            ranks=own["rank"],
            columns=list(columns.values()),
            lines=lines,
            hashes=hashes if printed else np.cumsum(mix(all_rows, hashes), out=hashes),
            opening=self.opening,
            facts=sorted(self.facts, key=lambda entry: entry[0]),
            launches=sorted(row for row, _ in self._launches),
            resumes=sorted(row for row, launch in self._launches if launch.resumed),
            files=self.files,
            printed=printed,
            quote=self._quote,
            name=self._name,
            attachments=self.attachments,
            open_rows=self._open_rows or int(bool(self.curves)),
        )

    def _settle_lists(self, columns: dict[KeyPath, Column]) -> None:
        """Keep either the items of a key's lists or the count of those lists."""
        taken = {p for p, lists in self._lists.items() if lists.are_metrics(len(self.lines))}
        for path in [path for path in columns if _ITEMS in path]:
            holders = [path[:at] for at, key in enumerate(path) if key == _ITEMS]
            if not taken.issuperset(holders):
                del columns[path]
            elif self._lists[holders[-1]].lengths == {1} and not len(columns[holders[-1]].rows):
                columns[path].key = _spell((*holders[-1], *path[len(holders[-1]) + 2 :]))
        for path in taken & columns.keys():
            columns[path].listed = 0
            del columns[path].others["list"]

    def _sort_by_line(self, lines: Ints, columns: list[Column]) -> Ints:
        """Put the rows that were added later among the reader's, which keep their own order."""
        order = np.arange(len(lines))
        for first, middle, end in self._added_later:
            reached = np.append(np.maximum.accumulate(lines[first:middle]), lines[middle:end])
            order[first:end] = first + np.argsort(reached, kind="stable")
        moved = np.append(np.argsort(order), len(order))
        for column in columns:
            column.move_rows(moved)
        file_starts = {first for first, _ in self.files}
        self.facts = [(int(moved[row - 1]) + 1 if row else 0, facts) for row, facts in self.facts]
        self._launches = [
            (row if row in file_starts else int(moved[row]), item) for row, item in self._launches
        ]
        return order


def _across_files(streams: list[Stream]) -> list[Stream]:
    """Joined files print by the same statements."""
    in_turn = all(before.at[-1] < after.at[0] for before, after in pairwise(streams))
    return [merged(streams)] if in_turn else streams


def _spell(path: KeyPath) -> str:
    path = (_OWN_FIELDS.get(path[0], path[0]), *(key for key in path[1:] if key != _ITEMS))
    # JSON can hold half a surrogate pair, which no tracker can.
    return "/".join(map(str, path)).encode("utf-8", "replace").decode()
