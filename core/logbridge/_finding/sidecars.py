"""Finds the files beside a log that hold its settings, or its job's errors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from logbridge._run_names import is_left_out_of_names, stem
from logbridge._source.place import Place

# As far as `0/tensorboard/default/version_0/` lies below the folder of a Hydra job.
_HYDRA_DEPTH = 4
# As in job-7.out, job.o7, stdout.txt and out_7.log.
_OUT = r"(?<![a-z])(std)?out(?![a-z])|(?<=\.)o(?=\d+(?:[.-]\d+)?$)"


def find_error_file(log: Place) -> Place | None:
    """Where a scheduler put the stderr of the job whose stdout this is."""
    if log.is_folder or not (folder := next(log.folders_above(), None)):
        return None
    twin = re.sub(_OUT, lambda out: "e" if out[0] == "o" else f"{out[1] or ''}err", log.name)
    for name in dict.fromkeys([twin, f"{stem(log.name)}.err", f"{stem(log.name)}.error"]):
        if name != log.name and (found := folder.find(name)) and not found.is_folder:
            return found
    return None


def find_sidecars(log: Place, names: Sequence[str]) -> Iterator[Place]:
    for holder in islice(log.folders_above(), 2):
        for name in names:
            if (found := holder.find(name)) and not found.is_folder and found.name != log.name:
                yield found
        if not is_left_out_of_names(holder.name):
            return


def find_hydra_files(log: Place) -> list[Place]:
    """The overrides and then the config, of the Hydra job in whose folder the log lies."""
    for folder in islice(log.folders_above(), _HYDRA_DEPTH):
        # Above what the user named, a bucket may refuse to be asked.
        with suppress(OSError):
            if hydra := folder.find(".hydra"):
                return list(filter(None, map(hydra.find, ("overrides.yaml", "config.yaml"))))
    return []
