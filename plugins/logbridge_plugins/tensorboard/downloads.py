"""TensorBoard's CSV and JSON downloads: `Wall time,Step,Value`, or a list of such triples.

There is one file a tag, and the tag is only in its name: `run-<run>-tag-<tag>.csv`.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from logbridge import Curve, Item, NewRun, Source
from logbridge.syntax import TableReader, json_documents, number, table_columns, table_header

_FILE_NAME = r"run[-_](.*?)[-_,]tag[-_](.+?)(?: ?\(\d+\))?\.(?:csv|json)(?:\.\w+)?"
_COLUMNS = ["wall time", "step", "value"]
_SAMPLED = 1000


class Downloads(TableReader):
    name = "tensorboard-download"
    priority = -21
    rewrites = True

    def detect(self, source: Source) -> bool:
        if source.is_folder:
            return bool(self.files(source))
        if re.match(rb"\s*\[\s*\[\s*\d{9,10}(?:\.\d*)?,\s*-?\d+,\s*[^,\[\]]+\]", source.head):
            return True
        return (
            b"wall time" in source.head[:200].lower()
            and [n.lower() for n in table_header(source)] == _COLUMNS
        )

    def files(self, source: Source) -> list[Source]:
        named = (child for child in source.children() if re.fullmatch(_FILE_NAME, child.name))
        return [child for child in named if not child.is_folder and self.detect(child)]

    def read(self, source: Source) -> Iterator[Item]:
        runs: dict[str, dict[str, Source]] = {}
        for file in self.files(source) if source.is_folder else [source]:
            match = re.fullmatch(_FILE_NAME, file.name)
            run, tag = match.groups() if match else (".", "value")
            if not match:
                file.warn('the file\'s name gives no tag, so the metric is "value"; see --rename')
            if runs.setdefault(run, {}).setdefault(tag, file) is not file:
                file.warn(f"left out: {runs[run][tag].name} has the same run and tag")
        for run, files in runs.items():
            yield NewRun(run if source.is_folder and run != "." else None)
            for tag, file in files.items():
                times, steps, values = _triples(file)
                if len(steps) == _SAMPLED:
                    file.warn(
                        "exactly 1,000 points: TensorBoard sampled them; the event file has all"
                    )
                yield Curve(tag, _numbers(steps), values, times=_numbers(times))


def _triples(file: Source) -> list[list[Any]]:
    columns: list[list[Any]] = [[], [], []]
    if file.head.lstrip().startswith(b"["):
        rows = [row for document in json_documents(file) for row in document]
        whole = [row for row in rows if isinstance(row, list) and len(row) == 3]
        if len(whole) < len(rows):
            file.skip(f"{len(rows) - len(whole)} entries are no triples")
        return [[row[at] for row in whole] for at in range(3)]
    for block in table_columns(file):
        if len(block.values) == 3:
            for column, cells in zip(columns, block.values.values(), strict=True):
                column.extend(cells)
    return columns


def _numbers(cells: list[Any]) -> np.ndarray:
    return np.array([number(str(cell)) for cell in cells], float)
