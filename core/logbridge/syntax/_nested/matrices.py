"""A list of lists of numbers: tuples, several values a step, folds, or the batches of epochs."""

from __future__ import annotations

from itertools import chain, pairwise
from typing import Any

import numpy as np

from logbridge import _counting, _limits
from logbridge import _vocabulary as words
from logbridge.syntax._nested.blocks import SAMPLE, Block, Findings, Member, finite, whole

Rows = list[list[Any]]


def read(block: Block, keys: list[str] | None, found: Findings, beside: frozenset[int]) -> None:
    """`beside` has the lengths of the plain lists around it."""
    rows, path = block.items, block.path
    widths = set(map(len, rows))
    width = max(widths)
    narrow = len(widths) == 1 and width <= _limits.LIST_IN_A_ROW
    if narrow and not keys and (at := _step_column(rows)) is not None:
        _tuples(block, at, found)
        return
    along, across = _progress(rows)
    afresh = not block.counter and _start_afresh(rows)
    of_batches = any(map(words.leads_a_step, words.plain(block.key).split("_"))) and width > len(
        rows
    )
    tall = len(rows) > width or len(rows) in beside or block.counter or across >= along
    if narrow and tall and not (afresh and along > across + 0.5) and not of_batches:
        found.blocks.append(block)
        found.unnamed += [path] * (not path and width > 1)
    elif not afresh and (block.counter or len(rows) in beside or across > 1.3 or _ends_meet(rows)):
        found.blocks.append(Block(path, list(chain.from_iterable(rows))))
    elif not path and not keys and len(rows) == 2:
        found.blocks += [Block((f"column_{at}",), row) for at, row in enumerate(rows, 1)]
        found.unnamed.append(path)
    else:
        names = keys or map(str, range(len(rows)))
        found.blocks += [
            Block((*path, Member(n)), r) for n, r in zip(names, rows, strict=True) if r
        ]


def carried_on(lists: Rows) -> list[Any] | None:
    """The records of all the lists, if each has one, or a counter rises through them all."""
    records = list(chain.from_iterable(lists))
    if not all(type(record) is dict for record in records):
        return None
    if len(records) == len(lists):
        return records
    counter = Block((), records, is_records=True).own_counter
    epochs = [each[0].get("epoch") for each in lists if each]
    steps = [whole(record.get(counter)) or 0 for record in records]
    rising = counter and all(a <= b for a, b in pairwise(steps))
    return records if rising or len(set(map(str, epochs))) == len(lists) else None


def are_trainings(lists: Rows) -> bool:
    """Whether each is a list of records or of tuples with a step, and no grid of values."""
    first = lists[0]
    if all(type(row) is list and len(row) == len(first[0]) for row in first):
        return len(first) > 2 and _step_column(first) is not None
    return all(type(row) is dict for row in first)


def _step_column(rows: Rows) -> int | None:
    width = len(rows[0])
    if width < 2 or (len(rows) < width > 4):
        return None
    is_whole = [all(whole(row[at]) is not None for row in rows[:SAMPLE]) for at in range(width)]
    if all(is_whole) and len(rows) == width > 2:
        return None
    for at in (0, width - 1):
        steps = [whole(row[at]) for row in rows] if is_whole[at] else [None]
        if None not in steps:
            numbers = np.array(steps)
            if _counting.rises(numbers) or (len(rows) < 3 and (np.diff(numbers) > 0).all()):
                return at
    return None


def _tuples(block: Block, step_at: int, found: Findings) -> None:
    steps = [whole(row[step_at]) or 0 for row in block.items]
    others = [at for at in range(len(block.items[0])) if at != step_at]
    for at in others:
        path = (*block.path, f"column_{at + 1}") if len(others) > 1 else block.path
        found.blocks.append(Block(path, [row[at] for row in block.items], steps))
    found.unnamed += [block.path] * (len(others) > 1)


def _progress(rows: Rows) -> tuple[float, float]:
    """How surely values move on within a list, and from one list to the next."""
    sample = [numbers for row in rows[:: 1 + len(rows) // 200] if len(numbers := finite(row))]
    if not sample:
        return 0, 0
    shortest = min(map(len, sample))
    along = np.mean([numbers[:shortest] for numbers in sample], axis=0)
    across = np.array([numbers.mean() for numbers in sample])
    return abs(_counting.trend(along)), abs(_counting.trend(across))


def _ends_meet(rows: Rows) -> bool:
    """Whether the second list goes on from the first, in the same direction."""
    both = [finite(row) for row in rows[:2]]
    trends = [
        abs(_counting.trend(each)) / max(len(each) - 1, 1) ** 0.5
        for each in (np.concatenate(both), both[0])
    ]
    return len(both) == 2 and trends[0] >= max(0.9 * trends[1], 0.5)


def _start_afresh(rows: Rows) -> bool:
    """Whether lists begin as the first one began, and not where the one before ended."""
    sample = [numbers for row in rows[:SAMPLE] if len(numbers := finite(row))]
    if len(sample) < 2:
        return False
    starts = np.cumsum([len(numbers) for numbers in sample[:-1]])
    return bool(_counting.starts_afresh(np.concatenate(sample), starts).mean() > 0.5)
