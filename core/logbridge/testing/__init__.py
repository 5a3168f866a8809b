"""Checks for plugins, as plain functions that raise `AssertionError`. Built-ins use them too."""

from logbridge.testing._readers import check_reader
from logbridge.testing._sinks import check_sink

__all__ = ["check_reader", "check_sink"]
