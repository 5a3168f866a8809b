"""What a run has besides numbers: media at their steps, and files."""

from __future__ import annotations

import re
from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from logbridge._content import Content

AttachmentKind = Literal[
    "images", "masks", "boxes", "histograms", "text", "audio", "videos", "tables",
    "system", "files", "log",
]  # fmt: skip
KINDS: tuple[str, ...] = get_args(AttachmentKind)


@dataclass(frozen=True, eq=False)
class Attachment:
    """One piece of media, or one file. docs/migrate.md has the form of each kind.

    A histogram is JSON with `edges` and `counts`, and a table JSON with `columns` and `data`.
    """

    kind: AttachmentKind
    key: str
    """The name that it was logged under; for a file, its path within the run."""
    content: Content
    _: KW_ONLY
    step: int | None = None
    """None for a file, and for media that belong to the run as a whole."""
    time: float | None = None
    """Unix seconds."""
    format: str = ""
    """Of media, the usual suffix with no dot, such as "png" or "html"."""
    caption: str = ""
    """Of a file that a table's cells name, that table's key."""
    index: int = 0
    """Its position among those of the same kind, key and step. The host sets it."""

    @property
    def is_file(self) -> bool:
        """Whether it is one of the run's files, with a path for its `key`, rather than media."""
        return self.kind in ("system", "files", "log")

    @property
    def slot(self) -> tuple[str, str, int | None, int]:
        """Its kind, key, step and index, which no other attachment of the run has."""
        return self.kind, self.key, self.step, self.index

    @staticmethod
    def stays_inside(path: str) -> bool:
        """Whether a file's path is relative, and none of its parts is empty, `.` or `..`."""
        is_on_a_drive = re.match(r"[A-Za-z]:[/\\]", path)
        return not is_on_a_drive and {"", ".", ".."}.isdisjoint(re.split(r"[/\\]", path))


def label_of(attachment: Attachment) -> str:
    step = "" if attachment.step is None else f" at step {attachment.step}"
    return attachment.key + step + (f", number {attachment.index + 1}" if attachment.index else "")


def owner_and_rest(attachment: Attachment) -> tuple[str, str]:
    """The key that flags know it by, and the rest of its own: a mask goes with its image."""
    if attachment.kind not in ("masks", "boxes"):
        return attachment.key, ""
    owner = attachment.key.rsplit("/", 2)[0]
    return owner, attachment.key[len(owner) :]
