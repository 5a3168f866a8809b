"""Weights & Biases as a destination and as a source."""

from logbridge import Reader, Sink, hookimpl
from logbridge_plugins.wandb.reader import ChartExport, HistoryLines, HostedRuns, RunFiles
from logbridge_plugins.wandb.sink import WandbSink


@hookimpl
def logbridge_readers() -> list[Reader]:
    return [RunFiles(), HostedRuns(), HistoryLines(), ChartExport()]


@hookimpl
def logbridge_sinks() -> list[Sink]:
    return [WandbSink()]
