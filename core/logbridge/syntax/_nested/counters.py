"""Pairs each list with the lists that may count its items."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from logbridge import _counting
from logbridge import _vocabulary as words
from logbridge.syntax._nested.blocks import Block, Path, finite, is_counter

_SAMPLE = 2000


def paired_with_counters(blocks: list[Block]) -> list[Block]:
    """The blocks that measure something. Each takes counters from beside it, else further up."""
    numeric = [block for block in blocks if not block.is_text]
    counters: dict[tuple[Path, int], list[Block]] = defaultdict(list)
    for block in blocks:
        if not block.is_records and block.path and is_counter(block.path[-1], block.items):
            counters[block.place].append(block)
    neighbours = Counter(block.place for block in numeric)
    for block in numeric:
        if neighbours[block.place] > 1 and not counters[block.place] and _counts_evenly(block):
            counters[block.place].append(block)
    counting = {counter for each in counters.values() for counter in each}
    measures = [block for block in numeric if block not in counting]
    for block in measures:
        holders = (block.path[:depth] for depth in reversed(range(len(block.path))))
        fitting = next(filter(None, (counters.get((path, len(block))) for path in holders)), None)
        # An index such as 1, 2, 3 may only number the rows; other stated steps are meant.
        is_stated = block.steps and block.steps[-1] - block.steps[0] >= len(block)
        if fitting and not (block.counter or block.own_counter or is_stated):
            block.counters = sorted(fitting, key=lambda counter: _misfit(counter.path[-1], block))
            block.steps = None
    return measures


def _counts_evenly(block: Block) -> bool:
    """As `checkpoints: [500, 1000, 1500]`, whatever it is called."""
    if block.steps or not block.path or set(map(type, block.items[:_SAMPLE])) != {int}:
        return False
    key = words.without_split(block.path[-1])
    if not words.may_count(key) or words.is_no_curve(key) or words.names_a_run(key.rstrip("s")):
        return False
    steps = finite(block.items[:_SAMPLE])
    return bool((np.diff(steps) > 0).all()) and _counting.counts(steps, printed_first=False)


def _misfit(counter: str, block: Block) -> tuple[int, int]:
    """`val_steps` counts `val_loss`, and counts `loss` only if nothing else does."""
    qualifiers = {
        word
        for word in _words(counter)
        if word in words.SPLITS or not (words.counts_something(word) or words.is_wrapper(word))
    }
    is_its_own = qualifiers & _words("/".join(block.path))
    return 0 if is_its_own else 2 if qualifiers else 1, words.counter_rank(counter)


def _words(text: str) -> set[str]:
    return {words.SPLITS.get(word, word) for word in words.plain(text).split("_")}
