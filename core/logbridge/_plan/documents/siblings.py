"""Which keys of a document are runs, and which are part of a metric's name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from logbridge import _vocabulary as words
from logbridge._plan.documents.blocks import Block, KeyPath, RunKey

_PLAIN_METRICS = ("loss", "losses", "acc", "accuracy")


@dataclass
class _Node:
    children: dict[str, _Node] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    """The names of the metrics anywhere below it."""

    @cached_property
    def has_a_loss(self) -> bool:
        return any(
            words.is_loss(key) and not c.children and not c.names
            for key, c in self.children.items()
        )


@dataclass
class Siblings:
    """The paths at which a run begins."""

    starts: set[KeyPath]

    def label(self, path: KeyPath) -> KeyPath:
        """The keys of a path that name its run."""
        return tuple(key for depth, key in enumerate(path, 1) if path[:depth] in self.starts)

    def rest(self, path: KeyPath) -> KeyPath:
        """The other keys, which name its metric."""
        return tuple(key for depth, key in enumerate(path, 1) if path[:depth] not in self.starts)


def find_siblings(curves: list[Block], file_name: str) -> Siblings:
    root = _Node()
    for block in curves:
        path = block.path
        path = path[:-1] if len(path) > 1 and words.is_anonymous(path[-1]) else path
        own = block.names if block.is_records and block.names != [block.key] else []
        node = root
        for depth, key in enumerate(path, 1):
            node = node.children.setdefault(key, _Node())
            below = [key for key in path[depth:] if not isinstance(key, RunKey)]
            node.names.update(own or below[-1:])
    starts: set[KeyPath] = set()
    _mark_runs(root, (), (), file_name, starts)
    return Siblings(starts)


def _mark_runs(
    node: _Node, above: tuple[_Node, ...], path: KeyPath, file: str, starts: set[KeyPath]
) -> None:
    keys: list[str] = [key for key in node.children if isinstance(key, RunKey)]
    keys = keys or _histories(node, above, path) or _single_curves(node, above, path, file)
    starts.update((*path, key) for key in keys)
    for key, child in node.children.items():
        _mark_runs(child, (*above, node), (*path, key), file, starts)


def _histories(node: _Node, above: tuple[_Node, ...], path: KeyPath) -> list[str]:
    """As in `{"adam": {"loss": [...]}, "sgd": {"loss": [...]}}`."""
    uses = Counter(name for child in node.children.values() for name in child.names)
    # Inside a split, mappings with only a loss in common are the heads of one model.
    in_a_split = any(words.is_wrapper(key) and words.split_word(key) for key in path)
    losses = {name for name, count in uses.items() if count > 1 and words.is_loss(name)}
    keys = [
        key
        for key, child in node.children.items()
        if (child.names & losses and not in_a_split)
        or 0 < min(len(child.names), 4) <= 2 * sum(uses[name] > 1 for name in child.names)
    ]
    names = {name for key in keys for name in node.children[key].names}
    if len(keys) < 2 or _are_parts_of_one(keys):
        return []
    # Each data set's results, as XGBoost keeps them.
    if any(map(words.names_a_data_set, keys)) and not any(map(words.split_word, names)):
        return []
    # Beside the one loss, these are its layers or its tasks.
    if not any(map(words.is_loss, names)) and any(each.has_a_loss for each in (*above, node)):
        return []
    # `mse` and `mae` may be what two runs minimised; `loss` and `val_acc` are no runs.
    if any(map(words.is_result, names)):
        return [] if any(words.without_split(key) in _PLAIN_METRICS for key in keys) else keys
    return [] if any(map(_is_a_metric, keys)) else keys


def _single_curves(node: _Node, above: tuple[_Node, ...], path: KeyPath, file: str) -> list[str]:
    """As in `{"loss": {"adam": [...], "sgd": [...]}}`, or such a mapping in `losses.json`."""
    keys = [key for key, child in node.children.items() if not child.names]
    if len(keys) > 1 and all(map(words.is_numbered_run, keys)):
        return keys
    named = [key for key in path if not isinstance(key, RunKey) and not words.is_wrapper(key)]
    of_a_metric = any(map(words.is_result, named)) if named else words.is_result(file)
    if len(keys) < 2 or not of_a_metric or any(map(words.is_by_class, path)):
        return []
    if _are_parts_of_one(keys) or any(_is_a_metric(key) or words.split_word(key) for key in keys):
        return []
    # Beside a plain loss, these are its terms or its classes.
    neighbours = above[-1].children.values() if above else ()
    return keys if all(uncle.children.keys() & keys for uncle in neighbours) else []


def _is_a_metric(key: str) -> bool:
    """`lr` is one, and `lr_0.01` a setting that names a run."""
    if words.is_learning_rate(key):
        return not any(map(str.isdigit, key))
    return words.is_result(key) or words.is_metric(key) or words.is_speed(key)


def _are_parts_of_one(keys: Iterable[str]) -> bool:
    """Splits, a generator and its discriminator, or logs by step and by epoch."""
    by_stem: dict[str, set[str]] = defaultdict(set)
    for key in keys:
        by_stem[words.without_split(key)].add(key)
    held_out = [key for each in by_stem.values() for key in each if words.names_evaluation(key)]
    return (
        any(len(set(map(words.split_word, each))) > 1 for each in by_stem.values())
        or any(map(words.is_wrapper, held_out))
        or all(map(words.is_wrapper, by_stem))
        or any(map(words.is_part_of_a_model, by_stem))
    )
