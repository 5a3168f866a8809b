"""Finds the files of settings beside a log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from logbridge._run_names import is_passed_over
from logbridge._source.place import Place, scheme_of


def find_sidecars(log: Place, names: Sequence[str]) -> Iterator[Place]:
    # A web server would be asked for a dozen addresses that the user never named.
    if scheme_of(log.path) or (log.label and log.fs is None):
        return
    folder = log if log.is_folder else log.parent()
    for holder in [folder, folder.parent()] if is_passed_over(folder.name) else [folder]:
        for name in names:
            if (found := holder.find(name)) and not found.is_folder and found.name != log.name:
                yield found
