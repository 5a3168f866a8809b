"""Turns the paths of one run's curves into keys, as a flat log would spell them."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

from logbridge import _vocabulary as words
from logbridge.syntax._nested.blocks import Block, Path


def name_curves(paths: dict[Block, Path], file_name: str) -> dict[Block, str]:
    """The key of each list of numbers, and the prefix of each list of records."""
    holders = [
        path if _has_own_names(block) else _named(path)[:-1] for block, path in paths.items()
    ]
    common = sum(
        1 for _ in takewhile(lambda keys: len(set(keys)) == 1, zip(*holders, strict=False))
    )
    short = {block: _shortened(block, path, common, file_name) for block, path in paths.items()}
    uses = Counter(key for block, name in short.items() for key in _keys(block, name))
    return {
        block: name
        if all(uses[key] == 1 for key in _keys(block, name))
        else "/".join(paths[block][common:]) or name
        for block, name in short.items()
    }


def key_in(prefix: str, key: str) -> str:
    """The key of a field in a list of records that is called `prefix`."""
    if words.is_anonymous(key) and prefix:
        return prefix
    if not prefix or (words.leading_split(key) and prefix.lower() in words.SPLITS):
        return key
    return f"{prefix}/{key}"


def _has_own_names(block: Block) -> bool:
    return block.is_records and block.names != [block.key]


def _named(path: Path) -> Path:
    return path[:-1] if len(path) > 1 and words.is_anonymous(path[-1]) else path


def _keys(block: Block, name: str) -> list[str]:
    return [key_in(name, key) for key in block.names] if _has_own_names(block) else [name]


def _shortened(block: Block, path: Path, common: int, file_name: str) -> str:
    path = _named(path)
    holder, own = (path, ()) if _has_own_names(block) else (path[:-1], path[-1:])
    measured = any(map(words.is_result, block.names))
    kept = []
    for depth, key in enumerate(holder):
        if (depth >= common and not words.is_wrapper(key)) or (
            words.is_result(key) and not measured
        ):
            kept.append(key)
        elif words.is_wrapper(key) and (depth >= common or words.names_evaluation(key)):
            split = words.split_word(key)
            holds_others = not words.names_evaluation(key) and any(
                map(words.names_evaluation, block.names)
            )
            kept += [split] * bool(split and not holds_others)
    if _has_own_names(block):
        return "/".join(kept)
    name = key_in("/".join(kept), own[0]) if own else "/".join(kept)
    if name.lower() in words.SPLITS and (metric := words.metric_in(file_name)):
        return f"{name}/{metric}"
    return (
        name
        if name and not words.is_anonymous(name)
        else words.metric_in(file_name) * bool(name) or name or file_name
    )
