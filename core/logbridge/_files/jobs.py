"""What is to be read. These cross to worker processes, so they hold no plugin and no open file."""

from __future__ import annotations

from dataclasses import dataclass, field

from logbridge._options import LogOptions
from logbridge._source.place import Place


@dataclass(frozen=True)
class NameParts:
    """Of a file with relatives beside it, such as `val_loss.csv` beside `train_loss.csv`."""

    family: str = ""
    """What their paths have in common."""
    split: str = ""
    metric: str = ""


@dataclass(frozen=True, kw_only=True)
class MigrationTarget:
    """Where `migrate` puts a run."""

    title: str = ""
    """What its tracker calls it. Empty if its path names it."""
    project: str | None = None
    keeps_project: bool = False
    """The source has it in a project of the same name."""
    parent: str = ""
    """The planned name of another run."""
    has_no_parent: bool = False
    orphaned: str = ""
    """Why it has no parent, although its tracker gives it one."""


@dataclass(frozen=True)
class LogInput:
    """One log and its reader."""

    places: tuple[Place, ...]
    """Several if they are joined."""
    reader: str
    named: bool
    """The user named this very file."""
    name: str = ""
    part: str | None = None
    """For one run of a store: its id."""
    growing: bool = False
    """It is being followed."""
    name_parts: NameParts = field(default_factory=NameParts)
    name_choices: tuple[str, ...] = ()
    """What its run could be called, shortest first."""
    options: LogOptions = field(default_factory=LogOptions, compare=False)
    """The flags, with the rules for its path."""
    group: str = ""
    """For a run whose name has no folder in it."""
    migration: MigrationTarget | None = None
    """Only in a migration."""

    @property
    def run_id(self) -> str:
        """Its tracker's id. A serial number or a sheet's name is unique only in its store."""
        return self.part if self.part and len(self.part) >= 8 and self.part.isalnum() else ""

    @property
    def shown(self) -> str:
        more = len(self.places) - 1
        return (
            self.places[0].shown
            + (f" (+{more} joined)" if more else "")
            + (f" [{self.part}]" if self.part else "")
        )


@dataclass(frozen=True)
class Job:
    """Logs that may be of one training, and so are read together. The first names the run."""

    inputs: tuple[LogInput, ...]
    stamp: str = ""
    """Changes when any of their files or any option does. Empty if that cannot be told."""
    joined: bool = False
    """The inputs are launches of one run, in different formats."""
