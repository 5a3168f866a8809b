"""Turns the paths of one run's curves into keys, as a flat log would spell them."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

from logbridge import _vocabulary as words
from logbridge._plan.documents.blocks import Block, KeyPath, named


def name_curves(paths: dict[Block, KeyPath], file_name: str) -> dict[Block, str]:
    """The key of each list of numbers, and the prefix of each list of records."""
    holders = [named(path)[: None if b.has_own_names else -1] for b, path in paths.items()]
    levels = map(set, zip(*holders, strict=False))
    common = len(list(takewhile(lambda keys: len(keys) == 1, levels)))
    short = {}
    for (block, path), holder in zip(paths.items(), holders, strict=True):
        kept = (_in_a_name(key, block, shared=depth < common) for depth, key in enumerate(holder))
        prefix = "/".join(filter(None, kept))
        short[block] = prefix if block.has_own_names else _own_key(prefix, named(path), file_name)
    keys = {
        b: [key_in(short[b], k) for k in b.names] if b.has_own_names else [short[b]] for b in paths
    }
    uses = Counter(key for each in keys.values() for key in each)
    clashing = (block for block in paths if any(uses[key] > 1 for key in keys[block]))
    return short | {block: "/".join(paths[block][common:]) or short[block] for block in clashing}


def key_in(prefix: str, key: str) -> str:
    """The key of a field in a list of records that is called `prefix`."""
    if not prefix or (words.split_of(key) and prefix.lower() in words.SPLITS):
        return key
    return prefix if words.is_anonymous(key) else f"{prefix}/{key}"


def _own_key(prefix: str, path: KeyPath, file_name: str) -> str:
    name, metric = key_in(prefix, path[-1]) if path else "", words.metric_in(file_name)
    if metric and words.is_anonymous(name):
        return key_in(words.split_word(file_name), metric)
    return key_in(name, metric) if metric and name.lower() in words.SPLITS else name or file_name


def _in_a_name(key: str, block: Block, *, shared: bool) -> str:
    """Left out are keys that only wrap a curve, and those that all the run's curves share."""
    if not words.is_wrapper(key):
        # `loss/kl` is a term of the loss, like the `loss/total` beside it.
        is_alike = words.is_loss if words.plain(key) in ("loss", "losses") else words.is_result
        names_it = words.is_result(key) and not any(map(is_alike, block.names))
        return key if names_it or not shared else ""
    # `training_history` may hold every split, and `val_history` holds one.
    holds_all = shared or any(map(words.names_evaluation, block.names))
    return words.split_word(key) if words.names_evaluation(key) or not holds_all else ""
