"""Where the logs of the present command lie."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from logbridge._delivery.mark import cited
from logbridge._delivery.origins import Origin
from logbridge._finding.jobs import Input
from logbridge._run_names import Segments
from logbridge._shaping.draft import Draft


@dataclass
class Surroundings:
    """What a command knows beyond the log in hand."""

    read_at: Callable[[str, str], list[Draft] | None]
    """The runs at a local path, by the reader of that name. None if it fails."""
    prefix: str = ""
    """`--name`, outside which no run is taken."""
    outside_readers: frozenset[str] = frozenset()
    names: set[str] = field(default_factory=set)
    homes: set[Segments] = field(default_factory=set)
    folders: dict[int, Segments] = field(default_factory=dict)
    """With `names` and `homes`, of all logs that the command found. These are homes by inode."""

    def note_places(self, inputs: Sequence[Input]) -> None:
        origins = [Origin(cited(place.origin)) for given in inputs for place in given.places]
        self.homes = {origin.home for origin in origins}
        self.folders = {inode: each.home for each in origins if (inode := each.folder_number())}


def origins_of(draft: Draft) -> list[Origin]:
    """Its own log's first."""
    sources = [draft.run.source, *(h.source for h in draft.histories), *draft.parts.values()]
    places = (place for history in draft.histories for place, _, _ in history.files)
    sources += [place.origin for place in places if not sources[0].startswith(place.origin)]
    return [Origin.parse(cited(source)) for source in dict.fromkeys(sources) if source]
