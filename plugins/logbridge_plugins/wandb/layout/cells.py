"""Reads the media that W&B's SDK logged. Each is a cell of a row, or a value of the summary.

{"_type": "image-file", "path": "media/images/...", "caption": ...}
{"_type": "images/separated", "filenames": [...], "captions": [...]}
{"_type": "audio", "audio": [{"_type": "audio-file", ...}]}, and "html" likewise
{"_type": "histogram", "values": [...], "bins": [...]}
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from logbridge import Attachment, AttachmentKind, Content, Spool
from logbridge_plugins.attachments.formats import histogram_json

# As the server spells them.
_NUMBERS = ("NaN", "Infinity", "-Infinity")
_IN_FILES: dict[str, AttachmentKind] = {
    "image-file": "images",
    "images/separated": "images",
    "audio-file": "audio",
    "audio": "audio",
    "html-file": "text",
    "html": "text",
    "table-file": "tables",
}


class Cell(NamedTuple):
    keys: tuple[str, ...]
    row: int | None
    kind: AttachmentKind
    where: str | Content
    """The path of its file, or its bytes."""
    format: str
    caption: str = ""

    def attachment(self, content: Content, step: int | None, time: float | None) -> Attachment:
        about: dict[str, Any] = {"format": self.format, "caption": self.caption}
        return Attachment(self.kind, "/".join(self.keys), content, step=step, time=time, **about)


class Cells:
    def __init__(self, kinds: Collection[str]) -> None:
        self.found: list[Cell] = []
        self.unwanted: Counter[str] = Counter()
        self.unwanted_paths: set[str] = set()
        self._kinds, self._spool = kinds, Spool()

    def take(self, keys: tuple[str, ...], row: int | None, value: Any) -> bool:
        """Return whether it is media of a kind that can be carried."""
        if isinstance(value, str):
            return "text" in self._kinds and value not in _NUMBERS and self._text(keys, row, value)
        if value["_type"] == "histogram":
            return self._histogram(keys, row, value)
        kind, files = _IN_FILES.get(str(value["_type"])), list(_files(value))
        if not (kind and files):
            return False
        if kind in self._kinds:
            self.found += (Cell(keys, row, kind, p, p.rpartition(".")[2], c) for p, c in files)
        else:
            self.unwanted[kind] += len(files)
            self.unwanted_paths.update(path for path, _ in files)
        return True

    def _text(self, keys: tuple[str, ...], row: int | None, text: str) -> bool:
        content = self._spool.add(text.encode(errors="replace"))
        self.found.append(Cell(keys, row, "text", content, "txt"))
        return True

    def _histogram(self, keys: tuple[str, ...], row: int | None, value: Mapping[str, Any]) -> bool:
        if "histograms" not in self._kinds:
            self.unwanted["histograms"] += 1
            return True
        try:
            counts, edges = value["values"], value.get("bins")
            if not edges:
                # The service stores even bins so.
                low, width = float(value["packedBins"]["min"]), float(value["packedBins"]["size"])
                edges = [low + width * number for number in range(len(counts) + 1)]
            content = self._spool.add(histogram_json(edges, counts))
        except (KeyError, TypeError, ValueError, OverflowError):
            return False
        self.found.append(Cell(keys, row, "histograms", content, "json"))
        return True


def _files(value: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each path with its caption."""
    members = _listed(value, str(value["_type"])) or [value]
    paths = _listed(value, "filenames") or [type(m) is dict and m.get("path") for m in members]
    captions = _listed(value, "captions") or [type(m) is dict and m.get("caption") for m in members]
    for number, path in enumerate(paths):
        if isinstance(path, str):
            caption = captions[number] if number < len(captions) else ""
            # A run that was logged on Windows has its separators.
            yield path.replace("\\", "/"), str(caption or "")


def _listed(value: Mapping[str, Any], key: str) -> list[Any]:
    return found if isinstance(found := value.get(key), list) else []
