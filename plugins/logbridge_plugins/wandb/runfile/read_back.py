"""A run's config, state and times as W&B holds them, for `verify`."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from logbridge import Run
from logbridge_plugins.place import Place
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import MANIFEST_KEY, tag_texts
from logbridge_plugins.wandb.layout.settings import flat
from logbridge_plugins.wandb.runfile.messages import Record
from logbridge_plugins.wandb.runfile.reading import Contents, exit_status
from logbridge_plugins.wandb.runfile.writing import group_of, job_type_of, runtime_of, start_of


def comparable(value: Any) -> Any:
    """A setting in one spelling, since W&B may change that of NaN and of a long integer."""
    if isinstance(value, Mapping):
        return {key: comparable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(comparable, value))
    if type(value) is int and not -(2**63) <= value < 2**63:
        value = float(str(value))
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def with_file_facts(run: Run, contents: Contents, manifest: Manifest) -> Run:
    """The records' times are coarse, so the manifest's are given where the two agree."""
    start = contents.start or 0.0
    if math.isclose(start, start_of(manifest), rel_tol=0, abs_tol=1e-3):
        start = manifest.start
    end = start + contents.exit.runtime if contents.exit else math.nan
    if contents.exit and contents.exit.runtime == runtime_of(manifest):
        end = manifest.end
    status, said = exit_status(contents.exit), contents.run or Record().run
    run = _with_place(run, manifest, said.display_name, said.run_group, said.job_type)
    run = _with_tags(run, manifest, said.tags, said.notes)
    return replace(run, config=_settings(contents.config), status=status, start=start, end=end)


def with_server_facts(run: Run, stored: Any, manifest: Manifest) -> Run:
    grouping = (getattr(stored, field, None) or "" for field in ("group", "job_type"))
    run = _with_place(run, manifest, stored.name, *grouping)
    run = _with_tags(run, manifest, stored.tags or (), stored.notes or "")
    config, state = stored.config, stored.state
    # The service decides what becomes of a run that is left open; after a silence it has "crashed".
    left_open = manifest.status == "running" and state not in ("failed", "killed")
    return replace(run, config=_settings(config), status="running" if left_open else state)


def _with_place(run: Run, manifest: Manifest, title: str, group: str, job_type: str) -> Run:
    """Where W&B holds the clipped form of a name in the manifest, the whole name is given."""
    return Place(
        title=title,
        parent=manifest.parent,
        group=manifest.group if group == group_of(manifest) else group,
        job_type=manifest.job_type if job_type == job_type_of(manifest) else job_type,
    ).restored_to(run)


def _with_tags(run: Run, manifest: Manifest, tags: Collection[str], notes: str) -> Run:
    kept = {
        key: text for key, text in manifest.tags.items() if {*tag_texts({key: text})} <= {*tags}
    }
    return replace(run, tags=kept, notes=notes)


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in config.items() if key not in (MANIFEST_KEY, "_wandb")}
    return {key: comparable(value) for key, value in flat(own).items()}
