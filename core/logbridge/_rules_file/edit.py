"""Adds sections to rules files, and leaves what they hold as it is."""

from __future__ import annotations

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from logbridge._errors import LogbridgeError


class Edit(NamedTuple):
    file: str
    globs: list[str]
    keys: Mapping[str, Any]


@dataclass
class Edits:
    """Steps of editing, on top of the files as they were first seen. None stands for no file."""

    steps: list[Sequence[Edit]] = field(default_factory=list)
    _first_seen: dict[str, str | None] = field(default_factory=dict)
    _on_disk: dict[str, str | None] = field(default_factory=dict)
    _saved_steps: int = 0

    def texts(self, more: Sequence[Edit] = ()) -> dict[str, str | None]:
        """By full path, each file that was ever edited."""
        edits = [edit for step in (*self.steps, more) for edit in step]
        for file in {edit.file for edit in edits} - self._first_seen.keys():
            self._first_seen[file] = self._on_disk[file] = _read(file)
        return {
            file: _edited(text, [edit for edit in edits if edit.file == file])
            for file, text in self._first_seen.items()
        }

    def undo(self) -> None:
        del self.steps[-1:]
        self._saved_steps = min(self._saved_steps, len(self.steps))

    def unsaved(self) -> dict[str, tuple[str | None, str | None]]:
        """The texts before and after."""
        pairs = {file: (self._on_disk[file], text) for file, text in self.texts().items()}
        return {file: (old, new) for file, (old, new) in pairs.items() if old != new}

    def catch_up(self) -> None:
        """If someone else has edited a file, what is unsaved goes on top of their text."""
        now = {file: _read(file) for file in self._on_disk}
        if now != self._on_disk:
            del self.steps[: self._saved_steps]
            self._first_seen, self._on_disk, self._saved_steps = now, dict(now), 0

    def save(self) -> None:
        unsaved = self.unsaved()
        for file, (old, _) in unsaved.items():
            if _read(file) != old:
                raise LogbridgeError(
                    f"{file} has changed since it was read, so nothing was saved. "
                    "Read the logs again: your fixes then go on top of it"
                )
        for file, (_, text) in unsaved.items():
            _write(file, text)
            self._on_disk[file] = text
        self._saved_steps = len(self.steps)


def _edited(text: str | None, edits: Sequence[Edit]) -> str | None:
    """New sections go at the end, where they win over all others and disturb nothing."""
    if not edits:
        return text
    import tomlkit

    text = text or ""
    listed = tomlkit.parse(text.removeprefix("\ufeff")).get("logs")
    if isinstance(listed, tomlkit.items.Array):
        raise LogbridgeError(f"{edits[0].file}: to add to it, write each section as [[logs]]")
    sections: Any = tomlkit.aot()
    for _, globs, keys in edits:
        path = globs[0] if len(globs) == 1 else globs
        if not sections or sections[-1]["path"] != path:
            sections.append({})
            sections[-1]["path"] = _as_toml(path)
        for key, value in keys.items():
            if isinstance(value, Mapping):
                table = sections[-1].setdefault(key, tomlkit.inline_table())
                table.update({name: _as_toml(each) for name, each in value.items()})
            else:
                sections[-1][key] = _as_toml(value)
    gap = "\n" if text.endswith("\n") else "\n\n" * bool(text)
    added = gap + tomlkit.dumps({"logs": sections})
    return text + (added.replace("\n", "\r\n") if "\r\n" in text else added)


def _as_toml(value: Any) -> Any:
    import tomlkit

    if isinstance(value, list) and len(value) > 1 and len(str(value)) > 70:
        (array := tomlkit.array().multiline(True)).extend(value)
        return array
    return value


def _read(file: str) -> str | None:
    with suppress(FileNotFoundError), open(file, encoding="utf-8", newline="") as stream:
        return stream.read()
    return None


def _write(file: str, text: str | None) -> None:
    if text is None:
        os.remove(file)
        return
    unfinished = f"{file}.{os.urandom(4).hex()}"
    try:
        with open(unfinished, "x", encoding="utf-8", newline="") as stream:
            stream.write(text)
        with suppress(FileNotFoundError):
            shutil.copymode(file, unfinished)
        os.replace(unfinished, file)
    finally:
        with suppress(OSError):
            os.remove(unfinished)
