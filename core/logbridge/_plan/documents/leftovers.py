"""What a document holds besides its curves: settings, and numbers that are only reported."""

from __future__ import annotations

from collections import ChainMap, Counter, defaultdict
from typing import TYPE_CHECKING, Any

from logbridge import _vocabulary as words
from logbridge._parsing.numbers import count_numbers
from logbridge._plan.documents.blocks import Block, Contents, KeyPath
from logbridge._plan.documents.selection import Likelihood
from logbridge._secrets import mask_text

if TYPE_CHECKING:
    from logbridge._source.source import Source

ValueAt = tuple[KeyPath, Any]

_LONGEST_SETTING = 8
# A mapping with more entries than this is a vocabulary or a table.
_MOST_SETTINGS = 200
_PATHS_LISTED = 5


def sort_leftovers(
    found: Contents, likelihoods: dict[Block, Likelihood], taken: set[Block]
) -> list[ValueAt]:
    """Returns the settings, and adds all else that is no curve to `found.unread`."""
    counters = {counter for block in taken for counter in block.counters}
    in_tables = {block.parent_and_length for block in taken}
    left = [
        block
        for block in found.blocks
        if block not in taken and block not in counters
        if not (block.is_text and block.parent_and_length in in_tables)
    ]
    candidates = [(path, value, True) for path, value in found.scalars]
    for block in left:
        is_plain = not (block.steps or isinstance(block.items[0], dict | list))
        is_short = len(block) <= _LONGEST_SETTING and likelihoods.get(block) != Likelihood.DATA
        candidates.append((block.path, block.items, is_plain and is_short))
    entry_counts = Counter(path[:-1] for path, _, _ in candidates)
    settings = []
    for path, value, may_be_one in candidates:
        if may_be_one and entry_counts[path[:-1]] <= _MOST_SETTINGS:
            settings.append((path, value))
        else:
            found.unread.append((path, count_numbers(value), "no curve"))
    return settings


def without_failed_runs(
    settings: list[ValueAt], starts: set[KeyPath], found: Contents
) -> list[ValueAt]:
    """A trial with settings and no curves must not lend its settings to the other runs."""
    parents = {start[:-1] for start in starts}
    of_runs = {
        (path[:d], path[d + 1 :])
        for path, _ in settings
        for d in range(len(path) - 1)
        if path[: d + 1] in starts
    }
    failed = {
        path[: d + 1]
        for path, _ in settings
        for d in range(len(path) - 1)
        if path[:d] in parents
        and path[: d + 1] not in starts
        and (path[:d], path[d + 1 :]) in of_runs
    }
    kept = []
    for path, value in settings:
        if sibling := next((path[:d] for d in range(len(path)) if path[:d] in failed), None):
            found.unread.append((sibling, count_numbers(value), "no curve"))
        else:
            kept.append((path, value))
    return kept


def configs(settings: list[ValueAt], runs: dict[KeyPath, list[Block]]) -> list[dict[str, Any]]:
    """A setting goes to the runs whose keys are on its path, and to all if none is."""
    labels = {label[:depth] for label in runs for depth in range(len(label) + 1)}
    holders = {
        block.path[:depth]
        for blocks in runs.values()
        for block in blocks
        for depth in range(len(block.path))
    }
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
