"""Gives each attachment a path among its run's files, and a key in its tracker's charts."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate, groupby

from logbridge import Attachment
from logbridge_plugins.attachments.index import OWN_FOLDER, IndexEntry

_LONGEST_NAME = 255
_LONGEST_PATH = 900
_LONGEST_KEY = 120
_REFUSED_BY_WINDOWS = re.compile(
    r'(?i)[?*"<>|:]|[. ](?:/|$)|(?:^|/)(?:con|prn|aux|nul|com\d|lpt\d)(?:[./]|$)'
)


class PathChooser:
    """No two get the same, even where letter case is ignored, and no file is another's folder."""

    def __init__(
        self,
        stored: Iterable[IndexEntry] = (),
        others: Iterable[str] = (),
        is_refused: Callable[[str], object] = lambda path: False,
    ) -> None:
        """`others` are the paths of files that people added."""
        self._is_refused = is_refused
        self._given = {e.attachment.slot: e.path for e in stored if e.path and e.offset is None}
        self._files: set[str] = set()
        self._folders = {OWN_FOLDER.rstrip("/")}
        for path in (*self._given.values(), *others):
            self._take(path)

    def claim(self, attachment: Attachment, wanted: str) -> str:
        if known := self._given.get(attachment.slot):
            return known
        if not self._is_free(wanted):
            name = plain(wanted.rpartition("/")[2][-_LONGEST_KEY:])
            wanted = f"{OWN_FOLDER}renamed/{digest(ascii(attachment.slot))[:12]}/{name}"
        self._take(wanted)
        return wanted

    def _is_free(self, path: str) -> bool:
        if not (is_safe_on_disk(path) and path.isprintable()) or "\\" in path:
            return False
        if os.name == "nt" and _REFUSED_BY_WINDOWS.search(path):
            return False
        raw = path.encode()
        if len(raw) > _LONGEST_PATH or max(map(len, raw.split(b"/"))) > _LONGEST_NAME:
            return False
        folded = path.casefold()
        is_taken = folded in self._folders or not self._files.isdisjoint(_prefixes(folded))
        return not (is_taken or folded.startswith(OWN_FOLDER) or self._is_refused(path))

    def _take(self, path: str) -> None:
        *folders, file = _prefixes(path.casefold())
        self._folders.update(folders)
        self._files.add(file)


def is_safe_on_disk(path: str) -> bool:
    """`a:b` is a fine key, and is stored under another name: on Windows it would name a drive."""
    return Attachment.stays_inside(path) and not re.match(r"[A-Za-z]:", path) and "\0" not in path


def files_first(attachments: Iterable[Attachment]) -> list[Attachment]:
    """A file has more need of its own name than media have of the usual one."""
    return sorted(attachments, key=lambda each: not each.is_file)


def usual_path(attachment: Attachment) -> str:
    """For what its tracker has no form of its own."""
    if attachment.is_file:
        return attachment.key
    key = "/".join(map(plain, attachment.key[:_LONGEST_KEY].split("/")))
    step = "" if attachment.step is None else f"/step_{attachment.step}"
    number = f"_{attachment.index}" if attachment.index else ""
    return f"media/{attachment.kind}/{key}{step}{number}.{attachment.format}"


def renamings(entries: Iterable[IndexEntry]) -> list[str]:
    """A line for the report, if some files are not at their own paths."""
    moved = [e for e in entries if e.attachment.is_file and e.path != e.key]
    more = f"; others that are renamed: {len(moved) - 1:,}" if len(moved) > 1 else ""
    return [f"the file {e.key} is stored as {e.path}{more}" for e in moved[:1]]


def by_key_and_step(
    attachments: Sequence[Attachment], taken: Collection[str]
) -> list[tuple[str, list[Attachment]]]:
    """The media of each step, in order, under a key that no metric and no other kind has."""

    def series_of(each: Attachment) -> tuple[str, str, bool]:
        # A step shows one table or histogram of a key.
        is_further = each.index and each.kind in ("tables", "histograms")
        return each.key + f"/{each.index + 1}" * bool(is_further), each.kind, each.step is None

    media = [each for each in attachments if not each.is_file]
    keys: dict[tuple[str, str, bool], str] = {}
    used = set(taken)
    for series in dict.fromkeys(map(series_of, media)):
        key = series[0] if series[0] not in used else f"{series[0]}/{series[1]}"
        while key in used:
            key += "_"
        keys[series] = key
        used.add(key)

    def place(each: Attachment) -> tuple[int, str]:
        return each.step or 0, keys[series_of(each)]

    ordered = sorted(media, key=lambda each: (place(each), each.index))
    return [(key, list(group)) for (_, key), group in groupby(ordered, place)]


def plain(name: str) -> str:
    """A name that every tracker and file system takes."""
    name = re.sub(r"[^A-Za-z0-9_. -]|^[. ]|[. ]$", "-", name[:_LONGEST_KEY]) or "-"
    return f"-{name}" if _REFUSED_BY_WINDOWS.search(name) else name


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _prefixes(path: str) -> list[str]:
    return list(accumulate(path.split("/"), lambda above, name: f"{above}/{name}"))
