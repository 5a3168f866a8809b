"""Tells what a list of lists of numbers is.

[[10, 0.9], [20, 0.6]]              tuples of a step and a value
[[0.8, 0.6], [0.9, 0.7], ...]       several values a step, such as a score for each class
[[0.9, 0.6, ...], [0.9, 0.5, ...]]  a curve for each fold, since each starts afresh
[[0.9, 0.8, ...], [0.7, 0.6, ...]]  the batches of each epoch, since each carries on
"""

from __future__ import annotations

from itertools import chain, takewhile
from typing import Any

import numpy as np

from logbridge import _limits, _sequences
from logbridge import _vocabulary as words
from logbridge._plan.documents.blocks import (
    MOST_FOLDS,
    SAMPLE,
    Block,
    Contents,
    RunKey,
    finite,
    whole,
)

Rows = list[list[Any]]


def read(block: Block, keys: list[str] | None, found: Contents, beside: frozenset[int]) -> None:
    """`beside` has the lengths of the plain lists around it."""
    rows, path = block.items, block.path
    per_step = bool(block.counter) or len(rows) in beside
    if not keys and (at := _step_column(rows)) is not None:
        _tuples(block, at, found)
    elif are_rows(rows, len(rows), per_step=per_step) and not names_batches(block.key):
        found.blocks.append(block)
        # With nothing to count them, the lists might as well be folds or tuples.
        is_a_guess = not path or (words.is_loss(block.key) and not per_step)
        found.unnamed += [path] if is_a_guess and len(rows[0]) > 1 else []
    elif block.counter or (not _start_afresh(rows) and (per_step or _go_on(rows))):
        found.blocks.append(Block(path, list(chain.from_iterable(rows))))
    elif not path and len(rows) == 2:
        found.blocks += [Block((f"column_{at}",), row) for at, row in enumerate(rows, 1)]
        found.unnamed.append(path)
    else:
        named = zip(keys or map(str, range(len(rows))), rows, strict=True)
        found.blocks += [Block((*path, RunKey(name)), row) for name, row in named if row]


def are_rows(lists: Rows, count: int, *, per_step: bool = False) -> bool:
    """Whether each list has the values of one step, such as a score for each class.

    Otherwise each is a curve. `count` is how many there are, of which `lists` may be the first.
    """
    if not _is_narrow(lists):
        return False
    width = len(lists[0])
    along, across = _progress(lists)
    if per_step:
        return not (_start_afresh(lists) and along > across + 0.5 and width > 3)
    if width > 2 and along >= 0.85 * (width - 1) ** 0.5:
        return count > width and not (count <= MOST_FOLDS and _start_afresh(lists))
    return count > width or across >= along


def names_batches(key: str) -> bool:
    return "batch" in words.plain(key).split("_")


def _is_narrow(rows: Rows) -> bool:
    return len(set(map(len, rows))) == 1 and len(rows[0]) <= _limits.LIST_IN_A_ROW


def has_steps(rows: Rows) -> bool:
    """Whether they are tuples with a step, and no grid of values."""
    return len(rows) > 2 and _step_column(rows) is not None


def _step_column(rows: Rows) -> int | None:
    width = len(rows[0])
    for at in (0, width - 1) if _is_narrow(rows) and 1 < width <= max(len(rows), 4) else ():
        steps = np.array(list(takewhile(lambda n: n is not None, (whole(r[at]) for r in rows))))
        if len(steps) == len(rows) and (_sequences.rises(steps) or (np.diff(steps) > 0).all()):
            return at
    return None


def _tuples(block: Block, step_at: int, found: Contents) -> None:
    steps = [whole(row[step_at]) or 0 for row in block.items]
    others = [at for at in range(len(block.items[0])) if at != step_at]
    for at in others:
        path = (*block.path, f"column_{at + 1}") if len(others) > 1 else block.path
        found.blocks.append(Block(path, [row[at] for row in block.items], steps))
    found.unnamed += [block.path] if len(others) > 1 else []


def _progress(rows: Rows) -> tuple[float, float]:
    """How surely values move on within a list, and from one list to the next."""
    sample = [numbers for row in rows[:: 1 + len(rows) // 200] if len(numbers := finite(row))]
    if not sample:
        return 0, 0
    shortest = min(map(len, sample))
    along = np.mean([numbers[:shortest] for numbers in sample], axis=0)
    across = np.array([numbers.mean() for numbers in sample])
    return abs(_sequences.trend(along)), abs(_sequences.trend(across))


def _go_on(rows: Rows) -> bool:
    """Whether the lists, laid end to end, move on the way that the first one does."""
    numbers = [finite(row) for row in rows[:SAMPLE]]
    is_same_way = _sequences.trend(joined := np.concatenate(numbers)) * _sequences.trend(numbers[0])
    return is_same_way >= 0 and _sequences.progresses(joined)


def _start_afresh(rows: Rows) -> bool:
    """Whether lists begin as the first one began, and not where the one before ended."""
    sample = [numbers for row in rows[:SAMPLE] if len(numbers := finite(row))]
    if len(sample) < 2:
        return False
    starts = np.cumsum([len(numbers) for numbers in sample[:-1]])
    return bool((_sequences.afresh(np.concatenate(sample), starts) > 0).mean() > 0.5)
