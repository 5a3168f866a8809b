"""Reads run files, for the sink and for the reader alike. Any bytes may turn up in them."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import IO, Any

import orjson
from google.protobuf.message import DecodeError

from logbridge_plugins.attachments.formats import system_line
from logbridge_plugins.wandb.layout.history import NESTING, History
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.names import MANIFEST_KEY
from logbridge_plugins.wandb.runfile import framing
from logbridge_plugins.wandb.runfile.messages import Record
from logbridge_plugins.wandb.runfile.writing import EXIT_CODES, OFFSET_DIGITS, RUN_SLOT

Damaged = Callable[[str], None]


@dataclass
class Contents:
    """One run, from one file or from the several that resuming it left."""

    history: History = field(default_factory=History)
    config: dict[str, Any] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    system: list[bytes] = field(default_factory=list)
    """The lines of its system metrics. They are blank unless those are carried."""
    console: list[bytes] = field(default_factory=list)
    """Each write to the console, likewise."""
    artifacts: dict[str, Any] = field(default_factory=dict)
    """Each `ArtifactRecord`, by the id that cells know it by."""
    definitions: dict[tuple[str, str], Any] = field(default_factory=dict)
    """The latest `MetricRecord` of each name or glob."""
    run: Any = None
    """The latest `RunRecord`."""
    exit: Any = None
    start: float | None = None
    latest_start: int = 0
    """Of all its files, in whole seconds. A further file must start later."""
    end: float | None = None
    has_ended: bool = True
    launches: int = 0
    saved: list[str] = field(default_factory=list)
    """The paths, or in older files the patterns, that the program gave to `run.save`."""

    @property
    def manifest(self) -> Manifest | None:
        stored = self.summary.get(MANIFEST_KEY), self.config.get(MANIFEST_KEY)
        return Manifest.parse(stored[0]) or Manifest.parse(stored[1])

    def read(self, stream: IO[bytes], damaged: Damaged, offset: int = 0) -> None:
        self.exit, began, carry = None, None, self.history.cells.kinds
        self.launches += 1
        first_row, is_resumed = len(self.history.steps), False
        for record in _records(stream, damaged, offset):
            kind = record.WhichOneof("kind")
            if kind == "history":
                if not self.history.add(_row(record.history, damaged)):
                    damaged("a row's _step is no whole number")
            elif kind in ("config", "summary"):
                _apply(getattr(record, kind), getattr(self, kind), damaged)
            elif kind == "run":
                run = record.run
                is_resumed |= run.resume and record.control.mailbox_slot != RUN_SLOT
                self.latest_start = max(self.latest_start, run.start_time.seconds)
                keeps_labels = self.run and run.resume and not run.display_name
                self.run = self.run if keeps_labels else run
                _apply(run.config, self.config, damaged)
                _apply(run.summary, self.summary, damaged)
                began = began or run.start_time.seconds + run.start_time.nanos / 1e9 or None
                self.start = self.start or began
            elif kind == "metric":
                metric = record.metric
                self.definitions[metric.name, metric.glob_name] = metric
                if metric.step_metric:
                    self.history.axes[metric.name or metric.glob_name] = metric.step_metric
            elif kind == "exit":
                self.exit = record.exit
                # A resumed run's runtime includes that of its earlier launches.
                self.end = self.start and self.start + record.exit.runtime
            elif kind == "files":
                self.saved += (file.path for file in record.files.files)
            elif kind == "stats":
                self.system.append(_sample(record.stats) if "system" in carry else b"")
            elif kind == "artifact":
                self.artifacts[record.artifact.client_id] = record.artifact
            elif kind:
                self.console.append(getattr(record, kind).line if "files" in carry else b"")
        if is_resumed:
            self.history.count_on_from(first_row)


def first_run(stream: IO[bytes]) -> Any:
    """The `RunRecord` that opens a file, or None."""
    opening = islice(_records(stream, _ignore), 8)
    return next((record.run for record in opening if record.HasField("run")), None)


def is_by_the_sdk(stream: IO[bytes]) -> bool:
    """Whether a training wrote the file, as when it resumes a run that logbridge made."""
    first = next(_records(stream, _ignore), None)
    return first is not None and first.control.mailbox_slot != RUN_SLOT


def summary_of(stream: IO[bytes]) -> dict[str, Any]:
    summary: dict[str, Any] = {}
    for record in _records(stream, _ignore):
        if record.HasField("summary"):
            _apply(record.summary, summary, _ignore)
    return summary


def opening_manifest(stream: IO[bytes]) -> Manifest | None:
    run = first_run(stream)
    return manifest_in(run.config) if run else None


def closing_manifest(file: IO[bytes]) -> tuple[Manifest, int] | None:
    """The manifest that ends a whole file of ours, with its offset."""
    try:
        offset = int(framing.last_bytes(file, OFFSET_DIGITS), 16)
    except ValueError:
        return None
    if not 0 < offset < file.tell():
        return None
    file.seek(offset)
    faults: list[str] = []
    ending = list(islice(_records(file, faults.append, offset), 3))
    if faults or len(ending) != 2 or not ending[1].HasField("exit"):
        return None
    manifest = manifest_in(ending[0].summary)
    return (manifest, offset) if manifest else None


def manifest_in(changes: Any) -> Manifest | None:
    values = _values((item for item in changes.update if item.key == MANIFEST_KEY), {}, _ignore)
    return Manifest.parse(values.get(MANIFEST_KEY))


def exit_status(ending: Any) -> Any:
    """A file with no exit is that of a program that died, or that has yet to end."""
    if ending is None:
        return "killed"
    if ending.not_complete:
        return "running"
    return {0: "finished", EXIT_CODES["killed"]: "killed"}.get(ending.exit_code, "failed")


def _ignore(cause: str) -> None:
    pass


def _records(stream: IO[bytes], damaged: Damaged, offset: int = 0) -> Iterator[Any]:
    for data in framing.records(stream, damaged, offset):
        try:
            yield Record.FromString(data)
        except (DecodeError, UnicodeDecodeError):
            damaged("a record cannot be decoded")


def _row(history: Any, damaged: Damaged) -> dict[str, Any]:
    row = _values(history.item, {}, damaged)
    if history.HasField("step"):
        row.setdefault("_step", history.step.num)
    return row


def _sample(stats: Any) -> bytes:
    time = stats.timestamp.seconds + stats.timestamp.nanos / 1e9
    return system_line(time, _values(stats.item, {}, _ignore))


def _apply(changes: Any, values: dict[str, Any], damaged: Damaged) -> None:
    _values(changes.update, values, damaged)
    for item in changes.remove:
        *parents, key = item.nested_key or [item.key]
        _branch(values, parents).pop(key, None)


def _values(items: Iterable[Any], values: dict[str, Any], damaged: Damaged) -> dict[str, Any]:
    for item in items:
        try:
            value = _parsed(text) if (text := item.value_json) else _typed(item)
        except (ValueError, RecursionError):
            damaged("a value is no JSON")
            continue
        if key := item.key:
            values[key] = value
        elif len(path := item.nested_key) == 1:
            values[path[0]] = value
        elif path:
            _branch(values, path[:-1])[path[-1]] = value
    return values


def _branch(values: dict[str, Any], path: list[str]) -> dict[str, Any]:
    # One level past the limit is enough for it to be enforced later.
    for key in path[: NESTING + 1]:
        if not isinstance(values.get(key), dict):
            values[key] = {}
        values = values[key]
    return values


def _parsed(text: str) -> Any:
    try:
        return orjson.loads(text)
    except ValueError:
        return json.loads(text)


def _typed(item: Any) -> Any:
    kind = item.WhichOneof("kind") if item.DESCRIPTOR.oneofs else None
    if kind == "json":
        return _parsed(item.json)
    return None if kind in (None, "none") else getattr(item, kind)
