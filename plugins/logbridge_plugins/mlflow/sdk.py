"""Loads MLflow's SDK, which takes seconds, only where it is needed."""

from __future__ import annotations

import importlib.util
import logging
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from logbridge import LogbridgeError

_ENVIRONMENT = threading.RLock()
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
        # Older releases of MLflow admit SQLAlchemy 2.1, but do not work with it.
        is_sqlalchemys = (error.name or "").startswith("sqlalchemy.")
        fix = "run `pip install 'sqlalchemy<2.1'`" if is_sqlalchemys else f"{_FIX}, or upgrade it"
        raise LogbridgeError(f"MLflow cannot be loaded ({error}): {fix}") from None


def release() -> tuple[int, ...]:
    """Major and minor, without loading the SDK. Empty if it does not say."""
    for name in ("mlflow", "mlflow-skinny"):
        with suppress(PackageNotFoundError):
            return tuple(map(int, re.findall(r"\d+", version(name))[:2]))
    return ()


@contextmanager
def variables(defaults: Mapping[str, str]) -> Iterator[None]:
    """Some of the SDK's behaviour is set only by the environment, where the user's choice wins."""
    with _ENVIRONMENT:
        added = {name: value for name, value in defaults.items() if name not in os.environ}
        os.environ.update(added)
        try:
            yield
        finally:
            for name in added:
                os.environ.pop(name, None)


def workspace(name: str) -> AbstractContextManager[object]:
    """Chooses it for the SDK's calls in this thread."""
    return (
        load("mlflow.utils.workspace_context").ServerWorkspaceContext(name)
        if name
        else nullcontext()
    )


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING
