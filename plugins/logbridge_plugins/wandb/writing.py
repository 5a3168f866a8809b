"""Writes the run files that `wandb sync` uploads, in version 0 of the format.

    run  [metric...]  history...  summary  summary (the ledger)  exit

The exit record ends with the ledger's offset, so a look-up reads two small records and an append
overwrites just those.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, Literal

from logbridge import Content, Run, Series
from logbridge_plugins.wandb import framing
from logbridge_plugins.wandb.attached import indexed
from logbridge_plugins.wandb.ledger import Ledger
from logbridge_plugins.wandb.media import Carried
from logbridge_plugins.wandb.messages import Record
from logbridge_plugins.wandb.names import (
    ADDED_AXIS,
    LEDGER_KEY,
    Project,
    display_name,
    encodable,
    group_name,
    stored_key,
    tag_texts,
)
from logbridge_plugins.wandb.rows import Timeline, as_later_rows, history_records
from logbridge_plugins.wandb.settings import nested

OFFSET_DIGITS = 16
# The SDK exits with 255 on Ctrl-C.
EXIT_CODES = {"finished": 0, "running": 0, "failed": 1, "killed": 255}
_YEAR_9999 = 253_370_764_800


@dataclass(frozen=True)
class Piece:
    """What one file adds to a run."""

    run: Run
    timeline: Timeline
    ledger: Ledger
    project: Project
    run_id: str
    title: str
    tags: Sequence[str]
    notes: str
    sequel: int = 0
    """How many files of this run come before. A later one resumes the run."""
    former_results: Sequence[str] = ()
    earlier_summary: Mapping[str, Any] = field(default_factory=dict)
    """`wandb sync` sends a whole summary, which for a resumed run holds only what the file says."""
    part: Literal["whole", "opening", "closing"] = "whole"
    """The last two have no rows. An opening has no closing ledger, so it never passes for whole."""
    added: Run | None = None
    """The rows of `--into`, which follow the others."""
    added_summary: Mapping[str, float] = field(default_factory=dict)
    definitions: Sequence[Any] = ()
    """The run's earlier `MetricRecord`s. A resume keeps only those that it states again."""
    is_foreign: bool = False
    """It adds to another's run, which gets no ledger."""
    carried: Carried | None = None

    @classmethod
    def of(
        cls,
        run: Run,
        project: Project,
        run_id: str,
        before: Ledger | None = None,
        files: Mapping[str, Content] = {},
    ) -> Piece:
        """`before` and `files` are those of the run that this is appended to."""
        timeline, carried = Timeline.of(run), None
        if run.attachments:
            carried = Carried(run, indexed(files, before) if before else (), files)
            timeline = timeline.with_steps(carried.times(), run.start)
        ledger = Ledger.of(run, timeline, before)
        if carried:
            media = list(dict.fromkeys([*ledger.media, *carried.keys]))
            ledger = replace(ledger, attached=carried.count, media=media)
        title, tags = display_name(ledger.title or run.name), tag_texts(run.tags)
        piece = cls(run, timeline, ledger, project, run_id, title, tags, encodable(run.notes))
        piece = replace(piece, carried=carried)
        if before is None:
            return piece
        former = sorted(before.results.keys() - {*run.results, *ledger.metrics, *ledger.summary})
        return replace(piece, former_results=former)

    def adding(self, new: Mapping[str, Series], stored: Mapping[str, Series] = {}) -> Piece:
        """With the metrics of `--into`, of which the run has the `stored` points already."""
        if not new:
            return self
        before = self.ledger
        added = as_later_rows(new, before.last_step + 1)
        count = len(added.metrics[ADDED_AXIS])
        ledger = replace(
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
        return replace(self, ledger=ledger, added=added, added_summary=summary)

    def closing(self) -> Piece:
        """Resumes the run, for everything but the rows."""
        return replace(self, part="closing", sequel=1)

    def save_files(self, folder: Path, *, may_link: bool = False) -> None:
        """`folder` is that of the run file."""
        if self.carried and self.part == "whole":
            self.carried.save(str(folder / "files"), may_link=may_link)

    @property
    def start(self) -> float:
        """`wandb sync` takes the files of one run in the order of their starts."""
        return start_of(self.ledger) + self.sequel


def start_of(ledger: Ledger) -> float:
    return min(max(ledger.start, 0), _YEAR_9999)


def runtime_of(ledger: Ledger) -> int:
    return int(min(max(ledger.end - ledger.start, 0), 2**31 - 1))


def group_of(ledger: Ledger) -> str:
    """W&B has no parents, so children make up a group."""
    return group_name(ledger.group or ledger.parent)


def job_type_of(ledger: Ledger) -> str:
    return group_name(ledger.job_type, length=64)


def write_file(file: IO[bytes], piece: Piece) -> None:
    file.write(framing.HEADER)
    _write(file, [_run_record(piece, opening=True), *_axis_records(piece.ledger.axis)])
    _write(file, (Record(metric=each) for each in piece.definitions))
    if piece.part == "opening":
        _write(file, [Record(exit={"not_complete": True}, control={"mailbox_slot": "exit"})])
    else:
        _write_body(file, piece)


def extend_file(file: IO[bytes], piece: Piece, before: Ledger) -> None:
    """Write from the file's position, which is that of its ledger."""
    is_retold = (before.tags, before.notes) != (piece.ledger.tags, piece.ledger.notes)
    # With no rows, it may be the group that is new.
    if is_retold or (piece.run.group and not piece.run.metrics):
        _write(file, [_run_record(piece, opening=False)])
    # `wandb sync` ignores the config in any run record but the first.
    if piece.run.config:
        _write(file, [Record(config=_changes(nested(piece.run.config)))])
    _write_body(file, piece)


def _write_body(file: IO[bytes], piece: Piece) -> None:
    ledger = piece.ledger
    if piece.part == "whole":
        for batch in history_records(piece.run, piece.timeline, ledger.start, ledger.axis):
            if piece.carried:
                _write_with_cells(file, batch, piece.carried)
            else:
                file.write(framing.framed(batch, file.tell()))
        for path in piece.carried.paths() if piece.carried else ():
            _write(file, [Record(files={"files": [{"path": path}]})])
    _write(file, _added_axis_records(ledger.added))
    if piece.part == "whole" and piece.added:
        for batch in history_records(piece.added, Timeline.of(piece.added), ledger.start, ""):
            file.write(framing.framed(batch, file.tell()))
    gone = [{"key": stored_key(name, ledger.axis)} for name in piece.former_results]
    _write(file, [Record(summary=_changes(_summary(piece)) | {"remove": gone})])
    ending = {
        "exit_code": EXIT_CODES[ledger.status],
        "runtime": runtime_of(ledger),
        "not_complete": ledger.status == "running",
    }
    offset = f"{file.tell():0{OFFSET_DIGITS}x}"
    last = Record(exit=ending, control={"mailbox_slot": "exit"}, uuid=offset)
    closing = [] if piece.is_foreign else [Record(summary=_changes({LEDGER_KEY: ledger.text()}))]
    _write(file, [*closing, last])


def _write_with_cells(file: IO[bytes], rows: Iterable[bytes], carried: Carried) -> None:
    for row in map(Record.FromString, rows):
        for item in _changes(carried.cells(row.history.step.num))["update"]:
            row.history.item.add(**item)
        _write(file, [row])


def _write(file: IO[bytes], records: Iterable[Any]) -> None:
    file.write(framing.framed((record.SerializeToString() for record in records), file.tell()))


def _run_record(piece: Piece, opening: bool) -> Any:
    config = nested(piece.run.config)
    if opening and not piece.sequel:
        config[LEDGER_KEY] = replace(piece.ledger, metrics=[]).text()
    fraction, seconds = math.modf(piece.start)
    run = {
        "run_id": piece.run_id,
        "entity": piece.project.entity,
        "project": piece.project.name,
        "display_name": piece.title,
        "run_group": group_of(piece.ledger) or group_name(piece.run.group),
        "job_type": job_type_of(piece.ledger),
        "tags": piece.tags,
        "notes": piece.notes,
        "config": _changes(config),
        "start_time": {"seconds": int(seconds), "nanos": int(fraction * 1e6) * 1000},
        "resume": bool(piece.sequel),
    }
    # Without a mailbox slot, some versions of `wandb sync` wait for ever.
    return Record(run=run, control={"mailbox_slot": "run"})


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
    run, ledger, timeline = piece.run, piece.ledger, piece.timeline
    taken = {*ledger.metrics, *ledger.summary}
    values = {name: value for name, value in run.results.items() if name not in taken}
    values |= {name: float(s.values[-1]) for name, s in run.metrics.items() if s.steps[-1] >= 0}
    values |= {name: float(s.values[-1]) for name, s in run.summary.items()}
    values |= piece.added_summary
    gone = {"_wandb", *(stored_key(n, ledger.axis) for n in piece.former_results)}
    gone |= set() if piece.is_foreign else {LEDGER_KEY}
    summary = {key: value for key, value in piece.earlier_summary.items() if key not in gone}
    summary |= {stored_key(name, ledger.axis): value for name, value in values.items()}
    summary |= piece.carried.summary() if piece.carried else {}
    if len(timeline.steps):
        time = float(timeline.times[-1])
        summary |= {"_step": ledger.last_step, "_timestamp": time}
        summary |= {"_runtime": round(time - ledger.start, 6)}
        summary |= {ledger.axis: int(timeline.steps[-1])} if ledger.axis else {}
    return summary | ({"_step": ledger.last_step} if piece.added else {})


def _changes(values: Mapping[str, Any]) -> dict[str, Any]:
    items = values.items()
    return {"update": [{"key": encodable(k), "value_json": json.dumps(v)} for k, v in items]}
