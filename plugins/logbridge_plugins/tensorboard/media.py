"""A run's media and files in its folder.

Media are events, each after a note that holds its index entries. The note is a log message, which
TensorBoard ignores. Files, and bytes that no event holds exactly, lie under `_files/`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event

from logbridge import Attachment, Content, Run, Spool
from logbridge_plugins.attachments.index import IndexEntry
from logbridge_plugins.attachments.paths import PathChooser, by_key_and_step, usual_path
from logbridge_plugins.tensorboard import metadata
from logbridge_plugins.tensorboard.file_names import PART_FILE, folder_for
from logbridge_plugins.tensorboard.manifest import NOTE_PREFIX
from logbridge_plugins.tensorboard.records import record
from logbridge_plugins.tensorboard.summaries import media_in, value_of


@dataclass
class MediaCollector:
    """Gathers the media of event files. Their bytes wait in a temporary file."""

    kinds: Collection[str]
    in_events: list[tuple[IndexEntry, Content]] = field(default_factory=list)
    in_files: list[IndexEntry] = field(default_factory=list)
    _noted: list[IndexEntry] | None = None
    _spool: Spool = field(default_factory=Spool)

    def note(self, message: str) -> None:
        """Read the index entries of the value that comes next."""
        entries = list(filter(None, map(IndexEntry.parse, message[len(NOTE_PREFIX) :].split("\n"))))
        self.in_files += (entry for entry in entries if entry.path)
        self._noted = entries

    def take(self, event: Any, value: Any, plugin: str) -> bool:
        """Return whether the value is accounted for."""
        noted, self._noted = self._noted, None
        if noted and noted[0].path:
            return True
        media = media_in(value, plugin)
        if not media or (noted or media)[0].kind not in self.kinds:
            return False
        if not noted or len(noted) != len(media):
            when = {"key": value.tag, "step": event.step, "time": event.wall_time}
            noted = [
                IndexEntry(kind=m.kind, format=m.format, caption=m.caption, **when) for m in media
            ]
        self.in_events += zip(noted, (self._spool.add(each.data) for each in media), strict=True)
        return True


class AttachmentPlan:
    """Lays out the attachments of one write. The `files` must be stored before the `records`."""

    def __init__(self, run: Run, stored: Sequence[IndexEntry]) -> None:
        self.files: dict[str, Content] = {}
        self.entries: list[IndexEntry] = []
        self._run = run
        self._paths = PathChooser(stored, is_refused=lambda path: PART_FILE in path.split("/"))
        self._spool, self._records = Spool(), list[Content]()
        plain = [each for each in run.attachments if each.is_file]
        self._add([self._as_file(each) for each in plain], None)
        cards = (each.key for each in run.attachments if each.key.rstrip("_") == metadata.CARD_TAG)
        taken = {*run.metrics, *run.summary, metadata.HPARAMS_TAG, *cards}
        for tag, group in by_key_and_step(run.attachments, taken):
            self._add_media(tag, group)

    def records(self) -> Iterator[bytes]:
        return (chunk for each in self._records for chunk in each.chunks())

    def _add_media(self, tag: str, group: list[Attachment]) -> None:
        first, value, event = group[0], value_of(tag, group), None
        shown = media_in(value, value.metadata.plugin_data.plugin_name) if value else []
        if shown:
            time = self._run.start if first.time is None else first.time
            event = Event(wall_time=time, step=first.step or 0, summary={"value": [value]})
        is_exact = shown and [m.data for m in shown] == [each.content.read() for each in group]
        self._add(list(map(IndexEntry.of if is_exact else self._as_file, group)), event)

    def _as_file(self, attachment: Attachment) -> IndexEntry:
        # Escaped, since TensorBoard would load any file with "tfevents" in its name.
        path = self._paths.claim(attachment, folder_for(usual_path(attachment)).as_posix())
        self.files[path := path.replace("tfevents", "tf%65vents")] = attachment.content
        return IndexEntry.of(attachment, path)

    def _add(self, entries: list[IndexEntry], event: Any) -> None:
        if not entries:
            return
        self.entries += entries
        message = NOTE_PREFIX + "".join(entry.line() for entry in entries)
        note = Event(wall_time=self._run.start, log_message={"message": message})
        records = (record(each.SerializeToString()) for each in (note, event) if each)
        self._records.append(self._spool.add(b"".join(records)))
