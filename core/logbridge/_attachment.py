"""What a run has besides numbers: media at their steps, and files."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from logbridge._content import Content

Kind = Literal["images", "histograms", "text", "audio", "tables", "files", "log"]
KINDS: tuple[str, ...] = get_args(Kind)
FILE_KINDS = ("files", "log")


@dataclass(frozen=True, eq=False)
class Attachment:
    """One image, histogram, text, audio clip, table or file. Its bytes are never masked.

    A histogram is JSON with `edges` and `counts`, and a table JSON with `columns` and `data`.
    """

    kind: Kind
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
    index: int = 0
    """Among those of one kind, key and step. The host sets it."""


def slot_of(attachment: Attachment) -> tuple[str, str, int | None, int]:
    """No two attachments of a run have the same."""
    return attachment.kind, attachment.key, attachment.step, attachment.index


def label_of(attachment: Attachment) -> str:
    step = "" if attachment.step is None else f" at step {attachment.step}"
    return attachment.key + step + f", number {attachment.index + 1}" * bool(attachment.index)
