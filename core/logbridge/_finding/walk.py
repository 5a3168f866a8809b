"""Searches a folder for logs, reading no more than the head of any file."""

from __future__ import annotations

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from logbridge._finding.archives import archive_kind, open_archive
from logbridge._finding.detect import detect
from logbridge._finding.near_misses import near_miss
from logbridge._options import Options
from logbridge._plugins import Registry
from logbridge._reader import Reader
from logbridge._report import PassedOver
from logbridge._run_names import stem
from logbridge._source.place import Place
from logbridge._source.source import Source
from logbridge._vocabulary import names_a_log

# No built-in reader opens these.
_NO_LOGS = {
    "weights and pickles": "safetensors bin pt pth ckpt pkl pickle h5 hdf5 keras onnx gguf msgpack "
    "joblib pb distcp model",
    "data and media": "arrow tfrecord tfrecords png jpg jpeg gif webp bmp tif tiff svg pdf mp4 avi "
    "wav mp3 flac",
    "code and settings": "py pyc sh slurm sbatch c cc cpp cu h js html css yaml yml toml ini "
    "cfg jinja lock so",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, text in _NO_LOGS.items() for suffix in text.split()}
_TOOL_FOLDERS = re.compile(r"\..*|__pycache__|__MACOSX|node_modules|site-packages", re.DOTALL)
_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tar\.(gz|bz2|xz|zst))", re.IGNORECASE)
_SMALL_NPZ = 2**19
_LARGEST_TAR = 256 * 2**20


@dataclass(frozen=True)
class Found:
    place: Place
    reader: Reader
    root: Place | None
    """The folder that the user named, if the log was found inside one."""
    parts: Mapping[str, str] | None = None
    files: tuple[Place, ...] = ()
    """For a folder, what its reader reads."""
    imported: bool = False
    named: bool = False
    """The user named the file as well as its folder."""


Verdicts = dict[str, tuple[object, Found | None]]


@dataclass
class Walker:
    registry: Registry
    options: Options
    scratch: str
    outputs: set[str]
    """Real paths of this command's destinations."""
    warn: Callable[[str], None]
    fail: Callable[[Place, Exception], None]
    passed_over: Counter[str] = field(default_factory=Counter)
    remembered: Verdicts | None = None
    """While following: each file's verdict, kept for as long as the file does not change."""
    near_misses: list[PassedOver] = field(default_factory=list)
    named: set[str] = field(default_factory=set)
    """The real paths that the user gave."""
    _seen: set[str] = field(default_factory=set)

    def recognise(self, source: Source, reader: Reader, root: Place | None) -> Found:
        parts = reader.parts(source)
        files = tuple(file._place for file in reader.files(source)) if source.is_folder else ()
        imported = root is not None and reader.made_by_logbridge(source)
        return Found(
            source._place,
            reader,
            root,
            parts,
            files,
            imported,
            source.named and not source.is_folder,
        )

    def walk(self, root: Place) -> list[Found]:
        logs = list(self._walk(root))
        found = [log for log in logs if log.parts != {}]
        self.passed_over["stores with no run to import"] += len(logs) - len(found)
        originals = [log for log in found if not log.imported]
        if originals and len(originals) < len(found):
            self.passed_over["logbridge's own output"] += len(found) - len(originals)
        return originals or found

    def first_visit(self, place: Place) -> bool:
        identity = os.path.realpath(place.path) if place.fs is None else place.shown
        seen = identity in self._seen
        self._seen.add(identity)
        return not seen

    def _walk(self, root: Place) -> Iterator[Found]:
        claimed: set[str] = set()
        pending = [root]
        # Links wait, so that a run is named by its real path where both are in reach.
        links: deque[Place] = deque()
        while pending or links:
            place = pending.pop() if pending else links.popleft()
            if place.shown in claimed:
                continue
            if reason := self._reason_to_pass(place, root):
                self.passed_over[reason] += 1
                continue
            try:
                source = Source(
                    place, self.options.encoding, named=place is root or self._is_named(place)
                )
                if place.is_folder:
                    if log := self._folder_log(source, root, claimed):
                        yield log
                    for child in reversed([child._place for child in source.children()]):
                        is_link = child.fs is None and os.path.islink(child.path)
                        (links if is_link else pending).append(child)
                elif _ARCHIVE.fullmatch(place.name):
                    pending += self._archive(source)
                elif log := self._file_log(source, root):
                    yield log
            except Exception as error:
                self.fail(place, error)

    def _is_named(self, place: Place) -> bool:
        return len(self.named) > 1 and os.path.realpath(place.path) in self.named

    def _reason_to_pass(self, place: Place, root: Place) -> str | None:
        if place is not root:
            relative = "/".join(place.segments[len(root.segments) :])
            for glob in self.options.skip:
                if any(fnmatchcase(text, glob.rstrip("/")) for text in (relative, place.name)):
                    return "matched by --skip"
            if _TOOL_FOLDERS.fullmatch(place.name) and (place.is_folder or place.name[:2] == "._"):
                return "hidden or tool folders"
            if place.fs is None and os.path.realpath(place.path) in self.outputs:
                return "logbridge's own output"
        is_archive = place.is_folder and place.fs is not None and not place.path
        return None if is_archive or self.first_visit(place) else "seen by another path"

    def _folder_log(self, source: Source, root: Place, claimed: set[str]) -> Found | None:
        reader = detect(source, self.registry.readers, self.options, self.warn)
        if reader is None:
            return None
        log = self.recognise(source, reader, root)
        files = {file.shown for file in log.files}
        if files and files <= claimed:
            return None
        claimed |= files
        return log

    def _file_log(self, source: Source, root: Place) -> Found | None:
        place = source._place
        state = None
        if self.remembered is not None:
            state = place.size(), place.modified()
            known_state, known = self.remembered.get(place.shown, (None, None))
            if known_state == state:
                return known
        kind = _KIND_OF_SUFFIX.get(place.name.rpartition(".")[2].lower())
        kind = None if "tfevents" in place.name else kind
        # A data set may be many thousands of arrays, so most are judged by name.
        is_large_npz = place.name.endswith(".npz") and (place.size() or 0) > _SMALL_NPZ
        if (place.name.endswith(".npy") or is_large_npz) and not names_a_log(stem(place.name)):
            kind = "data and media"
        kind = None if source.named else kind
        readers = [r for r in self.registry.readers if not kind or r.origin != "logbridge"]
        reader = detect(source, readers, self.options, self.warn) if readers else None
        log = self.recognise(source, reader, root) if reader else None
        if log is None:
            # While following, the same files come by again and again.
            if self.remembered is None and (
                why := near_miss(place, self.registry, self.options, unopened=bool(kind))
            ):
                self.near_misses.append(PassedOver(path=place.shown, reason=why))
            self.passed_over[kind or "no logs"] += 1
        if self.remembered is not None:
            self.remembered[place.shown] = state, log
        return log

    def _archive(self, source: Source) -> list[Place]:
        place = source._place
        large = not place.name.lower().endswith(".zip") and (place.size() or 0) > _LARGEST_TAR
        kind = (
            None
            if large or place.label or self.remembered is not None
            else archive_kind(source.head)
        )
        if kind is None:
            self.passed_over["archives, which are read only when named"] += 1
            return []
        return [open_archive(place, kind, self.scratch)]
