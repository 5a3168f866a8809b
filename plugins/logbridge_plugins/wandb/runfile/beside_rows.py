"""The records by which W&B's pages show tables, labels, the console and system metrics."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from logbridge_plugins.attachments.formats import LARGEST_IN_MEMORY, SYSTEM_FILE, system_samples
from logbridge_plugins.wandb.layout.media import AttachmentPlan
from logbridge_plugins.wandb.layout.names import CONSOLE_FILE, Project, encodable
from logbridge_plugins.wandb.runfile.messages import Record

_STAGING_FOLDER = "logbridge-tables"
_STDOUT = 1


def records_beside_rows(plan: AttachmentPlan, project: Project, folder: Path) -> Iterator[Any]:
    where = {"project": project.name, "entity": project.entity}
    for table in plan.tables():
        yield Record(artifact=table.staged(folder / _STAGING_FOLDER) | where)
    for key, labels in plan.labels().items():
        item = {"nested_key": ["_wandb", key], "value_json": json.dumps(labels)}
        yield Record(config={"update": [item]})
    if console := plan.new_part("files", CONSOLE_FILE):
        # W&B's Logs tab shows only the end of a long one.
        start = max(console.size - LARGEST_IN_MEMORY, 0)
        text = console.part(start, console.size - start).read().decode(errors="replace")
        for line in text.splitlines(keepends=True):
            yield Record(output_raw={"output_type": _STDOUT, "line": line.encode()})
    for time, values in (
        system_samples(new) if (new := plan.new_part("system", SYSTEM_FILE)) else ()
    ):
        items = [{"key": encodable(k), "value_json": json.dumps(v)} for k, v in values.items()]
        moment = {"seconds": int(time), "nanos": int(time % 1 * 1e9)}
        yield Record(stats={"timestamp": moment, "item": items})
