"""Tells curves from predictions, scores by class, and other lists of numbers."""

from __future__ import annotations

from logbridge import _sequences
from logbridge import _vocabulary as words
from logbridge._parsing.looks_like_log import looks_like_log
from logbridge._plan import evidence
from logbridge._plan.documents.blocks import (
    MOST_FOLDS,
    SAMPLE,
    TREND_SAMPLE,
    Block,
    Contents,
    all_are,
    finite,
)
from logbridge._plan.documents.counters import paired_with_counters

LONGEST_SETTING = 8


def scores_of(found: Contents, file_name: str) -> dict[Block, float]:
    """The evidence that each list has on its own. Counters and plain data get no score."""
    measures = [block for block in paired_with_counters(found.blocks) if block.names]
    # The other lists of a ROC curve or a histogram are known by its axis.
    plots = {b.path[:-1] for b in measures if words.is_axis_of_a_plot(b.key)}
    epochs = {len(b) for b in measures if b.is_counted or words.is_metric(b.key)}
    measures = [
        b for b in measures if not b.is_data and (b.path[:-1] not in plots or len(b) in epochs)
    ]
    # Beside results, records with prose and no result are alerts, or samples of what a model wrote.
    results = {b for b in measures if any(map(words.is_result, b.names))}
    measures = [b for b in measures if b in results or not (results and _has_prose(b))]
    return {block: evidence.score(_own_votes(block, file_name)) for block in measures}


def select(scores: dict[Block, float]) -> list[Block]:
    """The likeliest lists of the document, and those that their company makes curves too."""
    bar = min(max(scores.values(), default=0), evidence.CURVE)
    likeliest = {block for block, score in scores.items() if score >= bar > 0}
    tables = {block.parent_and_length for block in likeliest}
    holders, lengths = {path for path, _ in tables}, {length for _, length in tables}
    # A sibling may have only just begun.
    twins = {block.path[:-2] + block.path[-1:] for block in likeliest}

    def company(block: Block) -> evidence.Votes:
        is_near = block.path[:-1] in holders or block.path[:-2] + block.path[-1:] in twins
        is_near |= len(block) in lengths or any(map(words.names_a_history, block.path))
        goes_along = len(block) in lengths and not _are_sizes(block) and progresses(block)
        return {
            evidence.IN_STEP: block.parent_and_length in tables or goes_along,
            evidence.IN_COMPANY: is_near or progresses(block),
        }

    def fits(block: Block) -> bool:
        return scores[block] + evidence.score(company(block)) >= evidence.CURVE

    return [block for block in scores if likeliest and (block in likeliest or fits(block))]


def progresses(block: Block) -> bool:
    rows = block.items[:: 1 + len(block) // TREND_SAMPLE]
    columns = [[row.get(key) for row in rows] for key in block.names[:SAMPLE] if block.is_records]
    return any(_sequences.progresses(finite(column)) for column in columns or [rows])


def _own_votes(block: Block, file_name: str) -> evidence.Votes:
    names, sample, is_long = block.names, block.items[:SAMPLE], len(block) >= LONGEST_SETTING
    if block.is_counted:
        return {evidence.COUNTED: 1}
    if _is_by_item(block):
        return {evidence.BY_ITEM: 1, evidence.LONG: is_long}
    if block.is_records and (_are_final(block) or not looks_like_log(sample, named=False)):
        return {evidence.LONG: (is_long or not block.path) and looks_like_log(sample, named=True)}
    are_sizes = _are_sizes(block)
    told = names if are_sizes else [*names, *block.keys]
    if not (are_sizes or any(map(words.is_result, told))) and words.is_result(file_name):
        told.append(file_name)
    is_several = len(block) > 1 or bool(block.steps)
    has_a_loss = any(map(words.is_loss, told))
    is_called = any(
        words.is_result(k) or words.names_a_history(k) or words.split_word(k) for k in told
    )
    return {
        evidence.CALLED_A_LOSS: has_a_loss and is_several,
        evidence.CALLED_A_RESULT: has_a_loss or (is_several and is_called),
        evidence.LONG: is_long,
        evidence.DECIMALS: not block.path or (not are_sizes and len(block) + bool(block.steps) > 3),
    }


def _are_final(block: Block) -> bool:
    """Records with a `final_loss` or `best_loss`, and no other, are each of a whole training."""
    losses = list(filter(words.is_loss, block.names))
    return bool(losses) and all(words.is_by_fold(key) or words.says_best(key) for key in losses)


def _are_sizes(block: Block) -> bool:
    """A few whole numbers, such as widths or milestones, are no results, whatever holds them."""
    return bool(block.path) and len(block) < LONGEST_SETTING and all_are(block.items, int)


def _has_prose(block: Block) -> bool:
    return any(" " in block.fields[key][0] for key in block.texts)


def _is_by_item(block: Block) -> bool:
    """Whether its keys say that it has a score for each class, or for each of a few folds."""
    is_own_key = block.path[-1:] == (block.key,) and not block.is_records
    is_by_fold = is_own_key and len(block) <= MOST_FOLDS and words.is_by_fold(block.key)
    return is_by_fold or block.is_called(words.is_by_class)
