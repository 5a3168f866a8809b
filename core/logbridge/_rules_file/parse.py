"""Reads and checks one rules file."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from typing import Any

from logbridge._errors import LogbridgeError, UsageError, describe
from logbridge._options import Options
from logbridge._plugins import Registry
from logbridge._run_names import Segments
from logbridge._secrets import mask_text
from logbridge._source.place import Place

NAME = "logbridge.toml"
_LARGEST = 2**20
_DEFAULTS = vars(Options())
_KEYS = [key for key in _DEFAULTS if key not in ("rules", "no_rules")]
_KINDS: dict[str, tuple[tuple[type, ...], str]] = {
    "step_scale": ((int, float), "a number"),
    "step_offset": ((int,), "a whole number"),
    "epoch_length": ((int,), "a whole number"),
    "start_time": ((str, int, float), "a date and time"),
}


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    """As `inspect` cites it."""
    file: Place
    globs: tuple[Segments, ...]
    """Of full paths."""
    choices: Mapping[str, Any]

    @property
    def folder(self) -> Segments:
        return self.file.segments[:-1]

    def root_for(self, path: Segments) -> Segments | None:
        """The fixed beginning of the glob that matches the path, or a folder above it."""
        for glob in self.globs:
            if _matches(glob, path):
                fixed = next((at for at, part in enumerate(glob) if _is_pattern(part)), len(glob))
                return path[:fixed]
        return None


def stored_at(file: str) -> str:
    """A link that leads nowhere may have come with the logs, so it is replaced and not followed."""
    folder, name = os.path.split(os.path.realpath(file) if os.path.exists(file) else file)
    return os.path.join(os.path.realpath(folder), name)


def read_rules(place: Place, *, is_named: bool) -> list[Section]:
    """The keys at the top are the first section, and hold for every path."""
    try:
        top = _parsed(place)
        listed = top.pop("logs", [])
        if not isinstance(listed, list) or not all(isinstance(each, dict) for each in listed):
            raise LogbridgeError("write each section as [[logs]]")
        folder = place.segments[:-1]
        choices = _checked(top, "", place, is_named)
        sections = [Section(f"{place.shown}, top", place, (escaped(folder),), choices)]
        for number, section in enumerate(listed, 1):
            paths = section.pop("path", None)
            paths = paths if isinstance(paths, list) else [paths]
            if not (paths and all(isinstance(path, str) for path in paths)):
                raise LogbridgeError(f'section {number} needs a path, such as path = "bob/**"')
            title = mask_text(f"{place.shown}, section {number} ({', '.join(paths)})")
            globs = tuple(_glob(folder, path) for path in paths)
            choices = _checked(section, f" in section {number}", place, is_named)
            sections.append(Section(title, place, globs, choices))
    except (LogbridgeError, OSError) as error:
        raise LogbridgeError(f"{place.shown}: {describe(error)}") from None
    return sections


def check_plugins(sections: list[Section], registry: Registry, *, is_named: bool) -> None:
    """A sink's option may say where data goes, so only the top of a named file can set one."""
    for section in sections:
        options = Options(**section.choices)
        try:
            registry.check(options)
        except UsageError as error:
            raise LogbridgeError(f"{section.title}: {error}") from None
        for option in options.plugin_options:
            if _is_for_a_sink(option, registry) and not (is_named and section is sections[0]):
                raise LogbridgeError(
                    f"{section.title}: {option} is an option of a destination. Give it with -o, "
                    "or at the top of a file that --rules names"
                )


def check_text(path: str, text: str, registry: Registry, *, is_named: bool) -> None:
    """Raises if the file could not be used with that text."""
    sections = read_rules(Place(path, NAME, content=text.encode()), is_named=is_named)
    check_plugins(sections, registry, is_named=is_named)


def _is_for_a_sink(option: str, registry: Registry) -> bool:
    name, _, key = option.partition(".")
    return any(e.plugin.name == name and key in e.plugin.options for e in registry.sinks)


def _parsed(place: Place) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    with place.open() as file:
        content = file.read(_LARGEST + 1)
    if len(content) > _LARGEST:
        raise LogbridgeError(f"it is larger than the limit of {_LARGEST >> 20} MiB")
    try:
        return dict(tomllib.loads(content.decode("utf-8-sig")))
    except (ValueError, RecursionError) as error:
        raise LogbridgeError(f"it is not TOML: {error}") from None


def _checked(given: dict[str, Any], where: str, file: Place, is_named: bool) -> dict[str, Any]:
    choices: dict[str, Any] = {}
    for spelled, value in given.items():
        key = "plugin_options" if spelled == "options" else spelled.replace("-", "_")
        if key in ("to", "project", "into"):
            raise LogbridgeError(f'"{spelled}"{where}: rules choose no destination; use --{key}')
        if key not in _KEYS:
            from difflib import get_close_matches

            close = get_close_matches(key, [*_KEYS, "options", "logs"], 1)
            hint = f'; did you mean "{close[0]}"?' if close else ""
            if isinstance(value, dict) and key == "pattern":
                hint = '; write options = { "pattern.line" = "..." }'
            raise LogbridgeError(f'unknown key "{spelled}"{where}{hint}')
        if key == "plugins" and not is_named:
            raise LogbridgeError(
                f'"plugins"{where} would run code, which a file that was only found may not. '
                "If you trust it, name it with --rules"
            )
        if key == "unmasked" and not is_named:
            raise LogbridgeError(
                f'"unmasked"{where} would send credentials to a tracker, which a file that was '
                "only found may not. If you trust it, name it with --rules"
            )
        choices[key] = _typed(key, value, f'"{spelled}"{where}')
        if key in ("config", "plugins"):
            choices[key] = [_beside(file, path, is_named) for path in choices[key]]
    try:
        Options(**choices)
    except UsageError as error:
        raise LogbridgeError(f"{error}{where and ','}{where}") from None
    return choices


def _typed(key: str, value: Any, label: str) -> Any:
    default = _DEFAULTS[key]
    if isinstance(default, dict):
        if not isinstance(value, dict):
            raise LogbridgeError(f'{label} must be a table, such as {{ "old" = "new" }}')
        return _texts(value, "")
    if isinstance(default, tuple):
        value = ["*"] * value if key == "skip" and isinstance(value, bool) else value
        value = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str) for item in value):
            raise LogbridgeError(f"{label} must be a list of texts")
        return value
    value = value.isoformat() if isinstance(value, date) and key == "start_time" else value
    usual = ((bool,), "true or false") if isinstance(default, bool) else ((str,), "text in quotes")
    kinds, wanted = _KINDS.get(key, usual)
    if type(value) not in kinds:
        raise LogbridgeError(f"{label} must be {wanted}")
    return value


def _texts(table: dict[str, Any], prefix: str) -> dict[str, str]:
    """TOML reads `pattern.line = ...` as a table in a table. A list is a repeated flag."""
    texts: dict[str, str] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            texts |= _texts(value, f"{prefix}{key}.")
        else:
            texts[prefix + key] = "\n".join(map(str, value if isinstance(value, list) else [value]))
    return texts


def _beside(file: Place, path: str, is_named: bool) -> str:
    """Else a stranger's file could have any of the user's own sent to a tracker, as settings."""
    folder = os.path.dirname(file.path)
    full = os.path.join(folder, os.path.expanduser(path) if is_named else path)
    is_inside = os.path.realpath(full).startswith(os.path.join(os.path.realpath(folder), ""))
    if file.fs is not None or not (is_named or is_inside):
        raise LogbridgeError(
            f'"{path}" is no local file in the folder of the rules. Give it with its flag'
        )
    return os.path.abspath(full)


def _glob(folder: Segments, path: str) -> Segments:
    parts = [] if path.startswith("/") else list(escaped(folder))
    for part in path.split("/"):
        if part == "..":
            del parts[-1:]
        elif part not in ("", "."):
            parts.append(part)
    return tuple(parts)


def escaped(folder: Segments) -> Segments:
    return tuple(re.sub(r"[*?[]", r"[\g<0>]", part) for part in folder)


def _is_pattern(part: str) -> bool:
    return bool(re.search(r"[*?[]", re.sub(r"\[[*?[]\]", "", part)))


def _matches(glob: Segments, path: Segments) -> bool:
    """`reached` holds how many segments of the path the glob so far can have matched."""
    reached = {0}
    for part in glob:
        if part == "**" and reached:
            reached = set(range(min(reached), len(path) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(path) and fnmatchcase(path[at], part)}
    return bool(reached)
