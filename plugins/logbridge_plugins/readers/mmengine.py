"""MMEngine `scalars.json`: `{"lr": 0.02, "data_time": 0.01, "time": 0.14, "step": 69}`.

Written by MMEngine 0.10. On training rows `step` is the global iteration, from 1. On validation
rows, which have no learning rate, it is usually the epoch, and their times are their own.
"""

from collections.abc import Iterator

from logbridge import Facts, Item, Row, Source
from logbridge.syntax import JsonLinesReader, first_records, json_lines


class MMEngine(JsonLinesReader):
    name = "mmengine"
    priority = -14
    step_keys = ("step",)
    step_time_key = "time"
    not_metrics = ("iter",)

    def detect(self, source: Source) -> bool:
        if b'"data_time"' not in source.head:
            return False
        rows = first_records(source)
        # The writer adds `step` last.
        return bool(rows) and {"data_time", "time"} <= rows[0].keys() and [*rows[0]][-1] == "step"

    def read(self, source: Source) -> Iterator[Item]:
        reached, moved = None, False
        for row in json_lines(source):
            step = row.get("step")
            if "iter" in row or any(key == "lr" or key.endswith(("_lr", ".lr")) for key in row):
                reached = step
            else:
                row = {
                    f"val/{key}" if key in ("time", "data_time") else key: row[key] for key in row
                }
                if type(step) is int and type(reached) is int and step < reached:
                    row["step"], moved = reached, True
            yield Row(None, row)
        if moved:
            yield Facts(
                steps_inferred="validation rows count epochs, so each is at the iteration before it"
            )
