"""Gives the host the media and files of a run, from its folder or from a server."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from logbridge import Attachment, Content, Item, Source, Spool
from logbridge_plugins.attachments import index
from logbridge_plugins.attachments.formats import SYSTEM_FILE
from logbridge_plugins.attachments.listing import OUTSIDE, Listing, MayFollow, list_source
from logbridge_plugins.wandb.folder_names import folder_id
from logbridge_plugins.wandb.layout.cells import OVERLAYS, overlay_key
from logbridge_plugins.wandb.layout.history import History
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.media import indexed, others_files
from logbridge_plugins.wandb.layout.names import (
    CONSOLE_FILE,
    LABEL_KEYS,
    LABELS_FILE,
    is_wandbs_own,
)
from logbridge_plugins.wandb.runfile.reading import Contents
from logbridge_plugins.wandb.source.tables import ArtifactAt, whole_table

# Where it ran, and with which arguments and commit. The other files of W&B's own are read as such.
_METADATA = "wandb-metadata.json"


def files_beside(run_files: Sequence[Source], saved: Sequence[str]) -> Listing:
    """The `files/` folders of a run's launches. Of two files at one path, the later wins."""
    whole = Listing()
    for file in run_files:
        listing = list_source(file.find("files"), _link_rule(file, saved))
        if not folder_id(os.path.basename(os.path.dirname(file.path))):
            # Beside a run file that was copied out of its folder, `files` may be anyone's.
            listing = Listing({p: each for p, each in listing.files.items() if p in saved})
        whole.files |= listing.files
        whole.left |= listing.left
    if saved and OUTSIDE in whole.left.values() and "links" not in run_files[0].options:
        run_files[-1].warn("links out of the run are left out; -o wandb.links=follow takes them")
    return whole


def attachments(
    source: Source, contents: Contents, listing: Listing, artifact_at: ArtifactAt
) -> Iterator[Item]:
    listing.report(source)
    files, manifest = listing.files, contents.manifest or Manifest()
    entries = indexed(files, manifest)
    yield from index.restore(entries, files, source)
    rest = {path: files[path] for path in others_files(files)} if entries else dict(files)
    own_keys = manifest.media if entries else ()
    yield from _cells(source, contents.history, files, own_keys, artifact_at)
    made = _of_records(contents, files)
    if entries:
        # These repeat the index, unless a training has resumed the run and added to them.
        made = {path: files[path] for path in files.keys() & {CONSOLE_FILE}} | made
        is_resumed = len(contents.history.steps) > manifest.rows
        made = {f"resumed/{path}": content for path, content in made.items() if is_resumed}
    for path, content in rest.items():
        is_wanted = path == _METADATA or not is_wandbs_own(path)
        is_outdone = path == CONSOLE_FILE and path in made
        if is_wanted and not is_outdone and path not in contents.history.cells.paths:
            yield Attachment("files", path, content)
    for path, content in made.items():
        yield Attachment("system" if path == SYSTEM_FILE else "files", path, content)


def _cells(
    source: Source,
    history: History,
    files: Mapping[str, Content],
    own_keys: Collection[str],
    artifact_at: ArtifactAt,
) -> Iterator[Attachment]:
    steps_of, images, in_tables = history.steps_of_cells(), Counter[object](), set[str]()
    for cell in (each for each in history.cells.found if each.keys[0] not in own_keys):
        key = "/".join(cell.keys)
        step, time = (None, None) if cell.row is None else (steps_of(cell), history.times[cell.row])
        content = files.get(cell.where) if isinstance(cell.where, str) else cell.where
        if content is None:
            source.lacks(cell.kind, why=index.NO_FILE, key=key)
            continue
        images[key, step] += cell.kind == "images"
        if cell.kind in OVERLAYS:
            key = overlay_key(key, max(images[key, step] - 1, 0), cell.caption)
        elif cell.kind == "tables":
            content, named = whole_table(cell, content, artifact_at, source)
            for path in sorted(named.keys() - files.keys() - in_tables):
                yield Attachment("files", path, named[path], caption=key)
            in_tables |= named.keys()
        yield Attachment(
            cell.kind, key, content, step=step, time=time, format=cell.format, caption=cell.caption
        )


def _of_records(contents: Contents, files: Mapping[str, Content]) -> dict[str, Content]:
    """Files for what W&B keeps in none."""
    internal = contents.config.get("_wandb")
    labels = {k: internal[k] for k in LABEL_KEYS if isinstance(internal, dict) and k in internal}
    # Each launch has a console file of its own, and an offline one may have none.
    has_console = CONSOLE_FILE in files and contents.launches <= 1
    made = {
        SYSTEM_FILE: b"".join(contents.system),
        CONSOLE_FILE: b"" if has_console else b"".join(contents.console),
        LABELS_FILE: json.dumps(labels, sort_keys=True).encode() if labels else b"",
    }
    spool = Spool()
    return {path: spool.add(data) for path, data in made.items() if data}


def _link_rule(run_file: Source, saved: Sequence[str]) -> MayFollow:
    """`run.save` leaves a link to the program's own file, which usually lies beside `wandb/`."""
    run = Path(os.path.realpath(run_file.path)).parent
    project = run.parent.parent if run.parent.name in ("wandb", ".wandb") else run

    def may_follow(path: str, target: Path) -> bool:
        if not any(path == each or fnmatchcase(path, each) for each in saved):
            return False
        if run_file.options.get("links") == "follow":
            return True
        inner = target.relative_to(project).parts if target.is_relative_to(project) else (".",)
        return not any(name.startswith(".") for name in inner)

    return may_follow
