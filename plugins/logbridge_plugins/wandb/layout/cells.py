"""Reads the media that W&B's SDK logged. Each is a cell of a row, or a value of the summary.

{"_type": "image-file", "path": "media/images/...", "caption": ..., "masks": {LAYER: {"path": ...}}}
{"_type": "images/separated", "filenames": [...], "captions": [...], "all_boxes": [{LAYER: ...}]}
{"_type": "audio", "audio": [{"_type": "audio-file", ...}]}, and "html" and "videos" likewise
{"_type": "table-file", "path": ..., "nrows": 12000, "artifact_path": ...}
{"_type": "histogram", "values": [...], "bins": [...]}
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from logbridge import AttachmentKind, Content, Spool
from logbridge_plugins.attachments.formats import histogram_json

OVERLAYS: tuple[AttachmentKind, ...] = ("masks", "boxes")
# As the server spells them.
_NUMBERS = ("NaN", "Infinity", "-Infinity")
_IN_FILES: dict[str, AttachmentKind] = {
    "image-file": "images",
    "images/separated": "images",
    "audio-file": "audio",
    "audio": "audio",
    "html-file": "text",
    "html": "text",
    "video-file": "videos",
    "videos": "videos",
    "table-file": "tables",
    "incremental-table-file": "tables",
}


class Cell(NamedTuple):
    keys: tuple[str, ...]
    row: int | None
    kind: AttachmentKind
    where: str | Content
    """The path of its file, or its bytes."""
    format: str
    caption: str = ""
    """Of a mask or boxes, the name of their layer. They follow their image."""
    rows: int = 0
    """How many a table says that it has."""
    artifact: str = ""
    """The address of the whole table."""


class Cells:
    def __init__(self, kinds: Collection[str]) -> None:
        self.kinds, self.found = kinds, list[Cell]()
        self.left: Counter[tuple[str, str]] = Counter()
        """By kind, and by why unless they were not asked for."""
        self.paths: set[str] = set()
        """Of all known kinds, asked for or not."""
        self._spool, self._table_rows = Spool(), dict[tuple[str, ...], int]()

    def take_text(self, keys: tuple[str, ...], row: int | None, text: str) -> bool:
        if is_taken := "text" in self.kinds and text not in _NUMBERS:
            content = self._spool.add(text.encode(errors="replace"))
            self.found.append(Cell(keys, row, "text", content, "txt"))
        return is_taken

    def take(self, keys: tuple[str, ...], row: int | None, value: Mapping[str, Any]) -> None:
        form = str(value["_type"])
        if form == "histogram":
            self._histogram(keys, row, value)
        elif files := form in _IN_FILES and list(_files(_IN_FILES[form], value)):
            table = self._about_table(keys, value) if _IN_FILES[form] == "tables" else (0, "")
            for kind, path, caption in files:
                self.paths.add(path)
                self._add(Cell(keys, row, kind, path, path.rpartition(".")[2], caption, *table))
        else:
            why = "logbridge has no form for them; their files count as files"
            self.left[f"{form.removesuffix('-file')[:40]} cells", why] += _count(value, "count", 1)

    def _add(self, cell: Cell) -> None:
        if cell.kind in self.kinds:
            self.found.append(cell)
        else:
            self.left[cell.kind, ""] += 1

    def _about_table(self, keys: tuple[str, ...], value: Mapping[str, Any]) -> tuple[int, str]:
        """An increment has the new rows, and states the sum so far."""
        before = self._table_rows.get(keys) if value.get("increment_num") else 0
        self._table_rows[keys] = total = _count(value, "nrows", 0)
        return 0 if before is None else total - before, str(value.get("artifact_path") or "")

    def _histogram(self, keys: tuple[str, ...], row: int | None, value: Mapping[str, Any]) -> None:
        if "histograms" not in self.kinds:
            self.left["histograms", ""] += 1
            return
        try:
            counts, edges = value["values"], value.get("bins")
            if not edges:
                # The service stores even bins so.
                low, width = float(value["packedBins"]["min"]), float(value["packedBins"]["size"])
                edges = [low + width * number for number in range(len(counts) + 1)]
            content = self._spool.add(histogram_json(edges, counts))
        except (KeyError, TypeError, ValueError, OverflowError):
            self.left["histograms", "W&B has not kept their bins"] += 1
        else:
            self.found.append(Cell(keys, row, "histograms", content, "json"))


def overlay_key(image: str, position: int, layer: str) -> str:
    """`position` is that of the image among those of its key and step."""
    return f"{image}/{position}/{layer.replace('/', '-')}"


def _files(
    kind: AttachmentKind, value: Mapping[str, Any]
) -> Iterator[tuple[AttachmentKind, str, str]]:
    """Each kind and path, with its caption."""
    members = [_mapping(each) for each in _listed(value, str(value["_type"])) or [value]]
    paths = _listed(value, "filenames") or [each.get("path") for each in members]
    captions = _listed(value, "captions") or [each.get("caption") for each in members]
    for at, path in enumerate(paths):
        found = [(kind, path, captions[at] if at < len(captions) else "")]
        for overlay in OVERLAYS:
            for layers in _listed(value, f"all_{overlay}")[at : at + 1] or [value.get(overlay)]:
                named = sorted(_mapping(layers).items())
                found += ((overlay, _mapping(file).get("path"), name) for name, file in named)
        # A run that was logged on Windows has its separators.
        yield from ((k, p.replace("\\", "/"), str(c or "")) for k, p, c in found if type(p) is str)


def _listed(value: Mapping[str, Any], key: str) -> list[Any]:
    return found if isinstance(found := value.get(key), list) else []


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _count(value: Mapping[str, Any], key: str, default: int) -> int:
    stated = value.get(key)
    return int(stated) if isinstance(stated, int | float) and 0 < stated < 2**63 else default
