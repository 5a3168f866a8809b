"""Settings as live runs keep them: `optimizer.lr` is `{"optimizer": {"lr": ...}}`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from logbridge_plugins.wandb.layout.names import original_key, stored_key

_DEEPEST = 20


def nested(config: Mapping[str, Any]) -> dict[str, Any]:
    """A key stays whole where its parts could not be told back, as `a.b` beside a setting `a`."""
    tree: dict[str, Any] = {}
    for key, value in config.items():
        *parents, last = parts = key.split(".", _DEEPEST)
        prefixes = (".".join(parts[:end]) for end in range(1, len(parts)))
        is_plain = all(parts) and stored_key(parts[0]) == parts[0]
        if not is_plain or any(prefix in config for prefix in prefixes):
            parents, last = [], stored_key(key)
        branch = tree
        for part in parents:
            branch = branch.setdefault(part, {})
        branch[last] = value
    return tree


def flat(config: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `nested`. It leaves alone the dotted keys that earlier releases stored."""
    return dict(_leaves({original_key(key): value for key, value in config.items()}, ""))


def _leaves(branch: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in branch.items():
        if isinstance(value, Mapping) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
