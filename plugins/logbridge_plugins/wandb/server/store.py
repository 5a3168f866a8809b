"""Runs on a W&B server. Writes wait for `flush`, which uploads them and reads them back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from logbridge import Attachment, Existing, Held, LiveRun, LogbridgeError, Run, Series
from logbridge_plugins.attachments import index
from logbridge_plugins.wandb.folder.store import FolderStore
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.media import indexed, others_files
from logbridge_plugins.wandb.layout.names import ADDED_AXIS, Project, is_of_a_table, later_ids
from logbridge_plugins.wandb.runfile import into, live
from logbridge_plugins.wandb.runfile.read_back import with_server_facts
from logbridge_plugins.wandb.runfile.writing import Piece
from logbridge_plugins.wandb.server.client import Client, row_count
from logbridge_plugins.wandb.server.edits import (
    edited_last_values,
    peoples_edits,
    with_peoples_edits,
)
from logbridge_plugins.wandb.server.into import ForeignRuns
from logbridge_plugins.wandb.server.login import Login
from logbridge_plugins.wandb.server.lookup import Lookup, foreign_keys
from logbridge_plugins.wandb.server.sync_folder import is_syncing
from logbridge_plugins.wandb.server.upload import Upload, Uploader
from logbridge_plugins.wandb.server.visibility import (
    Waiter,
    has_files,
    has_later_rows,
    is_resumed,
    manifest_of,
    shows_all,
)

# One that lasts longer is that of a living import, whose lock keeps other writers out.
_OTHER_UPLOAD_SECONDS = 10


class ServerStore:
    # The service dates a run by its upload.
    reads_back = ("config", "status")

    def __init__(self, login: Login, project: Project, folder: FolderStore, wait: float) -> None:
        """`wait` is how many seconds the server gets to show an upload."""
        self._client = client = Client(login, project)
        self._named, self._folder, self.address = project, folder, client.address
        waiter = Waiter(client.shown, wait)
        self._other_uploads = Waiter(client.shown, _OTHER_UPLOAD_SECONDS)
        self._lookup = Lookup(client, project, folder.receipts, waiter)
        self._uploader = Uploader(client, folder.receipts, waiter, self._lookup.note)
        self._foreign = ForeignRuns(client, folder.added_receipts, waiter)
        self._uploads: list[Upload] = []
        self._page = ""
        self._located: dict[str, tuple[str, str]] = {}
        self._edited_values: dict[str, dict[str, Any]] = {}
        """By id, for the runs that were read, as each is before it is rewritten."""

    def is_of_entity(self, entity: str) -> bool:
        return entity == self._client.project.entity

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        self._wait_for_other_uploads()
        found = self._lookup.find(names)
        runs = (run for held in found.values() if held.handle for run in held.handle.runs)
        self._page = self._page or next((run.url for run in runs), "")
        for name, held in found.items():
            if held.handle and held.handle.runs:
                self._note(name, held.handle.runs[held.handle.best])
        return found

    def all_runs(self) -> Sequence[Held]:
        self._wait_for_other_uploads()
        return self._lookup.all_runs()

    def live_runs(self, most: int) -> Sequence[LiveRun]:
        # The SDK's list leaves out the axes, so one run of each kind is asked for by its id.
        listed = self._client.newest_of_others(most)
        kinds = {frozenset(live.logged_keys(run)): run for run in reversed(listed)}
        runs = (self._client.run(run.id) for run in reversed(kinds.values()))
        return [live.on_server(run) for run in runs if run]

    def locate(self, name: str) -> tuple[str, str]:
        return self._located.get(name, ("", ""))

    def remove(self, held: Held) -> str:
        for run in self._fetch_current(held):
            self._client.delete(run.id)
            self._folder.receipts.blank(run.id)
        return ""

    def edited_by_others(self, held: Held) -> Sequence[str]:
        return [edit for run in self._fetch_current(held) for edit in peoples_edits(run)]

    def _note(self, name: str, run: Any) -> None:
        self._located[name] = run.id, run.url

    def store(self, run: Run, held: Held | None) -> None:
        old = self._fetch_current(held) if held else []
        run_id = later_ids(held.handle.newest_id)[0] if held else self._named.run_id(run.name, 0)
        piece = Piece.of(run, self._client.project, run_id).adding(self._added_metrics(old))
        edited = {k: v for each in old for k, v in self._edited_values.get(each.id, {}).items()}
        piece = replace(piece, edited_summary=edited)
        if len(old) > 1 and shows_all(old[-1], piece.manifest):
            # An earlier import sent this very replacement, and ended before confirming it.
            *old, new = old
            self._uploads.append(Upload(replace(piece, run_id=new.id), old, is_sent=True))
            return
        # Only one stays until its successor is whole, so that failed rewrites cannot pile up.
        kept = [each for each in old if shows_all(each, manifest_of(each) or Manifest())][
            -1:
        ] or old[:1]
        for surplus in (each for each in old if each not in kept):
            self._uploader.remove(surplus.id)
        self._uploads.append(Upload(with_peoples_edits(piece, old), kept))

    def can_append(self, held: Held) -> bool:
        run, manifest = held.handle.runs[-1], held.handle.manifest
        return row_count(run) == int(manifest.rows) and not is_resumed(run, manifest)

    def append(self, tail: Run, held: Held) -> None:
        self._uploads.append(Upload(self._sequel(tail, held)))

    def existing(self, wanted: str, metrics: Sequence[str], *, anywhere: bool) -> Existing | None:
        self._wait_for_other_uploads()
        run = self._foreign.by_id(wanted)
        manifest = run and manifest_of(run)
        name = manifest.name if manifest else wanted
        held = self.find([name]).get(name) if manifest or not run else None
        if held and held.mark is not None:
            into.require_whole(held)
            run = self._fetch_current(held)[-1]
            return self._foreign.existing(run, metrics, held)
        if not (run := run or self._foreign.by_name(wanted)):
            return None
        self._page = run.url
        return self._foreign.existing(self._foreign.settled(run), metrics, None)

    def add_metrics(self, points: Run, existing: Existing) -> None:
        run, held = existing.handle
        # Others may have logged on in one of ours, which its manifest does not count.
        if held is None or not self.can_append(held):
            self._foreign.add(run, points.metrics, existing.added)
            return
        piece = self._sequel(into.unchanged(held.handle.manifest), held)
        self._uploads.append(Upload(piece.adding(points.metrics, existing.added)))
        for failure in self.flush().values():
            raise LogbridgeError(failure)

    def _added_metrics(self, old: Sequence[Any]) -> dict[str, Series]:
        """From the oldest copy that has any, since a newer one may have been cut off."""
        for run in old:
            manifest = manifest_of(run) or Manifest()
            if manifest.added or ADDED_AXIS in run.summary_metrics:
                return self._client.history(run, manifest.first_step).added()
        return {}

    def _sequel(self, tail: Run, held: Held) -> Piece:
        """A piece that resumes the run, to append to it."""
        (run,) = self._fetch_current(held)
        files = self._client.listing(run).files if tail.attachments else {}
        piece = Piece.of(tail, self._client.project, run.id, held.handle.manifest, files)
        piece = replace(with_peoples_edits(piece, [run]), title=run.name, sequel=1)
        return replace(piece, earlier_summary=dict(run.summary_metrics))

    def added_by_others(self, held: Held) -> Sequence[str]:
        others: list[str] = []
        for run in self._fetch_current(held):
            files, manifest = self._client.listing(run).files, manifest_of(run) or Manifest()
            if has_later_rows(run):
                others.append(f"rows after step {manifest.last_step:,}")
            elif held.complete and is_resumed(run, manifest):
                others.append("a process that has resumed it")
            others += foreign_keys(run)
            # Others' tables have cells too, which are named above.
            linked = (a for a in self._client.artifacts(run) if not is_of_a_table(a.name, run.id))
            others += [f"the artifact {each.name}" for each in linked]
            # Files go up in any order, so one that was cut off may have come before the index.
            if has_files(self._client, run, manifest):
                others += others_files(files)
        return others

    def attachments(self, held: Held) -> Sequence[Attachment]:
        files = self._client.listing(held.handle.runs[held.handle.best]).files
        return index.as_written(indexed(files, held.handle.manifest), files)

    def flush(self) -> Mapping[str, str]:
        uploads, self._uploads = self._uploads, []
        if not uploads:
            return {}
        self._uploader.upload_all(uploads)
        self._folder.retire([each.piece.run.name for each in uploads if each.is_sent])
        self._page = self._page or next((each.arrived.url for each in uploads if each.arrived), "")
        for each in (each for each in uploads if each.arrived):
            self._note(each.piece.run.name, each.arrived)
        return {each.piece.run.name: each.failure for each in uploads if each.failure}

    def read(self, held: Held) -> Run:
        run, manifest = self._fetch_current(held)[held.handle.best], held.handle.manifest
        history = self._client.history(run, manifest.first_step)
        points = history.as_run(held.name, manifest, run.summary_metrics)
        is_whole = shows_all(run, manifest)
        self._edited_values[run.id] = edited_last_values(run, points.metrics) if is_whole else {}
        return with_server_facts(points, run, manifest)

    def view(self) -> str:
        return self._page.rpartition("/runs/")[0]

    def _wait_for_other_uploads(self) -> None:
        """That of a killed import goes on for a moment, and would change runs as we judge them."""
        self._other_uploads.until(lambda: not is_syncing(self.address))

    def _fetch_current(self, held: Held) -> list[Any]:
        """Ask for each run by its id, since `find` may have relied on the lagging list."""
        runs = []
        for found in held.handle.runs:
            run = self._client.run(found.id)
            has_grown = run and held.complete and row_count(run) != row_count(found)
            if not run or has_grown or manifest_of(run) != manifest_of(found):
                # With no receipt to agree with, the list is not believed again.
                self._folder.receipts.blank(found.id)
                raise LogbridgeError(
                    f"the run has changed since {self._client.shown} listed it; run this again"
                )
            runs.append(run)
        return runs
