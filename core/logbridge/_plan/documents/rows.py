"""Records whose step, or whose finer rows, lie a level down."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from logbridge import _vocabulary as words
from logbridge._plan.documents.blocks import Block, Record, fields_of, is_counter_or_clock, whole


def reshaped(records: Iterable[Record], sample: Sequence[Record]) -> Iterable[Record]:
    """The records as flat rows. Most logs need nothing, which `sample` shows."""
    envelopes, finer = nestings(sample)
    if envelopes:
        records = (_opened(record, envelopes) for record in records)
    return _with_inner_rows(records, finer) if finer else records


def nestings(sample: Sequence[Record]) -> tuple[list[str], list[str]]:
    """The keys under which the step lies, and those that hold finer rows."""
    fields = fields_of(sample)
    envelopes = [] if any(map(is_axis, fields)) else _envelopes(fields)
    return envelopes, [key for key, values in fields.items() if _holds_steps(values)]


def is_axis(key: str) -> bool:
    return words.key_kind(key) in ("step", "epoch")


def states_a_step(record: Any) -> bool:
    """`epochs` does not: it says how many there are."""
    keys = record if type(record) is dict else ()
    return any(whole(record[k]) is not None and is_axis(k) and not k.endswith("s") for k in keys)


def _envelopes(fields: dict[str, list[Any]]) -> list[str]:
    """As `data` in `{"name": "loss", "data": {"step": 1, "value": 0.5}}`."""
    return [
        key
        for key, values in fields.items()
        if words.plain(key) not in words.SETTINGS_WORDS and any(map(states_a_step, values))
    ]


def _opened(record: Record, envelopes: list[str]) -> Record:
    row = dict(record)
    for key in envelopes:
        if type(inner := record.get(key)) is dict:
            whole_envelope = words.is_wrapper(key) and not words.split_word(key)
            lifted = [
                name
                for name in inner
                if whole_envelope or is_counter_or_clock(name)
                if row.get(name, inner[name]) == inner[name]
            ]
            row[key] = {name: value for name, value in inner.items() if name not in lifted}
            row |= {name: inner[name] for name in lifted}
    return row


def _holds_steps(values: list[Any]) -> bool:
    """As `batches` in `{"epoch": 1, "batches": [{"step": 10, "loss": 0.5}, ...]}`."""
    lists = [each for each in values if type(each) is list and each and type(each[0]) is dict]
    rows = [row for each in lists[:3] for row in each[:30] if type(row) is dict]
    inner = Block((), rows, is_records=True)
    if not rows or not inner.own_counter or not any(map(words.is_result, inner.names)):
        return False
    # Each round of a federated training lists its clients' epochs, which count no step of its own.
    steps = {str(row.get(inner.own_counter)) for row in rows}
    return words.key_kind(inner.own_counter) != "epoch" or len(steps) == len(rows)


def _with_inner_rows(records: Iterable[Record], finer: list[str]) -> Iterator[Record]:
    for record in records:
        lists = {key: record[key] for key in finer if type(record.get(key)) is list}
        outer = {key: value for key, value in record.items() if key not in lists}
        counters = {key: value for key, value in outer.items() if is_axis(key)}
        for key, rows in lists.items():
            for row in rows:
                fields = row.items() if type(row) is dict else ()
                yield counters | {_inner_key(key, name, outer): value for name, value in fields}
        yield outer


def _inner_key(holder: str, key: str, outer: Record) -> str:
    """A batch's `loss` must not share a curve with its epoch's."""
    split = words.split_word(holder)
    is_shared = words.key_kind(key) in ("step", "epoch", "count", "clock")
    if is_shared or words.split_of(key) or not (split or key in outer):
        return key
    return f"{split or holder}/{key}"
