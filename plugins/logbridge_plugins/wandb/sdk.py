"""Which release of W&B's SDK is installed, and how to reach one that can upload."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import shlex
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from logbridge import LogbridgeError
from logbridge_plugins.programs import program

# Older ones sync a file that resumes a run as if it began the run, and so overwrite it.
NEEDED = "0.31"


def require() -> None:
    try:
        spec = importlib.util.find_spec("wandb")
    except ImportError:
        spec = None
    # A wandb/ folder in the working directory passes for a package, but one with no origin.
    if spec is None or spec.origin is None:
        raise LogbridgeError("the wandb sink needs W&B's SDK: pip install wandb")


def too_old() -> str:
    """The installed release, if it cannot be trusted with an upload."""
    try:
        installed = version("wandb")
    except PackageNotFoundError:
        return ""
    return installed if _numbers(installed) < _numbers(NEEDED) else ""


def load(module: str) -> Any:
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LogbridgeError(f"W&B's SDK does not load ({error}): pip install wandb") from None


def sync_command(folder: Path) -> str:
    sync, needed = f"sync {shlex.quote(str(folder))}", f"'wandb>={NEEDED}'"
    if not (old := too_old()):
        command = f"{program('wandb', any_release=False)} {sync}"
        return f"{command}\nThis needs wandb {NEEDED} or later; an older one loses or doubles rows."
    scripts = os.path.join(".wandb-sync", "Scripts" if os.name == "nt" else "bin", "")
    command = f"{shlex.quote(sys.executable)} -m venv .wandb-sync"
    command += f" && {scripts}pip install {needed} && {scripts}wandb {sync}"
    return (
        f"{command}\nNothing is uploaded yet: the installed wandb {old} would lose or double rows. "
        "This command uses a newer one, and leaves yours as it is."
    )


def _numbers(release: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", release)[:2]))
