"""Weights & Biases as a destination and as a source."""

from logbridge import Sink, hookimpl
from logbridge_plugins.wandb.sink import WandbSink


@hookimpl
def logbridge_sinks() -> list[Sink]:
    return [WandbSink()]
