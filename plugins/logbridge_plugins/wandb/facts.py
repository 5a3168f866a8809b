"""A run's config, state and times as W&B holds them, for `verify`."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from logbridge import Run
from logbridge_plugins.wandb.ledger import Ledger
from logbridge_plugins.wandb.messages import Record
from logbridge_plugins.wandb.names import LEDGER_KEY, tag_texts
from logbridge_plugins.wandb.reading import Contents, exit_status
from logbridge_plugins.wandb.settings import flat
from logbridge_plugins.wandb.writing import group_of, job_type_of, runtime_of, start_of


def comparable(value: Any) -> Any:
    """A setting in one spelling, since W&B may change that of NaN and of a long integer."""
    if isinstance(value, Mapping):
        return {key: comparable(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(comparable, value))
    if type(value) is int and not -(2**63) <= value < 2**63:
        value = float(str(value))
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def with_file_facts(run: Run, contents: Contents, ledger: Ledger) -> Run:
    """The records' times are coarse, so the ledger's are given where the two agree."""
    start = contents.start or 0.0
    if math.isclose(start, start_of(ledger), rel_tol=0, abs_tol=1e-3):
        start = ledger.start
    end = start + contents.exit.runtime if contents.exit else math.nan
    if contents.exit and contents.exit.runtime == runtime_of(ledger):
        end = ledger.end
    status, said = exit_status(contents.exit), contents.run or Record().run
    run = _with_place(run, ledger, said.display_name, said.run_group, said.job_type)
    run = _with_tags(run, ledger, said.tags, said.notes)
    return replace(run, config=_settings(contents.config), status=status, start=start, end=end)


def with_server_facts(run: Run, stored: Any, ledger: Ledger) -> Run:
    grouping = (getattr(stored, field, None) or "" for field in ("group", "job_type"))
    run = _with_place(run, ledger, stored.name, *grouping)
    run = _with_tags(run, ledger, stored.tags or (), stored.notes or "")
    config, state = stored.config, stored.state
    # The service decides what becomes of a run that is left open; after a silence it has "crashed".
    left_open = ledger.status == "running" and state not in ("failed", "killed")
    return replace(run, config=_settings(config), status="running" if left_open else state)


def _with_place(run: Run, ledger: Ledger, title: str, group: str, job_type: str) -> Run:
    """The ledger has the whole of what W&B holds clipped."""
    is_grouped = group == group_of(ledger)
    return replace(
        run,
        title=title,
        parent=ledger.parent,
        group=ledger.group if is_grouped else group,
        job_type=ledger.job_type if job_type == job_type_of(ledger) else job_type,
    )


def _with_tags(run: Run, ledger: Ledger, tags: Collection[str], notes: str) -> Run:
    kept = {key: text for key, text in ledger.tags.items() if {*tag_texts({key: text})} <= {*tags}}
    return replace(run, tags=kept, notes=notes)


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in config.items() if key not in (LEDGER_KEY, "_wandb")}
    return {key: comparable(value) for key, value in flat(own).items()}
