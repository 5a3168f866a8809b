"""What a sink is. Only `write` is required; the host decides when each method is called."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from os.path import realpath
from pathlib import Path
from typing import Any

from logbridge._attachment import Attachment
from logbridge._model import Run, Series


@dataclass(frozen=True, kw_only=True)
class Target:
    """Where the user pointed a sink."""

    where: str | None = None
    """The text after `=` in `--to SINK=WHERE`; None asks for the sink's default."""
    project: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)
    """The user's `-o SINK.KEY=VALUE` options."""
    sources: Sequence[str] = ()
    """The paths that are being imported, which a sink's default place should not be among."""


@dataclass(frozen=True, kw_only=True)
class Held:
    """What a destination holds under a run's name."""

    name: str
    mark: str | None
    """The `Run.mark` stored last, or None if logbridge did not make this run."""
    complete: bool = True
    """False if the run's own record shows an unfinished write. The host then replaces it."""
    handle: Any = None
    """The sink's own note of where the run is."""
    pending: str = ""
    """Says why, if a write was accepted but does not show yet. Only `--replace` then writes."""


@dataclass(frozen=True, kw_only=True)
class Existing:
    """The run that `--into` names, whoever made it, as far as some metrics go."""

    name: str
    taken: Collection[str] = ()
    """Those that it has from anywhere but `add_metrics`."""
    added: Mapping[str, Series] = field(default_factory=dict)
    """Every point that `add_metrics` stored of the others, as `read` would give it."""
    handle: Any = None


@dataclass(frozen=True, kw_only=True)
class LiveRun:
    """A run that logbridge did not make, as far as a new run needs it to share its charts."""

    metrics: Collection[str]
    summary: Collection[str] = ()
    """The names of closing figures, where the tracker keeps those apart from curves."""
    axis: str = ""
    """As `Run.step_metric`."""
    parts: Sequence[str] = ()
    """As `Run.parts`."""
    steps: Callable[[str], Sequence[int]] = lambda metric: ()
    """Gives at least a metric's first two steps. It is seldom called."""


@dataclass(frozen=True, kw_only=True)
class LiveStyle:
    """What a framework's own integration writes to a tracker."""

    names: Mapping[str, str] = field(default_factory=lambda: {"*": "*"})
    """As for `--rename`, tried on a metric's key and then on its name. By default, its key."""
    axis: str = ""
    parts: Sequence[str] = ()


class Sink:
    """Writes runs to one kind of tracker.

    The host works on a copy of the registered object for each destination, so a sink may keep
    state on `self`. It holds a lock on `lock_file`, or else on `address`, while it writes.
    Raise `LogbridgeError` for a failure that the user can act on.
    """

    name: str
    options: Mapping[str, str] = {}
    """The keys that `-o NAME.KEY=VALUE` may set, each with a line of help."""
    reads_back: Collection[str] = ()
    """Which of "config", "status", "start" and "end" `read` gives, for `verify` to compare.

    For `migrate`, also which of "title", "parent", "group", "job_type", "tags" and "notes".
    """
    carries: Collection[str] = ()
    """The kinds of `Attachment` that it stores. The host reports the others as left out."""

    adds_later: Collection[str] = ()
    """Which of "config" and "group" `append` gives to a run that was imported without them.

    With "config", a tail has settings only if some are new, and then no stored one has changed.
    With "attachments", it has new ones, and files that take the place of stored ones.
    """

    threads = 1
    """How many new runs `migrate` may write, or read back, at once. `open` may set it."""
    holds_repeats = False
    """Whether a metric can have several values at one step. Only `migrate` gives it such.

    A tail may then begin at the last stored step. Without this, they get steps of their own.
    """
    notices_added_points = False
    """Whether `added_by_others` also sees points that were added to logbridge's own metrics.

    The host checks that itself, except in a run whose mark has no record of the stored points.
    """

    live_styles: Mapping[str, LiveStyle] = {}
    """For `--names live`, by `Reader.framework`."""

    target: Target
    """Set by the host before `open`."""
    address: str = ""
    """The destination in one spelling, with no password. `open` may set it."""
    paths: Sequence[str] = ()
    """The files, folders and URLs that the sink writes, which a folder import passes over."""
    lock_file: str = ""
    """A real path at a local destination, which every import to it locks. `open` may set it.

    The host makes the file and its folder, so a destination with no runs may hold just this.
    """

    def open(self) -> None:
        """Resolve `target` and load the SDK. Create nothing: a dry run calls this too."""

    def project_named(self, name: str) -> str:
        """For `migrate`, before `open`: the `Target.project` for a source's project so named."""
        return name

    def is_at(self, source: str) -> bool:
        """For `migrate`, which must not copy a project into itself: whether that source is here."""
        return any(Path(realpath(source)).is_relative_to(realpath(path)) for path in self.paths)

    def write(self, run: Run) -> None:
        """Create the run. It must not be found complete until all of it is stored."""
        raise NotImplementedError

    def writer(self, run: Run) -> Callable[[], object] | None:
        """In place of `write`: a picklable call that creates the run on a worker, before `flush`.

        If it raises there, as it must where the tracker is out of reach, the host calls it again.
        """
        return None

    def find(self, names: Sequence[str]) -> Mapping[str, Held]:
        """Look up runs as they are now, changing nothing. Absent and deleted runs are left out."""
        return {}

    def all_runs(self) -> Sequence[Held]:
        """Each run that logbridge made here and in this project, as `find` would give it.

        Change nothing and read no points. A damaged run must not keep the others from the list.
        """
        return ()

    def live_runs(self, most: int) -> Sequence[LiveRun]:
        """The newest runs in this project that logbridge did not make. Read little of each."""
        return ()

    def locate_run(self, name: str) -> tuple[str, str]:
        """The tracker's id and URL of a run that was just found or written. Either may be empty."""
        return "", ""

    def can_append(self, tail: Run, held: Held) -> bool:
        """Whether `append` can take this tail. If not, the host replaces the run."""
        return implements(self, "append")

    def append(self, tail: Run, held: Held) -> None:
        """Add points to a complete run, and store the tail's mark, end, status, tags and results.

        Each metric of `tail` begins after its last stored step. There may be none.
        """
        raise NotImplementedError

    def replace(self, run: Run, held: Held) -> None:
        """Store `run`, then remove the old one. Keep the name, notes and tags that people gave."""
        raise NotImplementedError

    def added_by_others(self, held: Held) -> Sequence[str]:
        """Name what `replace` would destroy and logbridge did not write: metrics, files, links."""
        return ()

    def remove_run(self, held: Held) -> str:
        """Delete a run that logbridge made. Return a line on what stays of it, if anything does."""
        raise NotImplementedError

    def edited_by_others(self, held: Held) -> Sequence[str]:
        """Name what people have given the run that `replace` keeps and `remove_run` would not."""
        return ()

    def existing(self, run: str, metrics: Sequence[str]) -> Existing | None:
        """For `--into`: the run of that name or id, if there is one. Change nothing."""
        raise NotImplementedError

    def add_metrics(self, points: Run, existing: Existing) -> None:
        """Store points at steps that their metrics lack, and change nothing else of the run.

        `replace` must carry them over, while `read` and `added_by_others` leave them out.
        """
        raise NotImplementedError

    def added_metrics(self, held: Held) -> Collection[str]:
        """The names that `add_metrics` gave this run, which its own log may then not use."""
        return ()

    def flush(self) -> Mapping[str, str]:
        """Finish work that was put off. Return the cause for each run, by name, that failed."""
        return {}

    def read(self, held: Held) -> Run:
        """Read back every stored point, repeats included, under the names that the host gave.

        Also give the fields in `reads_back`. A start or end that the tracker has lost is NaN.
        """
        raise NotImplementedError

    def attachments(self, held: Held) -> Sequence[Attachment]:
        """Those that it stored. Each content reads from the tracker, when it is asked to.

        Give each the `sha256` that it had when it was written, so that no append must read it.
        """
        return ()

    def as_stored(self, run: Run) -> Run:
        """What `read` gives for a faultless import of `run`. Times may be a millisecond off."""
        return run

    def losses(self, run: Run) -> Sequence[str]:
        """A line for each thing in `run` that the tracker cannot hold exactly, or renames.

        This and `as_stored` follow the run's write or `read`, and may use what that has shown.
        """
        return ()

    def view(self, metrics: Sequence[str]) -> str:
        """The command or URL that shows the imported runs, opening on `metrics` if it can."""
        return ""


def implements(sink: Sink, method: str) -> bool:
    """Whether the sink has that optional method."""
    return getattr(type(sink), method) is not getattr(Sink, method)
