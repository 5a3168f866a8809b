"""Text fields that say what a row is: its run, its metric's name, its split, or settings."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from logbridge import _limits
from logbridge import _vocabulary as words
from logbridge._reader import Facts
from logbridge._reading.table import Column, Table
from logbridge._run import Ints

_MOST_SPLITS = 16


def by_run(table: Table) -> list[Table]:
    """One table for each value of a `run` field, if it has several."""
    label = _first(table.columns, words.RUN_WORDS, text=True)
    if label is None or len(set(label.texts)) < 2:
        return [table]
    names, codes = _coded(label, table.size)
    # A row that names no run belongs to the one before it.
    codes = codes[np.maximum.accumulate(np.where(codes < 0, 0, np.arange(table.size)))].clip(0)
    rows_of = dict(_grouped(codes))
    renumbered = np.empty(table.size, np.int64)
    for rows in rows_of.values():
        renumbered[rows] = np.arange(len(rows))

    def divided(column: Column) -> dict[int, Column]:
        parts: dict[int, Column] = {}
        for code, at in _grouped(codes[column.rows]):
            rows = column.rows[at]
            exact = {int(renumbered[r]): column.exact[r] for r in rows if r in column.exact}
            parts[code] = Column(column.key, renumbered[rows], column.values[at], exact=exact)
        for code, at in _grouped(codes[column.text_rows]):
            part = parts.setdefault(code, Column(column.key))
            part.text_rows = renumbered[column.text_rows[at]]
            part.texts = [column.texts[index] for index in at]
            part.others = Counter(text=len(at))
        unplaced = column.others - Counter(text=len(column.texts))
        parts.setdefault(0, Column(column.key)).others.update(unplaced)
        return parts

    columns: dict[int, list[Column]] = {code: [] for code in rows_of}
    for column in table.columns:
        for code, part in divided(column).items() if column is not label else ():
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
            name=names[code],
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


def widen(columns: list[Column], size: int) -> list[Column]:
    """Give each metric of a long table, which has one value a row, a column of its own."""
    label = _first(columns, words.NAME_WORDS, text=True)
    value = _first(columns, words.VALUE_WORDS, text=False)
    if label is None or value is None:
        return columns
    names, codes = _coded(label, size)
    if len(names) > _limits.METRIC_NAMES:
        raise _limits.too_many_names()
    wide = [
        Column(names[code] if code >= 0 else value.key, value.rows[at], value.values[at])
        for code, at in _grouped(codes[value.rows])
    ]
    rest = [column for column in columns if column not in (label, value)]
    return [*rest, *wide, Column(value.key, others=value.others)]


def settings_rows(columns: list[Column], size: int) -> NDArray[np.bool_]:
    """Rows that call themselves settings, as in `{"event": "config", ...}`."""
    marked = np.zeros(size, bool)
    for column in columns:
        if words.plain(column.key) in ("event", "type", "kind", "record"):
            marked[column.text_rows] |= np.fromiter(
                (text.lower() in words.SETTINGS_WORDS for text in column.texts), bool
            )
    return marked


def apply_split(columns: list[Column], size: int, shared: Sequence[Column]) -> list[Column]:
    """Separate the metrics of rows that a field marks as train, eval or test.

    Counters and the `shared` columns stay whole.
    """
    found = next(filter(None, (_splits_of(column, size) for column in columns)), None)
    if found is None:
        return columns
    label, names, codes = found
    result = []
    for column in columns:
        word = words.plain(column.key)
        if column is label:
            continue
        if (
            column in shared
            or word in words.COUNTER_WORDS
            or word in words.DECORATION
            or words.leading_split(column.key)
            or not len(column.rows)
        ):
            result.append(column)
            continue
        for code, at in _grouped(codes[column.rows]):
            split = names[code] if code >= 0 else ""
            result.append(Column(column.key, column.rows[at], column.values[at], split=split))
        if column.others:
            result.append(Column(column.key, others=column.others))
    return result


def _splits_of(column: Column, size: int) -> tuple[Column, list[str], Ints] | None:
    if not column.texts or words.clock_word(column.key)[0] in words.CLOCK_WORDS:
        return None
    spelled = {text: _split_word(text) for text in dict.fromkeys(column.texts)}
    if words.plain(column.key) in ("split", "subset") and len(spelled) <= _MOST_SPLITS:
        spelled = {text: word or text for text, word in spelled.items()}
    if not all(spelled.values()):
        # Among other row types ("warmup", "train", "eval"), "train" is a stage and no split.
        spelled = {
            t: w if words.SPLITS.get(w.lower()) != "train" else "" for t, w in spelled.items()
        }
    names = list(dict.fromkeys(filter(None, spelled.values())))
    # One row of settings that names a split says nothing of the other rows.
    if not names or (len(column.texts) == 1 and column.text_rows[0] == 0 and size > 1):
        return None
    codes = np.full(size, -1)
    codes[column.text_rows] = [names.index(spelled[t]) if spelled[t] else -1 for t in column.texts]
    return column, names, codes


def _split_word(text: str) -> str:
    """`val` for "val" and for a row type like "val_step"; "dev" and "test_clean" as they are."""
    first, _, rest = text.replace("-", "_").partition("_")
    if first.lower() in words.SPLITS and rest.lower() in ("", "step", "iter", "batch", "metrics"):
        return first
    held_out = r"(?:dev|holdout|heldout|val|valid|test)(?:\d|[_-](?!start|end|done|begin)\w{1,20})?"
    return text if re.fullmatch(held_out, text, re.IGNORECASE) else ""


def label_codes(columns: list[Column], size: int) -> Ints:
    """For each row, a number that differs where any of its labels does."""
    codes = np.zeros(size, np.int64)
    for column in columns:
        if column.texts and words.clock_word(column.key)[0] not in words.CLOCK_WORDS:
            codes = codes * 1_000_003 + _coded(column, size)[1] + 1
    return codes


def _first(columns: list[Column], keys: Sequence[str], *, text: bool) -> Column | None:
    fitting = {words.plain(c.key): c for c in reversed(columns) if len(c.texts if text else c.rows)}
    return next((fitting[key] for key in keys if key in fitting), None)


def _coded(label: Column, size: int) -> tuple[list[str], Ints]:
    """A label's distinct values, and for each row the index of its own, or -1."""
    index = {text: code for code, text in enumerate(dict.fromkeys(label.texts))}
    codes = np.full(size, -1)
    codes[label.text_rows] = np.fromiter(map(index.__getitem__, label.texts), np.int64)
    return [text.encode("utf-8", "replace").decode() for text in index], codes


def _grouped(codes: Ints) -> Iterator[tuple[int, Ints]]:
    """Each code with its positions."""
    order = np.argsort(codes, kind="stable")
    for at in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(at):
            yield int(codes[at[0]]), at
