"""Replay training logs into TensorBoard, MLflow and Weights & Biases.

These names, with `logbridge.syntax` and `logbridge.testing`, are the whole public API.
"""

from logbridge._api import import_logs, inspect, read, verify
from logbridge._errors import LogbridgeError, UsageError
from logbridge._options import Options
from logbridge._plugins import hookimpl
from logbridge._reader import Columns, Curve, Facts, Item, NewRun, Reader, Restart, Row
from logbridge._report import Report
from logbridge._run import Run, Series
from logbridge._sink import Held, Sink, Target
from logbridge._source.source import Source
from logbridge._version import __version__

__all__ = [
    "Columns",
    "Curve",
    "Facts",
    "Held",
    "Item",
    "LogbridgeError",
    "NewRun",
    "Options",
    "Reader",
    "Report",
    "Restart",
    "Row",
    "Run",
    "Series",
    "Sink",
    "Source",
    "Target",
    "UsageError",
    "__version__",
    "hookimpl",
    "import_logs",
    "inspect",
    "read",
    "verify",
]
