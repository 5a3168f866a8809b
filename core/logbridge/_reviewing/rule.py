"""A fix, and the edits of rules files that say it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from logbridge._errors import LogbridgeError
from logbridge._options import LogOptions, Options, flag, given, with_flags
from logbridge._rules_file.apply import Rules
from logbridge._rules_file.edit import Edit
from logbridge._rules_file.parse import NAME, escaped, stored_at
from logbridge._source.place import Place

_ADD_UP = ("exclude", "run_key")


@dataclass(frozen=True)
class Rule:
    """Keys of `logbridge.toml` for some files, which are named as a report names them.

    `exclude`, `run_key` and the lists in `options` are added to those that the files have.
    """

    files: Sequence[str]
    keys: Mapping[str, Any]


def rule_of_flags(files: Sequence[str], words: Sequence[str]) -> Rule:
    chosen, usual = vars(with_flags(LogOptions(), words)), vars(LogOptions())
    named = {word.removeprefix("--").replace("-", "_") for word in words[::2]}
    keys = {key: value for key, value in chosen.items() if key in named or value != usual[key]}
    if options := keys.pop("plugin_options", None):
        keys["options"] = options
    return Rule(files, keys)


def edits_for(
    rule: Rule, places: Sequence[Place], rules: Rules, roots: Sequence[str]
) -> Iterator[Edit]:
    """A section for each rules file, and for each set of lists that the logs have so far."""
    for key in rule.keys.keys() & given(rules.flags).keys() - {"skip", "rename", "tags"}:
        raise LogbridgeError(f"{flag(key)} wins over any rule; start the review without it")
    sections: dict[tuple[str, str], Edit] = {}
    options = [rules.options_at(place) for place in places]
    needed = {key: value for key, value in rule.keys.items() if not _holds(key, value, options)}
    for place, own in zip(places, options, strict=True):
        file, keys = _file_for(place, rules, roots), _added(needed, own)
        path = (
            os.path.join(os.sep, *place.segments)
            if os.name == "posix"
            else "/".join(place.segments)
        )
        if re.search("[\ud800-\udfff]", path):
            raise LogbridgeError("a rule cannot name a file whose path is not UTF-8; rename it")
        relative = os.path.relpath(path, os.path.dirname(file))
        if (alike := (file, ascii(keys))) not in sections:
            sections[alike] = Edit(stored_at(file), [], keys)
        sections[alike].globs.append("/".join(escaped(tuple(relative.split(os.sep)))))
    if needed.get("join") and len(files := {file for file, _ in sections}) > 1:
        raise LogbridgeError(
            f"one rule must name all that it joins, but these logs take {min(files)} and "
            f"{max(files)}. Review a folder that holds them all, with one {NAME} at its top"
        )
    return (edit for edit in sections.values() if edit.keys)


def _holds(key: str, value: object, options: Sequence[Options]) -> bool:
    """Logs that other sections join are not yet joined with each other."""
    is_a_switch = isinstance(value, bool) and (key, value) != ("join", True)
    return is_a_switch and all(getattr(each, key, None) is value for each in options)


def _added(keys: Mapping[str, Any], options: Options) -> dict[str, Any]:
    added = dict(keys)
    for key, value in keys.items():
        if key in _ADD_UP:
            both = list(dict.fromkeys([*getattr(options, key), *_listed(value)]))
            added[key] = ["none"] if both[-1:] == ["none"] else [k for k in both if k != "none"]
        elif key == "options":
            earlier = options.plugin_options
            added[key] = {
                name: list(dict.fromkeys([*earlier.get(name, "").splitlines(), *each]))
                if isinstance(each, list)
                else each
                for name, each in value.items()
            }
    return added


def _listed(value: str | Sequence[str]) -> Sequence[str]:
    return [value] if isinstance(value, str) else value


def _file_for(place: Place, rules: Rules, roots: Sequence[str]) -> str:
    """The one that the log takes, or else a new one at the top of what is reviewed."""
    file = rules.file_for(place)
    is_local = place.fs is None or (place.members and not place.is_web)
    if not is_local or (file and file.fs is not None):
        raise LogbridgeError(
            f"no rules can be saved for {place.shown}; review an unpacked, local copy"
        )
    if file:
        return file.path
    folder = os.path.dirname(os.path.abspath(place.shown))
    around = (root for root in roots if (folder + os.sep).startswith(os.path.join(root, "")))
    if (top := min(around, key=len, default=None)) is None:
        raise LogbridgeError(f"no rules can be saved for {place.shown}; review its folder")
    return os.path.join(top, NAME)
