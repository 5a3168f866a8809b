"""Lays out a run's media and files as W&B's SDK does: a cell in a row, and most often a file.

A cell may round or clip what it shows, so those with no file have their bytes in one of ours.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from logbridge import Attachment, Content, Run, Spool
from logbridge_plugins.attachments import formats, index
from logbridge_plugins.attachments.index import INDEX, OWN_FOLDER, IndexEntry, index_of
from logbridge_plugins.attachments.paths import (
    PathChooser,
    by_key_and_step,
    plain,
    renamings,
    usual_path,
)
from logbridge_plugins.wandb.layout.cells import OVERLAYS
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import (
    CONSOLE_FILE,
    LABEL_KEYS,
    LABELS_FILE,
    is_wandbs_own,
    stored_key,
)
from logbridge_plugins.wandb.layout.table_artifact import TableArtifact

_MOST_BINS = 512
_LONGEST_TEXT = 2**16
_FOLDERS = {"images": "images", "audio": "audio", "text": "html", "tables": "table"}
_FOLDERS |= {"videos": "videos", "masks": "images/mask", "boxes": "metadata/boxes2D"}
_TYPES = {"audio": "audio", "text": "html", "videos": "video", "masks": "mask", "boxes": "boxes2D"}
_SUFFIXES = {"tables": "table.json", "masks": "mask.png", "boxes": "boxes2D.json"}

Group = list[tuple[Attachment, IndexEntry]]


class AttachmentPlan:
    """The cells and files that one piece adds to a run."""

    def __init__(
        self, run: Run, run_id: str, stored: Sequence[IndexEntry], others: Mapping[str, Content]
    ) -> None:
        """`others` are all files that the run has."""
        self.entries: list[IndexEntry] = []
        self.files: dict[str, Content] = {}
        self._stored, self._axis = stored, run.step_metric
        self._paths = PathChooser(stored, others, is_refused=_is_refused)
        self._inline_path = f"{OWN_FOLDER}inline-{len(stored)}.bin"
        self._inline, self._inline_size = Spool(), 0
        self._groups: dict[int | None, dict[str, Group]] = defaultdict(dict)
        self._overlays: dict[tuple[str, int | None], Group] = defaultdict(list)
        """By the key and the position of their image, and its step."""
        self._run_files = {
            **others,
            **{a.key: a.content for a in run.attachments if a.kind == "files"},
        }
        self._run_id = run_id
        for each in run.attachments:
            if each.is_file:
                self._add_file(each, each.key)
            elif each.kind in OVERLAYS:
                entry = self._add_file(each, _media_path(each.key, each))
                self._overlays[each.key.rpartition("/")[0], each.step].append((each, entry))
        shown = [each for each in run.attachments if each.kind not in OVERLAYS]
        for key, media in by_key_and_step(shown, {*run.metrics, *run.summary}):
            self._add_media(stored_key(key, self._axis), media)

    @property
    def count(self) -> int:
        """How many lines the run's index has, with this piece."""
        return len(self._stored) + len(self.entries)

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for groups in self._groups.values() for key in groups))

    def times(self) -> dict[int, float | None]:
        """By the step of each row that has a cell."""
        rows = ((step, groups) for step, groups in self._groups.items() if step is not None)
        return {step: next(iter(groups.values()))[0][0].time for step, groups in rows}

    def cells(self, step: int | None) -> dict[str, Any]:
        return {key: self._cell(key, group) for key, group in self._groups.get(step, {}).items()}

    def summary(self) -> dict[str, Any]:
        """The last cell of each key. The SDK keeps no histogram's values there."""
        last = {key: group for groups in self._groups.values() for key, group in groups.items()}
        return {
            key: {"_type": "histogram"} if _is_bulky(group[0][0]) else self._cell(key, group)
            for key, group in last.items()
        }

    def paths(self) -> list[str]:
        return [INDEX, *self.files] if self.entries else []

    def save(self, folder: str, *, may_link: bool) -> None:
        if not self.entries:
            return
        # First, so that what a kill leaves is known as ours. The old lines must outlive a kill.
        index_of([*self._stored, *self.entries]).save(part := os.path.join(folder, f"{INDEX}.part"))
        os.replace(part, os.path.join(folder, INDEX))
        for path, content in self.files.items():
            content.save(os.path.join(folder, path), may_link=may_link)

    def new_part(self, kind: str, key: str) -> Content | None:
        """What a file that only grows, as a console's does, has past its stored copy."""
        for entry in (e for e in self.entries if (e.kind, e.key) == (kind, key)):
            before = [e.size for e in self._stored if (e.kind, e.key) == (kind, key)][-1:] or [0]
            return self.files[entry.path].part(before[0], max(entry.size - before[0], 0))
        return None

    def labels(self) -> dict[str, Any]:
        """The names of the classes of masks and boxes, as `_wandb` in the config has them."""
        with suppress(KeyError, ValueError, TypeError, RecursionError):
            stated = json.loads(self._run_files[LABELS_FILE].read())
            return {key: stated[key] for key in LABEL_KEYS if key in stated}
        return {}

    def tables(self) -> Iterator[TableArtifact]:
        for groups in self._groups.values():
            for key, ((*_, (last, entry))) in groups.items():
                if last.kind == "tables":
                    yield TableArtifact(self._run_id, key, entry.path, last, self._run_files)

    def _cell(self, key: str, group: Group) -> Any:
        last, entry = group[-1]
        if last.kind == "tables":
            columns, *rows = formats.table_in(last) or [[]]
            artifact = TableArtifact(self._run_id, key, entry.path, last, self._run_files)
            size = {"ncols": len(columns), "nrows": len(rows)}
            return _file("table-file", entry) | size | artifact.addresses()
        cell = _cell(group)
        for kind in OVERLAYS if last.kind == "images" else ():
            drawn = (self._overlays.get((f"{a.key}/{a.index}", a.step), ()) for a, _ in group)
            layers = [
                {
                    a.caption: _file(_TYPES[kind], replace(e, caption=""))
                    for a, e in each
                    if a.kind == kind
                }
                for each in drawn
            ]
            if any(layers):
                cell |= (
                    {f"all_{kind}": [each or None for each in layers]}
                    if group[1:]
                    else {kind: layers[0]}
                )
        return cell

    def _add_media(self, key: str, media: list[Attachment]) -> None:
        first = media[0]
        is_inline = first.kind == "histograms" or (first.kind == "text" and first.format != "html")
        if not all(_is_shown(each, is_inline) for each in media):
            for each in media:
                self._add_file(each, usual_path(each))
        elif is_inline:
            self._groups[first.step][key] = [(each, self._add_inline(each)) for each in media]
        else:
            named = ((each, _media_path(key, each)) for each in media)
            self._groups[first.step][key] = [(a, self._add_file(a, path)) for a, path in named]

    def _add_file(self, attachment: Attachment, wanted: str) -> IndexEntry:
        self.entries.append(
            entry := IndexEntry.of(attachment, self._paths.claim(attachment, wanted))
        )
        self.files[entry.path] = attachment.content
        return entry

    def _add_inline(self, attachment: Attachment) -> IndexEntry:
        self.entries.append(
            entry := IndexEntry.of(attachment, self._inline_path, self._inline_size)
        )
        added = self._inline.add(attachment.content.read())
        self._inline_size += added.size
        # All that the spool holds lies end to end.
        self.files[entry.path] = self.files.get(entry.path, added).part(0, self._inline_size)
        return entry


def renamed_files(run: Run) -> list[str]:
    paths = PathChooser(is_refused=_is_refused)
    files = (each for each in run.attachments if each.is_file and each.key != CONSOLE_FILE)
    return renamings(IndexEntry(key=each.key, path=paths.claim(each, each.key)) for each in files)


def _is_refused(path: str) -> bool:
    # `wandb sync` takes a path for a pattern, and the service for part of a URL.
    # It writes the console's file anew, from the records that fill the Logs tab.
    is_theirs = is_wandbs_own(path) or path == CONSOLE_FILE
    return is_theirs or path.endswith(".wandb") or not set("*?[#%").isdisjoint(path)


def _is_shown(media: Attachment, is_inline: bool) -> bool:
    if (media.step or 0) < 0:
        return False
    if media.kind == "histograms":
        return formats.histogram_in(media) is not None
    if media.kind == "tables":
        return formats.table_in(media) is not None
    return not is_inline or media.content.size <= _LONGEST_TEXT


def _is_bulky(media: Attachment) -> bool:
    return media.kind == "histograms" and media.step is not None


def _media_path(key: str, media: Attachment) -> str:
    step = "summary" if media.step is None else media.step
    suffix = _SUFFIXES.get(media.kind, media.format)
    unique = media.content.sha256[:20] + (f"_{media.index}" if media.index else "")
    name = "/".join(map(plain, key[:120].split("/")))
    return f"media/{_FOLDERS[media.kind]}/{name}_{step}_{unique}.{suffix}"


def _cell(group: Group) -> Any:
    """A row has room for one histogram or table of a key, which is the last."""
    last, entry = group[-1]
    if last.kind == "histograms":
        return _histogram(formats.histogram_in(last) or {})
    if entry.offset is not None:
        return "\n".join(each.content.read().decode(errors="replace") for each, _ in group)
    entries = [entry for _, entry in group]
    several: dict[str, Any] = {"count": len(group)}
    several |= {"captions": [e.caption for e in entries]} if any(e.caption for e in entries) else {}
    if last.kind == "images":
        width, height = formats.image_size(group[0][0])
        about = {"format": entries[0].format, "width": width, "height": height}
        several |= {"_type": "images/separated", "filenames": [e.path for e in entries]}
        return about | (several if len(group) > 1 else _file("image-file", entry))
    kind = _FOLDERS[last.kind]
    files = [_file(f"{_TYPES[last.kind]}-file", entry) for entry in entries]
    return several | {"_type": kind, kind: files} if len(group) > 1 else files[0]


def _file(kind: str, entry: IndexEntry) -> dict[str, Any]:
    cell = {"_type": kind, "path": entry.path, "sha256": entry.sha256, "size": entry.size}
    return cell | ({"caption": entry.caption} if entry.caption else {})


def _histogram(histogram: Mapping[str, Any]) -> dict[str, Any]:
    edges, counts = np.array(histogram["edges"]), np.array(histogram["counts"])
    if "min" in histogram or "max" in histogram:
        # TensorFlow's outer buckets reach to the largest float.
        filled = np.flatnonzero(counts).tolist() or [0]
        edges, counts = edges[filled[0] : filled[-1] + 2], counts[filled[0] : filled[-1] + 1]
    starts = np.arange(0, len(counts), -(-len(counts) // _MOST_BINS))
    values = [int(n) if n.is_integer() else n for n in np.add.reduceat(counts, starts).tolist()]
    return {"_type": "histogram", "values": values, "bins": edges[[*starts, -1]].tolist()}


def indexed(files: Mapping[str, Content], manifest: Manifest) -> list[index.IndexEntry]:
    """The index entries that the manifest counts. Any more are from a cut-off append."""
    return index.read_index(files)[: manifest.attached] if manifest.attached else []


def others_files(files: Mapping[str, Content]) -> list[str]:
    """The files that others have added to a run that logbridge made."""
    entries = index.read_index(files)
    synced = [CONSOLE_FILE] * any(entry.key == CONSOLE_FILE for entry in entries)
    unlisted = (path for path in index.unlisted(entries, files) if path not in synced)
    return [path for path in unlisted if not (is_wandbs_own(path) or path.startswith(INDEX))]
