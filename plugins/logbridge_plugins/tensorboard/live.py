"""Glances at the runs in a log directory that logbridge did not make."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from logbridge import LiveRun, Series
from logbridge_plugins.tensorboard.events import Events
from logbridge_plugins.tensorboard.file_names import OWN_FILE, is_of_a_run
from logbridge_plugins.tensorboard.folders import SPLIT_FOLDERS
from logbridge_plugins.tensorboard.recovery import Recovery
from logbridge_plugins.tensorboard.storage import Sizes, Storage

# Each file is read at both ends, since a run's last evaluation may be its only one.
_BYTES_IN_ALL = 2**22
_FEWEST_BYTES = 2**16


class LiveFolders:
    def __init__(self, storage: Storage, root: PurePosixPath, most: int) -> None:
        found = {
            folder: {name: size for name, size in files.items() if size and is_of_a_run(name)}
            for folder, files in storage.event_folders(root)
            if not any(map(OWN_FILE.fullmatch, files))
        }
        # The names of event files begin with the time.
        newest = sorted(filter(found.get, found), key=lambda at: max(found[at]), reverse=True)
        chosen = newest[:most]
        parents = {folder.parent for folder in chosen if _names_a_split(folder)}
        chosen += [at for at in newest[most:] if at.parent in parents and _names_a_split(at)]
        length = max(_BYTES_IN_ALL // (2 * len(chosen) or 1), _FEWEST_BYTES)
        self.events = {at: glance(storage, at, found[at], length) for at in chosen}

    def runs(self) -> list[LiveRun]:
        curves = {folder: events.series() for folder, events in self.events.items()}
        splits = defaultdict(list)
        for folder in filter(_names_a_split, curves):
            splits[folder.parent].append(folder)
        runs = []
        for folders in splits.values():
            # A lone `test` is a run of that name. Keras has a lone `train` if nothing is validated.
            if folders[1:] or any(tag.startswith("epoch_") for tag in curves[folders[0]]):
                named = {
                    f"{at.name}/{tag}": s for at in folders for tag, s in curves.pop(at).items()
                }
                runs.append(_live_run(named, [at.name for at in folders]))
        return runs + [_live_run(named, []) for named in curves.values()]


def _names_a_split(folder: PurePosixPath) -> bool:
    return bool(re.fullmatch(SPLIT_FOLDERS, folder.name))


def _live_run(curves: Mapping[str, Series], parts: list[str]) -> LiveRun:
    return LiveRun(metrics=curves, parts=parts, steps=lambda tag: curves[tag].steps[:2].tolist())


def glance(
    storage: Storage, folder: PurePosixPath, files: Sizes, length: int = _FEWEST_BYTES
) -> Events:
    """At the first, the largest and the last file: a test that follows a training has its own."""
    events, names = Events(), sorted(files)
    for name in sorted({names[0], max(names, key=files.__getitem__), names[-1]}):
        with suppress(OSError), storage.open(folder / name) as stream:
            is_short = files[name] <= 2 * length
            events.read(Recovery(io.BytesIO(stream.read(length * (1 + is_short)))).payloads())
            if not is_short:
                stream.seek(files[name] - length)
                events.read(Recovery(io.BytesIO(stream.read(length))).payloads())
    return events
