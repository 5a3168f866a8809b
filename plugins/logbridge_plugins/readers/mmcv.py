"""mmcv `*.log.json`: `{"mode": "train", "epoch": 1, "iter": 50, "lr": 0.0002, "loss": 2.65}`.

Written by mmcv 1.7's `TextLoggerHook`. Epochs count from 1, and in epoch runners `iter` starts
again in each. On validation rows `iter` counts validation batches, and says nothing of training.
"""

from collections.abc import Iterator

from logbridge import Facts, Item, Row, Source
from logbridge.syntax import JsonLinesReader, json_lines


class Mmcv(JsonLinesReader):
    name = "mmcv"
    priority = -15
    signature = ("mode", "epoch", "iter", "lr")
    step_keys = ("iter", "epoch")
    step_time_key = "time"

    def read(self, source: Source) -> Iterator[Item]:
        trained = False
        for row in json_lines(source):
            if "mode" not in row:
                # `env_info` and `config` are pages of text about the machine and the script.
                yield Facts(
                    config={
                        k: v for k, v in row.items() if k not in ("env_info", "config") and v != {}
                    }
                )
                continue
            trained = trained or row["mode"] == "train"
            if row["mode"] != "train":
                row = {key: value for key, value in row.items() if key not in ("iter", "lr")}
                if trained:
                    yield Facts(steps_inferred="validation rows are at the iteration before them")
                    trained = False
            yield Row(None, row)
