"""One walk over a document, which lists each sequence in it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import chain, compress, zip_longest
from typing import Any

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._parsing.numbers import count_numbers
from logbridge._parsing.times import parse_date
from logbridge._plan.documents import matrices
from logbridge._plan.documents.blocks import (
    MOST_FOLDS,
    SAMPLE,
    Block,
    Contents,
    KeyPath,
    NumberedRunKey,
    Record,
    RunKey,
    all_are,
    fields_of,
    holds_number,
    is_counter,
    whole,
)
from logbridge._plan.documents.rows import reshaped

_INDEX = re.compile(r"(?:([^\W\d]+?)[ _=:-]*)?(\d{1,18})(?:\.0|/\d+)?")
_HEADERS = ("columns", "header", "headers", "fields")
_ROWS_TO_JUDGE = 8


def walk(data: Any) -> Contents:
    found = Contents()
    _visit(data, (), found)
    return found


def holds_trainings(records: Sequence[Record]) -> bool:
    """Whether each record is a whole training with its history, and no row of one."""
    sample = [(record, _histories(record)) for record in records[:_ROWS_TO_JUDGE]]
    lists = [found[0] for _, found in sample if found]
    if not lists or 2 * len(lists) < len(sample):
        return False
    rows = Block((), list(records[:SAMPLE]), is_records=True)
    label = _label_keys(rows.fields, len(rows))
    counter = rows.own_counter
    # A training may state how many epochs it had, and a row may hold the history so far.
    if counter and not counter.endswith("s") and not any(map(words.names_a_run, label)):
        stated = [(whole(row.get(counter)) or 0, len(own[0])) for row, own in sample if own]
        grows = len(set(map(len, lists))) > 1 or len(lists) < len(sample)
        return grows and all(0 <= size - count <= 1 for count, size in stated)
    if label or lists[0].is_records or lists[0].steps or len(lists) < 2:
        return True
    are_folds = len(records) <= MOST_FOLDS and words.is_loss(lists[0].key)
    return are_folds or not matrices.are_rows([block.items for block in lists], len(records))


def _histories(record: Record) -> list[Block]:
    found = Contents()
    _mapping({k: v for k, v in record.items() if isinstance(v, dict | list)}, (), found)
    has_settings = any(words.plain(key) in (*words.SETTINGS_WORDS, "params") for key in record)
    return [
        block
        for block in found.blocks
        if len(block) > 1 and not block.is_text and not block.is_data
        if block.is_counted
        or any(map(words.is_result, block.names))
        or any(map(words.names_a_history, block.path))
        or is_counter(block.path[-1] if block.path else "", block.items)
        or (has_settings and len(block.path) == 1 and type(block.items[0]) is float)
    ]


def _label_keys(fields: dict[str, list[Any]], count: int) -> list[str]:
    """The fields that tell trainings apart: a name, or as many as it takes of model, fold, seed."""
    usable = [
        key
        for key, values in fields.items()
        if len(values) == count and (all_are(values, str) or all_are(values, int))
        if words.names_a_run(key) or (type(values[0]) is str and _is_a_name(values[0]))
    ]
    if alone := [key for key in usable if len(set(fields[key])) == count]:
        return [max(alone, key=words.names_a_run)]
    label, distinct = list[str](), 1
    for key in usable:
        combinations = set(zip(*(fields[each] for each in (*label, key)), strict=True))
        if len(combinations) > distinct:
            label, distinct = [*label, key], len(combinations)
    return label if distinct == count else []


def _is_a_name(text: str) -> bool:
    return len(text) <= 60 and not re.search(r"[/\\]", text) and not parse_date(text, False)


def _visit(node: Any, path: KeyPath, found: Contents, beside: frozenset[int] = frozenset()) -> None:
    """`beside` has the lengths of the lists of numbers in the same mapping."""
    if len(path) > _limits.NESTING:
        raise _limits.too_deep()
    is_settings = path and words.plain(path[-1]) in words.SETTINGS_WORDS
    if not isinstance(node, dict | list) or (is_settings and not isinstance(node, list)):
        found.scalars.append((path, node))
    elif isinstance(node, dict):
        _mapping(node, path, found)
    elif node:
        _sequence(Block(path, node), None, found, beside)


def _mapping(node: Record, path: KeyPath, found: Contents) -> None:
    node = _with_header_applied(node)
    indexed = {key: index for key in node if (index := _index(key))}
    if indexed and 2 * len(indexed) >= len(node) and (len(indexed) > 1 or len(node) == 1):
        keys = sorted(indexed, key=lambda key: indexed[key][1])
        steps = [indexed[key][1] for key in keys]
        if len(set(steps)) == len(steps):
            counter, items = indexed[keys[0]][0], [node[key] for key in keys]
            block = Block(path, list(map(_as_batches, items)) if counter else items, steps, counter)
            _sequence(block, keys, found, frozenset())
            node = {key: value for key, value in node.items() if key not in indexed}
    lists = (value for value in node.values() if isinstance(value, list) and value)
    beside = frozenset(len(value) for value in lists if type(value[0]) is float)
    for key, value in node.items():
        _visit(value, (*path, key), found, beside)


def _index(key: str) -> tuple[str, int] | None:
    """`epoch_3` and `Epoch 3/9` as ("epoch", 3), and `3` as ("", 3)."""
    match = _INDEX.fullmatch(key) if key[-1:].isdigit() else None
    if match and (not match[1] or words.leads_a_step(match[1])):
        return match[1] or "", int(match[2])
    step = words.checkpoint_step(key) if "/" in key or "." in key else None
    return None if step is None else ("checkpoint", step)


def _as_batches(item: Any) -> Any:
    """An epoch may hold its batches by number."""
    is_long = type(item) is dict and len(item) > _limits.LIST_IN_A_ROW
    is_numbered = is_long and all(key.isdecimal() and len(key) < 19 for key in item)
    return [item[key] for key in sorted(item, key=int)] if is_numbered else item


def _with_header_applied(node: Record) -> Record:
    """pandas, for one, saves column names apart from the rows, and an index apart from both."""
    header = next((key for key in _HEADERS if all_are(node.get(key), str)), None)
    if header or "schema" in node:
        for key, rows in node.items():
            if header and all_are(rows, list) and len(rows[0]) == len(node[header]):
                labels = node.get("index")
                rows = [dict(zip(node[header], row, strict=False)) for row in rows]
            elif key == "data" and all_are(rows, dict):
                labels = [row.get("index") for row in rows]
                rows = [{k: v for k, v in row.items() if k != "index"} for row in rows]
            else:
                continue
            indexed = all_are(labels, int) and len(set(labels or ())) == len(rows)
            rest = {k: v for k, v in node.items() if k not in (header, "index", "schema")}
            return rest | {
                key: dict(zip(map(str, labels or ()), rows, strict=False)) if indexed else rows
            }
    return node


def _sequence(
    block: Block, keys: list[str] | None, found: Contents, beside: frozenset[int]
) -> None:
    """The items of a list, or of a mapping whose `keys` are numbers."""
    if block.steps == list(range(len(block))) and not block.counter:
        block.steps = None
    kinds = set(map(type, block.items)) - {type(None)}
    if dict in kinds:
        _records(block, keys, found)
    elif kinds == {list}:
        _lists(block, keys, found, beside)
    elif kinds:
        block.is_text = not any(map(holds_number, block.items))
        found.blocks.append(block)


def _lists(block: Block, keys: list[str] | None, found: Contents, beside: frozenset[int]) -> None:
    rows = [row or [] for row in block.items]
    if block.is_data or not any(rows):
        found.unread.append((block.path, count_numbers(rows), "no curve"))
    elif all_are(rows[0], str) and len(rows) > 1 and not holds_number(rows[0]):
        block.items = [dict(zip(rows[0], row, strict=False)) for row in rows[1:]]
        _records(block, None, found)
    elif all(len(row) == 2 and type(row[0]) is int and type(row[1]) is dict for row in rows):
        block.steps, block.items = [row[0] for row in rows], [row[1] for row in rows]
        _records(block, None, found)
    elif any(isinstance(item, dict | list) for row in rows[:SAMPLE] for item in row[:1]):
        items = list(chain.from_iterable(rows))
        if all_are(items, dict) and (len(items) == len(rows) or _count_on(items)):
            _records(Block(block.path, items), None, found)
        elif all_are(items, dict) or (all_are(items, list) and matrices.has_steps(rows[0])):
            _visit_runs(block, keys or list(map(str, range(len(rows)))), found)
        else:
            found.unread.append((block.path, count_numbers(rows), "no curve"))
    else:
        block.items = rows
        matrices.read(block, keys, found, beside)


def _count_on(records: list[Record]) -> bool:
    """Whether the rows of several lists are those of one training, as each epoch's batches are."""
    rows = Block((), records, is_records=True)
    places = [[whole(row.get(key)) or 0 for key in ("epoch", rows.own_counter)] for row in records]
    return bool(rows.own_counter) and places == sorted(places)


def _records(block: Block, keys: list[str] | None, found: Contents) -> None:
    is_record = [type(item) is dict and bool(item) for item in block.items]
    if not all(is_record):
        others = [item for item, kept in zip(block.items, is_record, strict=True) if not kept]
        found.unread.append((block.path, count_numbers(others), "no record"))
        block.items = list(compress(block.items, is_record))
        block.steps = block.steps and list(compress(block.steps, is_record))
        keys = keys and list(compress(keys, is_record))
    if not block.counter and holds_trainings(block.items):
        _visit_runs(block, keys, found)
    elif block.items:
        rows = block.items if block.steps else list(reshaped(block.items, block.items[:SAMPLE]))
        block = Block(block.path, rows, block.steps, block.counter, is_records=True)
        if block.own_counter:
            block.steps, block.counter = None, ""
        found.blocks += _with_batches_apart(block)


def lists_of_batches(fields: dict[str, list[Any]]) -> list[str]:
    """Each epoch's row may hold the loss of all its batches, which are one curve of their own."""
    return [
        key
        for key, values in fields.items()
        if words.is_loss(key) and all_are(values, list) and all_are(values[0], float)
        if len(values[0]) > _limits.LIST_IN_A_ROW
        or len(set(map(len, values))) > 1
        or matrices.names_batches(key)
    ]


def _with_batches_apart(block: Block) -> list[Block]:
    long = lists_of_batches(block.fields)
    if not long:
        return [block]
    rows = [{key: value for key, value in row.items() if key not in long} for row in block.items]
    batches = [
        Block(
            (*block.path, key), [x for r in block.items if type(r.get(key)) is list for x in r[key]]
        )
        for key in long
    ]
    return [Block(block.path, rows, block.steps, block.counter, is_records=True), *batches]


def _visit_runs(block: Block, keys: list[str] | None, found: Contents) -> None:
    items = block.items
    names = list(map(RunKey, keys)) if keys else _run_names(items)
    for name, item, following in zip_longest(names, items, items[1:]):
        if isinstance(name, NumberedRunKey) and following and _is_continued(item, following):
            found.unread.append((block.path, count_numbers(item), "repeated further on"))
        else:
            _visit(item, (*block.path, name), found)


def _run_names(records: list[Record]) -> Sequence[str]:
    fields = fields_of(records)
    if not (keys := _label_keys(fields, len(records))):
        return [NumberedRunKey(position) for position in range(len(records))]
    labels = ["/".join(map(str, each)) for each in zip(*(fields[key] for key in keys), strict=True)]
    # A chart's series are called `loss` and `val`, and are of one run.
    are_series = all(words.key_kind(name) or words.split_of(name) for name in labels)
    return labels if are_series else list(map(RunKey, labels))


def _is_continued(record: Record, following: Record) -> bool:
    """A script may append its whole history so far after each epoch."""
    found = Contents()
    _mapping(record, (), found)
    later = {block.path: block.items for block in _histories(following)}
    pairs = [(block.items, later[block.path]) for block in found.blocks if block.path in later]
    return bool(pairs) and all(len(a) < len(b) and a == b[: len(a)] for a, b in pairs)
