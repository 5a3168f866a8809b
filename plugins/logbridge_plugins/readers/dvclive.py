"""A DVCLive folder: `plots/metrics/train/loss.tsv`, with the columns `step` and `loss`.

Written by DVCLive 3.49. Steps count from 0 unless the caller sets them. A metric's name is its
file's path; the header holds only the last part. `timestamp`, if present, is in milliseconds.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from logbridge import Curve, LogbridgeError, Reader, Source
from logbridge.syntax import number, table_columns


class DvcLive(Reader):
    name = "dvclive"
    priority = -19

    def detect(self, source: Source) -> bool:
        return any(child.name == "plots" for child in source.children()) and any(self.files(source))

    def files(self, source: Source) -> list[Source]:
        return [file for _, file in _metric_files(source.find("plots/metrics"))]

    def read(self, source: Source) -> Iterator[Curve]:
        for key, file in _metric_files(source.find("plots/metrics")):
            try:
                for block in table_columns(file):
                    columns = dict(block.values)
                    steps, times = columns.pop("step", None), columns.pop("timestamp", None)
                    if steps is None or len(columns) != 1:
                        raise LogbridgeError("its columns are not a step and one value")
                    seconds = None if times is None else _numbers(times) / 1000
                    yield Curve(key, _numbers(steps), columns.popitem()[1], times=seconds)
            except LogbridgeError as error:
                file.warn(f"left out: {error}")


def _metric_files(folder: Source | None, prefix: str = "") -> Iterator[tuple[str, Source]]:
    if not folder or prefix.count("/") >= 20:
        return
    for child in folder.children():
        if child.is_folder:
            yield from _metric_files(child, f"{prefix}{child.name}/")
        elif child.name.endswith(".tsv"):
            yield prefix + child.name.removesuffix(".tsv"), child


def _numbers(cells: Any) -> np.ndarray:
    return (
        cells
        if isinstance(cells, np.ndarray)
        else np.array([number(cell) for cell in cells], float)
    )
