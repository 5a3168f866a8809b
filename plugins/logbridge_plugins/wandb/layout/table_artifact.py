"""The artifact that W&B's SDK logs with each table. W&B's pages read the table from it."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from logbridge import Attachment, Content
from logbridge_plugins.attachments import formats
from logbridge_plugins.wandb.layout.names import table_artifact

_TABLE = "table.table.json"


@dataclass(frozen=True)
class TableArtifact:
    run_id: str
    key: str
    path: str
    """Of the table among the run's files."""
    table: Attachment
    run_files: Mapping[str, Content]

    def addresses(self) -> dict[str, str]:
        """For the table's cell."""
        return {
            "artifact_path": f"wandb-client-artifact://{self._id('version')}/{_TABLE}",
            "_latest_artifact_path": f"wandb-client-artifact://{self._id('all')}:latest/{_TABLE}",
        }

    def staged(self, folder: Path) -> dict[str, Any]:
        """Save its files there, and return the fields of its `ArtifactRecord`."""
        entries, whole = [], hashlib.md5(b"wandb-artifact-manifest-v1\n", usedforsecurity=False)
        for path, content in sorted(self._files().items()):
            content.save(staged := str(folder.absolute() / content.sha256))
            md5 = hashlib.md5(content.read(), usedforsecurity=False)
            digest = base64.b64encode(md5.digest()).decode()
            whole.update(f"{path}:{digest}\n".encode(errors="replace"))
            about = {"size": content.size, "local_path": staged, "skip_cache": True}
            entries.append({"path": path, "digest": digest} | about)
        layout = [{"key": "storageLayout", "value_json": '"V2"'}]
        policy = {"storage_policy": "wandb-storage-policy-v1", "storage_policy_config": layout}
        return {
            "run_id": self.run_id,
            "type": "run_table",
            "name": table_artifact(self.run_id, self.key),
            "digest": whole.hexdigest(),
            "aliases": ["latest"],
            "manifest": {"version": 1, "contents": entries} | policy,
            "finalize": True,
            "client_id": self._id("version"),
            "sequence_client_id": self._id("all"),
        }

    def _id(self, purpose: str) -> str:
        return hashlib.sha512(ascii((self.run_id, self.path, purpose)).encode()).hexdigest()

    def _files(self) -> dict[str, Content]:
        columns, *rows = formats.table_in(self.table) or [[]]
        data = [list(map(_as_in_wandb, row)) for row in rows]
        table = {"_type": "table", "columns": columns, "data": data}
        text = json.dumps(table | {"ncols": len(columns), "nrows": len(data)})
        named = (path for row in data for value in row for path in _paths_in(value))
        files = {path: self.run_files[path] for path in named if path in self.run_files}
        return files | {_TABLE: Content.of(text.encode())}


def _as_in_wandb(value: Any) -> Any:
    is_mlflows = isinstance(value, dict) and value.get("type") == "image" and "_type" not in value
    return {"_type": "image-file", "path": value.get("filepath")} if is_mlflows else value


def _paths_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("path"), str):
        yield value["path"]
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(inner)
