"""Tells curves from predictions, scores by class, and other lists of numbers."""

from __future__ import annotations

from collections import Counter, defaultdict
from enum import IntEnum

import numpy as np

from logbridge import _counting
from logbridge import _vocabulary as words
from logbridge.syntax._looks_like_log import looks_like_log
from logbridge.syntax._nested.blocks import (
    SAMPLE,
    Block,
    Findings,
    Member,
    Path,
    finite,
    is_counter,
)

_LONG = 8
"""From this length on, a list is hardly a setting."""


class Grade(IntEnum):
    DATA = 0
    """Its key says that it is no curve."""
    UNKNOWN = 1
    LIKELY = 2
    """It is called like a result, as a score by class or by fold is too."""
    SURE = 3
    """It has a counter, or is a loss."""


def graded(found: Findings, file_name: str) -> dict[Block, Grade]:
    """The blocks that measure something. Lists of counters become those blocks' `counters`."""
    measures = _paired_with_counters(found.blocks)
    data = {block.path[:-1] for block in measures if words.is_axis_of_a_plot(block.key)}
    # The values behind a mean and a deviation are samples, in no order.
    data |= {path[:-1] for path, _ in found.scalars if path and words.plain(path[-1]) == "std"}
    lengths = {len(block) for block in measures if words.is_loss(block.key)}
    return {
        block: Grade.DATA
        if block.path[:-1] in data
        and (words.is_anonymous("".join(block.path[-1:])) or len(block) not in lengths)
        and not block.is_records
        and not block.is_counted
        else _grade(block, file_name)
        for block in measures
    }


def select(grades: dict[Block, Grade]) -> list[Block]:
    """The best that the nest has, and what goes along with it."""
    best = max(grades.values(), default=Grade.DATA)
    leads = [block for block, grade in grades.items() if grade == best != Grade.DATA]
    if best == Grade.UNKNOWN:
        leads = [block for block in leads if _may_be_a_curve(block)]
    elif any(map(_has_results, leads)):
        leads = [block for block in leads if _has_results(block) or not _is_events(block)]
    lengths: dict[Path, set[int]] = defaultdict(set)
    for block in leads:
        lengths[block.path[:-1]].add(len(block))
    everywhere, chosen = set(map(len, leads)), set(leads)
    return [
        block
        for block, grade in grades.items()
        if block in chosen
        or (
            Grade.DATA < grade < best
            and _goes_along(block, grade, lengths.get(block.path[:-1]), everywhere)
        )
    ]


def progresses(block: Block) -> bool:
    if block.is_records:
        columns = [
            [row.get(key) for row in block.items[:: 1 + len(block) // 2000]]
            for key in block.names[:SAMPLE]
        ]
    elif type(block.items[0]) is list:
        columns = [[row[0] for row in block.items if type(row) is list and row]]
    else:
        columns = [block.items]
    return any(_counting.progresses(finite(column)) for column in columns)


def _paired_with_counters(blocks: list[Block]) -> list[Block]:
    """A list takes the counters of its length that lie beside it, else those further up."""
    counters: dict[tuple[Path, int], list[Block]] = defaultdict(list)
    measures = []
    for block in blocks:
        if not block.is_records and block.path and is_counter(block.path[-1], block.items):
            counters[block.path[:-1], len(block)].append(block)
        elif not block.is_text:
            measures.append(block)
    called_so = set(counters)
    sizes = Counter((block.path[:-1], len(block)) for block in measures)
    for block in measures:
        place = block.path[:-1], len(block)
        if (
            sizes[place] > 1
            and place not in called_so
            and not counters[place]
            and _counts_evenly(block)
        ):
            counters[place].append(block)
    measures = [block for block in measures if block not in counters[block.path[:-1], len(block)]]
    for block in measures:
        if block.counter or block.own_counter:
            continue
        for depth in range(len(block.path) - 1, -1, -1):
            if fitting := counters.get((block.path[:depth], len(block))):
                block.counters = sorted(fitting, key=lambda counter: _fit(counter, block))
                block.steps = None
                break
    return measures


def _counts_evenly(block: Block) -> bool:
    """As `checkpoints: [500, 1000, 1500]`, whatever it is called."""
    if block.is_records or block.steps or len(block) < 3 or not block.path:
        return False
    key = words.without_split(block.path[-1])
    if not words.may_count(key) or words.is_no_curve(key) or words.names_a_run(key.rstrip("s")):
        return False
    if not all(type(item) is int for item in block.items[:2000]):
        return False
    steps = np.array(block.items[:2000], float)
    return bool((np.diff(steps) > 0).all()) and _counting.counts(steps, printed_first=False)


def _fit(counter: Block, block: Block) -> tuple[int, int]:
    """`val_steps` counts `val_loss`, and counts `loss` only if nothing else does."""
    own = {
        word
        for word in _words(counter.path[-1])
        if not words.counts_something(word) and (not words.is_wrapper(word) or word in words.SPLITS)
    }
    return 0 if own & _words("/".join(block.path)) else 1 + bool(own), words.counter_rank(
        counter.path[-1]
    )


def _words(text: str) -> set[str]:
    return {words.SPLITS.get(word, word) for word in words.plain(text).split("_")}


def _grade(block: Block, file_name: str) -> Grade:
    keys = [key for key in block.path if not isinstance(key, Member)]
    if block.is_data:
        return Grade.DATA
    if block.is_records and not block.names:
        return Grade.DATA
    if block.is_counted:
        return Grade.SURE
    if block.is_records and not looks_like_log(block.items[:SAMPLE], named=False):
        return Grade.UNKNOWN
    if any(map(words.is_by_item, keys)) or (len(block) < 2 and not _has_loss(block)):
        return Grade.UNKNOWN
    if len(block) < _LONG and set(map(type, block.items)) == {int}:
        # Sizes and milestones are no results, whatever holds them.
        return (
            Grade.SURE
            if _has_loss(block)
            else Grade.LIKELY
            if _has_results(block)
            else Grade.UNKNOWN
        )
    told = [*block.names, *keys]
    # The name of `losses.json` tells of the lists at its top.
    at_top = len([key for key in keys if not words.is_wrapper(key)]) <= 1
    if at_top and words.is_result(file_name) and not any(map(words.is_result, told)):
        told.append(file_name)
    if any(map(words.is_loss, told)) and not _is_by_label(block):
        return Grade.SURE if len(block) > 1 else Grade.LIKELY
    likely = (words.is_result, words.names_a_history, words.split_word)
    return Grade.LIKELY if any(test(key) for test in likely for key in told) else Grade.UNKNOWN


def _goes_along(block: Block, grade: Grade, beside: set[int] | None, everywhere: set[int]) -> bool:
    if block.is_records and (_is_by_label(block) or not _has_results(block)):
        return len(block) in everywhere and not _is_events(block)
    if beside and len(block) in beside:
        return True
    if any(map(words.is_by_item, block.path)):
        return len(block) in everywhere and progresses(block)
    in_a_history = any(map(words.names_a_history, block.path))
    if grade == Grade.LIKELY and (len(block) > 1 or block.steps):
        return bool(beside or in_a_history or len(block) in everywhere or progresses(block))
    return len(block) >= _LONG and bool(beside or len(block) in everywhere or progresses(block))


def _may_be_a_curve(block: Block) -> bool:
    if any(map(words.is_by_item, block.path)):
        return False
    if block.is_records:
        return looks_like_log(block.items[:SAMPLE], named=not block.path or len(block) >= _LONG)
    return len(block) >= (3 if block.steps else _LONG) or not block.path


def _has_results(block: Block) -> bool:
    return any(map(words.is_result, block.names))


def _has_loss(block: Block) -> bool:
    return any(map(words.is_loss, block.names))


def _is_by_label(block: Block) -> bool:
    """Whether each record is of another model, fold or example."""
    return any(
        len(values) > 1 and len(set(map(str, values))) == len(values)
        for key, values in block.fields.items()
        if words.names_a_run(key)
        or (type(values[0]) is str and key not in block.names and not words.is_time(key))
    )


def _is_events(block: Block) -> bool:
    """Records with text and no result, such as alerts or samples of what a model wrote."""
    return any(
        type(values[0]) is str and key not in block.names and not words.is_time(key)
        for key, values in block.fields.items()
    )
