"""Where a migrated run stands among others. Each tracker's sink stores this with the run.

A tracker may clip these names, or have no field for one. With this record, a run that moves on to a
third tracker keeps them.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

from logbridge import Placement, Run

LABELS = ("title", "parent", "group", "job_type", "tags", "notes")
"""What each built-in tracker gives back besides data, for `Sink.reads_back`."""


@dataclass(frozen=True)
class Place:
    """The fields of `Run` that have these names. Their order is part of the stored formats."""

    name: str = ""
    title: str = ""
    parent: str = ""
    project: str = ""
    group: str = ""
    job_type: str = ""

    @classmethod
    def of(cls, holder: object) -> Place:
        """From a `Run`, or from a manifest that has the same fields."""
        return cls(*(getattr(holder, spec.name) for spec in fields(cls)))

    @classmethod
    def parse(cls, stored: object) -> Place | None:
        """From a JSON object."""
        if not isinstance(stored, dict):
            return None
        return cls(*(str(stored.get(spec.name, "")) for spec in fields(cls)))

    def restored_to(self, run: Run) -> Run:
        return replace(
            run, title=self.title, parent=self.parent, group=self.group, job_type=self.job_type
        )

    def placement(self, stored_project: str) -> Placement:
        """For a reader. A run's name is unique only within the project that holds it."""
        return Placement(
            name=self.title or self.name,
            project=self.project,
            id=self.name and f"{stored_project}\n{self.name}",
            parent=self.parent and f"{stored_project}\n{self.parent}",
        )
