"""The runs in a document, as items for the host."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from logbridge import _vocabulary as words
from logbridge._errors import NotALogError
from logbridge._parsing.json import first_document, is_json
from logbridge._plan import evidence
from logbridge._plan.documents import leftovers
from logbridge._plan.documents.blocks import Block, KeyPath, NumberedRunKey
from logbridge._plan.documents.curves import progresses, scores_of, select
from logbridge._plan.documents.names import name_curves
from logbridge._plan.documents.runs import Siblings, by_run, find_siblings, run_starts
from logbridge._plan.documents.tables import run_items
from logbridge._plan.documents.walk import walk
from logbridge._reader import Facts, Item, NewRun
from logbridge._report import Alternative, plural
from logbridge._run_names import stem
from logbridge._secrets import mask_text
from logbridge._source.source import HEAD_BYTES, Source, file_of

# Each costs a pass over the document's curves.
_MOST_ALTERNATIVES = 3


def holds_curves(data: Any, source: Source) -> bool:
    """For `detect`. In a file that the user did not name, they must be called like curves."""
    name = stem(source.name)
    # The curves of a long document may lie past its head.
    is_long = isinstance(data, dict) and len(source.head) >= HEAD_BYTES and is_json(source)
    if is_long and (source.named or words.names_a_history(name) or words.is_result(name)):
        return True
    scores = scores_of(walk(data), name)
    if max(scores.values(), default=0) >= evidence.CALLED_A_RESULT.weight:
        return True
    if data is first_document(source) and not is_json(source):
        return False  # Console text may open with its settings.
    return any(source.named or (words.names_a_log(name) and progresses(b)) for b in select(scores))


def nested_items(data: Any, source: Source) -> Iterator[Item]:
    """Every curve in nested lists and mappings, by run. All else is reported by its path."""
    name, found = stem(source.name), walk(data)
    scores = scores_of(found, name)
    if not (curves := {block: scores[block] for block in select(scores)}):
        raise NotALogError("it is not a training log: no list in it is a curve")
    siblings = find_siblings(list(curves), name)
    starts = run_starts(siblings, source.run_keys)
    runs = by_run(curves, siblings, source.run_keys)
    _report_choice(curves, siblings, list(runs), source)
    taken = {block for blocks in runs.values() for block in blocks}
    configs = leftovers.configs(leftovers.settings_in(found, scores, taken, starts), runs)
    leftovers.report(found, taken, source)
    texts: dict[KeyPath, list[Block]] = defaultdict(list)
    for block in (each for each in found.blocks if each.is_text):
        texts[block.path[:-1]].append(block)
    warnings: list[str] = []
    start_keys = {start[-1] for start in starts}
    for (label, paths), config in zip(runs.items(), configs, strict=True):
        if len(runs) > 1:
            is_nameless = len(label) == 1 and isinstance(label[0], NumberedRunKey)
            yield NewRun(None if is_nameless else "/".join(label) or None)
        applied = [key for key in source.run_keys if key in config or key in start_keys]
        yield Facts(config=config, divided_by=applied)
        beside = [text for parent in {b.path[:-1] for b in paths} for text in texts[parent]]
        yield from run_items(name_curves(paths, name), beside, warnings)
    for warning in warnings[:3]:
        source.warn(warning)


def _report_choice(
    curves: dict[Block, float], siblings: list[Siblings], labels: list[KeyPath], source: Source
) -> None:
    remarks, stated = file_of(source).remarks, source.run_keys
    remarks.plans += [_described(labels)] if len(labels) > 1 else []
    if stated:
        return
    close = [each for each in siblings if each.votes and abs(each.score) <= evidence.PLAUSIBLE]
    others: dict[str, str] = {}
    for each in sorted(close, key=lambda each: abs(each.score)):
        if each.are_runs(stated):
            others.setdefault("none", evidence.why_it_lost({}, each.votes))
        else:
            others.setdefault(each.paths[0][-1], evidence.why_it_lost(each.votes, {}))
    for key, why in list(others.items())[:_MOST_ALTERNATIVES]:
        theirs = list(by_run(curves, siblings, [key]))
        if len(theirs) != len(labels) and mask_text(key) == key:
            fix = ["--run-key", key]
            other = Alternative(description=_described(theirs), fix=fix, lost_because=why)
            remarks.alternatives.append(other)


def _described(labels: list[KeyPath]) -> str:
    if len(labels) == 1:
        return "1 run, with its keys in the metrics' names"
    names = [f'"{"/".join(label)}"' for label in labels[:2]] + (["..."] if labels[2:] else [])
    return mask_text(f"{plural(len(labels), 'run')}, by its keys: {', '.join(names)}")
