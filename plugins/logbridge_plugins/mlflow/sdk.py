"""Loads MLflow's SDK, which takes seconds, only where it is needed."""

from __future__ import annotations

import importlib.util
import logging
import os
from typing import Any

from logbridge import LogbridgeError

_FIX = "run `pip install mlflow`"


def require() -> None:
    """Fail if the SDK is not installed, without loading it."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    try:
        installed = importlib.util.find_spec("mlflow")
    except ImportError:
        installed = None
    # A plain folder named `mlflow` on the path is found too, but has no origin.
    if installed is None or installed.origin is None:
        raise LogbridgeError(f"MLflow is not installed: {_FIX}")


def load(module: str) -> Any:
    require()
    # Some releases set alembic's logger to INFO on import, and it then lists its plugins.
    logging.getLogger("alembic.runtime.plugins").addFilter(_is_warning)
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LogbridgeError(f"MLflow cannot be loaded ({error}): {_FIX}, or upgrade it") from None


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING
