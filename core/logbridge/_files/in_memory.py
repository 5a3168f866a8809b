"""Makes a job of what a program hands over in place of a path."""

from __future__ import annotations

from logbridge._errors import UsageError
from logbridge._files.jobs import Job, LogInput, MigrationTarget
from logbridge._log import Log
from logbridge._model import Run
from logbridge._options import LogOptions
from logbridge._run_names import names_for_stored_run
from logbridge._secrets import mask_text
from logbridge._source.place import Place

READER = "python"


def place_of(given: Log | Run) -> Place:
    if not isinstance(given.name, str) or not given.name.strip():
        raise UsageError(f"a {type(given).__name__} needs a name, as text")
    shown = mask_text(f"{given.name} (from Python)")
    return Place(shown, shown, label=shown, content=b"", data=given)


def job_for(
    place: Place, options: LogOptions, migration: MigrationTarget | None, *, alone: bool
) -> Job:
    name = names_for_stored_run(place.data.name, "", options.name, alone=alone)[0]
    return Job((LogInput((place,), READER, True, name, options=options, migration=migration),))
