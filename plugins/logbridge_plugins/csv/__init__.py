"""One tidy CSV table as a destination."""

from logbridge import Sink, hookimpl
from logbridge_plugins.csv.sink import CsvSink


@hookimpl
def logbridge_sinks() -> list[Sink]:
    return [CsvSink()]
