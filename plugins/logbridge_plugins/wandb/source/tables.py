"""Gives a table whole. Its run file has only 10,000 rows, and a word in place of each image.

The rest is in the table's artifact: on the server, or in the SDK's folders on this machine.
"""

from __future__ import annotations

import base64
import json
import os
from collections.abc import Callable, Mapping, ValuesView
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any

import platformdirs

from logbridge import Content, Source, Spool
from logbridge_plugins.attachments.formats import table_json
from logbridge_plugins.wandb.layout.cells import Cell

Entries = Mapping[str, Content | None]
"""An artifact's files. Those that are out of reach have no content."""
ArtifactAt = Callable[[str], Entries]
"""Is given an artifact's address. Gives nothing if there is no such artifact."""

_MEDIA_WORDS = (
    "Image",
    "Audio",
    "Video",
    "Html",
    "Object3D",
    "Molecule",
    "Bokeh",
    "Plotly",
    "Graph",
    "Table",
    "PartitionedTable",
    "JoinedTable",
)
_OUT_OF_REACH = "only the table's artifact has them, which is out of reach"


def whole_table(
    cell: Cell, cut: Content, artifact_at: ArtifactAt, source: Source
) -> tuple[Content, dict[str, Content]]:
    """The table, and the files that its cells name."""
    key, rows = "/".join(cell.keys), _parsed(cut)["data"]
    words = _count_words(rows)
    if len(rows) >= cell.rows and not (words and cell.artifact):
        return cut, {}
    scheme, _, path = cell.artifact.partition("://")
    artifact, _, name = path.partition("/")
    entries = dict(artifact_at(f"{scheme}://{artifact}") if cell.artifact else {})
    has_no_media = len(entries) == 1
    whole = _parsed(entries.pop(name, None))
    if not whole["data"]:
        source.lacks("table rows", max(cell.rows - len(rows), 0), why=_OUT_OF_REACH, key=key)
        source.lacks("media in tables", words * (not has_no_media), why=_OUT_OF_REACH, key=key)
        return cut, {}
    unstored = max(cell.rows - len(whole["data"]), 0)
    source.leave_out("table rows", unstored, why="W&B counted them, and did not store them")
    source.lacks("files", sum(not each for each in entries.values()), why=_OUT_OF_REACH, key=key)
    for row, cut_row in zip(whole["data"], rows, strict=False):
        # The artifact keeps arrays in a file of their own, and leaves their cells empty.
        row[:] = [was if now is None else now for now, was in zip_longest(row, cut_row)]
    for value in (value for row in whole["data"] for value in row):
        if isinstance(value, dict) and value.get("_type") == "image-file":
            # As MLflow spells an image in a table.
            file = value.get("path")
            value |= {"type": "image", "filepath": file, "compressed_filepath": file}
    files = {path: content for path, content in entries.items() if content}
    return Spool().add(table_json(whole["columns"], whole["data"])), files


def on_this_machine(records: Mapping[str, Any], address: str) -> Entries:
    """`records` are the `ArtifactRecord`s of a run file."""
    record = records.get(address.partition("://")[2])
    return {entry.path: _local(entry) for entry in record.manifest.contents} if record else {}


def _local(entry: Any) -> Content | None:
    """It is staged until it is uploaded, and then cached. A run file could name any other path."""
    staged = Path(entry.local_path.replace("\\", "/"))
    data = os.environ.get("WANDB_DATA_DIR") or platformdirs.user_data_dir("wandb")
    cache = os.environ.get("WANDB_CACHE_DIR") or platformdirs.user_cache_dir("wandb")
    places = [Path(data, "artifacts", "staging", staged.name)]
    with suppress(ValueError):
        real = Path(os.path.realpath(staged))
        places += [real] * (real.parent.parts[-2:] == ("artifacts", "staging"))
        digest = base64.b64decode(entry.digest).hex()
        places.append(Path(cache, "artifacts", "obj", "md5", digest[:2], digest[2:]))
    found = (Content.at(str(each)) for each in places if os.path.isfile(each))
    return next((each for each in found if each.size == entry.size), None)


def _parsed(content: Content | None) -> dict[str, Any]:
    with suppress(ValueError, RecursionError, KeyError, TypeError):
        table = json.loads(content.read() if content else "")
        return {"columns": table["columns"], "data": [list(row) for row in table["data"]]}
    return {"data": []}


def _count_words(values: list[Any]) -> int:
    """At any depth, since a cell may hold a list of images."""
    count = 0
    while values:
        count += sum(value in _MEDIA_WORDS for value in values if isinstance(value, str))
        inner = (each.values() if isinstance(each, dict) else each for each in values)
        values = [value for each in inner if isinstance(each, list | ValuesView) for value in each]
    return count
