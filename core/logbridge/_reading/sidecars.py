"""Settings kept in files beside a log."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from logbridge._errors import LogbridgeError, UsageError, describe
from logbridge._reading.place import Place, scheme_of
from logbridge._reading.source import Source
from logbridge._shaping.config import flat_settings
from logbridge._shaping.run_names import is_passed_over
from logbridge.syntax._settings import settings


def find_sidecars(log: Place, names: Sequence[str]) -> Iterator[Place]:
    # A web server would be asked for a dozen addresses that the user never named.
    if scheme_of(log.path) or (log.label and log.fs is None):
        return
    folder = log if log.is_folder else log.parent()
    for holder in [folder, folder.parent()] if is_passed_over(folder.name) else [folder]:
        for name in names:
            if (found := holder.find(name)) and not found.is_folder and found.name != log.name:
                yield found


def sidecar_settings(
    log: Place, names: Sequence[str], encoding: str, warn: Callable[[str], None]
) -> dict[str, Any]:
    """Where two files disagree, the later one's value goes under its file's name."""
    merged: dict[str, Any] = {}
    for place in find_sidecars(log, names):
        try:
            found = flat_settings(settings(Source(place, encoding)))
        except (LogbridgeError, OSError) as error:
            warn(f"the settings in {place.shown} are left out: {describe(error)}")
            continue
        for key, value in found.items():
            clash = str(merged.get(key, value)) != str(value)
            merged[f"{place.name.rpartition('.')[0]}.{key}" if clash else key] = value
    return merged


def given_settings(files: Sequence[str], encoding: str) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for file in files:
        try:
            merged |= flat_settings(settings(Source(Place.at(file), encoding)))
        except (LogbridgeError, OSError) as error:
            raise UsageError(f"--config {file}: {describe(error)}") from None
    return merged
