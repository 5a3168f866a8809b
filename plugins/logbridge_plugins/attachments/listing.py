"""Lists the files of a run, and follows no link that leads out of it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from logbridge import Content, Source
from logbridge_plugins.attachments.paths import is_safe_on_disk

OUTSIDE = "a link or a name leads outside the run"


@dataclass
class Listing:
    files: dict[str, Content] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)
    """Why, by path."""

    def add(self, path: str, content: Content) -> None:
        if is_safe_on_disk(path):
            self.files[path] = content
        else:
            self.left[path] = OUTSIDE

    def report(self, source: Source) -> None:
        for path, why in self.left.items():
            source.lacks("files", why=why, key=path)


MayFollow = Callable[[str, Path], bool]
"""Is asked about a link out of the run, with its path among the files and its real target."""


def list_local(folder: str, may_follow: MayFollow = lambda path, target: False) -> Listing:
    """The run is the folder that holds `folder`."""
    listing, run = Listing(), Path(os.path.realpath(os.path.dirname(folder)))
    if os.path.islink(folder) and not Path(os.path.realpath(folder)).is_relative_to(run):
        listing.left[os.path.basename(folder)] = OUTSIDE
        return listing
    pending = [("", folder)] if os.path.isdir(folder) else []
    while pending:
        prefix, here = pending.pop()
        for entry in sorted(os.scandir(here), key=lambda entry: entry.name):
            path = prefix + entry.name
            target = Path(os.path.realpath(entry)) if entry.is_symlink() else run
            if entry.is_dir(follow_symlinks=False):
                pending.append((f"{path}/", entry.path))
            elif not (target.is_relative_to(run) or may_follow(path, target)):
                listing.left[path] = OUTSIDE
            elif not os.path.isfile(entry):
                listing.left[path] = "it is a link to no file, or a device"
            elif not os.access(entry, os.R_OK):
                listing.left[path] = "you may not read it"
            else:
                listing.add(path, Content.at(entry.path))
    return listing


def list_source(
    folder: Source | None, may_follow: MayFollow = lambda path, target: False
) -> Listing:
    """A folder anywhere: on this machine, in an archive or behind a URL."""
    if folder and os.path.isdir(folder.path):
        return list_local(folder.path, may_follow)
    listing, pending = Listing(), [("", folder)] if folder else []
    while pending:
        prefix, here = pending.pop()
        for child in here.children():
            if child.is_link:
                listing.left[prefix + child.name] = OUTSIDE
            elif child.is_folder:
                pending.append((f"{prefix}{child.name}/", child))
            else:
                listing.add(prefix + child.name, child.content())
    return listing
