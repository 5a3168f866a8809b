"""A file for each run id that went straight to a server, in `wandb/.logbridge-uploaded/`.

A later offline import must not write a run file under that id: syncing it would double the rows.
The receipt also tells the next import what was sent, which a server that lags does not.
"""

from __future__ import annotations

import json
import os
import time
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from logbridge_plugins.wandb.layout.manifest import Manifest

Stage = Literal["found", "sending", "sent", "seen"]


@dataclass(frozen=True)
class Receipt:
    address: str
    stage: Stage
    """`sent` once the server has taken every request, and `seen` once it has shown the rows.

    `found` only names an id that is in use, although the list of runs lacked it.
    """
    rows: int
    checksum: int
    written: float

    def is_for(self, manifest: Manifest) -> bool:
        return self.checksum == _checksum(manifest)


class Receipts:
    """A folder that cannot be written keeps none, which is no failure."""

    def __init__(self, wandb_folder: str, name: str = ".logbridge-uploaded") -> None:
        self._folder = Path(wandb_folder, name)

    def __contains__(self, run_id: str) -> bool:
        return os.path.exists(self._folder / run_id)

    def filled(self) -> list[str]:
        """The ids whose receipts are not blank."""
        with suppress(OSError), os.scandir(self._folder) as entries:
            return [entry.name for entry in entries if entry.stat().st_size]
        return []

    def read(self, run_id: str, address: str) -> Receipt | None:
        """None also if it is another server's, or empty, as those of earlier releases are."""
        with suppress(OSError, ValueError, TypeError):
            receipt = Receipt(**json.loads((self._folder / run_id).read_bytes()))
            return receipt if receipt.address == address else None
        return None

    def write(self, run_id: str, address: str, stage: Stage, manifest: Manifest) -> None:
        receipt = Receipt(address, stage, manifest.rows, _checksum(manifest), time.time())
        self._put(run_id, json.dumps(asdict(receipt)))

    def blank(self, run_id: str) -> None:
        """Leave only the fact that the id is used."""
        self._put(run_id, "")

    def _put(self, run_id: str, text: str) -> None:
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / run_id).write_text(text, encoding="utf-8")


def _checksum(manifest: Manifest) -> int:
    return zlib.crc32(manifest.text().encode())
