"""Where a run's files go."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

OWN_FILE = re.compile(r"events\.out\.tfevents\.(\d{10})\.logbridge\.(\d{6,})")
# Any name with "tfevents" in it would be loaded, however temporary it looked.
PART_FILE = ".logbridge.part"

_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f<>:"\\|?*\udc80-\udcff]|%(?=[0-9A-F]{2}|$)|[. ]$|(?<=tf)e(?=vents)'
    r"|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))."
)
_LONGEST_NAME = 200


def folder_for(name: str) -> Path:
    """A relative path that stays below the log directory on any system. No two names share one."""
    return Path(*map(_folder_name, name.split("/")))


def file_name(seconds: float, generation: int) -> str:
    return (
        f"events.out.tfevents.{min(max(int(seconds), 0), 10**10 - 1):010}.logbridge.{generation:06}"
    )


def _folder_name(text: str) -> str:
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", text) or "%"
    raw = name.encode("utf-8", "replace")
    if len(raw) > _LONGEST_NAME:
        start = raw[: _LONGEST_NAME - 20].decode("utf-8", "ignore")
        return f"{start}-{hashlib.sha256(raw).hexdigest()[:16]}"
    return name
