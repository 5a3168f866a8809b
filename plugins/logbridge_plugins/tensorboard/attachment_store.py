"""Stores a run's attachments in a log directory, and finds them there again."""

from __future__ import annotations

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import get_args

from logbridge import Attachment, AttachmentKind, Content, LogbridgeError, Run
from logbridge_plugins.attachments.index import IndexEntry, as_written
from logbridge_plugins.attachments.paths import is_safe_on_disk
from logbridge_plugins.tensorboard.file_names import FILES_FOLDER
from logbridge_plugins.tensorboard.into import RunFolder
from logbridge_plugins.tensorboard.media import AttachmentPlan, MediaCollector
from logbridge_plugins.tensorboard.storage import LocalStorage, Storage


class AttachmentStore:
    def __init__(self, storage: Storage, folder: PurePosixPath, event_files: Iterable[str]) -> None:
        self._storage, self._folder = storage, folder
        self._event_files = list(event_files)

    def stored(self) -> list[Attachment]:
        found = self._collect(get_args(AttachmentKind))
        in_events = [entry.as_written(content) for entry, content in found.in_events]
        return in_events + as_written(found.in_files, self._files(found.in_files))

    def add(self, tail: Run) -> AttachmentPlan:
        return self._store(AttachmentPlan(tail, self._collect(()).in_files))

    def replace(self, run: Run) -> AttachmentPlan:
        plan = AttachmentPlan(run, ())
        for path in {entry.path for entry in self._collect(()).in_files} - plan.files.keys():
            with suppress(OSError, LogbridgeError):
                self._storage.remove(self._at(path))
        return self._store(plan)

    def remove_all(self) -> None:
        for file in [self._at(entry.path) for entry in self._collect(()).in_files]:
            with suppress(OSError, LogbridgeError):
                self._storage.remove(file)
                self._storage.remove_if_empty(file.parent)

    def _store(self, plan: AttachmentPlan) -> AttachmentPlan:
        for path, content in plan.files.items():
            self._storage.create(self._at(path), content.chunks())
        return plan

    def _collect(self, kinds: Iterable[str]) -> MediaCollector:
        found = MediaCollector(tuple(kinds))
        RunFolder(self._storage, self._folder, {}).read(self._event_files, found)
        found.in_files = [entry for entry in found.in_files if is_safe_on_disk(entry.path)]
        return found

    def _files(self, entries: Iterable[IndexEntry]) -> dict[str, Content]:
        by_folder = defaultdict(list)
        for entry in entries:
            by_folder[self._at(entry.path).parent].append(entry.path)
        files = {}
        for folder, paths in by_folder.items():
            sizes = self._storage.files(folder)
            for path in paths:
                if (file := self._at(path)).name in sizes:
                    files[path] = self._content(file, sizes[file.name])
        return files

    def _content(self, file: PurePosixPath, size: int) -> Content:
        if isinstance(self._storage, LocalStorage):
            return Content(size, partial(self._storage.open, file))
        return Content.downloaded(size, partial(self._download, file))

    def _download(self, file: PurePosixPath, folder: str) -> str:
        path = os.path.join(folder, "file")
        with self._storage.open(file) as stream, open(path, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        return path

    def _at(self, path: str) -> PurePosixPath:
        return self._folder / FILES_FOLDER / path
