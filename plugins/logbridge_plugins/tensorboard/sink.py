"""Standard TensorBoard event files, in a folder a run."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, get_args
from urllib.parse import quote

import numpy as np

from logbridge import (
    Attachment,
    AttachmentKind,
    Existing,
    Held,
    LiveRun,
    LiveStyle,
    LogbridgeError,
    Run,
    Series,
    Sink,
)
from logbridge_plugins.place import LABELS, Place
from logbridge_plugins.tensorboard.file_names import COLUMNS_FILE, OWN_FILE, folder_for, name_for
from logbridge_plugins.tensorboard.into import RunFolder
from logbridge_plugins.tensorboard.manifest import Manifest
from logbridge_plugins.tensorboard.run_files import RunFiles
from logbridge_plugins.tensorboard.scalars import Rounded, as_float32
from logbridge_plugins.tensorboard.storage import LocalStorage, storage_at

if TYPE_CHECKING:
    from logbridge_plugins.tensorboard.attachment_store import AttachmentStore
    from logbridge_plugins.tensorboard.columns import Columns
    from logbridge_plugins.tensorboard.live import LiveFolders
    from logbridge_plugins.tensorboard.media import AttachmentPlan

_TOP = PurePosixPath()
_LIVE_RUNS_WITH_COLUMNS = 20


class TensorBoardSink(Sink):
    """Event files in a log directory (default tb_logs), or at a URL such as s3://bucket/tb."""

    name = "tensorboard"
    reads_back = ("config", "status", "start", "end", *LABELS)
    carries = get_args(AttachmentKind)
    adds_later = ("attachments",)
    notices_added_points = True
    live_styles = {
        "trainer": LiveStyle(names={}),
        "keras": LiveStyle(
            names={"*": "train/epoch_*", "val_*": "validation/epoch_*"},
            parts=("train", "validation"),
        ),
    }

    def open(self) -> None:
        self._storage = storage = storage_at(self.target.where or "tb_logs")
        self._root = storage.apart(folder_for(self.target.project)) if self.target.project else _TOP
        self.address = "/".join([storage.address, *self._root.parts])
        self.paths, self.lock_file = [storage.shown], storage.lock_file
        self._renamings: list[str] = []
        self._live: LiveFolders | None = None
        self._columns: Columns | None = None
        self._unlisted: list[Run] = []
        """Those that were written since the columns were."""

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        found = (_held(name, self._files(name)) for name in names)
        return {held.name: held for held in found if held}

    def all_runs(self) -> Sequence[Held]:
        runs = []
        for folder, listing in sorted(self._storage.event_folders(self._root)):
            if folder != self._root and any(map(OWN_FILE.fullmatch, listing)):
                with suppress(OSError, ValueError):
                    files = RunFiles.of(self._storage, folder, listing)
                    held = _held(name_for(folder.relative_to(self._root)), files)
                    if held and held.mark is not None and self._is_of_project(held):
                        runs.append(held)
        return runs

    def live_runs(self, most: int) -> Sequence[LiveRun]:
        return self._live_folders(most).runs()

    def locate_run(self, name: str) -> tuple[str, str]:
        return self._folder_of(name).as_posix(), ""

    def write(self, run: Run) -> None:
        self._store(run, self._files(run.name))

    def writer(self, run: Run) -> Callable[[], object] | None:
        storage, folder = self._storage, self._folder_of(run.name)
        if not isinstance(storage, LocalStorage) or run.attachments or run.parts:
            return None
        if not (lock := _identity(storage.lock_file)):
            return None
        storage.reserve(folder)
        self._unlisted.append(run)
        return partial(_write_new, run, storage.address, folder, lock)

    def replace(self, run: Run, held: Held) -> None:
        self._store(run, held.handle)

    def append(self, tail: Run, held: Held) -> None:
        from logbridge_plugins.tensorboard import writing

        files: RunFiles = held.handle
        parts = writing.in_parts(tail)
        rest, sizes = parts.pop(""), files.part_sizes
        for name, part in _free_parts(files, parts).items():
            if name in sizes:
                part.extend(tail, writing.body_of_part(parts[name]))
            else:
                _store_part(parts[name], part)
            sizes[name] = files.part(name).size
        media = self._written(self._attachment_store(files).add(tail)) if tail.attachments else ()
        files.extend(tail, writing.body(rest, files.manifest, media, sizes))
        self._unlisted.append(tail)

    def remove_run(self, held: Held) -> str:
        files: RunFiles = held.handle
        self._attachment_store(files).remove_all()
        for each in (*files.parts().values(), files):
            each.remove()
        if COLUMNS_FILE in self._storage.files(_TOP) and not self._has_imports():
            self._storage.remove(PurePosixPath(COLUMNS_FILE))
        return "its folder stays, with others' files" if self._storage.files(files.folder) else ""

    def flush(self) -> Mapping[str, str]:
        runs, self._unlisted = self._unlisted, []
        if runs and (columns := self._columns or self._dictated_columns()):
            from logbridge_plugins.tensorboard.metadata import stored_settings
            from logbridge_plugins.tensorboard.writing import in_parts

            self._columns = columns
            for run in runs:
                for name, part in in_parts(run).items():
                    columns.add(stored_settings(run), [*part.metrics, *part.summary], name)
            columns.write(self._storage)
        return {}

    def added_by_others(self, held: Held) -> Sequence[str]:
        files: RunFiles = held.handle
        return [other for each in (files, *files.parts().values()) for other in each.by_others()]

    def existing(self, run: str, metrics: Sequence[str]) -> Existing | None:
        # Another writer's folder has the very name, which ours may have escaped.
        plain = PurePosixPath(run)
        is_below = not (plain.is_absolute() or ".." in plain.parts or "\\" in run)
        for path in [*[self._root / plain] * is_below, self._folder_of(run)]:
            if self._storage.apart(path) == path and (folder := self._folder(path)).others:
                events, added = folder.read(folder.others), folder.added()
                return Existing(
                    name=run,
                    taken=events.tags().intersection(metrics),
                    added={name: added[name] for name in metrics if name in added},
                    handle=(folder, events.purges),
                )
        return None

    def add_metrics(self, points: Run, existing: Existing) -> None:
        folder, purges = existing.handle
        folder.add(points, purges)

    def added_metrics(self, held: Held) -> Collection[str]:
        return self._folder(held.handle.folder).added().keys()

    def read(self, held: Held) -> Run:
        files = RunFiles.of(self._storage, held.handle.folder)
        events = self._folder(files.folder).read(files.event_files())
        metrics = events.series()
        for name, part in files.parts().items():
            curves = self._folder(part.folder).read(part.event_files()).series()
            metrics |= {f"{name}/{tag}": series for tag, series in curves.items()}
        # HParams could show a status and an end, but only the first, which an append outdates.
        manifest = held.handle.manifest or Manifest("", complete=False)
        kept, start = manifest.kept, events.session_start
        run = Run(
            name=held.name,
            metrics=metrics,
            config=events.shown_hparams or {},
            status=kept.get("status", "finished"),
            start=kept.get("start", math.nan) if start is None else start,
            end=kept.get("end", math.nan),
            tags=kept.get("tags", {}),
            notes=kept.get("notes", ""),
        )
        return (manifest.place or Place()).restored_to(run)

    def attachments(self, held: Held) -> Sequence[Attachment]:
        return self._attachment_store(held.handle).stored()

    def as_stored(self, run: Run) -> Run:
        from logbridge_plugins.tensorboard.metadata import stored_settings

        return replace(
            run,
            metrics=Rounded(run.metrics),
            summary=Rounded(run.summary),
            config=stored_settings(run),
        )

    def losses(self, run: Run) -> Sequence[str]:
        """Rounding to seven digits touches every run, so only worse than that is named."""
        notes, self._renamings = self._renamings, []
        changed = [
            name
            for name, series in {**run.metrics, **run.summary}.items()
            if _changed_by_float32(series)
        ]
        if changed:
            notes.append(f"float32 cannot hold some values of {', '.join(changed[:5])}")
        if (folder := self._folder_of(run.name).relative_to(self._root).as_posix()) != run.name:
            notes.append(f"the run's folder is {folder}")
        return notes

    def view(self, metrics: Sequence[str]) -> str:
        from logbridge_plugins.programs import program, quoted

        command = program("tensorboard", any_release=True)
        others = [re.escape(name) for name in metrics if "loss" not in name.lower()]
        pattern = "|".join(["loss", *others[:6]])
        # The faster loader takes any one run's columns, at random.
        loader = " --load_fast false" if COLUMNS_FILE in self._storage.files(_TOP) else ""
        return (
            f"{command} --logdir {quoted(self._storage.shown)}{loader}\n"
            f"then open http://localhost:6006/?tagFilter={quote(pattern, safe='')}#timeseries"
        )

    def _is_of_project(self, held: Held) -> bool:
        """The folder of one project may hold those of others."""
        place = held.handle.manifest and held.handle.manifest.place
        return not place or place.name == held.name or place.project == self.target.project

    def _folder(self, path: PurePosixPath) -> RunFolder:
        return RunFolder(self._storage, path, self._storage.files(path))

    def _files(self, name: str) -> RunFiles:
        return RunFiles.of(self._storage, self._folder_of(name))

    def _folder_of(self, name: str) -> PurePosixPath:
        return self._storage.apart(self._root / folder_for(name))

    def _live_folders(self, most: int) -> LiveFolders:
        from logbridge_plugins.tensorboard.live import LiveFolders

        self._live = self._live or LiveFolders(self._storage, self._root, most)
        return self._live

    def _has_imports(self) -> bool:
        listings = (listing for _, listing in self._storage.event_folders(_TOP))
        return any(OWN_FILE.fullmatch(name) for listing in listings for name in listing)

    def _dictated_columns(self) -> Columns | None:
        """Those of the runs so far, if a live run would otherwise hide all but its own."""
        live = self._live_folders(_LIVE_RUNS_WITH_COLUMNS).events.values()
        has_file = COLUMNS_FILE in self._storage.files(_TOP)
        if not (has_file or any(events.experiment for events in live)):
            return None
        from logbridge_plugins.tensorboard.columns import Columns
        from logbridge_plugins.tensorboard.live import glance

        columns = Columns()
        if has_file:
            earlier = [self._folder(_TOP).read([COLUMNS_FILE])]
        else:
            imported = (held.handle for held in self.all_runs())
            earlier = [glance(self._storage, each.folder, each.own) for each in imported]
        for events in (*live, *earlier):
            columns.add_those_of(events)
        return columns

    def _attachment_store(self, files: RunFiles) -> AttachmentStore:
        from logbridge_plugins.tensorboard.attachment_store import AttachmentStore

        names = [name for name, size in files.own.items() if size and name not in files.earlier]
        return AttachmentStore(self._storage, files.folder, names * _has_attachments(files))

    def _written(self, plan: AttachmentPlan) -> Iterator[bytes]:
        from logbridge_plugins.attachments.paths import renamings

        self._renamings = renamings(plan.entries)
        return plan.records()

    def _store(self, run: Run, files: RunFiles) -> None:
        """The parts go first: the run's own file says how long they must be."""
        from logbridge_plugins.tensorboard import writing

        parts, media = writing.in_parts(run), iter(list[bytes]())
        rest = parts.pop("")
        folders = _free_parts(files, parts)
        files.begin_replacing()
        if run.attachments or _has_attachments(files):
            media = self._written(self._attachment_store(files).replace(run))
        for name, part in folders.items():
            _store_part(parts[name], part)
        for name, part in files.parts().items():
            if name not in parts:
                part.remove()
        sizes = {name: files.part(name).size for name in parts}
        files.replace_with(writing.whole_file(rest, media, sizes), run.start)
        self._unlisted.append(run)


def _write_new(run: Run, root: str, folder: PurePosixPath, lock: object) -> None:
    from logbridge_plugins.tensorboard.writing import whole_file

    storage = LocalStorage(root)
    # A worker on another machine may have a disk of its own at that path.
    if _identity(storage.lock_file) != lock:
        raise LogbridgeError(f"{root} is not the folder that this import has locked")
    files = RunFiles.of(storage, folder)
    files.begin_replacing()
    files.replace_with(whole_file(run, (), {}), run.start)


def _identity(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := os.stat(path)).st_ino, status.st_mtime_ns
    return None


def _held(name: str, files: RunFiles) -> Held | None:
    if files.is_part or not files.size:
        return Held(name=name, mark=None, handle=files) if files.event_files() else None
    parts = {name: part.size for name, part in files.parts().items() if part.is_whole}
    complete = files.is_whole and parts == files.part_sizes
    mark = files.manifest.mark if files.manifest else ""
    return Held(name=name, mark=mark, complete=complete, handle=files)


def _free_parts(files: RunFiles, names: Collection[str]) -> dict[str, RunFiles]:
    parts = {name: files.part(name) for name in names}
    for name, part in parts.items():
        if part.event_files() and not part.is_part and name not in files.part_sizes:
            raise LogbridgeError(f"{part.folder} holds another run. Use --name")
    return parts


def _store_part(run: Run, part: RunFiles) -> None:
    from logbridge_plugins.tensorboard.writing import whole_part

    part.begin_replacing()
    part.replace_with(whole_part(run), run.start)


def _has_attachments(files: RunFiles) -> bool:
    return bool(files.manifest and files.manifest.kept.get("attached"))


def _changed_by_float32(series: Series) -> bool:
    """Whether a value becomes zero or infinity, or a count becomes another."""
    stored = as_float32(series.values)
    at_risk = (stored == 0) | (np.abs(stored) >= 2**24)
    return bool((stored[at_risk] != series.values[at_risk]).any())
