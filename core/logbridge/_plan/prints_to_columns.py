"""Makes columns of the printed lines that are curves, each under a key of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from logbridge import _vocabulary as words
from logbridge._model import Floats, Ints
from logbridge._parsing.streams import Field, Role, Stream
from logbridge._parsing.text.account import UnderKey
from logbridge._plan.counters import Counter
from logbridge._plan.curves import Curves, Prints
from logbridge._reader import Facts
from logbridge._records.hashes import mix, salt_for
from logbridge._records.table import Column, Table
from logbridge._source.remarks import Remarks, Use


def with_prints(prints: Prints, remarks: Remarks) -> tuple[Table, Ints]:
    """The table with those columns and closing figures, and which of its rows it has kept."""
    line, table = prints.line, prints.line.records.table
    owners: dict[str, list[Curves]] = {_folded(column.key): [] for column in table.columns}
    cells: dict[str, list[tuple[Ints, Floats]]] = {}
    if epochs := _epochs(prints):
        cells[epochs[0].key.lower()] = [(each.rows, each.counts.astype(float)) for each in epochs]
    for curves in prints.curves:
        for each, key in _keys(curves, owners, prints, remarks).items():
            cells.setdefault(key, []).append((each.at, each.values))
            prints.account.note(each, UnderKey(key))
    facts = [item for stream in prints.closing for item in _closing(stream, owners, prints)]
    is_beside = line.plan.loop.statement is None
    added = [Column(key, *_joined(parts), beside_dialect=is_beside) for key, parts in cells.items()]
    columns = [c for c in table.columns if c.key != words.LOG_CLOCK] + added

    # Other lines leave no trace: their stamps are no clock, and a bar's last frame will change.
    used = np.ones(table.size, bool)
    for stream in table.printed:
        used[stream.at] = False
    lenders = [c.lender.rows for c in (line.plan.counter, line.plan.epoch) if c and c.lender]
    for rows in (line.rows, *lenders, *(column.rows for column in added)):
        used[rows] = True
    used[[row - 1 for row, fact in facts if fact.summary]] = True
    hashes, rows_before = table.hashes.copy(), np.append(0, np.cumsum(used))
    for column in added:
        hashes[column.rows] += mix(column.values, salt_for(column.key))

    moved: dict[int, tuple[Ints, Ints]] = {}

    def kept(column: Column) -> Column:
        if used.all():
            return column
        column = column.only(used)
        rows = moved.setdefault(id(column.rows), (column.rows, rows_before[column.rows]))[1]
        return replace(column, rows=rows, text_rows=rows_before[column.text_rows])

    steps, times, ranks = map(kept, table.own_columns)
    clocks = [kept(column) for column in table.columns if column.key == words.LOG_CLOCK]
    clocks = [each for each in clocks if len(each.rows) > len(times.texts)]
    launches = line.launches[rows_before[line.launches] > 0]
    # A launch resumes if it says so before its first step.
    resumes = launches[
        np.isin(line.rows.searchsorted(launches), line.rows.searchsorted(line.resumes))
    ]
    size = int(rows_before[-1])
    compact = replace(
        table,
        size=size,
        columns=[*map(kept, columns), *clocks],
        printed=[],
        printed_figures={key for _, each in facts for key in each.summary},
        steps=steps,
        times=Column("time") if clocks else times,
        ranks=ranks,
        lines=table.lines[used],
        hashes=np.cumsum(mix(np.arange(size), hashes[used])),
        facts=[
            (int(rows_before[row]), f)
            for row, f in sorted([*table.facts, *facts], key=lambda e: e[0])
        ],
        launches=rows_before[launches].tolist(),
        resumes=rows_before[resumes].tolist(),
        files=[(int(rows_before[row]), place) for row, place in table.files],
    )
    return compact, np.flatnonzero(used)


def _epochs(prints: Prints) -> list[Counter]:
    """The epoch is a curve too, unless it is the step."""
    plan, stated = prints.line.plan, prints.placing.epochs
    found = [stated[c.whole].on(c.stream.at) for c in prints.curves if c.whole in stated]
    epoch = plan.epoch
    if epoch and epoch.kind == "epoch" and (plan.joins or not (plan.counter and epoch.lender)):
        found.insert(0, epoch)
    return [each for each in found if len(each.rows)] if plan.loop.statement is not None else []


def _joined(parts: list[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    if len(parts) == 1:
        return parts[0]
    rows, values = (np.concatenate(each) for each in zip(*parts, strict=True))
    rows, firsts = np.unique(rows, return_index=True)
    return rows, values[firsts]


def _keys(
    curves: Curves, owners: dict[str, list[Curves]], prints: Prints, remarks: Remarks
) -> dict[Field, str]:
    """Batch loss and epoch mean may both be `loss`, and must not share a curve."""
    lines = prints.line.records.table.lines
    keys, moved, theirs = {}, {}, "the framework"
    for each in curves.fields:
        key = printed = _key(each)
        others = owners.get(_folded(key))
        if others is not None and not _may_share(key, curves, others, prints):
            key = stem = _qualified(key, curves, others, prints)
            copy = 1
            while _folded(key) in owners:
                key = f"{stem}_{(copy := copy + 1)}"
            moved[printed] = key
            theirs = f"lines like line {lines[others[0].stream.at[0]]}" if others else theirs
            if others and key == f"{printed}_{copy}" and words.is_result(key) and len(each.at) > 2:
                message = (
                    f'"{printed}" here and on {theirs} are taken for two curves, '
                    f'this one "{key}"; --rename names it'
                )
                remarks.doubt("repeated-key", message, lines[each.at[0]])
                remarks.asks_to_rename[message] = {key}
        owners.setdefault(_folded(key), []).append(curves)
        keys[each] = key
    if moved:
        renames = ", ".join(f'"{old}" is "{new}"' for old, new in list(moved.items())[:3])
        message = (
            f"lines like line {lines[curves.stream.at[0]]} use keys of {theirs}, "
            f"and get curves of their own: {renames}; --rename names them"
        )
        remarks.warn(message)
        remarks.asks_to_rename[message] = set(moved.values())
    return keys


def _key(each: Field) -> str:
    if words.key_kind(each.key) == "clock" and each.unit not in ("", "s"):
        return f"{each.key} ({each.unit})"
    # On a chart, a curve called `step` would pass for the axis.
    is_a_count = each.role is Role.STEP or words.key_kind(each.key) in ("step", "epoch", "count")
    return f"{each.key} count" if is_a_count else each.key


def _folded(key: str) -> str:
    """`Val loss` and `Val Loss` would get one name."""
    return key.lower() if words.names_evaluation(key) else key


def _may_share(key: str, curves: Curves, others: list[Curves], prints: Prints) -> bool:
    """Lines that a script printed another way in another launch or phase are the same curve."""
    if (
        not others
        or words.clock_word(key)[0] in words.ELAPSED_WORDS
        or (words.is_time(key) and curves.fields[0].values.min() > 1e9)
    ):
        return bool(others)
    at, line = curves.stream.at, prints.line
    for other in others:
        is_apart = at[0] > other.stream.at[-1] or at[-1] < other.stream.at[0]
        counts_alike = _has_steps(other, prints) == _has_steps(curves, prints)
        in_one_launch = np.isin(line.launch_of(at), line.launch_of(other.stream.at)).any()
        if in_one_launch and not (is_apart and len(at) > 1 and counts_alike):
            return False
    return True


def _has_steps(curves: Curves, prints: Prints) -> bool:
    plan = prints.line.plan
    is_stated = curves.whole is plan.loop or curves.whole in prints.placing.counters
    return is_stated and not (plan.counter and plan.counter.kind == "epoch")


def _qualified(key: str, curves: Curves, others: list[Curves], prints: Prints) -> str:
    """A longer key for a curve whose own is taken: `loss_epoch`, or with words of its label."""
    roles = {each.role for each in curves.stream.counts}
    if others and _has_steps(others[0], prints) and roles == {Role.EPOCH}:
        return f"{key}_epoch"
    theirs = others[0].stream.label.split() if others else []
    own_words = [w for w in curves.stream.label.split() if w not in theirs and w.isalpha()]
    return "_".join([key, *own_words[:2]])


def _closing(
    stream: Stream, owners: dict[str, list[Curves]], prints: Prints
) -> list[tuple[int, Facts]]:
    figures: dict[int, tuple[dict[str, float], dict[str, float]]] = {}
    for each in stream.values:
        key, is_best = each.key, stream.tells_of_best or words.says_best(each.key)
        if is_best:
            key = key if words.says_best(key) else f"best {key}"
        # A bare `accuracy` would be named as one of training.
        elif _folded(key) in owners or not (
            words.names_evaluation(key) or key.lower().startswith("final")
        ):
            key = f"final {key}"
        if words.is_result(each.key) or not each.whole:
            for row, value in zip(each.at.tolist(), each.values.tolist(), strict=True):
                figures.setdefault(row, ({}, {}))[is_best][key] = value
            prints.account.note(each, Use.SETTING if is_best else Use.POINT)
    return [(row + 1, Facts(summary=s, results=r)) for row, (s, r) in figures.items()]
