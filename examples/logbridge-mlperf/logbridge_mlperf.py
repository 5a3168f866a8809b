"""MLPerf logs: `:::MLLOG {"key": "eval_error", "value": 0.31, "metadata": {"epoch_num": 4}}`.

Written by mlperf-logging's `mllog`. A result is at the step or epoch that its metadata names.
Events that name neither are the run's settings.
"""

import json
from collections.abc import Iterator

from logbridge import Facts, Item, Reader, Row, Source, hookimpl

MARK = ":::MLLOG "


class MLPerf(Reader):
    name = "mlperf"

    def detect(self, source: Source) -> bool:
        return MARK.encode() + b"{" in source.head

    def read(self, source: Source) -> Iterator[Item]:
        for line in source.lines():
            if MARK not in line:
                continue
            try:
                event = json.loads(line.partition(MARK)[2])
                key, value, time = event["key"], event["value"], event["time_ms"] / 1000
                metadata = event.get("metadata") or {}
            except (ValueError, KeyError, TypeError):
                source.skip("not a whole MLLOG event")
                continue
            if value is None:
                continue  # a mark such as epoch_start
            step = metadata.get("step_num", metadata.get("epoch_num"))
            yield Facts(config={key: value}) if step is None else Row(step, {key: value}, time=time)


@hookimpl
def logbridge_readers() -> list[Reader]:
    return [MLPerf()]
