"""Reads event files, for `verify` and for TensorBoard as a source.

Nearly all events are scalars that differ from an earlier one only in time, step and values. One
of each kind is parsed by protobuf; numpy picks the numbers out of the rest.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

from logbridge import Series
from logbridge_plugins.tensorboard.manifest import NOTE_PREFIX, Manifest
from logbridge_plugins.tensorboard.metadata import CARD_TAG
from logbridge_plugins.tensorboard.value_offsets import Layout, layout_of, scalar_of

if TYPE_CHECKING:
    from logbridge_plugins.tensorboard.media import MediaCollector

_KINDS = {"image": "images", "histo": "histograms", "audio": "audio", "": "other summaries"}
# The Trainer writes its arguments under `args`, and CleanRL a table under `hyperparameters`.
_SETTINGS_TAG = r"(?i)(?:args|arguments|config|cfg|hparams|hyper_?parameters)(?:/text_summary)?"
_FEWEST_ALIKE = 8
_LONGEST_ALIKE = 2**16
_LAYOUTS_OF_A_LENGTH = 16

Ints = NDArray[np.int64]


@dataclass
class Events:
    """What one or more event files hold, in the order read."""

    media: MediaCollector | None = None
    """Without it, media are only counted."""
    hparams: dict[str, Any] = field(default_factory=dict)
    shown_hparams: dict[str, Any] | None = None
    """Those of the first session record, since the HParams tab ignores later ones."""
    experiment: Any = None
    """The record that dictates the tab's columns."""
    session_start: float | None = None
    manifest: Manifest | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    start: float | None = None
    undecodable: int = 0
    """How many intact records are no events."""
    purges: list[int] = field(default_factory=list)
    """The step of each START."""
    texts: dict[str, str] = field(default_factory=dict)
    """The first text of each tag that is called like settings."""
    _tags: set[str] = field(default_factory=set)
    _plugins: dict[str, str] = field(default_factory=dict)
    _pieces: dict[str, list[tuple[Any, Any, Any, Any]]] = field(default_factory=dict)
    """By tag: positions among all records, steps, values and times."""
    _count: int = 0

    def read(self, blocks: Iterable[list[bytes]]) -> None:
        for payloads in blocks:
            singles: dict[str, list[tuple[int, int, float, float]]] = {}
            if payloads:
                for index in self._read_alike(payloads):
                    self._read_one(payloads[index], self._count + index, singles)
            for tag, points in singles.items():
                positions, steps, values, times = zip(*points, strict=True)
                self._pieces.setdefault(tag, []).append((positions, steps, values, times))
            self._count += len(payloads)

    def tags(self) -> set[str]:
        """Of all kinds of value."""
        return self._tags.union(self._pieces)

    def series(self) -> dict[str, Series]:
        found = []
        for tag, pieces in self._pieces.items():
            positions, steps, values, times = map(np.concatenate, zip(*pieces, strict=True))
            if self._plugins.get(tag, "scalars") != "scalars":
                self.left_out[self._plugins[tag]] += len(steps)
                continue
            order = np.argsort(positions, kind="stable")
            with np.errstate(invalid="ignore"):
                series = Series(steps[order], values[order].astype(float), times[order], key=tag)
            found.append((positions.min(), tag, series))
        return {tag: series for _, tag, series in sorted(found, key=lambda entry: entry[0])}

    def _read_alike(self, payloads: list[bytes]) -> list[int]:
        """Take the scalar events that share a layout. Return the indices of all others."""
        lengths = np.fromiter(map(len, payloads), np.int64, len(payloads))
        data = np.frombuffer(b"".join(payloads) + bytes(32), np.uint8)
        starts = np.cumsum(lengths) - lengths
        lead = sliding_window_view(data, 20)[starts]
        times = np.ascontiguousarray(lead[:, 1:9]).view("<f8")[:, 0]
        steps, step_bytes = _varints(lead[:, 10:], present=lead[:, 9] == 0x10)
        rest = np.where(lead[:, 0] == 0x09, lengths - 9 - step_bytes, 0)
        unread = np.ones(len(payloads), bool)

        order = np.argsort(rest, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(rest[order])) + 1):
            length = int(rest[group[0]])
            if len(group) < _FEWEST_ALIKE or not 0 < length <= _LONGEST_ALIKE:
                continue
            bodies = sliding_window_view(data, length)[starts[group] + lengths[group] - length]
            for layout, at in _by_layout(bodies):
                members = group[at]
                unread[members] = False
                self._note_plugins(layout.plugins)
                shared = members + self._count, steps[members], times[members]
                for tag, offset, dtype in layout.values:
                    size = np.dtype(dtype).itemsize
                    values = np.ascontiguousarray(bodies[at, offset : offset + size]).view(dtype)
                    piece = shared[0], shared[1], values[:, 0], shared[2]
                    self._pieces.setdefault(tag, []).append(piece)
        indices: list[int] = np.flatnonzero(unread).tolist()
        return indices

    def _note_plugins(self, plugins: dict[str, str]) -> None:
        for tag, plugin in plugins.items():
            self._plugins.setdefault(tag, plugin)

    def _read_one(self, payload: bytes, position: int, singles: dict[str, list[Any]]) -> None:
        try:
            event = Event.FromString(payload)
            kind = event.WhichOneof("what")
            if kind == "file_version" and self.start is None:
                self.start = event.wall_time
            elif kind == "log_message":
                self._read_message(event.log_message.message)
            elif kind == "session_log" and event.session_log.status == SessionLog.START:
                self.purges.append(event.step)
            elif kind in ("graph_def", "meta_graph_def"):
                self.left_out["graphs"] += 1
            for value in event.summary.value:
                if plugin := value.metadata.plugin_data.plugin_name:
                    self._note_plugins({value.tag: plugin})
                plugin = self._plugins.get(value.tag, "")
                self._tags.add(value.tag)
                if plugin == "text" and _holds_settings(value) and value.tag not in self.texts:
                    self.texts[value.tag] = value.tensor.string_val[0].decode("utf-8", "replace")
                    self._take(event, value, plugin)
                elif plugin == "hparams":
                    self._read_hparams(value.metadata.plugin_data.content)
                elif (number := scalar_of(value)) is not None:
                    point = position, event.step, number, event.wall_time
                    singles.setdefault(value.tag, []).append(point)
                elif not (self._is_card(value) or self._take(event, value, plugin)):
                    self.left_out[plugin or _KINDS.get(value.WhichOneof("value"), _KINDS[""])] += 1
        except (DecodeError, UnicodeDecodeError):
            self.undecodable += 1

    def _read_message(self, message: str) -> None:
        self.manifest = Manifest.parse(message) or self.manifest
        if self.media:
            self.media.note(message if message.startswith(NOTE_PREFIX) else "")
        elif message.startswith(NOTE_PREFIX):
            self.left_out["files"] += len(
                re.findall(r'(?m)^.*?{"kind":"(?:files|log|system)"', message)
            )

    def _is_card(self, value: Any) -> bool:
        return bool(self.manifest) and value.tag.rstrip("_") == CARD_TAG

    def _take(self, event: Any, value: Any, plugin: str) -> bool:
        return bool(self.media and self.media.take(event, value, plugin))

    def _read_hparams(self, content: bytes) -> None:
        data = HParamsPluginData.FromString(content)
        if data.HasField("experiment"):
            self.experiment = data.experiment
        for key, value in sorted(data.session_start_info.hparams.items()):
            if (kind := value.WhichOneof("kind")) in ("number_value", "string_value", "bool_value"):
                setting = getattr(value, kind)
                whole = isinstance(setting, float) and setting.is_integer() and abs(setting) < 2**53
                self.hparams[key] = int(setting) if whole else setting
        if self.shown_hparams is None and data.HasField("session_start_info"):
            self.shown_hparams = dict(self.hparams)
            self.session_start = data.session_start_info.start_time_secs


def _holds_settings(value: Any) -> bool:
    return len(value.tensor.string_val) == 1 and bool(re.fullmatch(_SETTINGS_TAG, value.tag))


def _varints(columns: NDArray[np.uint8], present: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """The number that begins each row, and the bytes that it takes with its field key."""
    numbers = np.zeros(len(columns), np.uint64)
    sizes = present.astype(np.int64)
    for byte in range(columns.shape[1]):
        numbers |= ((columns[:, byte] & 0x7F) * present).astype(np.uint64) << np.uint64(7 * byte)
        sizes += present
        if not (present := present & (columns[:, byte] >= 0x80)).any():
            break
    return numbers.view(np.int64), sizes


def _by_layout(bodies: NDArray[np.uint8]) -> list[tuple[Layout, Ints]]:
    """Sort equally long summaries into kinds whose bytes are equal but for their values."""
    kinds: list[tuple[Layout, Ints]] = []
    remaining = np.arange(len(bodies))
    for _ in range(_LAYOUTS_OF_A_LENGTH):
        if len(remaining) < _FEWEST_ALIKE:
            break
        first = layout_of(bodies[remaining[0]].tobytes())
        if first is None:
            remaining = remaining[1:]
            continue
        skeletons = bodies[remaining] & first.keep
        if (skeletons == skeletons[0]).all():
            return [*kinds, (first, remaining)]
        # Tags of one length have one layout, so a single pass tells them all apart.
        codes: dict[bytes, int] = {}
        rows = skeletons.view(f"V{bodies.shape[1]}")[:, 0].tolist()
        coded = np.fromiter(
            (codes.setdefault(row, len(codes)) for row in rows), np.int64, len(rows)
        )
        order = np.argsort(coded, kind="stable")
        taken = np.zeros(len(remaining), bool)
        for at in np.split(order, np.flatnonzero(np.diff(coded[order])) + 1):
            layout = (
                layout_of(bodies[remaining[at[0]]].tobytes()) if len(at) > 1 or not at[0] else None
            )
            if layout and np.array_equal(layout.keep, first.keep):
                kinds.append((layout, remaining[at]))
                taken[at] = True
        remaining = remaining[~taken]
    return kinds
