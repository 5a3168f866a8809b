"""Standard TensorBoard event files, in a folder a run."""

from __future__ import annotations

import math
import re
import shlex
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, get_args
from urllib.parse import quote

import numpy as np

from logbridge import Attachment, AttachmentKind, Existing, Held, Run, Series, Sink
from logbridge_plugins.place import LABELS, Place
from logbridge_plugins.tensorboard.file_names import (
    ADDED_FILE,
    OWN_FILE,
    REPLACING_FILE,
    are_one_copy,
    file_name,
    folder_for,
    name_for,
    replacement_of,
    sequel_number,
    sequel_to,
)
from logbridge_plugins.tensorboard.into import RunFolder
from logbridge_plugins.tensorboard.manifest import Manifest, last_manifest
from logbridge_plugins.tensorboard.scalars import as_float32, scalar_records
from logbridge_plugins.tensorboard.storage import Sizes, storage_at

if TYPE_CHECKING:
    from logbridge_plugins.tensorboard.attachment_store import AttachmentStore
    from logbridge_plugins.tensorboard.media import AttachmentPlan


@dataclass(frozen=True)
class _Files:
    folder: PurePosixPath
    own: Sizes
    """Oldest first. Those of replaced copies are empty, unless they are among `earlier`."""
    manifest: Manifest | None
    earlier: Sequence[str] = ()
    """The files of older copies that are still there."""
    is_replacing: bool = False
    """Those are left by a kill. Otherwise someone has restored them."""


class TensorBoardSink(Sink):
    """Event files in a log directory (default tb_logs), or at a URL such as s3://bucket/tb."""

    name = "tensorboard"
    reads_back = ("config", "status", "start", "end", *LABELS)
    carries = get_args(AttachmentKind)
    adds_later = ("attachments",)
    notices_added_points = True

    def open(self) -> None:
        self._storage = storage = storage_at(self.target.where or "tb_logs")
        self._root = folder_for(self.target.project) if self.target.project else PurePosixPath()
        self.address = "/".join([storage.address, *self._root.parts])
        self.paths, self.lock_file = [storage.shown], storage.lock_file
        self._renamings: list[str] = []

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        folders = {name: self._root / folder_for(name) for name in names}
        found = (self._held(name, at, self._storage.files(at)) for name, at in folders.items())
        return {held.name: held for held in found if held}

    def all_runs(self) -> Sequence[Held]:
        runs = []
        for folder, files in sorted(self._storage.own_folders(self._root)):
            with suppress(OSError, ValueError):
                held = self._held(name_for(folder.relative_to(self._root)), folder, files)
                if held and held.mark is not None and self._is_of_project(held):
                    runs.append(held)
        return runs

    def write(self, run: Run) -> None:
        folder = self._root / folder_for(run.name)
        emptied = _own(self._storage.files(folder))
        self._store(run, _Files(folder, emptied, None))

    def replace(self, run: Run, held: Held) -> None:
        self._store(run, held.handle)

    def append(self, tail: Run, held: Held) -> None:
        files: _Files = held.handle
        last, size = list(files.own.items())[-1]
        media = self._written(self._attachment_store(files).add(tail)) if tail.attachments else ()
        body = _body(tail, files.manifest, media)
        if self._storage.can_extend(size):
            self._storage.extend(files.folder / last, size, body)
        else:
            self._storage.create(files.folder / sequel_to(last), _sequel(tail, body))

    def added_by_others(self, held: Held) -> Sequence[str]:
        files: _Files = held.handle
        names = sorted(self._storage.files(files.folder).keys() - files.own.keys())
        others = [
            name for name in names if not (name.startswith(".") or ADDED_FILE.fullmatch(name))
        ]
        restored = () if files.is_replacing else files.earlier
        return others + [f"the restored file {name}" for name in restored]

    def existing(self, run: str, metrics: Sequence[str]) -> Existing | None:
        # Another writer's folder has the very name, which ours may have escaped.
        plain = PurePosixPath(run)
        is_below = not (plain.is_absolute() or ".." in plain.parts or "\\" in run)
        for path in [plain, folder_for(run)] if is_below else [folder_for(run)]:
            if (folder := self._folder(self._root / path)).others:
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
        folder = self._folder(held.handle.folder)
        replaced = held.handle.earlier if held.handle.is_replacing else ()
        events = folder.read(name for name in folder.others if name not in replaced)
        # HParams could show a status and an end, but only the first, which an append outdates.
        manifest = held.handle.manifest or Manifest("", complete=False)
        kept, start = manifest.kept, events.session_start
        run = Run(
            name=held.name,
            metrics=events.series(),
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

        def rounded(named: Mapping[str, Series]) -> dict[str, Series]:
            return {
                n: replace(s, values=as_float32(s.values).astype(float)) for n, s in named.items()
            }

        return replace(
            run,
            metrics=rounded(run.metrics),
            summary=rounded(run.summary),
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
        if (folder := folder_for(run.name).as_posix()) != run.name:
            notes.append(f"the run's folder is {folder}")
        return notes

    def view(self, metrics: Sequence[str]) -> str:
        from logbridge_plugins.programs import program

        command = program("tensorboard", any_release=True)
        others = [re.escape(name) for name in metrics if "loss" not in name.lower()]
        pattern = "|".join(["loss", *others[:6]])
        return (
            f"{command} --logdir {shlex.quote(self._storage.shown)}\n"
            f"then open http://localhost:6006/?tagFilter={quote(pattern, safe='')}#timeseries"
        )

    def _is_of_project(self, held: Held) -> bool:
        """The folder of one project may hold those of others."""
        place = held.handle.manifest and held.handle.manifest.place
        return not place or place.name == held.name or place.project == self.target.project

    def _folder(self, path: PurePosixPath) -> RunFolder:
        return RunFolder(self._storage, path, self._storage.files(path))

    def _held(self, name: str, folder: PurePosixPath, files: Sizes) -> Held | None:
        filled, own = RunFolder(self._storage, folder, files).others, _own(files)
        ours = [file for file in filled if file in own]
        if not ours:
            return Held(name=name, mark=None, handle=_Files(folder, own, None)) if filled else None
        last = ours[-1]
        manifest, ends_complete = last_manifest(self._storage.endings(folder / last, own[last]))
        earlier = [file for file in ours if not are_one_copy(file, last)]
        handle = _Files(folder, own, manifest, earlier, REPLACING_FILE in files)
        has_all_parts = (
            len(ours) - len(earlier) == sequel_number(last) + 1 and last == list(own)[-1]
        )
        complete = ends_complete and has_all_parts and not handle.is_replacing
        return Held(
            name=name, mark=manifest.mark if manifest else "", complete=complete, handle=handle
        )

    def _attachment_store(self, files: _Files) -> AttachmentStore:
        from logbridge_plugins.tensorboard.attachment_store import AttachmentStore

        names = [name for name, size in files.own.items() if size and name not in files.earlier]
        return AttachmentStore(self._storage, files.folder, names * _has_attachments(files))

    def _written(self, plan: AttachmentPlan) -> Iterator[bytes]:
        from logbridge_plugins.attachments.paths import renamings

        self._renamings = renamings(plan.entries)
        return plan.records()

    def _store(self, run: Run, files: _Files) -> None:
        folder, old, media = files.folder, list(files.own), iter(list[bytes]())
        if is_replacing := any(files.own.values()):
            self._storage.create(folder / REPLACING_FILE, [b"\n"])
        if run.attachments or _has_attachments(files):
            media = self._written(self._attachment_store(files).replace(run))
        name = replacement_of(old[-1], run.start) if old else file_name(run.start, 0)
        self._storage.create(folder / name, _whole_file(run, media))
        # Its Python loader goes stale if the file it is reading vanishes, but not if it empties.
        for name in old[:-1]:
            self._storage.remove(folder / name)
        for name in old[-1:]:
            self._storage.empty(folder / name)
        if is_replacing:
            self._storage.remove(folder / REPLACING_FILE)


def _own(files: Sizes) -> Sizes:
    return {name: files[name] for name in sorted(files) if OWN_FILE.fullmatch(name)}


def _has_attachments(files: _Files) -> bool:
    return bool(files.manifest and files.manifest.kept.get("attached"))


def _whole_file(run: Run, media: Iterable[bytes]) -> Iterator[bytes]:
    from logbridge_plugins.tensorboard import metadata

    yield metadata.opening(run)
    # With this, a file that loses its end is still known as ours.
    yield Manifest(run.mark, complete=False, kept=_place(run)).record(run.start)
    yield metadata.hparams(run)
    yield from _body(run, None, media)


def _sequel(tail: Run, body: Iterable[bytes]) -> Iterator[bytes]:
    """A further file of a run, where storage cannot append to the last one."""
    from logbridge_plugins.tensorboard import metadata

    yield metadata.version(tail)
    yield Manifest(tail.mark, complete=False).record(tail.start)
    yield from body


def _body(run: Run, before: Manifest | None, media: Iterable[bytes]) -> Iterator[bytes]:
    from logbridge_plugins.tensorboard import metadata

    card = zlib.crc32(metadata.card_text(run).encode("utf-8", "replace"))
    cards = before.kept.get("cards", 1) if before else 0
    if before is None or before.card != card:
        yield metadata.card(run, step=cards)
        cards += 1
    for group in [*run.groups(), *({name: series} for name, series in run.summary.items())]:
        yield from scalar_records(group)
    yield from media
    summary = [*(before.kept.get("summary", ()) if before else ()), *run.summary]
    kept = {
        "cards": cards,
        "summary": summary,
        "status": run.status,
        "start": run.start,
        "end": run.end,
    }
    kept |= {"tags": dict(run.tags), "notes": run.notes, "results": dict(run.results)}
    kept |= _place(run) | ({"settings": metadata.inexact_settings(run)} if run.title else {})
    kept |= {"attached": True} if run.attachments else {}
    yield Manifest(run.mark, True, card, (before.kept if before else {}) | kept).record(run.end)


def _place(run: Run) -> dict[str, Any]:
    return {"place": asdict(Place.of(run))} if run.title else {}


def _changed_by_float32(series: Series) -> bool:
    """Whether a value becomes zero or infinity, or a count becomes another."""
    stored = as_float32(series.values)
    at_risk = (stored == 0) | (np.abs(stored) >= 2**24)
    return bool((stored[at_risk] != series.values[at_risk]).any())
