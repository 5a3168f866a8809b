"""What is to be read. These cross to worker processes, so they hold no plugin and no open file."""

from __future__ import annotations

from dataclasses import dataclass, field

from logbridge._options import Options
from logbridge._source.place import Place


@dataclass(frozen=True)
class NameParts:
    """What a file's name says, if others beside it differ only by a split or a metric."""

    family: str = ""
    split: str = ""
    metric: str = ""


@dataclass(frozen=True, kw_only=True)
class MigrationTarget:
    """Where `migrate` puts a run."""

    title: str = ""
    """What its tracker calls it. Empty if its path names it."""
    project: str | None = None
    keeps_project: bool = False
    """Its tracker has it in a project of that name."""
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
    name: str = ""
    part: str | None = None
    growing: bool = False
    name_parts: NameParts = field(default_factory=NameParts)
    name_choices: tuple[str, ...] = ()
    """What it could be called, shortest first."""
    found_by_search: bool = False
    options: Options = field(default_factory=Options, compare=False)
    """The flags, with the rules for its path."""
    group: str = ""
    """For a run whose name has no folder in it."""
    migration: MigrationTarget | None = None
    """Only in a migration."""

    @property
    def shown(self) -> str:
        more = len(self.places) - 1
        return (
            self.places[0].shown
            + f" (+{more} joined)" * bool(more)
            + f" [{self.part}]" * bool(self.part)
        )


@dataclass(frozen=True)
class Job:
    """Logs that may tell of the same training, the one that should name it first."""

    inputs: tuple[LogInput, ...]
    stamp: str = ""
    """Changes when any of their files or any option does. Empty if that cannot be told."""
    joined: bool = False
    """The inputs are launches of one run, in different formats."""
