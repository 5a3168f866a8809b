"""Runs on a W&B server. Writes wait for `flush`, which uploads them and reads them back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from logbridge import Held, Run
from logbridge_plugins.wandb.client import Client, last_step, row_count
from logbridge_plugins.wandb.facts import with_server_facts
from logbridge_plugins.wandb.folder import SDK_FILES, Folder
from logbridge_plugins.wandb.ledger import Ledger
from logbridge_plugins.wandb.login import Login
from logbridge_plugins.wandb.names import (
    LEDGER_KEY,
    ROW_KEYS,
    Project,
    display_name,
    encodable,
    split_id,
    stored_key,
    tag_texts,
)
from logbridge_plugins.wandb.upload import Upload, carry_out, holds
from logbridge_plugins.wandb.writing import Piece

# Runs are found by name. One that somebody renamed is found by its id, if that is an early one
# or `all_runs` has seen it.
_GENERATIONS_ASKED = 5


@dataclass(frozen=True)
class _Stored:
    ledger: Ledger
    runs: list[Any]
    """Oldest generation first. There are several only if a replacement was cut off."""


class Server:
    # The service dates a run by its upload.
    reads_back = ("config", "status")

    def __init__(self, login: Login, project: Project, folder: Folder) -> None:
        self._client = Client(login, project)
        self._named, self._folder = project, folder
        self.address = f"{self._client.shown} (project {self._client.project})"
        self._uploads: list[Upload] = []
        self._page = ""
        self._listed_ids: dict[str, list[str]] = {}

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        ids = [self._named.run_id(name, n) for name in names for n in range(_GENERATIONS_ASKED)]
        ids += [run_id for name in names for run_id in self._listed_ids.get(name, ())]
        ours: dict[str, list[Any]] = {}
        others = set()
        by_stem = {self._named.stem(name): name for name in names}
        for run in self._client.runs(ids, [display_name(name) for name in names]):
            ledger = _ledger_of(run)
            if name := ledger.name if ledger else by_stem.get(split_id(run.id)[0]):
                ours.setdefault(name, []).append(run)
                self._page = self._page or run.url
            else:
                others.add(run.name)
        return {
            name: _held(name, ours[name]) if name in ours else Held(name=name, mark=None)
            for name in names
            if name in ours or display_name(name) in others
        }

    def all_runs(self) -> Sequence[Held]:
        ours: dict[str, list[Any]] = {}
        for run in self._client.imported_runs():
            if ledger := _ledger_of(run):
                ours.setdefault(ledger.name, []).append(run)
            elif self._named.stem(run.name) == split_id(run.id)[0]:
                ours.setdefault(run.name, []).append(run)
        self._listed_ids = {name: [run.id for run in runs] for name, runs in ours.items()}
        return [_held(name, runs) for name, runs in ours.items()]

    def store(self, run: Run, held: Held | None) -> None:
        old = held.handle.runs if held else []
        generation = split_id(old[-1].id)[1] + 1 if old else 0
        piece = Piece.of(run, self._client.project, self._named.run_id(run.name, generation))
        self._uploads.append(Upload(_with_additions(piece, old), doomed=list(old)))

    def can_append(self, held: Held) -> bool:
        return row_count(held.handle.runs[-1]) == int(held.handle.ledger.rows)

    def append(self, tail: Run, held: Held) -> None:
        (run,) = held.handle.runs
        piece = Piece.of(tail, self._client.project, run.id, held.handle.ledger)
        piece = replace(_with_additions(piece, [run]), title=run.name, sequel=1)
        self._uploads.append(Upload(piece))

    def added_by_others(self, held: Held) -> Sequence[str]:
        added: list[str] = []
        for run in held.handle.runs:
            added += _foreign_keys(run)
            added += [name for name in self._client.file_names(run) if name not in SDK_FILES]
        return added

    def flush(self) -> Mapping[str, str]:
        uploads, self._uploads = self._uploads, []
        if not uploads:
            return {}
        carry_out(uploads, self._client, self._folder.note_uploads)
        self._folder.retire([each.piece.run.name for each in uploads if each.arrived])
        self._page = self._page or next((each.arrived.url for each in uploads if each.arrived), "")
        return {each.piece.run.name: each.failure for each in uploads if each.failure}

    def read(self, held: Held) -> Run:
        run, ledger = held.handle.runs[-1], held.handle.ledger
        history = self._client.history(run, ledger.first_step)
        points = history.as_run(held.name, ledger, run.summary_metrics)
        return with_server_facts(points, run.config, run.state, ledger)

    def view(self) -> str:
        return self._page.rpartition("/runs/")[0]


def _ledger_of(run: Any) -> Ledger | None:
    """None for a run that logbridge did not make, though its config may be a copy of ours."""
    if not split_id(run.id)[0]:
        return None
    return Ledger.parse(run.summary_metrics.get(LEDGER_KEY)) or Ledger.parse(
        run.config.get(LEDGER_KEY)
    )


def _held(name: str, runs: list[Any]) -> Held:
    runs.sort(key=lambda run: split_id(run.id)[1])
    run, ledger = runs[-1], _ledger_of(runs[-1]) or Ledger()
    continued = last_step(run) > ledger.last_step and bool(_foreign_keys(run))
    complete = len(runs) == 1 and (holds(run, ledger) or continued)
    return Held(name=name, mark=ledger.mark, complete=complete, handle=_Stored(ledger, runs))


def _foreign_keys(run: Any) -> list[str]:
    """What others logged to the run. The ledger comes with the summary that it describes."""
    ledger = Ledger.parse(run.summary_metrics.get(LEDGER_KEY))
    if ledger is None:
        return []
    own = {stored_key(name, ledger.axis) for name in (*ledger.metrics, *ledger.summary)}
    own |= {stored_key(name, ledger.axis) for name in ledger.results}
    own |= {*ROW_KEYS, ledger.axis, LEDGER_KEY, "_wandb"}
    return [key for key in run.summary_metrics if key not in own]


def _with_additions(piece: Piece, old: Sequence[Any]) -> Piece:
    """Carry over the tags and notes that people gave the old runs."""
    tags, notes = list(piece.tags), piece.notes
    for run in old:
        ledger = _ledger_of(run) or Ledger()
        own = tag_texts(ledger.tags)
        tags += [tag for tag in run.tags or () if tag not in own]
        if run.notes and run.notes != encodable(ledger.notes):
            notes = run.notes
    return replace(piece, tags=list(dict.fromkeys(tags)), notes=notes)
