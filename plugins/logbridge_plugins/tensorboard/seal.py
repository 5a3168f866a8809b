"""The record that closes each write to an event file, and holds logbridge's mark.

It is an `Event.log_message`, which both of TensorBoard's loaders ignore. A file is complete when
it ends with a seal, so a cut-off append shows.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from mmap import mmap
from typing import Any

from logbridge_plugins.tensorboard.records import FOOTER, HEADER, payload_at, record

PREFIX = "\0logbridge\0"
NOTE_PREFIX = "\0logbridge-attached\0"
PLACE = ("name", "title", "parent", "project", "group", "job_type")
"""What a seal keeps of a migrated run, under `place`."""
# Between the record's start and the prefix: the header, the time, and two keys with their lengths.
_LEAD_IN = range(HEADER + 13, HEADER + 22)


@dataclass(frozen=True)
class Seal:
    mark: str
    complete: bool
    card: int = 0
    """A checksum of the text card written last."""
    kept: dict[str, Any] = field(default_factory=dict)
    """What event files have no place for, so that it survives a move to another tracker."""

    @property
    def place(self) -> dict[str, str]:
        stated = self.kept.get("place")
        return {name: str(stated.get(name, "")) for name in PLACE} if type(stated) is dict else {}

    def record(self, time: float) -> bytes:
        from tensorboard.compat.proto.event_pb2 import Event

        event = Event()
        event.log_message.message = PREFIX + json.dumps(asdict(self), separators=(",", ":"))
        return record(b"\x09" + struct.pack("<d", time) + event.SerializeToString())

    @classmethod
    def parse(cls, message: str) -> Seal | None:
        try:
            stored = (
                json.loads(message.removeprefix(PREFIX)) if message.startswith(PREFIX) else None
            )
            return (
                cls(stored["mark"], stored["complete"], stored["card"], dict(stored["kept"]))
                if stored
                else None
            )
        except (ValueError, KeyError, TypeError):
            return None


def last_seal(endings: Iterable[bytes | mmap]) -> tuple[Seal | None, bool]:
    """A file's last sound seal, and whether it completes the file, from ever longer ends of it."""
    for data in endings:
        at = len(data)
        while (at := data.rfind(PREFIX.encode(), 0, at)) >= 0:
            for start in (at - lead_in for lead_in in _LEAD_IN):
                payload = payload_at(data, start) or b""
                if seal := Seal.parse(payload[at - start - HEADER :].decode("utf-8", "replace")):
                    end = start + HEADER + len(payload) + FOOTER
                    return seal, seal.complete and end == len(data)
    return None, False
