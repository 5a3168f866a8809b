"""TensorBoard as a destination and as a source."""

from logbridge import Reader, Sink, hookimpl
from logbridge_plugins.tensorboard.downloads import Downloads
from logbridge_plugins.tensorboard.reader import EventFiles
from logbridge_plugins.tensorboard.sink import TensorBoardSink


@hookimpl
def logbridge_readers() -> list[Reader]:
    return [EventFiles(), Downloads()]


@hookimpl
def logbridge_sinks() -> list[Sink]:
    return [TensorBoardSink()]
