"""Reads a JSON, YAML or pickled file of settings as plain data."""

from __future__ import annotations

import json
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from logbridge import _limits
from logbridge._errors import LogbridgeError
from logbridge._parsing.pickles.files import PICKLE_SUFFIXES, unpickled
from logbridge._report import listed
from logbridge._secrets import mask
from logbridge._source.lfs import LFS_POINTER, is_lfs_pointer

if TYPE_CHECKING:
    from logbridge._source.source import Source


def settings(source: Source) -> dict[Any, Any]:
    """The mapping in a JSON or YAML file or a pickle. None of them constructs anything."""
    is_pickled = source.name.endswith((".bin", *PICKLE_SUFFIXES))
    found = _pickled(source) if is_pickled else plain_data(source)
    if found is not None and not isinstance(found, dict):
        raise LogbridgeError("it holds no mapping of settings")
    return found or {}


def _pickled(source: Source) -> Any:
    if is_lfs_pointer(source):
        raise LogbridgeError(LFS_POINTER)
    # That is the state of the machine.
    found = unpickled(source, without=["distributed_state"])
    if found.skipped:
        source.warn(f"these settings are left out: {listed(list(found.skipped), 5)}")
    if source.name != "training_args.bin" or not isinstance(found.data, dict):
        return found.data
    # A live Trainer gives MLflow each argument under its own key, whatever it holds.
    return {k: str(mask(k, v)) if isinstance(v, dict) else v for k, v in found.data.items()}


def plain_data(source: Source) -> Any:
    pieces, size = [], 0
    for piece in source.chunks():
        pieces.append(piece)
        if (size := size + len(piece)) > _limits.CONFIG_BYTES:
            raise _too_large()
    text = "".join(pieces)
    try:
        found = json.loads(text)
    except RecursionError:
        raise _limits.too_deep() from None
    except ValueError:
        found = _yaml(text)
    _limits.check_nesting([found], 0)
    return found


def _too_large() -> LogbridgeError:
    return LogbridgeError(f"it is larger than the limit of {_limits.CONFIG_BYTES >> 20} MiB")


def _yaml(text: str) -> Any:
    import yaml

    try:
        _measure(text)
        return yaml.load(text, _plain_loader())
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError) as error:
        if "nesting" in str(getattr(error, "problem", "")):
            raise _limits.too_deep() from None
        # The library's own message quotes the line, which may hold a credential.
        at = getattr(error, "problem_mark", None)
        where = f" (line {at.line + 1})" if at else ""
        raise LogbridgeError(f"it is neither JSON nor YAML{where}") from None


def _measure(text: str) -> None:
    """Refuse a document that is too deep or, with aliases expanded, too large, before loading."""
    import yaml

    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, _plain_loader()):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
            total += 2
            if len(open_nodes) > _limits.NESTING:
                raise _limits.too_deep()
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_nodes):
                raise _limits.too_deep()
            total += sizes.get(event.anchor, 0)
        if total > _limits.CONFIG_BYTES:
            raise _too_large()


@cache
def _plain_loader() -> Any:
    import yaml

    def untagged(loader: Any, suffix: str, node: Any) -> Any:
        if isinstance(node, yaml.MappingNode):
            return loader.construct_mapping(node, deep=True)
        if isinstance(node, yaml.SequenceNode):
            return loader.construct_sequence(node, deep=True)
        return node.value or suffix.rpartition(":")[2]

    loader: Any = type("PlainLoader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    loader.add_multi_constructor("", untagged)
    for tag in ("binary", "timestamp", "set"):
        loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda at, node: untagged(at, "", node))
    # YAML 1.1 reads 1e-4 as text; everyone who types it means a number.
    exponent = re.compile(r"[-+]?\d+(?:\.\d*)?[eE][-+]?\d{1,2}$")
    loader.add_implicit_resolver("tag:yaml.org,2002:float", exponent, list("-+0123456789"))
    return loader
