"""The MLflow sink. Every command loads this module, so the work is imported in `open`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import get_args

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
from logbridge_plugins.mlflow.detect import is_store_url
from logbridge_plugins.place import LABELS


class MlflowSink(Sink):
    """An MLflow tracking URI (default MLFLOW_TRACKING_URI, else MLflow's own default)."""

    name = "mlflow"
    options = {"bulk": "`off` writes to a local SQLite database through MLflow's client"}
    reads_back = ("config", "status", "start", "end", *LABELS)
    carries = get_args(AttachmentKind)
    adds_later = ("config", "group", "attachments")
    holds_repeats = True
    live_styles = {
        "trainer": LiveStyle(names={"train/*": "*", "eval/*": "eval_*", "test/*": "test_*"}),
        "lightgbm": LiveStyle(names={"* *": "*-*", "*'s *": "*-*"}),
    }

    def open(self) -> None:
        from logbridge_plugins.mlflow import sdk
        from logbridge_plugins.mlflow.destination.experiment import Experiment
        from logbridge_plugins.mlflow.layout import encoding
        from logbridge_plugins.mlflow.stores.location import Location, default_uri

        bulk = self.target.options.get("bulk", "on")
        if bulk not in ("on", "off"):
            raise UsageError("-o mlflow.bulk must be on or off")
        self._location = Location.of(self.target.where or default_uri(self.target.sources))
        self.address, self.paths = self._location.address, self._location.outputs()
        self.lock_file = self._location.lock_file
        self.threads = 6 if self._location.is_server else 1
        sdk.require()
        project = self.target.project or "logbridge"
        if self._location.is_databricks and not project.startswith("/"):
            raise LogbridgeError(
                "Databricks names an experiment by its path in the workspace: add "
                f"--project /Users/YOUR_LOGIN/{project}, or --project /Shared/{project}"
            )
        connect = partial(self._location.store, bulk=bulk == "on")
        self._experiment = Experiment(connect, project, self._location.artifact_root)
        self._encoding = encoding

    def project_named(self, name: str) -> str:
        from logbridge_plugins.mlflow.destination.experiment import experiment_named

        return experiment_named(name)

    def is_at(self, source: str) -> bool:
        from logbridge_plugins.mlflow.stores.location import Location

        if is_store_url(source):
            theirs, ours = Location.of(source), self._location
            is_apart = (theirs.workspace or "default") != (ours.workspace or "default")
            return theirs.address == ours.address and not is_apart
        own = self._location.database or self._location.folder
        return bool(own and Path(source).resolve().is_relative_to(own))

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        return self._experiment.find(names)

    def all_runs(self) -> Sequence[Held]:
        return self._experiment.all_runs()

    def live_runs(self, most: int) -> Sequence[LiveRun]:
        return self._experiment.live_runs(most)

    def locate_run(self, name: str) -> tuple[str, str]:
        run_id = self._experiment.run_id(name)
        return run_id, self._location.page_of(self._experiment.id, run_id)

    def remove_run(self, held: Held) -> str:
        self._experiment.remove(held.handle)
        return ""

    def edited_by_others(self, held: Held) -> Sequence[str]:
        return self._experiment.edited_by_others(held.handle[-1])

    def write(self, run: Run) -> None:
        self._experiment.write(run, replacing=[])

    def replace(self, run: Run, held: Held) -> None:
        self._experiment.write(run, replacing=held.handle)

    def can_append(self, tail: Run, held: Held) -> bool:
        return self._experiment.can_append(tail, held.handle[-1])

    def append(self, tail: Run, held: Held) -> None:
        self._experiment.writer.append(tail, held.handle[-1])

    def added_by_others(self, held: Held) -> Sequence[str]:
        return self._experiment.added_by_others(held.handle)

    def existing(self, run: str, metrics: Sequence[str]) -> Existing | None:
        return self._experiment.existing(run, metrics, anywhere=not self.target.project)

    def add_metrics(self, points: Run, existing: Existing) -> None:
        self._experiment.add_metrics(points, existing.handle)

    def added_metrics(self, held: Held) -> Collection[str]:
        from logbridge_plugins.mlflow.layout.manifest import added_names

        return set(added_names(held.handle[-1].tags).values())

    def flush(self) -> Mapping[str, str]:
        return self._experiment.flush()

    def read(self, held: Held) -> Run:
        return self._experiment.read(held.name, held.handle[-1])

    def attachments(self, held: Held) -> Sequence[Attachment]:
        return self._experiment.attachments(held.handle[-1])

    def as_stored(self, run: Run) -> Run:
        return self._encoding.as_stored(run, self._experiment.shortened[run.name])

    def losses(self, run: Run) -> Sequence[str]:
        notes = self._encoding.losses(
            run, self._experiment.shortened[run.name], self._experiment.ignores_case
        )
        return notes + self._experiment.writer.file_notes.pop(run.name, [])

    def view(self, metrics: Sequence[str]) -> str:
        return self._location.view(self._experiment.id)
