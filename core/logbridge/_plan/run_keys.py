"""Finds the fields that may tell a log's trainings apart, such as a seed, a fold or a method."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._errors import LogbridgeError
from logbridge._model import Ints
from logbridge._parsing.streams import Field, Role, Stream, merged
from logbridge._plan.counters import Counter
from logbridge._plan.labels import may_label, takes_turns
from logbridge._plan.records import Records
from logbridge._records import text_columns
from logbridge._records.settings import as_setting
from logbridge._records.table import Column, Table, find_column, latest_index, no_such_field
from logbridge._sequences import grouped

# These tell trainings apart even where their steps do not overlap.
_REPEATS = ("fold", "seed", "trial", "run")
_ROWS_OF_A_CURVE = 5
_MOST_SEEDS = 10


def stated_run_keys(table: Table, keys: Sequence[str]) -> list[Field]:
    """Those that the user named, on the rows or on a heading, and a table's `run` column."""
    found, applied = [], {key for _, facts in table.facts for key in facts.divided_by}
    for key in (key for key in keys if key not in ("none", *applied)):
        printed = [
            Field(key, Role.VALUE, each.at, each.values, texts=each.texts)
            for stream in table.printed
            for each in stream.fields
            if key.strip().lower() in (each.key.lower(), each.key.lower().rpartition(" ")[2])
        ]
        if column := find_column(table.columns, key):
            found.append(_label(column, table.size))
        elif printed:
            found.append(_as_one(printed))
        else:
            known = [column.key for column in table.columns]
            known += [each.key for stream in table.printed for each in stream.values]
            error = no_such_field("--run-key", key, known)
            as_word = f"; if its values are words, add -o pattern.also='{key}={{{key}:word}}'"
            raise LogbridgeError(f"{error}{as_word}") if table.printed else error
    run = text_columns.first_of(table.columns, words.RUN_WORDS, text=True)
    if run is not None and not keys and len(set(run.texts)) > 1:
        found.append(_label(run, table.size))
    return found


def _as_one(fields: list[Field]) -> Field:
    """Words come from the user's patterns, so they win over the 4 that is seen in `client 4b95`."""
    if texts := sorted({text for each in fields for text in each.texts}):
        fields = [
            replace(
                f, values=np.searchsorted(texts, f.texts)[f.values.astype(int)] + 0.0, texts=texts
            )
            for f in fields
            if f.texts
        ]
    return merged([Stream(each.at, [each]) for each in fields]).fields[0]


def guessed_run_keys(loop: Stream, headings: list[Counter], records: Records) -> tuple[Field, ...]:
    """The fields under each of whose values the same steps come again."""
    table, size = records.table, len(loop.at)
    if loop.statement is None:
        labels = [_label(c, table.size) for c in records.unsplit if _may_be_a_label(c)]
    else:
        labels = [f for f in loop.leading if len(f.at) == size and takes_turns(f.values)]
    counters = [c for c in records.counters_on(loop) if c.kind or words.counts_something(c.key)]
    # A label's steps may come again under each heading too, as epochs do in each round.
    counters += headings if counters else []
    keys = {label.key for label in labels}
    counters = counters or [c for c in records.counters_on(loop) if c.key not in keys]
    places = [np.unique(c.latest(loop.at), return_inverse=True)[1] for c in counters if labels]
    if labels and len(table.steps.rows):
        places.append(codes_on([_label(table.steps, table.size)], loop.at))
    positions, chosen = _combined(places, size), list[Field]()
    for label in sorted(labels, key=lambda label: not words.names_a_run(label.key)):
        codes, is_usual = codes_on([label], loop.at), words.names_a_run(label.key)
        groups = int(codes.max()) + 1
        is_on_the_loop = is_usual or groups == len(np.unique(label.values))
        if not (is_on_the_loop and 2 <= groups <= size / 2):
            continue
        finer = _combined([positions, codes], size)
        overlap = bool(places) and finer.max() + 1 >= 1.1 * (positions.max() + 1)
        # One training may draw a task, or the seed of a level, anew at each step.
        is_drawn = groups > _MOST_SEEDS or re.search("task|_", words.plain(label.key))
        if places and is_usual and not (is_drawn or overlap):
            overlap = _overlap(places[0], codes)
        in_blocks = np.count_nonzero(np.diff(codes)) < groups and size >= _ROWS_OF_A_CURVE * groups
        repeats = words.plain(label.key).partition("_")[0] in _REPEATS
        if overlap or (in_blocks and repeats and not chosen):
            chosen.append(label)
            positions = finer
    # A field of no usual name must account for every repeated step.
    settled = 10 * (positions.max() + 1) >= 9 * size
    return tuple(label for label in chosen if settled or words.names_a_run(label.key))


def codes_on(labels: Iterable[Field], rows: Ints) -> Ints:
    """Numbers from 0 that differ where any label does. A row with none has the one before it."""
    values = (label.values[latest_index(label.at, rows)] for label in labels)
    return _combined([np.unique(each, return_inverse=True)[1] for each in values], len(rows))


def value_at(label: Field, row: int) -> object:
    value = float(label.values[latest_index(label.at, np.array([row]))[0]])
    return label.texts[int(value)] if label.texts else as_setting(value)


def _overlap(steps: Ints, codes: Ints) -> bool:
    """Seeds whose episodes differ in length go over the same steps, and share hardly any."""
    ranges = [(steps[at].min(), steps[at].max()) for _, at in grouped(codes)]
    return bool(max(first for first, _ in ranges) < min(last for _, last in ranges))


def _may_be_a_label(column: Column) -> bool:
    if not column.texts:
        values = column.values
        if len(values) < 2 or (values[:1000] % 1).any() or not may_label(column.key):
            return False
        return words.names_a_run(column.key) or (values.min() <= 1 and takes_turns(values))
    if words.key_kind(column.key) or words.is_time(column.key):
        return False
    # As in `"type": "epoch"`, which tells one kind of row from another.
    return words.names_a_run(column.key) or not any(map(words.is_wrapper, set(column.texts) - {""}))


def _label(column: Column, size: int) -> Field:
    if not column.texts:
        return Field(column.key, Role.VALUE, column.rows, column.values)
    names, codes = text_columns.coded(column, size)
    if words.plain(column.key) not in words.RUN_WORDS:
        first = {name.casefold(): code for code, name in reversed(list(enumerate(names)))}
        codes = np.array([*(first[name.casefold()] for name in names), -1])[codes]
    numbers, own = np.unique(column.values, return_inverse=True)
    codes[column.rows] = len(names) + own
    texts = [*names, *(f"{number:.15g}" for number in numbers.tolist())]
    rows = np.flatnonzero(codes >= 0)
    return Field(column.key, Role.WORD, rows, codes[rows].astype(float), texts=texts)


def _combined(codes: list[Ints], size: int) -> Ints:
    combined = np.zeros(size, np.int64)
    for each in codes:
        combined = np.unique(combined * (each.max() + 1) + each, return_inverse=True)[1]
    return combined
