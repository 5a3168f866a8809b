"""The mark that logbridge keeps with each run. contributing/stored-format.md has the format."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from logbridge._delivery.attachment_changes import digests
from logbridge._delivery.kept_zone import zone_of
from logbridge._delivery.log_location import LogLocation
from logbridge._delivery.spelling import Spelling
from logbridge._errors import LogbridgeError
from logbridge._model import Run
from logbridge._records.hashes import text_hash
from logbridge._run_names import is_checkpoint_result
from logbridge._runs.draft import Draft, Fingerprint, points_digest
from logbridge._sink import Held
from logbridge._source.log_file import LogFile
from logbridge._source.place import Place
from logbridge._trainings.forks import reached_its_end

VERSION = 1
_LISTED_SETTINGS = 200
_LISTED_FILES = 8
_SOURCE_LENGTH = 500
_NAME_LENGTH = 400
_GROUP_LENGTH = 200
_NO_PARENT = "none"
_RARE = (
    "attached", "structure", "parent", "proof", "counts", "written", "zone", "plan", "live",
    "supersedes", "launch", "command", "stopped",
)  # fmt: skip
_MOST_SUPERSEDED = 25


@dataclass(frozen=True, kw_only=True)
class Mark:
    version: int = VERSION
    source: str = ""
    flags: dict[str, str] = field(default_factory=dict)
    anchor: float | None = None
    points: str = ""
    rows: int = 0
    settled_rows: int = 0
    rows_hash: str = ""
    files: list[list[Any]] = field(default_factory=list)
    state: str = ""
    settings: str = ""
    stamp: str = ""
    code: str = ""
    siblings: list[str] = field(default_factory=list)
    name: str = ""
    reader: str = ""
    plugin: str = ""
    folder: int = 0
    ended: bool = True
    group: str = ""
    attached: dict[str, list[int]] = field(default_factory=dict)
    structure: str = ""
    parent: str = ""
    proof: str = ""
    counts: list[list[Any]] = field(default_factory=list)
    written: str = ""
    keeps: int | None = None
    zone: list[list[int]] = field(default_factory=list)
    plan: str = ""
    live: dict[str, Any] = field(default_factory=dict)
    batch: str = ""
    status: str = ""
    supersedes: str = ""
    launch: str = ""
    command: str = ""
    stopped: bool = False

    @classmethod
    def parse(cls, text: str) -> Mark:
        try:
            stored = json.loads(text)
            version = int(stored["version"])
            mark = cls(
                **{name: stored[name] for name in cls.__dataclass_fields__ if name in stored}
            )
            if version <= VERSION:
                mark._check()
        except (ValueError, KeyError, TypeError):
            raise LogbridgeError("its logbridge mark is damaged") from None
        if version > VERSION:
            raise LogbridgeError("a newer logbridge made it; upgrade to carry on with it")
        return mark

    @property
    def is_empty(self) -> bool:
        """The run had no metrics."""
        return not self.rows and self.points == f"{0:016x}"

    @property
    def was_text(self) -> bool:
        return any(size for size, _ in self.files)

    def _check(self) -> None:
        """Marks are compared with every log, so a damaged one must not get that far."""
        for name, blank in vars(Mark()).items():
            if name not in ("anchor", "keeps") and not isinstance(getattr(self, name), type(blank)):
                raise TypeError(name)
        if self.settled_rows and not re.fullmatch("[0-9a-f]{16}", self.rows_hash):
            raise ValueError(self.rows_hash)
        if not re.fullmatch("(?:[0-9a-f]{16})?", self.written) or type(self.keeps or 0) is not int:
            raise ValueError(self.written)
        rows = [(row, [str, str, int]) for row in self.counts]
        rows += [(row, [int, int]) for row in (*self.attached.values(), *self.zone)]
        if any(list(map(type, row)) != kinds for row, kinds in rows):
            raise TypeError(rows)
        Spelling.parse(self.live)

    def text(self) -> str:
        stated = {key: value for key, value in vars(self).items() if value or key not in _RARE}
        return json.dumps(stated, separators=(",", ":"))


def held_mark(held: Held | None) -> Mark | None:
    """None if there is no mark, or it cannot be read."""
    try:
        return Mark.parse(held.mark) if held and held.mark else None
    except LogbridgeError:
        return None


def as_in_mark(source: str) -> str:
    """A source as a mark spells it, which may be clipped."""
    return _clipped(source, _SOURCE_LENGTH)


def mark_for(draft: Draft, anchor: float | None) -> Mark:
    own = draft.fingerprints[0]
    settled = max(len(own.hashes) - own.open_rows, 0)
    listable = len(draft.siblings) < 100 and len(json.dumps(draft.siblings)) < 600
    return Mark(
        source=as_in_mark(draft.run.source),
        flags={flag: _clipped(value, 60) for flag, value in draft.flags.items()},
        anchor=draft.anchor_to_use(anchor),
        points=f"{draft.digest():016x}",
        rows=draft.row_count,
        settled_rows=settled,
        rows_hash=f"{own.hashes[settled - 1]:016x}" if settled else "",
        files=[[size, digest] for _, size, digest in own.files[-_LISTED_FILES:]],
        state=state_of(draft.run),
        settings=settings_of(draft.run.config),
        stamp=draft.stamp,
        code=draft.code_checksum,
        siblings=draft.siblings if listable else [],
        name=draft.run.name if len(json.dumps(draft.run.name)) <= _NAME_LENGTH else "",
        reader=_clipped(draft.run.reader, 60),
        plugin=_clipped(draft.plugin, 100),
        folder=next(
            filter(None, (LogLocation(h.source).folder_inode() for h in draft.fingerprints)), 0
        ),
        ended=reached_its_end(draft.run, draft.run.config, by_epoch=draft.by_epoch),
        group=draft.run.group if len(json.dumps(draft.run.group)) <= _GROUP_LENGTH else "",
        attached=digests(draft.run.attachments),
        structure=_structure_of(draft.run) if draft.migrated else "",
        parent=_parent_of(draft),
        proof=draft.proof,
        counts=draft.counts,
        zone=zone_of(draft),
        plan=_clipped(draft.plan, 60),
        live=draft.live,
        batch=draft.batch,
        status=draft.run.status,
        supersedes=draft.supersedes,
        launch=draft.launch_id,
        command=draft.launch.command if draft.launch else "",
        stopped=bool(draft.launch and draft.launch.stopped),
    )


def as_superseded(name: str, mark: Mark) -> str:
    """With its points, so that this holds neither for a run that grows nor for a namesake."""
    return f"{text_hash(json.dumps([name, mark.source, mark.points])):08x}"


def with_superseded(mark: Mark | None, hashes: Iterable[str]) -> str:
    known = mark.supersedes.split() if mark else []
    return " ".join([*dict.fromkeys([*known, *hashes])][-_MOST_SUPERSEDED:])


def _structure_of(run: Run) -> str:
    return f"{text_hash(json.dumps([run.title, run.group, run.job_type])):08x}"


def _parent_of(draft: Draft) -> str:
    if draft.run.parent:
        return f"{text_hash(draft.run.parent):08x}"
    return _NO_PARENT if draft.has_no_parent else ""


def structure_changed(old: Mark, new: Mark) -> bool:
    """What a command does not state, such as a parent that it does not read, is no change."""
    return new.structure not in ("", old.structure) or new.parent not in (
        "",
        old.parent or _NO_PARENT,
    )


def state_of(run: Run) -> str:
    state = json.dumps([run.status, run.results, run.tags, run.notes], sort_keys=True)
    return f"{text_hash(state):08x}"


def settings_of(config: Mapping[str, Any]) -> str:
    """A short hash for each setting, so that a changed one can be named, and one for the rest."""
    hashes = [_setting_hash(key, config[key]) for key in sorted(config)]
    rest = hashes[_LISTED_SETTINGS:]
    return "".join(hashes[:_LISTED_SETTINGS]) + (_setting_hash("", rest) if rest else "")


def changed_settings(config: Mapping[str, Any], mark: Mark) -> list[str]:
    known = _setting_hashes(mark)
    listed = sorted(config)[:_LISTED_SETTINGS]
    return [key for key in listed if _setting_hash(key, config[key]) not in known]


def settings_known_to(mark: Mark) -> Callable[[str, Any], bool]:
    """Tells whether a key had that value when the mark was made."""
    known = _setting_hashes(mark)
    return lambda key, value: _setting_hash(key, value) in known


def only_adds_settings(old: Mark, new: Mark) -> bool:
    return _setting_hashes(old) < _setting_hashes(new)


def keeps_settings(draft: Draft, mark: Mark) -> bool:
    return _setting_hashes(mark) <= _setting_hashes(Mark(settings=settings_of(draft.run.config)))


def altered_settings(draft: Draft, mark: Mark) -> list[str]:
    """As `changed_settings`, but none if the log has only gained some."""
    return [] if keeps_settings(draft, mark) else changed_settings(draft.run.config, mark)


def _setting_hashes(mark: Mark) -> set[str]:
    return {mark.settings[at : at + 6] for at in range(0, len(mark.settings), 6)}


def _setting_hash(key: str, value: Any) -> str:
    return f"{text_hash(json.dumps([key, value])):08x}"[:6]


def has_points(draft: Draft, mark: Mark) -> bool:
    """Whether the log gives exactly the imported points, and there are some."""
    return not mark.is_empty and mark.points == f"{draft.digest():016x}"


def tail_completes(tail: Run | None, draft: Draft, mark: Mark) -> bool:
    """Whether the imported points and the tail together are exactly the log's points."""
    if tail is None:
        return False
    return mark.points == f"{(draft.digest() - points_digest(tail)) % 2**64:016x}"


def only_grew(draft: Draft, mark: Mark) -> bool:
    """Whether the rows that were imported still give the imported points."""
    return tail_completes(draft.points_from_row(mark.rows), draft, mark)


def log_continues(draft: Draft, mark: Mark) -> bool:
    """Whether this log, or another of its training, begins with what the earlier import read."""
    if mark.is_empty:
        # With no rows to go by, the tracker's id tells, wherever its store now lies.
        if _stored_id(mark.source) == _stored_id(as_in_mark(draft.run.source)):
            return True
        is_stored = mark.source.endswith("]")
        return bool(mark.attached and not is_stored) and mark.attached == digests(
            draft.run.attachments
        )
    return any(begins_with_rows(h, mark) for h in draft.fingerprints) or any(
        begins_with_bytes(h, mark) for h in draft.fingerprints
    )


def begins_as_marked(fingerprint: Fingerprint, mark: Mark) -> bool:
    return begins_with_rows(fingerprint, mark) or begins_with_bytes(fingerprint, mark)


def _stored_id(source: str) -> str:
    """The id in `mlflow.db [<id>]`, else the whole source."""
    return source.rpartition(" [")[2] if source.endswith("]") else source


def has_all_files(draft: Draft, mark: Mark) -> bool:
    """Whether it is certain that each file which gave a stored point is still there."""
    if not mark.written and any(is_checkpoint_result(p.segments) for p in draft.places):
        # Such a mark does not say whether its run kept the results of pruned checkpoints.
        return False
    if len(mark.files) <= 1:
        return log_continues(draft, mark)
    lists_all = len(mark.files) < _LISTED_FILES
    return lists_all and any(begins_with_bytes(each, mark) for each in draft.fingerprints)


def begins_with_rows(fingerprint: Fingerprint, mark: Mark) -> bool:
    rows = mark.settled_rows
    return (
        0 < rows <= len(fingerprint.hashes)
        and f"{fingerprint.hashes[rows - 1]:016x}" == mark.rows_hash
    )


def begins_with_bytes(fingerprint: Fingerprint, mark: Mark) -> bool:
    """Later lines can change how earlier ones are read, as when a torn line is completed."""
    later_files = iter(fingerprint.files)
    return mark.was_text and all(
        any(
            digest == (whole if size == read else size < read and prefix_digest(place, size))
            for place, read, whole in later_files
        )
        for size, digest in mark.files
    )


def prefix_digest(place: Place, size: int) -> str:
    digest = hashlib.sha256()
    for chunk in LogFile(place).chunks():
        digest.update(chunk[:size])
        if (size := size - len(chunk)) <= 0:
            break
    return digest.hexdigest()[:32]


def _clipped(text: str, length: int) -> str:
    """At most about `length` characters as JSON. A hash keeps clipped texts distinct."""
    if len(json.dumps(text)) <= length:
        return text
    tail = text[-length:]
    while len(json.dumps(tail)) > length:
        tail = tail[1:]
    return f"({text_hash(text):08x})...{tail}"
