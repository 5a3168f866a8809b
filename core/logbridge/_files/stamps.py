"""A stamp is a hash of sizes, times and options. While it is the same, a log need not be read."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from logbridge._files.sidecars import (
    find_config_around,
    find_error_file,
    find_hydra_files,
    find_sidecars,
)
from logbridge._files.walk import FoundLog
from logbridge._options import LogOptions
from logbridge._source.place import Place
from logbridge._source.states import file_states


@dataclass(frozen=True)
class Stamper:
    context: Callable[[LogOptions], str]
    """Gives all else that the runs depend on: the options, and the readers' code."""

    def __call__(self, logs: Sequence[FoundLog], part: str | None, more: str = "") -> str:
        """Empty if a change might not show. A log that the user named is always read."""
        states: list[object] = []
        if part is None:
            states = _states(logs) if all(log.root and not log.named for log in logs) else []
        elif len(logs) == 1 and (version := logs[0].versions.get(part)):
            states = [part, version]
        if not states:
            return ""
        contexts = list(dict.fromkeys(self.context(log.options) for log in logs))
        return hashlib.sha256((ascii((states, contexts)) + more).encode()).hexdigest()[:16]


def stamp_of_all(stamps: Sequence[str]) -> str:
    """For logs that are read together."""
    if len(stamps) == 1 or not all(stamps):
        return min(stamps)
    return hashlib.sha256("".join(stamps).encode()).hexdigest()[:16]


def _states(logs: Sequence[FoundLog]) -> list[object]:
    try:
        states = [
            state
            for log in logs
            for place in (
                *(log.files or [log.place]),
                *_files_of_settings(log),
                *find_hydra_files(log.place),
                *filter(None, [find_error_file(log.place)]),
            )
            for state in file_states(place)
        ]
    except Exception:
        # The read that follows will report what is wrong with the file.
        return []
    return [] if any(modified is None for _, _, modified in states) else list(states)


def _files_of_settings(log: FoundLog) -> list[Place]:
    beside = list(find_sidecars(log.place, log.reader.sidecars))
    return beside or list(islice(find_config_around(log.place), bool(log.reader.sidecars)))
