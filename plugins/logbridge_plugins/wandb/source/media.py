"""Gives the host the media and files of a run, from its folder or from a server."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from logbridge import Attachment, Item, Source
from logbridge_plugins.attachments import index
from logbridge_plugins.attachments.listing import OUTSIDE, Listing, MayFollow, list_source
from logbridge_plugins.wandb.folder_names import folder_id
from logbridge_plugins.wandb.layout.cells import Cells
from logbridge_plugins.wandb.layout.history import History
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.media import indexed
from logbridge_plugins.wandb.layout.names import is_wandbs_own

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
        whole.left += listing.left
    if whole.left[OUTSIDE] and saved and run_files[0].options.get("links") != "follow":
        run_files[-1].warn("links out of the run are left out; -o wandb.links=follow takes them")
    return whole


def attachments(
    source: Source,
    listing: Listing,
    history: History,
    manifest: Manifest,
) -> Iterator[Item]:
    listing.report(source)
    cells, files = history.cells or Cells(()), listing.files
    entries = indexed(files, manifest)
    yield from index.restore(entries, files, source)
    rest = index.unlisted(index.read_index(files) if entries else (), files)
    steps_of = history.steps_of_cells()
    for cell in cells.found:
        if entries and cell.keys[0] in manifest.media:
            continue
        content = files.get(cell.where) if isinstance(cell.where, str) else cell.where
        if content is None:
            source.leave_out(cell.kind, why="the source lacks the file")
        elif cell.row is None:
            yield cell.attachment(content, None, None)
        else:
            yield cell.attachment(content, steps_of(cell), history.times[cell.row])
    used = cells.unwanted_paths.union(cell.where for cell in cells.found if type(cell.where) is str)
    if not entries:
        for kind, count in cells.unwanted.items():
            source.leave_out(kind, count)
    for path, content in rest.items():
        if path not in used and (path == _METADATA or not is_wandbs_own(path)):
            yield Attachment("files", path, content)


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
