"""Brings a batch of runs to the server, whole and once, whatever fails on the way.

No id gets the same rows twice. The server's count of rows may be late, so it cannot say where a
broken upload should go on: that run is deleted, and sent again under the next id.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from logbridge import LogbridgeError
from logbridge_plugins.wandb.folder.receipts import Receipts, Stage
from logbridge_plugins.wandb.layout.names import id_after_deleted, later_ids
from logbridge_plugins.wandb.runfile.writing import Piece
from logbridge_plugins.wandb.server.client import Client, last_step, row_count
from logbridge_plugins.wandb.server.sync import sync
from logbridge_plugins.wandb.server.sync_log import Attempt
from logbridge_plugins.wandb.server.visibility import (
    Waiter,
    has_files,
    manifest_of,
    not_yet_visible,
    shows_all,
)

_MOST_FAILED_ATTEMPTS = 3
_MOST_DELETED_IDS = 6
# The service has been seen to answer with either.
_DELETED_ID = (409, 410)
_FINAL_STATUSES = (400, 401, 403, 413, 422)
# For so many runs, one look at the list is worth trying before a query for each.
_RUNS_FOR_A_LISTING = 4


@dataclass(eq=False)
class Upload:
    """One run on its way, and how far it has come."""

    piece: Piece
    replaced: list[Any] = field(default_factory=list)
    """The runs to delete once this one is whole."""
    is_sent: bool = False
    arrived: Any = None
    failure: str = ""
    failed_attempts: int = 0
    deleted_ids: int = 0
    tried_id: str = ""
    is_axis_due: bool = False

    @property
    def is_open(self) -> bool:
        return not (self.arrived or self.failure)


class Uploader:
    def __init__(
        self,
        client: Client,
        receipts: Receipts,
        waiter: Waiter,
        note_id: Callable[[str, str], None],
    ) -> None:
        """`note_id` is told a run's name, with each id that the run may now have."""
        self._client, self._receipts = client, receipts
        self._waiter, self._note_id = waiter, note_id

    def upload_all(self, uploads: Sequence[Upload]) -> None:
        """Leave each upload with the run that `arrived`, or with its `failure`."""
        since = time.monotonic()
        while waiting := [each for each in uploads if each.is_open]:
            unsent = [each for each in waiting if not each.is_sent]
            rate_limited = self._send(unsent)
            if any(each.is_sent for each in unsent):
                since = time.monotonic()
            if rate_limited:
                with _failing(*rate_limited):
                    self._client.wait_for_rate_limit(since)
            elif all(each.is_sent for each in waiting if each.is_open):
                self._confirm([each for each in waiting if each.is_open])
        for upload in uploads:
            if upload.is_axis_due and not upload.is_sent:
                upload.failure = (
                    f"the rows were sent, but not their x axis ({upload.failure}); use --replace"
                )

    def remove(self, run_id: str) -> None:
        try:
            self._client.delete(run_id)
        except LogbridgeError as error:
            raise LogbridgeError(f"its earlier copy {run_id} cannot be deleted: {error}") from None
        self._receipts.blank(run_id)

    def _send(self, uploads: Sequence[Upload]) -> list[Upload]:
        """Return those that the rate limit kept from beginning."""
        for upload in uploads:
            with _failing(upload):
                self._claim_id(upload)
        uploads = [each for each in uploads if each.is_open and not each.is_sent]
        for upload in uploads:
            self._record(upload, "sending")
        attempts = sync([each.piece for each in uploads], self._client) if uploads else {}
        rate_limited = []
        for upload in uploads:
            attempt = attempts[upload.piece.run_id]
            if attempt.is_sent:
                self._record(upload, "sent")
                upload.is_sent = True
                if attempt.lost_an_update and upload.piece.manifest.axis:
                    _resend_axis(upload)
                continue
            if not attempt.has_begun:
                self._receipts.blank(upload.piece.run_id)
            if attempt.is_rate_limited:
                rate_limited.append(upload)
            else:
                with _failing(upload):
                    self._recover(upload, attempt)
        return rate_limited

    def _claim_id(self, upload: Upload) -> None:
        """Check that the id is free. A run that no list shows yet would get its rows twice."""
        piece = upload.piece
        if piece.sequel or upload.tried_id == piece.run_id:
            return
        # Each rewrite deletes an id and uses the next, so check the later ids too.
        ids = [*later_ids(upload.tried_id), piece.run_id] if upload.deleted_ids else [piece.run_id]
        upload.tried_id = piece.run_id
        for run in filter(None, map(self._client.run, dict.fromkeys(ids))):
            self._note_id(piece.run.name, run.id)
            if manifest_of(run) == piece.manifest and shows_all(run, piece.manifest):
                upload.piece, upload.is_sent = replace(piece, run_id=run.id), True
                return
            self._receipts.write(run.id, self._client.address, "found", piece.manifest)
            raise LogbridgeError(
                f"an earlier upload is not yet visible in the list of runs at "
                f"{self._client.shown}. Nothing was sent; run this again to go on with it"
            )

    def _recover(self, upload: Upload, attempt: Attempt) -> None:
        """Choose what the next attempt sends, or raise."""
        piece = upload.piece
        if attempt.status in _DELETED_ID and not (attempt.has_begun or piece.sequel):
            upload.deleted_ids += 1
            if upload.deleted_ids < _MOST_DELETED_IDS:
                upload.piece = replace(piece, run_id=id_after_deleted(piece.run_id))
                return
        upload.failed_attempts += bool(attempt.error)
        # A tail alone cannot make a new run. The next import rewrites this one.
        is_partial_append = piece.sequel and attempt.has_begun
        is_final = attempt.final_error or attempt.status in (*_FINAL_STATUSES, *_DELETED_ID)
        if is_final or is_partial_append or upload.failed_attempts >= _MOST_FAILED_ATTEMPTS:
            if not piece.sequel:
                # If the server is gone, the next import removes what is left.
                with suppress(LogbridgeError):
                    self.remove(piece.run_id)
            raise LogbridgeError(attempt.final_error or self._failure(attempt))
        if attempt.has_begun:
            self._start_again(upload)

    def _start_again(self, upload: Upload) -> None:
        self.remove(upload.piece.run_id)
        upload.piece = replace(upload.piece, run_id=later_ids(upload.piece.run_id)[0])
        upload.is_sent = False

    def _confirm(self, uploads: list[Upload]) -> None:
        """Wait until the server shows what was sent, then conclude each upload."""
        shown: dict[Upload, Any] = {}

        def is_visible() -> bool:
            unseen = [u for u in uploads if u.is_open and not _is_settled(u, shown.get(u))]
            ids = [each.piece.run_id for each in unseen]
            listed = self._client.listed(ids) if len(ids) >= _RUNS_FOR_A_LISTING else []
            by_id = {run.id: run for run in listed}
            for upload in unseen:
                run, piece = by_id.get(upload.piece.run_id), upload.piece
                shown[upload] = run if run and shows_all(run, piece.manifest) else None
                shown[upload] = shown[upload] or self._client.run(piece.run_id)
                # While one run is late, asking for each of the others only spends the quota.
                if not _is_settled(upload, shown[upload]):
                    uploads.remove(upload)
                    uploads.append(upload)
                    return False
            return True

        with _failing(*uploads):
            self._waiter.until(is_visible)
        for upload in (each for each in uploads if each.is_open):
            with _failing(upload):
                run = shown.get(upload)
                is_settled = _is_settled(upload, run)
                self._conclude(upload, run if is_settled else self._client.run(upload.piece.run_id))

    def _conclude(self, upload: Upload, run: Any) -> None:
        """Accept the run as the server shows it, send it again, or raise."""
        piece, rows = upload.piece, upload.piece.manifest.rows
        # The count may be too high, which only the rows themselves show.
        is_over = bool(run and row_count(run) > rows)
        if is_over and len(self._client.history(run, piece.manifest.first_step).steps) != rows:
            # The SDK repeats a request whose answer was lost.
            upload.failed_attempts += 1
            if piece.sequel or upload.failed_attempts >= _MOST_FAILED_ATTEMPTS:
                raise LogbridgeError(
                    f"{self._client.shown} has {row_count(run):,} rows in place of {rows:,}. "
                    "Run this again to rewrite the run"
                )
            self._start_again(upload)
        elif not (run and shows_all(run, piece.manifest, is_overcounted=is_over)):
            stays = ", which also deletes the run that it replaces" if upload.replaced else ""
            raise LogbridgeError(not_yet_visible(self._client.shown, run, rows) + stays)
        elif not self._waiter.until(lambda: has_files(self._client, run, piece.manifest)):
            upload.failed_attempts += 1
            if piece.sequel or upload.failed_attempts >= _MOST_FAILED_ATTEMPTS:
                raise LogbridgeError(f"{self._client.shown} lacks some files. Run this again")
            self._start_again(upload)
        else:
            self._record(upload, "seen")
            for old in upload.replaced:
                if (now := self._client.run(old.id)) and last_step(now) > last_step(old):
                    raise LogbridgeError(f"others have logged to {old.id} meanwhile, so it stays")
                self.remove(old.id)
            upload.arrived = run

    def _record(self, upload: Upload, stage: Stage) -> None:
        piece = upload.piece
        self._note_id(piece.run.name, piece.run_id)
        self._receipts.write(piece.run_id, self._client.address, stage, piece.manifest)

    def _failure(self, attempt: Attempt) -> str:
        client = self._client
        if attempt.status in (401, 403):
            return client.refusal(attempt.error)
        what = "did not take the rows" if attempt.has_begun else "did not open the run"
        cause = client.cleaned(attempt.error) or "it was stopped"
        return f"{client.shown} {what} ({cause}). Run this again"


def _resend_axis(upload: Upload) -> None:
    upload.piece, upload.is_sent = upload.piece.closing(), False
    upload.failed_attempts, upload.is_axis_due = upload.failed_attempts + 1, True
    if upload.failed_attempts > _MOST_FAILED_ATTEMPTS:
        upload.failure = "it was turned away each time"


def _is_settled(upload: Upload, run: Any) -> bool:
    manifest = upload.piece.manifest
    return bool(run) and (shows_all(run, manifest) or row_count(run) > manifest.rows)


@contextmanager
def _failing(*uploads: Upload) -> Iterator[None]:
    """Record an error as the failure of these uploads, so that the others go on."""
    try:
        yield
    except LogbridgeError as error:
        for upload in uploads:
            upload.failure = upload.failure or str(error)
