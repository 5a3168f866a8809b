"""Tells from sizes and modification times that a job's files are as they were."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence

from logbridge._finding.sidecars import find_hydra_files, find_sidecars
from logbridge._finding.walk import Found
from logbridge._options import Options
from logbridge._source.place import Place


def stamp(logs: Sequence[Found], context: Callable[[Options], str]) -> str:
    """`context` gives all else that shapes a run: options, and the code that reads it."""
    try:
        contexts = list(dict.fromkeys(context(log.options) for log in logs))
        states = [
            state
            for log in logs
            for place in (
                *(log.files or [log.place]),
                *find_sidecars(log.place, log.reader.sidecars),
                *find_hydra_files(log.place),
            )
            for state in file_states(place)
        ]
    except Exception:
        # The read that follows will report what is wrong with the file.
        return ""
    if any(modified is None for _, _, modified in states):
        return ""
    return hashlib.sha256(ascii((states, contexts)).encode()).hexdigest()[:16]


def file_states(place: Place) -> Iterator[tuple[str, object, object]]:
    if place.is_folder:
        for child in place.children():
            if not (child.is_folder and child.fs is None and os.path.islink(child.path)):
                yield from file_states(child)
    elif place.fs is None:
        status = os.stat(place.path)
        yield place.name, status.st_size, (status.st_mtime_ns, status.st_ctime_ns)
    else:
        info = place.fs.info(place.path)
        yield place.name, (info["size"], info.get("CRC"), info.get("ETag")), place.modified()
