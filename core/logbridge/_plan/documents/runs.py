"""Which keys of a document are runs, and which are part of a metric's name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from logbridge import _vocabulary as words
from logbridge._plan import evidence
from logbridge._plan.documents.blocks import Block, KeyPath, RunKey, named

_PLAIN_METRICS = ("loss", "losses", "acc", "accuracy")


@dataclass
class _Node:
    path: KeyPath = ()
    parent: _Node | None = None
    children: dict[str, _Node] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    """The names of the metrics anywhere below it."""
    has_a_loss: bool = False
    """One of its own keys is a curve of the loss, or of the reward."""

    @property
    def is_beside_the_loss(self) -> bool:
        return self.has_a_loss or bool(self.parent and self.parent.is_beside_the_loss)


@dataclass
class Siblings:
    """Keys of one mapping that may each be a run."""

    paths: list[KeyPath]
    votes: evidence.Votes

    @property
    def score(self) -> float:
        return evidence.score(self.votes)

    def is_among(self, stated: Sequence[str]) -> bool:
        return any(path[-1] in stated for path in self.paths)

    def are_runs(self, stated: Sequence[str]) -> bool:
        if isinstance(self.paths[0][-1], RunKey) or self.is_among(stated):
            return True
        return "none" not in stated and self.score > 0


def find_siblings(curves: list[Block], file_name: str) -> list[Siblings]:
    nodes = [_Node()]
    for block in curves:
        path, node = named(block.path), nodes[0]
        own = block.names if block.has_own_names else []
        for depth, key in enumerate(path, 1):
            if key not in node.children:
                nodes.append(node.children.setdefault(key, _Node(path[:depth], node)))
            node.has_a_loss |= depth == len(path) and not own and _is_main(key)
            node = node.children[key]
            below = [key for key in path[depth:] if not isinstance(key, RunKey)]
            node.names.update(own or below[-1:])
    return [
        Siblings([(*node.path, key) for key in keys], votes)
        for node in nodes
        for keys, votes in _groups(node, file_name)
    ]


def run_starts(siblings: list[Siblings], stated: Sequence[str]) -> set[KeyPath]:
    return {path for each in siblings if each.are_runs(stated) for path in each.paths}


def by_run(
    scores: dict[Block, float], siblings: list[Siblings], stated: Sequence[str]
) -> dict[KeyPath, dict[Block, KeyPath]]:
    """By the keys that name a run: its curves, each with the keys that name its metric."""
    starts = run_starts(siblings, stated)
    runs: dict[KeyPath, dict[Block, KeyPath]] = defaultdict(dict)
    for block in scores:
        keys = [(key, block.path[:depth] in starts) for depth, key in enumerate(block.path, 1)]
        label = tuple(key for key, names_run in keys if names_run)
        runs[label][block] = tuple(key for key, names_run in keys if not names_run)
    # Beside the runs there may be a list with one score for each.
    runs_by_parent = Counter(label[:-1] for label in runs if label)
    counts = {count for count in (runs_by_parent.total(), *runs_by_parent.values()) if count > 1}
    runs[()] = {b: keys for b, keys in runs[()].items() if b.is_counted or len(b) not in counts}
    # Lists that are curves only by their company make no run of their own, unless the user says so.
    bar = min(max(scores.values()), evidence.CALLED_A_RESULT.weight)
    asked = {path[-1] for each in siblings if each.is_among(stated) for path in each.paths}
    return {
        label: own
        for label, own in runs.items()
        if asked.intersection(label) or any(scores[block] >= bar for block in own)
    }


def _groups(node: _Node, file_name: str) -> Iterator[tuple[list[str], evidence.Votes]]:
    if listed := [key for key in node.children if isinstance(key, RunKey)]:
        yield list(listed), {}
        return
    uses = Counter(name for child in node.children.values() for name in child.names)
    shared = {name for name, count in uses.items() if count > 1}
    alike = [
        key
        for key, child in node.children.items()
        if any(map(words.is_loss, child.names & shared))
        or 0 < min(len(child.names), 4) <= 2 * len(child.names & shared)
    ]
    if len(alike) > 1:
        yield alike, _on_histories(alike, node)
    if len(single := [key for key, child in node.children.items() if not child.names]) > 1:
        yield single, _on_single_curves(single, node, file_name)


def _on_histories(keys: list[str], node: _Node) -> evidence.Votes:
    """As in `{"adam": {"loss": [...]}, "sgd": {"loss": [...]}}`."""
    names = {name for key in keys for name in node.children[key].names}
    # `mse` and `mae` may be what two runs minimised; `loss` and `val_acc` are no runs.
    are_metrics = any(
        words.without_split(key) in _PLAIN_METRICS
        if any(map(words.is_result, names))
        else _is_a_metric(key)
        for key in keys
    )
    # Inside a split, mappings with only a loss in common are the heads of one model.
    in_a_split = any(words.is_wrapper(key) and words.split_word(key) for key in node.path)
    differ = not all(node.children[key].names == names for key in keys)
    is_beside = node.is_beside_the_loss and not any(map(words.is_loss, names))
    return {
        evidence.SAME_METRICS: 1,
        evidence.PARTS: are_metrics or _are_parts_of_one(keys),
        evidence.DATA_SETS: any(map(words.names_a_data_set, keys))
        and not any(map(words.split_word, names)),
        evidence.TERMS: is_beside or (in_a_split and differ),
    }


def _on_single_curves(keys: list[str], node: _Node, file_name: str) -> evidence.Votes:
    """As in `{"loss": {"adam": [...], "sgd": [...]}}`, or such a mapping in `losses.json`."""
    above = [key for key in node.path if not isinstance(key, RunKey) and not words.is_wrapper(key)]
    uncles = node.parent.children.values() if node.parent else ()
    are_metrics = any(_is_a_metric(key) or words.split_word(key) for key in keys)
    return {
        evidence.NUMBERED: all(map(words.is_numbered_run, keys)),
        evidence.OF_ONE_METRIC: any(map(words.is_result, above or [file_name])),
        evidence.PARTS: are_metrics or _are_parts_of_one(keys),
        evidence.TERMS: any(map(words.is_by_class, node.path))
        or not all(uncle.children.keys() & keys for uncle in uncles),
    }


def _is_main(key: str) -> bool:
    return words.is_loss(key) or words.is_reward(key)


def _is_a_metric(key: str) -> bool:
    """`lr` is one, and `lr_0.01` a setting that names a run."""
    if words.is_learning_rate(key):
        return not any(map(str.isdigit, key))
    return words.is_result(key) or words.is_speed(key)


def _are_parts_of_one(keys: list[str]) -> bool:
    """Splits, a generator and its discriminator, or logs by step and by epoch."""
    stems = set(map(words.without_split, keys))
    held_out = filter(words.names_evaluation, keys)
    return (
        len(stems) < len(set(map(words.plain, keys)))
        or any(map(words.is_wrapper, held_out))
        or all(map(words.is_wrapper, stems))
        or any(map(words.is_part_of_a_model, stems))
    )
