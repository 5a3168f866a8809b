"""Stable-Baselines3's `monitor.csv`: `#{"t_start": 1783772504.67, "env_id": ...}`, then `r,l,t`.

Written by Stable-Baselines3 2.9 and by OpenAI Baselines. A row is an episode: its reward, its
length, and the seconds from `t_start` to its end. Episodes are numbered from 0.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from logbridge import Columns, Facts, Item, Source
from logbridge.syntax import TableReader, number, table_columns


class Monitor(TableReader):
    name = "sb3-monitor"
    priority = -22
    step_keys = ("episode",)
    time_keys = ("t",)

    def detect(self, source: Source) -> bool:
        return source.head.startswith(b"#") and b'"t_start"' in source.head.partition(b"\n")[0]

    def read(self, source: Source) -> Iterator[Item]:
        header = {}
        with suppress(ValueError):
            header = dict(json.loads(source.head_text.splitlines()[0][1:]))
        start = number(str(header.pop("t_start", 0))) or 0
        yield Facts(config=header, start=start or None)
        count = 0
        for block in table_columns(source):
            columns = dict(block.values)
            size = max(map(len, columns.values()))
            if "t" in columns:
                columns["t"] = start + np.array([number(str(cell)) for cell in columns["t"]], float)
            yield Columns({"episode": np.arange(count, count + size), **columns}, lines=block.lines)
            count += size
