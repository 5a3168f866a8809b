"""Runs kept as files in W&B's own folder, until someone runs `wandb sync`.

    wandb/offline-run-<start>-<id>/run-<id>.wandb

Syncing a file twice would double its rows on the server. So a file grows only until `wandb sync`
has touched it; later rows go to a sequel, which resumes the run.
"""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from logbridge import Attachment, Content, Existing, Held, LiveRun, LogbridgeError, Run
from logbridge_plugins.attachments import index
from logbridge_plugins.attachments.listing import list_local
from logbridge_plugins.wandb import sdk
from logbridge_plugins.wandb.folder.receipts import Receipts
from logbridge_plugins.wandb.folder_names import folder_id
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.media import indexed, others_files
from logbridge_plugins.wandb.layout.names import Project, display_name, is_wandbs_own, split_id
from logbridge_plugins.wandb.runfile import into, live
from logbridge_plugins.wandb.runfile.read_back import with_file_facts
from logbridge_plugins.wandb.runfile.reading import (
    Contents,
    closing_manifest,
    exit_status,
    first_run,
    is_by_the_sdk,
    opening_manifest,
    summary_of,
)
from logbridge_plugins.wandb.runfile.writing import Piece, changes_labels, extend_file, write_file

# A run file with no exit that was written longer ago is that of a program that died.
_LIVE_SECONDS = 600
# In a folder from before its successor is written. An older folder without it was restored.
_REPLACED = ".logbridge-replaced"


@dataclass(frozen=True)
class _Stored:
    manifest: Manifest
    offset: int
    """Where the manifest stands in the last file."""
    run_id: str
    folders: list[str]
    """Of the newest generation, in order."""
    by_others: list[str]
    """Those in which a training has resumed the run, or that someone has restored."""


class FolderStore:
    """The sink's store when the user is offline or not logged in."""

    reads_back = ("config", "status", "start", "end")

    def __init__(self, root: Path, project: Project) -> None:
        self._root, self._project = root, project
        self._path = str(root.resolve())
        self.address = f"{self._path} (project {project}, not uploaded)"
        self.receipts = Receipts(self._path)
        self.added_receipts = Receipts(self._path, ".logbridge-added")
        self._ours: dict[str, list[tuple[int, str]]] = {}
        self._ids: dict[str, str] = {}
        self._listed: dict[str, tuple[str, int]] = {}
        self._titles: dict[str, tuple[str, str]] = {}
        """By folder, the project and the name."""

    def is_of_entity(self, entity: str) -> bool:
        """Never: who will sync the files is not known."""
        return False

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        others = {self._title(folder) for folder in self._list()}
        found = {}
        for name in names:
            if held := self._held(name):
                found[name] = held
            elif display_name(name) in others:
                found[name] = Held(name=name, mark=None)
        return found

    def all_runs(self) -> Sequence[Held]:
        self._list()
        runs = []
        for stem in sorted(self._ours):
            with suppress(OSError, LogbridgeError):
                if (name := self._name_of(stem)) and (held := self._held(name)):
                    runs.append(held)
        return runs

    def live_runs(self, most: int) -> Sequence[LiveRun]:
        newest = sorted(self._list(), key=lambda folder: folder.partition("run-")[2], reverse=True)
        here = (folder for folder in newest if self._title(folder) is not None)
        return live.in_files([self._file(folder) for folder in islice(here, most)])

    def locate(self, name: str) -> tuple[str, str]:
        return self._ids.get(name, ""), ""

    def remove(self, held: Held) -> str:
        listed = (folder for _, folder in sorted(self._ours[self._project.stem(held.name)]))
        own = [folder for folder in listed if not self._is_of_a_training(folder)]
        synced = [folder_id(folder) for folder in own if self._is_synced(folder)]
        for run_id in (each for each in synced if each not in self.receipts):
            # A later import under that id would double the rows on the server.
            self.receipts.blank(run_id)
        self._delete(own)
        return "its uploaded copy stays; log in to W&B to remove that" if synced else ""

    def edited_by_others(self, held: Held) -> Sequence[str]:
        """People edit runs on the server only."""
        return ()

    def store(self, run: Run, held: Held | None) -> None:
        known = self._ours.get(self._project.stem(run.name), ())
        # A folder that has lost its file may still have been synced under its id.
        generation = max(known)[0] + 1 if known else 0
        while (run_id := self._project.run_id(run.name, generation)) in self.receipts:
            generation += 1
        kept = {}
        if held and held.handle.manifest.added:
            kept = self._contents(held.handle.folders).history.added()
        own = [folder for _, folder in sorted(known) if not self._is_of_a_training(folder)]
        for folder in own:
            Path(self._path, folder, _REPLACED).touch()
        self._create(Piece.of(run, self._project, run_id).adding(kept))
        self._delete(own)
        self._ids[run.name] = run_id

    def _delete(self, folders: Iterable[str]) -> None:
        for folder in folders:
            # First, so that what a kill leaves of the folder is no run.
            Path(self._file(folder)).unlink(missing_ok=True)
            shutil.rmtree(os.path.join(self._path, folder))

    def _is_synced(self, folder: str) -> bool:
        return any(os.path.exists(self._file(folder) + end) for end in (".synced", ".syncstate"))

    def can_append(self, held: Held) -> bool:
        stored: _Stored = held.handle
        is_resumed = stored.run_id in map(folder_id, stored.by_others)
        return stored.run_id not in self.receipts and not is_resumed

    def append(self, tail: Run, held: Held) -> None:
        stored: _Stored = held.handle
        files = self._files(stored.folders) if tail.attachments else {}
        self._extend(Piece.of(tail, self._project, stored.run_id, stored.manifest, files), stored)

    def existing(self, wanted: str, metrics: Sequence[str], *, anywhere: bool) -> Existing | None:
        """With `anywhere`, a run that others made may be in any project."""
        others = sorted(self._list(), key=lambda folder: folder.partition("run-")[2])
        stem = split_id(wanted)[0]
        if held := self._held((stem in self._ours and self._name_of(stem)) or wanted):
            into.require_whole(held)
            if not self.can_append(held):
                raise LogbridgeError(
                    f"{held.name} was uploaded or resumed; log in to W&B to add to it"
                )
            return _existing(held.name, self._contents(held.handle.folders), metrics, held)
        ids = {folder_id(f) for f in others if folder_id(f) == wanted}
        ids = ids or {folder_id(f) for f in others if self._title(f, anywhere=anywhere) == wanted}
        into.require_one(ids, wanted)
        folders = [f for f in others if folder_id(f) in ids and os.path.exists(self._file(f))]
        if not (contents := self._contents(folders)).run:
            return None
        run, ending = contents.run, contents.exit
        title = run.display_name or run.run_id
        if not ending and time.time() - os.path.getmtime(self._file(folders[-1])) < _LIVE_SECONDS:
            raise into.still_running(title)
        piece = into.foreign_piece(
            Project(run.project, run.entity),
            run.run_id,
            title=run.display_name,
            tags=list(run.tags),
            notes=run.notes,
            summary=contents.summary,
            last_step=max(contents.history.steps, default=-1),
            status=exit_status(ending),
            start=contents.latest_start,
            runtime=ending.runtime if ending else into.runtime_in(contents.summary),
            definitions=list(contents.definitions.values()),
        )
        return _existing(title, contents, metrics, piece)

    def add_metrics(self, points: Run, existing: Existing) -> None:
        if isinstance(existing.handle, Piece):
            self._create(existing.handle.adding(points.metrics, existing.added))
            return
        stored: _Stored = existing.handle.handle
        tail = into.unchanged(stored.manifest)
        piece = Piece.of(tail, self._project, stored.run_id, stored.manifest)
        self._extend(piece.adding(points.metrics, existing.added), stored)

    def _extend(self, piece: Piece, stored: _Stored) -> None:
        path = self._file(stored.folders[-1])
        if self._is_synced(stored.folders[-1]):
            with open(path, "rb") as file:
                summary = summary_of(file)
            piece = replace(piece, sequel=len(stored.folders), earlier_summary=summary)
            self._create(piece if changes_labels(piece, stored.manifest) else _unlabelled(piece))
            return
        piece.save_files(Path(path).parent)
        with open(path, "rb") as file:
            file.seek(stored.offset)
            ending = file.read()
        try:
            with open(path, "r+b") as file:
                file.truncate(file.seek(stored.offset))
                piece = replace(piece, sequel=len(stored.folders) - 1)
                extend_file(file, piece, stored.manifest, Path(path).parent)
        except BaseException:
            with suppress(OSError), open(path, "r+b") as file:
                file.truncate(file.seek(stored.offset))
                file.write(ending)
            raise

    def added_by_others(self, held: Held) -> Sequence[str]:
        folders = [Path(self._path, folder) for folder in held.handle.folders]
        beside = [path for folder in folders for path in folder.iterdir() if path.is_file()]
        names = [p.name for p in beside if not (".wandb" in p.suffixes or is_wandbs_own(p.name))]
        listings = (list_local(str(folder / "files"), lambda *link: True) for folder in folders)
        files = [name for listing in listings for name in others_files(listing.files)]
        resumed = [f"the folder {folder}" for folder in held.handle.by_others]
        return [*resumed, *(name for name in names if name != _REPLACED), *files]

    def attachments(self, held: Held) -> Sequence[Attachment]:
        files = self._files(held.handle.folders)
        return index.as_written(indexed(files, held.handle.manifest), files)

    def flush(self) -> Mapping[str, str]:
        return {}

    def read(self, held: Held) -> Run:
        faults: list[str] = []
        contents = self._contents(held.handle.folders, faults)
        manifest = held.handle.manifest
        if faults and held.complete and len(contents.history.steps) == manifest.rows:
            raise LogbridgeError(f"its run file cannot be synced: {faults[0]}. Use --replace")
        run = contents.history.as_run(held.name, manifest, contents.summary)
        return with_file_facts(run, contents, manifest)

    def view(self) -> str:
        return sdk.sync_command(self._root)

    def retire(self, names: Iterable[str]) -> None:
        """Keep `wandb sync` from uploading files of runs that the server now has."""
        with suppress(OSError):
            self._list()
            for name in names:
                for _, folder in self._ours.get(self._project.stem(name), ()):
                    Path(self._file(folder) + ".synced").touch()
                    if folder_id(folder) not in self.receipts:
                        self.receipts.blank(folder_id(folder))

    def _contents(self, folders: Sequence[str], faults: list[str] | None = None) -> Contents:
        contents = Contents()
        for folder in folders:
            with open(self._file(folder), "rb") as file:
                contents.read(file, ([] if faults is None else faults).append)
        return contents

    def _files(self, folders: Sequence[str]) -> dict[str, Content]:
        listings = (list_local(os.path.join(self._path, folder, "files")) for folder in folders)
        return {path: content for listing in listings for path, content in listing.files.items()}

    def _file(self, folder: str) -> str:
        return os.path.join(self._path, folder, f"run-{folder_id(folder)}.wandb")

    def _list(self) -> list[str]:
        """Index our folders afresh, and return those of other runs."""
        try:
            folders = os.listdir(self._path)
        except FileNotFoundError:
            folders = []
        self._ours, others = {}, []
        for folder in folders:
            if folder not in self._listed:
                self._listed[folder] = split_id(folder_id(folder))
            stem, generation = self._listed[folder]
            if not folder.startswith(("offline-run-", "run-")):
                continue
            if stem:
                self._ours.setdefault(stem, []).append((generation, folder))
            else:
                others.append(folder)
        return others

    def _title(self, folder: str, *, anywhere: bool = False) -> str | None:
        """The name of another's run, if it belongs to this project."""
        if folder not in self._titles:
            with suppress(OSError, LogbridgeError), open(self._file(folder), "rb") as file:
                if run := first_run(file):
                    self._titles[folder] = run.project, run.display_name
        project, title = self._titles.get(folder, ("", None))
        return title if anywhere or project == self._project.name else None

    def _name_of(self, stem: str) -> str | None:
        """None for a run of another project, and for one too damaged to tell its name."""
        for _, folder in sorted(self._ours[stem], reverse=True):
            with suppress(OSError, LogbridgeError), open(self._file(folder), "rb") as file:
                if closing := closing_manifest(file):
                    manifest: Manifest | None = closing[0]
                else:
                    file.seek(0)
                    manifest = opening_manifest(file)
                if manifest:
                    return manifest.name if self._project.stem(manifest.name) == stem else None
        return None

    def _is_of_a_training(self, folder: str) -> bool:
        with suppress(OSError, LogbridgeError), open(self._file(folder), "rb") as file:
            if is_by_the_sdk(file):
                return True
        # Its file may still be empty.
        return Path(self._path, folder, "logs", "debug.log").exists()

    def _held(self, name: str) -> Held | None:
        listed = sorted(self._ours.get(self._project.stem(name), ()))
        resumed = [folder for _, folder in listed if self._is_of_a_training(folder)]
        known = [entry for entry in listed if entry[1] not in resumed]
        present = [entry for entry in known if os.path.exists(self._file(entry[1]))]
        if not present:
            return None
        folders = [folder for generation, folder in present if generation == present[-1][0]]
        with open(self._file(folders[-1]), "rb") as file:
            manifest, offset = closing_manifest(file) or (None, 0)
        older = (folder for _, folder in present if folder not in folders)
        restored = [each for each in older if not Path(self._path, each, _REPLACED).exists()]
        complete = manifest is not None and len(folders) + len(restored) == len(known)
        if manifest is None:
            with open(self._file(folders[0]), "rb") as file:
                manifest = opening_manifest(file) or Manifest()
        stored = _Stored(manifest, offset, folder_id(folders[0]), folders, resumed + restored)
        self._ids[name] = stored.run_id
        return Held(name=name, mark=manifest.mark, complete=complete, handle=stored)

    def _create(self, piece: Piece) -> None:
        # One name for each project, which the host's lock covers: a killed import leaves no pile.
        part = Path(self._path, f".logbridge-{self._project.stem('')}.part")
        folder = piece.folder
        try:
            part.parent.mkdir(parents=True, exist_ok=True)
            with part.open("wb") as file:
                write_file(file, piece, Path(self._path, folder))
            Path(self._path, folder).mkdir(exist_ok=True)
            piece.save_files(Path(self._path, folder))
            part.replace(self._file(folder))
        except BaseException:
            with suppress(OSError):
                part.unlink()
            raise


def _unlabelled(piece: Piece) -> Piece:
    """A resume that states no labels keeps those on the server, which people may have edited."""
    return replace(piece, title="", tags=(), notes="", group="", job_type="")


def _existing(name: str, contents: Contents, metrics: Sequence[str], handle: object) -> Existing:
    keys = {*contents.history.columns, *contents.summary}
    return into.existing(name, keys, contents.history.added(), metrics, handle)
