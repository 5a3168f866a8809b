"""Standard TensorBoard event files, one a run."""

from __future__ import annotations

import math
import os
import re
import shlex
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

import numpy as np

from logbridge import Held, LogbridgeError, Run, Series, Sink
from logbridge_plugins.tensorboard.layout import (
    LOCK_FILE,
    OWN_FILE,
    PART_FILE,
    file_name,
    folder_for,
    name_for,
    own_folders,
)
from logbridge_plugins.tensorboard.records import read_payloads
from logbridge_plugins.tensorboard.scalars import as_float32, scalar_records
from logbridge_plugins.tensorboard.seal import Seal, last_seal


@dataclass(frozen=True)
class _Files:
    folder: Path
    own: list[Path]
    """Oldest first. All but the last are empty, unless a replacement was cut off."""
    seal: Seal | None


class TensorBoardSink(Sink):
    """Event files in a log directory (default tb_logs)."""

    name = "tensorboard"
    reads_back = ("config", "status", "start", "end")

    def open(self) -> None:
        where = self.target.where or "tb_logs"
        if "://" in where:
            raise LogbridgeError(f"{where} is no local folder; import locally, then copy it there")
        self._logdir = Path(where).expanduser()
        project = folder_for(self.target.project) if self.target.project else ""
        self._root = self._logdir.resolve() / project
        self.address, self.paths = str(self._root), [str(self._logdir)]
        self.lock_file = str(self._logdir.resolve() / LOCK_FILE)

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        return {
            name: held for name in names if (held := _held(name, self._root / folder_for(name)))
        }

    def all_runs(self) -> Sequence[Held]:
        runs = []
        for folder in sorted(own_folders(self._root)):
            with suppress(OSError, ValueError):
                held = _held(name_for(folder.relative_to(self._root)), folder)
                if held and held.mark is not None:
                    runs.append(held)
        return runs

    def write(self, run: Run) -> None:
        folder = self._root / folder_for(run.name)
        emptied = _own_files(folder)
        self._store(run, folder, emptied)

    def replace(self, run: Run, held: Held) -> None:
        self._store(run, held.handle.folder, held.handle.own)

    def append(self, tail: Run, held: Held) -> None:
        with held.handle.own[-1].open("r+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            try:
                for records in _body(tail, held.handle.seal):
                    view = memoryview(records)
                    while view:
                        view = view[file.write(view) :]
            except BaseException:
                file.truncate(size)
                raise

    def added_by_others(self, held: Held) -> Sequence[str]:
        return [
            path.name
            for path in sorted(held.handle.folder.iterdir())
            if path.is_file() and path not in held.handle.own and not path.name.startswith(".")
        ]

    def read(self, held: Held) -> Run:
        from logbridge_plugins.tensorboard.events import Events

        events = Events()
        for path in _event_files(held.handle.folder):
            with path.open("rb") as stream:
                # Points beyond damage must count as missing: TensorBoard does not show them.
                events.read(read_payloads(stream))
        # HParams could show a status and an end, but only the first, which an append outdates.
        kept = held.handle.seal.kept if held.handle.seal else {}
        start = events.session_start
        return Run(
            name=held.name,
            metrics=events.series(),
            config=events.shown_hparams or {},
            status=kept.get("status", "finished"),
            start=kept.get("start", math.nan) if start is None else start,
            end=kept.get("end", math.nan),
        )

    def as_stored(self, run: Run) -> Run:
        from logbridge_plugins.tensorboard.metadata import stored_settings

        def rounded(named: Mapping[str, Series]) -> dict[str, Series]:
            return {
                n: replace(s, values=as_float32(s.values).astype(float)) for n, s in named.items()
            }

        return replace(
            run,
            metrics=rounded(run.metrics),
            summary=rounded(run.summary),
            config=stored_settings(run),
        )

    def losses(self, run: Run) -> Sequence[str]:
        """Rounding to seven digits touches every run, so only worse than that is named."""
        notes = []
        spoiled = [
            name for name, series in {**run.metrics, **run.summary}.items() if _spoiled(series)
        ]
        if spoiled:
            notes.append(f"float32 cannot hold some values of {', '.join(spoiled[:5])}")
        if (folder := folder_for(run.name).as_posix()) != run.name:
            notes.append(f"the run's folder is {folder}")
        return notes

    def view(self, metrics: Sequence[str]) -> str:
        others = [re.escape(name) for name in metrics if "loss" not in name.lower()]
        pattern = "|".join(["loss", *others[:6]])
        return (
            f"tensorboard --logdir {shlex.quote(str(self._logdir))}\n"
            f"then open http://localhost:6006/?tagFilter={quote(pattern, safe='')}#timeseries"
        )

    def _store(self, run: Run, folder: Path, old: list[Path]) -> None:
        # A running TensorBoard notices only a name that sorts later.
        last = OWN_FILE.fullmatch(old[-1].name) if old else None
        name = (
            file_name(max(run.start, int(last[1])), int(last[2]) + 1)
            if last
            else file_name(run.start, 0)
        )
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        part = folder / PART_FILE
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with part.open("wb") as file:
                file.writelines(_whole_file(run))
            part.replace(folder / name)
        except BaseException:
            with suppress(OSError):
                part.unlink(missing_ok=True)
                for path in made:
                    path.rmdir()
            raise
        # Its Python loader goes stale if the file it is reading vanishes, but not if it empties.
        for path in old[:-1]:
            path.unlink()
        for path in old[-1:]:
            os.truncate(path, 0)


def _held(name: str, folder: Path) -> Held | None:
    files = _event_files(folder)
    filled = [path for path in files if path.stat().st_size]
    if not filled:
        return None
    own = [path for path in files if OWN_FILE.fullmatch(path.name)]
    ours = [path for path in filled if path in own]
    seal, complete = last_seal(ours[-1]) if ours else (None, False)
    mark = seal.mark if seal else "" if ours else None
    complete = (complete and ours == own[-1:]) or not ours
    return Held(name=name, mark=mark, complete=complete, handle=_Files(folder, own, seal))


def _event_files(folder: Path) -> list[Path]:
    try:
        names = sorted(name for name in os.listdir(folder) if "tfevents" in name)
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [folder / name for name in names if (folder / name).is_file()]


def _own_files(folder: Path) -> list[Path]:
    return [path for path in _event_files(folder) if OWN_FILE.fullmatch(path.name)]


def _whole_file(run: Run) -> Iterator[bytes]:
    from logbridge_plugins.tensorboard import metadata

    yield metadata.opening(run)
    # With this, a file that loses its end is still known as ours.
    yield Seal(run.mark, complete=False).record(run.start)
    yield metadata.hparams(run)
    yield from _body(run, None)


def _body(run: Run, before: Seal | None) -> Iterator[bytes]:
    from logbridge_plugins.tensorboard import metadata

    card = zlib.crc32(metadata.card_text(run).encode("utf-8", "replace"))
    cards = before.kept.get("cards", 1) if before else 0
    if before is None or before.card != card:
        yield metadata.card(run, step=cards)
        cards += 1
    for group in [*run.groups(), *({name: series} for name, series in run.summary.items())]:
        yield from scalar_records(group)
    summary = [*(before.kept.get("summary", ()) if before else ()), *run.summary]
    kept = {
        "cards": cards,
        "summary": summary,
        "status": run.status,
        "start": run.start,
        "end": run.end,
    }
    kept |= {"tags": dict(run.tags), "notes": run.notes, "results": dict(run.results)}
    yield Seal(run.mark, True, card, kept).record(run.end)


def _spoiled(series: Series) -> bool:
    """Whether a value becomes zero or infinity, or a count becomes another."""
    stored = as_float32(series.values)
    at_risk = (stored == 0) | (np.abs(stored) >= 2**24)
    return bool((stored[at_risk] != series.values[at_risk]).any())
