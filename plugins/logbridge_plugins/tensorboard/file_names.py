"""Where a run's files go."""

from __future__ import annotations

import hashlib
import re
from pathlib import PurePosixPath

OWN_FILE = re.compile(r"events\.out\.tfevents\.(\d{10})\.logbridge\.(\d{6,})(?:\.(\d{6,}))?")
ADDED_FILE = re.compile(r"events\.out\.tfevents\.(?:0{10}|9{10})\.logbridge-into\.(\d{6,})")
COLUMNS_FILE = "events.out.tfevents.0000000000.logbridge-columns"
# Any name with "tfevents" in it would be loaded, however temporary it looked.
PART_FILE = ".logbridge.part"
REPLACING_FILE = ".logbridge.replacing"
"""Is there from before a new copy of the run is written until the old one is gone."""
FILES_FOLDER = "_files"
LOCK_FILE = ".logbridge.lock"

_UNSAFE = re.compile(
    r'[\x00-\x1f\x7f<>:"\\|?*\udc80-\udcff]|%(?=[0-9A-F]{2}|$)|[. ]$|(?<=tf)e(?=vents)'
    r"|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))."
)
_ESCAPE = re.compile(r"%([0-9A-F]{2})")
_LONGEST_NAME = 200


def is_of_a_run(file: str) -> bool:
    """Whether TensorBoard loads it, and it is neither the columns nor what `--into` added."""
    return "tfevents" in file and file != COLUMNS_FILE and not ADDED_FILE.fullmatch(file)


def folder_for(name: str) -> PurePosixPath:
    """A relative path that stays below the log directory on any system. No two names share one."""
    return PurePosixPath(*map(_folder_name, name.split("/")))


def beside_namesake(folder: str) -> str:
    """For `baseline`, where there is a `Baseline`."""
    return f"{folder}%~{hashlib.sha256(folder.encode(errors='replace')).hexdigest()[:6]}"


def name_for(folder: PurePosixPath) -> str:
    """The inverse of `folder_for`. A shortened name stays short, and leads to the same folder."""
    parts = (re.sub("%~[0-9a-f]{6}$", "", part) for part in folder.parts)
    return "/".join("" if part == "%" else _ESCAPE.sub(_unescaped, part) for part in parts)


def file_name(seconds: float, generation: int) -> str:
    return (
        f"events.out.tfevents.{min(max(int(seconds), 0), 10**10 - 1):010}.logbridge.{generation:06}"
    )


def replacement_of(name: str, start: float) -> str:
    """A running TensorBoard notices only a name that sorts later."""
    seconds, generation, _ = _numbers(name)
    return file_name(max(start, seconds), generation + 1)


def sequel_to(name: str) -> str:
    """For points that go on from a file that cannot be extended."""
    seconds, generation, sequel = _numbers(name)
    return f"{file_name(seconds, generation)}.{sequel + 1:06}"


def are_one_copy(name: str, other: str) -> bool:
    """Whether the two files hold parts of one copy of the run."""
    return _numbers(name)[:2] == _numbers(other)[:2]


def sequel_number(name: str) -> int:
    return _numbers(name)[2]


def _numbers(name: str) -> list[int]:
    match = OWN_FILE.fullmatch(name)
    return [int(number or 0) for number in match.groups()] if match else []


def _unescaped(escape: re.Match[str]) -> str:
    return bytes.fromhex(escape[1]).decode("ascii", "surrogateescape")


def _folder_name(text: str) -> str:
    name = _UNSAFE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", text) or "%"
    raw = name.encode("utf-8", "replace")
    if len(raw) > _LONGEST_NAME:
        start = raw[: _LONGEST_NAME - 20].decode("utf-8", "ignore")
        return f"{start}-{hashlib.sha256(raw).hexdigest()[:16]}"
    return name
