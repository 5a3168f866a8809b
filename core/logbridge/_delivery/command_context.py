"""Where the logs of the present command lie."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from logbridge._building.draft import Draft
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.mark import as_in_mark
from logbridge._finding.jobs import LogInput
from logbridge._run_names import Segments


@dataclass
class CommandContext:
    """What a command knows beyond the log in hand."""

    read_at: Callable[[str, str], list[Draft] | None]
    """The runs at a local path, by the reader of that name. None if it fails."""
    prefix: str = ""
    """`--name`, outside which no run is taken."""
    outside_readers: frozenset[str] = frozenset()
    names: set[str] = field(default_factory=set)
    run_paths: set[Segments] = field(default_factory=set)
    folders: dict[int, Segments] = field(default_factory=dict)
    """With `names` and `run_paths`, of all logs that the command found. These are homes by inode."""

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
    """Its own log's first."""
    sources = [
        draft.run.source,
        *(h.source for h in draft.fingerprints),
        *draft.merged_files.values(),
    ]
    places = (place for fingerprint in draft.fingerprints for place, _, _ in fingerprint.files)
    sources += [place.origin for place in places if not sources[0].startswith(place.origin)]
    return [LogLocation.parse(as_in_mark(source)) for source in dict.fromkeys(sources) if source]
