"""The runs in a document, as items for the host."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from logbridge import _vocabulary as words
from logbridge._errors import NotALogError
from logbridge._parsing.json import first_document, is_json
from logbridge._plan.documents import leftovers
from logbridge._plan.documents.blocks import Block, KeyPath, NumberedRunKey
from logbridge._plan.documents.names import name_curves
from logbridge._plan.documents.selection import Likelihood, likelihoods_of, progresses, select
from logbridge._plan.documents.siblings import Siblings, find_siblings
from logbridge._plan.documents.tables import run_items
from logbridge._plan.documents.walk import walk
from logbridge._reader import Facts, Item, NewRun
from logbridge._run_names import stem
from logbridge._source.source import HEAD_BYTES, Source


def holds_curves(data: Any, source: Source) -> bool:
    """For `detect`. In a file that the user did not name, they must be called like curves."""
    name = stem(source.name)
    # The curves of a long document may lie past its head.
    is_long = isinstance(data, dict) and len(source.head) >= HEAD_BYTES and is_json(source)
    if is_long and (source.named or words.names_a_history(name) or words.is_result(name)):
        return True
    likelihoods = likelihoods_of(walk(data), name)
    curves = select(likelihoods)
    if any(likelihoods[block] > Likelihood.UNKNOWN for block in curves):
        return True
    if data is first_document(source) and not is_json(source):
        return False  # Console text may open with its settings.
    return (
        bool(curves) if source.named else words.names_a_log(name) and any(map(progresses, curves))
    )


def nested_items(data: Any, source: Source) -> Iterator[Item]:
    """Every curve in nested lists and mappings, by run. All else is reported by its path."""
    name = stem(source.name)
    found = walk(data)
    likelihoods = likelihoods_of(found, name)
    curves = select(likelihoods)
    siblings = find_siblings(curves, name)
    runs = _by_run(curves, siblings)
    if not runs:
        raise NotALogError("it is not a training log: no list in it is a curve")
    taken = {block for blocks in runs.values() for block in blocks}
    settings = leftovers.sort_leftovers(found, likelihoods, taken)
    settings = leftovers.without_failed_runs(settings, siblings.starts, found)
    leftovers.report(found, taken, source)
    labels: dict[KeyPath, list[Block]] = defaultdict(list)
    for block in found.blocks:
        labels[block.path[:-1]] += [block] if block.is_text else []
    warnings: list[str] = []
    for (label, blocks), config in zip(
        runs.items(), leftovers.configs(settings, runs), strict=True
    ):
        if len(runs) > 1:
            yield NewRun(
                "/".join(
                    key for key in label if len(label) > 1 or not isinstance(key, NumberedRunKey)
                )
                or None
            )
        yield Facts(config=config)
        names = name_curves({block: siblings.rest(block.path) for block in blocks}, name)
        beside = [text for parent in {b.path[:-1] for b in blocks} for text in labels[parent]]
        yield from run_items(names, beside, warnings)
    for warning in warnings[:3]:
        source.warn(warning)


def _by_run(curves: list[Block], siblings: Siblings) -> dict[KeyPath, list[Block]]:
    runs: dict[KeyPath, list[Block]] = defaultdict(list)
    for block in curves:
        runs[siblings.label(block.path)].append(block)
    # Beside the runs there may be a list with one score for each.
    outside, count = runs.get((), []), len(runs) - 1
    if count > 1 and outside:
        counts = {count, *Counter(label[:-1] for label in runs if label).values()}
        runs[()] = [b for b in outside if b.is_counted or (len(b) not in counts and progresses(b))]
    return {label: blocks for label, blocks in runs.items() if blocks}
