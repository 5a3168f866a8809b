"""Lays one run's curves out as rows, each value at its own counter."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any

from logbridge import _vocabulary as words
from logbridge._plan.documents.blocks import Block, Record, is_counter_or_clock, whole
from logbridge._plan.documents.names import key_in
from logbridge._reader import Columns, Facts, Item, Row

_RAGGED = (
    "the lists differ in length, so those with no steps of their own are each numbered from 0; "
    "points of one number need not be from one step"
)


@dataclass
class _CurveTable:
    """Curves that share their steps."""

    size: int
    counter: str
    """The field that counts them, or the name of `steps`."""
    steps: list[int] | None = None
    columns: dict[str, list[Any]] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)

    def rows(self) -> Iterable[Record]:
        cells = zip(*self.columns.values(), strict=True)
        return self.records or (dict(zip(self.columns, row, strict=True)) for row in cells)

    def column(self, key: str) -> list[Any]:
        return self.columns.get(key) or [record.get(key) for record in self.records]

    @property
    def has_usual_counter(self) -> bool:
        return self.steps is None and words.plain(self.counter) in words.COUNTER_WORDS


def run_items(names: dict[Block, str], labels: list[Block], warnings: list[str]) -> Iterator[Item]:
    """`labels` are the lists of text, such as timestamps, that may go with a curve."""
    tables = _tables(names, labels)
    uncounted = [table for table in tables if not table.counter and table.steps is None]
    if uncounted and len({table.size for table in tables}) > 1:
        warnings.append(_RAGGED)
    for block, name in names.items():
        if block.counters and len(block.counters[0]) > len(block):
            counter = block.counters[0].path[-1]
            warnings.append(
                f'"{name}" and "{counter}" differ in length; the last step has no value'
            )
    if len(tables) == 1 and tables[0].records and (uncounted or tables[0].has_usual_counter):
        yield from (Row(None, record) for record in tables[0].records)
    elif (len(uncounted) == len(tables) and _has_no_gap(tables)) or (
        len(tables) == 1 and tables[0].has_usual_counter
    ):
        yield Columns({key: column for table in tables for key, column in _columns(table).items()})
    elif shared := _shared_counter(tables):
        steps = [[whole(step) for step in table.column(shared)] for table in tables]
        yield from (Row(None, row) for _, row in _in_order(tables, steps))
    else:
        yield Facts(counted_by=tuple(dict.fromkeys(filter(None, (t.counter for t in tables)))))
        for step, row in _in_order(tables, list(map(_own_steps, tables))):
            yield Row(step, row)


def _tables(names: dict[Block, str], labels: list[Block]) -> list[_CurveTable]:
    tables: dict[object, _CurveTable] = {}
    texts: dict[object, list[Block]] = {}
    for label in labels:
        texts.setdefault(label.parent_and_length, []).append(label)
    for block, name in names.items():
        counter = (
            block.counters[0].path[-1] if block.counters else block.own_counter or block.counter
        )
        if block.is_records:
            rows = _renamed(block, name)
            if block.counters:
                rows = [
                    {counter: s} | r for s, r in zip(block.counters[0].items, rows, strict=False)
                ]
            tables[block] = _CurveTable(len(block), counter, block.steps, records=rows)
            continue
        axis = id(block.counters[0]) if block.counters else block.steps and tuple(block.steps)
        table = tables.setdefault((len(block), axis), _CurveTable(len(block), counter, block.steps))
        usual = [c for c in block.counters if words.plain(c.path[-1]) in words.COUNTER_WORDS]
        for other in (*block.counters[:1], *usual, *texts.get(block.parent_and_length, ())):
            table.columns.setdefault(other.path[-1], other.items[: len(block)])
        is_clock = block.path and words.key_kind(block.path[-1]) == "clock"
        key = block.path[-1] if is_clock and block.path[-1] not in table.columns else name
        table.columns[key] = block.items
    # An evaluation follows the training of its step.
    return sorted(tables.values(), key=_evaluates)


def _has_no_gap(tables: list[_CurveTable]) -> bool:
    """Whether every position has a value, so that the host's row numbers are the positions."""
    longest = max(tables, key=lambda table: table.size)
    return any(set(map(type, column)) <= {int, float} for column in _columns(longest).values())


def _evaluates(table: _CurveTable) -> bool:
    keys = [key for key in table.columns or table.records[0] if words.is_result(key)]
    return bool(keys) and all(map(words.names_evaluation, keys))


def _renamed(block: Block, prefix: str) -> list[Record]:
    """Counters, clocks and labels keep their keys, by which the host knows them."""
    is_long = any(words.plain(key) in words.NAME_WORDS for key in block.texts)
    if not prefix or (is_long and block.names == [block.key]):
        return block.items
    keys = {
        key: key_in(prefix, key)
        for key in set(chain.from_iterable(block.items)) - {block.own_counter, *block.texts}
        if not is_counter_or_clock(key)
    }
    return [{keys.get(key, key): value for key, value in row.items()} for row in block.items]


def _columns(table: _CurveTable) -> dict[str, list[Any]]:
    keys = table.columns or dict.fromkeys(chain.from_iterable(table.records))
    return {key: table.column(key) for key in keys}


def _shared_counter(tables: list[_CurveTable]) -> str | None:
    """A counter that all have, if none has another than it and one finer one."""
    if not all(table.has_usual_counter for table in tables):
        return None
    *finer, shared = sorted({table.counter for table in tables}, key=words.counter_rank)
    on_all = all(shared in (table.columns or table.records[0]) for table in tables)
    return shared if on_all and len(finer) <= 1 else None


def _own_steps(table: _CurveTable) -> list[int | None]:
    """Takes the counter out of the table."""
    if table.steps is not None or not table.counter:
        return list(table.steps or range(table.size))
    steps = [whole(step) for step in table.column(table.counter)]
    table.columns.pop(table.counter, None)
    table.records = [{k: v for k, v in row.items() if k != table.counter} for row in table.records]
    return steps


def _in_order(
    tables: list[_CurveTable], steps: list[list[int | None]]
) -> Iterator[tuple[int | None, Record]]:
    """The rows as they were logged, so that a history which has grown begins as it did."""
    sort_keys = list(map(_sort_keys, steps))
    streams = [
        zip(*each, strict=True)
        for each in zip(sort_keys, steps, (t.rows() for t in tables), strict=True)
    ]
    # Where only some went back, as at a resume, their order among the others is unknown.
    same_returns = len({each[-1][0] for each in sort_keys}) == 1
    merged = heapq.merge(*streams, key=lambda entry: entry[0]) if same_returns else chain(*streams)
    return ((step, row) for _, step, row in merged)


def _sort_keys(steps: list[int | None]) -> list[tuple[int, int]]:
    """For each row, how often the steps have gone back, and its step or the latest."""
    sort_keys = [(0, steps[0] or 0)]
    for _, step in pairwise(steps):
        returns, latest = sort_keys[-1]
        sort_keys.append((returns, latest) if step is None else (returns + (step < latest), step))
    return sort_keys
