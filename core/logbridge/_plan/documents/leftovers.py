"""What a document holds besides its curves: settings, and numbers that are only reported."""

from __future__ import annotations

from collections import ChainMap, Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from logbridge import _vocabulary as words
from logbridge._parsing.numbers import count_numbers
from logbridge._plan.documents.blocks import Block, Contents, KeyPath
from logbridge._plan.documents.curves import LONGEST_SETTING
from logbridge._secrets import mask_text
from logbridge._source.source import Source

ValueAt = tuple[KeyPath, Any]

# A mapping with more entries than this is a vocabulary or a table.
_MOST_SETTINGS = 200
_PATHS_LISTED = 5


def settings_in(
    found: Contents, measures: Collection[Block], taken: set[Block], starts: set[KeyPath]
) -> list[ValueAt]:
    """Returns the settings, and adds all else that is no curve to `found.unread`."""
    used = taken.union(*(block.counters for block in taken))
    tables = {block.parent_and_length for block in taken}
    candidates = [(path, value, True) for path, value in found.scalars]
    for block in found.blocks:
        if block not in used and not (block.is_text and block.parent_and_length in tables):
            is_plain = not (block.steps or isinstance(block.items[0], dict | list))
            is_short = len(block) <= LONGEST_SETTING and (block in measures or block.is_text)
            candidates.append((block.path, block.items, is_plain and is_short))
    failed = _failed_runs([path for path, _, _ in candidates], starts)
    entry_counts = Counter(path[:-1] for path, _, _ in candidates)
    settings = []
    for path, value, may_be_one in candidates:
        sibling = next((path[:d] for d in range(len(path)) if path[:d] in failed), None)
        if may_be_one and not sibling and entry_counts[path[:-1]] <= _MOST_SETTINGS:
            settings.append((path, value))
        else:
            found.unread.append((sibling or path, count_numbers(value), "no curve"))
    return settings


def _failed_runs(paths: list[KeyPath], starts: set[KeyPath]) -> set[KeyPath]:
    """A trial with the settings of a run and no curves must not lend them to the other runs."""
    cuts = [(p[:d], (p[: d - 1], p[d:])) for p in paths if starts for d in range(1, len(p))]
    of_runs = {rest for head, rest in cuts if head in starts}
    return {head for head, rest in cuts if head not in starts and rest in of_runs}


def configs(
    settings: list[ValueAt], runs: Mapping[KeyPath, Collection[Block]]
) -> list[dict[str, Any]]:
    """A setting goes to the runs whose keys are on its path, and to all if none is."""
    labels = {label[:depth] for label in runs for depth in range(len(label) + 1)}
    holders = {b.path[:d] for blocks in runs.values() for b in blocks for d in range(len(b.path))}
    by_label: dict[KeyPath, dict[str, Any]] = defaultdict(dict)
    for path, value in settings:
        label: KeyPath = ()
        name = []
        for depth, key in enumerate(path[:-1], 1):
            if (*label, key) in labels:
                label = (*label, key)
            elif not (path[:depth] in holders and (label or words.is_wrapper(key))):
                name.append(key)
        by_label[label][".".join([*name, *path[-1:]])] = value
    return [
        dict(ChainMap(*(by_label[label[:depth]] for depth in range(len(label), -1, -1))))
        for label in runs
    ]


def report(found: Contents, taken: set[Block], source: Source) -> None:
    alike = Counter(path[:-1] for path, count, _ in found.unread if count)
    unread: Counter[tuple[str, str]] = Counter()
    for path, count, reason in found.unread:
        path = (*path[:-1], "*") if alike[path[:-1]] > _PATHS_LISTED else path
        unread["/".join(path) or "the document", reason] += count
    for (where, reason), count in (+unread).items():
        source.leave_out(mask_text(where), count, why=reason)
    holders = {block.path[:depth] for block in taken for depth in (-1, None)}
    for path in [path for path in found.unnamed if path in holders][:1]:
        where = "/".join(path) or "the file"
        message = f"the columns in {where} have no names, so they are numbered; see --rename"
        source.doubt("unnamed", message, line=0)
