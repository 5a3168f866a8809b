"""What logbridge needs of an MLflow store, however it is reached.

DatabaseStore   reads SQLite directly; `BulkStore` also writes to it
ServerStore     the REST API
ClientStore     `MlflowClient`, for all else; `FileStore` adapts it to a folder
RunFolder       reads one run of a file store
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from logbridge import Content, LogbridgeError
from logbridge_plugins.attachments.listing import Listing

ID_TAG = "logbridge.id"
COMPLETE_TAG = "logbridge.complete"
SHOWN_PREFIX = "logbridge."
PREFIX = "mlflow.logbridge."
"""Of our other tags. MLflow's pages hide those that begin with `mlflow.`."""
USER_TAG = "mlflow.user"
NAME_TAG = "mlflow.runName"
NOTES_TAG = "mlflow.note.content"
PARENT_TAG = "mlflow.parentRunId"
CHILD_ELSEWHERE = "a child run in another experiment"

Shortened = dict[str, int | None]
"""For each text that a store did not take whole, its stored length, or None if it is absent."""


class Points(NamedTuple):
    steps: NDArray[Any]
    values: NDArray[np.float64]
    milliseconds: NDArray[Any]

    @classmethod
    def of(cls, rows: Sequence[tuple[Any, Any, Any]]) -> Points:
        """From (step, value, timestamp) rows. SQLite lets a step be fractional."""
        steps, values, times = zip(*rows, strict=True) if rows else ((), (), ())
        return cls(np.array(steps), np.array(values, np.float64), np.array(times, np.float64))

    def by_step(self) -> Points:
        order = np.argsort(self.steps, kind="stable")
        return Points(*(column[order] for column in self))


@dataclass(frozen=True, kw_only=True)
class StoredRun:
    id: str
    name: str
    tags: Mapping[str, str]
    status: str = "FINISHED"
    start: int | None = None
    end: int | None = None
    artifact_uri: str = ""
    experiment: str = ""
    deleted: bool = False
    metric_keys: Sequence[str] = ()
    """This and the next two are where a store gives them anyway."""
    latest: Mapping[str, tuple[int, float, int]] = field(default_factory=dict)
    params: Mapping[str, str] | None = None
    outdated_tags: Sequence[str] = field(init=False)
    """The keys under which earlier releases stored tags that `tags` has under today's."""

    def __post_init__(self) -> None:
        ours = (key for key in self.tags if key.startswith(SHOWN_PREFIX) and ID_TAG in self.tags)
        outdated = [key for key in ours if key not in (ID_TAG, COMPLETE_TAG)]
        object.__setattr__(self, "outdated_tags", outdated)
        if outdated:
            others = {key: text for key, text in self.tags.items() if key not in outdated}
            object.__setattr__(self, "tags", {hidden(k): self.tags[k] for k in outdated} | others)

    @property
    def is_complete(self) -> bool:
        return self.tags.get(COMPLETE_TAG) == "true"


def hidden(tag: str) -> str:
    return PREFIX + tag.removeprefix(SHOWN_PREFIX)


class RefusedError(LogbridgeError):
    """The server or client will not do what was asked, or does not know how."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class DeniedError(LogbridgeError):
    """The server knows the account, and does not allow it this."""


class ArtifactsUnreachableError(LogbridgeError):
    """The store works, but the place where it keeps artifacts cannot be listed."""


class StoredExperiment(NamedTuple):
    id: str
    deleted: bool


class LoggedModel(NamedTuple):
    id: str
    name: str
    points: list[tuple[str, str, str, int, float, int]]
    """Run id, key, data set, step, value and timestamp. Each is among its run's points too."""


class Artifacts:
    def notes(self) -> Sequence[str]:
        """For the report, once files have been stored."""
        return ()

    def list(self) -> Listing:
        """Raises `ArtifactsUnreachableError` if they are out of reach."""
        raise NotImplementedError

    def put(self, path: str, content: Content) -> None:
        raise NotImplementedError


class Store:
    """Times are Unix milliseconds, and only runs that are not deleted are listed."""

    address: str
    prefers_many_runs = False
    """`add_points_of_runs` is much faster with many at once."""
    lists_buckets = True
    """Whether `artifact_names` sees those in a bucket."""

    def is_outdated(self) -> bool:
        """Whether the way to reach the store must be chosen again."""
        return False

    def experiment(self, name: str) -> StoredExperiment | None:
        raise NotImplementedError

    def experiments(self) -> dict[str, str]:
        """The name of each, by id."""
        raise NotImplementedError

    def runs(self, experiment: str) -> Iterator[StoredRun]:
        raise NotImplementedError

    def imported_runs(self, experiment: str) -> Iterator[StoredRun]:
        """The runs that have an id tag."""
        raise NotImplementedError

    def newest_of_others(self, experiment: str, most: int) -> list[StoredRun]:
        """Runs with no id tag, each with its `metric_keys`."""
        raise NotImplementedError

    def children(self, experiment: str) -> Iterator[StoredRun]:
        """The runs that have a parent tag."""
        raise NotImplementedError

    def lookup(self, experiment: str, names: Mapping[str, str]) -> Collection[StoredRun]:
        """At least the runs whose id tag is a key of `names`, or whose name is a value."""
        raise NotImplementedError

    def run(self, run_id: str) -> StoredRun:
        raise NotImplementedError

    def params(self, run_id: str) -> dict[str, str]:
        return dict(self.run(run_id).params or {})

    def params_of(self, run: StoredRun) -> Mapping[str, str]:
        return self.params(run.id) if run.params is None else run.params

    def metric_keys(self, run_id: str) -> list[str]:
        raise NotImplementedError

    def histories(self, run: StoredRun, keys: Collection[str] | None = None) -> dict[str, Points]:
        """The points of those keys or of all, in the order of logging where that is known."""
        raise NotImplementedError

    def scored_models(self, run: StoredRun) -> list[LoggedModel]:
        """MLflow 3's models for which the run has logged metrics, and perhaps others."""
        return []

    def ignores_case(self, experiment: str) -> bool:
        """As MySQL does, and some disks. That experiment exists."""
        spelled = experiment if experiment.swapcase() != experiment else "Default"
        other = self.experiment(spelled.swapcase())
        return other is not None and other == self.experiment(spelled)

    def artifact_names(self, run: StoredRun) -> list[str]:
        """The top level of the run's artifacts, as far as the store itself can see them."""
        raise NotImplementedError

    def artifacts(self, run: StoredRun) -> Artifacts:
        """Where to read and write them.

        This and `artifact_names` may raise `ArtifactsUnreachableError`.
        """
        raise NotImplementedError

    def links(self, run: StoredRun) -> list[str]:
        """What points at the run and cannot be handed over, so that a new id would orphan it."""
        raise NotImplementedError

    def transaction(self) -> AbstractContextManager[object]:
        """Makes the writes inside fast, where the store can. They may still be stored in parts."""
        return nullcontext()

    def all_or_nothing(self) -> AbstractContextManager[object]:
        """For a store that `prefers_many_runs`: a transaction that is never stored in parts."""
        raise NotImplementedError

    def connection(self) -> AbstractContextManager[object]:
        """The requests inside share one, where opening it costs more than they do."""
        return nullcontext()

    def after_a_failure(self) -> AbstractContextManager[object]:
        """For tidying up: a request inside waits for no rate limit, and is in no transaction."""
        return nullcontext()

    def create_experiment(self, name: str, artifact_location: str | None) -> str:
        raise NotImplementedError

    def create_run(
        self,
        experiment: str,
        name: str,
        start: int,
        tags: Mapping[str, str],
        same_id_runs: Sequence[str],
    ) -> str:
        """`same_id_runs` already have its id tag, and so are not the run that is being made."""
        raise NotImplementedError

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> Shortened:
        """In the order given."""
        raise NotImplementedError

    def delete_tag(self, run_id: str, key: str) -> None:
        raise NotImplementedError

    def add_params(self, run_id: str, params: Mapping[str, str]) -> Shortened:
        raise NotImplementedError

    def add_points(self, run_id: str, metrics: Mapping[str, Points]) -> None:
        """They are in MLflow's order, the latest last, and not stored yet. No value is infinite."""
        raise NotImplementedError

    def add_points_of_runs(self, runs: Mapping[str, Mapping[str, Points]]) -> None:
        for run_id, metrics in runs.items():
            self.add_points(run_id, metrics)

    def set_status(self, run_id: str, status: str, end: int) -> None:
        raise NotImplementedError

    def delete_run(self, run_id: str) -> None:
        raise NotImplementedError

    def require_right_to_delete(self, run_id: str) -> None:
        """Before a run is written that is to replace this one."""


def local_path(uri: str) -> str | None:
    """The path that a plain path or a file: URI names."""
    scheme = urlsplit(uri).scheme
    if scheme == "file":
        from urllib.request import url2pathname

        return url2pathname(urlsplit(uri).path)
    # One letter is a Windows drive.
    return uri if len(scheme) <= 1 else None


def listing(folder: str | None) -> list[str]:
    return sorted(os.listdir(folder)) if folder and os.path.isdir(folder) else []


def is_ours(tag: str) -> bool:
    return tag.startswith((PREFIX, SHOWN_PREFIX))
