"""Gives the keys that MLflow refuses a spelling that it takes, never making two alike."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping

_KEY_LENGTH = 250
_RECORDED_LENGTH = 700
# MLflow takes a colon too, but not on Windows, and a server does not say where it runs.
_REFUSED = re.compile(r"[^\w/. -]+")
_WORDS = str.maketrans({"@": "_at_", "%": "pct", "+": "_plus_"})


def digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:length]


def is_valid(key: str) -> bool:
    return (
        len(key) <= _KEY_LENGTH
        and not _REFUSED.search(key)
        and posixpath.normpath(key) == key != "."
        and not key.startswith(("..", "/"))
    )


def recorded_name(name: str) -> str:
    """The name as it is kept with the run, where it must fit in a tag."""
    if len(name) <= _RECORDED_LENGTH:
        return name
    return f"{name[: _RECORDED_LENGTH - 17]}-{digest(name, 16)}"


def assign_keys(
    names: Iterable[str],
    taken: Iterable[str] = (),
    reserved: Callable[[str], bool] = lambda key: False,
    ignores_case: Callable[[], bool] = lambda: False,
) -> Mapping[str, str]:
    """A key for each name. A name that MLflow takes is its own key, unless that is `taken`."""
    names, used = list(names), set(taken)
    folded, keys = {key.casefold() for key in used}, {}

    def claim(name: str, key: str) -> bool:
        if key in used or not is_valid(key) or (key.casefold() in folded and ignores_case()):
            return False
        keys[name] = key
        used.add(key)
        folded.add(key.casefold())
        return True

    for name in [name for name in names if reserved(name) or not claim(name, name)]:
        key = _respelled(name)
        key = f"_{key}" if reserved(key) else key
        while not claim(name, key):
            key = f"{key[: _KEY_LENGTH - 7]}-{digest(name + key, 6)}"
    return {name: keys[name] for name in names}


def _respelled(name: str) -> str:
    # Hyphens, since a name that the log adds later is far likelier to have underscores.
    parts = (_REFUSED.sub("-", part).strip("-") for part in name.translate(_WORDS).split("/"))
    return "/".join(part for part in parts if part.strip(".")).lstrip(".") or "unnamed"


def import_id(run_name: str) -> str:
    # MLflow's search filters cannot quote every name.
    return digest(run_name, 32)
