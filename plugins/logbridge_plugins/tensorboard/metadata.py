"""The records besides scalars: the file's opening, the text card, HParams and the mark."""

from __future__ import annotations

import json
import math
import re
from datetime import datetime, timezone
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.types_pb2 import DT_STRING
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from logbridge import Run
from logbridge_plugins.tensorboard.records import record

CARD_TAG = "logbridge"
HPARAMS_TAG = "_hparams_/session_start_info"


def version(run: Run) -> bytes:
    # Without it the Python loader discards points whenever a step goes back.
    return record(Event(wall_time=run.start, file_version="brain.Event:2").SerializeToString())


def opening(run: Run) -> bytes:
    # The START makes a running TensorBoard forget the files that this one replaces.
    start = Event(wall_time=run.start, session_log=SessionLog(status=SessionLog.START))
    return version(run) + record(start.SerializeToString())


def card_text(run: Run) -> str:
    rows: dict[str, Any] = {"source": run.source, "reader": run.reader, "start": _date(run.start)}
    rows |= {"status": run.status} if run.status in ("failed", "killed") else {}
    rows |= {name: text for name, text in _placed(run).items() if text} if run.title else {}
    rows |= {f"tag {key}": value for key, value in run.tags.items()}
    rows |= {**run.results, **({"notes": run.notes} if run.notes else {})}
    table = [f"| {_literal(key)} | {_literal(value)} |" for key, value in rows.items()]
    return "\n".join(["| Imported by logbridge | |", "|---|---|", *table])


def card(run: Run, step: int) -> bytes:
    event = Event(wall_time=run.start, step=step)
    value = event.summary.value.add(tag=_card_tag(run))
    value.metadata.plugin_data.plugin_name = "text"
    value.tensor.dtype = DT_STRING
    value.tensor.string_val.append(card_text(run).encode("utf-8", "replace"))
    return record(event.SerializeToString())


def hparams(run: Run) -> bytes:
    """One record is enough. An `experiment` record would dictate the columns of every run."""
    if HPARAMS_TAG in run.metrics:
        return b""
    data = HParamsPluginData()
    info = data.session_start_info
    info.start_time_secs = run.start
    for key, setting in stored_settings(run).items():
        if isinstance(setting, bool):
            info.hparams[key].bool_value = setting
        elif isinstance(setting, str):
            info.hparams[key].string_value = setting
        else:
            info.hparams[key].number_value = setting
    info.SetInParent()
    event = Event(wall_time=run.start)
    plugin = event.summary.value.add(tag=HPARAMS_TAG).metadata.plugin_data
    plugin.plugin_name, plugin.content = "hparams", data.SerializeToString(deterministic=True)
    return record(event.SerializeToString())


def stored_settings(run: Run) -> dict[str, bool | float | str]:
    if HPARAMS_TAG in run.metrics:
        return {}
    return {key: value if _fits(value) else json.dumps(value) for key, value in run.config.items()}


def inexact_settings(run: Run) -> dict[str, Any]:
    """Those that HParams gives back as another type, as it does 1.0 and a list."""
    return {
        key: value
        for key, value in run.config.items()
        if not _fits(value) or (isinstance(value, float) and value.is_integer())
    }


def _fits(value: object) -> bool:
    # The tab drops NaN and infinities, and a double would round a long seed.
    if isinstance(value, int):
        return abs(value) <= 2**53
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str)


def _card_tag(run: Run) -> str:
    # A tag belongs to the first plugin that uses it.
    tag = CARD_TAG
    while tag in run.metrics or tag in run.summary:
        tag += "_"
    return tag


def _placed(run: Run) -> dict[str, str]:
    return {"name": run.title, "parent": run.parent, "group": run.group, "job type": run.job_type}


def _literal(value: object) -> str:
    """Markdown that shows the text and does nothing else."""
    text = " ".join(str(value).split())
    return re.sub(r"[\\`*_\[\]<>|&!]", lambda match: f"&#{ord(match[0])};", text)


def _date(seconds: float) -> str:
    try:
        return f"{datetime.fromtimestamp(seconds, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
    except (OverflowError, OSError, ValueError):
        return str(seconds)
