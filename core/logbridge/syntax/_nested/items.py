"""The runs in a nest, as items for the host, and the account of all else in it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from logbridge import _vocabulary as words
from logbridge._errors import NotALogError
from logbridge._reader import Facts, Item, NewRun
from logbridge._run_names import stem
from logbridge._source.remarks import Tally
from logbridge._source.source import HEAD_BYTES, Source
from logbridge.syntax._json import first_document, is_json
from logbridge.syntax._nested.blocks import Block, Findings, Path, Unnamed
from logbridge.syntax._nested.names import name_curves
from logbridge.syntax._nested.selection import Grade, graded, progresses, select
from logbridge.syntax._nested.siblings import Siblings, find_siblings
from logbridge.syntax._nested.tables import run_items
from logbridge.syntax._nested.walk import walk
from logbridge.syntax._numbers import count_numbers

_LONGEST_SETTING = 8
_MOST_SETTINGS_IN_A_MAPPING = 200
_PATHS_LISTED = 5


def holds_curves(data: Any, source: Source) -> bool:
    """For `detect`. In a file that the user did not name, they must be called like curves."""
    name = stem(source.name)
    # The curves of a long document may lie past its head.
    if isinstance(data, dict) and len(source.head) >= HEAD_BYTES and is_json(source):
        is_asked_for = source.named and not source._on_trial
        if is_asked_for or words.names_a_history(name) or words.is_result(name):
            return True
    grades = graded(walk(data), name)
    curves = select(grades)
    if any(grades[block] > Grade.UNKNOWN for block in curves):
        return True
    if data is first_document(source) and not is_json(source):
        return False  # Console text may open with its settings.
    return (
        bool(curves) if source.named else words.names_a_log(name) and any(map(progresses, curves))
    )


def nested_items(data: Any, source: Source) -> Iterator[Item]:
    """Every curve in nested lists and mappings, by run. All else is reported by its path."""
    source._keyed, name = True, stem(source.name)
    found = walk(data)
    grades = graded(found, name)
    curves = select(grades)
    siblings = find_siblings(curves, name)
    runs = _by_run(curves, siblings)
    if not runs:
        raise NotALogError("it is not a training log: no list in it is a curve")
    taken = {block for blocks in runs.values() for block in blocks}
    settings = _settings_and_rest(found, grades, taken)
    _report(found, taken, source)
    labels: dict[Path, list[Block]] = defaultdict(list)
    for block in found.blocks:
        labels[block.path[:-1]] += [block] * block.is_text
    warnings: list[str] = []
    for (label, blocks), config in zip(
        runs.items(), _configs(settings, runs, siblings), strict=True
    ):
        if len(runs) > 1:
            yield NewRun(
                "/".join(key for key in label if len(label) > 1 or not isinstance(key, Unnamed))
                or None
            )
        yield Facts(config=config)
        names = name_curves({block: siblings.rest(block.path) for block in blocks}, name)
        beside = [text for parent in {b.path[:-1] for b in blocks} for text in labels[parent]]
        yield from run_items(names, beside, warnings)
    for warning in warnings[:1]:
        source.warn(warning)


def _by_run(curves: list[Block], siblings: Siblings) -> dict[Path, list[Block]]:
    runs: dict[Path, list[Block]] = defaultdict(list)
    for block in curves:
        runs[siblings.label(block.path)].append(block)
    # Beside the runs there may be a list with one score for each.
    outside, count = runs.get((), []), len(runs) - 1
    if count > 1 and outside:
        counts = {count, *Counter(label[:-1] for label in runs if label).values()}
        runs[()] = [b for b in outside if b.is_counted or (len(b) not in counts and progresses(b))]
    return {label: blocks for label, blocks in runs.items() if blocks}


def _settings_and_rest(
    found: Findings, grades: dict[Block, Grade], taken: set[Block]
) -> list[tuple[Path, Any]]:
    """Returns the settings, and adds to `found.unread` what is neither they nor a curve."""
    counters = {counter for block in taken for counter in block.counters}
    parents = {(block.path[:-1], len(block)) for block in taken}
    left = [block for block in found.blocks if block not in taken and block not in counters]
    crowds = Counter(
        path[:-1] for path in (*(block.path for block in left), *(p for p, _ in found.scalars))
    )
    settings = []
    for path, value in found.scalars:
        if crowds[path[:-1]] <= _MOST_SETTINGS_IN_A_MAPPING:
            settings.append((path, value))
        else:
            found.unread.append((path, count_numbers(value), "no curve"))
    for block in left:
        short = (
            len(block) <= _LONGEST_SETTING
            and crowds[block.path[:-1]] <= _MOST_SETTINGS_IN_A_MAPPING
        )
        plain = (
            not block.is_records and not block.steps and count_numbers(block.items) <= len(block)
        )
        if block.is_text and (block.path[:-1], len(block)) in parents:
            continue
        if short and plain and grades.get(block) != Grade.DATA:
            settings.append((block.path, block.items))
        else:
            found.unread.append((block.path, count_numbers(block.items), "no curve"))
    return settings


def _configs(
    settings: list[tuple[Path, Any]], runs: dict[Path, list[Block]], siblings: Siblings
) -> list[dict[str, Any]]:
    """A setting goes to the runs whose keys are on its path, and to all if none is."""
    keys = {key for label in runs for key in label}
    by_label: dict[Path, dict[str, Any]] = defaultdict(dict)
    # The mapping that holds both a history and its settings is no part of their names.
    holders = {
        block.path[:depth]
        for blocks in runs.values()
        for block in blocks
        for depth in range(len(block.path))
    }
    for path, value in settings:
        label = tuple(key for key in path[:-1] if key in keys)
        name = [
            key
            for depth, key in enumerate(path[:-1], 1)
            if key not in keys
            and not (path[:depth] in holders and (words.is_wrapper(key) or siblings.label(path)))
        ]
        by_label[label][".".join([*name, *path[-1:]])] = value
    return [
        {
            key: value
            for depth in range(len(label) + 1)
            for key, value in by_label.get(label[:depth], {}).items()
        }
        for label in runs
    ]


def _report(found: Findings, taken: set[Block], source: Source) -> None:
    alike = Counter(path[:-1] for path, _, _ in found.unread)
    unread: Counter[tuple[str, str]] = Counter()
    for path, count, reason in found.unread:
        path = (*path[:-1], "*") if alike[path[:-1]] > _PATHS_LISTED else path
        unread["/".join(path) or "the document", reason] += count
    for (where, reason), count in (+unread).items():
        source.leave_out(f"{where} ({reason})", count)
        source._remarks.outside_rows.append(Tally(where, 0, 1, unread=Counter({reason: count})))
    holders = {block.path[:depth] for block in taken for depth in (-1, None)}
    for path in [path for path in found.unnamed if path in holders][:1]:
        source.doubt(
            "unnamed",
            f"the items of the tuples in {'/'.join(path) or 'the file'} have no names, so they are "
            "numbered; name them with --rename",
            line=0,
        )
