"""The event files that logbridge keeps in one folder, and how they are replaced and extended."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from logbridge import Run
from logbridge_plugins.tensorboard.file_names import (
    ADDED_FILE,
    OWN_FILE,
    REPLACING_FILE,
    are_one_copy,
    file_name,
    folder_for,
    is_of_a_run,
    replacement_of,
    sequel_number,
    sequel_to,
)
from logbridge_plugins.tensorboard.manifest import Manifest, last_manifest
from logbridge_plugins.tensorboard.storage import Sizes, Storage


@dataclass(frozen=True)
class RunFiles:
    storage: Storage
    folder: PurePosixPath
    listing: Sizes
    own: Sizes
    """Oldest first. Those of replaced copies are empty, unless they are among `earlier`."""
    manifest: Manifest | None = None
    earlier: Sequence[str] = ()
    """The files of older copies that are still there."""
    is_whole: bool = False

    @classmethod
    def of(cls, storage: Storage, folder: PurePosixPath, listing: Sizes | None = None) -> RunFiles:
        listing = storage.files(folder) if listing is None else listing
        own = {name: listing[name] for name in sorted(listing) if OWN_FILE.fullmatch(name)}
        if not (filled := [name for name, size in own.items() if size]):
            return cls(storage, folder, listing, own)
        last = filled[-1]
        manifest, ends_complete = last_manifest(storage.endings(folder / last, own[last]))
        earlier = [file for file in filled if not are_one_copy(file, last)]
        has_all = len(filled) - len(earlier) == sequel_number(last) + 1 and last == list(own)[-1]
        is_whole = ends_complete and has_all and REPLACING_FILE not in listing
        return cls(storage, folder, listing, own, manifest, earlier, is_whole)

    @property
    def size(self) -> int:
        return sum(self.own.values())

    @property
    def is_part(self) -> bool:
        """It holds some curves of the run in the folder above."""
        return bool(self.manifest and self.manifest.kept.get("part"))

    @property
    def part_sizes(self) -> dict[str, int]:
        """As they were when the manifest was written."""
        return dict(self.manifest.kept.get("parts", {})) if self.manifest else {}

    def part(self, name: str) -> RunFiles:
        return RunFiles.of(self.storage, self.folder / folder_for(name))

    def parts(self) -> dict[str, RunFiles]:
        found = {name: self.part(name) for name in self.part_sizes}
        return {name: files for name, files in found.items() if files.is_part or not files.manifest}

    def event_files(self) -> list[str]:
        """Whoever wrote them, less a copy that a kill has left behind."""
        replaced = self.earlier if REPLACING_FILE in self.listing else ()
        filled = (name for name, size in sorted(self.listing.items()) if size)
        return [name for name in filled if is_of_a_run(name) and name not in replaced]

    def by_others(self) -> list[str]:
        names = sorted(self.storage.files(self.folder).keys() - self.own.keys())
        others = [n for n in names if not (n.startswith(".") or ADDED_FILE.fullmatch(n))]
        restored = () if REPLACING_FILE in self.listing else self.earlier
        return others + [f"the restored file {name}" for name in restored]

    def begin_replacing(self) -> None:
        if self.size:
            self.storage.create(self.folder / REPLACING_FILE, [b"\n"])

    def replace_with(self, records: Iterable[bytes], start: float) -> None:
        storage, folder, old = self.storage, self.folder, list(self.own)
        name = replacement_of(old[-1], start) if old else file_name(start, 0)
        storage.create(folder / name, records)
        # Its Python loader goes stale if the file it is reading vanishes, but not if it empties.
        for name in old[:-1]:
            try:
                storage.remove(folder / name)
            except PermissionError:
                # Windows does not remove a file that a reader has open.
                storage.empty(folder / name)
        for name in old[-1:]:
            storage.empty(folder / name)
        if self.size:
            storage.remove(folder / REPLACING_FILE)

    def extend(self, tail: Run, body: Iterable[bytes]) -> None:
        from logbridge_plugins.tensorboard.writing import sequel

        last, size = list(self.own.items())[-1]
        if self.storage.can_extend(size):
            self.storage.extend(self.folder / last, size, body)
        else:
            self.storage.create(self.folder / sequel_to(last), sequel(tail, self.is_part, body))

    def remove(self) -> None:
        """The newest file goes last, so that what a kill leaves is still known as ours."""
        extras = (n for n in self.listing if ADDED_FILE.fullmatch(n) or n == REPLACING_FILE)
        for name in (*extras, *self.own):
            self.storage.remove(self.folder / name)
        self.storage.remove_if_empty(self.folder)
