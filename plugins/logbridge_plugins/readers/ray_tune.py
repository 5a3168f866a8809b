"""Ray Tune `result.json` and `progress.csv`: `{"training_iteration": 1, "timestamp": ...}`.

Written by Ray 0.5 to 2.61. As in Ray's own event files, the step is `timesteps_total` where that
is not zero, else `training_iteration`, which counts from 1.
"""

from collections.abc import Iterator

from logbridge import Columns, Facts, Item, Row, Source
from logbridge.syntax import (
    TableReader,
    first_records,
    first_rows,
    json_lines,
    number,
    table_columns,
)


class RayTune(TableReader):
    name = "ray-tune"
    priority = -17
    signature = ("training_iteration", "time_total_s")
    step_keys = ("timesteps_total", "training_iteration")
    time_keys = ("timestamp",)
    # Its lists are samples for histograms.
    lists_are_metrics = False
    not_metrics = (
        "pid", "date", "hostname", "node_ip", "trial_id", "experiment_id", "experiment_tag", "done",
        "time_total_s", "checkpoint_dir_name", "should_checkpoint",
    )  # fmt: skip

    def detect(self, source: Source) -> bool:
        rows = first_records(source) if b'"time_total_s"' in source.head else []
        return any(row.keys() >= set(self.signature) for row in rows) or super().detect(source)

    def read(self, source: Source) -> Iterator[Item]:
        sample = first_records(source) or first_rows(source)
        counts_timesteps = any(number(str(row.get("timesteps_total"))) for row in sample)
        unused = "" if counts_timesteps else "timesteps_total"
        if source.head.lstrip().startswith(b"{") or first_records(source):
            for row in json_lines(source):
                row.pop(unused, None)
                yield Row(None, row)
            return
        for block in table_columns(source):
            settings = {
                key: cells for key, cells in block.values.items() if key.startswith("config/")
            }
            yield Facts(
                config={
                    key[7:].replace("/", "."): _typed(cells[-1]) for key, cells in settings.items()
                }
            )
            values = {k: v for k, v in block.values.items() if k != unused and k not in settings}
            yield Columns(values, lines=block.lines)


def _typed(cell: object) -> object:
    value = number(str(cell))
    return cell if value is None else int(value) if value.is_integer() else value
