"""The manifest: the record that closes each write to an event file, and holds logbridge's mark.

It is an `Event.log_message`, which both of TensorBoard's loaders ignore. A file is complete when it
ends with a manifest, so an append that was cut off shows.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from mmap import mmap
from typing import Any

from logbridge_plugins.place import Place
from logbridge_plugins.tensorboard.records import FOOTER, HEADER, payload_at, record

PREFIX = "\0logbridge\0"
NOTE_PREFIX = "\0logbridge-attached\0"
# Between the record's start and the prefix: the header, the time, and two keys with their lengths.
_LEAD_IN = range(HEADER + 13, HEADER + 22)


@dataclass(frozen=True)
class Manifest:
    mark: str
    complete: bool
    card: int = 0
    """A checksum of the text card written last."""
    kept: dict[str, Any] = field(default_factory=dict)
    """What event files have no place for, so that it survives a move to another tracker."""

    @property
    def place(self) -> Place | None:
        """Only a migrated run has one."""
        return Place.parse(self.kept.get("place"))

    def record(self, time: float) -> bytes:
        from tensorboard.compat.proto.event_pb2 import Event

        event = Event()
        event.log_message.message = PREFIX + json.dumps(vars(self), separators=(",", ":"))
        return record(b"\x09" + struct.pack("<d", time) + event.SerializeToString())

    @classmethod
    def parse(cls, message: str) -> Manifest | None:
        if not message.startswith(PREFIX):
            return None
        try:
            stored = json.loads(message.removeprefix(PREFIX))
            return cls(stored["mark"], stored["complete"], stored["card"], dict(stored["kept"]))
        except (ValueError, KeyError, TypeError):
            return None


def last_manifest(endings: Iterable[bytes | mmap]) -> tuple[Manifest | None, bool]:
    """A file's last intact manifest, and whether the file is complete.

    `endings` are ever longer ends of the file, so that most look-ups read little of it.
    """
    for data in endings:
        at = len(data)
        while (at := data.rfind(PREFIX.encode(), 0, at)) >= 0:
            for start in (at - lead_in for lead_in in _LEAD_IN):
                payload = payload_at(data, start) or b""
                if manifest := Manifest.parse(
                    payload[at - start - HEADER :].decode("utf-8", "replace")
                ):
                    end = start + HEADER + len(payload) + FOOTER
                    return manifest, manifest.complete and end == len(data)
    return None, False
