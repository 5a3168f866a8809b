"""Finds the files of settings beside a log."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from logbridge._run_names import is_left_out_of_names
from logbridge._source.place import Place

# As far as `0/tensorboard/default/version_0/` lies below the folder of a Hydra job.
_HYDRA_DEPTH = 4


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
