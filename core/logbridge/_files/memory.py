"""What one import remembers for the next, in the user's cache folder. Losing it costs only time."""

from __future__ import annotations

import hashlib
import json
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from logbridge._source.place import scheme_of

_KEPT_SECONDS = 90 * 86_400


class Memory:
    """A file for each set of paths. A key must name all that its value depends on."""

    def __init__(self, paths: Sequence[str] | None = None) -> None:
        """With no paths it remembers nothing."""
        self.is_kept = paths is not None
        self._paths = paths or ()
        self._used: dict[str, str] = {}
        self._has_news = False

    def recall(self, key: object) -> Any:
        """None if it is not known, or is damaged."""
        if self.is_kept and (entry := self._earlier.get(name := _digest(key))):
            text = entry.partition(" ")[2]
            if entry == _with_checksum(text):
                self._used[name] = entry
                return json.loads(text)
        return None

    def note(self, key: object, value: object) -> None:
        if self.is_kept:
            self._used[_digest(key)], self._has_news = _with_checksum(json.dumps(value)), True

    def save(self) -> None:
        """What this command had no use for is forgotten."""
        if not self._has_news:
            return
        self._has_news, file = False, self._file()
        with suppress(OSError):
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            for old in file.parent.iterdir():
                if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
                    old.unlink()
            with (unfinished := file.with_suffix(f".{os.getpid()}")).open("w") as lines:
                lines.writelines(f"{name} {text}\n" for name, text in self._used.items())
            unfinished.replace(file)

    @cached_property
    def _earlier(self) -> dict[str, str]:
        with suppress(OSError, ValueError), self._file().open() as lines:
            return dict(line.rstrip("\n").partition(" ")[::2] for line in lines)
        return {}

    def _file(self) -> Path:
        from platformdirs import user_cache_path

        paths = [path if scheme_of(path) else os.path.abspath(path) for path in self._paths]
        return user_cache_path("logbridge", appauthor=False) / "sketches" / f"{_digest(paths)}.txt"


def _with_checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()):08x} {text}"


def _digest(key: object) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:32]
