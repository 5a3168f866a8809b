"""MLflow as a destination and as a source."""

from logbridge import Reader, Sink, hookimpl
from logbridge_plugins.mlflow.reader import MlflowReader
from logbridge_plugins.mlflow.sink import MlflowSink


@hookimpl
def logbridge_readers() -> list[Reader]:
    return [MlflowReader()]


@hookimpl
def logbridge_sinks() -> list[Sink]:
    return [MlflowSink()]
