"""Glances at runs that logbridge did not make, for their names and their x axis."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from logbridge import LiveRun, LogbridgeError
from logbridge_plugins.wandb.layout.history import axis_lookup
from logbridge_plugins.wandb.layout.names import ADDED_AXIS
from logbridge_plugins.wandb.runfile.definitions import declared_axes
from logbridge_plugins.wandb.runfile.framing import block_at
from logbridge_plugins.wandb.runfile.reading import Contents

# Each file is read at both ends, since a run's last evaluation may be its only one.
_BYTES_IN_ALL = 2**21
_FEWEST_BYTES = 2**16


def in_files(paths: Sequence[str]) -> list[LiveRun]:
    runs, length = [], max(_BYTES_IN_ALL // (2 * len(paths) or 1), _FEWEST_BYTES)
    for path in paths:
        with suppress(OSError, LogbridgeError), open(path, "rb") as file:
            contents, ending = Contents(), block_at(max(file.seek(0, 2) - length, 0))
            file.seek(0)
            if ending > length:
                contents.read(io.BytesIO(file.read(length)), lambda damage: None)
                file.seek(ending)
            contents.read(file, lambda damage: None, file.tell())
            history = contents.history
            runs.append(_live_run(history.columns, contents.summary, history.axes))
    return runs


def on_server(run: Any) -> LiveRun:
    axes = declared_axes(run.rawconfig.get("_wandb"))
    return _live_run(logged_keys(run), run.summary_metrics, axes)


def logged_keys(run: Any) -> list[str]:
    return list((run.history_keys or {}).get("keys") or run.summary_metrics)


def _live_run(logged: Collection[str], summary: Mapping[str, Any], axes: dict[str, str]) -> LiveRun:
    curves = [key for key in logged if not key.startswith(("_", "system/", "system."))]
    figures = (key for key, value in summary.items() if type(value) in (int, float))
    # The one that most of its curves have.
    tied = Counter(axis or "" for axis in map(axis_lookup(axes), curves))
    del tied[ADDED_AXIS]
    return LiveRun(
        metrics=curves,
        summary=[key for key in figures if key not in logged and not key.startswith("_")],
        axis=max(tied, key=tied.__getitem__, default=""),
    )
