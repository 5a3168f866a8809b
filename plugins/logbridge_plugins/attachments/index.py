"""The record of where a sink put each attachment, from which it is verified and restored.

contributing/stored-format.md describes the format. One that comes from a source may hold anything.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, get_args

from logbridge import Attachment, AttachmentKind, Content, Source

OWN_FOLDER = "logbridge/"
INDEX = f"{OWN_FOLDER}index.jsonl"


NO_FILE = "the source lacks the file"
_LONGEST_INDEX = 2**30
_MAY_BE_UNSET = {"step": int, "time": float, "offset": int}


@dataclass(frozen=True, kw_only=True)
class IndexEntry:
    kind: AttachmentKind = "files"
    key: str = ""
    step: int | None = None
    time: float | None = None
    index: int = 0
    format: str = ""
    caption: str = ""
    size: int = 0
    sha256: str = ""
    path: str = ""
    """Among the run's files. Empty if the tracker's own record holds the bytes."""
    offset: int | None = None
    """Where the bytes begin, if the file holds those of others too."""

    @classmethod
    def of(cls, attachment: Attachment, path: str = "", offset: int | None = None) -> IndexEntry:
        facts = {name: value for name, value in vars(attachment).items() if name != "content"}
        # A download knows its size once it has been read.
        sha256, size = attachment.content.sha256, attachment.content.size
        return cls(**facts, size=size, sha256=sha256, path=path, offset=offset)

    @classmethod
    def parse(cls, line: str | bytes) -> IndexEntry | None:
        try:
            stated = json.loads(line)
            entry = cls(**{name: stated[name] for name in _BLANK if name in stated})
        except (ValueError, TypeError, RecursionError):
            return None
        for name, value in vars(entry).items():
            if value != _BLANK[name] and type(value) is not _TYPES[name]:
                return None
        are_sizes = min(entry.size, entry.offset or 0) >= 0 and abs(entry.step or 0) < 2**63
        return entry if entry.key and entry.kind in get_args(AttachmentKind) and are_sizes else None

    @property
    def attachment(self) -> Attachment:
        """What it tells of, with no bytes to read."""
        return self.as_written(None)

    def line(self) -> str:
        stated = {n: v for n, v in vars(self).items() if v != _BLANK[n] or n == "kind"}
        return json.dumps(stated, separators=(",", ":")) + "\n"

    def content_in(self, files: Mapping[str, Content]) -> Content | None:
        whole = files.get(self.path)
        if whole is None or self.offset is None:
            return whole
        return whole.part(self.offset, self.size)

    def as_written(self, content: Content | None) -> Attachment:
        """For `Sink.attachments`. Without content, reading it fails."""
        content = content or Content(self.size, partial(_missing, self.path))
        return self._attachment(self.kind, content.part(0, content.size, sha256=self.sha256))

    def restored(self, content: Content) -> Attachment:
        """For a reader. A log that was carried is one of the run's files by now."""
        return self._attachment("files" if self.kind == "log" else self.kind, content)

    def _attachment(self, kind: AttachmentKind, content: Content) -> Attachment:
        facts: dict[str, Any] = {
            name: getattr(self, name) for name in ("step", "time", "index", "format", "caption")
        }
        return Attachment(kind, self.key, content, **facts)


_BLANK = vars(IndexEntry())
_TYPES = {name: type(value) for name, value in _BLANK.items()} | _MAY_BE_UNSET


def latest(entries: Iterable[IndexEntry]) -> list[IndexEntry]:
    """An index only grows, so a file that has changed has a later line."""
    return list({entry.attachment.slot: entry for entry in entries}.values())


def read_index(files: Mapping[str, Content]) -> list[IndexEntry]:
    index = files.get(INDEX)
    lines = index.read().splitlines() if index and index.size <= _LONGEST_INDEX else []
    return list(filter(None, map(IndexEntry.parse, lines)))


def index_of(entries: Iterable[IndexEntry]) -> Content:
    return Content.of("".join(entry.line() for entry in entries).encode())


def as_written(entries: Iterable[IndexEntry], files: Mapping[str, Content]) -> list[Attachment]:
    return [entry.as_written(entry.content_in(files)) for entry in latest(entries)]


def restore(
    entries: Iterable[IndexEntry], files: Mapping[str, Content], source: Source
) -> Iterator[Attachment]:
    for entry in latest(entries):
        if content := entry.content_in(files):
            yield entry.restored(content)
        else:
            source.lacks(entry.kind, why=NO_FILE, key=entry.key)


def unlisted(entries: Iterable[IndexEntry], files: Mapping[str, Content]) -> dict[str, Content]:
    """The files that logbridge did not put there."""
    own = {entry.path for entry in entries}
    return {
        path: content
        for path, content in files.items()
        if not (path in own or (own and path.startswith(OWN_FOLDER)))
    }


def _missing(path: str) -> IO[bytes]:
    raise FileNotFoundError(path)
