"""TensorBoard as a destination and as a source."""

from logbridge import Sink, hookimpl
from logbridge_plugins.tensorboard.sink import TensorBoardSink


@hookimpl
def logbridge_sinks() -> list[Sink]:
    return [TensorBoardSink()]
