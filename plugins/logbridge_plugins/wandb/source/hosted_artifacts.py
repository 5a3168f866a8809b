"""Fetches the artifacts of a run's tables from a server."""

from __future__ import annotations

import base64
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from logbridge import Content, LogbridgeError, Spool
from logbridge_plugins.attachments.paths import is_safe_on_disk
from logbridge_plugins.wandb.server.client import Client
from logbridge_plugins.wandb.source.tables import Entries


class HostedArtifacts:
    def __init__(self, client: Client, run: Any) -> None:
        self._client, self._run, self._spool = client, run, Spool()

    def entries(self, address: str) -> Entries:
        with suppress(LogbridgeError, ValueError):
            if artifact := self._logged.get(self._id_at(address)):
                paths = self._client.ask(lambda api: list(artifact.manifest.entries))
                return {path: self._fetched(artifact, path) for path in paths}
        return {}

    @cached_property
    def _logged(self) -> dict[str, Any]:
        return {each.id: each for each in self._client.artifacts(self._run)}

    def _id_at(self, address: str) -> str:
        scheme, _, key = address.partition("://")
        if scheme == "wandb-artifact":
            return base64.b64encode(bytes.fromhex(key)).decode()
        return self._client.artifact_id(self._run, key)

    def _fetched(self, artifact: Any, path: str) -> Content | None:
        entry = artifact.get_entry(path)
        with suppress(LogbridgeError), tempfile.TemporaryDirectory(prefix="logbridge-") as folder:
            # A reference could name any place, also on this machine.
            if is_safe_on_disk(path) and (entry.ref or "wandb-").startswith("wandb-"):
                file = self._client.ask(lambda api: entry.download(folder, skip_cache=True))
                return self._spool.add(Path(file).read_bytes())
        return None
