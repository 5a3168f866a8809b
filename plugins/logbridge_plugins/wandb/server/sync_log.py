"""Reads the debug log of a running `wandb sync`, the one place that tells how each run fares."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from logbridge_plugins.wandb.folder_names import folder_id


@dataclass
class Attempt:
    """What became of one file."""

    is_sent: bool = False
    """The server took every request with rows."""
    has_begun: bool = False
    """The server may have some of its rows."""
    is_broken: bool = False
    is_under_way: bool = False
    lost_an_update: bool = False
    """The run's x axes go in a request of their own, whose failure `wandb sync` does not print."""
    status: int = 0
    error: str = ""
    """Of the last request that failed. Empty if the file's turn never came."""
    final_error: str = ""
    """Why no other attempt is worth making."""
    failures: int = 0
    """How many requests with rows have failed in a row, but for the rate limit."""
    limited_since: float | None = None
    """Since when the SDK has been waiting for the rate limit."""
    are_rows_limited: bool = False

    @property
    def is_rate_limited(self) -> bool:
        """The rate limit kept it from beginning."""
        return self.status == 429 and not (self.is_sent or self.has_begun or self.final_error)


class SyncLog:
    def __init__(self, wandb_folder: Path, run_ids: Iterable[str]) -> None:
        self._folder = wandb_folder
        self._offsets: dict[Path, int] = {}
        self.attempts = {run_id: Attempt() for run_id in run_ids}
        self.is_understood = False
        self.last_activity = time.monotonic()

    def read_on(self) -> None:
        for path in self._folder.glob("logs/*.log"):
            with path.open("rb") as file:
                file.seek(offset := self._offsets.get(path, 0))
                lines, newline, _ = file.read().rpartition(b"\n")
            self._offsets[path] = offset + len(lines + newline)
            for line in lines.splitlines():
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    _note(self.attempts[folder_id(Path(entry["sync_path"]).parent.name)], entry)
                    self.is_understood, self.last_activity = True, time.monotonic()


def _note(attempt: Attempt, entry: dict[str, Any]) -> None:
    message, status = entry["msg"], entry.get("status")
    if message in ("sender: started", "sender: closed"):
        attempt.is_under_way = message == "sender: started"
    if not attempt.are_rows_limited:
        attempt.limited_since = None
    if message.startswith("filestream:"):
        attempt.has_begun = True
        attempt.is_broken |= "fatal" in message
        if message == "filestream: request sent":
            attempt.failures, attempt.limited_since, attempt.are_rows_limited = 0, None, False
    elif message == "runupserter: failed to upload changes":
        attempt.lost_an_update = True
    elif message.startswith("api:") and ("retrying" in message or entry["level"] == "ERROR"):
        attempt.status = status if isinstance(status, int) else 0
        said = str(entry.get("error") or entry.get("body") or "")
        attempt.error = f"HTTP {status} {said}".strip() if attempt.status else said
        if status == 429:
            attempt.limited_since = attempt.limited_since or time.monotonic()
        if "/file_stream" in f"{entry.get('url')} {said}":
            attempt.has_begun, attempt.are_rows_limited = True, status == 429
            attempt.failures += status != 429
    elif message == "runupserter: failed to init run":
        attempt.error = attempt.error or str(entry.get("error"))
