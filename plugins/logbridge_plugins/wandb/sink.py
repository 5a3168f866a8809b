"""Weights & Biases as a destination: its server if the user is logged in, else its folder."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

from logbridge import (
    Attachment,
    AttachmentKind,
    Existing,
    Held,
    LiveRun,
    LiveStyle,
    LogbridgeError,
    Run,
    Sink,
    UsageError,
)
from logbridge_plugins.place import LABELS

if TYPE_CHECKING:
    from logbridge_plugins.wandb.folder.store import FolderStore
    from logbridge_plugins.wandb.server.store import ServerStore

_WAIT_SECONDS = 60
_TRAINERS_TOTALS = (
    "train_loss", "train_runtime", "train_samples_per_second", "train_steps_per_second",
    "total_flos",
)  # fmt: skip


class WandbSink(Sink):
    """W&B run files under wandb/, or the server when you are logged in."""

    name = "wandb"
    options = {"wait": f"seconds that the server gets to show an upload (default {_WAIT_SECONDS})"}
    carries = get_args(AttachmentKind)
    adds_later = ("config", "group", "attachments")
    notices_added_points = True
    live_styles = {
        "trainer": LiveStyle(names={k: k for k in _TRAINERS_TOTALS}, axis="train/global_step"),
        "lightning": LiveStyle(axis="trainer/global_step"),
        "keras": LiveStyle(names={"*": "epoch/*"}, axis="epoch/epoch"),
        "xgboost": LiveStyle(axis="epoch"),
        "lightgbm": LiveStyle(names={"* *": "*_*", "*'s *": "*_*"}, axis="iteration"),
    }

    def project_named(self, name: str) -> str:
        from logbridge_plugins.wandb.layout.names import project_named

        return project_named(name)

    def open(self) -> None:
        from logbridge_plugins.wandb import sdk
        from logbridge_plugins.wandb.folder.store import FolderStore
        from logbridge_plugins.wandb.layout.names import Project
        from logbridge_plugins.wandb.server.login import find_login, is_offline, run_folder

        wait = self.target.options.get("wait", str(_WAIT_SECONDS))
        if not wait.isdecimal():
            raise UsageError("-o wandb.wait must be a whole number of seconds")
        sdk.require()
        text = self.target.project or os.environ.get("WANDB_PROJECT") or "logbridge"
        project, root = Project.parse(text), run_folder(self.target.where)
        folder = FolderStore(root, project)
        self._store: FolderStore | ServerStore = folder
        login = None if is_offline() or sdk.too_old() else find_login()
        if login:
            from logbridge_plugins.wandb.server.store import ServerStore

            self._store = ServerStore(login, project, folder, int(wait))
        self.address, self.paths = self._store.address, [str(root)]
        self.reads_back = (*self._store.reads_back, *LABELS)
        self.lock_file = "" if login else str(root.resolve() / ".logbridge.lock")

    def is_at(self, source: str) -> bool:
        from logbridge_plugins.wandb.server.addresses import Address, is_address

        if is_address(source):
            return self._store.is_of_entity(Address.parse(source).entity)
        # Runs that are uploaded leave the folder as it is.
        return bool(self.lock_file) and super().is_at(source)

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        return self._store.find(names)

    def all_runs(self) -> Sequence[Held]:
        return self._store.all_runs()

    def live_runs(self, most: int) -> Sequence[LiveRun]:
        return self._store.live_runs(most)

    def locate_run(self, name: str) -> tuple[str, str]:
        return self._store.locate(name)

    def remove_run(self, held: Held) -> str:
        return self._store.remove(held)

    def edited_by_others(self, held: Held) -> Sequence[str]:
        return self._store.edited_by_others(held)

    def write(self, run: Run) -> None:
        self._store.store(run, None)

    def replace(self, run: Run, held: Held) -> None:
        self._store.store(run, held)

    def can_append(self, tail: Run, held: Held) -> bool:
        # A stored row cannot be added to, and W&B would renumber a second one at its step.
        last = held.handle.manifest.last_step
        beyond = not any(((s.steps >= 0) & (s.steps <= last)).any() for s in tail.metrics.values())
        beyond &= not any(a.step is not None and 0 <= a.step <= last for a in tail.attachments)
        # A closing figure has no row, so a curve that goes on from it would lack its first point.
        was_closing = tail.metrics.keys() & held.handle.manifest.summary
        return beyond and not was_closing and self._store.can_append(held)

    def append(self, tail: Run, held: Held) -> None:
        self._store.append(tail, held)

    def added_by_others(self, held: Held) -> Sequence[str]:
        return self._store.added_by_others(held)

    def existing(self, run: str, metrics: Sequence[str]) -> Existing | None:
        return self._store.existing(run, metrics, anywhere=not self.target.project)

    def add_metrics(self, points: Run, existing: Existing) -> None:
        self._store.add_metrics(points, existing)

    def added_metrics(self, held: Held) -> Collection[str]:
        return list(held.handle.manifest.added)

    def flush(self) -> Mapping[str, str]:
        return self._store.flush()

    def read(self, held: Held) -> Run:
        if held.mark is None:
            raise LogbridgeError("a run of this name is there that logbridge did not make")
        return self._store.read(held)

    def attachments(self, held: Held) -> Sequence[Attachment]:
        return self._store.attachments(held)

    def as_stored(self, run: Run) -> Run:
        from logbridge_plugins.wandb.layout.rows import as_stored
        from logbridge_plugins.wandb.runfile.read_back import comparable

        return replace(as_stored(run), config=comparable(run.config))

    def losses(self, run: Run) -> Sequence[str]:
        from logbridge_plugins.wandb.layout import media
        from logbridge_plugins.wandb.layout.names import changes
        from logbridge_plugins.wandb.layout.rows import moved_and_dropped

        moved, dropped = moved_and_dropped(run)
        notes = [
            f"W&B has no negative steps; points left out: {dropped:,}" if dropped else "",
            f"W&B keeps one time a step, the earliest; points moved: {moved:,}" if moved else "",
            "closing figures go to the run's summary, without step or time" if run.summary else "",
        ]
        return [*filter(None, notes), *changes(run), *media.renamed_files(run)]

    def view(self, metrics: Sequence[str]) -> str:
        return self._store.view()
