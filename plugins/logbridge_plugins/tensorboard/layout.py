"""Where a run's files go."""

from __future__ import annotations

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

OWN_FILE = re.compile(r"events\.out\.tfevents\.(\d{10})\.logbridge\.(\d{6,})")
# Any name with "tfevents" in it would be loaded, however temporary it looked.
PART_FILE = ".logbridge.part"
LOCK_FILE = ".logbridge.lock"

_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f<>:"\\|?*\udc80-\udcff]|%(?=[0-9A-F]{2}|$)|[. ]$|(?<=tf)e(?=vents)'
    r"|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))."
)
_ESCAPE = re.compile(r"%([0-9A-F]{2})")
_LONGEST_NAME = 200


def folder_for(name: str) -> Path:
    """A relative path that stays below the log directory on any system. No two names share one."""
    return Path(*map(_folder_name, name.split("/")))


def name_for(folder: Path) -> str:
    """The inverse of `folder_for`. A shortened name stays short, and leads to the same folder."""
    return "/".join("" if part == "%" else _ESCAPE.sub(_unescaped, part) for part in folder.parts)


def own_folders(root: Path) -> Iterator[Path]:
    """Each folder below `root` with an event file of ours, once even if links lead to it."""
    pending, seen = deque([root]), set(root.parents)
    while pending:
        folder = pending.popleft()
        if (real := Path(os.path.realpath(folder))) in seen:
            continue
        seen.add(real)
        is_ours = False
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_ours = is_ours or bool(OWN_FILE.fullmatch(entry.name))
                if entry.is_dir(follow_symlinks=False):
                    pending.appendleft(folder / entry.name)
                elif entry.is_symlink() and os.path.isdir(entry):
                    # Links wait, so that `latest -> bert` does not give that run its name.
                    pending.append(folder / entry.name)
        if is_ours and folder != root:
            yield folder


def file_name(seconds: float, generation: int) -> str:
    return (
        f"events.out.tfevents.{min(max(int(seconds), 0), 10**10 - 1):010}.logbridge.{generation:06}"
    )


def _unescaped(escape: re.Match[str]) -> str:
    return bytes.fromhex(escape[1]).decode("ascii", "surrogateescape")


def _folder_name(text: str) -> str:
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", text) or "%"
    raw = name.encode("utf-8", "replace")
    if len(raw) > _LONGEST_NAME:
        start = raw[: _LONGEST_NAME - 20].decode("utf-8", "ignore")
        return f"{start}-{hashlib.sha256(raw).hexdigest()[:16]}"
    return name
