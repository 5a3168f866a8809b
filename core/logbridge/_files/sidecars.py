"""Finds the files beside a log that hold its settings, or its job's errors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice, product

from logbridge._run_names import Segments, is_left_out_of_names, name_path, stem
from logbridge._source.place import Place

# As far as `0/tensorboard/default/version_0/` lies below the folder of a Hydra job.
_HYDRA_DEPTH = 4
_CONFIG_DEPTH = 3
_CONFIGS = ["config.yaml", "config.yml", "config.json", "args.json", "hparams.yaml"]
# As in job-7.out, job.o7, stdout.txt and output_7.log.
_OUT = r"(?:(?<![a-z])|(?<=std))out(?:put)?(?![a-z])|(?<=\.)o(?=\d+(?:[.-]\d+)?$)"
ERRORS_OUTLIVED = 600
"""A log that was written so many seconds after its error file may be of a later launch."""


def find_error_file(log: Place) -> Place | None:
    """Where a scheduler put the stderr of the job whose stdout this is."""
    if log.is_folder or not (folder := next(log.folders_above(), None)):
        return None
    for within, paths in groupby(error_paths((folder.name, log.name)), key=lambda path: path[0]):
        holder = folder if within == folder.name else folder.parent().find(within)
        for _, name in paths:
            if holder and holder.is_folder and (found := holder.find(name)) and not found.is_folder:
                return found
    return None


def error_paths(log: Segments) -> list[Segments]:
    """Where that file may be, the likeliest first."""
    *above, folder, name = log if len(log) > 1 else ("", *log)
    names = _for_errors(name), f"{stem(name)}.err", f"{stem(name)}.error"
    endings = dict.fromkeys(product((folder, _for_errors(folder)), names))
    return [(*above, *ending)[-len(log) :] for ending in endings if ending != (folder, name)]


def _for_errors(name: str) -> str:
    return re.sub(_OUT, lambda out: {"o": "e", "out": "err", "output": "error"}[out[0]], name)


def find_sidecars(log: Place, names: Sequence[str]) -> Iterator[Place]:
    for holder in islice(log.folders_above(), 2):
        for name in names:
            if (found := holder.find(name)) and not found.is_folder and found.name != log.name:
                yield found
        if not is_left_out_of_names(holder.name):
            return


def find_config_around(log: Place) -> Iterator[Place]:
    """For a log with no sidecar: the files of its run or its sweep, the likeliest first."""
    # Each look would be a request.
    if log.fs is not None and not log.members:
        return
    folders = list(islice(log.folders_above(), _CONFIG_DEPTH))
    home = len(name_path(log.segments, log.is_folder, log.segments[:1]))
    run = log.segments[home - 1] if home < len(log.segments) or log.is_folder else stem(log.name)
    named = [f"{run}.yaml", f"{run}.yml", f"{run}_config.json", f"{run}_config.yaml"]
    wanted = [(folder, named) for folder in folders[:1]]
    for folder in folders:
        depth = len(folder.segments)
        wanted += [(folder, _CONFIGS)] if depth >= home - 1 and folder is not folders[0] else []
        for name in ("configs", "config", "logs") if depth == home else ("configs", "config"):
            if (beside := folder.find(name)) and beside.is_folder:
                wanted.append((beside, [*named, f"{run}.json", *_CONFIGS * (depth == home)]))
    for folder, names in wanted:
        found = (each for each in map(folder.find, names) if each and not each.is_folder)
        yield from (each for each in found if each.path != log.path)


def find_hydra_files(log: Place) -> list[Place]:
    """The overrides and then the config, of the Hydra job in whose folder the log lies."""
    for folder in islice(log.folders_above(), _HYDRA_DEPTH):
        # Above what the user named, a bucket may refuse to be asked.
        with suppress(OSError):
            if hydra := folder.find(".hydra"):
                return list(filter(None, map(hydra.find, ("overrides.yaml", "config.yaml"))))
    return []
