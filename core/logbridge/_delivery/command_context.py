"""What a command knows of all its logs, for judging any one of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone, tzinfo

from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import as_in_mark
from logbridge._files.jobs import Job, LogInput
from logbridge._run_names import Segments
from logbridge._runs.draft import Draft


def _new_batch() -> str:
    """The time in UTC, so that the last batch sorts last."""
    return f"{datetime.now(timezone.utc):%Y%m%d-%H%M%S-%f}"


@dataclass
class CommandContext:
    read_at: Callable[[str, str], list[Draft] | None]
    """The runs at a local path, by the reader of that name. None if it fails."""
    read_in_zone: Callable[[Job, tzinfo], list[Draft]]
    prefix: str = ""
    """The value of `--name`. Only that run, or runs below it, may be continued."""
    outside_readers: frozenset[str] = frozenset()
    batch: str = field(default_factory=_new_batch)
    names: set[str] = field(default_factory=set)
    """The names planned for all logs of the command."""
    run_paths: set[Segments] = field(default_factory=set)
    """Their run paths."""
    folders: dict[int, Segments] = field(default_factory=dict)
    """The run paths of their checkpointed trainings, by the inode of the folder."""

    def note_places(self, inputs: Sequence[LogInput]) -> None:
        locations = [
            LogLocation(as_in_mark(place.origin))
            for log_input in inputs
            for place in log_input.places
        ]
        self.run_paths = {location.run_path for location in locations}
        self.folders = {
            inode: each.run_path for each in locations if (inode := each.folder_inode())
        }


def locations_of(draft: Draft) -> list[LogLocation]:
    """Where all the logs of a draft lie, its own first."""
    sources = [
        draft.run.source,
        *(h.source for h in draft.fingerprints),
        *draft.merged_files.values(),
    ]
    sources += [place.origin for place in draft.places if not sources[0].startswith(place.origin)]
    return [LogLocation.parse(as_in_mark(source)) for source in dict.fromkeys(sources) if source]
