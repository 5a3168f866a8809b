"""Tells a run that is whole from one that was cut off, and from one that the server shows late."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from logbridge_plugins.attachments.index import INDEX, latest
from logbridge_plugins.retries import say_waiting
from logbridge_plugins.wandb.folder.receipts import Receipt
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.media import indexed
from logbridge_plugins.wandb.layout.names import MANIFEST_KEY, split_id
from logbridge_plugins.wandb.server.client import Client, last_step, row_count

LONGEST_LAG = 6 * 3600
"""Rows that have not shown after so many seconds count as lost."""
_OPEN_STATES = ("running", "crashed", "pending")
_QUIET_SECONDS = 2


def manifest_of(run: Any) -> Manifest | None:
    """None for a run that logbridge did not make, though its config may be a copy of ours."""
    if not split_id(run.id)[0]:
        return None
    return closing_manifest_of(run) or _opening_manifest_of(run)


def closing_manifest_of(run: Any) -> Manifest | None:
    return Manifest.parse(run.summary_metrics.get(MANIFEST_KEY))


def _opening_manifest_of(run: Any) -> Manifest | None:
    return Manifest.parse(run.config.get(MANIFEST_KEY))


def has_unfinished_write(run: Any, receipt: Receipt | None) -> bool:
    """Whether the run's own record, or the receipt, shows a write that began and did not end."""
    begun, closing = _opening_manifest_of(run), closing_manifest_of(run)
    sent = receipt if receipt and receipt.stage in ("sending", "sent") else None
    if sent and (not closing or closing.rows < sent.rows or sent.is_for(closing)):
        return True
    return bool(begun and begun.rows > (closing.rows if closing else row_count(run) - 1))


def has_later_rows(run: Any) -> bool:
    """Whether it has rows past all that logbridge sent or began to send."""
    stated = _opening_manifest_of(run), closing_manifest_of(run)
    return any(stated) and all(last_step(run) > each.last_step for each in stated if each)


def is_resumed(run: Any, manifest: Manifest) -> bool:
    return bool(run.state == "running" and manifest.status != "running")


def shows_all(run: Any, manifest: Manifest, *, is_overcounted: bool = False) -> bool:
    """Whether the server shows all that the manifest counts, and no more."""
    return (
        (is_overcounted or row_count(run) == manifest.rows)
        and last_step(run) == manifest.last_step
        and run.summary_metrics.get(MANIFEST_KEY) == manifest.text()
        and (manifest.status == "running" or run.state not in _OPEN_STATES)
    )


def has_files(client: Client, run: Any, manifest: Manifest) -> bool:
    """Files go up beside the rows, and may have been cut off although those are whole."""
    if not manifest.attached:
        return True
    files = client.listing(run).files
    entries = indexed(files, manifest) if INDEX in files and files[INDEX].size else []
    return len(entries) == manifest.attached and all(
        entry.path in files and files[entry.path].size >= (entry.offset or 0) + entry.size
        for entry in latest(entries)
    )


def is_recent(receipt: Receipt) -> bool:
    return time.time() - receipt.written < LONGEST_LAG


def is_ahead(receipt: Receipt | None, run: Any) -> bool:
    """Whether rows were sent lately, some or all, that the run's manifest does not count."""
    if receipt is None or receipt.stage not in ("sending", "sent") or not is_recent(receipt):
        return False
    manifest = run and closing_manifest_of(run)
    return not manifest or manifest.rows < receipt.rows


def rows_awaited(run: Any, receipt: Receipt | None) -> int | None:
    """How many rows the run should soon show, if they were all sent and it does not yet."""
    manifest = run and closing_manifest_of(run)
    if receipt and is_ahead(receipt, run):
        is_awaited = receipt.stage == "sent" and not (run and row_count(run) > receipt.rows)
        return receipt.rows if is_awaited else None
    if not manifest or shows_all(run, manifest) or row_count(run) > manifest.rows:
        return None
    if receipt and receipt.is_for(manifest) and receipt.stage in ("sent", "seen"):
        return manifest.rows if receipt.stage == "sent" and is_recent(receipt) else None
    # The request that closes a run is the last, so the server has taken all the others.
    is_closed = manifest.status == "running" or run.state not in _OPEN_STATES
    return manifest.rows if is_closed and _seconds_idle(run) < LONGEST_LAG else None


def not_yet_visible(server: str, run: Any, rows: int, *, can_replace: bool = True) -> str:
    way_out = " (or with --replace)" if can_replace else ""
    return (
        f"the upload is not yet visible: {server} took it, but shows "
        f"{row_count(run) if run else 0:,} of {rows:,} rows so far. Nothing more is sent "
        f"until it shows{way_out}; run this again later"
    )


class Waiter:
    """Waits for uploads to show. After one full wait in vain, it waits only briefly."""

    def __init__(self, server: str, seconds: float) -> None:
        self._server, self._seconds = server, seconds

    def until(self, is_visible: Callable[[], bool]) -> bool:
        began, pause, has_announced = time.monotonic(), 0.1, False
        while not is_visible():
            waited = time.monotonic() - began
            if waited >= self._seconds:
                self._seconds = min(self._seconds, _QUIET_SECONDS)
                return False
            if waited > _QUIET_SECONDS and not has_announced:
                say_waiting(
                    f"waiting up to {self._seconds:g} s for {self._server} to show an upload"
                )
                has_announced = True
            time.sleep(min(pause, self._seconds - waited))
            pause = min(2 * pause, 5)
        return True


def _seconds_idle(run: Any) -> float:
    heard = parse_time(getattr(run, "heartbeat_at", None))
    return time.time() - heard if heard else 0


def parse_time(stated: Any) -> float | None:
    """The server's times are in UTC, whether or not they say so."""
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(stated[:19]).replace(tzinfo=timezone.utc).timestamp()
    return None
