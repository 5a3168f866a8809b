"""Media and files as the artifacts that MLflow's own calls make, and its UI shows.

    log_image   images/KEY+step+N+timestamp+MS+UUID.png, and a thumbnail, ...+compressed.webp
    log_table   any path, which the tag mlflow.loggedArtifacts lists

Those calls cannot be repeated safely and encode an image anew, so the files are written here.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from urllib.parse import unquote

from logbridge import Attachment, Content, Item, Run, Source
from logbridge_plugins.attachments import formats, index
from logbridge_plugins.attachments.index import INDEX, IndexEntry
from logbridge_plugins.attachments.listing import Listing
from logbridge_plugins.attachments.paths import (
    PathChooser,
    digest,
    files_first,
    renamings,
    usual_path,
)
from logbridge_plugins.mlflow.layout.manifest import IMAGES_TAG, TABLES_TAG
from logbridge_plugins.mlflow.stores.store import Artifacts, ArtifactsUnreachableError

# Releases before 3 part the fields with % and spell a slash as #.
_IMAGE = re.compile(r"images/([^/]+?)([+%])step\2(-?\d{1,18})\2timestamp\2(\d{1,18})\2[^/]+\.png")
_BROWSERS_SHOW = ("png", "jpg", "jpeg", "gif", "bmp", "webp")
_TAG_LENGTH = 8000


def store(
    run: Run, artifacts: Artifacts, tags: Mapping[str, str], *, is_new: bool
) -> tuple[dict[str, str], list[str]]:
    """Return the tags by which the UI finds them, and what there is to report."""
    present = {} if is_new else artifacts.list().files
    stored = index.read_index(present)
    paths = PathChooser(stored, present, is_refused=_is_refused)
    attachments = files_first(run.attachments)
    entries = [IndexEntry.of(a, paths.claim(a, _wanted_path(a, run.start))) for a in attachments]
    # First, so that what a kill leaves is known as ours.
    artifacts.put(INDEX, index.index_of([*stored, *entries]))
    changed = {}
    for each, entry in zip(attachments, entries, strict=True):
        artifacts.put(entry.path, each.content)
        if small := _thumbnail_of(entry):
            data = formats.thumbnail(each)
            artifacts.put(small, Content.of(data) if data else each.content)
            changed[IMAGES_TAG] = "True"
    if tables := [entry.path for entry in entries if entry.kind == "tables"]:
        changed[TABLES_TAG] = tables_tag([*tables_in(tags), *tables])
    return changed, [*renamings(entries), *artifacts.notes()]


def stored(artifacts: Artifacts) -> list[Attachment]:
    files = artifacts.list().files
    return index.as_written(index.read_index(files), files)


def added_by_others(artifacts: Artifacts) -> list[str]:
    files = artifacts.list().files
    entries = index.read_index(files)
    # A kill may have cut the index short, before any other file.
    return list(_unlisted(entries, files)) if files.keys() != {INDEX} else []


def items(listing: Listing, tags: Mapping[str, str], source: Source) -> Iterator[Item]:
    listing.report(source)
    if not listing.files and (IMAGES_TAG in tags or TABLES_TAG in tags):
        raise ArtifactsUnreachableError(
            "its tags tell of images or tables, but its folder is empty or gone"
        )
    entries = index.read_index(listing.files)
    yield from index.restore(entries, listing.files, source)
    files, tables = _unlisted(entries, listing.files), set(tables_in(tags))
    images = [match for match in map(_IMAGE.fullmatch, files) if match]
    for match in sorted(images, key=lambda match: (int(match[4]), int(match[3]), match[0])):
        path, key, mark, step, milliseconds = match.group(0, 1, 2, 3, 4)
        files.pop(_thumbnail_path(path, mark), None)
        yield Attachment(
            "images",
            re.sub("[~#]", "/", key),
            files.pop(path),
            step=int(step),
            time=int(milliseconds) / 1000,
            format="png",
        )
    for path, content in files.items():
        if path in tables and path.endswith((".json", ".parquet")):
            key, _, suffix = path.rpartition(".")
            yield Attachment("tables", key, content, format=suffix)
        else:
            yield Attachment("files", path, content)


def _unlisted(entries: Sequence[IndexEntry], files: Mapping[str, Content]) -> dict[str, Content]:
    thumbnails = set(map(_thumbnail_of, entries))
    return {p: each for p, each in index.unlisted(entries, files).items() if p not in thumbnails}


def _wanted_path(attachment: Attachment, start: float) -> str:
    kind, step = attachment.kind, attachment.step
    if kind == "tables" and step is None:
        return f"{attachment.key}.{attachment.format}"
    if kind != "images" or step is None or attachment.format not in _BROWSERS_SHOW:
        return usual_path(attachment)
    key = re.sub(r"[^A-Za-z0-9_./ -]", "-", attachment.key[:150]).replace("/", "~")
    milliseconds = max(round((start if attachment.time is None else attachment.time) * 1000), 0)
    unique = digest(ascii(attachment.slot))[:32]
    # The UI takes only this suffix, and a browser goes by the bytes.
    return f"images/{key}+step+{step}+timestamp+{milliseconds}+{unique}.png"


def _thumbnail_of(entry: IndexEntry) -> str:
    is_shown = entry.kind == "images" and _IMAGE.fullmatch(entry.path)
    return _thumbnail_path(entry.path, "+") if is_shown else ""


def _thumbnail_path(path: str, mark: str) -> str:
    return f"{path.removesuffix('.png')}{mark}compressed.webp"


def _is_refused(path: str) -> bool:
    """A server decodes a path again, and takes it for a URL."""
    return unquote(path) != path or bool(re.search("[#?]|^[^/]*:", path))


def tables_in(tags: Mapping[str, str]) -> list[str]:
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        return [str(each["path"]) for each in json.loads(tags.get(TABLES_TAG, "[]"))]
    return []


def tables_tag(paths: Iterable[str], longest: int = _TAG_LENGTH) -> str:
    """As many as fit."""
    listed, length = [], 1
    for path in dict.fromkeys(paths):
        entry = json.dumps({"path": path, "type": "table"}, separators=(",", ":"))
        if (length := length + len(entry) + 1) <= longest:
            listed.append(entry)
    return f"[{','.join(listed)}]"
