"""`--into` on a server, for runs that have no manifest to tell what was sent."""

from __future__ import annotations

import hashlib
import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from logbridge import Existing, Held, LogbridgeError, Series
from logbridge_plugins.wandb.folder.receipts import Receipts
from logbridge_plugins.wandb.layout.history import as_float
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import ADDED_AXIS, stored_key
from logbridge_plugins.wandb.runfile import into
from logbridge_plugins.wandb.runfile.definitions import declared
from logbridge_plugins.wandb.runfile.writing import EXIT_CODES
from logbridge_plugins.wandb.server.client import Client, last_step, row_count
from logbridge_plugins.wandb.server.sync import sync
from logbridge_plugins.wandb.server.visibility import Waiter, is_recent, not_yet_visible


class ForeignRuns:
    def __init__(self, client: Client, receipts: Receipts, waiter: Waiter) -> None:
        self._client, self._receipts, self._waiter = client, receipts, waiter

    def by_id(self, wanted: str) -> Any:
        return self._client.run(wanted) if re.fullmatch(r"[\w-]+", wanted) else None

    def by_name(self, wanted: str) -> Any:
        ids = [run.id for run in self._client.listed([], [wanted])]
        into.require_one(ids, wanted)
        return self._client.run(ids[0]) if ids else None

    def settled(self, run: Any) -> Any:
        """Wait until the run shows the rows last sent from here, or they would be sent twice."""
        receipt = self._receipts.read(self._key(run), self._client.address)
        rows = receipt.rows if receipt and receipt.stage == "sent" and is_recent(receipt) else 0

        def is_visible() -> bool:
            nonlocal run
            run = run if row_count(run) >= rows else self._client.run(run.id) or run
            return row_count(run) >= rows

        self._waiter.until(is_visible)
        if row_count(run) < rows:
            raise LogbridgeError(not_yet_visible(self._client.shown, run, rows, can_replace=False))
        return run

    def existing(self, run: Any, metrics: Sequence[str], held: Held | None) -> Existing:
        keys = {*run.summary_metrics, *(run.history_keys or {}).get("keys", ())}
        may_have_added = ADDED_AXIS in keys and not keys.isdisjoint(map(stored_key, metrics))
        stored = self._client.history(run, 0).added() if may_have_added else {}
        return into.existing(run.name, keys, stored, metrics, (run, held))

    def add(self, run: Any, new: Mapping[str, Series], stored: Mapping[str, Series]) -> None:
        if run.state in ("running", "pending"):
            raise into.still_running(run.name)
        if "t" not in (run.rawconfig.get("_wandb") or ()):
            raise LogbridgeError(
                f"W&B's SDK cannot resume {run.name}, which a very old release or another client "
                "made, and would overwrite it. Import the log as a run of its own"
            )
        summary, client = dict(run.summary_metrics), self._client
        start = as_float(summary.get("_timestamp")) - as_float(summary.get("_runtime"))
        piece = into.foreign_piece(
            client.project,
            run.id,
            title=run.name,
            tags=run.tags or (),
            notes=run.notes or "",
            summary=summary,
            last_step=last_step(run),
            # A write opens the run again. One that crashed is left to time out as it did.
            status=run.state if run.state in EXIT_CODES else "running",
            start=time.time() if math.isnan(start) else start,
            runtime=into.runtime_in(summary),
            definitions=declared(run.rawconfig.get("_wandb")),
        ).adding(new, stored)
        since = time.monotonic()
        while (attempt := sync([piece], client)[run.id]).is_rate_limited:
            client.wait_for_rate_limit(since)
        if not attempt.is_sent:
            cause = attempt.final_error or client.cleaned(attempt.error)
            raise LogbridgeError(f"{client.shown} did not take the rows ({cause}). Run this again")
        rows = Manifest(rows=row_count(run) + piece.manifest.rows)
        self._receipts.write(self._key(run), client.address, "sent", rows)
        self.settled(run)

    @staticmethod
    def _key(run: Any) -> str:
        # The id is another's choice, and so no safe name for a file.
        return hashlib.sha256(str(run.id).encode()).hexdigest()[:32]
