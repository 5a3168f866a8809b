"""Tells curves from predictions, scores by class, and other lists of numbers."""

from __future__ import annotations

from collections import defaultdict
from enum import IntEnum

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._parsing.looks_like_log import looks_like_log
from logbridge._plan.documents.blocks import (
    SAMPLE,
    Block,
    Contents,
    KeyPath,
    RunKey,
    finite,
)
from logbridge._plan.documents.counters import paired_with_counters

_LONG = 8
"""From this length on, a list is hardly a setting."""


class Likelihood(IntEnum):
    DATA = 0
    """Its key says that it is no curve."""
    UNKNOWN = 1
    LIKELY = 2
    """It is called like a result, as a score by class or by fold is too."""
    SURE = 3
    """It has a counter, or is a loss."""


def likelihoods_of(found: Contents, file_name: str) -> dict[Block, Likelihood]:
    """The blocks that measure something. Lists of counters become those blocks' `counters`."""
    measures = paired_with_counters(found.blocks)
    plots = {block.path[:-1] for block in measures if words.is_axis_of_a_plot(block.key)}
    # The values behind a mean and a deviation are samples, in no order.
    samples = {path[:-1] for path, _ in found.scalars if path and words.plain(path[-1]) == "std"}
    epochs = {len(b) for b in measures if words.is_loss(b.key) or words.is_metric(b.key)}

    def is_data(block: Block) -> bool:
        if block.is_records or block.is_counted or not block.path:
            return False
        holder, key = block.path[:-1], block.path[-1]
        in_a_plot = holder in plots and len(block) not in epochs
        return in_a_plot or (holder in samples and words.is_anonymous(key))

    return {
        block: Likelihood.DATA if is_data(block) else _likelihood(block, file_name)
        for block in measures
    }


def select(likelihoods: dict[Block, Likelihood]) -> list[Block]:
    """The blocks of the highest likelihood in the document, and others that fit with them."""
    best = max(likelihoods.values(), default=Likelihood.DATA)
    likeliest = [
        block for block, likelihood in likelihoods.items() if likelihood == best != Likelihood.DATA
    ]
    if best == Likelihood.UNKNOWN:
        likeliest = [block for block in likeliest if _may_be_a_curve(block)]
    elif any(map(_has_results, likeliest)):
        # Records with text and no result are alerts, or samples of what a model wrote.
        likeliest = [block for block in likeliest if _has_results(block) or not block.texts]
    lengths: dict[KeyPath, set[int]] = defaultdict(set)
    for block in likeliest:
        lengths[block.path[:-1]].add(len(block))
    everywhere, chosen = set(map(len, likeliest)), set(likeliest)
    # A sibling may have only just begun.
    begun = {block.path[:-2] + block.path[-1:] for block in likeliest if len(block.path) > 1}
    chosen |= {
        block
        for block, likelihood in likelihoods.items()
        if len(block) == 1
        and likelihood > Likelihood.DATA
        and block.path[:-2] + block.path[-1:] in begun
    }
    return [
        block
        for block, likelihood in likelihoods.items()
        if block in chosen
        or (
            Likelihood.DATA < likelihood < best
            and _goes_along(block, likelihood, lengths.get(block.path[:-1]), everywhere)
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
    return any(_sequences.progresses(finite(column)) for column in columns)


def _likelihood(block: Block, file_name: str) -> Likelihood:
    keys = [key for key in block.path if not isinstance(key, RunKey)]
    if block.is_data or not block.names:
        return Likelihood.DATA
    if block.is_counted:
        return Likelihood.SURE
    if block.is_records and not looks_like_log(block.items[:SAMPLE], named=False):
        return Likelihood.UNKNOWN
    if block.is_by_item or (len(block) < 2 and not (_has_loss(block) or block.steps)):
        return Likelihood.UNKNOWN
    told = [*block.names, *keys]
    at_top = len([key for key in keys if not words.is_wrapper(key)]) <= 1
    if keys and len(block) < _LONG and set(map(type, block.items)) == {int}:
        # Sizes and milestones are no results, whatever holds them.
        told = block.names
    elif at_top and words.is_result(file_name) and not any(map(words.is_result, told)):
        told.append(file_name)
    if any(map(words.is_loss, told)) and not _is_by_label(block):
        return Likelihood.SURE if len(block) > 1 else Likelihood.LIKELY
    likely = (words.is_result, words.names_a_history, words.split_word)
    return (
        Likelihood.LIKELY
        if any(test(key) for test in likely for key in told)
        else Likelihood.UNKNOWN
    )


def _goes_along(
    block: Block, likelihood: Likelihood, beside: set[int] | None, everywhere: set[int]
) -> bool:
    """Whether a less likely block is a curve too, by its length, its place or its trend."""
    if block.is_records and (_is_by_label(block) or not _has_results(block)):
        return len(block) in everywhere and not block.texts
    if beside and len(block) in beside:
        return True
    if block.is_by_item:
        return len(block) in everywhere and progresses(block)
    in_a_history = any(map(words.names_a_history, block.path))
    if likelihood == Likelihood.LIKELY and (len(block) > 1 or block.steps or _has_loss(block)):
        return bool(beside or in_a_history or len(block) in everywhere or progresses(block))
    if type(block.items[0]) is list:
        return False
    return len(block) >= _LONG and bool(beside or len(block) in everywhere or progresses(block))


def _may_be_a_curve(block: Block) -> bool:
    if block.is_by_item:
        return False
    if block.is_records:
        return looks_like_log(block.items[:SAMPLE], named=not block.path or len(block) >= _LONG)
    shortest = 3 if block.steps else 4 if type(block.items[-1]) is float else _LONG
    return len(block) >= shortest or not block.path


def _has_results(block: Block) -> bool:
    return any(map(words.is_result, block.names))


def _has_loss(block: Block) -> bool:
    return any(map(words.is_loss, block.names))


def _is_by_label(block: Block) -> bool:
    """Whether each record is of another model, fold or example."""
    keys = [*block.texts, *filter(words.names_a_run, block.fields)]
    return any(1 < len(set(map(str, block.fields[key]))) == len(block.fields[key]) for key in keys)
