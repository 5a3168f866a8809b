"""Keeps imported runs' columns in the HParams tab, where a live run dictates its own.

The tab shows the columns of all runs, unless one has an `experiment` record, as each of Lightning's
does. Then it shows those of the first such record that it loads. So a file at the top of the log
directory gets a record with everyone's columns.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.hparams import api_pb2
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from logbridge_plugins.tensorboard.events import Events
from logbridge_plugins.tensorboard.file_names import COLUMNS_FILE
from logbridge_plugins.tensorboard.records import record
from logbridge_plugins.tensorboard.storage import Storage

_TYPES = {bool: api_pb2.DATA_TYPE_BOOL, str: api_pb2.DATA_TYPE_STRING}


class Columns:
    def __init__(self) -> None:
        self._settings: dict[str, Any] = {}
        self._metrics: dict[tuple[str, str], None] = {}
        self._written: list[bytes] = []

    def add(self, settings: Mapping[str, Any], metrics: Iterable[str], part: str = "") -> None:
        for key, value in settings.items():
            self._settings.setdefault(key, _TYPES.get(type(value), api_pb2.DATA_TYPE_FLOAT64))
        self._metrics |= dict.fromkeys((part, tag) for tag in metrics)

    def add_those_of(self, events: Events) -> None:
        self.add(events.hparams, events.series())
        if stated := events.experiment:
            self._settings = {info.name: info.type for info in stated.hparam_infos} | self._settings
            names = (info.name for info in stated.metric_infos)
            self._metrics |= dict.fromkeys((name.group, name.tag) for name in names)

    def write(self, storage: Storage) -> None:
        data = HParamsPluginData()
        for key, kind in sorted(self._settings.items()):
            data.experiment.hparam_infos.add(name=key, type=kind)
        for part, tag in self._metrics:
            data.experiment.metric_infos.add(name=api_pb2.MetricName(group=part, tag=tag))
        event = Event()
        plugin = event.summary.value.add(tag="_hparams_/experiment").metadata.plugin_data
        plugin.plugin_name, plugin.content = "hparams", data.SerializeToString()
        events = Event(file_version="brain.Event:2"), event
        records = [record(each.SerializeToString()) for each in events]
        if records != self._written:
            storage.create(PurePosixPath(COLUMNS_FILE), records)
            self._written = records
