"""Searches a folder for logs, reading no more than the head of any file."""

from __future__ import annotations

import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from logbridge._files.archives import archive_kind, open_archive
from logbridge._files.detect import detect
from logbridge._files.file_types import arrays_of_metrics, kind_of
from logbridge._files.folder_cache import FolderCache, State, state_of
from logbridge._files.verdicts import Judge, Question, Verdict, reader_for
from logbridge._options import LogOptions, carried, hand_to
from logbridge._plugins import Registry
from logbridge._reader import Placement, Reader
from logbridge._report import PassedOver
from logbridge._rules_file.apply import Rules, is_skipped
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place, remote_key
from logbridge._source.source import Source, file_of

_TOOL_FOLDERS = re.compile(r"\..*|__pycache__|__MACOSX|node_modules|site-packages", re.DOTALL)
_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tar\.(gz|bz2|xz|zst))", re.IGNORECASE)
_LARGEST_TAR = 256 * 2**20


@dataclass(frozen=True)
class FoundLog:
    place: Place
    reader: Reader
    root: Place | None
    """The folder that the user named, if the log was found inside one."""
    parts: Mapping[str, str] | None = None
    """For a store: the id and name of each run."""
    files: tuple[Place, ...] = ()
    """For a folder, what its reader reads."""
    imported: bool = False
    """It is logbridge's own output."""
    named: bool = False
    """The user named the file as well as its folder."""
    options: LogOptions = field(default_factory=LogOptions, compare=False)
    versions: Mapping[str, str] = field(default_factory=dict, compare=False)
    placements: Mapping[str, Placement] | None = None
    """Only in a migration, as is `left_behind`, and only of a tracker."""
    left_behind: Mapping[str, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Detection:
    """What a file or folder turned out to be: a log, or none."""

    place: Place
    root: Place | None
    state: State
    """For a file in a folder, its state when it was judged."""
    log: FoundLog | None
    failed: bool = False


@dataclass
class SearchCache:
    """What `--follow` keeps from one search to the next."""

    listings: FolderCache
    detections: dict[str, Detection] = field(default_factory=dict)
    """By path or URL, those of the latest search."""
    earlier: dict[str, Detection] = field(default_factory=dict)

    def begin_search(self) -> None:
        self.earlier, self.detections = self.detections, {}
        self.listings.drop_unused()


@dataclass
class Walker:
    registry: Registry
    rules: Rules
    scratch: str
    outputs: set[str]
    """Real paths of this command's destinations."""
    warn: Callable[[str], None]
    fail: Callable[[Place, Exception], None]
    judge: Judge
    passed_over: Counter[str] = field(default_factory=Counter)
    cache: SearchCache | None = None
    near_misses: list[PassedOver] = field(default_factory=list)
    named: set[str] = field(default_factory=set)
    """The real paths that the user gave."""
    roots: list[Place] = field(default_factory=list)
    """The folders that were searched."""
    migrating: bool = False
    on_pass: Callable[[Place, str], None] = lambda place, reason: None
    _seen: set[str] = field(default_factory=set)
    _metric_arrays: set[str] = field(default_factory=set)
    _real_folders: dict[str, str] = field(default_factory=dict)

    def for_a_second_look(self) -> Walker:
        """A walker that has visited nothing, and adds no counts or failures to the report."""
        return replace(self, fail=lambda *_: None, passed_over=Counter(), roots=[], _seen=set())

    def recognise(self, source: Source, reader: Reader, root: Place | None) -> FoundLog:
        options = self.rules.options_at(file_of(source).place)
        source.carry, source.migrating = carried(options), self.migrating
        parts = reader.parts(source)
        files = (
            tuple(file_of(file).place for file in reader.files(source)) if source.is_folder else ()
        )
        imported = root is not None and reader.made_by_logbridge(source)
        log = FoundLog(
            file_of(source).place,
            reader,
            root,
            parts,
            files,
            imported,
            source.named and not source.is_folder,
            options,
            reader.versions(source) if parts else {},
            reader.placements(source) if self.migrating else None,
            reader.left_behind(source) if self.migrating else {},
        )
        if self.cache:
            self.cache.detections[source.path] = Detection(log.place, root, None, log)
        return log

    def detect_at(self, place: Place, root: Place) -> FoundLog | None:
        """What one file or folder below `root` is, whatever lies around it."""
        if place.is_folder:
            return self._folder_log(self._source(place, root), root, set())
        question = self._question(place, root)
        if self.cache:
            return self._cached_log(question, root, self.cache)
        return self._file_log(place, reader_for(question, self.registry), root)

    def walk(self, root: Place) -> list[FoundLog]:
        if self.cache and root.fs is None:
            root = replace(root, lister=self.cache.listings.children)
        self.roots.append(root)
        logs = list(self._judged(list(self._walk(root)), root))
        found = [log for log in logs if log.parts != {}]
        self.passed_over["stores with no run to import"] += len(logs) - len(found)
        if self.migrating and (trackers := [log for log in found if log.placements is not None]):
            self.passed_over["plain logs, which import takes"] += len(found) - len(trackers)
            found = trackers
            # Imported runs are a team's runs too, unless they are this very command's.
            if root.fs is not None or self._real_path(root) not in self.outputs:
                return found
        originals = [log for log in found if not log.imported]
        if originals and len(originals) < len(found):
            self.passed_over["logbridge's own output"] += len(found) - len(originals)
        return originals or found

    def first_visit(self, place: Place) -> bool:
        identity = self._real_path(place) if place.fs is None else place.shown
        if place.members and place.is_link:
            archive = place.shown.removesuffix(place.path)
            identity = f"{archive}{place.members.real_path(place.path)}"
        elif place.target:
            identity = place.shown.removesuffix(place.path) + place.target
        seen = identity in self._seen
        self._seen.add(identity)
        return not seen

    def _walk(self, root: Place) -> Iterator[FoundLog | Question]:
        """The folders that are logs, and the files, which are yet to be judged."""
        claimed: set[str] = set()
        pending = [root]
        # Links wait, so that a run is named by its real path where both are in reach.
        links: deque[Place] = deque()
        while pending or links:
            place = pending.pop() if pending else links.popleft()
            if place.shown in claimed:
                continue
            try:
                if reason := self._reason_to_pass(place, root):
                    self._pass_over(place, reason)
                    continue
                if place.is_folder:
                    source = self._source(place, root)
                    if log := self._folder_log(source, root, claimed):
                        yield log
                    children = self._children(source)
                    self._metric_arrays.update(each.shown for each in arrays_of_metrics(children))
                    for child in reversed(children):
                        (links if child.is_link else pending).append(child)
                elif _ARCHIVE.fullmatch(place.name):
                    pending += self._archive(self._source(place, root))
                else:
                    yield self._question(place, root)
            except Exception as error:
                self.fail(place, error)

    def _pass_over(self, place: Place, reason: str) -> None:
        self.passed_over[reason] += 1
        self.on_pass(place, reason)

    def _is_named(self, place: Place, root: Place) -> bool:
        if place is root or (not place.is_folder and self.rules.options_at(place).take):
            return True
        return len(self.named) > 1 and self._real_path(place) in self.named

    def _source(self, place: Place, root: Place) -> Source:
        file = LogFile(place, self.rules.options_at(place).encoding)
        return Source(file, named=self._is_named(place, root))

    def _question(self, place: Place, root: Place) -> Question:
        # An array's company speaks for it as the user would.
        named = self._is_named(place, root) or place.shown in self._metric_arrays
        return Question(
            place, self.rules.options_at(place), named, None if named else kind_of(place)
        )

    def _children(self, folder: Source) -> list[Place]:
        children = [file_of(child).place for child in folder.children()]
        if not (self.cache and file_of(folder).place.lister):
            return children
        counts, bulk = self.cache.listings.bulk(file_of(folder).place)
        self.passed_over.update(counts)
        return [child for child in children if child.name not in bulk]

    def _real_path(self, place: Place) -> str:
        """`realpath` asks about every folder on the way, which need not be done for each file."""
        folder, name = os.path.split(place.path)
        if os.path.islink(place.path):
            return os.path.realpath(place.path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        return os.path.join(self._real_folders[folder], name)

    def _reason_to_pass(self, place: Place, root: Place) -> str | None:
        if place is not root:
            if is_skipped(place, root.segments, self.rules.flags.skip):
                return "matched by --skip"
            if _is_hidden(place):
                return "hidden or tool folders"
            if self.rules.skips(place):
                return "matched by a rule's skip"
            where = self._real_path(place) if place.fs is None else remote_key(place.shown)
            if where in self.outputs:
                return "logbridge's own output"
        is_archive = place.is_folder and place.fs is not None and not place.path
        return None if is_archive or self.first_visit(place) else "seen by another path"

    def _folder_log(self, source: Source, root: Place, claimed: set[str]) -> FoundLog | None:
        options = self.rules.options_at(file_of(source).place)
        reader = detect(source, self.registry.readers, options, self.warn)
        if reader is None:
            return None
        log = self.recognise(source, reader, root)
        files = {file.shown for file in log.files}
        if files and files <= claimed:
            return None
        claimed |= files
        return log

    def _judged(self, found: list[FoundLog | Question], root: Place) -> Iterator[FoundLog]:
        questions = [each for each in found if isinstance(each, Question)]
        verdicts = self.judge([] if self.cache else questions)
        for each in found:
            if isinstance(each, FoundLog):
                yield each
                continue
            try:
                if self.cache:
                    log = self._cached_log(each, root, self.cache)
                else:
                    log = self._file_log(each.place, next(verdicts), root)
            except Exception as error:
                self.fail(each.place, error)
                continue
            if log:
                yield log
            else:
                self._pass_over(each.place, each.kind or "no logs")

    def _file_log(self, place: Place, verdict: Verdict | Exception, root: Place) -> FoundLog | None:
        if isinstance(verdict, Exception):
            raise verdict
        for warning in verdict.warnings:
            self.warn(warning)
        if verdict.near_miss:
            self.near_misses.append(PassedOver(path=place.shown, reason=verdict.near_miss))
        if not verdict.reader:
            return None
        source = self._source(place, root)
        hand_to(verdict.reader, source, self.rules.options_at(place))
        return self.recognise(source, self.registry.reader(verdict.reader), root)

    def _cached_log(self, question: Question, root: Place, cache: SearchCache) -> FoundLog | None:
        """While following, a detection is kept for as long as the file does not change."""
        if question.kind and not self.registry.outside_readers:
            return None
        place, url = question.place, question.place.url
        state = state_of(place.path) if place.fs is None else (place.size(), place.modified())
        known = cache.detections.get(url) or cache.earlier.get(url)
        if known and replace(known, log=None) == Detection(place, root, state, None):
            log = known.log
        else:
            # If it fails, the file is still watched, but the next search must try it again.
            cache.detections[url] = Detection(place, root, state, None, failed=True)
            log = self._file_log(place, reader_for(question, self.registry), root)
        cache.detections[url] = Detection(place, root, state, log)
        return log

    def _archive(self, source: Source) -> list[Place]:
        place = file_of(source).place
        large = not place.name.lower().endswith(".zip") and (place.size() or 0) > _LARGEST_TAR
        kind = None if large or place.label or self.cache is not None else archive_kind(source.head)
        if kind is None:
            self.passed_over["archives, which are read only when named"] += 1
            return []
        return [open_archive(place, kind, self.scratch)]


def _is_hidden(place: Place) -> bool:
    if not (_TOOL_FOLDERS.fullmatch(place.name) and (place.is_folder or place.name[:2] == "._")):
        return False
    return not (place.members and place.members.leads_to_all(place.path))
