"""A run's config, state and times as W&B holds them, for `verify`."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from logbridge import Run
from logbridge_plugins.wandb.ledger import Ledger
from logbridge_plugins.wandb.names import LEDGER_KEY
from logbridge_plugins.wandb.reading import Contents, exit_status
from logbridge_plugins.wandb.settings import flat
from logbridge_plugins.wandb.writing import runtime_of, start_of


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
    status = exit_status(contents.exit)
    return replace(run, config=_settings(contents.config), status=status, start=start, end=end)


def with_server_facts(run: Run, config: Mapping[str, Any], state: Any, ledger: Ledger) -> Run:
    # The service decides what becomes of a run that is left open; after a silence it has "crashed".
    left_open = ledger.status == "running" and state not in ("failed", "killed")
    return replace(run, config=_settings(config), status="running" if left_open else state)


def _settings(config: Mapping[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in config.items() if key not in (LEDGER_KEY, "_wandb")}
    return {key: comparable(value) for key, value in flat(own).items()}
