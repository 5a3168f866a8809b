"""Pairs each list with the lists that may count its items."""

from __future__ import annotations

from collections import defaultdict

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._plan.documents.blocks import (
    TREND_SAMPLE,
    Block,
    KeyPath,
    all_are,
    finite,
    is_counter,
)


def paired_with_counters(blocks: list[Block]) -> list[Block]:
    """The blocks that measure something. Each takes counters from beside it, else further up."""
    numeric = [block for block in blocks if not block.is_text]
    measured = {block.parent_and_length for block in numeric if type(block.items[-1]) is float}
    named = [b for b in blocks if b.path and is_counter(b.path[-1], b.items)]
    measured -= {block.parent_and_length for block in named}
    counters: dict[tuple[KeyPath, int], list[Block]] = defaultdict(list)
    for block in (*named, *(b for b in numeric if b.parent_and_length in measured and _rises(b))):
        counters[block.parent_and_length].append(block)
    counting = {counter for each in counters.values() for counter in each}
    measures = [block for block in numeric if block not in counting]
    choices = {spot: _Choice(each) for spot, each in counters.items()}
    for block in measures:
        holders = [block.path[:depth] for depth in reversed(range(len(block.path)))]
        # An epoch may be listed before its results are.
        spots = [*((path, len(block)) for path in holders), (block.path[:-1], len(block) + 1)]
        choice = next(filter(None, map(choices.get, spots)), None)
        # An index such as 1, 2, 3 may only number the rows; other stated steps are meant.
        is_stated = block.steps and block.steps[-1] - block.steps[0] >= len(block)
        if choice and not (block.counter or block.own_counter or is_stated):
            block.counters, block.steps = choice.for_block(block), None
    return measures


class _Choice:
    """The counters of one length in one mapping."""

    def __init__(self, counters: list[Block]) -> None:
        ranked = sorted(counters, key=lambda counter: words.counter_rank(counter.path[-1]))
        self._plain = [counter for counter in ranked if not _qualifiers(counter.path[-1])]
        self._first = (self._plain or ranked)[0]
        self._by_word = {w: c for c in reversed(ranked) for w in _qualifiers(c.path[-1])}

    def for_block(self, block: Block) -> list[Block]:
        """`val_steps` counts `val_loss`, and counts `loss` only if nothing else does."""
        own = (self._by_word.get(word) for word in _words("/".join(block.path)))
        best = next(filter(None, own), None)
        return [best] if best else self._plain or [self._first]


def _rises(block: Block) -> bool:
    """As `checkpoints: [500, 1000, 1500]` does, whatever it is called."""
    key, items = words.without_split(block.key), block.items[:TREND_SAMPLE]
    may_count = words.may_count(key) and not (block.is_data or words.names_a_run(key.rstrip("s")))
    return (
        may_count and all_are(items, int) and _sequences.counts(finite(items), printed_first=False)
    )


def _qualifiers(counter: str) -> list[str]:
    return [
        word
        for word in _words(counter)
        if word in words.SPLITS or not (words.counts_something(word) or words.is_wrapper(word))
    ]


def _words(text: str) -> list[str]:
    return [words.SPLITS.get(word, word) for word in words.plain(text).split("_")]
