"""Splits a table that holds several trainings by its column of seeds, folds or methods."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Ints
from logbridge._reader import Facts
from logbridge._records.table import Column, Table, latest_index
from logbridge._runs import text_columns
from logbridge._runs.main_metric import find_main_metric

# These tell trainings apart even where their steps do not overlap.
_REPEATS = ("fold", "seed", "trial", "run")
_ROWS_OF_A_CURVE = 5
_MOST_IN_TURN = 32
_MOST_SEEDS = 10


def split_by_run_columns(table: Table, *, guess: bool) -> list[Table]:
    """One table for each `run`, and with `guess` for each fold, seed or method."""
    stated = text_columns.first_of(table.columns, words.RUN_WORDS, text=True)
    fields = [stated] if stated is not None and len(set(stated.texts)) > 1 else []
    fields += _guessed(table, fields) if guess else []
    table = _constants_as_settings(table) if guess else table
    if not fields:
        return [table]
    coded = [_coded(field, table.size) for field in fields]
    _, firsts, codes = np.unique(
        _combined([c for _, c in coded], table.size), return_index=True, return_inverse=True
    )
    order = np.argsort(firsts)
    settings = [
        {field.key: values[own[row]] for field, (values, own) in zip(fields, coded, strict=True)}
        for row in firsts[order].tolist()
    ]
    parts = _split(table, np.argsort(order)[codes], fields)
    for part, own in zip(parts, settings, strict=True):
        part.name = "/".join(map(str, [*filter(None, [table.name]), *own.values()]))
        part.facts.append(
            (0, Facts(config={k: v for k, v in own.items() if not stated or k != stated.key}))
        )
    return parts


def _guessed(table: Table, known: list[Column]) -> list[Column]:
    """The fields that tell runs apart: the same steps come again under each of their values."""
    candidates = [c for c in table.columns if c not in known and _may_be_a_label(c, table)]
    main = (
        find_main_metric([c for c in table.columns if c not in candidates]) if candidates else None
    )
    if main is None:
        return []
    counters = [c for c in table.columns if len(c.rows) and words.counts_something(c.key)]
    counters += [each for each in (table.steps, table.ranks) if len(each.rows)]
    texts = [c for c in table.columns if c.texts and text_columns.says_split_or_metric(c, table)]
    apart = [
        np.unique(c.values, return_inverse=True)[1][latest_index(c.rows, main.rows)]
        for c in counters
    ]
    apart += [_coded(column, table.size)[1][main.rows] for column in (*texts, *known)]
    size = len(main.rows)
    positions = _combined(apart, size)
    chosen: list[Column] = []
    for column in sorted(candidates, key=lambda column: not words.names_a_run(column.key)):
        values, codes = _coded(column, table.size)
        codes = codes[main.rows]
        groups = len(np.unique(codes))
        if (
            groups < 2
            or size < 2 * groups
            or (
                groups < len({str(value).casefold() for value in values})
                and not words.names_a_run(column.key)
            )
        ):
            continue
        finer = _combined([positions, codes], size)
        overlap = bool(counters) and finer.max() + 1 >= 1.1 * (positions.max() + 1)
        in_blocks = np.count_nonzero(np.diff(codes)) < groups and size >= _ROWS_OF_A_CURVE * groups
        repeats = words.plain(column.key).partition("_")[0] in _REPEATS
        # One training may draw a task, or the seed of a level, anew at each step.
        is_drawn = groups > _MOST_SEEDS or re.search("task|_", words.plain(column.key))
        if counters and words.names_a_run(column.key) and not is_drawn:
            overlap = overlap or _ranges_overlap(apart[0], codes)
        if overlap or (in_blocks and repeats and not (chosen or known)):
            chosen.append(column)
            positions = finer
    # A field of no usual name must account for every repeated step.
    settled = 10 * (positions.max() + 1) >= 9 * size
    return [column for column in chosen if settled or words.names_a_run(column.key)]


def _ranges_overlap(steps: Ints, codes: Ints) -> bool:
    """Seeds whose episodes differ in length go over the same steps, and share hardly any."""
    ranges = [(steps[at].min(), steps[at].max()) for _, at in text_columns.grouped(codes)]
    return bool(max(first for first, _ in ranges) < min(last for _, last in ranges))


def _may_be_a_label(column: Column, table: Table) -> bool:
    if not column.texts:
        is_whole = len(column.rows) > 1 and bool((column.values[:1000] % 1 == 0).all())
        return is_whole and (words.names_a_run(column.key) or _takes_turns(column))
    if (
        words.key_kind(column.key)
        or words.is_time(column.key)
        or text_columns.says_split_or_metric(column, table)
    ):
        return False
    # As in `"type": "epoch"`, which tells one kind of row from another.
    return words.names_a_run(column.key) or not any(map(words.is_wrapper, set(column.texts) - {""}))


def _takes_turns(column: Column) -> bool:
    """Whether it cycles, as `client` goes 0, 1, 2 in each round. Names of batch counters do not."""
    key, values = words.plain(column.key), column.values
    if (
        len(key) < 4
        or not words.may_count(key)
        or re.search("batch|step|it(?:er|r)|up|ind?e?x", key)
    ):
        return False
    width = int(np.argmax(values[1:] <= values[:-1])) + 1
    if not 1 < width <= min(_MOST_IN_TURN, len(values) / 3) or values[0] not in (0, 1):
        return False
    return bool((values == values[0] + np.arange(len(values)) % width).all())


def _constants_as_settings(table: Table) -> Table:
    """A seed or a fold that never changes is a setting, and no curve."""
    constant = [
        column
        for column in table.columns
        if len(column.rows) > 1 and words.names_a_run(column.key) and not np.ptp(column.values)
    ]
    if not constant:
        return table
    config = {column.key: _coded(column, table.size)[0][-1] for column in constant}
    columns = [column for column in table.columns if column not in constant]
    return replace(table, columns=columns, facts=[(0, Facts(config=config)), *table.facts])


def _coded(column: Column, size: int) -> tuple[list[Any], Ints]:
    """A label's values, and for each row the index of its own or else of the one before it."""
    names, codes = text_columns.coded(column, size)
    if words.plain(column.key) not in words.RUN_WORDS:
        first = {name.casefold(): code for code, name in reversed(list(enumerate(names)))}
        codes = np.array([*(first[name.casefold()] for name in names), -1])[codes]
    numbers, own = np.unique(column.values, return_inverse=True)
    codes[column.rows] = len(names) + own
    values = [*names, *(int(n) if n.is_integer() else n for n in numbers.tolist())]
    labelled = np.flatnonzero(codes >= 0)
    return values, codes[labelled[latest_index(labelled, np.arange(size))]]


def _combined(codes: list[Ints], size: int) -> Ints:
    """Numbers from 0, which differ where any of the codes does."""
    combined = np.zeros(size, np.int64)
    for each in codes:
        combined = np.unique(combined * (each.max() + 1) + each, return_inverse=True)[1]
    return combined


def _split(table: Table, codes: Ints, fields: list[Column]) -> list[Table]:
    rows_of = dict(text_columns.grouped(codes))
    renumbered = np.empty(table.size, np.int64)
    for rows in rows_of.values():
        renumbered[rows] = np.arange(len(rows))

    def divided(column: Column) -> dict[int, Column]:
        parts: dict[int, Column] = {}
        for code, at in text_columns.grouped(codes[column.rows]):
            rows = column.rows[at]
            exact = {int(renumbered[r]): column.exact[r] for r in rows if r in column.exact}
            parts[code] = Column(column.key, renumbered[rows], column.values[at], exact=exact)
        for code, at in text_columns.grouped(codes[column.text_rows]):
            part = parts.setdefault(code, Column(column.key))
            part.text_rows = renumbered[column.text_rows[at]]
            part.texts = [column.texts[index] for index in at]
            part.others = Counter(text=len(at))
        unplaced = column.others - Counter(text=len(column.texts))
        parts.setdefault(0, Column(column.key)).others.update(unplaced)
        return parts

    columns: dict[int, list[Column]] = {code: [] for code in rows_of}
    for column in table.columns:
        if column not in fields:
            for code, part in divided(column).items():
                columns[code].append(part)
    facts = _facts_by_run(table, codes, rows_of)
    steps, times, totals, ranks = map(
        divided, (table.steps, table.times, table.totals, table.ranks)
    )
    return [
        replace(
            table,
            size=len(rows),
            columns=columns[code],
            steps=steps.get(code, Column("step")),
            times=times.get(code, Column("time")),
            totals=totals.get(code, Column("total")),
            ranks=ranks.get(code, Column("rank")),
            lines=table.lines[rows],
            hashes=table.hashes[rows],
            opening=[table.opening[row] for row in rows[rows < len(table.opening)]],
            facts=facts[code],
            launches=[],
            resumes=[],
            files=[(int(np.searchsorted(rows, first)), name) for first, name in table.files],
        )
        for code, rows in rows_of.items()
    ]


def _facts_by_run(
    table: Table, codes: Ints, rows_of: dict[int, Ints]
) -> dict[int, list[tuple[int, Facts]]]:
    """Settings go to the run of their row. Each run begins with those last given before it."""
    common = [(0, facts) for _, facts in table.facts if not facts.config]
    settings = [(min(row, table.size - 1), facts) for row, facts in table.facts if facts.config]
    given_at = [row for row, _ in settings]
    found = {}
    for code, rows in rows_of.items():
        before = bisect_right(given_at, rows[0])
        found[code] = common + [(0, facts) for _, facts in settings[max(before - 1, 0) : before]]
    for row, facts in settings:
        found[int(codes[row])].append((0, facts))
    return found
