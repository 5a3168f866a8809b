"""Turns the paths of one run's curves into keys, as a flat log would spell them."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

from logbridge import _vocabulary as words
from logbridge._plan.documents.blocks import Block, KeyPath


def name_curves(paths: dict[Block, KeyPath], file_name: str) -> dict[Block, str]:
    """The key of each list of numbers, and the prefix of each list of records."""
    holders = [
        path if _has_own_names(block) else _named(path)[:-1] for block, path in paths.items()
    ]
    levels = map(set, zip(*holders, strict=False))
    common = len(list(takewhile(lambda keys: len(keys) == 1, levels)))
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
    if not prefix or (words.split_of(key) and prefix.lower() in words.SPLITS):
        return key
    return f"{prefix}/{key}"


def _has_own_names(block: Block) -> bool:
    return block.is_records and block.names != [block.key]


def _named(path: KeyPath) -> KeyPath:
    return path[:-1] if len(path) > 1 and words.is_anonymous(path[-1]) else path


def _keys(block: Block, name: str) -> list[str]:
    return [key_in(name, key) for key in block.names] if _has_own_names(block) else [name]


def _shortened(block: Block, path: KeyPath, common: int, file_name: str) -> str:
    """Less the keys that only wrap it, and the first `common`, which all the run's curves share."""
    path = _named(path)
    holder, own = (path, ()) if _has_own_names(block) else (path[:-1], path[-1:])
    kept = (_in_a_name(key, block, shared=depth < common) for depth, key in enumerate(holder))
    prefix = "/".join(filter(None, kept))
    if _has_own_names(block):
        return prefix
    name = key_in(prefix, own[0]) if own else ""
    metric = words.metric_in(file_name)
    if metric and (name.lower() in words.SPLITS or words.is_anonymous(name)):
        return key_in(name, metric) if name.lower() in words.SPLITS else metric
    return name or file_name


def _in_a_name(key: str, block: Block, *, shared: bool) -> str:
    if not words.is_wrapper(key):
        # `loss/kl` is a term of the loss, like the `loss/total` beside it.
        has_own_name = any(map(words.is_result, block.names))
        is_a_term = words.plain(key) in ("loss", "losses") and not any(
            map(words.is_loss, block.names)
        )
        names_it = words.is_result(key) and (is_a_term or not has_own_name)
        return key if names_it or not shared else ""
    # `training_history` may hold every split, and `val_history` holds one.
    if words.names_evaluation(key) or not (shared or any(map(words.names_evaluation, block.names))):
        return words.split_word(key)
    return ""
