"""Records whose step, or whose finer rows, lie a level down."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from logbridge import _vocabulary as words
from logbridge.syntax._nested.blocks import Block, Record, fields_of, whole


def reshaped(records: Iterable[Record], sample: Sequence[Record]) -> Iterable[Record]:
    """The records as flat rows. Most logs need nothing, which `sample` shows."""
    fields = fields_of(sample)
    envelopes = [] if any(map(is_axis, fields)) else _envelopes(fields)
    if envelopes:
        records = (_opened(record, envelopes) for record in records)
    finer = [key for key, values in fields.items() if _holds_steps(values)]
    return _with_inner_rows(records, finer) if finer else records


def is_axis(key: str) -> bool:
    return words.key_kind(key) in ("step", "epoch")


def _envelopes(fields: dict[str, list[Any]]) -> list[str]:
    """As `data` in `{"name": "loss", "data": {"step": 1, "value": 0.5}}`."""
    return [
        key
        for key, values in fields.items()
        if words.plain(key) not in words.SETTINGS_WORDS
        if not any(is_axis(f"{key}/{name}") for name in _keys(values[0]) if key.lower() == "time")
        if any(
            is_axis(name) and whole(each[name]) is not None
            for each in values
            for name in _keys(each)
            if not name.endswith("s")
        )
    ]


def _keys(value: Any) -> Iterable[str]:
    return value if type(value) is dict else ()


def _opened(record: Record, envelopes: list[str]) -> Record:
    row = dict(record)
    for key in envelopes:
        if type(inner := record.get(key)) is dict:
            whole_envelope = words.is_wrapper(key) and not words.split_word(key)
            lifted = [
                name
                for name in inner
                if whole_envelope or words.key_kind(name) in ("step", "epoch", "clock")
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
    return words.key_kind(inner.own_counter) != "epoch" or len(rows) == len(
        {str(row.get(inner.own_counter)) for row in rows}
    )


def _with_inner_rows(records: Iterable[Record], finer: list[str]) -> Iterator[Record]:
    for record in records:
        lists = {key: record[key] for key in finer if type(record.get(key)) is list}
        outer = {key: value for key, value in record.items() if key not in lists}
        counters = {key: value for key, value in outer.items() if is_axis(key)}
        for key, rows in lists.items():
            split = words.split_word(key)
            for row in rows:
                yield counters | {
                    f"{split or key}/{name}"
                    if (split or name in outer)
                    and words.key_kind(name) not in ("step", "epoch", "count", "clock")
                    and not words.leading_split(name)
                    else name: value
                    for name, value in (row.items() if type(row) is dict else ())
                }
        yield outer
