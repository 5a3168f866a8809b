"""The event file in which `--into` keeps its metrics, in the folder of another's run.

It has no START, which would purge the run's own curves. Its name sorts first, since the Python
loader stops watching a file once it has moved on to a later one. Only where a START would purge
these points does it sort last.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import numpy as np

from logbridge import Run, Series
from logbridge_plugins.tensorboard.file_names import ADDED_FILE, OWN_FILE, is_of_a_run
from logbridge_plugins.tensorboard.records import read_payloads
from logbridge_plugins.tensorboard.scalars import scalar_records
from logbridge_plugins.tensorboard.storage import Sizes, Storage

if TYPE_CHECKING:
    from logbridge_plugins.tensorboard.events import Events
    from logbridge_plugins.tensorboard.media import MediaCollector


class RunFolder:
    """The event files in one run's folder: those of `--into`, and the `others`."""

    def __init__(self, storage: Storage, path: PurePosixPath, files: Sizes) -> None:
        self._storage, self._path = storage, path
        names = sorted(name for name, size in files.items() if size and "tfevents" in name)
        self._added = {int(m[1]): m[0] for m in map(ADDED_FILE.fullmatch, names) if m}
        self.others = [name for name in names if is_of_a_run(name)]

    def added(self) -> dict[str, Series]:
        """The newest file has all added metrics. An older one is left by a kill."""
        return self.read([self._added[max(self._added)]]).series() if self._added else {}

    def read(self, names: Iterable[str], media: MediaCollector | None = None) -> Events:
        from logbridge_plugins.tensorboard.events import Events

        events = Events(media)
        for name in names:
            with self._storage.open(self._path / name) as stream:
                # Points beyond damage must count as missing: TensorBoard does not show them.
                events.read(read_payloads(stream))
        return events

    def add(self, points: Run, purges: list[int]) -> None:
        """`purges` are the steps of the STARTs in the folder."""
        metrics = self.added()
        metrics |= {name: _merged(metrics.get(name), s) for name, s in points.metrics.items()}
        # TensorBoard ignores a run's first START. Each rewrite of an import has another.
        last_step = max(series.steps[-1] for series in metrics.values())
        is_purged = min(purges[1:], default=last_step + 1) <= last_step
        digit = "9" if is_purged or any(map(OWN_FILE.fullmatch, self.others)) else "0"
        number = max(self._added, default=0) + 1
        name = f"events.out.tfevents.{digit * 10}.logbridge-into.{number:06}"
        self._storage.create(self._path / name, _records(points, metrics))
        for old in self._added.values():
            self._storage.remove(self._path / old)


def _records(points: Run, metrics: Mapping[str, Series]) -> Iterator[bytes]:
    from logbridge_plugins.tensorboard import metadata

    yield metadata.version(points)
    for name, series in metrics.items():
        yield from scalar_records({name: series})


def _merged(stored: Series | None, new: Series) -> Series:
    if stored is None:
        return new
    order = np.argsort(steps := np.append(stored.steps, new.steps))
    values, times = np.append(stored.values, new.values), np.append(stored.times, new.times)
    return Series(steps[order], values[order], times[order])
