"""Writes the run files that `wandb sync` uploads, in version 0 of the format.

    run  [metric...]  history...  summary  summary (the manifest)  exit

The exit record ends with the manifest's offset, so a look-up reads two small records and an append
overwrites just those.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from logbridge import Content, Run, Series
from logbridge_plugins.wandb.folder_names import folder_name
from logbridge_plugins.wandb.layout.manifest import Manifest
from logbridge_plugins.wandb.layout.media import AttachmentPlan, indexed
from logbridge_plugins.wandb.layout.names import (
    ADDED_AXIS,
    MANIFEST_KEY,
    Project,
    display_name,
    encodable,
    group_name,
    stored_key,
    tag_texts,
)
from logbridge_plugins.wandb.layout.rows import Timeline, as_later_rows, history_records
from logbridge_plugins.wandb.layout.settings import nested
from logbridge_plugins.wandb.runfile import framing
from logbridge_plugins.wandb.runfile.beside_rows import records_beside_rows
from logbridge_plugins.wandb.runfile.messages import Record

OFFSET_DIGITS = 16
RUN_SLOT = "run"
"""The SDK takes a random one, so this also tells logbridge's files from its files."""
# The SDK exits with 255 on Ctrl-C.
EXIT_CODES = {"finished": 0, "running": 0, "failed": 1, "killed": 255}
_YEAR_9999 = 253_370_764_800


@dataclass(frozen=True)
class Piece:
    """What one run file adds to a run: all of it, or an append."""

    run: Run
    timeline: Timeline
    manifest: Manifest
    project: Project
    run_id: str
    title: str
    tags: Sequence[str]
    notes: str
    group: str = ""
    job_type: str = ""
    sequel: int = 0
    """How many files of this run come before. A later one resumes the run."""
    former_results: Sequence[str] = ()
    """Results that the log no longer has, to remove from the summary."""
    earlier_summary: Mapping[str, Any] = field(default_factory=dict)
    """A resume replaces the whole summary, so the file must repeat this."""
    edited_summary: Mapping[str, Any] = field(default_factory=dict)
    """What people have put in place of logbridge's values, and so stays."""
    has_rows: bool = True
    added: Run | None = None
    """The rows of `--into`, which follow the others."""
    added_summary: Mapping[str, float] = field(default_factory=dict)
    definitions: Sequence[Any] = ()
    """The run's earlier `MetricRecord`s. A resume keeps only those that it states again."""
    is_foreign: bool = False
    """It adds to another's run, which gets no manifest."""
    attachment_plan: AttachmentPlan | None = None

    @classmethod
    def of(
        cls,
        run: Run,
        project: Project,
        run_id: str,
        before: Manifest | None = None,
        files: Mapping[str, Content] = {},
    ) -> Piece:
        """`before` and `files` are those of the run that this is appended to."""
        timeline, attachment_plan = Timeline.of(run), None
        if run.attachments:
            attachment_plan = AttachmentPlan(
                run, run_id, indexed(files, before) if before else (), files
            )
            timeline = timeline.with_steps(attachment_plan.times(), run.start)
        manifest = Manifest.of(run, timeline, before)
        if attachment_plan:
            media = list(dict.fromkeys([*manifest.media, *attachment_plan.keys]))
            manifest = replace(manifest, attached=attachment_plan.count, media=media)
        title, tags = display_name(manifest.title or run.name), tag_texts(run.tags)
        piece = cls(run, timeline, manifest, project, run_id, title, tags, encodable(run.notes))
        group, job_type = group_of(manifest) or group_name(run.group), job_type_of(manifest)
        piece = replace(piece, group=group, job_type=job_type, attachment_plan=attachment_plan)
        if before is None:
            return piece
        former = sorted(
            before.results.keys() - {*run.results, *manifest.metrics, *manifest.summary}
        )
        return replace(piece, former_results=former)

    def adding(self, new: Mapping[str, Series], stored: Mapping[str, Series] = {}) -> Piece:
        """With the `new` points of `--into` too. The run has the `stored` ones already."""
        if not new:
            return self
        before = self.manifest
        added = as_later_rows(new, before.last_step + 1)
        count = len(added.metrics[ADDED_AXIS])
        manifest = replace(
            before,
            rows=before.rows + count,
            first_step=max(before.first_step, 0),
            last_step=before.last_step + count,
            added=list(dict.fromkeys([*before.added, *new])),
        )
        summary = {
            name: float(series.values[-1])
            for name, series in new.items()
            if name not in stored or series.steps[-1] > stored[name].steps[-1]
        }
        return replace(self, manifest=manifest, added=added, added_summary=summary)

    def closing(self) -> Piece:
        """Resumes the run, for everything but the rows."""
        return replace(self, has_rows=False, sequel=1)

    def save_files(self, folder: Path, *, may_link: bool = False) -> None:
        """`folder` is that of the run file."""
        if self.attachment_plan and self.has_rows:
            self.attachment_plan.save(str(folder / "files"), may_link=may_link)

    @property
    def start(self) -> float:
        """`wandb sync` takes the files of one run in the order of their starts."""
        return start_of(self.manifest) + self.sequel

    @property
    def folder(self) -> str:
        return folder_name(self.run_id, start_of(self.manifest), self.sequel)


def start_of(manifest: Manifest) -> float:
    return min(max(manifest.start, 0), _YEAR_9999)


def runtime_of(manifest: Manifest) -> int:
    return int(min(max(manifest.end - manifest.start, 0), 2**31 - 1))


def group_of(manifest: Manifest) -> str:
    """W&B has no parents, so children make up a group."""
    return group_name(manifest.group or manifest.parent)


def job_type_of(manifest: Manifest) -> str:
    return group_name(manifest.job_type, length=64)


def write_file(file: IO[bytes], piece: Piece, folder: Path) -> None:
    """`folder` is where the file will lie."""
    file.write(framing.HEADER)
    _write(file, [_run_record(piece, opening=True), *_axis_records(piece.manifest.axis)])
    _write(file, (Record(metric=each) for each in piece.definitions))
    _write_body(file, piece, folder)


def changes_labels(piece: Piece, before: Manifest) -> bool:
    if (before.tags, before.notes) != (piece.manifest.tags, piece.manifest.notes):
        return True
    # With no rows, it may be the group that is new.
    return bool(piece.run.group and not piece.run.metrics)


def extend_file(file: IO[bytes], piece: Piece, before: Manifest, folder: Path) -> None:
    """Write from the file's position, which is that of its manifest."""
    if changes_labels(piece, before):
        _write(file, [_run_record(piece, opening=False)])
    # `wandb sync` ignores the config in any run record but the first.
    if piece.run.config:
        _write(file, [Record(config=_changes(nested(piece.run.config)))])
    _write_body(file, piece, folder)


def _write_body(file: IO[bytes], piece: Piece, folder: Path) -> None:
    manifest = piece.manifest
    if piece.has_rows and piece.attachment_plan:
        for record in records_beside_rows(piece.attachment_plan, piece.project, folder):
            _write(file, [record])
    if piece.has_rows:
        for batch in history_records(piece.run, piece.timeline, manifest.start, manifest.axis):
            if piece.attachment_plan:
                _write_with_cells(file, batch, piece.attachment_plan)
            else:
                file.write(framing.framed(batch, file.tell()))
        if piece.attachment_plan:
            for path in piece.attachment_plan.paths():
                _write(file, [Record(files={"files": [{"path": path}]})])
    _write(file, _added_axis_records(manifest.added))
    if piece.has_rows and piece.added:
        for batch in history_records(piece.added, Timeline.of(piece.added), manifest.start, ""):
            file.write(framing.framed(batch, file.tell()))
    gone = [{"key": stored_key(name, manifest.axis)} for name in piece.former_results]
    _write(file, [Record(summary=_changes(_summary(piece)) | {"remove": gone})])
    ending = {
        "exit_code": EXIT_CODES[manifest.status],
        "runtime": runtime_of(manifest),
        "not_complete": manifest.status == "running",
    }
    offset = f"{file.tell():0{OFFSET_DIGITS}x}"
    last = Record(exit=ending, control={"mailbox_slot": "exit"}, uuid=offset)
    closing = (
        [] if piece.is_foreign else [Record(summary=_changes({MANIFEST_KEY: manifest.text()}))]
    )
    _write(file, [*closing, last])


def _write_with_cells(
    file: IO[bytes], rows: Iterable[bytes], attachment_plan: AttachmentPlan
) -> None:
    for row in map(Record.FromString, rows):
        for item in _changes(attachment_plan.cells(row.history.step.num))["update"]:
            row.history.item.add(**item)
        _write(file, [row])


def _write(file: IO[bytes], records: Iterable[Any]) -> None:
    file.write(framing.framed((record.SerializeToString() for record in records), file.tell()))


def _run_record(piece: Piece, opening: bool) -> Any:
    config = nested(piece.run.config)
    # The server takes this before any row, so it shows that an append has begun.
    if opening and not piece.is_foreign:
        config[MANIFEST_KEY] = replace(piece.manifest, metrics=[]).text()
    fraction, seconds = math.modf(piece.start)
    run = {
        "run_id": piece.run_id,
        "entity": piece.project.entity,
        "project": piece.project.name,
        "display_name": piece.title,
        "run_group": piece.group,
        "job_type": piece.job_type,
        "tags": piece.tags,
        "notes": piece.notes,
        "config": _changes(config),
        "start_time": {"seconds": int(seconds), "nanos": int(fraction * 1e6) * 1000},
        "resume": bool(piece.sequel),
    }
    # Without a mailbox slot, some versions of `wandb sync` wait for ever.
    return Record(run=run, control={"mailbox_slot": RUN_SLOT})


def _axis_records(axis: str) -> Iterator[Any]:
    """As the Trainer's callback calls `define_metric`."""
    if axis:
        yield Record(metric={"name": axis, "options": {"defined": True}})
        options = {"step_sync": True, "defined": True}
        yield Record(metric={"glob_name": "*", "step_metric": axis, "options": options})


def _added_axis_records(names: Sequence[str]) -> Iterator[Any]:
    defined = {"defined": True}
    if names:
        yield Record(metric={"name": ADDED_AXIS, "options": defined})
    for key in map(stored_key, names):
        yield Record(metric={"name": key, "step_metric": ADDED_AXIS, "options": defined})


def _summary(piece: Piece) -> dict[str, Any]:
    run, manifest, timeline = piece.run, piece.manifest, piece.timeline
    taken = {*manifest.metrics, *manifest.summary}
    values = {name: value for name, value in run.results.items() if name not in taken}
    values |= {name: float(s.values[-1]) for name, s in run.metrics.items() if s.steps[-1] >= 0}
    values |= {name: float(s.values[-1]) for name, s in run.summary.items()}
    values |= piece.added_summary
    gone = {"_wandb", *(stored_key(n, manifest.axis) for n in piece.former_results)}
    gone |= set() if piece.is_foreign else {MANIFEST_KEY}
    summary = {key: value for key, value in piece.earlier_summary.items() if key not in gone}
    summary |= {stored_key(name, manifest.axis): value for name, value in values.items()}
    summary |= piece.attachment_plan.summary() if piece.attachment_plan else {}
    summary |= piece.edited_summary
    if len(timeline.steps):
        time = float(timeline.times[-1])
        summary |= {"_step": manifest.last_step, "_timestamp": time}
        summary |= {"_runtime": round(time - manifest.start, 6)}
        summary |= {manifest.axis: int(timeline.steps[-1])} if manifest.axis else {}
    return summary | ({"_step": manifest.last_step} if piece.added else {})


def _changes(values: Mapping[str, Any]) -> dict[str, Any]:
    items = values.items()
    return {"update": [{"key": encodable(k), "value_json": json.dumps(v)} for k, v in items]}
